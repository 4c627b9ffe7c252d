"""Sealing the fingerprint of an erased secret, so that not even a plain copy of the log shows it."""

import os

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from lore.core.model.secret_fingerprints import Fingerprint
from lore.wire.keys import SyncKey

_NONCE_BYTES = 12
_BLOCK = 1024  # so that the length of the notice does not tell that of the secret


class SyncKeyCipher:
    def __init__(self, key: SyncKey) -> None:
        self._cipher = ChaCha20Poly1305(key.subkey("erased"))

    def seal(self, fingerprints: list[Fingerprint]) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        data = msgspec.json.encode(fingerprints)
        padded = data + b" " * (-len(data) % _BLOCK)
        return (nonce + self._cipher.encrypt(nonce, padded, None)).hex()

    def unseal(self, sealed: str) -> list[Fingerprint]:
        """Return the fingerprints, or none if they are sealed under another key."""
        try:
            data = bytes.fromhex(sealed)
            opened = self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)
            return msgspec.json.decode(opened, type=list[Fingerprint])
        except (InvalidTag, ValueError, msgspec.DecodeError):
            return []
