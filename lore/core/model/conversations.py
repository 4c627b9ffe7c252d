"""Conversations as lore keeps them: threads of scrubbed entries. Light: a search imports it."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from lore.base.clocks import MAX_TIME

# A role's place in this tuple is part of the word index.
ROLES = ("user", "assistant", "summary", "command", "edit", "read", "tool", "output", "error")
PROSE_ROLES = ROLES[:3]
RESULT_ROLES = ("output", "error")
MODEL_CALL_FOLDER_PREFIX = "lore-model-call-"  # of the folder in which lore runs a client as its model
DOCUMENT = "document"  # the engine of a thread that is a file of a project. Its session is the file's path.
FROM_PROJECT_FILE = "@project"  # ends the id of a conversation that was read from a file inside a project
SKILL_FILE = "SKILL.md"  # a read of it stands for the loading of a skill
REWOUND = 1 << 32  # as a prompt's `call`: the person took it back. No real call has so high a number.
MAX_ENTRY_CHARS = 16_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# An entry's id is its thread's id, then this many bits of position, so that neighbours have neighbouring ids.
POSITION_BITS = 24
Progress = Callable[[int, int], None]  # bytes indexed, of how many; of none while waiting for another process


class ThreadEntry(NamedTuple):
    """One prompt, reply, tool call or result."""

    role: str
    text: str
    file: str = ""
    call: int = 0  # shared by a call and its result
    status: int | None = None  # of a command, on its result
    at: int = 0
    key: int = 0  # equal in every copy of the record, as in a fork
    id: int = 0

    @property
    def thread(self) -> int:
        return self.id >> POSITION_BITS

    @property
    def position(self) -> int:
        """Its place in its thread, from 1."""
        return self.id & ((1 << POSITION_BITS) - 1)

    @property
    def is_rewound(self) -> bool:
        """Whether this is a prompt that the person took back, by going back to before it."""
        return self.role == "user" and self.call == REWOUND

    @property
    def searchable_text(self) -> str:
        return f"{self.file} {self.text}" if self.file else self.text


class Thread(NamedTuple):
    """What one transcript held. A conversation is its main thread and those of its subagents."""

    engine: str
    session: str
    subagent: str
    project: str
    folder: str  # the project's main checkout
    cwd: str
    machine: str = ""  # where it came from, if by sync
    origin: str = ""  # its name in the log, once it syncs
    continues: str = ""  # the conversation that it was forked from
    first_at: int = 0
    last_at: int = 0
    size: int = 0  # the last position
    id: int = 0

    @property
    def conversation(self) -> tuple[str, str]:
        return self.engine, self.session

    @property
    def is_from_project_file(self) -> bool:
        """Whether anyone who commits to the project may have written it. If so, it is only there to be searched."""
        return self.session.endswith(FROM_PROJECT_FILE)

    @property
    def original_session(self) -> str:
        """The id of the conversation in its own agent's history, where this may be a copy in a project's file."""
        return self.session.removesuffix(FROM_PROJECT_FILE)


class ProjectFilter(NamedTuple):
    """A test of which conversations count as one project's."""

    ids: Collection[str]
    folder: str = ""  # its checkout here, which may have had another id, or no repository yet
    is_repository: bool = False

    def includes(self, thread: Thread) -> bool:
        if thread.project in self.ids:
            return True
        if thread.machine or not self.folder:
            return False
        if self.is_repository and thread.project.startswith("path:"):
            return is_under(thread.folder, self.folder)
        return thread.folder == self.folder


def is_under(path: str, folder: str) -> bool:
    """Return whether the path is the folder, or lies inside it."""
    return path == folder or path.startswith((folder.rstrip("/") + "/", folder + "\\"))


def timestamp(ms: int) -> str:
    """Return a time as ISO 8601 in UTC, to the second."""
    moment = _EPOCH + timedelta(milliseconds=min(ms, MAX_TIME))
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
