"""A first look at a log: what it holds, what replay can make of it, and a draft of a study."""
