"""lore in agent frameworks (docs/frameworks.md). Each framework's module needs the extra of its name."""
