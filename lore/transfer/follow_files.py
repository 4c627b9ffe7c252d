"""Comparing instruction files with what was imported from them before: what is new, replaced or removed."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from lore.core.context import Context
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.ops import Op, Propose, PutOrDel, Value
from lore.core.store import facts_query, log
from lore.instructions import imported_facts
from lore.instructions.compare_texts import likeness, takes_in
from lore.instructions.imported_facts import FileLink, ImportedFact
from lore.transfer.formats.records import FilesRead, Statement
from lore.transfer.other_checkouts import OtherCheckouts

_MIN_LIKENESS = 0.5


class Addition(NamedTuple):
    statement: Statement
    is_back: bool  # it was imported before, and went because of an undo or because the file lacked it


class Replacement(NamedTuple):
    statement: Statement
    fact: StoredFact


class Removal(NamedTuple):
    fact: StoredFact
    link: FileLink
    why: str


class FileChanges(NamedTuple):
    proposals: list[Addition | Replacement | Removal]
    known: int
    outdated: list[Op]  # earlier imports' proposals that still wait, and that the files no longer bear out
    unmatched: int  # facts from before links to files, which may or may not be of these files


def compare(ctx: Context, read: FilesRead, statements: Sequence[Statement]) -> FileChanges:
    """Return the changes that bring a scope's imported facts in line with the statements of its files."""
    db = ctx.store.db()
    by_mark: dict[str, Statement] = {}
    for statement in statements:
        by_mark.setdefault(change_mark(_value(statement)), statement)
    linked = imported_facts.imported_facts(db, read.scope)
    held = {change_mark(value) for imported in linked for value in (imported.imported, imported.fact.value)}
    was_dropped_by_person = _marks_of_past_facts(db, read.scope)
    fresh = [
        statement
        for mark, statement in by_mark.items()
        if mark not in held and not was_dropped_by_person.get(mark, False)
    ]
    stale = [imported for imported in linked if _is_stale(imported, read, by_mark)]
    replaced, removals = _pair(stale, fresh, list(by_mark.values()))
    unmatched = len(stale) - len(replaced) - len(removals)
    others = OtherCheckouts(read.checkout, ctx.env)
    elsewhere = {imported.fact.item for imported in stale if others.still_have(imported)}
    removals = [removal for removal in removals if removal.fact.item not in elsewhere]

    known = len(statements) - len(fresh)
    proposals: list[Addition | Replacement | Removal] = []
    for number, statement in enumerate(fresh):
        is_back = change_mark(_value(statement)) in was_dropped_by_person
        if number not in replaced:
            proposals.append(Addition(statement, is_back))
        elif is_back and replaced[number].item in elsewhere:  # this branch has the fact's earlier wording
            known += 1
        else:
            proposals.append(Replacement(statement, replaced[number]))
    proposals += removals
    outdated = _outdated_proposals(db, read, by_mark, {removal.fact.value for removal in removals}, ctx.clock())
    return FileChanges(proposals, known, outdated, unmatched)


def _value(statement: Statement) -> Value:
    draft = statement.content
    assert isinstance(draft, FactDraft)
    return Value(draft.text, paths=tuple(draft.paths or ()))


def _last_name(link: FileLink) -> str:
    return link.name.rpartition("/")[2]


def _was_read(link: FileLink, read: FilesRead) -> bool:
    if link.is_exact:
        return link in read.links or read.is_gone(link)
    return any(_last_name(other) == link.name for other in read.links)


def _is_stale(imported: ImportedFact, read: FilesRead, by_mark: dict[str, Statement]) -> bool:
    if change_mark(imported.imported) in by_mark or change_mark(imported.fact.value) in by_mark:
        return False
    return _was_read(imported.link, read)


def _marks_of_past_facts(db: sqlite3.Connection, scope: str) -> dict[str, bool]:
    """Return the mark of each text that an import brought in, and whether its fact's last change was a person's own."""
    is_own_change = {}
    marks: dict[str, bool] = {}
    for op in log.writes(db, imported_facts.fact_groups(scope)):
        body = op.body if isinstance(op.body, PutOrDel) else PutOrDel()
        is_from_import = bool(body.proposer and body.proposer.via == imported_facts.VIA)
        if op.item not in is_own_change:
            is_own_change[op.item] = not is_from_import and not body.undoes
        if op.value and is_from_import:
            marks.setdefault(change_mark(op.value), is_own_change[op.item])
    return marks


def _pair(
    stale: list[ImportedFact], fresh: list[Statement], statements: list[Statement]
) -> tuple[dict[int, StoredFact], list[Removal]]:
    """Return the fact that each fresh statement replaces, by its position, and the removals of the other facts."""
    candidates = []
    for old_number, old in enumerate(stale):
        for new_number, statement in enumerate(fresh):
            if _may_replace(statement, old):
                candidates.append((-likeness(old.imported.text, _value(statement).text), old_number, new_number))
    replaced: dict[int, StoredFact] = {}
    paired = set()
    for _, old_number, new_number in sorted(candidates):
        if old_number not in paired and new_number not in replaced:
            replaced[new_number] = stale[old_number].fact
            paired.add(old_number)
    removals = [_removal(old, statements) for number, old in enumerate(stale) if number not in paired]
    return replaced, [removal for removal in removals if removal]


def _is_of_same_file(statement: Statement, old: ImportedFact) -> bool:
    assert statement.link
    if old.link.is_exact:
        return statement.link == old.link
    return _last_name(statement.link) == old.link.name


def _may_replace(statement: Statement, old: ImportedFact) -> bool:
    if not _is_of_same_file(statement, old):
        return False
    value = _value(statement)
    if bool(value.paths) != bool(old.fact.value.paths):  # a fact cannot change its op class
        return False
    if takes_in(value.text, old.imported.text):
        return True
    return old.link.is_exact and likeness(old.imported.text, value.text) >= _MIN_LIKENESS


def _removal(old: ImportedFact, statements: list[Statement]) -> Removal | None:
    """Return the removal of a stale fact. One whose file is uncertain goes only if a statement has taken it in."""
    for statement in statements:
        if _is_of_same_file(statement, old) and takes_in(_value(statement).text, old.imported.text):
            assert statement.link
            if not old.fact.value.guards:  # which would go with it
                return Removal(old.fact, statement.link, f"It is now part of the fact from {statement.where}.")
            return None
    if old.link.is_exact:
        return Removal(old.fact, old.link, f"{old.link.name} no longer says this.")
    return None


def _outdated_proposals(
    db: sqlite3.Connection, read: FilesRead, by_mark: dict[str, Statement], removed: set[Value], now: int
) -> list[Op]:
    outdated = []
    for group in imported_facts.fact_groups(read.scope):
        for op, proposal in facts_query.open_proposals(db, group, now):
            link = imported_facts.link_of(proposal.origin, proposal.why)
            if link and _was_read(link, read) and not _is_borne_out(proposal, link, by_mark, removed):
                outdated.append(op)
    return outdated


def _is_borne_out(proposal: Propose, link: FileLink, by_mark: dict[str, Statement], removed: set[Value]) -> bool:
    if not proposal.value:
        return proposal.was in removed
    if change_mark(proposal.value) in by_mark:
        return True
    text = proposal.value.text
    return not link.is_exact and not any(takes_in(_value(statement).text, text) for statement in by_mark.values())
