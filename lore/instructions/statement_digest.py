"""The digest by which a fact is matched with a statement of an instruction file. Light: the hook imports it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection


def digest(text: str, globs: str = "") -> str:
    """Return the digest of a text for these globs, which stand one on each line."""
    from _blake2 import blake2b  # hashlib would load OpenSSL

    # A snapshot has the second character for some of the first.
    plain = f"{_one_spelling(globs)}\0{text.replace('‹', '<')}"
    return blake2b(plain.encode(errors="replace"), digest_size=12).hexdigest()


def stated_as(text: str, globs: str = "") -> list[str]:
    """Return the digests of the statements that say a fact: for its globs, or for every file."""
    if not globs:
        return [digest(text)]
    return [digest(text, globs), digest(text)]


def is_stated(digests: Collection[str], text: str, globs: str = "") -> bool:
    return bool(digests) and any(candidate in digests for candidate in stated_as(text, globs))


def _one_spelling(globs: str) -> str:
    """Return `api/**` for each way to name all of that one folder."""
    if "\n" in globs or "/" not in globs.rstrip("/"):
        return globs
    for ending in ("/", "/**", "/**/*"):
        if globs.endswith(ending):
            return globs.removesuffix(ending).removeprefix("/") + "/**"
    return globs
