"""Scores for policies: replay, off-policy estimates, simulation, and their comparison."""
