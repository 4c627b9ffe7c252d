"""The sync key and the subkeys derived from it (protocol/README.md, "Keys")."""

import base64
import hashlib
import hmac
import os
import unicodedata
from functools import lru_cache

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from lore.errors import InvalidValue
from lore.wire.envelope_header import KID_BYTES

PREFIX = "lore1-"
MIN_PASSPHRASE = 20


class SyncKey:
    """A person's sync key, from a generated text or a passphrase."""

    def __init__(self, text: str) -> None:
        self._secret = _decode_generated(text) if is_generated(text) else _stretch_passphrase(text)
        self.kid = self.subkey("id")[:KID_BYTES]
        self.cipher = ChaCha20Poly1305(self.subkey("enc"))
        self._mac = HMAC(self.subkey("mac"), SHA256())
        self._lane = self.subkey("lane")
        self.lane = lru_cache(4096)(self._lane_of)

    def subkey(self, name: str) -> bytes:
        return derive(self._secret, name)

    @property
    def peer_token(self) -> str:
        return self.subkey("peer").hex()

    def tag(self, op: bytes) -> bytes:
        mac = self._mac.copy()  # which spares setting up the key for each op
        mac.update(op)
        return mac.finalize()

    def _lane_of(self, cls: str, scope: str) -> bytes:
        by_class = hmac.digest(self._lane, cls.encode(), "sha256")
        by_scope = hmac.digest(self._lane, f"{cls}\0{scope}".encode(), "sha256")
        return by_class[:4] + by_scope[:12]


def derive(secret: bytes, name: str) -> bytes:
    """Return the subkey of a secret for the purpose `name`."""
    return HKDF(SHA256(), 32, salt=None, info=f"lore/2/{name}".encode()).derive(secret)


def generate() -> str:
    """Return a new random key, as text with a checksum."""
    secret = os.urandom(32)
    return PREFIX + base64.b32encode(secret + _checksum(secret)).decode().lower()


def is_generated(text: str) -> bool:
    return text.strip().lower().startswith(PREFIX)


def _checksum(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()[:3]


def _decode_generated(text: str) -> bytes:
    try:
        raw = base64.b32decode("".join(text.split())[len(PREFIX) :], casefold=True)
    except ValueError:
        raw = b""
    if raw[32:] != _checksum(raw[:32]):
        raise InvalidValue(
            "This sync key has a typo or was cut short: its checksum does not match.",
            hint="Copy it again from `lore config get sync_hmac_key` on the machine that has it.",
        )
    return raw[:32]


def _stretch_passphrase(text: str) -> bytes:
    passphrase = unicodedata.normalize("NFC", text.strip())
    if is_generated(passphrase.lstrip("\"'`")):
        raise InvalidValue("This sync key has quotes around it.", hint="Remove them. A file for --env-file takes none.")
    if len(passphrase) < MIN_PASSPHRASE:
        raise InvalidValue(
            f"A sync passphrase needs at least {MIN_PASSPHRASE} characters.",
            hint="Use a longer one, or let `lore sync init` make a key.",
        )
    scrypt = Scrypt(salt=b"lore/2/passphrase", length=32, n=2**17, r=8, p=1)
    return scrypt.derive(passphrase.encode(errors="surrogateescape"))
