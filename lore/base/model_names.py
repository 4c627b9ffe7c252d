"""How a language model is named in the settings."""

import re
from typing import NamedTuple

from lore.base import remote_address
from lore.errors import InvalidValue

NONE = "none"
LOGINS = ("claude", "codex")
APIS = ("anthropic", "openai")
_FORMS = "claude, codex, claude:MODEL, codex:MODEL, anthropic:MODEL or openai:MODEL, several with commas, or none"


class Model(NamedTuple):
    provider: str
    name: str = ""  # a login has a default

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" if self.name else self.provider


def parse(text: str) -> list[Model]:
    """In the order in which they are tried."""
    if text.strip().lower() in ("", NONE, "off"):
        return []
    return list(dict.fromkeys(_model(each.strip()) for each in text.split(",") if each.strip()))


def normalized(text: str) -> str:
    return ",".join(map(str, parse(text))) or NONE


def _model(text: str) -> Model:
    # LORE takes only Claude's own names.
    provider, _, name = (f"claude:{text}" if re.match(r"(?:haiku|sonnet|opus)$|claude-", text) else text).partition(":")
    is_named = re.fullmatch(r"[\w/][\w.:/@+\[\]-]{0,200}", name.strip())
    if provider.lower() not in (*LOGINS, *APIS) or not (is_named or (not name and provider.lower() in LOGINS)):
        raise ValueError(_FORMS)
    return Model(provider.lower(), name.strip())


def endpoint(text: str) -> str:
    try:
        if (found := remote_address.parse(text)).kind == "http":
            return found.url
    except InvalidValue:
        pass
    raise ValueError("an address that begins with https:// or http://, with no password or query")
