"""The readable bundle: one JSON line per op (protocol/README.md, "Plain bundles")."""

import hmac
import io
from collections.abc import Iterator

import msgspec

from lore.base import text_encoding
from lore.core.model.ops import MAX_OP_BYTES, Op
from lore.wire.keys import SyncKey

# JSON spells a byte with at most six characters.
_MAX_LINE = 6 * MAX_OP_BYTES + 1024


class BundleLine(msgspec.Struct, frozen=True):
    op: str
    kid: str = ""
    tag: str = ""


def encode_line(op: Op, key: SyncKey | None) -> bytes:
    line = BundleLine(op.data.decode())
    if key:
        line = BundleLine(line.op, key.kid.hex(), key.tag(op.data).hex())
    return msgspec.json.encode(line) + b"\n"


def is_valid_tag(tag: str, op: Op, key: SyncKey | None) -> bool:
    if key is None:
        return False
    expected = key.tag(op.data).hex()
    return hmac.compare_digest(tag.lower().encode(), expected.encode())


def read(file: io.BufferedReader) -> Iterator[tuple[int, BundleLine | None]]:
    """Yield each line with its number. None stands for one that cannot be read."""
    with io.TextIOWrapper(file, text_encoding.detect(file.peek(64)[:64]), errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
            if line.strip():
                try:
                    yield number, msgspec.json.decode(line, type=BundleLine)
                except (msgspec.DecodeError, RecursionError):
                    yield number, None
