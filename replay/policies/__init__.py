"""The policy contract, the registry, shared parts, and one file per algorithm."""
