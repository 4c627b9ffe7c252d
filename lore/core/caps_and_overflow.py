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
    """

    def __init__(self, name: str, cls: str, scopes: list[str], cap: int | None) -> None:
        self.name = name
        self.cls = cls
        self.scopes = scopes
        self.cap = cap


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
