"""The cap rule: which facts share a cap, which fit, and which overflow. Light: the hook imports it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

ROW_OVERHEAD = 3  # "- " and the line break


class Location:
    """A project on a host, with the caps that apply there."""

    def __init__(self, project: str, host: str, caps: dict[str, int]) -> None:
        self.project = project
        self.host = host
        self.caps = caps


class CapGroup:
    """The items that share one cap.

    New ones go to the first scope. The other scopes are reached through links between projects.
    Among facts for a path, each set of globs has the whole cap, and `for_globs` gives the group of one set.
    """

    def __init__(self, name: str, cls: str, scopes: list[str], cap: int | None, glob_set: str = "") -> None:
        self.name = name
        self.cls = cls
        self.scopes = scopes
        self.cap = cap
        self.glob_set = glob_set

    def for_globs(self, glob_set: str) -> CapGroup:
        """Return the part of the group that shares a cap with a value that has these globs."""
        if glob_set == self.glob_set:
            return self
        return CapGroup(self.name, self.cls, self.scopes, self.cap, glob_set)


def cost_against_cap(text: str) -> int:
    return len(text) + ROW_OVERHEAD


def apply_cap(rows: Iterable[Any], cap: int | None) -> Iterator[tuple[Any, bool]]:
    """Pair each row with whether it is in force. Rows come in rank order and begin with their text.

    The longest prefix that fits is in force, so removing a fact never evicts another and a larger cap always shows
    a superset. Rows with the same text count once.
    """
    seen = set()
    used = 0
    for row in rows:
        text = row[0]
        if text not in seen:
            seen.add(text)
            used += len(text) + ROW_OVERHEAD
            yield row, cap is None or used <= cap


def apply_cap_to_each_glob_set(rows: Iterable[Any], cap: int | None) -> Iterator[tuple[Any, bool]]:
    """Do what `apply_cap` does, for one set of globs after another. That is a row's fifth column."""
    by_glob_set: dict[str, list[Any]] = {}
    for row in rows:
        by_glob_set.setdefault(row[4], []).append(row)
    for rows_of_set in by_glob_set.values():
        yield from apply_cap(rows_of_set, cap)
