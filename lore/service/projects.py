"""Which project this is, which others there are, and joining two that are really one."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from lore import identity
from lore.errors import InvalidValue, MatchNotFound
from lore.model import gate
from lore.model.facts import Draft
from lore.model.gate import Act, Actor, Role
from lore.model.merge import mark
from lore.model.ops import Reject, Value
from lore.model.place import Place
from lore.model.text import counted
from lore.service import indexing, memory, searching
from lore.service.context import Context
from lore.service.lookup import matching, only
from lore.store import basics, checkouts, log, state, view
from lore.store.beliefs import records
from lore.store.index import threads
from lore.writer import beliefs, caps, edits
from lore.writer.changes import Change, Result
from lore.writer.writer import origin

_PREFIX, _UNPLACED = "project:", "unplaced:"
_STILL_HELD = records.Choice(["active", "dormant", "upcoming"])


class Project(Struct, frozen=True):
    id: str
    current: bool
    facts: int
    files: int
    links: list[str]
    folders: list[str]


def describe(ctx: Context, project: str) -> Project:
    spaces = view.spaces(ctx.db, Place(project, "", ctx.place.caps))
    counts = Counter(fact.item[:2] for name in ("project", "filemap") for fact in state.facts(ctx.db, spaces[name]))
    scope = _PREFIX + project
    links = [each.removeprefix(_PREFIX) for each in spaces["project"].scopes[1:]]
    folders = checkouts.folders(ctx.db, project)
    return Project(
        project, project == ctx.place.project, counts["memory", scope], counts["filemap", scope], links, folders
    )


def every(ctx: Context) -> list[Project]:
    return [describe(ctx, project) for project in sorted({ctx.place.project, *_known(ctx)})]


def ids(ctx: Context) -> list[str]:
    """Also those that have only conversations."""
    with searching.opened(ctx, searching.Where(everywhere=True), refresh=False) as shelf:
        return sorted({ctx.place.project, *_known(ctx), *(each.project for each in shelf.every if each.project)})


def exists(ctx: Context, project: str) -> bool:
    return project in _known(ctx) or project in ids(ctx)


def resolve(ctx: Context, name: str, *, unknown: bool = False) -> str:
    """A project id, from itself, a folder, a remote's URL or a part of a known id. With `unknown`, any whole id."""
    known = _known(ctx)
    if name in known or name.startswith(_UNPLACED):
        return name
    if name and os.path.isdir(ctx.cwd / name):
        return identity.locate(ctx.cwd / name, ctx.env).project
    if not name.startswith(("path:", "commit:")) and (project := identity.remote_id(name)):
        return project
    if unknown and identity.is_whole_id(name):
        return identity.project_id(name)
    found = matching(known, name, lambda project: [project, *checkouts.folders(ctx.db, project)])
    hint = "`lore project list` shows the projects. A folder or a remote's URL names one too."
    return only(found, f"project matches '{name[:80]}'", lambda project: ("", project), hint=hint)


def link(ctx: Context, name: str, *, remove: bool = False) -> Result:
    """Let this project also read another's memory, or stop it. The other project is not affected."""
    gate.require(ctx.actor, Act.CONFIGURE, "link projects")
    other = resolve(ctx, name)
    if other == ctx.place.project:
        raise InvalidValue(f"{other} is this project.", hint="Name the other one; `lore project list` shows them.")

    def plan() -> list[Change]:
        links = ctx.spaces()["links"]
        if not remove:
            return [Change(links, Value(other))]
        for fact in state.facts(ctx.db, links):
            if fact.text == other and fact.item.scope == links.scopes[0]:
                return [Change(links, None, fact)]
        raise MatchNotFound(f"This project has no link to {other}.", hint="`lore project show` lists its links.")

    result = ctx.writer.submit(plan, ctx.actor)[0]
    over = sum(len(memory.listing(ctx, ctx.spaces()[name]).overflow) for name in ("project", "filemap"))
    return (
        replace(result, note=f"Over the shared cap: {counted(over, 'fact')}. See `lore pending`.") if over else result
    )


def move(ctx: Context, source: str, destination: str | None) -> tuple[list[Result], int]:
    """Move everything or nothing. Also returns how many beliefs went along."""
    gate.require(ctx.actor, Act.CONFIGURE, "move a project's memory")
    old, new = resolve(ctx, source), ctx.place.project if destination is None else resolve(ctx, destination)
    journal = ctx.journal()
    with _moving_imported_conversations(ctx, old, new), journal.transaction():
        results = _move_facts(ctx, old, new)
        moving = records.listed(ctx.db, [_PREFIX + old], _STILL_HELD, ctx.clock(), -1) if old != new else []
        if old != new and gate.allows(ctx.actor, Act.WRITE):
            results += _move_proposals(ctx, old, new)
        beliefs.move(journal, moving, _PREFIX + new, ctx.actor)
    return [each for each in results if not (each.skill and each.removal)], len(moving)


def _move_facts(ctx: Context, old: str, new: str) -> list[Result]:
    changes = []
    here, there = (view.spaces(ctx.db, Place(project, "", ctx.place.caps)) for project in (old, new))
    for name in ("project", "filemap", "skills"):
        own = [(here[name], fact) for fact in state.facts(ctx.db, here[name]) if fact.item.scope == _PREFIX + old]
        changes += memory.relocation(ctx, own, there[name])
    if changes:
        gate.require(ctx.actor, Act.WRITE, "move a project's facts")
    try:
        return ctx.writer.apply(changes, ctx.actor, ctx.journal().random_id())
    except caps.NoRoom as refusal:
        raise refusal.error() from None


def _move_proposals(ctx: Context, old: str, new: str) -> list[Result]:
    """Those that add something, and come from no belief. Each keeps its origin, and with that its import."""
    here, there = (view.spaces(ctx.db, Place(project, "", ctx.place.caps)) for project in (old, new))
    results = []
    for name in ("project", "filemap"):
        for op, body in state.open_proposals(ctx.db, here[name], ctx.clock()):
            if op.item.scope == _PREFIX + old and body.value and not body.was and not body.belief:
                by = Actor(cast(Role, body.origin.actor), body.origin.via, body.origin.engine, body.origin.session)
                results.append(
                    ctx.writer.stage(
                        Change(there[name], Draft.of(body.value), why=body.why, evidence=body.evidence), by
                    )
                )
                ctx.journal().write(op.item, Reject(origin=origin(ctx.actor)), [op.id])
        for scope, body, reason in state.rejected(ctx.db, here[name], -1):
            if scope == _PREFIX + old and body.value and not body.was:
                _reject_there(ctx, Change(there[name], Draft.of(body.value)), reason)
    return results


def _reject_there(ctx: Context, change: Change, reason: str) -> None:
    edit = edits.resolve(ctx.journal(), change)
    assert edit.value
    said = mark(edit.value, edit.was)
    if not state.is_rejected(ctx.db, change.space, said) and not state.alike(ctx.db, change.space, edit.value):
        staged = ctx.writer.stage(change, ctx.actor)
        ctx.journal().write(
            log.get_all(ctx.db, [staged.id])[0].item, Reject(said, reason, origin(ctx.actor)), [staged.id]
        )


@contextmanager
def _moving_imported_conversations(ctx: Context, old: str, new: str) -> Iterator[None]:
    """Move them if the block succeeds. Other conversations are placed by the folder in which they were held."""
    if old.startswith(_UNPLACED) and gate.allows(ctx.actor, Act.WRITE):
        with indexing.writing(ctx) as db, basics.transaction(db):
            threads.move(db, old, new)
            yield
    else:
        yield


def _known(ctx: Context) -> list[str]:
    owners = {scope for _, scope in state.scopes(ctx.db)}.union(records.scopes(ctx.db))
    owners = {scope for scope in owners if scope.startswith(_PREFIX)}
    return sorted({scope.removeprefix(_PREFIX) for scope in owners.union(ctx.spaces()["links"].scopes[1:])})
