"""The lore-hook program. Imports are its cost: it loads the rest of lore only on a miss or a typed command."""
