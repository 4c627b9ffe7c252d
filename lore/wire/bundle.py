"""A file of envelopes, written and read as a stream (protocol/README.md, "Bundles")."""

import hmac
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from lore.errors import Damaged, NewerFormat
from lore.wire import envelope_header
from lore.wire.keys import SyncKey

MAGIC = b"\x89lore\r\n"
_END = bytes(4)
_RETRY_HINT = "Export the bundle again, and copy it as a binary file."


def write(envelopes: Iterable[bytes], key: SyncKey) -> Iterator[bytes]:
    """Yield the bytes of a bundle of these envelopes."""
    mac = _new_mac(key)
    yield _header(key)
    for sealed in envelopes:
        record = len(sealed).to_bytes(4) + sealed
        mac.update(record)
        yield record
    mac.update(_END)
    yield _END + mac.digest()


def read_kid(file: BinaryIO) -> bytes:
    """Read the version and the key id, which follow the magic."""
    version = _read_exactly(file, 1)
    if version > envelope_header.VERSION:
        raise NewerFormat("This bundle was written by a newer lore.")
    if version < envelope_header.VERSION:
        raise Damaged("The bundle's header is damaged.", hint=_RETRY_HINT)
    return _read_exactly(file, envelope_header.KID_BYTES)


def read(file: BinaryIO, key: SyncKey) -> Iterator[bytes]:
    """Yield the envelopes after the key id. A cut or altered file raises once its readable envelopes are out."""
    mac = _new_mac(key)
    while (prefix := _read_exactly(file, 4)) != _END:
        length = int.from_bytes(prefix)
        if length > envelope_header.MAX_BYTES:
            raise Damaged("The bundle is damaged: a record has an impossible length.", hint=_RETRY_HINT)
        sealed = _read_exactly(file, length)
        mac.update(prefix + sealed)
        yield sealed
    mac.update(_END)
    if not hmac.compare_digest(_read_exactly(file, 32), mac.digest()) or file.read(1):
        raise Damaged("The bundle was altered after it was written.", hint=_RETRY_HINT)


def _header(key: SyncKey) -> bytes:
    return MAGIC + envelope_header.VERSION + key.kid


def _new_mac(key: SyncKey) -> hmac.HMAC:
    return hmac.new(key.subkey("bundle"), _header(key), "sha256")


def _read_exactly(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise Damaged("The bundle is cut short.", hint=_RETRY_HINT)
    return data
