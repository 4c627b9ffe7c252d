"""Telling whether a statement is another's new wording, or has taken it in."""

import re
from functools import lru_cache

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


@lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    """Return a text's words. In a script without spaces, each character is one."""
    return frozenset(_WORD.findall(text.casefold()))


def likeness(old: str, new: str) -> float:
    """Return the share of their words that two texts have in common, from 0 to 1."""
    total = len(_words(old)) + len(_words(new))
    return 2 * len(_words(old) & _words(new)) / max(total, 1)


def takes_in(new: str, old: str) -> bool:
    """Return whether nearly every word of `old` is in `new`."""
    return len(_words(old) & _words(new)) >= max(0.9 * len(_words(old)), 1)
