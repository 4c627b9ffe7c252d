"""The code that pairs a new machine through a hub (protocol/exchange.md, "Invitations")."""

import base64
import os
import re
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from lore.errors import Damaged, InvalidValue
from lore.wire.keys import derive

_PREFIX = "join-"
_NONCE = bytes(12)  # each wrapping key is used once


class Invitation(NamedTuple):
    secret: bytes
    kid: bytes  # so that a machine can decline the key without using the code up
    url: str

    def __str__(self) -> str:
        code = base64.b32encode(self.secret + self.kid).decode().rstrip("=").lower()
        return f"{_PREFIX}{code}@{self.url}"

    @property
    def lookup(self) -> bytes:
        return derive(self.secret, "invite/lookup")

    def wrap(self, key: str) -> bytes:
        return self._cipher().encrypt(_NONCE, key.encode(errors="surrogateescape"), None)

    def unwrap(self, wrapped: bytes) -> str:
        try:
            return self._cipher().decrypt(_NONCE, wrapped, None).decode(errors="surrogateescape")
        except InvalidTag:
            raise Damaged("The hub altered the invitation.", hint="Nothing was saved. Check the hub.") from None

    def _cipher(self) -> ChaCha20Poly1305:
        return ChaCha20Poly1305(derive(self.secret, "invite/wrap"))


def make(kid: bytes, url: str) -> Invitation:
    return Invitation(os.urandom(16), kid, url)


def parse(text: str) -> Invitation | None:
    """Return the invitation in a code, or None if the text is not meant as one. Case and line breaks do not matter."""
    text = "".join(text.split())
    if not text.lower().startswith(_PREFIX):
        return None
    match = re.fullmatch(rf"{_PREFIX}([a-z2-7]{{39}})@(https?://.+)", text, re.IGNORECASE | re.ASCII)
    if not match:
        raise InvalidValue("That code has a typo, or was cut short.", hint="Copy it again from `lore sync invite`.")
    raw = base64.b32decode(f"{match[1]}=", casefold=True)
    return Invitation(raw[:16], raw[16:], match[2])
