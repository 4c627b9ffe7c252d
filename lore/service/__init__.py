"""Use cases, one function each. Every surface calls these."""
