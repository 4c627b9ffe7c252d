"""A file of envelopes, written and read as a stream (protocol/README.md, "Bundles")."""

import hmac
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from lore.errors import Damaged, NewerFormat
from lore.wire import envelope_header
from lore.wire.keys import SyncKey

MAGIC = b"\x89lore\r\n"
_END = bytes(4)
_RETRY = "Export the bundle again, and copy it as a binary file."


def write(envelopes: Iterable[bytes], key: SyncKey) -> Iterator[bytes]:
    closing = _closing(key)
    yield _header(key)
    for sealed in envelopes:
        record = len(sealed).to_bytes(4) + sealed
        closing.update(record)
        yield record
    closing.update(_END)
    yield _END + closing.digest()


def read_kid(file: BinaryIO) -> bytes:
    """Reads what follows the magic."""
    version = _take(file, 1)
    if version > envelope_header.VERSION:
        raise NewerFormat("This bundle was written by a newer lore.")
    if version < envelope_header.VERSION:
        raise Damaged("The bundle's header is damaged.", hint=_RETRY)
    return _take(file, envelope_header.KID_BYTES)


def read(file: BinaryIO, key: SyncKey) -> Iterator[bytes]:
    """The envelopes after the key id. A cut or altered file raises once its readable envelopes are out."""
    closing = _closing(key)
    while (prefix := _take(file, 4)) != _END:
        length = int.from_bytes(prefix)
        if length > envelope_header.MAX_BYTES:
            raise Damaged("The bundle is damaged: a record has an impossible length.", hint=_RETRY)
        sealed = _take(file, length)
        closing.update(prefix + sealed)
        yield sealed
    closing.update(_END)
    if not hmac.compare_digest(_take(file, 32), closing.digest()) or file.read(1):
        raise Damaged("The bundle was altered after it was written.", hint=_RETRY)


def _header(key: SyncKey) -> bytes:
    return MAGIC + envelope_header.VERSION + key.kid


def _closing(key: SyncKey) -> hmac.HMAC:
    return hmac.new(key.subkey("bundle"), _header(key), "sha256")


def _take(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise Damaged("The bundle is cut short.", hint=_RETRY)
    return data
