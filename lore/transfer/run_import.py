"""`lore import`: handing each record of a file to its importer, which writes them in batches."""

import itertools
import os
import secrets
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore.base import sqlite
from lore.base.text import digest, pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import ThreadEntry
from lore.core.model.facts import FactDraft
from lore.core.model.ops import MAX_CLAIM_CHARS, MAX_FACT_CHARS
from lore.core.scope import Scope
from lore.errors import InvalidValue
from lore.instructions.weigh_statements import is_rule
from lore.review import fit_import
from lore.sync.keyring import Keyring
from lore.transfer import follow_files
from lore.transfer.formats import detect
from lore.transfer.formats.records import (
    ExportedOp,
    FilesRead,
    ImportProblem,
    Message,
    Observation,
    Record,
    Statement,
    UnplacedScope,
    WithheldHistory,
    make_thread,
)
from lore.transfer.import_beliefs import BeliefImporter
from lore.transfer.import_conversations import ConversationImporter
from lore.transfer.import_memories import REFUSALS, MemoryImporter
from lore.transfer.import_report import ImportReport
from lore.transfer.restore_export import ExportRestorer
from lore.transfer.write_in_batches import SINGLE_WRITE_WEIGHT, BatchWriter

MAX_PROPOSALS = 1000  # of a file that is no store, which is three times what memory can hold
_RECORDS_PER_PROGRESS_LINE = 500
_STATEMENT_WEIGHT = 2 * SINGLE_WRITE_WEIGHT
_STORE_FORMATS = (detect.LORE_EXPORT, detect.V1_STORE, detect.V1_BUNDLE)


class ImportOptions(NamedTuple):
    scope: str = "project"  # for records that name none
    import_as: str = ""  # facts or beliefs, whatever the records are
    restore: bool = False
    apply: bool = True


def find_importable(ctx: Context) -> list[tuple[str, Path]]:
    """Return the name and the path of each memory on this machine that could be imported, and was not."""
    memories = detect.find_on_this_machine(ctx.root, ctx.env)
    return [(name, path) for name, path in memories if not sqlite.get_meta(ctx.store.db(), _imported_key(path))]


def _imported_key(path: Path) -> str:
    """Return the key of the meta row which says that a path was imported."""
    return f"imported {digest('import', os.path.abspath(path))}"


def run(ctx: Context, path: Path, options: ImportOptions, progress: Callable[[str], None]) -> ImportReport:
    """Import a file or a folder, of whatever format."""
    path = Path(os.path.abspath(path))
    machine_scope = Scope.of_machine(ctx.scopes.location.host)
    source = detect.recognise(path, ctx.env, machine_scope, Keyring.of(ctx).current_text())
    if options.restore and source.format != detect.LORE_EXPORT:
        raise InvalidValue(f"{path.name} is no file from `lore export`.", hint="Leave out --restore.")
    if source.format in _STORE_FORMATS and options.apply:
        gate.require(ctx.actor, Action.CONFIGURE, "import a whole store")
    # A new id each time, or whoever changed the file could add to an import that the person has already read.
    batch = secrets.token_hex(4) if options.apply else ""
    report = ImportReport(source.format, batch)
    with ExitStack() as stack:
        _ImportRun(ctx, report, options, stack).import_all(source.records(), progress)
    report.caps = fit_import.choose(ctx, report.approvable).caps
    if options.apply and ctx.store.exists:
        sqlite.set_meta(ctx.store.db(), _imported_key(path), "1")
    return report


class _ImportRun:
    def __init__(self, ctx: Context, report: ImportReport, options: ImportOptions, stack: ExitStack) -> None:
        self._ctx = ctx
        self._report = report
        self._options = options
        default_scope = ctx.scopes.resolve_group(options.scope).scopes[0]
        self._memories = MemoryImporter(ctx, report, default_scope, apply=options.apply)
        self._beliefs = BeliefImporter(ctx, report, default_scope, apply=options.apply)
        default_project = ctx.scopes.location.project
        self._conversations = ConversationImporter(ctx, report, default_project, stack, apply=options.apply)
        self._restorer = None
        if report.format == detect.LORE_EXPORT:
            self._restorer = ExportRestorer(ctx, report, stack, vouched=options.restore, apply=options.apply)
        self._statement_count = 0
        self._statements = BatchWriter(ctx, self._write_statements, takes_lock=options.apply)
        self._from_files: list[Statement] = []  # held until all of their files have been read

    def import_all(self, records: Iterable[Record], progress: Callable[[str], None]) -> None:
        if self._restorer:
            records = itertools.chain(records, self._restorer.unproven_records())
        for number, record in enumerate(records):
            if number % _RECORDS_PER_PROGRESS_LINE == 0:
                progress(f"Read {number:,} records.")
            self._route(record)
        self._statements.flush()
        self._beliefs.flush()
        self._conversations.flush()
        if self._restorer:
            self._restorer.flush()

    def _route(self, record: Record) -> None:
        if isinstance(record, ImportProblem):
            self._report.add_problem(record)
        elif isinstance(record, UnplacedScope):
            self._report.unplaced.append(record)
        elif isinstance(record, FilesRead):
            self._follow_files(record)
        elif isinstance(record, Message):
            self._conversations.add(record)
        elif isinstance(record, ExportedOp):
            assert self._restorer
            self._restorer.add(record)
        elif isinstance(record, WithheldHistory):
            assert self._restorer
            self._conversations.set_forgotten(self._restorer.apply_withheld(record))
        else:
            memory = self._as_fact_or_belief(record)
            if isinstance(memory, Observation) and len(memory.text) > MAX_CLAIM_CHARS:
                self._keep_for_search(memory)
                memory = memory._replace(text=memory.text[: 3 * MAX_CLAIM_CHARS])
            if isinstance(memory, Observation):
                self._beliefs.add(memory)
            elif memory.link:
                self._from_files.append(memory)
            else:
                self._statements.add(memory, _STATEMENT_WEIGHT)

    def _follow_files(self, read: FilesRead) -> None:
        """Propose what instruction files have gained, changed and lost since they were last imported."""
        if self._options.import_as == "beliefs" or self._statement_count > MAX_PROPOSALS:
            # What became a belief must not seem to have left its file.
            read = FilesRead(read.scope, [], lambda _: False)
        with self._memories.transaction():
            changes = follow_files.compare(self._ctx, read, self._from_files)
            for proposal in changes.outdated:
                self._memories.withdraw(proposal)
            for change in changes.proposals:
                if isinstance(change, follow_files.Removal):
                    self._memories.add_removal(*change)
                    continue
                try:
                    if isinstance(change, follow_files.Addition):
                        self._memories.add_statement(change.statement, is_back=change.is_back)
                    else:
                        self._memories.add_replacement(*change)
                except REFUSALS as error:
                    self._report.add_problem(ImportProblem(change.statement.where, error.message))
        self._report.counts["known"] += changes.known
        if changes.unmatched:
            facts = pluralize(changes.unmatched, "fact")
            remark = f"Left as they are: {facts} of an earlier import that these files word otherwise, or lack."
            self._report.add_remark(f"{remark} See `lore memory list`.")
        self._from_files = []

    def _keep_for_search(self, record: Observation) -> None:
        self._report.add_remark("A text that is too long for a belief is kept whole for `lore search`.")
        project_scope = record.scope if Scope(record.scope).project else ""
        thread = make_thread("note", digest(record.text)[:16], project_scope)
        entry = ThreadEntry("summary", record.text, at=record.at)
        self._conversations.add(Message(record.where, thread, entry))

    def _as_fact_or_belief(self, record: Statement | Observation) -> Statement | Observation:
        """Return a record in the form that `--as` asks for. One that is too long, or one too many, is a belief."""
        wanted_form = self._options.import_as
        if isinstance(record, Observation):
            if wanted_form != "facts" or record.status != "active" or len(record.text) > MAX_FACT_CHARS:
                return record
            as_fact = FactDraft(record.text, tags=record.tags, topic=record.topic)
            record = Statement(record.where, record.scope, as_fact)
        draft = record.content
        if not isinstance(draft, FactDraft) or draft.path or record.rejected:
            return record
        self._statement_count += 1
        is_one_too_many = self._statement_count > MAX_PROPOSALS and self._report.format not in _STORE_FORMATS
        if is_one_too_many and wanted_form != "beliefs":
            self._report.add_remark(f"Past {MAX_PROPOSALS:,} statements, the rest became beliefs.")
        if is_one_too_many or wanted_form == "beliefs" or len(draft.text) > MAX_FACT_CHARS:
            kind = draft.kind or "note"
            return Observation(record.where, record.scope, draft.text, kind, draft.tags or (), draft.topic or "")
        if record.may_be_rule and is_rule(draft.text):
            return record._replace(content=replace(draft, kind="rule"))
        return record

    def _write_statements(self, batch: list[Statement]) -> None:
        with self._memories.transaction():
            for record in batch:
                try:
                    self._memories.add_statement(record)
                except REFUSALS as error:
                    self._report.add_problem(ImportProblem(record.where, error.message))
