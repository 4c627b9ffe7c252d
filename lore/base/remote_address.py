"""How a remote is named."""

import os
import re
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt
from lore.errors import InvalidValue

Kind = Literal["http", "ssh", "folder", "git"]
_MAX_CHARS = 2000
_FORMS = "https://HOST for a hub or a peer, ssh://HOST, a folder's full path, or git+ and a repository's URL"
_HOST = r"(?:\w[\w.-]*|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
_SHAPES: dict[Kind, str] = {
    "http": rf"https?://{_HOST}(?:/[\w.~%/-]*)?",
    "ssh": rf"ssh://(?:\w[\w.@-]*@)?{_HOST}(?:/[^?]*)?(?:\?program=.+)?",
    "git": r"git\+(?:(?:https?|ssh|git|file)://|/|~/|[a-z]:[\\/]|(?:\w[\w.-]*@)?\w[\w.-]*:(?!:|//)).+",
}


class Address(NamedTuple):
    kind: Kind
    url: str

    def __str__(self) -> str:
        """Without the password or token that a git URL can carry."""
        return re.sub(r"^(git\+https?://).*@", r"\1", self.url)

    @property
    def is_loopback(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", urlsplit(self.url).hostname or ""))

    @property
    def may_use_proxy(self) -> bool:
        """Whether a proxy may carry requests. It would see a plain one's token, and has its own idea of loopback."""
        return urlsplit(self.url).scheme == "https" and not self.is_loopback


def parse(text: str) -> Address:
    # What is saved has to read back as the same remote.
    if (found := _read(text)) and _read(found.url) == found:
        return found
    shown = excerpt(scrub(re.sub(r"(?<=//).*@", "…@", text.strip()[:_MAX_CHARS])))
    hint = "If it is a git repository, put git+ before it." if text.strip().endswith(".git") else f"Give {_FORMS}."
    raise InvalidValue(f"'{shown}' does not name a remote.", hint=hint)


def _read(text: str) -> Address | None:
    text = text.strip()
    if not text.isprintable() or len(text) > _MAX_CHARS:
        return None
    path = unquote(text[7:]) if text.lower().startswith("file:///") else text
    if os.path.isabs(path) or path.startswith("~/"):
        return Address("folder", os.path.normpath(path))
    for kind, shape in _SHAPES.items():
        found = re.fullmatch(shape, text, re.IGNORECASE)
        if found and int(found.groupdict().get("port") or 0) < 65536 and (kind == "git" or _is_lore(text)):
            # Scheme and host have no case, so one remote has one spelling, and one token.
            head = r"^\w+://[^/]+" if kind == "http" else r"^\w+"
            return Address(kind, re.sub(head, lambda each: each[0].lower(), text.rstrip("/")))
    return None


def _is_lore(url: str) -> bool:
    try:
        return not urlsplit(url).path.rstrip("/").endswith(".git")
    except ValueError:
        return False
