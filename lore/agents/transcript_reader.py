"""What a reader of one agent's transcripts has to do, and what they all share."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

from lore.agents import transcript_lines
from lore.base.language.shell_commands import programs
from lore.base.parse_dates import milliseconds
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

Record = dict[str, Any]
# What reading a record of the wrong shape raises. Such a record is skipped and counted.
BAD_RECORD = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
MAX_DEPTH = 200
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
INSERTED = 1  # as the key of an entry from a reader: see `inserted`
_OPEN_CALLS = 200
_REWINDABLE_TURNS = 100


class TranscriptReader(ABC):
    """Reads one transcript, a record at a time. Between runs it remembers only `state`, which is saved as JSON.

    In `state` it sets `known` once the file is clearly of its format, and `session` and `cwd`; where they apply, also
    `engine`, `subagent`, `continues`, `project` and `headless`.
    """

    engine: ClassVar[str]
    endings: ClassVar[tuple[str, ...]] = (".jsonl", ".jsonl.zst")
    keys: ClassVar[tuple[str, ...]]  # those of a record that it looks at; the rest need not be decoded

    def __init__(self, path: Path, state: dict[str, Any]) -> None:
        self.path = path
        self.stem = path.name.partition(".jsonl")[0]
        self.state = state
        # Of the last record:
        self.offset = 0
        self.time: object = None
        self.rewound_since: int | None = None  # if it takes back the conversation's prompts from this time on
        self.command_folder = ""  # the folder of its command, if that has its own
        self.record_id = ""  # equal in its copies in other files, if it can have any

    @classmethod
    @abstractmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        """Where the transcripts are."""

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        """A name that is the same for every form of one transcript. None for a file or folder that is no transcript."""
        return path.removesuffix(".zst")

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        """As JSON Lines, however the client keeps them. Raises OSError if they cannot be had."""
        return transcript_lines.open_file(path)

    @abstractmethod
    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        """With their text whole and unscrubbed, and no time or key."""

    @staticmethod
    def split_prompt(text: str) -> list[ThreadEntry]:
        """Return the parts of a prompt that are worth keeping, each in the role of its author."""
        return [ThreadEntry("user", text)]

    def record_at(self, offset: int) -> Record:
        """Read an earlier record again. The state may hold no text, so a reader notes where the text is."""
        with self.open_records(str(self.path)) as source:
            return dict(transcript_lines.decode(source.line_at(offset)))

    def note_turn(self, name: object = None) -> None:
        """Remember when the turn of this record began, in case the person goes back to before it."""
        turns = self.state.get("turns", [])[-_REWINDABLE_TURNS:]
        if began := milliseconds(self.time):
            self.state["turns"] = [*turns, [call_number(name), began]]

    def rewind_to(self, name: object) -> None:
        """Take back the first turn that was noted under this name, if any, and all after it."""
        number = call_number(name)
        self.rewound_since = next((began for turn, began in self.state.get("turns", []) if turn == number), None)

    @property
    def cwd(self) -> str:
        """The latest; `cwd` in the state is the first."""
        return str(self.state.get("now_in", ""))

    def note_folder(self, cwd: object) -> None:
        if isinstance(cwd, str) and cwd:
            self.state["now_in"] = cwd
            self.state.setdefault("cwd", cwd)

    def open_call(self, call: object, kind: str) -> int:
        """Note what kind of call waits for its result. Returns the number that the two entries share."""
        calls, number = self.state.setdefault("calls", {}), call_number(call)
        calls[str(number)] = kind
        if len(calls) > _OPEN_CALLS:
            del calls[next(iter(calls))]
        return number

    def close_call(self, call: object) -> tuple[int, str]:
        number = call_number(call)
        return number, self.state.get("calls", {}).pop(str(number), "tool")

    def open_picker(self, call: object) -> None:
        """Note that this record asks the person questions."""
        self.state.setdefault("pickers", {})[str(call_number(call))] = self.offset

    def close_picker(self, call: object) -> Record | None:
        """Return the record that asked the questions, if this call is a picker."""
        if not self.state.get("pickers"):
            return None
        offset = self.state["pickers"].pop(str(call_number(call)), None)
        return None if offset is None else self.record_at(offset)


class DatabaseReader(TranscriptReader):
    """Its `folders` are databases, each with many conversations. The path of one is `DATABASE/ID`."""

    @classmethod
    @abstractmethod
    def conversations(cls, database: str) -> Iterable[tuple[str, int, int]]:
        """The id of each, when it last changed in milliseconds, and a number that changes whenever it grows."""


def inserted_entry(role: str, text: str) -> ThreadEntry:
    """Return an entry that is numbered apart from its record's others, so that it does not change their keys."""
    return ThreadEntry(role, text, key=INSERTED)


def slash_command_entries(name: str, arguments: str) -> Iterator[ThreadEntry]:
    """Yield a slash command as a prompt, if the person added words to it."""
    if arguments and not name.startswith("/lore:"):
        yield ThreadEntry("user", f"{name} {arguments}")


def call_number(call: object) -> int:
    return zlib.crc32(ascii(call).encode()) or 1


def require_string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def text_of(content: Any) -> str:
    """Of a string, or of a list of blocks, of which images and the like have none."""
    if isinstance(content, str):
        return content
    return "\n".join([block if isinstance(block, str) else block.get("text") or "" for block in content or ()])


def arguments_text(value: object, depth: int = 0) -> str:
    """A tool's arguments as text. A value keeps its label, by which the scrubber knows a secret."""
    if depth > MAX_DEPTH:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return "\n".join(f"{name}={arguments_text(each, depth + 1)}" for name, each in value.items())
    if isinstance(value, list):
        return " ".join(arguments_text(each, depth + 1) for each in value)
    # In quotes, the whole of it is taken for the secret, not only its first word.
    return f'"{value}"' if isinstance(value, str) and " " in value else str(value)


def exit_status(code: object) -> int | None:
    found = re.fullmatch(r"\s*(-?\d{1,10})(?:\.0+)?\s*", str(code)[:40])
    return int(found[1]) if found else None


def kind_of_command(command: str) -> str:
    """`own` for a call of lore, `mixed` if it has one in it, else `command`. lore must not index its own answers."""
    own = [each for each in programs(command) if each.name == "lore"] if "lore" in command else []
    if not own:
        return "command"
    others = (
        each for each in programs(command) if each not in own and each.name != "cd" and each.separator_before != "|"
    )
    return "mixed" if any(others) else "own"


def edit_text(added: str, removed: str) -> str:
    return added if added.strip() or not removed else f"(removed) {removed}"


def result_entries(
    kind: str, call: int, text: str, *, failed: bool, status: int | None = None
) -> Iterator[ThreadEntry]:
    """What is worth keeping of a call's result. A file that was read is not copied, and an edit needs no receipt."""
    if kind != "own" and (failed or kind not in ("read", "edit")):
        yield ThreadEntry("error" if failed else "output", "" if kind == "mixed" else text, call=call, status=status)


def command_entries(
    text: str, call: int, output: str, *, failed: bool, status: int | None = None
) -> Iterator[ThreadEntry]:
    """A command that was recorded together with its result."""
    if (kind := kind_of_command(text)) != "own":
        yield ThreadEntry("command", text, call=call)
        yield from result_entries(kind, call, output, failed=failed, status=status)
