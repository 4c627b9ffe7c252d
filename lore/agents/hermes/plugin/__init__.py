"""lore's plugin for Hermes Agent. Setup copies this folder into Hermes, whose Python has no lore to import."""

import os
import shutil
from typing import Any

from .guards import Guards
from .provider import LoreProvider


def register(ctx: Any) -> None:
    """Register the provider or the hooks. Hermes loads the folder once for each."""
    if hasattr(ctx, "register_memory_provider"):
        from agent.memory_provider import MemoryProvider  # type: ignore[import-not-found]

        class Provider(LoreProvider, MemoryProvider):  # type: ignore[misc]
            """Joined here, so that the other modules can be imported without Hermes."""

        ctx.register_memory_provider(Provider())
    Guards().register(ctx)
    # Teardown removes only what setup wrote, so compiled files would be left behind.
    shutil.rmtree(os.path.join(os.path.dirname(__file__), "__pycache__"), ignore_errors=True)
