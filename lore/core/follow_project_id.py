"""Keeping a checkout's memory when its project id changes, and offering the links that it may want."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import suppress

from lore.base import forge_urls, project_id, sqlite
from lore.base.text import digest, visible
from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Action, Actor
from lore.core.model.ops import ItemId, Propose, Value
from lore.core.store import checkouts, facts_in_force, facts_query, log
from lore.core.write.changes import Change
from lore.core.write.writer import Writer
from lore.errors import Damaged

_RECALLED = "changes_of_remote_recalled"  # in `meta`


def update_checkout(writer: Writer, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    """Bring the store's links and its record of a checkout up to date."""
    _recall_changes_of_remote(writer)
    link_url_spellings(writer)
    _follow_id(writer, checkout, env)
    _offer_links(writer, checkout)
    top, main = visible(str(checkout.top)), visible(str(checkout.folder))
    if top != main and checkouts.main_checkout_of(writer.db, top) != main:
        checkouts.record_worktree(writer.db, top, main)


def _recall_changes_of_remote(writer: Writer) -> None:
    """Record, once, the changes of remote for which an earlier release only proposed a link."""
    if sqlite.get_meta(writer.db, _RECALLED):
        return
    for op_id in checkouts.own_link_proposals(writer.db):
        with suppress(Damaged):  # doctor names it
            op = log.get(writer.db, op_id)
            if op and isinstance(op.body, Propose) and op.body.value and op.body.why.startswith("The folder "):
                before = op.body.value.text
                if not before.startswith(("commit:", "path:")):
                    checkouts.record_other_remote(writer.db, before, op.item.scope.removeprefix("project:"))
    sqlite.set_meta(writer.db, _RECALLED, "1")


def link_url_spellings(writer: Writer) -> None:
    """Link memory that is stored under another spelling of a repository's URL with the id that it has now."""
    for spelling in checkouts.projects_in_log(writer.db):
        project = forge_urls.canonical_id(spelling)
        if project == spelling:
            continue
        if spelling not in checkouts.aliases(writer.db, project):
            checkouts.record_rename(writer.db, spelling, project)
        if facts_query.has_history(writer.db, f"project:{spelling}"):
            _link_once(writer, project, spelling, Action.CARRY)
            _link_once(writer, spelling, project, Action.CARRY)


def _follow_id(writer: Writer, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    """A first commit or a first remote links the new id to the old one; any other change proposes that link."""
    folder, project = visible(str(checkout.folder)), checkout.project
    before = checkouts.project_at(writer.db, folder)
    if before == project or (before and checkout.problem):
        return
    if before is None:
        _note_move(writer, checkout, env)
    else:
        _note_change(writer, before, checkout, env)
    checkouts.record(writer.db, folder, project, project_id.clone_fingerprint(checkout.folder, env))


def _note_change(writer: Writer, before: str, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    project = checkout.project
    is_same = forge_urls.canonical_id(before) == project or gained_commit_or_remote(before, checkout, env)
    if is_same:
        checkouts.record_rename(writer.db, before, project)
    elif not is_another_clone(writer.db, checkout, env):
        checkouts.record_other_remote(writer.db, before, project)
    if not facts_query.has_history(writer.db, f"project:{before}"):
        return
    # An id with a history of its own is another project's, or one whose link a person has decided on.
    is_new = not facts_query.has_history(writer.db, f"project:{project}")
    why = f"The folder {visible(str(checkout.folder))[-500:]} was project {before[:500]}, and is now {project[:500]}."
    _link(writer, project, before, Action.CARRY if is_new and is_same else Action.WRITE, why)


def _offer_links(writer: Writer, checkout: project_id.Checkout) -> None:
    for relation, other in checkout.relatives:
        if not _was_considered(writer, checkout.project, other) and _has_memory(writer, other):
            _link(writer, checkout.project, other, Action.WRITE, f"This is {relation} {other[:500]}, which has memory.")


def _has_memory(writer: Writer, project: str) -> bool:
    scopes = facts_in_force.linked_scopes(writer.db, f"project:{project}")
    return any(facts_query.in_group(writer.db, CapGroup("project", cls, scopes, None)) for cls in ("memory", "filemap"))


def _link_once(writer: Writer, project: str, other: str, act: Action) -> None:
    if not _was_considered(writer, project, other):
        _link(writer, project, other, act)


def _was_considered(writer: Writer, project: str, other: str) -> bool:
    """Whether this link was ever made or proposed. One that a person removed or rejected does not come back."""
    scope = f"project:{project}"
    return bool(log.of_item(writer.db, ItemId("project", scope, digest("project", scope, other))))


def _link(writer: Writer, project: str, other: str, act: Action, why: str = "") -> None:
    scopes = facts_in_force.linked_scopes(writer.db, f"project:{project}")
    if f"project:{other}" not in scopes:
        change = Change(CapGroup("links", "project", scopes, None), Value(other), why=why)
        writer.submit(lambda: [change], Actor("job", "project"), act)


def _note_move(writer: Writer, checkout: project_id.Checkout, env: Mapping[str, str]) -> None:
    """A checkout that was moved and also got its first remote keeps its place in the choice of what syncs."""
    moved = {project for folder, project in checkouts.without_remote(writer.db) if not os.path.exists(folder)}
    if moved and not checkout.project.startswith(("commit:", "path:")):
        for before in moved & {f"commit:{project_id.root_commit(checkout.folder, env)}"}:
            checkouts.record_rename(writer.db, before, checkout.project)


def gained_commit_or_remote(before: str, checkout: project_id.Checkout, env: Mapping[str, str]) -> bool:
    """Whether this is the same checkout, rather than another repository put in its place."""
    if before.startswith("path:"):
        return not project_id.may_be_clone(checkout.folder, env)
    has_remote = not checkout.project.startswith(("commit:", "path:"))
    return has_remote and before == f"commit:{project_id.root_commit(checkout.folder, env)}"


def is_another_clone(log: sqlite3.Connection, checkout: project_id.Checkout, env: Mapping[str, str]) -> bool:
    """Whether the checkout that lore last saw in this folder has been replaced by a fresh clone."""
    before = checkouts.clone_mark(log, visible(str(checkout.folder)))
    return before is not None and project_id.clone_fingerprint(checkout.folder, env) not in ("", before)
