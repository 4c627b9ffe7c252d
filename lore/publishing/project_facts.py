"""A project's facts with their earlier wordings, and this machine's notes on which of them the files have said."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import msgspec
from msgspec import Struct

from lore.base import sqlite
from lore.base.text import digest
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Guard, ItemId, Op, Propose, Reject, Value
from lore.core.store import facts_query, log
from lore.instructions import imported_facts
from lore.instructions.imported_facts import ImportedFact
from lore.learning.fact_lineage import LineageFinder
from lore.publishing.fact_line import Wording
from lore.publishing.shared_files import SharedFiles, is_personal

VIA_REPOSITORY = "repository"  # in the origin of a proposal that a checkout's files gave rise to
LOCK = "publish.lock"
_NOTES = "published"  # in `meta`
_MAX_LINE_MARKS = 5000


class FileNotes(Struct, omit_defaults=True):
    """What this machine has seen in its checkouts. It holds hashes and names of files, and no text."""

    wordings: dict[str, str] = {}  # by a fact's key, the mark of its wording that the files last had
    guards: dict[str, list[str]] = {}  # by a fact's key, the marks of its guards that the rules file has had
    copies: dict[str, list[str]] = {}  # by a fact's key, the files that have had its published line
    withdrawn: set[str] = set()  # the keys of the facts that the person took out of the files, and kept
    lines: list[str] = []  # the marks of the published lines that any branch has had
    successors: dict[str, str] = {}  # by a line's mark, that of the line which seemed to take its place
    files: dict[str, list[str]] = {}  # by a project's scope, the files that have had its facts


def guard_mark(guard: Guard) -> str:
    return digest(guard.kind, guard.pattern, guard.before)[:16]


def offered_value(op: Op) -> Value | None:
    """Return the value that an op proposes, if that came from the repository."""
    if isinstance(op.body, Propose) and op.body.origin.via == VIA_REPOSITORY:
        return op.body.value
    return None


class ProjectFacts:
    """The facts of the caller's project and of those linked to it."""

    def __init__(self, ctx: Context) -> None:
        self._db = ctx.store.db()
        self._is_stored = ctx.store.exists
        groups = ctx.scopes.cap_groups()
        self.groups: list[CapGroup] = [groups["project"], groups["project_paths"]]
        self.scope = self.groups[0].scopes[0]
        self.facts = [fact for group in self.groups for fact in facts_query.in_group(self._db, group)]
        self.by_wording: dict[Wording, StoredFact] = {}
        for fact in sorted(self.facts, key=lambda fact: not fact.value.guards):
            self.by_wording.setdefault(Wording.of_value(fact.value), fact)
        self._lineages = LineageFinder(self._db)
        self._saved_notes = sqlite.get_meta(self._db, _NOTES)
        self.notes = FileNotes()
        with suppress(msgspec.DecodeError):  # there are none yet
            self.notes = msgspec.json.decode(self._saved_notes, type=FileNotes)
        self._carry_notes_over_moves()

    def _carry_notes_over_moves(self) -> None:
        """Give a fact that has moved, and so has a new key, the notes of its earlier one."""
        notes = self.notes
        noted = {*notes.wordings, *notes.withdrawn}
        for fact in self.facts if noted else ():
            key = fact.item.key
            if key in noted:
                continue
            earlier = [old for old in self._lineages.of_fact(fact).keys if old in noted]
            if not earlier:
                continue
            old = earlier[-1]
            if old in notes.withdrawn:
                notes.withdrawn.add(key)
            if old in notes.wordings:
                notes.wordings[key] = notes.wordings[old]
            notes.guards[key] = notes.guards.get(old, [])
            notes.copies[key] = notes.copies.get(old, [])
            self.note_files(notes.copies[key])

    def personal_file_of(self, fact: StoredFact) -> str:
        """Return the file that a fact was imported from, if that is the person's own and not the team's."""
        imported = self._all_imported.get(fact.item)
        if imported and (imported.link.machine or is_personal(imported.link.name)):
            return imported.link.name
        return ""

    @cached_property
    def _past_values(self) -> dict[ItemId, list[Value]]:
        """The values that each item has had, the latest first. Items that were removed are there too."""
        values: dict[ItemId, list[Value]] = {}
        for op in log.writes(self._db, self.groups):
            if op.value:
                values.setdefault(op.item, []).append(op.value)
        return values

    @cached_property
    def _all_imported(self) -> dict[ItemId, ImportedFact]:
        return {imported.fact.item: imported for imported in imported_facts.imported_facts(self._db, self.scope)}

    @cached_property
    def imported(self) -> dict[ItemId, ImportedFact]:
        """The facts that came from a file which every clone has."""
        return {item: imported for item, imported in self._all_imported.items() if not imported.link.machine}

    def known_files(self) -> list[str]:
        """Return the names of the files that facts were published in or imported from."""
        linked = [imported.link.name for imported in self.imported.values() if imported.link.is_exact]
        return sorted({*self.notes.files.get(self.scope, []), *linked})

    def values_of(self, fact: StoredFact) -> list[Value]:
        """Return every value that a fact has had, and those of the files from which it was approved."""
        values = self._own_values(fact)
        if fact.item in self.imported:
            values.append(self.imported[fact.item].imported)
        return values + [offered for _, offered in self._approved_offers(fact)]

    def _own_values(self, fact: StoredFact) -> list[Value]:
        """Return the values that a fact has had, also under an earlier id."""
        keys = self._lineages.of_fact(fact).keys
        values = [fact.value]
        for item, past in self._past_values.items():
            if item.key in keys:
                values += past
        return values

    def past_guards(self, fact: StoredFact) -> set[Guard]:
        """Return each guard that a fact has ever had. Any other in the rules file is a teammate's."""
        return {guard for value in self._own_values(fact) for guard in value.guards}

    def _approved_offers(self, fact: StoredFact) -> list[tuple[Op, Value]]:
        """Return each approval of what the repository had for a fact, with that value as it was offered."""
        ops = log.of_item(self._db, fact.item, "applied")
        offers = {op.id: offered_value(op) for op in ops}
        approvals = [(op, offers.get(op_id)) for op in ops if op.value for op_id in op.frame.drops]
        return [(op, offered) for op, offered in approvals if offered]

    def _last_taken_over(self, fact: StoredFact) -> Value | None:
        """Return the repository's value, if the fact's present one came from approving that."""
        taken = [offered for op, offered in self._approved_offers(fact) if op.value == fact.value]
        return taken[-1] if taken else None

    def present_wordings(self, fact: StoredFact) -> list[Wording]:
        """Return a fact's wording, and the repository's if the person approved that in words of their own."""
        return [Wording.of_value(value) for value in (fact.value, self._last_taken_over(fact)) if value]

    def once_listed_guards(self, fact: StoredFact) -> list[Guard]:
        """Return those of a fact's guards that the rules file has had."""
        marks = self.notes.guards.get(fact.item.key, [])
        taken = self._last_taken_over(fact)
        offered = taken.guards if taken else ()
        return [guard for guard in fact.value.guards if guard_mark(guard) in marks or guard in offered]

    def declined_guards(self, fact: StoredFact) -> set[Guard]:
        """Return the guards that the person rejected for a fact, approved it without, or took from it themselves."""
        ops = log.of_item(self._db, fact.item, "applied")
        by_id = {op.id: op for op in ops}
        declined: set[Guard] = set()
        for op in ops:
            settled = [by_id[op_id] for op_id in op.frame.drops if op_id in by_id]
            offers = list(filter(None, map(offered_value, settled)))
            if op.value or (isinstance(op.body, Reject) and op.body.mark):
                declined.update(guard for offered in offers for guard in offered.guards)
            if op.value and not offers:
                declined.update(guard for replaced in settled if replaced.value for guard in replaced.value.guards)
            if op.value:
                declined.difference_update(op.value.guards)
        return declined

    def earlier_wordings(self, fact: StoredFact) -> list[Wording]:
        """Return the wordings that a fact has had, and that no fact has now."""
        wordings = dict.fromkeys(map(Wording.of_value, self.values_of(fact)))
        return [wording for wording in wordings if wording not in self.by_wording]

    def removed(self) -> dict[str, list[Wording]]:
        """Return, by its key, the wordings of each fact that is gone and did not live on as another."""
        living = {wording for fact in self.facts for wording in map(Wording.of_value, self.values_of(fact))}
        removed = {}
        for item, values in self._past_values.items():
            wordings = [wording for wording in map(Wording.of_value, values) if wording not in living]
            if wordings:
                removed[item.key] = list(dict.fromkeys(wordings))
        return removed

    def last_seen_wording(self, fact: StoredFact) -> Wording | None:
        """Return the fact's wording that the files last had, or None if it is neither published nor imported."""
        if fact.item.key in self.notes.withdrawn:
            return None
        mark = self.notes.wordings.get(fact.item.key)
        if mark:
            wordings = map(Wording.of_value, self.values_of(fact))
            return next((wording for wording in wordings if wording.mark == mark), None)
        taken = self._last_taken_over(fact)
        if taken:
            return Wording.of_value(taken)
        if fact.item in self.imported:
            return Wording.of_value(self.imported[fact.item].imported)
        return None

    def note_what_files_say(self, shared: SharedFiles) -> None:
        """Note each fact that a published line has, and follow it wherever a file says it from then on."""
        by_wording = {line.wording: line for line in sorted(shared.lines, key=lambda line: line.is_published)}
        guards_by_wording = {rule.wording: rule.guards for rule in shared.rules}
        for fact in self.facts:
            key = fact.item.key
            last_seen = self.last_seen_wording(fact)
            wordings = self.present_wordings(fact)
            if not last_seen:
                wordings += self.earlier_wordings(fact)
            line = next((by_wording[wording] for wording in wordings if wording in by_wording), None)
            if not line or not (line.is_published or last_seen or line.wording in guards_by_wording):
                continue
            self.notes.wordings[key] = line.wording.mark
            copies = {other.file for other in shared.lines if other.is_published and other.wording == line.wording}
            if not copies <= set(self.notes.copies.get(key, [])):
                self.notes.copies[key] = sorted(copies)
            self.note_files([line.file, *copies])
            listed = {*guards_by_wording.get(line.wording, ()), *self.once_listed_guards(fact)}
            self.notes.guards[key] = [guard_mark(guard) for guard in fact.value.guards if guard in listed]
        published = [line.wording.mark for line in shared.lines if line.is_published]
        self.notes.lines = list(dict.fromkeys([*self.notes.lines, *published]))[-_MAX_LINE_MARKS:]

    def note_files(self, names: Iterable[str]) -> None:
        self.notes.files[self.scope] = sorted({*self.notes.files.get(self.scope, []), *names})

    def save_notes(self) -> None:
        """Store the notes if they changed. The caller holds `LOCK`."""
        encoded = msgspec.json.encode(self.notes, order="deterministic").decode()
        if self._is_stored and encoded != (self._saved_notes or "{}"):
            sqlite.set_meta(self._db, _NOTES, encoded)
