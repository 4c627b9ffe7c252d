"""Which project this is, which others there are, and joining two that are really one."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from lore.base import project_id, sqlite
from lore.base.text import pluralize
from lore.core import gate
from lore.core.caps_and_overflow import Location
from lore.core.context import Context
from lore.core.find_by_name import closest_matches, require_one
from lore.core.gate import Action, Actor, Role
from lore.core.model.facts import FactDraft
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.ops import Reject, Value
from lore.core.store import beliefs_query, checkouts, facts_in_force, facts_query, log
from lore.core.write import check_caps, resolve_change, write_beliefs
from lore.core.write.changes import Change, WriteResult
from lore.core.write.writer import origin_of
from lore.errors import InvalidValue, MatchNotFound
from lore.history.db import threads
from lore.history.indexing import update_index
from lore.history.search import search_index
from lore.memory import edit_facts

_PREFIX, _UNPLACED = "project:", "unplaced:"
_STILL_HELD = beliefs_query.BeliefFilter(["active", "dormant", "upcoming"])


class ProjectSummary(Struct, frozen=True):
    id: str
    current: bool
    facts: int
    files: int
    links: list[str]
    folders: list[str]


def describe(ctx: Context, project: str) -> ProjectSummary:
    spaces = facts_in_force.cap_groups(ctx.store.db(), Location(project, "", ctx.scopes.location.caps))
    counts = Counter(
        fact.item[:2] for name in ("project", "filemap") for fact in facts_query.in_group(ctx.store.db(), spaces[name])
    )
    scope = _PREFIX + project
    links = [each.removeprefix(_PREFIX) for each in spaces["project"].scopes[1:]]
    folders = checkouts.folders(ctx.store.db(), project)
    return ProjectSummary(
        project,
        project == ctx.scopes.location.project,
        counts["memory", scope],
        counts["filemap", scope],
        links,
        folders,
    )


def describe_all(ctx: Context) -> list[ProjectSummary]:
    return [describe(ctx, project) for project in sorted({ctx.scopes.location.project, *_known(ctx)})]


def all_ids(ctx: Context) -> list[str]:
    """Also those that have only conversations."""
    with search_index.open_view(ctx, search_index.SearchFilters(everywhere=True), refresh=False) as shelf:
        return sorted(
            {
                ctx.scopes.location.project,
                *_known(ctx),
                *(each.project for each in shelf.visible_threads if each.project),
            }
        )


def exists(ctx: Context, project: str) -> bool:
    return project in _known(ctx) or project in all_ids(ctx)


def resolve(ctx: Context, name: str, *, allow_unknown: bool = False) -> str:
    """A project id, from itself, a folder, a remote's URL or a part of a known id. With `unknown`, any whole id."""
    known = _known(ctx)
    if name in known or name.startswith(_UNPLACED):
        return name
    if name and os.path.isdir(ctx.cwd / name):
        return project_id.locate(ctx.cwd / name, ctx.env).project
    if not name.startswith(("path:", "commit:")) and (project := project_id.from_remote_url(name)):
        return project
    if allow_unknown and project_id.is_full_id(name):
        return project_id.from_name(name)
    found = closest_matches(known, name, lambda project: [project, *checkouts.folders(ctx.store.db(), project)])
    hint = "`lore project list` shows the projects. A folder or a remote's URL names one too."
    return require_one(found, f"project matches '{name[:80]}'", lambda project: ("", project), hint=hint)


def link(ctx: Context, name: str, *, remove: bool = False) -> WriteResult:
    """Let this project also read another's memory, or stop it. The other project is not affected."""
    gate.require(ctx.actor, Action.CONFIGURE, "link projects")
    other = resolve(ctx, name)
    if other == ctx.scopes.location.project:
        raise InvalidValue(f"{other} is this project.", hint="Name the other one; `lore project list` shows them.")

    def plan() -> list[Change]:
        links = ctx.scopes.cap_groups()["links"]
        if not remove:
            return [Change(links, Value(other))]
        for fact in facts_query.in_group(ctx.store.db(), links):
            if fact.text == other and fact.item.scope == links.scopes[0]:
                return [Change(links, None, fact)]
        raise MatchNotFound(f"This project has no link to {other}.", hint="`lore project show` lists its links.")

    result = ctx.store.writer().submit(plan, ctx.actor)[0]
    over = sum(len(edit_facts.listing(ctx, ctx.scopes.cap_groups()[name]).overflow) for name in ("project", "filemap"))
    return (
        replace(result, note=f"Over the shared cap: {pluralize(over, 'fact')}. See `lore pending`.") if over else result
    )


def move(ctx: Context, source: str, destination: str | None) -> tuple[list[WriteResult], int]:
    """Move everything or nothing. Also returns how many beliefs went along."""
    gate.require(ctx.actor, Action.CONFIGURE, "move a project's memory")
    old, new = resolve(ctx, source), ctx.scopes.location.project if destination is None else resolve(ctx, destination)
    journal = ctx.store.journal()
    with _moving_imported_conversations(ctx, old, new), journal.transaction():
        results = _move_facts(ctx, old, new)
        moving = (
            beliefs_query.list_beliefs(ctx.store.db(), [_PREFIX + old], _STILL_HELD, ctx.clock(), -1)
            if old != new
            else []
        )
        if old != new and gate.allows(ctx.actor, Action.WRITE):
            results += _move_proposals(ctx, old, new)
        write_beliefs.move(journal, moving, _PREFIX + new, ctx.actor)
    return [each for each in results if not (each.skill and each.removal)], len(moving)


def _move_facts(ctx: Context, old: str, new: str) -> list[WriteResult]:
    changes = []
    here, there = (
        facts_in_force.cap_groups(ctx.store.db(), Location(project, "", ctx.scopes.location.caps))
        for project in (old, new)
    )
    for name in ("project", "filemap", "skills"):
        own = [
            (here[name], fact)
            for fact in facts_query.in_group(ctx.store.db(), here[name])
            if fact.item.scope == _PREFIX + old
        ]
        changes += edit_facts.plan_move(ctx, own, there[name])
    if changes:
        gate.require(ctx.actor, Action.WRITE, "move a project's facts")
    try:
        return ctx.store.writer().apply(changes, ctx.actor, ctx.store.journal().random_id())
    except check_caps.NoRoom as refusal:
        raise refusal.to_error() from None


def _move_proposals(ctx: Context, old: str, new: str) -> list[WriteResult]:
    """Those that add something, and come from no belief. Each keeps its origin, and with that its import."""
    here, there = (
        facts_in_force.cap_groups(ctx.store.db(), Location(project, "", ctx.scopes.location.caps))
        for project in (old, new)
    )
    results = []
    for name in ("project", "filemap"):
        for op, body in facts_query.open_proposals(ctx.store.db(), here[name], ctx.clock()):
            if op.item.scope == _PREFIX + old and body.value and not body.was and not body.belief:
                by = Actor(cast(Role, body.origin.actor), body.origin.via, body.origin.engine, body.origin.session)
                results.append(
                    ctx.store.writer().stage(
                        Change(there[name], FactDraft.from_value(body.value), why=body.why, evidence=body.evidence), by
                    )
                )
                ctx.store.journal().write(op.item, Reject(origin=origin_of(ctx.actor)), [op.id])
        for scope, body, reason in facts_query.rejected_proposals(ctx.store.db(), here[name], -1):
            if scope == _PREFIX + old and body.value and not body.was:
                _reject_there(ctx, Change(there[name], FactDraft.from_value(body.value)), reason)
    return results


def _reject_there(ctx: Context, change: Change, reason: str) -> None:
    edit = resolve_change.resolve(ctx.store.journal(), change)
    assert edit.value
    said = change_mark(edit.value, edit.was)
    if not facts_query.is_rejected(ctx.store.db(), change.space, said) and not facts_query.with_same_words(
        ctx.store.db(), change.space, edit.value
    ):
        staged = ctx.store.writer().stage(change, ctx.actor)
        ctx.store.journal().write(
            log.get_all(ctx.store.db(), [staged.id])[0].item, Reject(said, reason, origin_of(ctx.actor)), [staged.id]
        )


@contextmanager
def _moving_imported_conversations(ctx: Context, old: str, new: str) -> Iterator[None]:
    """Move them if the block succeeds. Other conversations are placed by the folder in which they were held."""
    if old.startswith(_UNPLACED) and gate.allows(ctx.actor, Action.WRITE):
        with update_index.open_for_writing(ctx) as db, sqlite.transaction(db):
            threads.move_project(db, old, new)
            yield
    else:
        yield


def _known(ctx: Context) -> list[str]:
    owners = {scope for _, scope in facts_query.classes_and_scopes(ctx.store.db())}.union(
        beliefs_query.scopes(ctx.store.db())
    )
    owners = {scope for scope in owners if scope.startswith(_PREFIX)}
    return sorted({scope.removeprefix(_PREFIX) for scope in owners.union(ctx.scopes.cap_groups()["links"].scopes[1:])})
