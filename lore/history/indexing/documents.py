"""Keeping chosen files and folders in the index, as sources to search and cite. They stay on this machine."""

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
from lore.core.gate import Act
from lore.core.model.conversations import DOCUMENT, Entry, Thread, is_under
from lore.errors import BadFile, InvalidValue, LoreError, MatchNotFound
from lore.history.db import threads
from lore.history.indexing import document_sections, update_index
from lore.history.indexing.abridge import Cleaner
from lore.history.indexing.batch import FULL, Batch, batches
from lore.history.indexing.forgotten import Forgotten
from lore.history.semantic import prune

FILE = "documents.json"
_MOMENT_MS = 100
_LOOK_SECONDS = 30  # in any case, for a folder that has come back or was replaced


class Chosen(msgspec.Struct, frozen=True):
    path: str
    folder: str  # the checkout that it is for


class Standing(NamedTuple):
    chosen: Chosen
    project: str
    documents: list[Thread]
    problems: list[str]


class Survey(NamedTuple):
    standings: list[Standing]
    changed: list[str]  # the files that were read or dropped just now
    folders: set[Path]


def chosen(ctx: Context) -> list[Chosen]:
    try:
        return msgspec.json.decode(files.read_text(ctx.root / FILE) or "[]", type=list[Chosen])
    except msgspec.DecodeError as error:
        raise BadFile(
            f"{ctx.root / FILE} is damaged: {error}.", hint="Delete it, and add the documents again."
        ) from None


def add(ctx: Context, paths: list[Path]) -> Survey:
    """Each is for the repository that it is in, or else for this project."""
    gate.require(ctx.actor, Act.CONFIGURE, "add documents")
    new = []
    for path in (Path(os.path.realpath(each)) for each in paths):
        if not path.exists() or not str(path).isprintable():
            raise BadFile(f"There is no file or folder {path}.")
        if path.is_file() and path.suffix and not path.name.lower().endswith(document_sections.SUFFIXES):
            raise InvalidValue(
                f"{path.name} is no document.", hint=f"lore reads {', '.join(document_sections.SUFFIXES)}."
            )
        top = project_id.locate(path if path.is_dir() else path.parent, ctx.env).top
        document_sections.listing(path, top)  # a folder that is too large is refused before it is chosen
        new.append(Chosen(str(path), str(top if (top / ".git").exists() else ctx.checkout.top)))
    with update_index.writing(ctx) as db:
        every = {each.path: each for each in (*chosen(ctx), *new)}
        files.write(ctx.root / FILE, [msgspec.json.encode(list(every.values()))])
        survey = _update(ctx, db)
    return survey._replace(standings=[each for each in survey.standings if each.chosen in new])


def remove(ctx: Context, path: Path) -> Survey:
    """From the index. The files stay."""
    gate.require(ctx.actor, Act.CONFIGURE, "remove documents")
    name = os.path.realpath(path)
    with update_index.writing(ctx) as db:
        every = chosen(ctx)
        if (kept := [each for each in every if not is_under(each.path, name)]) == every:
            above = next((each.path for each in every if is_under(name, each.path)), "")
            hint = (
                f"It is part of {above}. Remove that, or name it in a .gitignore."
                if above
                else "`lore docs list` shows them."
            )
            raise MatchNotFound(f"{name} was not added.", hint=hint)
        files.write(ctx.root / FILE, [msgspec.json.encode(kept)])
        return _update(ctx, db)


def update(ctx: Context) -> Survey:
    if not (ctx.root / FILE).exists():
        return Survey([], [], set())
    with update_index.writing(ctx) as db:
        return _update(ctx, db)


def watch(ctx: Context) -> Iterator[list[str]]:
    """Yields what changed, first once it is watching. Only folders that are not ignored are watched."""
    if not chosen(ctx):
        raise MatchNotFound("No documents were added.", hint="Run `lore docs add FOLDER` first.")
    watched: set[Path] | None = None
    changed: list[str] = []
    while True:
        with ctx.for_one_step() as now:
            survey = update(now)
        changed += survey.changed
        if survey.folders != watched:
            watched, changes = survey.folders, _changes([*survey.folders, ctx.root / FILE])
            next(changes)  # then it looks once more, or a change from just before it began would be missed
            continue
        yield changed
        changed, due = [], time.monotonic() + _LOOK_SECONDS
        while not next(changes) and time.monotonic() < due:
            pass


def _changes(paths: list[Path]) -> Iterator[object]:
    """Something true for each burst of changes, and something false for each quiet moment."""
    import watchfiles

    with suppress(FileNotFoundError):  # a folder went before it could be watched, which the next look will see
        moment = _MOMENT_MS
        yield from watchfiles.watch(
            *paths, watch_filter=None, recursive=False, debounce=2 * moment, rust_timeout=moment, yield_on_timeout=True
        )
    while True:
        time.sleep(_MOMENT_MS / 1000)
        yield True


def _update(ctx: Context, db: sqlite3.Connection) -> Survey:
    indexed = {each.session: each for each in threads.documents(db)}
    survey, seen, policy = Survey([], [], set()), set(), update_index.policy(ctx)
    cleaner = Cleaner(Forgotten(ctx.root).without_secrets)
    due = policy.cutoff and policy.cutoff + DAY // 2
    with batches(db) as batch:
        for each in chosen(ctx):
            checkout = project_id.remembered(ctx.root, Path(each.folder), ctx.env)
            survey.standings.append(standing := Standing(each, checkout.project, [], []))
            top = checkout.top if is_under(each.path, str(checkout.top)) else Path(each.path).parent
            try:
                listing = document_sections.listing(Path(each.path), top)
            except LoreError as error:
                listing = document_sections.Listing([Path(name) for name in indexed if is_under(name, each.path)], [])
                standing.problems.append(error.message)
            survey.folders.update(listing.folders)
            if not os.path.exists(each.path):
                standing.problems.append("It is gone.")
            for path in sorted(listing.files):
                stamp = " ".join(map(str, files.stamp(str(path)) or ()))
                thread = Thread(
                    DOCUMENT, str(path), "", checkout.project, str(checkout.folder), str(path.parent), origin=stamp
                )
                if thread.session in seen or policy.excludes(thread._replace(cwd=thread.session)):
                    continue
                seen.add(thread.session)
                known = indexed.pop(thread.session, None)
                if not known or (known.origin, known.project) != (stamp, thread.project) or known.first_at < due:
                    threads.delete(db, [known.id] if known else [])
                    # What is older than the retention period is hidden, so such a file counts as changed now.
                    at = _changed_at(path)
                    thread = thread._replace(first_at=at if at > due else ctx.clock())
                    name = path.relative_to(top).as_posix()
                    had, known = known, _read(batch, cleaner, thread, name, standing.problems)
                    if had or known:
                        survey.changed.append(thread.session)
                if known:
                    standing.documents.append(known)
        threads.delete(db, [each.id for each in indexed.values()])
    survey.changed.extend(indexed)
    if survey.changed:
        prune.conversations(ctx)
    return survey


def _changed_at(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns // 1_000_000
    return 0


def _read(batch: Batch, cleaner: Cleaner, thread: Thread, name: str, problems: list[str]) -> Thread | None:
    path, found = Path(thread.session), list[Entry]()
    try:
        for section in document_sections.sections(path):
            for text in filter(None, cleaner.pieces("summary", section.text)):
                place = f"{DOCUMENT} {path} {thread.origin} {len(found)}"
                key = int.from_bytes(hashlib.blake2b(place.encode(), digest_size=8).digest(), signed=True)
                found.append(Entry("summary", text, f"{name}:{section.line}", at=thread.first_at, key=key))
    except (LoreError, OSError) as error:
        problems.append(f"{name}: {getattr(error, 'message', None) or getattr(error, 'strerror', error)}")
        return None
    thread = batch.add(thread, found)
    if batch.size >= FULL:
        batch.commit()
    return thread if thread.id else None
