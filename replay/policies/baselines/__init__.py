"""Standard learners to compare against."""
