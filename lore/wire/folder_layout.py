"""Envelopes as files, for a folder and for git (protocol/exchange.md, "Folders")."""

import re

from lore.errors import Damaged
from lore.wire.envelope_store import IndexEntry

MARKER = "kid"
LANE = re.compile("[0-9a-f]{32}")
_PATH = re.compile(r"([0-9a-f]{32})/([0-9a-f]{2})/(\2[0-9a-f]{62})")


def envelope_path(lane: bytes, name: bytes) -> str:
    return f"{lane.hex()}/{name[:1].hex()}/{name.hex()}"


def parse_path(text: str) -> IndexEntry | None:
    """Return the lane and name in an envelope's path. None for any other file, such as a sync tool's conflict copy."""
    match = _PATH.fullmatch(text)
    if not match:
        return None
    return bytes.fromhex(match[1]), bytes.fromhex(match[3])


def encode_marker(kid: bytes) -> bytes:
    return f"{kid.hex()}\n".encode()


def decode_marker(data: bytes) -> bytes:
    """Return the key id in the marker file."""
    # Whatever carries the file may have changed its line ending or its encoding.
    digits = data.translate(None, b"\0\xef\xbb\xbf\xff\xfe").strip().lower()
    if not re.fullmatch(b"[0-9a-f]{16}", digits):
        hint = "If it is still being copied, sync again later. Otherwise delete it, and the next sync writes it anew."
        raise Damaged(f"The remote's file `{MARKER}` cannot be read, or holds no key id.", hint=hint)
    return bytes.fromhex(digits.decode())
