"""Which project this is, which others there are, and joining two that are really one."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from lore.base import project_id, sqlite
from lore.base.text import counted
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import matching, only
from lore.core.gate import Act, Actor, Role
from lore.core.model.facts import Draft
from lore.core.model.merge import mark
from lore.core.model.ops import Reject, Value
from lore.core.scopes_and_caps import Place
from lore.core.store import beliefs_query, checkouts, facts_apply, facts_in_force, log
from lore.core.write import check_caps, resolve_change, write_beliefs
from lore.core.write.changes import Change, Result
from lore.core.write.writer import origin
from lore.errors import InvalidValue, MatchNotFound
from lore.history.db import threads
from lore.history.indexing import update_index
from lore.history.search import search
from lore.memory import edit_facts

_PREFIX, _UNPLACED = "project:", "unplaced:"
_STILL_HELD = beliefs_query.Choice(["active", "dormant", "upcoming"])


class Project(Struct, frozen=True):
    id: str
    current: bool
    facts: int
    files: int
    links: list[str]
    folders: list[str]


def describe(ctx: Context, project: str) -> Project:
    spaces = facts_in_force.spaces(ctx.store.db(), Place(project, "", ctx.scopes.place.caps))
    counts = Counter(
        fact.item[:2] for name in ("project", "filemap") for fact in facts_apply.facts(ctx.store.db(), spaces[name])
    )
    scope = _PREFIX + project
    links = [each.removeprefix(_PREFIX) for each in spaces["project"].scopes[1:]]
    folders = checkouts.folders(ctx.store.db(), project)
    return Project(
        project, project == ctx.scopes.place.project, counts["memory", scope], counts["filemap", scope], links, folders
    )


def every(ctx: Context) -> list[Project]:
    return [describe(ctx, project) for project in sorted({ctx.scopes.place.project, *_known(ctx)})]


def ids(ctx: Context) -> list[str]:
    """Also those that have only conversations."""
    with search.opened(ctx, search.Where(everywhere=True), refresh=False) as shelf:
        return sorted({ctx.scopes.place.project, *_known(ctx), *(each.project for each in shelf.every if each.project)})


def exists(ctx: Context, project: str) -> bool:
    return project in _known(ctx) or project in ids(ctx)


def resolve(ctx: Context, name: str, *, unknown: bool = False) -> str:
    """A project id, from itself, a folder, a remote's URL or a part of a known id. With `unknown`, any whole id."""
    known = _known(ctx)
    if name in known or name.startswith(_UNPLACED):
        return name
    if name and os.path.isdir(ctx.cwd / name):
        return project_id.locate(ctx.cwd / name, ctx.env).project
    if not name.startswith(("path:", "commit:")) and (project := project_id.remote_id(name)):
        return project
    if unknown and project_id.is_whole_id(name):
        return project_id.project_id(name)
    found = matching(known, name, lambda project: [project, *checkouts.folders(ctx.store.db(), project)])
    hint = "`lore project list` shows the projects. A folder or a remote's URL names one too."
    return only(found, f"project matches '{name[:80]}'", lambda project: ("", project), hint=hint)


def link(ctx: Context, name: str, *, remove: bool = False) -> Result:
    """Let this project also read another's memory, or stop it. The other project is not affected."""
    gate.require(ctx.actor, Act.CONFIGURE, "link projects")
    other = resolve(ctx, name)
    if other == ctx.scopes.place.project:
        raise InvalidValue(f"{other} is this project.", hint="Name the other one; `lore project list` shows them.")

    def plan() -> list[Change]:
        links = ctx.scopes.spaces()["links"]
        if not remove:
            return [Change(links, Value(other))]
        for fact in facts_apply.facts(ctx.store.db(), links):
            if fact.text == other and fact.item.scope == links.scopes[0]:
                return [Change(links, None, fact)]
        raise MatchNotFound(f"This project has no link to {other}.", hint="`lore project show` lists its links.")

    result = ctx.store.writer().submit(plan, ctx.actor)[0]
    over = sum(len(edit_facts.listing(ctx, ctx.scopes.spaces()[name]).overflow) for name in ("project", "filemap"))
    return (
        replace(result, note=f"Over the shared cap: {counted(over, 'fact')}. See `lore pending`.") if over else result
    )


def move(ctx: Context, source: str, destination: str | None) -> tuple[list[Result], int]:
    """Move everything or nothing. Also returns how many beliefs went along."""
    gate.require(ctx.actor, Act.CONFIGURE, "move a project's memory")
    old, new = resolve(ctx, source), ctx.scopes.place.project if destination is None else resolve(ctx, destination)
    journal = ctx.store.journal()
    with _moving_imported_conversations(ctx, old, new), journal.transaction():
        results = _move_facts(ctx, old, new)
        moving = (
            beliefs_query.listed(ctx.store.db(), [_PREFIX + old], _STILL_HELD, ctx.clock(), -1) if old != new else []
        )
        if old != new and gate.allows(ctx.actor, Act.WRITE):
            results += _move_proposals(ctx, old, new)
        write_beliefs.move(journal, moving, _PREFIX + new, ctx.actor)
    return [each for each in results if not (each.skill and each.removal)], len(moving)


def _move_facts(ctx: Context, old: str, new: str) -> list[Result]:
    changes = []
    here, there = (
        facts_in_force.spaces(ctx.store.db(), Place(project, "", ctx.scopes.place.caps)) for project in (old, new)
    )
    for name in ("project", "filemap", "skills"):
        own = [
            (here[name], fact)
            for fact in facts_apply.facts(ctx.store.db(), here[name])
            if fact.item.scope == _PREFIX + old
        ]
        changes += edit_facts.relocation(ctx, own, there[name])
    if changes:
        gate.require(ctx.actor, Act.WRITE, "move a project's facts")
    try:
        return ctx.store.writer().apply(changes, ctx.actor, ctx.store.journal().random_id())
    except check_caps.NoRoom as refusal:
        raise refusal.error() from None


def _move_proposals(ctx: Context, old: str, new: str) -> list[Result]:
    """Those that add something, and come from no belief. Each keeps its origin, and with that its import."""
    here, there = (
        facts_in_force.spaces(ctx.store.db(), Place(project, "", ctx.scopes.place.caps)) for project in (old, new)
    )
    results = []
    for name in ("project", "filemap"):
        for op, body in facts_apply.open_proposals(ctx.store.db(), here[name], ctx.clock()):
            if op.item.scope == _PREFIX + old and body.value and not body.was and not body.belief:
                by = Actor(cast(Role, body.origin.actor), body.origin.via, body.origin.engine, body.origin.session)
                results.append(
                    ctx.store.writer().stage(
                        Change(there[name], Draft.of(body.value), why=body.why, evidence=body.evidence), by
                    )
                )
                ctx.store.journal().write(op.item, Reject(origin=origin(ctx.actor)), [op.id])
        for scope, body, reason in facts_apply.rejected(ctx.store.db(), here[name], -1):
            if scope == _PREFIX + old and body.value and not body.was:
                _reject_there(ctx, Change(there[name], Draft.of(body.value)), reason)
    return results


def _reject_there(ctx: Context, change: Change, reason: str) -> None:
    edit = resolve_change.resolve(ctx.store.journal(), change)
    assert edit.value
    said = mark(edit.value, edit.was)
    if not facts_apply.is_rejected(ctx.store.db(), change.space, said) and not facts_apply.alike(
        ctx.store.db(), change.space, edit.value
    ):
        staged = ctx.store.writer().stage(change, ctx.actor)
        ctx.store.journal().write(
            log.get_all(ctx.store.db(), [staged.id])[0].item, Reject(said, reason, origin(ctx.actor)), [staged.id]
        )


@contextmanager
def _moving_imported_conversations(ctx: Context, old: str, new: str) -> Iterator[None]:
    """Move them if the block succeeds. Other conversations are placed by the folder in which they were held."""
    if old.startswith(_UNPLACED) and gate.allows(ctx.actor, Act.WRITE):
        with update_index.writing(ctx) as db, sqlite.transaction(db):
            threads.move(db, old, new)
            yield
    else:
        yield


def _known(ctx: Context) -> list[str]:
    owners = {scope for _, scope in facts_apply.scopes(ctx.store.db())}.union(beliefs_query.scopes(ctx.store.db()))
    owners = {scope for scope in owners if scope.startswith(_PREFIX)}
    return sorted({scope.removeprefix(_PREFIX) for scope in owners.union(ctx.scopes.spaces()["links"].scopes[1:])})
