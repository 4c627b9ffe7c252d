"""Cutting what was said into the pieces that are embedded."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.core.model.conversations import Entry
from lore.history.semantic.vectors import PIECE_BITS

CHARS = 700
_LEAD = 300  # characters of what was said before, since an answer seldom repeats its question
_MOST = 1 << PIECE_BITS


class Piece(NamedTuple):
    id: int
    role: str
    at: int
    text: str


def cut(entries: Iterable[Entry], before: Entry | None = None) -> Iterator[Piece]:
    for entry in entries:
        lead = f"{before.text[-_LEAD:]}\n" if before else ""
        for place, start in enumerate(range(0, min(len(entry.text), _MOST * CHARS), CHARS)):
            if (text := entry.text[start : start + CHARS]).strip():
                yield Piece(entry.id << PIECE_BITS | place, entry.role, entry.at, text if place else lead + text)
        before = entry


def source(piece: int) -> tuple[int, int]:
    """Its entry, and the character at which it starts."""
    return piece >> PIECE_BITS, piece % _MOST * CHARS


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
