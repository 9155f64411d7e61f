"""Settings, the lineup of a run, and the run itself."""
