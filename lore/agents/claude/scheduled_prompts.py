"""Telling a prompt that Claude Code's scheduler sent from one that a person typed. The event does not say.

A task can also come from a file in the project, which an agent or a repository can write without any scheduling tool.
"""

import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lore.agents.injected_context import NOWHERE, UNREADABLE, lines_with, map_transcript

_TASKS_FILE = ".claude/scheduled_tasks.json"
_FIRED = b'"subtype":"scheduled_task_fire"'
# A task that runs once leaves the file as it fires, and the client writes its transcript a moment after that.
_TRANSCRIPT_DELAY = 0.5  # seconds


def is_scheduled(event: Mapping[str, Any], project_folder: str) -> bool:
    """Return whether the event's prompt is that of a saved task, or of one that has fired in this conversation."""
    folders = {project_folder, str(event.get("cwd") or "")} - {""}
    task_files = [path for folder in folders if (path := Path(folder, _TASKS_FILE)).is_file()]
    prompt = _letters(str(event.get("prompt")))
    if any(prompt == _letters(saved) for path in task_files for saved in _saved_prompts(path)):
        return True
    if task_files:
        time.sleep(_TRANSCRIPT_DELAY)
    # The transcript has only the first 200 characters of a prompt.
    beginnings = [_letters(fired.partition("…")[0]) for fired in _fired_prompts(event.get("transcript_path"))]
    return prompt.startswith(tuple(beginnings))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _saved_prompts(path: Path) -> list[str]:
    try:
        tasks = json.loads(path.read_bytes().decode("utf-8-sig", "replace"))["tasks"]
        return [str(task.get("prompt")) for task in tasks if isinstance(task, dict)]
    except UNREADABLE:  # the client runs no task of such a file either
        return []


def _fired_prompts(transcript_path: object) -> Iterator[str]:
    try:
        with map_transcript(str(transcript_path)) as transcript:
            for start, end in lines_with(transcript, _FIRED, NOWHERE, len(transcript)):
                yield str(json.loads(transcript[start:end]).get("prompt"))
    except UNREADABLE:  # a new conversation has no transcript yet
        return
