"""Whether two cards that were written apart, as by two agents' logins, state one rule."""

from lore.model import likeness

_SHARED = 0.5


def says_the_same(one: str, other: str) -> bool:
    return likeness.overlap(likeness.read(one).words, likeness.read(other).words) >= _SHARED
