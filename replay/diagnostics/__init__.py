"""Checks on a log, a fit and an estimate."""
