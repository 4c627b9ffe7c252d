"""Fingerprints, which recognise an erased secret without keeping it (protocol/README.md, "Secrets")."""

import os
import re
from _blake2 import blake2b  # hashlib would load OpenSSL, and a search may come here
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.base.secrets.scrub import redact

MIN_CHARS = 4
_START_CHARS = 2


class Fingerprint(NamedTuple):
    """Enough to know one spelling of a secret again."""

    start: str  # its first two characters
    size: int
    salt: str
    digest: str
    any_case: bool = False  # it is of the spelling in lower case, for labels and for what a model has worded

    def spellings_in(self, text: str) -> Iterator[str]:
        """Yield each part of the text that is the secret."""
        searched = _lowered(text) if self.any_case else text
        at = searched.find(self.start)
        while at >= 0:
            candidate = searched[at : at + self.size]
            if len(candidate) == self.size and _digest(self.salt, candidate) == self.digest:
                yield text[at : at + self.size]
            at = searched.find(self.start, at + 1)


def fingerprint(secret: str, *, any_case: bool = False) -> Fingerprint:
    spelling = _lowered(secret) if any_case else secret
    salt = os.urandom(16).hex()
    return Fingerprint(spelling[:_START_CHARS], len(spelling), salt, _digest(salt, spelling), any_case)


def fingerprints(spellings: list[str]) -> list[Fingerprint]:
    """Return a fingerprint of each spelling, and one of the first in any case."""
    return [*map(fingerprint, spellings), fingerprint(spellings[0], any_case=True)]


def _digest(salt: str, text: str) -> str:
    return blake2b(f"{salt}{text}".encode(errors="surrogatepass"), digest_size=16).hexdigest()


def _lowered(text: str) -> str:
    """Return the text in lower case, with every character in its place."""
    if text.isascii():
        return text.lower()
    return "".join(char.lower()[0] for char in text)


class ErasedSecrets:
    """A set of erased secrets. It is false if there are none."""

    def __init__(self, fingerprints: Iterable[Fingerprint] = ()) -> None:
        usable = {known for known in fingerprints if known.size >= MIN_CHARS}
        # The longest first, since one secret can be a part of another.
        self.fingerprints = sorted(usable, key=lambda known: (-known.size, known))

    def __bool__(self) -> bool:
        return bool(self.fingerprints)

    def found_in(self, text: str, *, any_case: bool = False) -> list[str]:
        """Return the secrets that the text holds, as it spells them."""
        spellings: list[str] = []
        for known in self.fingerprints:
            if any_case or not known.any_case:
                spellings += known.spellings_in(text)
        return list(dict.fromkeys(spellings))

    def blank(self, text: str, *, any_case: bool = False) -> str:
        """Return the text without the secrets. Blanking one can form another, so it goes on until none is left."""
        while True:
            blanked = redact(text, self.found_in(text, any_case=any_case))
            if blanked == text:
                return text
            text = blanked

    def blank_document(self, text: str) -> str:
        """Blank the secrets, also where one with spaces is wrapped over lines."""
        for secret in self.found_in(" ".join(text.split())):
            pattern = r"\s+".join(map(re.escape, secret.split(" ")))
            text = redact(text, re.findall(pattern, text))
        return self.blank(text)
