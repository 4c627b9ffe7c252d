"""Which project or conversation a person means, and how to point them back to one."""

import os
import shlex
import sqlite3
from collections.abc import Iterable

from lore.agents import registry
from lore.base import project_id
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.model.conversations import ProjectFilter, Thread, ThreadEntry
from lore.core.scope import Scope
from lore.core.store import checkouts, facts_in_force
from lore.errors import InvalidValue, MatchAmbiguous, MatchNotFound
from lore.history.db import bookmarks


def project_named(ctx: Context, name: str, known: list[Thread], *, linked: bool) -> ProjectFilter:
    """Return the project that a folder, an id, a remote's URL or a part of an id names.

    With `linked`, the projects that it reads count as part of it.
    """
    ids = {thread.project for thread in known}
    checkout = checkout_named(ctx, name, ids)
    if checkout is None:
        return ProjectFilter(_with_aliases(ctx, project_id_named(ids, name), linked=linked))
    is_repository = (checkout.folder / ".git").exists()
    aliases = _with_aliases(ctx, checkout.project, linked=linked)
    return ProjectFilter(aliases, str(checkout.folder), is_repository)


def checkout_named(ctx: Context, name: str, ids: set[str]) -> project_id.Checkout | None:
    """Return a folder's checkout, if the name is a folder's and can mean none of these projects instead."""
    folder = ctx.cwd / ctx.settings.expand_home(name)
    if not name or name in ids or not os.path.isdir(folder):
        return None
    checkout = project_id.locate_cached(ctx.root, folder, ctx.env)
    namesakes = _ending_in(ids, name) - {checkout.project}
    if namesakes and not os.path.dirname(name):
        hint = f"Write ./{name} for the folder, or give more of the id."
        raise MatchAmbiguous(f"'{name}' is a folder here, and also the project {min(namesakes)}.", hint=hint)
    return checkout


def current_project(ctx: Context, *, linked: bool) -> ProjectFilter:
    """Return the project that the caller chose, or else that of the current folder."""
    if ctx.scopes.chosen_project:
        return ProjectFilter(_with_aliases(ctx, ctx.scopes.chosen_project, linked=linked))
    return project_named(ctx, ".", [], linked=linked)


def _with_aliases(ctx: Context, project: str, *, linked: bool) -> set[str]:
    """Return all the ids of a project, and with `linked` also those of the projects that it reads."""
    with ctx.store.read_only_db() as log:
        if log is None:
            return {project}
        if not linked:
            return set(checkouts.aliases(log, project))
        ids: set[str] = set()
        for scope in facts_in_force.linked_scopes(log, Scope.of_project(project)):
            ids.update(checkouts.aliases(log, Scope(scope).project))
        return ids


def project_id_named(ids: set[str], name: str) -> str:
    """Return the one id that a name means: exactly, or else by its end, or else by any part of it."""
    if not name.strip():
        raise InvalidValue("The project's name is empty.", hint="Give its folder, or its id.")
    candidates = {name, project_id.from_name(name), f"path:{name}"} & ids
    if not candidates:
        candidates = _ending_in(ids, name)
    if not candidates:
        candidates = {project for project in ids if name.lower() in project.lower()}
    if not candidates:
        hint = "`lore index status` lists the projects. A folder, such as ./NAME, or a remote's URL names one too."
        raise MatchNotFound(f"No indexed project matches '{excerpt(name)}'.", hint=hint)
    if len(candidates) > 1:
        listed = " or ".join(sorted(candidates)[:5])
        raise MatchAmbiguous(f"That could be {listed}.", hint="Give more of its id.")
    return candidates.pop()


def _ending_in(ids: set[str], name: str) -> set[str]:
    return {project for project in ids if project.lower().endswith(f"/{name.lower()}")}


def conversation_named(known: list[Thread], name: str, *, shortest: int = 1) -> tuple[str, str]:
    """Return the conversation that has this id, or the one whose id starts so.

    The agent's name and a colon go before an id that two agents share.
    """
    name = name.strip()
    conversations = {thread.conversation for thread in known}
    candidates = []
    for engine, session in conversations:
        if name in (session, f"{engine}:{session}"):
            candidates.append((engine, session))
    if not candidates and len(name) >= shortest:
        candidates = [conversation for conversation in conversations if _id_starts_with(conversation, name)]
    if not candidates:
        hint = "`lore search` and `lore timeline` show the ids."
        if len(name) < shortest:
            hint += f" Give at least {shortest} characters of one."
        raise MatchNotFound(f"No indexed conversation has the id '{excerpt(name)}'.", hint=hint)
    if len(candidates) > 1:
        full_names = sorted(f"{engine}:{session}" for engine, session in candidates)
        listed = " or ".join(full_names[:4])
        raise MatchAmbiguous(f"That could be {listed}.", hint="Give more of the id.")
    return candidates[0]


def _id_starts_with(conversation: tuple[str, str], start: str) -> bool:
    engine, session = conversation
    if session.startswith(start):
        return True
    return ":" in start and f"{engine}:{session}".startswith(start)


def sort_threads(threads: Iterable[Thread]) -> list[Thread]:
    """Return a conversation's threads in order: the main one, then the subagents' as they began."""
    return sorted(threads, key=lambda thread: (bool(thread.subagent), thread.first_at, thread.id))


def main_threads(threads: Iterable[Thread]) -> list[Thread]:
    """Return the first thread of each conversation."""
    first_by_conversation = {thread.conversation: thread for thread in reversed(sort_threads(threads))}
    return list(first_by_conversation.values())


def entry_reference(thread_number: int, entry: ThreadEntry) -> str:
    """Return the number by which a person names an entry: 12 in the main thread, 1.12 in the next thread."""
    if thread_number:
        return f"{thread_number}.{entry.position}"
    return str(entry.position)


def resume_command(db: sqlite3.Connection, main: Thread) -> str:
    """Return the shell command that resumes a conversation in its agent, or nothing if none can."""
    if main.subagent or main.session.startswith("-"):
        return ""
    path = bookmarks.transcript_path(db, main.id)
    commands = registry.get(main.engine).resume_commands(shlex.quote(main.session), path)
    if not commands or not _transcript_exists(db, path):
        return ""
    folder = next(filter(os.path.isdir, (main.cwd, main.folder)), "")  # a worktree may be gone
    if folder:
        commands = [f"cd {shlex.quote(folder)}", *commands]
    return " && ".join(commands)


def _transcript_exists(db: sqlite3.Connection, path: str) -> bool:
    is_in_database = os.path.isfile(os.path.dirname(path))
    if is_in_database:
        return not bookmarks.get(db, path).is_gone
    return os.path.exists(path)
