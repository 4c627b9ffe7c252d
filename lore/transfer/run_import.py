"""One import, a few hundred records to a transaction."""

import itertools
import os
import secrets
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple

from lore.base import files, sqlite
from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.model.conversations import Entry
from lore.core.model.facts import Draft
from lore.core.model.ops import MAX_CLAIM_CHARS, MAX_FACT_CHARS
from lore.errors import EmptyText, InvalidName, InvalidSkill, InvalidValue, TooLarge
from lore.sync.keyring import Keyring
from lore.transfer.formats import agent_memory, detect, lore_v1_store
from lore.transfer.formats.records import (
    Logged,
    Message,
    Observation,
    Record,
    Statement,
    Trouble,
    Unplaced,
    Withheld,
    conversation,
)
from lore.transfer.import_conversations import Conversations
from lore.transfer.import_memories import Memories
from lore.transfer.report import Report
from lore.transfer.restore import Restoring

MAX_PROPOSALS = 1000  # of a file that is no store, which is three times what memory can hold
_AT_ONCE = 500
_STORES = (detect.OWN, detect.OLD_STORE, detect.OLD_BUNDLE)


class Options(NamedTuple):
    scope: str = "project"  # for records that name none
    form: str = ""  # facts or beliefs, whatever the records are
    restore: bool = False
    apply: bool = True


def noticed(ctx: Context) -> list[tuple[str, Path]]:
    """What this machine has that could be imported, and was not. LORE's default place is lore's too."""
    claude, codex = Path(files.claude_home(ctx.env)), Path(files.codex_home(ctx.env))
    found = [
        ("LORE's memory", each) for each in dict.fromkeys([ctx.root, claude / "lore"]) if lore_v1_store.is_one(each)
    ]
    found += [("Claude Code's own notes", claude)] if any(claude.glob("projects/*/memory/*.md")) else []
    found += [("Codex's own notes", codex)] if agent_memory.is_codex_memory(codex / "memories") else []
    return [(name, path) for name, path in found if not sqlite.get_meta(ctx.store.db(), _done(path))]


def _done(path: Path) -> str:
    return f"imported {digest('import', os.path.abspath(path))}"


def run(ctx: Context, path: Path, options: Options, progress: Callable[[str], None]) -> Report:
    path = Path(os.path.abspath(path))
    source = detect.recognise(path, ctx.env, f"machine:{ctx.scopes.place.host}", Keyring.of(ctx).text())
    if options.restore and source.format != detect.OWN:
        raise InvalidValue(f"{path.name} is no file from `lore export`.", hint="Leave out --restore.")
    if source.format in _STORES and options.apply:
        gate.require(ctx.actor, Act.CONFIGURE, "import a whole store")
    # A new id each time, or whoever changed the file could add to an import that the person has already read.
    report = Report(source.format, secrets.token_hex(4) if options.apply else "")
    with ExitStack() as stack:
        _Run(ctx, report, options, stack).take(source.records(), progress)
    if options.apply and ctx.store.exists:
        sqlite.set_meta(ctx.store.db(), _done(path), "1")
    return report


class _Run:
    def __init__(self, ctx: Context, report: Report, options: Options, stack: ExitStack) -> None:
        self._ctx, self._report, self._options = ctx, report, options
        scope, apply = ctx.scopes.space(options.scope).scopes[0], options.apply
        self._memories = Memories(ctx, report, scope, apply=apply)
        self._conversations = Conversations(ctx, report, ctx.scopes.place.project, stack, apply=apply)
        is_own = report.format == detect.OWN
        self._restoring = Restoring(ctx, report, stack, vouched=options.restore, apply=apply) if is_own else None
        self._statements = 0
        self._waiting: list[Statement | Observation] = []

    def take(self, records: Iterable[Record], progress: Callable[[str], None]) -> None:
        last = self._restoring.unproven() if self._restoring else ()
        for number, record in enumerate(itertools.chain(records, last)):
            if number % _AT_ONCE == 0:
                self._write()
                progress(f"Read {number:,} records.")
            self._route(record)
        self._write()
        self._conversations.flush()
        if self._restoring:
            self._restoring.flush()

    def _route(self, record: Record) -> None:
        if isinstance(record, Trouble):
            self._report.note(record)
        elif isinstance(record, Unplaced):
            self._report.unplaced.append(record)
        elif isinstance(record, Message):
            self._conversations.take(record)
        elif isinstance(record, Logged):
            assert self._restoring
            self._restoring.take(record)
        elif isinstance(record, Withheld):
            assert self._restoring
            self._conversations.heed(self._restoring.keep_out(record))
        else:
            self._waiting.append(record := self._in_form(record))
            if isinstance(record, Observation) and len(record.text) > MAX_CLAIM_CHARS:
                self._report.add_remark("A text that is too long for a belief is kept whole for `lore search`.")
                thread = conversation(
                    "note", digest(record.text)[:16], record.scope if record.scope.startswith("project:") else ""
                )
                self._conversations.take(Message(record.where, thread, Entry("summary", record.text, at=record.at)))
                self._waiting[-1] = record._replace(text=record.text[: 3 * MAX_CLAIM_CHARS])

    def _in_form(self, record: Statement | Observation) -> Statement | Observation:
        form = self._options.form
        if isinstance(record, Observation):
            if form != "facts" or record.status != "active" or len(record.text) > MAX_FACT_CHARS:
                return record
            record = Statement(record.where, record.scope, Draft(record.text, tags=record.tags, topic=record.topic))
        content = record.content
        if not isinstance(content, Draft) or content.path or record.rejected:
            return record
        self._statements += 1
        is_past = self._statements > MAX_PROPOSALS and self._report.format not in _STORES
        if is_past and form != "beliefs":
            self._report.add_remark(f"Past {MAX_PROPOSALS:,} statements, the rest became beliefs.")
        if is_past or form == "beliefs" or len(content.text) > MAX_FACT_CHARS:
            return Observation(
                record.where,
                record.scope,
                content.text,
                content.kind or "note",
                content.tags or (),
                content.topic or "",
            )
        return record

    def _write(self) -> None:
        records, self._waiting = self._waiting, []
        with self._ctx.store.journal().transaction() if records and self._options.apply else nullcontext():
            for record in records:
                try:
                    if isinstance(record, Statement):
                        self._memories.statement(record)
                    else:
                        self._memories.observation(record)
                except (EmptyText, TooLarge, InvalidName, InvalidValue, InvalidSkill) as error:
                    self._report.note(Trouble(record.where, error.message))
