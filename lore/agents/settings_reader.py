"""Reading the variables and files that decide which instruction files an agent loads. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.base import fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from lore.agents.description import AgentFolder

MAX_FILE_BYTES = 1 << 20


class UnsureWhatLoads(Exception):
    """A setting keeps lore from telling what an agent loads. The message names that setting."""


def stamp(path: str) -> list[int] | None:
    """Return a value that changes with a file, or with a folder's list of names. It is None if there is neither."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class SettingsReader:
    """What looks at variables and files, and notes each, so that an answer can be cached until one changes."""

    def __init__(self, env: Mapping[str, str], cwd: str, top: str) -> None:
        self.cwd = cwd
        self.top = top
        self.variables: dict[str, str | None] = {}
        self.stamps: dict[str, list[int] | None] = {}
        self._env = env

    def variable(self, name: str) -> str:
        self.variables[name] = self._env.get(name)
        return self._env.get(name, "")

    def is_set(self, name: str) -> bool:
        """Return whether a variable switches something on."""
        return self.variable(name).strip().lower() not in ("", "0", "false", "no", "off")

    def locate(self, folder: AgentFolder) -> str:
        """Return where one of the agent's own folders or files is."""
        self.variable("HOME")
        self.variable(folder.variable)
        return os.path.abspath(folder.path(self._env))

    def folders(self, *, from_root: bool = False) -> list[str]:
        """Return the folders from the checkout's top, or from the file system's root, down to the working folder."""
        folders = [self.cwd]
        while (from_root or folders[0] != self.top) and os.path.dirname(folders[0]) != folders[0]:
            folders.insert(0, os.path.dirname(folders[0]))
        return folders

    def exists(self, path: str) -> bool:
        return self.stamps.setdefault(path, stamp(path)) is not None

    def read_bytes(self, path: str) -> bytes | None:
        """Return a file's content, or None if it is absent, unreadable, very large or no plain file."""
        if not self.exists(path) or not os.path.isfile(path):
            return None
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError:
            return None
        if len(data) > MAX_FILE_BYTES:
            return None
        return data

    def read_settings(self, path: str) -> dict[str, Any]:
        """Return the settings in a file of TOML, or of JSON that may have comments. An absent file has none."""
        if not self.exists(path):
            return {}
        data = self.read_bytes(path)
        try:
            settings = None if data is None else _parse(data.decode("utf-8-sig"), path)
        except (ValueError, RecursionError):
            settings = None
        if not isinstance(settings, dict):
            raise UnsureWhatLoads(f"{path} cannot be read")
        return settings


def _parse(text: str, path: str) -> object:
    if path.endswith(".toml"):
        import tomllib

        return tomllib.loads(text)
    try:
        return fast_json.loads(text.strip() or "{}")
    except ValueError:
        from lore.agents.config_files import jsonc

        return fast_json.loads(jsonc.to_plain_json(text))
