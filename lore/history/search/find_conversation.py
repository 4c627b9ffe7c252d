"""Which project or conversation a person means, and how to point them back to one."""

import os
import shlex
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from lore.base import project_id
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.model.conversations import Entry, Project, Thread
from lore.core.store import checkouts, facts_in_force
from lore.errors import InvalidValue, MatchAmbiguous, MatchNotFound
from lore.history.db import bookmarks

_RESUME = {
    "claude": "claude --resume {}",
    "codex": "codex resume {}",
    "gemini": "gemini --resume {}",
    "opencode": "opencode --session {}",
}


def project_named(ctx: Context, name: str, known: list[Thread], *, linked: bool) -> Project:
    """By a folder, an id, a remote's URL or a part of an id. With `linked`, the projects that it reads count too."""
    ids = {thread.project for thread in known}
    if checkout := checkout_named(ctx, name, ids):
        project, place = checkout.project, (str(checkout.folder), (checkout.folder / ".git").exists())
    else:
        project, place = one_project(ids, name), ("", False)
    return _with_aliases(ctx, project, place, linked=linked)


def checkout_named(ctx: Context, name: str, ids: set[str]) -> project_id.Checkout | None:
    """That of a folder, if the name is a folder's and can mean none of these projects instead."""
    folder = ctx.cwd / ctx.settings.expanded(name)
    if not name or name in ids or not os.path.isdir(folder):
        return None
    checkout = project_id.remembered(ctx.root, folder, ctx.env)
    if not os.path.dirname(name) and (twins := _ending_in(ids, name) - {checkout.project}):
        hint = f"Write ./{name} for the folder, or give more of the id."
        raise MatchAmbiguous(f"'{name}' is a folder here, and also the project {min(twins)}.", hint=hint)
    return checkout


def project_here(ctx: Context, *, linked: bool) -> Project:
    if ctx.scopes.chosen_project:
        return _with_aliases(ctx, ctx.scopes.chosen_project, ("", False), linked=linked)
    return project_named(ctx, ".", [], linked=linked)


def _with_aliases(ctx: Context, project: str, place: tuple[str, bool], *, linked: bool) -> Project:
    with ctx.store.read_only_db() as log:
        if log is None:
            return Project({project}, *place)
        scopes = facts_in_force.reach(log, f"project:{project}") if linked else [project]
        return Project(
            {each for scope in scopes for each in checkouts.aliases(log, scope.removeprefix("project:"))}, *place
        )


def one_project(ids: set[str], name: str) -> str:
    if not name.strip():
        raise InvalidValue("The project's name is empty.", hint="Give its folder, or its id.")
    found = (
        {name, project_id.project_id(name), f"path:{name}"} & ids
        or _ending_in(ids, name)
        or {each for each in ids if name.lower() in each.lower()}
    )
    if not found:
        hint = "`lore index status` lists the projects. A folder, such as ./NAME, or a remote's URL names one too."
        raise MatchNotFound(f"No indexed project matches '{excerpt(name)}'.", hint=hint)
    if len(found) > 1:
        raise MatchAmbiguous(f"That could be {' or '.join(sorted(found)[:5])}.", hint="Give more of its id.")
    return found.pop()


def _ending_in(ids: set[str], name: str) -> set[str]:
    return {each for each in ids if each.lower().endswith(f"/{name.lower()}")}


def conversation_named(every: list[Thread], name: str, *, shortest: int = 1) -> tuple[str, str]:
    """By its id or the start of it, with `agent:` before it where two agents share an id."""
    names = {thread.conversation: (thread.session, ":".join(thread.conversation)) for thread in every}
    name = name.strip()
    found = [each for each, known in names.items() if name in known] or [
        each
        for each, known in names.items()
        if len(name) >= shortest and any(one.startswith(name) for one in known[: 1 + (":" in name)])
    ]
    if not found:
        hint = "`lore search` and `lore timeline` show the ids."
        hint += f" Give at least {shortest} characters of one." if len(name) < shortest else ""
        raise MatchNotFound(f"No indexed conversation has the id '{excerpt(name)}'.", hint=hint)
    if len(found) > 1:
        listed = " or ".join(sorted(names[each][1] for each in found)[:4])
        raise MatchAmbiguous(f"That could be {listed}.", hint="Give more of the id.")
    return found[0]


def in_order(family: list[Thread]) -> list[Thread]:
    """One conversation's threads: the main one, then the subagents' as they began."""
    return sorted(family, key=lambda each: (bool(each.subagent), each.first_at, each.id))


def mains(every: Iterable[Thread]) -> list[Thread]:
    """One thread for each conversation."""
    return list({each.conversation: each for each in reversed(in_order(list(every)))}.values())


def reference(number: int, entry: Entry) -> str:
    return f"{number}.{entry.position}" if number else str(entry.position)


def resume_command(db: sqlite3.Connection, main: Thread) -> str:
    path = bookmarks.path_of(db, main.id)
    in_database = os.path.isfile(os.path.dirname(path)) and not bookmarks.get(db, path).is_gone
    is_there = in_database or os.path.exists(path)
    if main.subagent or main.engine not in _RESUME or main.session.startswith("-") or not is_there:
        return ""
    session = shlex.quote(main.session)
    folder = next(filter(os.path.isdir, (main.cwd, main.folder)), "")  # a worktree may be gone
    steps = [f"cd {shlex.quote(folder)}"] if folder else []
    steps += [f"codex unarchive {session}"] if "archived_sessions" in Path(path).parts else []
    return " && ".join([*steps, _RESUME[main.engine].format(session)])
