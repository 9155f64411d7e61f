"""The sections under the first screen. Each takes a View, and gives None with nothing to say."""
