"""Scores for whole displays."""
