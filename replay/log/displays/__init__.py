"""Logs whose rows were shown several at a time."""
