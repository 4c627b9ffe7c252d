"""Sealing an op for an untrusted courier (protocol/README.md, "Envelopes")."""

import hmac

from cryptography.exceptions import InvalidTag

from lore.core.model import ops
from lore.errors import Damaged
from lore.wire.envelope_header import BLOCK, HEAD_BYTES, MAX_BYTES, TAG_AT, VERSION
from lore.wire.keys import SyncKey


def seal(op: ops.Op, key: SyncKey) -> bytes:
    """Return an op's envelope. Sealing is deterministic, so that every machine gives an op the same name."""
    head = _head(op, key)
    return head + key.cipher.encrypt(_nonce(head), _padded(op.data), head)


def unseal(envelope: bytes, key: SyncKey) -> ops.Op:
    """Return the op in an envelope. Raises Damaged unless sealing that op gives these very bytes."""
    head = envelope[:HEAD_BYTES]
    if not HEAD_BYTES < len(envelope) <= MAX_BYTES:
        raise Damaged("An envelope has an impossible length.")
    try:
        padded = key.cipher.decrypt(_nonce(head), envelope[HEAD_BYTES:], head)
    except InvalidTag:
        raise Damaged("An envelope's seal is broken.") from None
    op = ops.decode(padded.rstrip(b"\0"))
    # Equal head and padding mean that sealing the op again gives these very bytes.
    if not hmac.compare_digest(head, _head(op, key)) or padded != _padded(op.data):
        raise Damaged("An envelope does not match the op inside it.")
    return op


def _head(op: ops.Op, key: SyncKey) -> bytes:
    return VERSION + key.kid + key.lane(op.frame.cls, op.frame.scope) + key.tag(op.data)


def _nonce(head: bytes) -> bytes:
    return head[TAG_AT : TAG_AT + 12]


def _padded(data: bytes) -> bytes:
    return data + b"\0" * (-len(data) % BLOCK)
