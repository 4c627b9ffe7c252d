"""The base of every agent's transcript reader, and the functions that the readers share."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

from lore.agents import transcript_lines
from lore.agents.description import RULES_CLOSING, RULES_OPENING
from lore.base.parse_dates import milliseconds
from lore.base.settings import Settings
from lore.core.model.conversations import ThreadEntry

Record = dict[str, Any]
# What reading a record of the wrong shape raises. Such a record is skipped and counted.
BAD_RECORD = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
MAX_DEPTH = 200
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
INSERTED = 1  # as the key of an entry from a reader: see `inserted_entry`
_MAX_OPEN_CALLS = 200
_MAX_REWINDABLE_TURNS = 100
_PATCHED_FILE = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n"


class TranscriptReader(ABC):
    """A reader of one transcript, a record at a time. Between runs it remembers only `state`, which is saved as JSON.

    In `state` it sets `known` once the file is clearly of its format, and `session` and `cwd`; where they apply, also
    `engine`, `subagent`, `continues`, `project` and `headless`.

    The kind of a tool call says what is kept of it: `command`, `read`, `edit` or `tool`; `own` for a call of lore, and
    `mixed` for a command that has one in it.
    """

    engine: ClassVar[str]
    endings: ClassVar[tuple[str, ...]] = (".jsonl", ".jsonl.zst")
    keys: ClassVar[tuple[str, ...]]  # those of a record that it looks at; the rest need not be decoded
    path_in_project: ClassVar[tuple[str, ...]] = ()  # of the file or folder that it reads inside each project, if any
    # The folder, beside the first of `folders`, in which the client has a file for each conversation that is open.
    open_conversations_folder: ClassVar[str] = ""

    def __init__(self, path: Path, state: dict[str, Any]) -> None:
        self.path = path
        self.stem = path.name.partition(".jsonl")[0]
        self.state = state
        # Of the last record:
        self.offset = 0
        self.time: object = None
        self.rewound_since: int | None = None  # if it takes back the conversation's prompts from this time on
        self.command_folder = ""  # where its command ran, if that has a folder of its own
        self.record_id = ""  # equal in its copies in other files, if it can have any

    @classmethod
    @abstractmethod
    def folders(cls, settings: Settings, env: Mapping[str, str]) -> list[Path]:
        """Return the folders that hold the transcripts."""

    @classmethod
    def open_conversations(cls, folder: str) -> Iterable[str]:
        """Return the ids of the open conversations, given `open_conversations_folder`. Raises OSError."""
        return ()

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        """Return a name that is the same for every form of one transcript, or None for a path that leads to none."""
        return path.removesuffix(".zst")

    @classmethod
    def preference(cls, path: str) -> int:
        """Return a number that is highest for the best of one transcript's forms."""
        return int(path.endswith(".jsonl"))

    @classmethod
    def open_records(cls, path: str) -> AbstractContextManager[transcript_lines.TranscriptLines]:
        """Open the records as JSON Lines, however the client keeps them. Raises OSError if they cannot be had."""
        return transcript_lines.open_file(path)

    @abstractmethod
    def entries(self, record: Record) -> Iterator[ThreadEntry]:
        """Yield a record's entries, with their text whole and unscrubbed, and no time or key."""

    @staticmethod
    def split_prompt(text: str) -> list[ThreadEntry]:
        """Return the parts of a prompt that are worth keeping, each in the role of its author."""
        return [ThreadEntry("user", text)]

    def record_at(self, offset: int) -> Record:
        """Read an earlier record again. The state may hold no text, so a reader notes where the text is."""
        with self.open_records(str(self.path)) as lines:
            return dict(transcript_lines.decode(lines.line_at(offset)))

    def note_turn(self, name: object = None) -> None:
        """Remember when the turn of this record began, in case the person goes back to before it."""
        began = milliseconds(self.time)
        if began:
            earlier_turns = self.state.get("turns", [])[-_MAX_REWINDABLE_TURNS:]
            self.state["turns"] = [*earlier_turns, [call_number(name), began]]

    def rewind_to(self, name: object) -> None:
        """Take back the first turn that was noted under this name, if any, and all after it."""
        number = call_number(name)
        self.rewound_since = next((began for turn, began in self.state.get("turns", []) if turn == number), None)

    @property
    def cwd(self) -> str:
        """The conversation's latest folder. `cwd` in the state is its first."""
        return str(self.state.get("now_in", ""))

    def note_folder(self, cwd: object) -> None:
        """Note that the conversation is now in this folder, if a record names one."""
        if isinstance(cwd, str) and cwd:
            self.state["now_in"] = cwd
            self.state.setdefault("cwd", cwd)

    def open_call(self, call_id: object, kind: str) -> int:
        """Note what kind of call waits for its result. Return the number that the two entries share."""
        calls = self.state.setdefault("calls", {})
        number = call_number(call_id)
        calls[str(number)] = kind
        if len(calls) > _MAX_OPEN_CALLS:
            oldest = next(iter(calls))
            del calls[oldest]
        return number

    def close_call(self, call_id: object) -> tuple[int, str]:
        """Return the number and the kind of the call whose result has come."""
        number = call_number(call_id)
        return number, self.state.get("calls", {}).pop(str(number), "tool")

    def open_picker(self, call_id: object) -> None:
        """Note that this record asks the person questions."""
        self.state.setdefault("pickers", {})[str(call_number(call_id))] = self.offset

    def close_picker(self, call_id: object) -> Record | None:
        """Return the record that asked the questions, if this call is a picker."""
        if not self.state.get("pickers"):
            return None
        offset = self.state["pickers"].pop(str(call_number(call_id)), None)
        if offset is None:
            return None
        return self.record_at(offset)


class DatabaseReader(TranscriptReader):
    """A reader whose `folders` are databases, each with many conversations. The path of one is `DATABASE/ID`."""

    @classmethod
    @abstractmethod
    def conversations(cls, database: str) -> Iterable[tuple[str, int, int]]:
        """Return the id of each, when it last changed in milliseconds, and a number that changes whenever it grows."""


def call_number(call_id: object) -> int:
    """Return a small number, never 0, that stands for the id of a call or of anything else."""
    return zlib.crc32(ascii(call_id).encode()) or 1


def require_string(value: object) -> str:
    """Return the value. If it is no string, its record is a bad one."""
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def text_of(content: Any) -> str:
    """Return the text of a string, or of a list of blocks, of which images and the like have none."""
    if isinstance(content, str):
        return content
    return "\n".join([block if isinstance(block, str) else block.get("text") or "" for block in content or ()])


def block_texts(content: Any) -> list[str]:
    """Return the text of each block. A string is one block."""
    if isinstance(content, str):
        return [content]
    return [text_of([block]) for block in content]


def text_in_tag(text: str, tag: str) -> str:
    """Return what stands between the first <tag> and its </tag>."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def split_at_blocks(text: str, opening: str, closing: str) -> Iterator[tuple[str, str]]:
    """Yield each stretch outside the blocks that these mark, with the block after it. An unclosed one is no block."""
    position = 0
    while True:
        start = text.find(opening, position)
        end = text.find(closing, start + len(opening))
        if start < 0 or end < 0:
            yield text[position:], ""
            return
        yield text[position:start], text[start + len(opening) : end]
        position = end + len(closing)


def without_blocks(text: str, opening: str, closing: str) -> str:
    return "".join(outside for outside, _ in split_at_blocks(text, opening, closing))


def arguments_text(value: object, depth: int = 0) -> str:
    """Return a tool's arguments as text. A value keeps its label, by which the scrubber knows a secret."""
    if depth > MAX_DEPTH:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return "\n".join(f"{name}={arguments_text(member, depth + 1)}" for name, member in value.items())
    if isinstance(value, list):
        return " ".join(arguments_text(element, depth + 1) for element in value)
    if isinstance(value, str) and " " in value:
        return f'"{value}"'  # in quotes, the whole of it is taken for the secret, not only its first word
    return str(value)


def edit_text(added: str, removed: str) -> str:
    """Return the text that stands for an edit: what it added or, if that is nothing, what it removed."""
    if added.strip() or not removed:
        return added
    return f"(removed) {removed}"


def patch_entries(patch: str, number: int) -> Iterator[ThreadEntry]:
    """Yield an edit for each file in a patch."""
    sections = re.split(_PATCHED_FILE, patch)
    for file, diff in zip(sections[1::2], sections[2::2], strict=True):
        added = "\n".join(re.findall(r"(?m)^\+(.*)", diff))
        removed = "\n".join(re.findall(r"(?m)^-(.*)", diff))
        yield ThreadEntry("edit", edit_text(added, removed), file.strip(), number)


def exit_status(code: object) -> int | None:
    """Return an exit status that a client recorded as a number or as text, or None if it is neither."""
    match = re.fullmatch(r"\s*(-?\d{1,10})(?:\.0+)?\s*", str(code)[:40])
    return int(match[1]) if match else None


def kind_of_command(command: str) -> str:
    """Return `own` for a call of lore, `mixed` for a command that has one in it, and else `command`.

    lore must not index its own answers.
    """
    if "lore" not in command:
        return "command"
    from lore.base.language import shell_commands  # here, since every search loads a reader

    all_programs = list(shell_commands.programs(command))
    if not any(program.name == "lore" for program in all_programs):
        return "command"
    for program in all_programs:
        if program.name not in ("lore", "cd") and program.separator_before != "|":
            return "mixed"
    return "own"


def inserted_entry(role: str, text: str) -> ThreadEntry:
    """Return an entry that is numbered apart from its record's others, so that it does not change their keys."""
    return ThreadEntry(role, text, key=INSERTED)


def slash_command_entries(name: str, arguments: str) -> Iterator[ThreadEntry]:
    """Yield a slash command as a prompt, if the person added words to it."""
    if arguments and not name.startswith("/lore:"):
        yield ThreadEntry("user", f"{name} {arguments}")


def result_entries(
    kind: str, call: int, text: str, *, failed: bool, status: int | None = None
) -> Iterator[ThreadEntry]:
    """Yield what is worth keeping of a call's result. A file that was read is not copied, nor an edit's receipt."""
    if kind == "own" or (kind in ("read", "edit") and not failed):
        return
    if kind == "mixed":
        text = ""
    yield ThreadEntry("error" if failed else "output", without_rules(text), call=call, status=status)


def without_rules(text: str) -> str:
    """Return a text less the facts that lore's hook put into it, at a tool call or at the end of a turn."""
    if RULES_OPENING not in text:
        return text
    kept, *after_openings = text.split(RULES_OPENING)
    for piece in after_openings:
        _, closing, after_block = piece.partition(RULES_CLOSING)
        kept += after_block if closing else RULES_OPENING + piece
    return kept.rstrip()


def command_entries(
    command: str, call: int, output: str, *, failed: bool, status: int | None = None
) -> Iterator[ThreadEntry]:
    """Yield the entries of a command that was recorded together with its result."""
    kind = kind_of_command(command)
    if kind != "own":
        yield ThreadEntry("command", command, call=call)
        yield from result_entries(kind, call, output, failed=failed, status=status)
