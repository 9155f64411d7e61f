"""The methods that score policies."""
