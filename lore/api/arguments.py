"""Holding a call's arguments to its annotations, so that Python and HTTP refuse the same things in the same words."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt
from lore.errors import Usage

_AGENT = r"agent(:[a-z0-9][a-z0-9._-]{0,63})?"
Limit = Annotated[int, Meta(ge=1, le=400)]
Offset = Annotated[int, Meta(ge=0, le=10**7)]
FactScope = Annotated[str, Meta(pattern=rf"^(|project|user|machine|{_AGENT})$")]
BeliefScope = Annotated[str, Meta(pattern=rf"^(|project|user|{_AGENT})$")]
ReadScope = Annotated[str, Meta(pattern=rf"^(all|project|user|machine|filemap|{_AGENT})$")]


@cache
def form(function: Callable[..., Any]) -> type[Struct]:
    """Its parameters, but for the first."""
    fields = [
        (each.name, each.annotation) if each.default is each.empty else (each.name, each.annotation, each.default)
        for each in list(inspect.signature(function).parameters.values())[1:]
    ]
    return msgspec.defstruct(function.__name__, fields, kw_only=True, forbid_unknown_fields=True)


def checked(function: Callable[..., Any], given: Mapping[str, object], *, as_text: bool = False) -> dict[str, Any]:
    """With `as_text`, as in a query string, a number or a switch may come spelled out."""
    try:
        return msgspec.structs.asdict(msgspec.convert(given, form(function), strict=not as_text))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Usage(f"{excerpt(scrub(str(error)[:2000]), 300).replace('`$.', '`')}.") from None
