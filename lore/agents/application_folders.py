"""Where desktop programs keep their settings and data. Light: a search imports it."""

import sys
from collections.abc import Mapping
from pathlib import Path

from lore.base import files


def xdg_config(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path(files.home(env), ".config")).absolute()


def application_settings(env: Mapping[str, str]) -> Path:
    """Return the folder in which desktop programs keep their settings."""
    if sys.platform == "darwin":
        return Path(files.home(env), "Library", "Application Support")
    if sys.platform == "win32":
        return Path(env.get("APPDATA") or Path(files.home(env), "AppData", "Roaming"))
    return xdg_config(env)
