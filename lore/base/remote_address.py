"""Parsing the address of a sync remote: a hub or peer over HTTP, ssh, a folder or git."""

import os
import re
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt
from lore.errors import InvalidValue

RemoteKind = Literal["http", "ssh", "folder", "git"]
_MAX_CHARS = 2000
_MAX_PORT = 65535
_FORMS = "https://HOST for a hub or a peer, ssh://HOST, a folder's full path, or git+ and a repository's URL"
_HOST = r"(?:\w[\w.-]*|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
_SHAPES: dict[RemoteKind, str] = {
    "http": rf"https?://{_HOST}(?:/[\w.~%/-]*)?",
    "ssh": rf"ssh://(?:\w[\w.@-]*@)?{_HOST}(?:/[^?]*)?(?:\?program=.+)?",
    "git": r"git\+(?:(?:https?|ssh|git|file)://|/|~/|[a-z]:[\\/]|(?:\w[\w.-]*@)?\w[\w.-]*:(?!:|//)).+",
}


class Address(NamedTuple):
    kind: RemoteKind
    url: str

    def __str__(self) -> str:
        """Return the URL without the password or token that a git URL can carry."""
        return re.sub(r"^(git\+https?://).*@", r"\1", self.url)

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", host))

    @property
    def may_use_proxy(self) -> bool:
        """Whether a proxy may carry requests. It would see a plain one's token, and has its own idea of loopback."""
        return urlsplit(self.url).scheme == "https" and not self.is_loopback


def parse(text: str) -> Address:
    """Return the address in its one spelling. Raises InvalidValue if the text names no remote."""
    # What is saved has to read back as the same remote.
    address = _read(text)
    if address and _read(address.url) == address:
        return address
    shown = excerpt(scrub(re.sub(r"(?<=//).*@", "…@", text.strip()[:_MAX_CHARS])))
    hint = f"Give {_FORMS}."
    if text.strip().endswith(".git"):
        hint = "If it is a git repository, put git+ before it."
    raise InvalidValue(f"'{shown}' does not name a remote.", hint=hint)


def _read(text: str) -> Address | None:
    text = text.strip()
    if not text.isprintable() or len(text) > _MAX_CHARS:
        return None
    path = text
    if text.lower().startswith("file:///"):
        path = unquote(text[len("file://") :])
    if os.path.isabs(path) or path.startswith("~/"):
        return Address("folder", os.path.normpath(path))
    for kind, shape in _SHAPES.items():
        match = re.fullmatch(shape, text, re.IGNORECASE)
        if not match or int(match.groupdict().get("port") or 0) > _MAX_PORT:
            continue
        if kind == "git" or _may_be_hub_or_peer(text):
            # Scheme and host have no case, so one remote has one spelling, and one token.
            caseless = r"^\w+://[^/]+" if kind == "http" else r"^\w+"
            return Address(kind, re.sub(caseless, lambda part: part[0].lower(), text.rstrip("/")))
    return None


def _may_be_hub_or_peer(url: str) -> bool:
    try:
        return not urlsplit(url).path.rstrip("/").endswith(".git")
    except ValueError:
        return False
