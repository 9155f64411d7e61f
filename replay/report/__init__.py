"""Draws a saved result, and computes nothing."""
