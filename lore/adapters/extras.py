"""The error for an adapter whose framework is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from lore.errors import MissingExtra


class MissingFramework(MissingExtra, ImportError):
    """It is an ImportError too, which is what a program catches around an optional import."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra."""
    try:
        yield
    except ImportError as error:
        message = f"This adapter needs lore's `{extra}` extra: {error}."
        raise MissingFramework(message, hint=f"Run `pip install 'lore-curated[{extra}]'`.") from error
