"""The lore command: parse, call the service, render."""
