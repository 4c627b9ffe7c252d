"""What lore knows about each coding agent."""
