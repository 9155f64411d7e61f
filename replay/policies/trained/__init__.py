"""Policies that are trained on a log, and the form in which they are handed over."""
