"""`lore export`: everything as JSON Lines, or the facts as Markdown."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lore.base import files, project_id, sqlite
from lore.base.secrets.scrub import blanked
from lore.core.context import Context
from lore.core.model import conversations, ops
from lore.core.model.conversations import Entry, Thread
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply, log
from lore.core.store.erased_and_forgotten import Blanked
from lore.errors import BadFile, Damaged
from lore.history.db import entries, find_erased, index_database, threads
from lore.history.indexing import update_index
from lore.history.indexing.forgotten import Forgotten, as_blanked
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LOST_KEY
from lore.transfer.formats import lore_export
from lore.transfer.formats.records import Withheld


def everything(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    """Whether it syncs or not. Conversations come from the index, which has more of them than the log."""
    count = 0
    for line in _lines(ctx, counts):
        count += 1
        yield line
    yield lore_export.trailer(count)


def _lines(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    if ctx.store.journal(create=False).key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY)
    update_index.refresh(ctx)
    yield lore_export.header()
    forgotten, policy, machine = Forgotten(ctx.root), update_index.policy(ctx), project_id.host_name()
    with index_database.reading(ctx.root) as index:
        # The index may not have caught up with the list yet.
        held = [thread for thread in threads.every(index) if not forgotten.covers(thread)]
        kept = [thread for thread in held if not policy.excludes(thread)]
        counts["conversations"] = len({thread.conversation for thread in kept})
        counts["excluded"] = len({thread.conversation for thread in held}) - counts["conversations"]
        yield from lore_export.withheld_lines(_withheld(index, kept, forgotten))
        yield from _op_lines(ctx, counts)
        for thread in kept:
            yield from lore_export.conversation_lines(
                thread, _entries(index, thread, forgotten, policy.cutoff), machine
            )


def _op_lines(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    journal, key = ctx.store.journal(create=False), Keyring.of(ctx).current()
    is_authentic = journal.authenticator()
    with sqlite.transaction(journal.db, write=False):
        for row in (row for page in log.pages(journal.db) for row in page):
            if not is_authentic(row):
                counts["damaged"] += 1
            elif (op := ops.decode(row.data)).item.cls not in (conversations.CLASS, ops.NOTICES.cls):
                counts["ops"] += 1
                yield lore_export.op_line(op, key.tag(op.data).hex() if key else "")


def _entries(index: sqlite3.Connection, thread: Thread, forgotten: Forgotten, since: int = 0) -> Iterator[Entry]:
    for entry in entries.of_thread(index, thread.id, since=since):
        yield entry._replace(text=forgotten.without_secrets(entry.text), file=forgotten.without_secrets(entry.file))


def _withheld(index: sqlite3.Connection, kept: list[Thread], forgotten: Forgotten) -> Withheld:
    """Say what is kept out, with nothing that could tell a secret."""
    named = set(forgotten.blanked)
    if forgotten.secrets:
        named.update(_blanked(index, kept, forgotten))
    keys = find_erased.forgotten_keys(index)
    return Withheld(sorted(forgotten.conversations), forgotten.projects, keys, sorted(named))


def _blanked(index: sqlite3.Connection, kept: list[Thread], forgotten: Forgotten) -> Iterator[Blanked]:
    """Yield the entries that show a blank, and all others of the same engine, time and role.

    The scrubber's blanks look the same. Naming those does no harm, since the transcript gives the same text again.
    """
    blanks = {blanked("x" * known.size, ["x" * known.size]) for known in forgotten.secrets.fingerprints}
    places = set()
    for thread in kept:
        for entry in _entries(index, thread, forgotten):
            if any(blank in entry.text + entry.file for blank in blanks):
                places.add((thread.engine, entry.at, entry.role))
    for thread in kept:
        for entry in _entries(index, thread, forgotten):
            if (thread.engine, entry.at, entry.role) in places:
                yield as_blanked(thread, entry)


def markdown(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    """Of every project."""
    yield lore_export.TITLE.encode()
    for cls, scope in sorted(
        facts_apply.scopes(ctx.store.db()), key=lambda each: (each[1] != "user", each[1], each[0] != "memory")
    ):
        found = facts_apply.facts(ctx.store.db(), Space("", cls, [scope], None)) if cls in ("memory", "filemap") else []
        if texts := [each.text for each in found if not each.value.expired(ctx.clock())]:
            counts["facts"] += len(texts)
            yield lore_export.section(cls, scope, texts)


def save(path: Path, lines: Iterator[bytes]) -> None:
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists():
        with open(path, "rb") as file:
            start = file.readline(200)
        if start not in (b"", lore_export.header(), lore_export.TITLE.encode()):
            raise BadFile(f"{path} exists, and is no export.", hint="Name a new file.")
    files.write(path, lines)
