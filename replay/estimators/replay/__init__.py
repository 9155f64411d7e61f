"""Scores learners from the log alone, by replaying many histories of each."""
