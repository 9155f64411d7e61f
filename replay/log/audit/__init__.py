"""Tests what the user said about a log against the log itself."""
