"""Taking conversations, or a secret in them, out of the index for good."""

import math
import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lore.base import project_id, sqlite
from lore.base.secrets.scrub import blanked
from lore.core import gate, learning_lock
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.model.conversations import POSITION_BITS, Progress, Project
from lore.core.store import backups
from lore.erasing import forget_learned
from lore.errors import InvalidValue, Locked
from lore.history.db import entries, index_database, threads
from lore.history.indexing import sync_pages, update_index
from lore.history.indexing.forgotten import Forgotten
from lore.history.search import find_conversation
from lore.history.semantic import prune
from lore.skills import traces

_SHORTEST_ID = 8  # a slip should not be enough to name a conversation


class Forgot(NamedTuple):
    conversations: list[tuple[str, str]]
    synced: int  # how many of them other machines will forget too
    forks: list[str]  # conversations that stay, without the part that they shared
    learned: forget_learned.Unlearned


class Plan(NamedTuple):
    conversations: set[tuple[str, str]]
    project: Project | None
    at: int


def plan(ctx: Context, sessions: Sequence[str], project: str | None, progress: Progress) -> Plan:
    gate.require(ctx.actor, Act.OVERRULE, "forget conversations")
    with update_index.writing(ctx, progress) as db:
        update_index.update(ctx, db, math.inf, progress)
        every = threads.every(db)
    every += forget_learned.quoted(ctx)
    doomed = {find_conversation.conversation_named(every, each, shortest=_SHORTEST_ID) for each in sessions}
    if project is None:
        return Plan(doomed, None, ctx.clock())
    chosen = find_conversation.project_named(ctx, project, every, linked=False)
    folder = ctx.cwd / ctx.settings.expanded(project)
    if chosen.folder and project != "." and project_id.locate(folder, ctx.env).top != folder.resolve():
        hint = f"To forget the whole project, name {chosen.folder}."
        raise InvalidValue(f"{project} is only a part of a project.", hint=hint)
    doomed |= {each.conversation for each in every if chosen.holds(each)}
    return Plan(doomed | sync_pages.conversations_in(ctx, chosen.ids), chosen, ctx.clock())


def forget(ctx: Context, planned: Plan, progress: Progress) -> Forgot:
    gate.require(ctx.actor, Act.OVERRULE, "forget conversations")
    with learning_lock.taking(ctx), update_index.writing(ctx, progress) as db:
        ctx.store.journal(create=False)  # now, or opening it would unlearn them before that is counted
        forgotten = Forgotten(ctx.root)
        if planned.project:
            # Also what is on disk but not in the index, as while the project is excluded.
            forgotten.add_project(planned.project, planned.at)
        forgotten.add_conversations(planned.conversations)
        learned = forget_learned.forget(ctx, planned.conversations)
        prune.notes(ctx)
        ids = planned.project.ids if planned.project else ()
        traces.cabinet(ctx.root).discard(
            lambda each: (each.engine, each.session) in planned.conversations or each.project in ids
        )
        synced = sync_pages.withdraw(ctx, planned.conversations)
        with sqlite.transaction(db):
            threads.delete(db, [each.id for each in threads.every(db) if forgotten.covers(each)], for_good=True)
        _purge(ctx, db)
        forks = {each.session for each in threads.every(db) if (each.engine, each.continues) in planned.conversations}
    return Forgot(sorted(planned.conversations), synced, sorted(forks), learned)


def holding(ctx: Context, spellings: Collection[str]) -> set[tuple[str, str]]:
    """The indexed conversations that have a secret."""
    update_index.refresh(ctx)
    with index_database.reading(ctx.root) as db:
        return _conversations(db, [each for secret in spellings for each in entries.holding(db, secret)])


def erase(ctx: Context, spellings: Collection[str]) -> set[tuple[str, str]]:
    """Blank a secret in the index, and return the conversations that had it."""
    with update_index.writing(ctx) as db:
        found = set()
        for secret in spellings:
            with sqlite.transaction(db):
                ids = entries.holding(db, secret)
                entries.replace_in(db, ids, secret, blanked(secret, [secret]))
            found |= _conversations(db, ids)
        if found or sqlite.get_meta(db, index_database.PURGE_DUE):
            _purge(ctx, db)
    return found


def _conversations(db: sqlite3.Connection, ids: list[int]) -> set[tuple[str, str]]:
    having = {each >> POSITION_BITS for each in ids}
    return {thread.conversation for thread in threads.with_documents(db) if thread.id in having}


def _purge(ctx: Context, db: sqlite3.Connection) -> None:
    sqlite.set_meta(db, index_database.PURGED_AT, "")  # if this is cut short, the worker finishes it at once
    prune.conversations(ctx)
    backups.discard_other_copies(ctx.root)
    if not index_database.purge(db, ctx.clock()):
        raise Locked("The text is out of the index, but not yet out of its files.", hint="Run `lore index`.")
