# Part of lore. `lore setup` writes this folder, and `lore teardown` removes it.
name: lore
description: Memory that you have approved, shared with your other coding agents.
# So that Hermes also loads it as a plain plugin. A memory provider alone gets no hooks.
kind: standalone
