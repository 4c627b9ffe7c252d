"""The link from a fact to the instruction file that it was imported from.

An import's proposal has an origin whose `via` is `import` and whose `engine` names the file, as in
`file:api/AGENTS.md`. Approving copies that origin into the fact's `proposer`, so the link is in the log: it syncs,
outlasts later edits and moves of the fact, and survives an approval by a lore that knows nothing of it.

A name is a path from the checkout's top. A file that differs between machines, as CLAUDE.local.md and those in
~/.claude do, also has its machine: `file@laptop:~/.claude/CLAUDE.md`. If an agent ran the import, its
name and a space come first.

Imports from before this link recorded only a file's last name, in the proposal's `why`. Those facts have `is_exact`
False: their file could be any of that name, and their text was cut by sentence, so few equal a statement of today.
"""

import re
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from lore.core.caps_and_overflow import CapGroup
from lore.core.model import op_classes
from lore.core.model.facts import StoredFact
from lore.core.model.ops import ItemId, Op, OpOrigin, Propose, Put, Value
from lore.core.store import facts_query, log
from lore.core.store.find_moves import MoveFinder

VIA = "import"
_LINK = re.compile(r"(?:[^\s:]+ )?file(?:@([^:]*))?:(.+)")
_OLD_WHY = re.compile(r"From ([^/]+?), line [\d,]+\.")


class FileLink(NamedTuple):
    name: str
    machine: str = ""  # empty for a file that every clone has
    is_exact: bool = True

    def to_engine(self) -> str:
        """Return what to give as the `engine` of the actor that proposes a statement of this file."""
        if self.machine:
            return f"file@{self.machine.replace(':', '-')}:{self.name}"
        return f"file:{self.name}"


class ImportedFact(NamedTuple):
    fact: StoredFact
    link: FileLink
    imported: Value  # what the file said. A person may have reworded the fact since.


def fact_groups(scope: str) -> list[CapGroup]:
    """Return the groups, without their caps, that hold one scope's facts with and without globs."""
    return [CapGroup("", cls, [scope], None) for cls in (op_classes.MEMORY, op_classes.PATH_FACTS)]


def imported_facts(db: sqlite3.Connection, scope: str) -> list[ImportedFact]:
    """Return the facts of a scope that came from a file, with those that wait for room."""
    found = []
    moves = MoveFinder(db)
    for group in fact_groups(scope):
        for fact in facts_query.in_group(db, group):
            imported = _imported_from(db, fact, fact.item, moves, visited=set())
            if imported:
                found.append(imported)
    return found


def _imported_from(
    db: sqlite3.Connection, fact: StoredFact, item: ItemId, moves: MoveFinder, visited: set[ItemId]
) -> ImportedFact | None:
    """Return a fact's link to its file, by the history of one of its items and of those that it moved from."""
    visited.add(item)
    history = log.of_item(db, item, "applied")
    proposals = {op.id: op.body for op in history if isinstance(op.body, Propose)}
    by_value: dict[Value, ImportedFact] = {}
    latest = None
    arrival = next((op for op in history if isinstance(op.body, Put)), None)
    source = moves.source_of(arrival) if arrival and not arrival.frame.drops else None
    if source and source not in visited:
        latest = _imported_from(db, fact, source, moves, visited)
    if latest and arrival and arrival.value:
        by_value[arrival.value] = latest
    for op, put in _approvals(history):
        assert put.proposer
        proposal = next((proposals[op_id] for op_id in op.frame.drops if op_id in proposals), None)
        link = link_of(put.proposer, proposal.why if proposal else "")
        if not proposal and put.value in by_value:  # a move or an undo brought it
            latest = by_value[put.value]
        elif link:
            imported = proposal.value if proposal and proposal.value else put.value
            latest = by_value[put.value] = ImportedFact(fact, link, imported)
    return latest


def link_of(origin: OpOrigin, why: str = "") -> FileLink | None:
    """Return the file that a proposal with this origin and reason came from, if any."""
    if origin.via != VIA:
        return None
    match = _LINK.fullmatch(origin.engine)
    if match:
        return FileLink(match[2], match[1] or "")
    match = _OLD_WHY.match(why)
    return FileLink(match[1], is_exact=False) if match else None


def _approvals(history: Iterable[Op]) -> list[tuple[Op, Put]]:
    return [(op, op.body) for op in history if isinstance(op.body, Put) and op.body.proposer]
