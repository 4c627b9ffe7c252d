"""What guards know of a conversation and its subagents: the last edit, what has passed since, and what is lifted.

Light: the hook imports it. Tool calls run side by side, so each piece is a file of its own that is replaced whole.
"""

from __future__ import annotations

import os

from lore.base import files
from lore.hook.sent_state import conversation_folder

_LAST_EDIT = "last-edit"  # a random mark, which each edit replaces
_TURN_HAS_EDITS = "turn-has-edits"
_RUNNING = "running-"
_PASSED = "passed-"
_LIFTED = "lifted-"


class Run:
    """A shell command that proves these required commands, if it ends well."""

    def __init__(self, required_commands: list[str], last_edit: str) -> None:
        self.required_commands = required_commands
        self.last_edit = last_edit  # when it began


class GuardState:
    def __init__(self, root: str, session: str) -> None:
        self._folder = conversation_folder(root, session)

    def is_writable(self) -> bool:
        return files.write_cache(self._path("writable"), True)

    def lift(self, fact_key: str) -> None:
        """Record that the person has lifted a fact's guards. Raises OSError if that cannot be recorded."""
        files.write(self._path(_LIFTED + fact_key), [], durable=False)

    def is_lifted(self, fact_key: str) -> bool:
        return os.path.exists(self._path(_LIFTED + fact_key))

    def note_edit(self) -> None:
        files.write_cache(self._path(_LAST_EDIT), os.urandom(8).hex())
        files.write_cache(self._path(_TURN_HAS_EDITS), True)

    def end_turn(self) -> bool:
        """Return whether the turn that ends has edited files, and begin the next."""
        return self._remove(_TURN_HAS_EDITS)

    def begin_run(self, call_id: str, required_commands: list[str]) -> None:
        files.write_cache(self._path(_RUNNING + name_for(call_id)), [required_commands, self._last_edit()])

    def end_run(self, call_id: str) -> Run | None:
        """Return what `begin_run` recorded, if it was called."""
        name = _RUNNING + name_for(call_id)
        match files.read_cache(self._path(name)):
            case [list(required_commands), str(last_edit)]:
                self._remove(name)
                return Run(required_commands, last_edit)
        return None

    def note_passed(self, run: Run) -> None:
        """Record that a run's required commands have passed, unless a file was edited meanwhile."""
        if run.last_edit != self._last_edit():
            return
        for command in run.required_commands:
            files.write_cache(self._path(_PASSED + name_for(command)), run.last_edit)

    def has_passed(self, command: str) -> bool:
        """Return whether a required command has passed since the last edit."""
        return bool(files.read_cache(self._path(_PASSED + name_for(command))) == self._last_edit())

    def _last_edit(self) -> str:
        return str(files.read_cache(self._path(_LAST_EDIT)))

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _remove(self, name: str) -> bool:
        try:
            os.unlink(self._path(name))
        except OSError:
            return False
        return True


def name_for(text: str) -> str:
    """Return a short name for a file that stands for this text."""
    return os.path.basename(files.cache_path("", "", text))
