"""The built-in memory of Claude Code and Codex."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lore.base import files, front_matter, text_files
from lore.core.scope import USER
from lore.transfer.formats import markdown
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.lore_v1_files import folder_slug
from lore.transfer.formats.records import Observation, Record, Statement

_CODEX_CURATED_FILES = ("memory_summary.md", "MEMORY.md")
_ABOUT_THE_USER = re.compile(r"\btype: *[\"']?user\b")  # in a note's front matter
# How far to look for the folder that a project's conversations ran in.
_MAX_TRANSCRIPTS = 20
_MAX_LINES = 50
_MAX_LINE_BYTES = 1 << 20


def is_claude_memory(folder: Path) -> bool:
    return folder.name == "memory" and (_is_in_projects(folder) or (folder / "MEMORY.md").exists())


def _is_in_projects(memory_folder: Path) -> bool:
    """Return whether it is where Claude Code keeps it, projects/SLUG/memory, and so has a project."""
    return memory_folder.parent.parent.name == "projects"


def read_claude_memory(notes: list[Path], env: Mapping[str, str]) -> Iterator[Record]:
    """Yield the facts in Claude Code's notes, which have to be listed folder by folder."""
    projects = ProjectFinder("claude", env)
    for folder, folder_notes in itertools.groupby(notes, lambda note: note.parent):
        slug = folder.parent.name
        has_project = _is_in_projects(folder)
        if has_project:
            projects.add_folders(slug, _working_folders(folder.parent), is_slug=True)
        for note in folder_notes:
            if _is_about_the_user(note):
                scope = USER
            elif has_project:
                scope = projects.scope_for(slug)
            else:
                scope = ""
            yield from markdown.read_note(note, scope)
    yield from projects.unplaced()


def _is_about_the_user(note: Path) -> bool:
    with text_files.open_text(note) as file:
        header = front_matter.leading_block(file.read(1 << 15))
    return bool(_ABOUT_THE_USER.search(header))


def _working_folders(transcripts: Path) -> Iterator[str]:
    """Yield where a project's conversations ran, by its transcripts and by the client's list, which outlives them."""
    claude_home = transcripts.parent.parent
    for parent in (claude_home, claude_home.parent):
        config = files.read_cache(parent / ".claude.json")
        if isinstance(config, dict) and isinstance(config.get("projects"), dict):
            yield from (folder for folder in config["projects"] if folder_slug(folder) == transcripts.name)
    for transcript in sorted(transcripts.glob("*.jsonl"))[:_MAX_TRANSCRIPTS]:
        folder = _first_cwd(transcript)
        if folder:
            yield folder


def _first_cwd(transcript: Path) -> str:
    with suppress(OSError), open(transcript, "rb") as file:
        for _ in range(_MAX_LINES):
            line = file.readline(_MAX_LINE_BYTES)
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return str(json.loads(line)["cwd"])
    return ""


def is_codex_memory(folder: Path) -> bool:
    return (folder / "memory_summary.md").exists() or (folder / "raw_memories.md").exists()


def read_codex_memory(notes: list[Path]) -> Iterator[Record]:
    """Yield Codex's memory, which is one for all projects.

    What it puts before its model is proposed, and its raw notes become beliefs.
    """
    for note in notes:
        is_raw = note.name not in _CODEX_CURATED_FILES
        for record in markdown.read(note, USER):
            if is_raw and isinstance(record, Statement):
                yield Observation(record.where, USER, record.content.text)
            else:
                yield record
