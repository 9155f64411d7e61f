"""Policies that fill a whole display with distinct arms."""
