"""What the page's route modules share: how they declare routes, and the shapes of their replies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, to_builtins

from lore.memory import fact_diff

Json = Mapping[str, object]
ShownCount = Annotated[int, Meta(ge=1, le=10**6)]  # how much of a list is shown, which "Show more" raises


class PageRoutes(NamedTuple):
    """The functions of one module that are served. Each is /page/NAME, and its parameters are the arguments."""

    get: Sequence[Callable[..., object]] = ()
    post: Sequence[Callable[..., object]] = ()
    post_as_reviewer: Sequence[Callable[..., object]] = ()  # these need a token that may review


def with_keys(shape: Struct, **keys: object) -> Json:
    """Return a shape of the command line, with the keys that only the page needs."""
    return {**to_builtins(shape), **keys}


def rows_json(rows: list[fact_diff.DiffRow]) -> list[Json]:
    return [row._asdict() for row in rows]
