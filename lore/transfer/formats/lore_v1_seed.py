"""Giving ops to state that has none: the facts in LORE's files become proposals."""

import os
from pathlib import Path
from typing import NamedTuple

from lore.base import project_id, sqlite, sqlite_errors
from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act, Actor
from lore.core.model.facts import Draft
from lore.core.model.merge import gist, mark
from lore.core.model.ops import Value
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply
from lore.core.write.changes import Change
from lore.errors import InvalidValue, LoreError
from lore.transfer.formats import lore_v1_files

# LORE's agents wrote unreviewed, so whoever runs this, the facts are only proposed.
_SEEDER = Actor("job", "seed")


class Entry(NamedTuple):
    scope: str
    text: str


class Skipped(NamedTuple):
    where: str
    why: str


class Seeded(NamedTuple):
    new: list[Entry]
    known: int
    skipped: list[Skipped]


def seed(ctx: Context, *, apply: bool) -> Seeded:
    gate.require(ctx.actor, Act.CONFIGURE, "seed the log")
    changes, skipped = _read(ctx)
    new = []
    for receipt, (change, value) in changes.items():
        space = change.space
        is_known = (
            sqlite.get_meta(ctx.store.db(), receipt)
            or facts_apply.alike(ctx.store.db(), space, value)
            or facts_apply.is_rejected(ctx.store.db(), space, mark(value))
            or facts_apply.proposals_like(ctx.store.db(), space, gist(value, None))
        )
        if not is_known:
            new.append(Entry(space.scopes[0], value.statement))
            if apply:
                _propose(ctx, change)
        if apply:
            # So that a fact does not come back after it was edited, removed or erased.
            sqlite.set_meta(ctx.store.journal().db, receipt, "1")
    return Seeded(new, len(changes) - len(new), skipped)


def _propose(ctx: Context, change: Change) -> None:
    ctx.store.writer().submit(lambda: [change], _SEEDER)


def _read(ctx: Context) -> tuple[dict[str, tuple[Change, Value]], list[Skipped]]:
    changes, skipped = {}, []
    for source in lore_v1_files.sources(ctx.root):
        name = source.path.relative_to(ctx.root).as_posix()
        try:
            if not (entries := list(lore_v1_files.entries(source.path))):
                continue
            space = _space(ctx, source)
        except (LoreError, OSError) as error:
            skipped.append(Skipped(name, str(sqlite_errors.named(error, str(ctx.root)))))
            continue
        for number, text in entries:
            try:
                draft = _draft(source, text)
                value = draft.over(None)
            except LoreError as error:
                skipped.append(Skipped(f"{name}, line {number}", error.message))
            else:
                receipt = f"seeded:{digest(name, mark(value))}"
                changes[receipt] = Change(space, draft, why=f"It is in LORE's {name[-200:]}."), value
    return changes, skipped


def _draft(source: lore_v1_files.Source, text: str) -> Draft:
    if source.space != "filemap":
        return Draft(text)
    path, found, purpose = text.partition(" — ")
    if not found:
        raise InvalidValue("It is not of the form `path — purpose`.")
    return Draft(purpose, path=path)


def _space(ctx: Context, source: lore_v1_files.Source) -> Space:
    if source.space == "machine" and source.owner != lore_v1_files.host_slug(project_id.host_name()):
        raise InvalidValue("It is about another machine.", hint="Seed it there.")
    if source.space in ("user", "machine"):
        return ctx.scopes.spaces()[source.space]
    folders = [
        each for each in lore_v1_files.folders(ctx.root, source.owner) if os.path.isabs(each) and os.path.isdir(each)
    ]
    projects = {
        each.project
        for each in (ctx.checkout, *(project_id.locate(Path(folder), ctx.env) for folder in folders))
        if source.owner in (lore_v1_files.folder_slug(str(each.folder)), lore_v1_files.folder_slug(str(each.top)))
    }
    if len(projects) != 1:
        raise InvalidValue(
            "Its project cannot be told for certain.",
            hint="Run this inside that project's folder, or add its facts by hand.",
        )
    return ctx.scopes.space_of("filemap" if source.space == "filemap" else "memory", f"project:{projects.pop()}")
