"""Measures every method against the truth, over many generated logs."""
