"""Learners that model every outcome."""
