"""`lore forget`: deleting conversations for good, with what was learned only from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lore.base import project_id, sqlite
from lore.core import gate, learning_lock
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import Progress, ProjectFilter, Thread
from lore.core.store import erase_lock
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.core.write import purge_log
from lore.erasing import data_owners, forget_learned, in_index
from lore.erasing.jobs import ForgetJob, ForgetPlan
from lore.errors import InvalidValue, Locked
from lore.history.db import index_database, threads
from lore.history.indexing import index_news, sync_conversations, update_index
from lore.history.search import find_conversation

_SHORTEST_ID = 8  # a slip should not be enough to name a conversation


class ForgetResult(NamedTuple):
    conversations: list[tuple[str, str]]
    synced: int  # how many of them other machines will forget too
    forks: list[str]  # conversations that stay, without the part that they shared
    learned: forget_learned.ForgottenLearning


def plan(ctx: Context, sessions: Sequence[str], project: str | None, progress: Progress) -> ForgetPlan:
    """Find the conversations that have these ids or belong to this project, after bringing the index up to date."""
    gate.require(ctx.actor, Action.OVERRULE, "forget conversations")
    erase_lock.wait_until_free(ctx.root)
    was_log_unpurged = purge_log.is_unfinished(ctx.store.db())
    with update_index.open_for_writing(ctx, progress) as index:
        index_news.update(ctx, index, math.inf, progress)
        known_threads = threads.without_documents(index)
        is_purge_due = bool(sqlite.get_meta(index, index_database.PURGE_DUE))
    known_threads += forget_learned.quoted_conversations(ctx)
    nameable = list(known_threads)
    if is_purge_due or was_log_unpurged:  # so that an interrupted command can be given again
        listed = ErasedAndForgotten(ctx.root).conversations
        nameable += [Thread(engine, session, "", "", "", "") for engine, session in listed]
    conversations = set()
    for session in sessions:
        conversations.add(find_conversation.conversation_named(nameable, session, shortest=_SHORTEST_ID))
    if project is None:
        return ForgetPlan(conversations, None, ctx.clock())
    named_project = find_conversation.project_named(ctx, project, known_threads, linked=False)
    _require_whole_project(ctx, project, named_project)
    conversations |= {thread.conversation for thread in known_threads if named_project.includes(thread)}
    conversations |= sync_conversations.conversations_in(ctx, named_project.ids)
    return ForgetPlan(conversations, named_project, ctx.clock())


def _require_whole_project(ctx: Context, name: str, project: ProjectFilter) -> None:
    """Refuse a folder inside a project, which would forget more than it says."""
    folder = ctx.cwd / ctx.settings.expand_home(name)
    if project.folder and name != "." and project_id.locate(folder, ctx.env).top != folder.resolve():
        hint = f"To forget the whole project, name {project.folder}."
        raise InvalidValue(f"{name} is only a part of a project.", hint=hint)


def forget(ctx: Context, planned: ForgetPlan, progress: Progress) -> ForgetResult:
    """Have every owner of stored data forget the planned conversations."""
    gate.require(ctx.actor, Action.OVERRULE, "forget conversations")
    job = ForgetJob(planned, progress)
    with learning_lock.acquire(ctx):
        ctx.store.journal(create=False)  # now, or opening it would unlearn them before that is counted
        with erase_lock.acquire(ctx.root):
            for step in data_owners.forget_steps():
                step.forget(ctx, job)
            is_log_purged = not purge_log.is_unfinished(ctx.store.db())
        in_index.purge_now(ctx)
    if not is_log_purged:
        hint = "Another program is reading lore.db. Let it finish, then give this command again."
        raise Locked(
            "The conversations are forgotten, but their text is not yet out of the database's files.", hint=hint
        )
    with index_database.reading(ctx.root) as index:
        forks = set()
        for thread in threads.without_documents(index):
            if (thread.engine, thread.continues) in planned.conversations:
                forks.add(thread.session)
    learned = forget_learned.ForgottenLearning(job.erased_beliefs)
    return ForgetResult(sorted(planned.conversations), job.synced, sorted(forks), learned)
