"""Learners that model whether revenue was positive."""
