"""lore-hub: a relay that stores sealed envelopes for accounts, and cannot open them."""
