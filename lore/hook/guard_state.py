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


class RunningCall:
    """What a tool call will have done once it has ended well."""

    def __init__(self, *, edits: bool, required_commands: list[str], last_edit: str) -> None:
        self.edits = edits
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

    def begin_call(self, call_id: str, *, edits: bool, required_commands: list[str]) -> None:
        files.write_cache(self._path(_RUNNING + name_for(call_id)), [edits, required_commands, self._last_edit()])

    def end_call(self, call_id: str) -> RunningCall | None:
        """Return what `begin_call` recorded, if it was called."""
        name = _RUNNING + name_for(call_id)
        match files.read_cache(self._path(name)):
            case [bool(edits), list(required_commands), str(last_edit)]:
                self._remove(name)
                return RunningCall(edits=edits, required_commands=required_commands, last_edit=last_edit)
        return None

    def note_passed(self, call: RunningCall) -> None:
        """Record that a call's required commands have passed, unless a file was edited while it ran."""
        if call.last_edit != self._last_edit():
            return
        for command in call.required_commands:
            files.write_cache(self._path(_PASSED + name_for(command)), call.last_edit)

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
