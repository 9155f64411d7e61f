"""Seeded tasks on threads or Dask, and files that are written whole or not at all."""
