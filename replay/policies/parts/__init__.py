"""Parts that policies are built from."""
