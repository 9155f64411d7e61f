"""An estimate, its interval, comparisons and the verdict."""
