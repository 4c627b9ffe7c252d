"""The cache of what an agent's instruction files state in a folder. It holds digests, and no text.

Light: the hook imports it. A miss parses Markdown and reads the log, if there are any such files.
"""

from __future__ import annotations

import os

from lore import __version__
from lore.agents.settings_reader import stamp
from lore.base import files
from lore.core.store import facts_in_force
from lore.instructions.statement_digest import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.hook.folder_settings import FolderSettings
    from lore.hook.hook_call import HookCall
    from lore.instructions.loaded_files import LoadedFile

_FOLDER = "cache/instructions"
_FORMAT = 2  # raised with the way that files are found, or read into statements


def lookup(call: HookCall, settings: FolderSettings, given: str | None = None) -> set[str]:
    """Return the digests of what the files state that the agent loads at a start.

    With `given`, the text that the model really got of them, a file counts only if it is in there.
    """
    name = f"{call.agent.name} {given is None} {call.folder}"
    path = files.cache_path(call.root, _FOLDER, name)
    key = [_FORMAT, __version__, name, os.path.realpath(call.folder), settings["top"], settings["project"]]
    if given:
        key.append(digest(given))
    cached = _current_digests(files.read_cache(path), key, call.env)
    if cached is not None:
        return cached
    from lore.instructions.loaded_files import loaded_files

    loaded = loaded_files(call.agent, call.folder, settings["top"], call.env)
    counted = [file for file in loaded.at_start if given is None or file.loaded_text.strip() in given]
    digests = read_digests(call, settings, counted)
    entry = {"key": key, "env": loaded.variables, "stamps": loaded.stamps, "digests": sorted(digests)}
    files.write_cache(path, entry)
    return digests


def read_digests(call: HookCall, settings: FolderSettings, loaded: list[LoadedFile]) -> set[str]:
    """Return the digests of what these files state."""
    if not loaded:
        return set()
    from lore.admin import stated_facts

    path = os.path.join(call.root, facts_in_force.FILE)
    if not os.path.exists(path):
        return set(stated_facts.find(loaded, None, settings["project"]))
    db, _ = facts_in_force.connect(path, timeout=facts_in_force.HOOK_TIMEOUT)
    try:
        return set(stated_facts.find(loaded, db, settings["project"]))
    finally:
        db.close()


def _current_digests(entry: Any, key: list[object], env: dict[str, str]) -> set[str] | None:
    """Return the digests in an entry of the cache, if no variable or file that decided them has changed."""
    try:
        if entry["key"] != key:
            return None
        if any(env.get(name) != value for name, value in entry["env"].items()):
            return None
        if any(stamp(path) != value for path, value in entry["stamps"].items()):
            return None
        return set(map(str, entry["digests"]))
    except (LookupError, TypeError, AttributeError):
        return None  # there is none, or it is not lore's
