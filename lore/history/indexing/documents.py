"""`lore docs`: keeping chosen files and folders in the index, to search and cite. They stay on this machine."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from lore.base import files, project_id
from lore.base.clocks import DAY
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import DOCUMENT, Thread, ThreadEntry, is_under
from lore.errors import BadFile, InvalidValue, LoreError, MatchNotFound
from lore.history.db import threads
from lore.history.indexing import document_sections, update_index, what_is_indexed
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.indexing.index_batch import FULL_BATCH_CHARS, IndexBatch, open_batch
from lore.history.indexing.what_is_kept import TextCleaner
from lore.history.semantic import prune_vectors

FILE = "documents.json"
_POLL_MS = 100
_RESCAN_SECONDS = 30  # also without a change, for a folder that has come back or was replaced


class DocumentSource(msgspec.Struct, frozen=True):
    """A file or a folder that the person added."""

    path: str
    folder: str  # the checkout that it is for


class DocumentStatus(NamedTuple):
    """What the index has of one file or folder that was added."""

    source: DocumentSource
    project: str
    documents: list[Thread]
    problems: list[str]


class DocumentScan(NamedTuple):
    """The outcome of comparing the index with the files."""

    statuses: list[DocumentStatus]
    changed: list[str]  # the files that were read or dropped just now
    folders: set[Path]  # in which a change can matter


def added_sources(ctx: Context) -> list[DocumentSource]:
    path = ctx.root / FILE
    try:
        return msgspec.json.decode(files.read_text(path) or "[]", type=list[DocumentSource])
    except msgspec.DecodeError as error:
        raise BadFile(f"{path} is damaged: {error}.", hint="Delete it, and add the documents again.") from None


def _save(ctx: Context, sources: list[DocumentSource]) -> None:
    files.write(ctx.root / FILE, [msgspec.json.encode(sources)])


def add(ctx: Context, paths: list[Path]) -> DocumentScan:
    """Add files and folders, and index them. Each is for the repository that it is in, or else for this project."""
    gate.require(ctx.actor, Action.CONFIGURE, "add documents")
    new = [_checked_source(ctx, Path(os.path.realpath(path))) for path in paths]
    with update_index.open_for_writing(ctx) as db:
        by_path = {source.path: source for source in (*added_sources(ctx), *new)}
        _save(ctx, list(by_path.values()))
        scan = _update(ctx, db)
    return scan._replace(statuses=[status for status in scan.statuses if status.source in new])


def _checked_source(ctx: Context, path: Path) -> DocumentSource:
    if not path.exists() or not str(path).isprintable():
        raise BadFile(f"There is no file or folder {path}.")
    if path.is_file() and path.suffix and not path.name.lower().endswith(document_sections.SUFFIXES):
        suffixes = ", ".join(document_sections.SUFFIXES)
        raise InvalidValue(f"{path.name} is no document.", hint=f"lore reads {suffixes}.")
    folder = path if path.is_dir() else path.parent
    top = project_id.locate(folder, ctx.env).top
    document_sections.list_documents(path, top)  # a folder that is too large is refused before it is added
    if not (top / ".git").exists():
        top = ctx.checkout.top
    return DocumentSource(str(path), str(top))


def remove(ctx: Context, path: Path) -> DocumentScan:
    """Take a file or a folder out of the index. The files stay."""
    gate.require(ctx.actor, Action.CONFIGURE, "remove documents")
    name = os.path.realpath(path)
    with update_index.open_for_writing(ctx) as db:
        sources = added_sources(ctx)
        kept = [source for source in sources if not is_under(source.path, name)]
        if kept == sources:
            raise MatchNotFound(f"{name} was not added.", hint=_hint_for_removing(name, sources))
        _save(ctx, kept)
        return _update(ctx, db)


def _hint_for_removing(name: str, sources: list[DocumentSource]) -> str:
    for source in sources:
        if is_under(name, source.path):
            return f"It is part of {source.path}. Remove that, or name it in a .gitignore."
    return "`lore docs list` shows them."


def update(ctx: Context) -> DocumentScan:
    """Read the documents that have changed, and drop those that are gone."""
    if not (ctx.root / FILE).exists():
        return DocumentScan([], [], set())
    with update_index.open_for_writing(ctx) as db:
        return _update(ctx, db)


def watch(ctx: Context) -> Iterator[list[str]]:
    """Keep the index up to date, and yield the files that changed, first once it is watching.

    Only folders that are not ignored are watched.
    """
    if not added_sources(ctx):
        raise MatchNotFound("No documents were added.", hint="Run `lore docs add FOLDER` first.")
    watched: set[Path] | None = None
    changed: list[str] = []
    while True:
        with ctx.for_one_step() as step_ctx:
            scan = update(step_ctx)
        changed += scan.changed
        if scan.folders != watched:
            watched = scan.folders
            changes = _changes([*watched, ctx.root / FILE])
            next(changes)  # then it looks once more, or a change from just before it began would be missed
            continue
        yield changed
        changed = []
        rescan_at = time.monotonic() + _RESCAN_SECONDS
        while not next(changes) and time.monotonic() < rescan_at:
            pass


def _changes(paths: list[Path]) -> Iterator[object]:
    """Yield something true for each burst of changes, and something false for each quiet moment."""
    import watchfiles

    with suppress(FileNotFoundError):  # a folder went before it could be watched, which the next scan will see
        yield from watchfiles.watch(
            *paths,
            watch_filter=None,
            recursive=False,
            debounce=2 * _POLL_MS,
            rust_timeout=_POLL_MS,
            yield_on_timeout=True,
        )
    while True:
        time.sleep(_POLL_MS / 1000)
        yield True


def _update(ctx: Context, db: sqlite3.Connection) -> DocumentScan:
    scanner = _Scanner(ctx, db)
    with open_batch(db) as batch:
        statuses = [scanner.scan(batch, source) for source in added_sources(ctx)]
        threads.delete(db, [thread.id for thread in scanner.unseen.values()])
    changed = [*scanner.changed, *scanner.unseen]
    if changed:
        prune_vectors.conversations(ctx)
    return DocumentScan(statuses, changed, scanner.folders)


class _Scanner:
    """One pass over the files and folders that were added."""

    def __init__(self, ctx: Context, db: sqlite3.Connection) -> None:
        self._ctx = ctx
        self.unseen = {thread.session: thread for thread in threads.documents(db)}  # of what is indexed, by path
        self.changed: list[str] = []
        self.folders: set[Path] = set()
        self._seen: set[str] = set()
        self._policy = what_is_indexed.current_policy(ctx)
        self._cleaner = TextCleaner(ForgottenFilter(ctx.root).without_secrets)
        # What is older than the retention period is hidden, so a file that is nearly so old counts as changed now.
        self._renew_before = self._policy.cutoff + DAY // 2 if self._policy.cutoff else 0

    def scan(self, batch: IndexBatch, source: DocumentSource) -> DocumentStatus:
        """Bring the documents of one file or folder up to date."""
        checkout = project_id.locate_cached(self._ctx.root, Path(source.folder), self._ctx.env)
        status = DocumentStatus(source, checkout.project, [], [])
        top = checkout.top if is_under(source.path, str(checkout.top)) else Path(source.path).parent
        for path in self._list_files(source, top, status.problems):
            thread = _new_thread(path, checkout)
            is_excluded = self._policy.excludes(thread._replace(cwd=str(path)))
            if is_excluded or thread.session in self._seen:
                continue
            self._seen.add(thread.session)
            stored = self.unseen.pop(thread.session, None)
            if not stored or self._is_outdated(stored, thread):
                name = path.relative_to(top).as_posix()
                stored = self._replace(batch, stored, thread, name, status.problems)
            if stored:
                status.documents.append(stored)
        return status

    def _list_files(self, source: DocumentSource, top: Path, problems: list[str]) -> list[Path]:
        try:
            paths, folders = document_sections.list_documents(Path(source.path), top)
            self.folders.update(folders)
        except LoreError as error:
            paths = [Path(name) for name in self.unseen if is_under(name, source.path)]
            problems.append(error.message)
        if not os.path.exists(source.path):
            problems.append("It is gone.")
        return sorted(paths)

    def _is_outdated(self, stored: Thread, current: Thread) -> bool:
        has_changed = stored.origin != current.origin or stored.project != current.project
        return has_changed or stored.first_at < self._renew_before

    def _replace(
        self, batch: IndexBatch, stored: Thread | None, thread: Thread, name: str, problems: list[str]
    ) -> Thread | None:
        """Read a document in the place of what is stored of it. Return its thread, if it has any text."""
        if stored:
            threads.delete(batch.db, [stored.id])
        changed_at = _changed_at(Path(thread.session))
        if changed_at <= self._renew_before:
            changed_at = self._ctx.clock()
        new = self._read(batch, thread._replace(first_at=changed_at), name, problems)
        if stored or new:
            self.changed.append(thread.session)
        return new

    def _read(self, batch: IndexBatch, thread: Thread, name: str, problems: list[str]) -> Thread | None:
        try:
            entries = _entries(thread, name, self._cleaner)
        except (LoreError, OSError) as error:
            reason = getattr(error, "message", None) or getattr(error, "strerror", error)
            problems.append(f"{name}: {reason}")
            return None
        thread = batch.add(thread, entries)
        if batch.pending_chars >= FULL_BATCH_CHARS:
            batch.commit()
        return thread if thread.id else None


def _new_thread(path: Path, checkout: project_id.Checkout) -> Thread:
    """Return a document's thread, whose session is the file's path and whose origin is the file's stamp."""
    stamp = " ".join(map(str, files.change_stamp(str(path)) or ()))
    return Thread(
        engine=DOCUMENT,
        session=str(path),
        subagent="",
        project=checkout.project,
        folder=str(checkout.folder),
        cwd=str(path.parent),
        origin=stamp,
    )


def _changed_at(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns // 1_000_000
    return 0


def _entries(thread: Thread, name: str, cleaner: TextCleaner) -> list[ThreadEntry]:
    path = Path(thread.session)
    entries: list[ThreadEntry] = []
    for section in document_sections.read_sections(path):
        for text in filter(None, cleaner.clean_and_split("summary", section.text)):
            place = f"{DOCUMENT} {path} {thread.origin} {len(entries)}"
            key = int.from_bytes(hashlib.blake2b(place.encode(), digest_size=8).digest(), signed=True)
            entries.append(ThreadEntry("summary", text, f"{name}:{section.line}", at=thread.first_at, key=key))
    return entries
