"""Checking a call's arguments against its annotations, so that Python and HTTP refuse the same in the same words."""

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
def parameters_struct(function: Callable[..., Any]) -> type[Struct]:
    """Return a struct type with a field for each of a function's parameters but the first."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: list[tuple[str, Any] | tuple[str, Any, Any]] = []
    for parameter in parameters:
        if parameter.default is parameter.empty:
            fields.append((parameter.name, parameter.annotation))
        else:
            fields.append((parameter.name, parameter.annotation, parameter.default))
    return msgspec.defstruct(function.__name__, fields, kw_only=True, forbid_unknown_fields=True)


def validate(function: Callable[..., Any], given: Mapping[str, object], *, as_text: bool = False) -> dict[str, Any]:
    """Return the arguments for a function, with its defaults, or raise `Usage` if they do not fit its annotations.

    With `as_text`, as in a query string, a number or a switch may come spelled out.
    """
    try:
        converted = msgspec.convert(given, parameters_struct(function), strict=not as_text)
    except (msgspec.ValidationError, UnicodeError) as error:
        message = excerpt(scrub(str(error)[:2000]), 300)
        message = message.replace("`$.", "`")  # msgspec names a field by its JSON path
        raise Usage(f"{message}.") from None
    return msgspec.structs.asdict(converted)
