"""What Claude Code and Codex keep themselves: instruction files, and their built-in memory."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lore.base import files, front_matter, project_id, text_files
from lore.transfer.formats import markdown
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.lore_v1_files import folder_slug
from lore.transfer.formats.records import Observation, Record, Statement

INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", "GEMINI.md")
_CODEX_CURATED = ("memory_summary.md", "MEMORY.md")
_LOOKED_AT = 50  # lines of a transcript, for its folder


def scope_of(file: Path, env: Mapping[str, str]) -> str:
    """An instruction file in an agent's home holds for the person; elsewhere, for the repository that it is in."""
    if file.name.lower() not in map(str.lower, INSTRUCTIONS):
        return ""
    homes = (files.claude_home(env), files.codex_home(env), Path(files.home(env), ".gemini"), files.home(env))
    if file.parent.resolve() in (Path(each).resolve() for each in homes):
        return "user"
    checkout = project_id.locate(file.parent, env)
    return f"project:{checkout.project}" if (checkout.top / ".git").exists() else ""


def instructions(folder: Path, env: Mapping[str, str]) -> Iterator[Record]:
    for file in filter(Path.is_file, map(folder.joinpath, INSTRUCTIONS)):
        yield from markdown.read(file, scope_of(file, env))


def is_claude_memory(folder: Path) -> bool:
    return folder.name == "memory" and (folder.parent.parent.name == "projects" or (folder / "MEMORY.md").exists())


def claude_memory(notes: list[Path], env: Mapping[str, str]) -> Iterator[Record]:
    places = Places("claude", env)
    for folder, own in itertools.groupby(notes, lambda each: each.parent):
        is_moved = folder.parent.parent.name != "projects"
        places.recorded(folder.parent.name, () if is_moved else _folders(folder.parent), is_slug=True)
        for note in own:
            with text_files.opened(note) as file:
                is_personal = re.search(r"\btype: *[\"']?user\b", front_matter.front_matter(file.read(1 << 15)))
            yield from markdown.whole(
                note, "user" if is_personal else "" if is_moved else places.scope(folder.parent.name)
            )
    yield from places.unplaced()


def _folders(transcripts: Path) -> Iterator[str]:
    """From the transcripts beside the notes, and from the client's list of projects, which outlives them."""
    for parent in (transcripts.parent.parent, transcripts.parent.parent.parent):
        known = files.read_cache(parent / ".claude.json")
        if isinstance(known, dict) and isinstance(known.get("projects"), dict):
            yield from (each for each in known["projects"] if folder_slug(each) == transcripts.name)
    for path in sorted(transcripts.glob("*.jsonl"))[:20]:
        with suppress(OSError), open(path, "rb") as file:
            for line in itertools.islice(iter(lambda: file.readline(1 << 20), b""), _LOOKED_AT):
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    yield str(json.loads(line)["cwd"])
                    break


def is_codex_memory(folder: Path) -> bool:
    return any((folder / each).exists() for each in ("memory_summary.md", "raw_memories.md"))


def codex_memory(notes: list[Path]) -> Iterator[Record]:
    """It has one for all projects. What it puts before its model is proposed, and its raw notes become beliefs."""
    for note in notes:
        for each in markdown.read(note, "user"):
            is_raw = note.name not in _CODEX_CURATED
            yield Observation(each.where, "user", each.content.text) if isinstance(each, Statement) and is_raw else each
