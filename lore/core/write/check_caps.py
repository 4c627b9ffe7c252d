"""A write may not push out a fact that it did not name, and its own text has to fit."""

import sqlite3
from collections.abc import Sequence
from itertools import takewhile

from lore.base.text import digest, excerpt, pluralize, short_id
from lore.core.caps_and_overflow import CapGroup, cost_against_cap
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Value
from lore.core.store import facts_in_force, facts_query
from lore.errors import CapExceeded

_TITLES = {"user": "User memory", "project": "Project memory", "machine": "Machine memory", "filemap": "The file map"}


class NoRoom(Exception):
    """`others` are the facts that could be given up, and `over_by` is how much of them."""

    def __init__(self, space: CapGroup, over_by: int, others: list[StoredFact]) -> None:
        self.space = space
        self.over_by = over_by
        self.others = others

    def suggested_swap(self) -> list[StoredFact]:
        """The oldest fact that makes enough room alone, else the fewest that do. Empty if none can."""
        for fact in self.others:
            if cost_against_cap(fact.text) >= self.over_by:
                return [fact]
        chosen, freed = [], 0
        for fact in sorted(self.others, key=lambda fact: -len(fact.text)):
            chosen.append(fact)
            if (freed := freed + cost_against_cap(fact.text)) >= self.over_by:
                return chosen
        return []

    def to_error(self, waiting: str = "", *, kept: bool = False) -> CapExceeded:
        title, cap = _TITLES.get(self.space.name, f"The memory of {self.space.name}"), f"its cap of {self.space.cap:,}"
        if self.over_by > 0:
            message = f"{title} would be {pluralize(self.over_by, 'character')} over {cap}."
        else:
            message = f"{title} is over {cap}, and older facts are waiting for room."
        swap = self.suggested_swap()
        if not waiting:
            hint = "Nothing was changed. Make room with `lore memory remove`, or raise the cap with `lore config set`."
        elif not swap:
            hint = f'Shorten it with `lore approve {short_id(waiting)} --text "..."`, or raise the cap.'
        else:
            what = f'"{excerpt(swap[0].text, 40)}"' if len(swap) == 1 else pluralize(len(swap), "fact")
            hint = f"To swap it in for {what}, run: lore approve {short_id(waiting)} --swap {_ids(swap)}"
        if kept:
            message += f" The text is kept as proposal {short_id(waiting)}."
        details = {"id": short_id(waiting), "swap": [short_id(fact.item.key) for fact in swap]} if waiting else {}
        return CapExceeded(message, hint=hint, over_by=max(self.over_by, 0), **details)


def _ids(facts: Sequence[StoredFact]) -> str:
    return ",".join(short_id(fact.item.key) for fact in facts)


def overflow_id(fact: StoredFact) -> str:
    return digest("overflow", *fact.item, fact.text)


class CapCheck:
    """Told of each edit before it is written; `verify` then looks at the outcome."""

    def __init__(self, db: sqlite3.Connection, now: int) -> None:
        self._db = db
        self._now = now
        self._required: dict[str, tuple[CapGroup, set[str], set[str]]] = {}

    def expect(self, space: CapGroup, was: Value | None, value: Value | None) -> None:
        name = f"{space.cls} {space.scopes[0]}"
        if name not in self._required:
            self._required[name] = space, self._in_force(space), set()
        _, kept, own = self._required[name]
        if was:
            kept.discard(was.statement)
        if value and not value.is_expired(self._now):
            own.add(value.statement)

    def verify(self) -> None:
        for space, kept, own in self._required.values():
            if own and space.cap is not None and not kept | own <= self._in_force(space):
                inside, over, _ = facts_query.split_by_cap(self._db, space, self._now)
                others = [fact for fact in inside + over if fact.text in kept and fact.text not in own]
                raise NoRoom(space, sum(map(cost_against_cap, kept | own)) - space.cap, others)

    def _in_force(self, space: CapGroup) -> set[str]:
        return {row[0] for row, _ in takewhile(lambda pair: pair[1], facts_in_force.ranked(self._db, space, self._now))}
