"""`lore export`: everything as JSON Lines, or the facts as Markdown."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lore.base import files, project_id, sqlite
from lore.base.secrets.scrub import redact
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.model import op_classes, ops
from lore.core.model.conversations import Thread, ThreadEntry
from lore.core.scope import USER
from lore.core.store import facts_query, log
from lore.core.store.erased_and_forgotten import BlankedEntry
from lore.errors import BadFile, Damaged
from lore.history.db import entries, find_erased, index_database, threads
from lore.history.indexing import refresh_index, what_is_indexed
from lore.history.indexing.forgotten_filter import ForgottenFilter, as_blanked
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LOST_KEY_HINT
from lore.transfer.export_filter import ExportFilter
from lore.transfer.formats import lore_export
from lore.transfer.formats.records import WithheldHistory


def json_lines(ctx: Context, counts: Counter[str], only: ExportFilter) -> Iterator[bytes]:
    """Yield the lines of an export, with what does not sync too, and add to `counts` what they hold.

    Conversations come from the index, which has more of them than the log.
    """
    line_count = 0
    for line in _lines_before_trailer(ctx, counts, only):
        line_count += 1
        yield line
    yield lore_export.trailer(line_count)


def _lines_before_trailer(ctx: Context, counts: Counter[str], only: ExportFilter) -> Iterator[bytes]:
    if ctx.store.journal(create=False).key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY_HINT)
    refresh_index.refresh(ctx)
    yield lore_export.header()
    forgotten = ForgottenFilter(ctx.root)
    policy = what_is_indexed.current_policy(ctx)
    machine = project_id.host_name()
    with index_database.reading(ctx.root) as index:
        # The index may not have caught up with the list of what is forgotten yet.
        remembered = [thread for thread in threads.without_documents(index) if not forgotten.covers(thread)]
        remembered = list(filter(only.has_thread, remembered))
        exported = [thread for thread in remembered if not policy.excludes(thread)]
        counts["conversations"] = len({thread.conversation for thread in exported})
        counts["excluded"] = len({thread.conversation for thread in remembered}) - counts["conversations"]
        if not only.scopes:  # these lists cannot be told apart by project
            yield from lore_export.withheld_lines(_find_withheld(index, exported, forgotten))
        yield from _op_lines(ctx, counts, only)
        for thread in exported:
            thread_entries = _entries_without_secrets(index, thread, forgotten, since=policy.cutoff)
            yield from lore_export.conversation_lines(thread, thread_entries, machine)


def _op_lines(ctx: Context, counts: Counter[str], only: ExportFilter) -> Iterator[bytes]:
    journal = ctx.store.journal(create=False)
    key = Keyring.of(ctx).current()
    is_authentic = journal.authenticator()
    with sqlite.transaction(journal.db, write=False):
        for page in log.row_pages(journal.db):
            for row in page:
                if not is_authentic(row):
                    counts["damaged"] += 1
                    continue
                op = ops.decode(row.data)
                if op.item.cls in (op_classes.SESSIONS, op_classes.SECRET_NOTICES) or not only.has_op(op):
                    continue
                counts["ops"] += 1
                tag = key.tag(op.data).hex() if key else ""
                yield lore_export.op_line(op, tag)


def _entries_without_secrets(
    index: sqlite3.Connection, thread: Thread, forgotten: ForgottenFilter, since: int = 0
) -> Iterator[ThreadEntry]:
    for entry in entries.of_thread(index, thread.id, since=since):
        text = forgotten.without_secrets(entry.text)
        file = forgotten.without_secrets(entry.file)
        yield entry._replace(text=text, file=file)


def _find_withheld(index: sqlite3.Connection, exported: list[Thread], forgotten: ForgottenFilter) -> WithheldHistory:
    """Return what is kept out of the index, with nothing that could tell a secret."""
    blanked_entries = set(forgotten.blanked)
    if forgotten.secrets:
        blanked_entries.update(_find_blanked(index, exported, forgotten))
    keys = find_erased.forgotten_keys(index)
    return WithheldHistory(sorted(forgotten.conversations), forgotten.projects, keys, sorted(blanked_entries))


def _find_blanked(
    index: sqlite3.Connection, exported: list[Thread], forgotten: ForgottenFilter
) -> Iterator[BlankedEntry]:
    """Yield the entries that show a blank, and all others of the same engine, time and role.

    The scrubber's blanks look the same. Naming those does no harm, since the transcript gives the same text again.
    """
    dummy_secrets = {"x" * fingerprint.size for fingerprint in forgotten.secrets.fingerprints}
    blanks = {redact(secret, [secret]) for secret in dummy_secrets}
    with_blank = set()
    for thread in exported:
        for entry in _entries_without_secrets(index, thread, forgotten):
            if any(blank in entry.text + entry.file for blank in blanks):
                with_blank.add((thread.engine, entry.at, entry.role))
    for thread in exported:
        for entry in _entries_without_secrets(index, thread, forgotten):
            if (thread.engine, entry.at, entry.role) in with_blank:
                yield as_blanked(thread, entry)


def markdown(ctx: Context, counts: Counter[str], only: ExportFilter) -> Iterator[bytes]:
    """Yield the facts and file maps of the chosen scopes as Markdown, and add their number to `counts`."""
    yield lore_export.MARKDOWN_TITLE.encode()
    for cls, scope in sorted(facts_query.classes_and_scopes(ctx.store.db()), key=_section_order):
        if cls not in op_classes.FACT_CLASSES or not only.has_scope(scope):
            continue
        facts = facts_query.in_group(ctx.store.db(), CapGroup("", cls, [scope], None))
        values = [fact.value for fact in facts if not fact.value.is_expired(ctx.clock())]
        if values:
            counts["facts"] += len(values)
            yield lore_export.markdown_section(cls, scope, values)


def _section_order(section: tuple[str, str]) -> tuple[bool, str, bool]:
    """Put the user's scope first, and a scope's facts before its file map."""
    cls, scope = section
    return scope != USER, scope, cls != op_classes.MEMORY


def save(path: Path, lines: Iterator[bytes]) -> None:
    """Write an export to a file. Only an earlier export, or an empty file, is overwritten."""
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists():
        with open(path, "rb") as file:
            first_line = file.readline(200)
        if first_line not in (b"", lore_export.header(), lore_export.MARKDOWN_TITLE.encode()):
            raise BadFile(f"{path} exists, and is no export.", hint="Name a new file.")
    files.write(path, lines)
