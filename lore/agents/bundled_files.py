"""The skills, commands and hooks that come with lore, and copying them into an agent's folders."""

from functools import partial
from pathlib import Path

from lore.agents.config_files.edit_config import Rewrite

_OWNERSHIP_MARK = "<!-- Part of lore"


def folder(name: str) -> Path:
    """Return one of the plugins' folders: inside the installed package, or else beside it in a checkout."""
    package = Path(__file__).parents[1]
    if (package / "bundled").is_dir():
        return package / "bundled" / name
    return package.parent / name


def copies(source_folder: Path, target_folder: Path, *, install: bool) -> dict[Path, Rewrite]:
    """Return the rewrites that copy a folder's Markdown files to another, or remove those copies."""
    rewrites: dict[Path, Rewrite] = {}
    for source in sorted(source_folder.rglob("*.md")):
        text = source.read_text("utf-8") if install else None
        rewrites[target_folder / source.relative_to(source_folder)] = partial(_replace_own_file, text)
    return rewrites


def _replace_own_file(new_text: str | None, old_text: str | None) -> str | None:
    """Return what a file is to hold. One that lore did not put there is never touched."""
    if old_text is not None and _OWNERSHIP_MARK not in old_text:
        return old_text
    return new_text
