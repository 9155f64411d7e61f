"""Files, queries and data frames, each as a `Table` that streams the columns asked for."""
