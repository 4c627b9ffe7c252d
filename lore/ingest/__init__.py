"""From the agents' transcripts to lore's own scrubbed copy of them."""
