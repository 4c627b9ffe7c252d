"""lore's plugin for Hermes Agent. Setup copies this folder into Hermes, whose Python has no lore to import."""

import os
import shutil
from typing import Any


def register(ctx: Any) -> None:
    """Register the provider or the hooks. Hermes loads the folder once for each."""
    if hasattr(ctx, "register_memory_provider"):
        from .provider import LoreProvider

        ctx.register_memory_provider(LoreProvider())
    from .guards import Guards

    Guards().register(ctx)
    # Teardown removes only what setup wrote, so compiled files would be left behind.
    shutil.rmtree(os.path.join(os.path.dirname(__file__), "__pycache__"), ignore_errors=True)
