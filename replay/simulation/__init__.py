"""Environments whose truth is known, and policies run online in them."""
