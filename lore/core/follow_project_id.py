"""Keeping a checkout's memory when its project id changes, and offering the links that it may want."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import suppress

from lore.base import forge_urls, project_id, sqlite
from lore.base.text import digest, visible
from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Action, Actor
from lore.core.model import op_classes
from lore.core.model.ops import ItemId, Propose, Value
from lore.core.scope import Scope
from lore.core.store import checkouts, facts_in_force, facts_query, log
from lore.core.write.changes import Change
from lore.core.write.writer import Writer
from lore.errors import Damaged

_REMOTE_CHANGES_RECORDED = "changes_of_remote_recalled"  # in `meta`
_NO_REMOTE = ("commit:", "path:")  # how the id of a project without a remote begins


def update_checkout(writer: Writer, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    """Bring the store's links and its record of a checkout up to date."""
    _record_earlier_remote_changes(writer)
    link_url_spellings(writer)
    _follow_id(writer, checkout, env)
    _offer_links(writer, checkout)
    top = visible(str(checkout.top))
    main = visible(str(checkout.folder))
    if top != main and checkouts.main_checkout_of(writer.db, top) != main:
        checkouts.record_worktree(writer.db, top, main)


def _record_earlier_remote_changes(writer: Writer) -> None:
    """Record, once, the changes of remote for which an earlier release only proposed a link."""
    if sqlite.get_meta(writer.db, _REMOTE_CHANGES_RECORDED):
        return
    for op_id in checkouts.own_link_proposals(writer.db):
        with suppress(Damaged):  # doctor names it
            op = log.get(writer.db, op_id)
            if not op or not isinstance(op.body, Propose) or not op.body.value:
                continue
            old_id = op.body.value.text
            if op.body.why.startswith("The folder ") and not old_id.startswith(_NO_REMOTE):
                checkouts.record_other_remote(writer.db, old_id, Scope(op.item.scope).project)
    sqlite.set_meta(writer.db, _REMOTE_CHANGES_RECORDED, "1")


def link_url_spellings(writer: Writer) -> None:
    """Link memory that is stored under another spelling of a repository's URL with the id that it has now."""
    for spelling in checkouts.projects_in_log(writer.db):
        project = forge_urls.canonical_id(spelling)
        if project == spelling:
            continue
        if spelling not in checkouts.aliases(writer.db, project):
            checkouts.record_rename(writer.db, spelling, project)
        if facts_query.has_history(writer.db, Scope.of_project(spelling)):
            _link_once(writer, project, spelling, Action.CARRY)
            _link_once(writer, spelling, project, Action.CARRY)


def _follow_id(writer: Writer, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    """Record a checkout's present id.

    A first commit or a first remote links the new id to the old one. Any other change proposes that
    link.
    """
    folder = visible(str(checkout.folder))
    project = checkout.project
    old_id = checkouts.project_at(writer.db, folder)
    if old_id == project or (old_id and checkout.problem):
        return
    if old_id is None:
        _record_move(writer, checkout, env)
    else:
        _record_change_of_id(writer, old_id, checkout, env)
    fingerprint = project_id.clone_fingerprint(checkout.folder, env)
    checkouts.record(writer.db, folder, project, fingerprint)


def _record_change_of_id(writer: Writer, old_id: str, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    project = checkout.project
    is_respelled = forge_urls.canonical_id(old_id) == project
    is_same = is_respelled or gained_commit_or_remote(old_id, checkout, env)
    if is_same:
        checkouts.record_rename(writer.db, old_id, project)
    elif not is_another_clone(writer.db, checkout, env):
        checkouts.record_other_remote(writer.db, old_id, project)
    if not facts_query.has_history(writer.db, Scope.of_project(old_id)):
        return
    # An id with a history of its own is another project's, or one whose link a person has decided on.
    is_new = not facts_query.has_history(writer.db, Scope.of_project(project))
    folder = visible(str(checkout.folder))
    why = f"The folder {folder[-500:]} was project {old_id[:500]}, and is now {project[:500]}."
    action = Action.CARRY if is_new and is_same else Action.WRITE
    _link(writer, project, old_id, action, why)


def _offer_links(writer: Writer, checkout: project_id.Checkout) -> None:
    """Propose a link to each related project that has memory."""
    for relation, other in checkout.relatives:
        if not _was_considered(writer, checkout.project, other) and _has_memory(writer, other):
            why = f"This is {relation} {other[:500]}, which has memory."
            _link(writer, checkout.project, other, Action.WRITE, why)


def _has_memory(writer: Writer, project: str) -> bool:
    scopes = facts_in_force.linked_scopes(writer.db, Scope.of_project(project))
    groups = [CapGroup("project", cls, scopes, None) for cls in op_classes.FACT_CLASSES]
    return any(facts_query.in_group(writer.db, group) for group in groups)


def _link_once(writer: Writer, project: str, other: str, action: Action) -> None:
    if not _was_considered(writer, project, other):
        _link(writer, project, other, action)


def _was_considered(writer: Writer, project: str, other: str) -> bool:
    """Return whether this link was ever made or proposed.

    One that a person removed or rejected does not come back.
    """
    scope = Scope.of_project(project)
    key = digest(op_classes.PROJECT_LINKS, scope, other)
    return bool(log.of_item(writer.db, ItemId(op_classes.PROJECT_LINKS, scope, key)))


def _link(writer: Writer, project: str, other: str, action: Action, why: str = "") -> None:
    scopes = facts_in_force.linked_scopes(writer.db, Scope.of_project(project))
    if Scope.of_project(other) not in scopes:
        links = CapGroup("links", op_classes.PROJECT_LINKS, scopes, None)
        change = Change(links, Value(other), why=why)
        writer.submit(lambda: [change], Actor("job", "project"), action)


def _record_move(writer: Writer, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    """Record the old id of a checkout that was moved and also got its first remote.

    So it keeps its place in the choice of what syncs.
    """
    without_remote = checkouts.without_remote(writer.db)
    moved = {project for folder, project in without_remote if not os.path.exists(folder)}
    if not moved or checkout.project.startswith(_NO_REMOTE):
        return
    old_id = f"commit:{project_id.root_commit(checkout.folder, env)}"
    if old_id in moved:
        checkouts.record_rename(writer.db, old_id, checkout.project)


def gained_commit_or_remote(old_id: str, checkout: project_id.Checkout, env: Mapping[str, str]) -> bool:
    """Return whether this is the same checkout, rather than another repository put in its place."""
    if old_id.startswith("path:"):
        return not project_id.may_be_clone(checkout.folder, env)
    has_remote = not checkout.project.startswith(_NO_REMOTE)
    return has_remote and old_id == f"commit:{project_id.root_commit(checkout.folder, env)}"


def is_another_clone(db: sqlite3.Connection, checkout: project_id.Checkout, env: Mapping[str, str]) -> bool:
    """Return whether a fresh clone has replaced the checkout that lore last saw in this folder."""
    recorded = checkouts.clone_mark(db, visible(str(checkout.folder)))
    if recorded is None:
        return False
    return project_id.clone_fingerprint(checkout.folder, env) not in ("", recorded)
