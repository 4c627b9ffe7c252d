"""Checking a write against the caps. It may not push out a fact that it did not name, and its own text has to fit."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from lore.base.text import digest, excerpt, pluralize, short_id
from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Value
from lore.core.store import facts_in_force, facts_query
from lore.errors import CapExceeded

_TITLES = {
    "user": "User memory",
    "project": "Project memory",
    "machine": "Machine memory",
    "filemap": "The file map",
}


class NoRoom(Exception):
    """A write that does not fit. `others` are the facts that could be given up, and `over_by` is how much of them."""

    def __init__(self, group: CapGroup, over_by: int, others: list[StoredFact]) -> None:
        self.group = group
        self.over_by = over_by
        self.others = others

    def suggested_swap(self) -> list[StoredFact]:
        """Return the oldest fact that makes enough room alone, else the fewest that do. Empty if none can."""
        for fact in self.others:
            if cost_against_cap(fact.text) >= self.over_by:
                return [fact]
        chosen = []
        freed = 0
        for fact in sorted(self.others, key=lambda fact: -len(fact.text)):
            chosen.append(fact)
            freed += cost_against_cap(fact.text)
            if freed >= self.over_by:
                return chosen
        return []

    def to_error(self, entry_id: str = "", *, kept: bool = False, scope: str = "") -> CapExceeded:
        """Return the error for the caller. `entry_id` is the queue's entry that holds the text, if one does.

        `scope` is the one that the person chose for that entry, if they chose another.
        """
        message = self._message()
        over_by = max(self.over_by, 0)
        if not entry_id:
            hint = "Nothing was changed. Make room with `lore memory remove`, or raise the cap with `lore config set`."
            return CapExceeded(message, hint=hint, over_by=over_by)
        name = short_id(entry_id)
        if kept:
            message += f" The text is kept as proposal {name}."
        command = f"lore approve {name} --scope {scope}" if scope else f"lore approve {name}"
        swap = self.suggested_swap()
        swap_ids = [short_id(fact.item.key) for fact in swap]
        if swap:
            hint = f"To swap it in for {_describe(swap)}, run: {command} --swap {','.join(swap_ids)}"
        else:
            hint = f'Shorten it with `{command} --text "..."`, or raise the cap.'
        return CapExceeded(message, hint=hint, over_by=over_by, id=name, swap=swap_ids)

    def _message(self) -> str:
        title = _TITLES.get(self.group.name, f"The memory of {self.group.name}")
        if self.group.glob_set:
            title += f" for {', '.join(self.group.glob_set.splitlines())}"
        cap = f"its cap of {self.group.cap:,}"
        if self.over_by > 0:
            return f"{title} would be {pluralize(self.over_by, 'character')} over {cap}."
        return f"{title} is over {cap}, and older facts are waiting for room."


def _describe(facts: Sequence[StoredFact]) -> str:
    if len(facts) == 1:
        return f'"{excerpt(facts[0].text, 40)}"'
    return pluralize(len(facts), "fact")


def overflow_id(fact: StoredFact) -> str:
    """Return the id under which a fact that is over the cap waits in the queue."""
    return digest("overflow", *fact.item, fact.text)


class _Required(NamedTuple):
    """The texts that have to be in force in one group after a write."""

    group: CapGroup
    kept: set[str]  # were in force before, and the write does not name them
    written: set[str]


class CapCheck:
    """The check of one write. Call `expect` before each change is written, and `verify` after the last."""

    def __init__(self, db: sqlite3.Connection, now: int) -> None:
        self._db = db
        self._now = now
        self._required: dict[tuple[str, str, str], _Required] = {}

    def expect(self, group: CapGroup, was: Value | None, value: Value | None) -> None:
        if was:
            self._required_beside(was, group).kept.discard(was.statement)
        if value and not value.is_expired(self._now):
            self._required_beside(value, group).written.add(value.statement)

    def _required_beside(self, value: Value, group: CapGroup) -> _Required:
        """Return what is required of the facts that share a cap with the value."""
        group = group.for_globs(value.glob_set)
        key = group.cls, group.scopes[0], group.glob_set
        if key not in self._required:
            self._required[key] = _Required(group, self._texts_in_force(group), set())
        return self._required[key]

    def verify(self) -> None:
        """Raise `NoRoom` unless every text that was kept or written is in force."""
        for group, kept, written in self._required.values():
            if not written or group.cap is None:
                continue
            texts = kept | written
            if texts <= self._texts_in_force(group):
                continue
            in_force, overflow, _ = facts_query.split_by_cap(self._db, group, self._now)
            other_texts = kept - written
            others = [fact for fact in in_force + overflow if fact.text in other_texts]
            raise NoRoom(group, sum(map(cost_against_cap, texts)) - group.cap, others)

    def _texts_in_force(self, group: CapGroup) -> set[str]:
        texts = set()
        for row, in_force in facts_in_force.ranked(self._db, group, self._now):
            if not in_force:
                break
            texts.add(row[0])
        return texts
