"""The variables that say where an agent keeps its conversations, and whether a store already uses such a place."""

import os
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path

from lore.agents import paths
from lore.base import files
from lore.errors import LoreError

# For each variable, the folder or database that it leads to.
LOCATIONS: dict[str, Callable[[Mapping[str, str]], Path]] = {
    "CLAUDE_CONFIG_DIR": lambda env: Path(files.claude_home(env), "projects"),
    "CODEX_HOME": lambda env: Path(files.codex_home(env), "sessions"),
    "GEMINI_CLI_HOME": lambda env: paths.gemini(env) / "tmp",
    "XDG_DATA_HOME": lambda env: paths.opencode_databases(env)[0],
    "OPENCODE_DB": lambda env: paths.opencode_databases(env)[0],
}


def unread_variables(inherited: Mapping[str, str], kept: Mapping[str, str]) -> list[str]:
    """Name the variables that lead to conversations which are not read, since the guard did not keep them."""
    names = []
    for name, locate in LOCATIONS.items():
        if not inherited.get(name) or inherited[name] == kept.get(name):
            continue
        location = locate(inherited)
        if name == "XDG_DATA_HOME" and not os.path.exists(location):
            continue  # many set it who have no OpenCode
        if os.path.realpath(location) != os.path.realpath(locate(kept)):
            names.append(name)
    return names


def is_in_use(root: Path, name: str, env: Mapping[str, str]) -> bool:
    """Return whether setup connected the agent there to this store, or the index has read a conversation there."""
    try:
        return _was_set_up(root, name, env) or _was_read(root, LOCATIONS[name](env))
    except (LoreError, OSError, UnicodeError, sqlite3.Error):
        return False


def _was_set_up(root: Path, name: str, env: Mapping[str, str]) -> bool:
    from lore.agents.claude.setup import ClaudeSetup
    from lore.agents.codex.setup import CodexSetup
    from lore.agents.gemini.setup import GeminiSetup

    agent = {
        "CLAUDE_CONFIG_DIR": ClaudeSetup(env),
        "CODEX_HOME": CodexSetup(env),
        "GEMINI_CLI_HOME": GeminiSetup(env),
    }.get(name)
    if agent is None:
        return False
    # Setup writes its receipt for the owner alone, and a checkout does not.
    if not agent.receipt_file.exists() or agent.receipt_file.stat().st_mode & 0o077:
        return False
    return agent.installed_root() == str(root)


def _was_read(root: Path, location: Path) -> bool:
    from lore.history.db import index_database

    if not (root / index_database.FILE).exists():
        return False
    with index_database.reading(root) as db:
        query = "SELECT 1 FROM bookmarks WHERE thread AND instr(path, ?) = 1"
        return bool(db.execute(query, (f"{location}{os.sep}",)).fetchone())
