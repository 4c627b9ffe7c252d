"""Sealing the fingerprint of an erased secret, so that not even a plain copy of the log shows it."""

import os

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from lore.model.erased import Fingerprint
from lore.wire.keys import SyncKey

_NONCE_BYTES = 12
_BLOCK = 1024  # so that the length of the notice does not tell that of the secret


def seal(fingerprints: list[Fingerprint], key: SyncKey) -> str:
    nonce = os.urandom(_NONCE_BYTES)
    data = msgspec.json.encode(fingerprints)
    padded = data + b" " * (-len(data) % _BLOCK)
    return (nonce + _cipher(key).encrypt(nonce, padded, None)).hex()


def unseal(sealed: str, key: SyncKey) -> list[Fingerprint]:
    """Return the fingerprints, or none if they are sealed under another key."""
    try:
        data = bytes.fromhex(sealed)
        opened = _cipher(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)
        return msgspec.json.decode(opened, type=list[Fingerprint])
    except (InvalidTag, ValueError, msgspec.DecodeError):
        return []


def _cipher(key: SyncKey) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(key.subkey("erased"))
