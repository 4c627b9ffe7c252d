"""The memory that coding agents share. Only `Lore`, `LoreError` and the names in `lore.api` are public."""

__version__ = "0.2.0"
__all__ = ["Lore", "LoreError"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.api import Lore, LoreError
else:

    def __getattr__(name: str) -> object:
        """Loaded when first asked for, since the hook imports this package too."""
        if name not in __all__:
            raise AttributeError(f"module 'lore' has no attribute '{name}'")
        from lore import api

        return getattr(api, name)
