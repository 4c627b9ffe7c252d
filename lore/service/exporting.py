"""`lore export`: everything as JSON Lines, or the facts as Markdown."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lore import files, identity
from lore.errors import BadFile, Damaged
from lore.imports import own
from lore.imports.records import Withheld
from lore.ingest.forgotten import Forgotten, as_blanked
from lore.model import ops, sources
from lore.model.place import Space
from lore.model.sources import Entry, Thread
from lore.scrub import blanked
from lore.service import indexing
from lore.service.context import Context
from lore.store import basics, log, state
from lore.store.index import database, entries, kept_out, threads
from lore.store.kept_out import Blanked
from lore.sync.holdings import LOST_KEY


def everything(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    """Whether it syncs or not. Conversations come from the index, which has more of them than the log."""
    count = 0
    for line in _lines(ctx, counts):
        count += 1
        yield line
    yield own.trailer(count)


def _lines(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    if ctx.journal(create=False).key_is_lost():
        raise Damaged("The log cannot be checked, so nothing was exported.", hint=LOST_KEY)
    indexing.refresh(ctx)
    yield own.header()
    forgotten, policy, machine = Forgotten(ctx.root), indexing.policy(ctx), identity.host_name()
    with database.reading(ctx.root) as index:
        # The index may not have caught up with the list yet.
        held = [thread for thread in threads.every(index) if not forgotten.covers(thread)]
        kept = [thread for thread in held if not policy.excludes(thread)]
        counts["conversations"] = len({thread.conversation for thread in kept})
        counts["excluded"] = len({thread.conversation for thread in held}) - counts["conversations"]
        yield from own.withheld_lines(_withheld(index, kept, forgotten))
        yield from _op_lines(ctx, counts)
        for thread in kept:
            yield from own.conversation_lines(thread, _entries(index, thread, forgotten, policy.cutoff), machine)


def _op_lines(ctx: Context, counts: Counter[str]) -> Iterator[bytes]:
    journal, key = ctx.journal(create=False), ctx.keyring.current()
    is_authentic = journal.authenticator()
    with basics.transaction(journal.db, write=False):
        for row in (row for page in log.pages(journal.db) for row in page):
            if not is_authentic(row):
                counts["damaged"] += 1
            elif (op := ops.decode(row.data)).item.cls not in (sources.CLASS, ops.NOTICES.cls):
                counts["ops"] += 1
                yield own.op_line(op, key.tag(op.data).hex() if key else "")


def _entries(index: sqlite3.Connection, thread: Thread, forgotten: Forgotten, since: int = 0) -> Iterator[Entry]:
    for entry in entries.of_thread(index, thread.id, since=since):
        yield entry._replace(text=forgotten.without_secrets(entry.text), file=forgotten.without_secrets(entry.file))


def _withheld(index: sqlite3.Connection, kept: list[Thread], forgotten: Forgotten) -> Withheld:
    """Say what is kept out, with nothing that could tell a secret."""
    named = set(forgotten.blanked)
    if forgotten.secrets:
        named.update(_blanked(index, kept, forgotten))
    keys = kept_out.forgotten_keys(index)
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
    yield own.TITLE.encode()
    for cls, scope in sorted(state.scopes(ctx.db), key=lambda each: (each[1] != "user", each[1], each[0] != "memory")):
        found = state.facts(ctx.db, Space("", cls, [scope], None)) if cls in ("memory", "filemap") else []
        if texts := [each.text for each in found if not each.value.expired(ctx.clock())]:
            counts["facts"] += len(texts)
            yield own.section(cls, scope, texts)


def save(path: Path, lines: Iterator[bytes]) -> None:
    if not path.parent.is_dir():
        raise BadFile(f"There is no folder {path.parent}.", hint="Make it first, or name another.")
    if path.exists():
        with open(path, "rb") as file:
            start = file.readline(200)
        if start not in (b"", own.header(), own.TITLE.encode()):
            raise BadFile(f"{path} exists, and is no export.", hint="Name a new file.")
    files.write(path, lines)
