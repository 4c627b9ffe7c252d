"""Listing projects, finding one by name, linking two, and moving one's memory to another."""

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
from lore.core.caps_and_overflow import CapGroup, Location
from lore.core.context import Context
from lore.core.find_by_name import closest_matches, require_one
from lore.core.gate import Action, Actor, Role
from lore.core.model import op_classes
from lore.core.model.facts import FactDraft
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.ops import Reject, Value
from lore.core.scope import PROJECT, Scope
from lore.core.store import beliefs_query, checkouts, facts_in_force, facts_query, log
from lore.core.write import check_caps, resolve_change, write_beliefs
from lore.core.write.changes import Change, WriteResult
from lore.core.write.writer import origin_of
from lore.errors import InvalidValue, MatchNotFound
from lore.history.db import threads
from lore.history.indexing import update_index
from lore.history.search import search_index
from lore.memory import edit_facts

_UNPLACED = "unplaced:"  # begins the id of an imported project whose folder is not known
_FACT_GROUPS = ("project", "project_paths", "filemap")
_NO_LIMIT = -1
_BELIEFS_THAT_MOVE = beliefs_query.BeliefFilter(["active", "dormant", "upcoming"])


class ProjectSummary(Struct, frozen=True):
    id: str
    current: bool
    facts: int
    files: int
    links: list[str]
    folders: list[str]


def describe(ctx: Context, project: str) -> ProjectSummary:
    db = ctx.store.db()
    groups = _cap_groups(ctx, project)
    scope = Scope.of_project(project)
    facts = [fact for key in _FACT_GROUPS for fact in facts_query.in_group(db, groups[key])]
    own_counts = Counter(fact.item.cls for fact in facts if fact.item.scope == scope)
    return ProjectSummary(
        id=project,
        current=project == ctx.scopes.location.project,
        facts=own_counts[op_classes.MEMORY] + own_counts[op_classes.PATH_FACTS],
        files=own_counts[op_classes.FILEMAP],
        links=[Scope(linked).project for linked in groups["project"].scopes[1:]],
        folders=checkouts.folders(db, project),
    )


def describe_all(ctx: Context) -> list[ProjectSummary]:
    """Describe this project and every one that has memory."""
    projects = {ctx.scopes.location.project, *_with_memory(ctx)}
    return [describe(ctx, project) for project in sorted(projects)]


def all_ids(ctx: Context) -> list[str]:
    """Return the id of every project, including those that have only conversations."""
    filters = search_index.SearchFilters(everywhere=True)
    with search_index.open_view(ctx, filters, refresh=False) as view:
        projects = {ctx.scopes.location.project, *_with_memory(ctx)}
        projects.update(thread.project for thread in view.visible_threads if thread.project)
    return sorted(projects)


def exists(ctx: Context, project: str) -> bool:
    return project in _with_memory(ctx) or project in all_ids(ctx)


def resolve(ctx: Context, name: str, *, allow_unknown: bool = False) -> str:
    """Return a project's id, given that id, a folder, a remote's URL or a part of a known id.

    With `allow_unknown`, any whole id will do.
    """
    known = _with_memory(ctx)
    if name in known or name.startswith(_UNPLACED):
        return name
    if name and os.path.isdir(ctx.cwd / name):
        return project_id.locate(ctx.cwd / name, ctx.env).project
    if not name.startswith(("path:", "commit:")):
        id_of_remote = project_id.from_remote_url(name)
        if id_of_remote:
            return id_of_remote
    if allow_unknown and project_id.is_full_id(name):
        return project_id.from_name(name)

    def names_of(project: str) -> list[str]:
        return [project, *checkouts.folders(ctx.store.db(), project)]

    matches = closest_matches(known, name, names_of)
    hint = "`lore project list` shows the projects. A folder or a remote's URL names one too."
    return require_one(matches, f"project matches '{name[:80]}'", lambda project: ("", project), hint=hint)


def link(ctx: Context, name: str, *, remove: bool = False) -> WriteResult:
    """Let this project also read another's memory, or stop it. The other project is not affected."""
    gate.require(ctx.actor, Action.CONFIGURE, "link projects")
    other = resolve(ctx, name)
    if other == ctx.scopes.location.project:
        hint = "Name the other one; `lore project list` shows them."
        raise InvalidValue(f"{other} is this project.", hint=hint)

    def plan() -> list[Change]:
        links = ctx.scopes.cap_groups()["links"]
        if not remove:
            return [Change(links, Value(other))]
        for fact in facts_query.in_group(ctx.store.db(), links):
            if fact.text == other and fact.item.scope == links.scopes[0]:
                return [Change(links, None, fact)]
        hint = "`lore project show` lists its links."
        raise MatchNotFound(f"This project has no link to {other}.", hint=hint)

    result = ctx.store.writer().submit(plan, ctx.actor)[0]
    groups = ctx.scopes.cap_groups()
    overflow = sum(len(edit_facts.listing(ctx, groups[key]).overflow) for key in ("project", "filemap"))
    if not overflow:
        return result
    return replace(result, note=f"Over the shared cap: {pluralize(overflow, 'fact')}. See `lore pending`.")


def move(ctx: Context, source: str, destination: str | None) -> tuple[list[WriteResult], int]:
    """Move all of a project's memory, or none of it, to another; by default, to this one.

    Return the results for facts, skills and proposals, and how many beliefs went along.
    """
    gate.require(ctx.actor, Action.CONFIGURE, "move a project's memory")
    old = resolve(ctx, source)
    new = ctx.scopes.location.project if destination is None else resolve(ctx, destination)
    journal = ctx.store.journal()
    with _moving_imported_conversations(ctx, old, new), journal.transaction():
        results = _move_facts(ctx, old, new)
        beliefs = []
        if old != new:
            scopes = [Scope.of_project(old)]
            beliefs = beliefs_query.list_beliefs(ctx.store.db(), scopes, _BELIEFS_THAT_MOVE, ctx.clock(), _NO_LIMIT)
            if gate.allows(ctx.actor, Action.WRITE):
                results += _move_proposals(ctx, old, new)
        write_beliefs.move(journal, beliefs, Scope.of_project(new), ctx.actor)
    return [result for result in results if not (result.is_skill and result.removal)], len(beliefs)


def _cap_groups(ctx: Context, project: str) -> dict[str, CapGroup]:
    return facts_in_force.cap_groups(ctx.store.db(), Location(project, "", ctx.scopes.location.caps))


def _move_facts(ctx: Context, old: str, new: str) -> list[WriteResult]:
    """Move the project's own facts, file map and skills. Those of linked projects stay."""
    old_scope = Scope.of_project(old)
    old_groups = _cap_groups(ctx, old)
    new_groups = _cap_groups(ctx, new)
    changes = []
    for key in (*_FACT_GROUPS, "skills"):
        facts = facts_query.in_group(ctx.store.db(), old_groups[key])
        own_facts = [(old_groups[key], fact) for fact in facts if fact.item.scope == old_scope]
        changes += edit_facts.plan_move(ctx, own_facts, new_groups[key])
    if changes:
        gate.require(ctx.actor, Action.WRITE, "move a project's facts")
    try:
        return ctx.store.writer().apply(changes, ctx.actor, ctx.store.journal().random_id())
    except check_caps.NoRoom as refusal:
        raise refusal.to_error() from None


def _move_proposals(ctx: Context, old: str, new: str) -> list[WriteResult]:
    """Move the proposals that add something and come from no belief, and copy the rejections of additions.

    Each proposal keeps its origin, and with that its import.
    """
    db = ctx.store.db()
    old_scope = Scope.of_project(old)
    old_groups = _cap_groups(ctx, old)
    new_groups = _cap_groups(ctx, new)
    results = []
    for key in _FACT_GROUPS:
        for op, proposal in facts_query.open_proposals(db, old_groups[key], ctx.clock()):
            if op.item.scope != old_scope or not proposal.value or proposal.was or proposal.belief:
                continue
            origin = proposal.origin
            proposer = Actor(cast(Role, origin.actor), origin.via, origin.engine, origin.session)
            draft = FactDraft.from_value(proposal.value)
            change = Change(new_groups[key], draft, why=proposal.why, evidence=proposal.evidence)
            results.append(ctx.store.writer().stage(change, proposer))
            ctx.store.journal().write(op.item, Reject(origin=origin_of(ctx.actor)), [op.id])
        for scope, proposal, reason in facts_query.rejected_proposals(db, old_groups[key], _NO_LIMIT):
            if scope == old_scope and proposal.value and not proposal.was:
                _copy_rejection(ctx, Change(new_groups[key], FactDraft.from_value(proposal.value)), reason)
    return results


def _copy_rejection(ctx: Context, change: Change, reason: str) -> None:
    """Propose a change and reject it at once, unless its group has already rejected or accepted the same."""
    db = ctx.store.db()
    resolved = resolve_change.resolve(ctx.store.journal(), change)
    assert resolved.value
    mark = change_mark(resolved.value, resolved.was)
    if facts_query.is_rejected(db, change.space, mark):
        return
    if facts_query.with_same_words(db, change.space, resolved.value):
        return
    staged = ctx.store.writer().stage(change, ctx.actor)
    proposal = log.get_all(db, [staged.id])[0]
    ctx.store.journal().write(proposal.item, Reject(mark, reason, origin_of(ctx.actor)), [staged.id])


@contextmanager
def _moving_imported_conversations(ctx: Context, old: str, new: str) -> Iterator[None]:
    """Move them if the block succeeds. Other conversations are placed by the folder in which they were held."""
    if old.startswith(_UNPLACED) and gate.allows(ctx.actor, Action.WRITE):
        with update_index.open_for_writing(ctx) as db, sqlite.transaction(db):
            threads.move_project(db, old, new)
            yield
    else:
        yield


def _with_memory(ctx: Context) -> list[str]:
    """Return the ids of the projects that have facts, skills or beliefs, or that this one is linked to."""
    db = ctx.store.db()
    scopes = {scope for _, scope in facts_query.classes_and_scopes(db)}
    scopes.update(beliefs_query.scopes(db))
    scopes.update(ctx.scopes.cap_groups()["links"].scopes[1:])
    return sorted(scope.project for scope in map(Scope, scopes) if scope.kind == PROJECT)
