"""The record of which facts for a path a history has been told. Light: the hook imports it.

Each fact has a file. Of several tool calls that run side by side, the one that creates the file tells the fact.
"""

from __future__ import annotations

import os

from lore.base import fast_json, files
from lore.hook.guard_state import name_for
from lore.hook.sent_state import PATHS_FOLDER, conversation_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.hook.hook_call import HookCall


class ToldFact:
    """A fact as it was told. Another text, or other globs, make another one."""

    def __init__(self, project: str, globs: str, text: str) -> None:
        self.project = project
        self.globs = globs
        self.text = text

    @property
    def file_name(self) -> str:
        return name_for(f"{self.project}\n{self.globs}\n{self.text}")


class ToldPaths:
    """What the history of one event has been told."""

    def __init__(self, call: HookCall) -> None:
        self._call = call
        self._folder = os.path.join(conversation_folder(call.root, call.conversation), PATHS_FOLDER)

    def has(self, fact: ToldFact) -> bool:
        return os.path.exists(os.path.join(self._folder, fact.file_name))

    def is_unseen(self, fact: ToldFact) -> bool:
        """Return whether the fact was told at a call that the model sent together with this one."""
        match files.read_cache(os.path.join(self._folder, fact.file_name)):
            case [*_, str(step)] if step:
                return step == self._call.step()
        return False

    def note_refusal(self) -> bool:
        """Record that this very edit is refused. Return False if it was before, or if that cannot be recorded."""
        return self._create("refused-" + name_for(fast_json.dumps(self._call.event.get("tool_input"))), None)

    def facts(self) -> list[ToldFact]:
        told = []
        for name in self._file_names():
            match files.read_cache(os.path.join(self._folder, name)):
                case [str(project), str(globs), str(text), _]:
                    told.append(ToldFact(project, globs, text))
        return told

    def add(self, fact: ToldFact) -> bool:
        """Record a fact as told. Return False if it was already, or if that cannot be recorded."""
        return self._create(fact.file_name, [fact.project, fact.globs, fact.text, self._call.step()])

    def add_from_file(self, fact: ToldFact) -> None:
        """Record that an instruction file has told a fact. It is not among `facts`, so it is never withdrawn."""
        self._create(fact.file_name, [self._call.step()])

    def remove(self, fact: ToldFact) -> bool:
        """Forget a fact. Return False if another call was first."""
        try:
            os.unlink(os.path.join(self._folder, fact.file_name))
        except OSError:
            return False
        return True

    def _create(self, name: str, value: object) -> bool:
        try:
            files.make_folder(self._folder)
            descriptor = os.open(os.path.join(self._folder, name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with open(descriptor, "wb") as file:
                file.write(fast_json.dumps(value).encode())
        except OSError:
            return False
        return True

    def _file_names(self) -> list[str]:
        try:
            return sorted(os.listdir(self._folder))
        except OSError:
            return []
