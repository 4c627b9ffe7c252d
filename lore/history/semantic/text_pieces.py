"""Cutting what was said into the pieces that are embedded."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lore.core.model.conversations import ThreadEntry
from lore.history.semantic.vector_store import PIECE_BITS

PIECE_CHARS = 700
_LEAD_CHARS = 300  # of what was said before, since an answer seldom repeats its question
_MAX_PIECES = 1 << PIECE_BITS  # of one entry


class TextPiece(NamedTuple):
    id: int
    role: str
    at: int
    text: str


def cut(entries: Iterable[ThreadEntry], before: ThreadEntry | None = None) -> Iterator[TextPiece]:
    """Yield the pieces of each entry. Its first piece begins with the end of the entry before."""
    for entry in entries:
        end = min(len(entry.text), _MAX_PIECES * PIECE_CHARS)
        for number, start in enumerate(range(0, end, PIECE_CHARS)):
            text = entry.text[start : start + PIECE_CHARS]
            if not text.strip():
                continue
            if number == 0 and before:
                text = f"{before.text[-_LEAD_CHARS:]}\n{text}"
            yield TextPiece(entry.id << PIECE_BITS | number, entry.role, entry.at, text)
        before = entry


def entry_and_start(piece_id: int) -> tuple[int, int]:
    """Return the id of a piece's entry, and the character at which the piece starts."""
    return piece_id >> PIECE_BITS, piece_id % _MAX_PIECES * PIECE_CHARS


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
