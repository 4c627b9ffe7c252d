"""index.db: the conversations and their word index. Apart from lore.db, so that indexing never blocks a review."""
