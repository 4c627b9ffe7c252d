"""The records that the reader of every format yields. `where` is a record's position, for a person to find it by."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lore.core.model.conversations import ProjectFilter, Thread, ThreadEntry
from lore.core.model.facts import FactDraft
from lore.core.model.ops import BeliefStatus, Op, OutcomeVerdict, Value
from lore.core.scope import Scope
from lore.core.store.erased_and_forgotten import BlankedEntry
from lore.instructions.imported_facts import FileLink


class Statement(NamedTuple):
    """What becomes a proposal. An empty scope is the one that the import was given."""

    where: str
    scope: str
    content: FactDraft | Value
    why: str = ""
    was_in_force: bool = True  # else it waited there too, and is no part of the one approval
    rejected: bool = False
    link: FileLink | None = None  # to its instruction file
    may_be_rule: bool = False  # its wording decides its kind. That is slow to judge, and only a fact needs it.


class FilesRead(NamedTuple):
    """The end of a scope's instruction files. What they no longer say is proposed for removal."""

    scope: str
    links: list[FileLink]  # of those that were read whole
    is_gone: Callable[[FileLink], bool]  # whether a file would have been read, but no longer exists
    checkout: Path | None = None  # its top, if the files are a repository's


class EvidenceNote(NamedTuple):
    """What was said for a belief, or of its outcome."""

    text: str
    session: str = ""
    at: int = 0


class Observation(NamedTuple):
    """What becomes a belief."""

    where: str
    scope: str
    text: str
    kind: str = "note"
    tags: Sequence[str] = ()
    topic: str = ""
    at: int = 0
    confidence: float | None = None
    evidence: Sequence[EvidenceNote] = ()
    outcomes: Sequence[tuple[OutcomeVerdict, EvidenceNote]] = ()
    status: BeliefStatus = "active"
    successor: tuple[str, str] | None = None  # its scope and text
    links: Sequence[tuple[str, tuple[str, str]]] = ()  # each a relation, and the other's scope and text


class Message(NamedTuple):
    """Part of a conversation. With no project, that is the one that the import was given."""

    where: str
    thread: Thread
    entry: ThreadEntry


class ExportedOp(NamedTuple):
    """An op of lore's own export."""

    where: str
    op: Op
    tag: str


class WithheldHistory(NamedTuple):
    """What lore's own export says was forgotten or blanked."""

    conversations: list[tuple[str, str]]
    projects: list[tuple[ProjectFilter, int]]  # each with the time until which
    keys: list[int]  # of forgotten entries
    blanked: list[BlankedEntry]


class UnplacedScope(NamedTuple):
    """A project or a host that could not be told, and the scope under which its records are kept."""

    name: str
    scope: str
    why: str


class ImportProblem(NamedTuple):
    """A record that cannot be taken, or not whole."""

    where: str
    why: str
    damaged: bool = True  # else it is sound, but it or a part of it is left out


Record = Statement | FilesRead | Observation | Message | ExportedOp | WithheldHistory | UnplacedScope | ImportProblem


class ImportSource(NamedTuple):
    """A file or a folder whose format is known, and what reads it."""

    format: str
    records: Callable[[], Iterator[Record]]


def make_thread(engine: str, session: str, scope: str = "", cwd: str = "") -> Thread:
    """Return the thread for imported messages. A scope that is no project's stands for its project as it is."""
    return Thread(engine, session, "", Scope(scope).project or scope, "", cwd)
