"""Where Gemini CLI, OpenCode and the editors keep their files. Light: every search imports it."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from lore.base import files


def gemini(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or files.home(env), ".gemini").absolute()


def gemini_in_sandbox(env: Mapping[str, str]) -> Path:
    """Return where Gemini CLI keeps its chats under macOS's sandbox. XDG_CACHE_HOME plays no part in it."""
    return gemini(env).parent / ".cache" / ".gemini"


def opencode_databases(env: Mapping[str, str]) -> list[Path]:
    """Return the usual database, and those of other release channels. Without any, the folder that came before them."""
    data = Path(env.get("XDG_DATA_HOME") or Path(files.home(env), ".local", "share"))
    folder = (data / "opencode").absolute()
    usual = folder / (env.get("OPENCODE_DB") or "opencode.db")
    found = sorted(folder.glob("opencode*.db"))
    if not found and os.path.isdir(folder / "storage" / "session"):
        found = [folder / "storage" / "session"]
    return list(dict.fromkeys([usual, *found]))


def xdg_config(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path(files.home(env), ".config")).absolute()


def applications(env: Mapping[str, str]) -> Path:
    """Where desktop programs keep their settings."""
    if sys.platform == "darwin":
        return Path(files.home(env), "Library", "Application Support")
    if sys.platform == "win32":
        return Path(env.get("APPDATA") or Path(files.home(env), "AppData", "Roaming"))
    return xdg_config(env)
