"""The variables that say where an agent keeps its conversations, and whether a store already uses such a place."""

import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path

from lore.agents import registry, signs_of_use
from lore.agents.description import Agent, TranscriptSupport
from lore.errors import LoreError


def variables() -> list[str]:
    """Return the names of these variables, for all agents."""
    return list(dict.fromkeys(name for support in registry.transcript_supports() for name in support.variables))


def is_variable(name: str) -> bool:
    return bool(_agents_using(name))


def unread_variables(inherited: Mapping[str, str], kept: Mapping[str, str]) -> list[str]:
    """Return the variables that lead to conversations which are not read, since the guard did not keep them."""
    names = []
    for name in variables():
        if not inherited.get(name) or inherited[name] == kept.get(name):
            continue
        for _, transcripts in _agents_using(name):
            location = transcripts.location(inherited)
            if name.startswith("XDG_") and not os.path.exists(location):
                continue  # many set it who do not have that agent
            if os.path.realpath(location) != os.path.realpath(transcripts.location(kept)):
                names.append(name)
                break
    return names


def is_in_use(root: Path, name: str, env: Mapping[str, str]) -> bool:
    """Return whether this store already uses the place that a variable names.

    It does if setup connected the agent there to this store, or if the index has read a conversation there.
    """
    try:
        return any(
            _was_set_up(root, agent, name, env) or _was_read(root, transcripts.location(env))
            for agent, transcripts in _agents_using(name)
        )
    except (LoreError, OSError, UnicodeError, sqlite3.Error):
        return False


def _agents_using(variable: str) -> list[tuple[Agent, TranscriptSupport]]:
    users = []
    for agent in signs_of_use.among_variables([variable]):
        if agent.transcripts and variable in agent.transcripts.variables:
            users.append((agent, agent.transcripts))
    return users


def _was_set_up(root: Path, agent: Agent, variable: str, env: Mapping[str, str]) -> bool:
    if not agent.load_setup or not agent.home or agent.home.variable != variable:
        return False
    setup = agent.setup(env)
    # Setup writes its receipt for the owner alone, and a checkout does not.
    if not setup.receipt_file.exists() or setup.receipt_file.stat().st_mode & 0o077:
        return False
    return setup.installed_root() == str(root)


def _was_read(root: Path, location: Path) -> bool:
    from lore.history.db import bookmarks, index_database

    if not (root / index_database.FILE).exists():
        return False
    with index_database.reading(root) as db:
        return bookmarks.has_read_under(db, f"{location}{os.sep}")
