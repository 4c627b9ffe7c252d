"""Cutting what was said into the pieces that are embedded."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.core.model.conversations import Entry
from lore.history.semantic.vectors import PIECE_BITS

CHARS = 700
_LEAD_CHARS = 300  # of what was said before, since an answer seldom repeats its question
_MAX_PIECES = 1 << PIECE_BITS  # of one entry


class Piece(NamedTuple):
    id: int
    role: str
    at: int
    text: str


def cut(entries: Iterable[Entry], before: Entry | None = None) -> Iterator[Piece]:
    """Yield the pieces of each entry. Its first piece begins with the end of the entry before."""
    for entry in entries:
        end = min(len(entry.text), _MAX_PIECES * CHARS)
        for number, start in enumerate(range(0, end, CHARS)):
            text = entry.text[start : start + CHARS]
            if not text.strip():
                continue
            if number == 0 and before:
                text = f"{before.text[-_LEAD_CHARS:]}\n{text}"
            yield Piece(entry.id << PIECE_BITS | number, entry.role, entry.at, text)
        before = entry


def source(piece_id: int) -> tuple[int, int]:
    """Return the id of a piece's entry, and the character at which the piece starts."""
    return piece_id >> PIECE_BITS, piece_id % _MAX_PIECES * CHARS


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
