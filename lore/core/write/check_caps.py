"""A write may not push out a fact that it did not name, and its own text has to fit."""

import sqlite3
from collections.abc import Sequence
from itertools import takewhile

from lore.base.text import counted, digest, excerpt, short
from lore.core.model.facts import Fact
from lore.core.model.ops import Value
from lore.core.scopes_and_caps import Space, cost
from lore.core.store import facts_apply, facts_in_force
from lore.errors import CapExceeded

_TITLES = {"user": "User memory", "project": "Project memory", "machine": "Machine memory", "filemap": "The file map"}


class NoRoom(Exception):
    """`others` are the facts that could be given up, and `over_by` is how much of them."""

    def __init__(self, space: Space, over_by: int, others: list[Fact]) -> None:
        self.space = space
        self.over_by = over_by
        self.others = others

    def suggestion(self) -> list[Fact]:
        """The oldest fact that makes enough room alone, else the fewest that do. Empty if none can."""
        for fact in self.others:
            if cost(fact.text) >= self.over_by:
                return [fact]
        chosen, freed = [], 0
        for fact in sorted(self.others, key=lambda fact: -len(fact.text)):
            chosen.append(fact)
            if (freed := freed + cost(fact.text)) >= self.over_by:
                return chosen
        return []

    def error(self, waiting: str = "", *, kept: bool = False) -> CapExceeded:
        title, cap = _TITLES.get(self.space.name, f"The memory of {self.space.name}"), f"its cap of {self.space.cap:,}"
        if self.over_by > 0:
            message = f"{title} would be {counted(self.over_by, 'character')} over {cap}."
        else:
            message = f"{title} is over {cap}, and older facts are waiting for room."
        swap = self.suggestion()
        if not waiting:
            hint = "Nothing was changed. Make room with `lore memory remove`, or raise the cap with `lore config set`."
        elif not swap:
            hint = f'Shorten it with `lore approve {short(waiting)} --text "..."`, or raise the cap.'
        else:
            what = f'"{excerpt(swap[0].text, 40)}"' if len(swap) == 1 else counted(len(swap), "fact")
            hint = f"To swap it in for {what}, run: lore approve {short(waiting)} --swap {_ids(swap)}"
        if kept:
            message += f" The text is kept as proposal {short(waiting)}."
        details = {"id": short(waiting), "swap": [short(fact.item.key) for fact in swap]} if waiting else {}
        return CapExceeded(message, hint=hint, over_by=max(self.over_by, 0), **details)


def _ids(facts: Sequence[Fact]) -> str:
    return ",".join(short(fact.item.key) for fact in facts)


def overflow_id(fact: Fact) -> str:
    return digest("overflow", *fact.item, fact.text)


class Check:
    """Told of each edit before it is written; `verify` then looks at the outcome."""

    def __init__(self, db: sqlite3.Connection, now: int) -> None:
        self._db = db
        self._now = now
        self._required: dict[str, tuple[Space, set[str], set[str]]] = {}

    def expect(self, space: Space, was: Value | None, value: Value | None) -> None:
        name = f"{space.cls} {space.scopes[0]}"
        if name not in self._required:
            self._required[name] = space, self._in_force(space), set()
        _, kept, own = self._required[name]
        if was:
            kept.discard(was.statement)
        if value and not value.expired(self._now):
            own.add(value.statement)

    def verify(self) -> None:
        for space, kept, own in self._required.values():
            if own and space.cap is not None and not kept | own <= self._in_force(space):
                inside, over, _ = facts_apply.admitted(self._db, space, self._now)
                others = [fact for fact in inside + over if fact.text in kept and fact.text not in own]
                raise NoRoom(space, sum(map(cost, kept | own)) - space.cap, others)

    def _in_force(self, space: Space) -> set[str]:
        return {row[0] for row, _ in takewhile(lambda pair: pair[1], facts_in_force.ranked(self._db, space, self._now))}
