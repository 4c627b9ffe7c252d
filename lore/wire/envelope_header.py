"""What anyone can read off an envelope without a key (protocol/README.md, "Envelopes")."""

import hashlib

VERSION = b"\x02"
KID_BYTES = 8
LANE_BYTES = 16
NAME_BYTES = 32
TAG_AT = 1 + KID_BYTES + LANE_BYTES
HEAD_BYTES = TAG_AT + 32
BLOCK = 256
MIN_BYTES = HEAD_BYTES + BLOCK + 16
MAX_BYTES = HEAD_BYTES + (256 << 10) + 16


def name(envelope: bytes) -> bytes:
    return hashlib.sha256(envelope).digest()


def kid(envelope: bytes) -> bytes:
    return envelope[1 : 1 + KID_BYTES]


def lane(envelope: bytes) -> bytes:
    return envelope[1 + KID_BYTES : TAG_AT]


def index_entry(envelope: bytes) -> tuple[bytes, bytes]:
    """Return the lane and the name, under which an envelope is in a remote's index."""
    return lane(envelope), name(envelope)
