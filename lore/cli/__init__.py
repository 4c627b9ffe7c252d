"""The lore command: each module parses its commands, calls a feature, and returns what to print."""
