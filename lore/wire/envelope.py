"""Sealing an op for an untrusted courier (protocol/README.md, "Envelopes")."""

import hashlib
import hmac

from cryptography.exceptions import InvalidTag

from lore.errors import Damaged
from lore.model import ops
from lore.wire.keys import KID_BYTES, SyncKey

VERSION = b"\x02"
_TAG_AT = 1 + KID_BYTES + 16
_HEAD = _TAG_AT + 32
_BLOCK = 256
MAX_BYTES = _HEAD + ops.MAX_OP_BYTES + 16


def seal(op: ops.Op, key: SyncKey) -> bytes:
    """Deterministic, so that every machine gives an op the same name."""
    head = _head(op, key)
    return head + key.cipher.encrypt(_nonce(head), _padded(op.data), head)


def unseal(envelope: bytes, key: SyncKey) -> ops.Op:
    head = envelope[:_HEAD]
    if not _HEAD < len(envelope) <= MAX_BYTES:
        raise Damaged("An envelope has an impossible length.")
    try:
        padded = key.cipher.decrypt(_nonce(head), envelope[_HEAD:], head)
    except InvalidTag:
        raise Damaged("An envelope's seal is broken.") from None
    op = ops.decode(padded.rstrip(b"\0"))
    # Equal head and padding mean that sealing the op again gives these very bytes.
    if not hmac.compare_digest(head, _head(op, key)) or padded != _padded(op.data):
        raise Damaged("An envelope does not match the op inside it.")
    return op


def name(envelope: bytes) -> str:
    return hashlib.sha256(envelope).hexdigest()


def _head(op: ops.Op, key: SyncKey) -> bytes:
    return VERSION + key.kid + key.lane(op.frame.cls, op.frame.scope) + key.tag(op.data)


def _nonce(head: bytes) -> bytes:
    return head[_TAG_AT : _TAG_AT + 12]


def _padded(data: bytes) -> bytes:
    return data + b"\0" * (-len(data) % _BLOCK)
