"""How a language model is named in the settings."""

import re
from typing import NamedTuple

from lore.errors import InvalidValue

NONE = "none"
AGENT_CLIS = ("claude", "codex")
APIS = ("anthropic", "openai")
_FORMS = "claude, codex, claude:MODEL, codex:MODEL, anthropic:MODEL or openai:MODEL, several with commas, or none"


class ModelName(NamedTuple):
    provider: str
    name: str = ""  # an agent's CLI has a default

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" if self.name else self.provider


def parse(text: str) -> list[ModelName]:
    """Return the models that a setting names, in the order in which they are tried."""
    if text.strip().lower() in ("", NONE, "off"):
        return []
    models = [_parse_one(entry.strip()) for entry in text.split(",") if entry.strip()]
    return list(dict.fromkeys(models))


def normalize(text: str) -> str:
    """Return a setting's list of models in the spelling in which it is saved."""
    return ",".join(map(str, parse(text))) or NONE


def _parse_one(text: str) -> ModelName:
    if re.match(r"(?:haiku|sonnet|opus)$|claude-", text):  # LORE takes only Claude's own names
        text = f"claude:{text}"
    provider, _, name = text.partition(":")
    provider = provider.lower()
    is_valid_name = re.fullmatch(r"[\w/][\w.:/@+\[\]-]{0,200}", name.strip())
    uses_default = not name and provider in AGENT_CLIS
    if provider not in (*AGENT_CLIS, *APIS) or not (is_valid_name or uses_default):
        raise ValueError(_FORMS)
    return ModelName(provider, name.strip())


def parse_endpoint(text: str) -> str:
    """Return a model server's URL in its one spelling. Raises ValueError with the form that it should have."""
    from lore.base import remote_address  # here, since every command loads the settings

    try:
        address = remote_address.parse(text)
        if address.kind == "http":
            return address.url
    except InvalidValue:
        pass
    raise ValueError("an address that begins with https:// or http://, with no password or query")
