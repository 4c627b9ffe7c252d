"""Chat logs: lists of messages, the exports of ChatGPT and Claude, and plain text with a speaker before each turn."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lore.base import parse_dates, text_files
from lore.base.text import digest
from lore.core.model.conversations import ThreadEntry
from lore.transfer.formats.records import ImportProblem, Message, Record, make_thread

# The keys of JSON objects here are folded by `fold_key`. In a single message, `uuid` and `id` are its own.
_MESSAGE_SESSION_KEYS = ("conversationid", "sessionid", "session", "conversation", "threadid")
SESSION_KEYS = (*_MESSAGE_SESSION_KEYS, "uuid", "id")
_SPEAKER_KEYS = ("role", "sender", "speaker", "author", "from")
_LIST_KEYS = ("messages", "chatmessages", "conversations", "turns")
_TEXT_KEYS = ("text", "content", "message", "value", "parts")
_TIME_KEYS = ("timestamp", "createdat", "createtime", "time", "date", "ts")
_CHAT_KEYS = frozenset([*_LIST_KEYS, *_SPEAKER_KEYS, "mapping", "message"])  # a chat has one of these

_ENGINE = "chat"
# The role for each speaker's name. What has none is left out.
_ROLES = {
    **dict.fromkeys(("user", "human", "me", "you"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model", "agent", "claude", "chatgpt", "codex", "gemini"), "assistant"),
    "tool": "output",
    "function": "output",
    "system": "",
    "developer": "",
}
_NAMES = "|".join(_ROLES)
# An optional time in brackets, then a speaker as a heading or before a colon.
_TURN_START = re.compile(
    rf"(?i)(?:\[([^\]]{{6,40}})\] *)?(?:#+ *({_NAMES}) *:?$|[*_]*({_NAMES})(?: said)?[*_]* *:[*_]*)"
)
_MAX_TURN_CHARS = 1 << 20
_MAX_CONTENT_DEPTH = 4
_MAX_CODE_LINES = 200


class _Turn(NamedTuple):
    line: int
    role: str
    at: int
    text: str


def fold_key(key: str) -> str:
    """Return a key in the one spelling that createdAt, created_at and "Created At" share."""
    lowered = key.lower().replace("_", "")
    return lowered if lowered.isalnum() else re.sub(r"\W", "", lowered)


def session_for_file(path: Path) -> str:
    """Return the name of a file's conversation. Two files of one name are two conversations."""
    return f"{path.stem}-{digest(str(path))[:6]}"


def session_name(given_id: object, file_session: str) -> str:
    """Return the name of a conversation in a file. A short id, such as 1, holds only within its file."""
    if not given_id:
        return file_session
    if len(str(given_id)) >= 8:
        return str(given_id)
    return f"{file_session}-{given_id}"


def is_chat(record: Mapping[str, Any]) -> bool:
    """Return whether a record with folded keys is a conversation or a message."""
    if _CHAT_KEYS.isdisjoint(record):
        return False
    has_list = any(isinstance(record.get(key), list) for key in _LIST_KEYS)
    if has_list or isinstance(record.get("mapping"), dict):
        return True
    return _role_of(_unwrap(record)) is not None


def read_json_record(where: str, record: Mapping[str, Any], file_session: str) -> Iterator[Record]:
    """Yield the messages of a conversation, or a single message. `record` has folded keys."""
    messages = _listed_messages(record)
    if messages is None:
        session = session_name(_first_filled(record, _MESSAGE_SESSION_KEYS), file_session)
        yield from _read_message(where, _unwrap(record), session)
        return
    given_id = _first_filled(record, SESSION_KEYS) or digest(ascii(messages[:1]))[:7]
    session = session_name(given_id, file_session)
    began = _time_of(record)
    for number, message in enumerate(messages, 1):
        fields = _unwrap(_with_folded_keys(message))
        yield from _read_message(f"{where}, message {number:,}", fields, session, began)


def _listed_messages(record: Mapping[str, Any]) -> list[Any] | None:
    tree = record.get("mapping")  # ChatGPT's
    if isinstance(tree, dict):
        messages = [node["message"] for node in tree.values() if isinstance(node, dict) and node.get("message")]
        return sorted(messages, key=lambda message: _time_of(_with_folded_keys(message)))
    for key in _LIST_KEYS:
        value = record.get(key)
        if isinstance(value, list):
            return value
    return None


def _read_message(where: str, record: Mapping[str, Any], session: str, began: int = 0) -> Iterator[Record]:
    role = _role_of(record)
    if role is None:
        yield ImportProblem(where, "It does not say whether the user or the assistant spoke.")
        return
    text = _text_of(_first_filled(record, _TEXT_KEYS))
    if role and text.strip():
        entry = ThreadEntry(role, text, at=_time_of(record) or began)
        yield Message(where, make_thread(_ENGINE, session), entry)


def _with_folded_keys(record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {}
    return {fold_key(key): value for key, value in record.items()}


def _unwrap(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a record with the fields of the message inside it, if it has one."""
    if not isinstance(record.get("message"), dict):
        return record
    return {**record, **_with_folded_keys(record["message"])}


def _first_filled(record: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key)), None)


def _role_of(record: Mapping[str, Any]) -> str | None:
    """Return who spoke: None if it does not say, and empty for a speaker who is left out."""
    speaker = _first_filled(record, _SPEAKER_KEYS)
    if isinstance(speaker, dict):
        speaker = speaker.get("role")
    elif "author" in record and "role" not in record:
        return None  # a memory can have an author too
    name = str(speaker).strip().lower()
    if name == "gpt":
        return "assistant"
    return _ROLES.get(name)


def _text_of(content: object, depth: int = 0) -> str:
    if isinstance(content, str):
        return content
    if depth >= _MAX_CONTENT_DEPTH:
        return ""
    if isinstance(content, dict):
        return _text_of(_first_filled(_with_folded_keys(content), ("text", "parts")), depth + 1)
    if isinstance(content, list):
        texts = [_text_of(part, depth + 1) for part in content]
        return "\n".join(text for text in texts if text)
    return ""


def _time_of(record: Mapping[str, Any]) -> int:
    return parse_dates.recorded_or_zero(_first_filled(record, _TIME_KEYS))


def is_plain_log(head: str) -> bool:
    """Return whether a text that begins so is a chat: both sides speak, and one of them within the first lines."""
    lines = [line.strip() for line in head.split("\n")]
    starts = [_TURN_START.match(line) for line in lines if line and not line.startswith("# ")]
    roles = {_role_of_turn(start) for start in starts if start}
    return any(starts[:3]) and roles >= {"user", "assistant"}


def _role_of_turn(start: re.Match[str]) -> str:
    speaker = start[2] or start[3]
    return _ROLES[speaker.lower()]


def read_plain_log(path: Path) -> Iterator[Record]:
    thread = make_thread(_ENGINE, session_for_file(path))
    holes: list[int] = []
    with text_files.open_text(path) as file:
        for turn in _split_turns(text_files.lines_without_holes(file, _MAX_TURN_CHARS, holes)):
            where = f"{path.name}, line {turn.line:,}"
            if text_files.has_undecoded_bytes(turn.text):
                yield ImportProblem(where, text_files.MIXED_ENCODINGS)
            elif turn.role and turn.text.strip():
                yield Message(where, thread, ThreadEntry(turn.role, turn.text.strip(), at=turn.at))
    for number in holes:
        yield ImportProblem(f"{path.name}, line {number:,}", text_files.HOLE)


def _split_turns(lines: Iterator[str]) -> Iterator[_Turn]:
    """Yield each turn, a very long one in pieces. No turn begins inside a block of code."""
    first_line = 1
    role = ""
    at = 0
    turn_lines: list[str] = []
    size = 0
    code_lines_left = 0  # of a block of code, which may never be closed
    for number, line in enumerate(lines, 1):
        if line.count("```") % 2:
            code_lines_left = 0 if code_lines_left else _MAX_CODE_LINES
        elif code_lines_left:
            code_lines_left -= 1
        start = None
        if not code_lines_left or "```" in line:
            start = _TURN_START.match(line.strip())
        if start or size > _MAX_TURN_CHARS:
            yield _Turn(first_line, role, at, "".join(turn_lines))
            first_line = number
            turn_lines = []
            size = 0
        if start:
            role = _role_of_turn(start)
            at = parse_dates.recorded_or_zero(start[1])
            turn_lines.append(line.lstrip()[start.end() :])
        else:
            turn_lines.append(line)
        size += len(line)
    yield _Turn(first_line, role, at, "".join(turn_lines))
