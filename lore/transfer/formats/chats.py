"""Chat logs: lists of messages, the exports of ChatGPT and Claude, and plain text with a speaker before each turn."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lore.base import text_files
from lore.base.text import digest
from lore.core.model.conversations import Entry
from lore.transfer.formats.records import Message, Record, Trouble, conversation

SESSION = ("conversationid", "sessionid", "session", "conversation", "threadid", "uuid", "id")
_ENGINE = "chat"
_SPEAKERS = {
    **dict.fromkeys(("user", "human", "me", "you"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model", "agent", "claude", "chatgpt", "codex", "gemini"), "assistant"),
    "tool": "output",
    "function": "output",
    "system": "",
    "developer": "",
}
_ROLE = ("role", "sender", "speaker", "author", "from")
_LISTS = ("messages", "chatmessages", "conversations", "turns")
_NAMES = "|".join(_SPEAKERS)
_TURN = re.compile(rf"(?i)(?:\[([^\]]{{6,40}})\] *)?(?:#+ *({_NAMES}) *:?$|[*_]*({_NAMES})(?: said)?[*_]* *:[*_]*)")
_MAX_TURN = 1 << 20
_MAX_CODE_LINES = 200


def name_for(path: Path) -> str:
    """Two files of one name are two conversations."""
    return f"{path.stem}-{digest(str(path))[:6]}"


def named(given: object, file: str) -> str:
    """A short id, such as 1, holds only within its file."""
    return file if not given else str(given) if len(str(given)) >= 8 else f"{file}-{given}"


def is_chat(record: Mapping[str, Any]) -> bool:
    has_list = any(isinstance(record.get(each), list) for each in _LISTS) or isinstance(record.get("mapping"), dict)
    return has_list or _speaker(_unwrapped(record)) is not None


def from_json(where: str, record: Mapping[str, Any], session: str) -> Iterator[Record]:
    """`record` has folded keys."""
    listed = next((record[each] for each in _LISTS if isinstance(record.get(each), list)), None)
    if isinstance(tree := record.get("mapping"), dict):
        nodes = [node["message"] for node in tree.values() if isinstance(node, dict) and node.get("message")]
        listed = sorted(nodes, key=lambda each: _time(_lowered(each)))
    if listed is None:
        yield from _message(where, _unwrapped(record), named(_pick(record, SESSION[:5]), session))
        return
    name = named(_pick(record, SESSION) or digest(ascii(listed[:1]))[:7], session)
    for number, each in enumerate(listed, 1):
        yield from _message(f"{where}, message {number:,}", _unwrapped(_lowered(each)), name, _time(record))


def _message(where: str, record: Mapping[str, Any], session: str, began: int = 0) -> Iterator[Record]:
    if (role := _speaker(record)) is None:
        yield Trouble(where, "It does not say whether the user or the assistant spoke.")
    elif role and (text := _text(_pick(record, ("text", "content", "message", "value", "parts")))).strip():
        yield Message(where, conversation(_ENGINE, session), Entry(role, text, at=_time(record) or began))


def _lowered(record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {}
    return {re.sub(r"[\W_]", "", name.lower()): value for name, value in record.items()}


def _unwrapped(record: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**record, **_lowered(record["message"])} if isinstance(record.get("message"), dict) else record


def _pick(record: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((record[name] for name in names if record.get(name)), None)


def _speaker(record: Mapping[str, Any]) -> str | None:
    given = _pick(record, _ROLE)
    if "author" in record and "role" not in record and not isinstance(given, dict):
        return None  # a memory can have an author too
    name = str(given.get("role") if isinstance(given, dict) else given).strip().lower()
    return _SPEAKERS.get("assistant" if name == "gpt" else name)


def _text(content: object, depth: int = 0) -> str:
    if isinstance(content, dict) and depth < 4:
        return _text(_pick(_lowered(content), ("text", "parts")), depth + 1)
    if isinstance(content, list) and depth < 4:
        return "\n".join(filter(None, (_text(each, depth + 1) for each in content)))
    return content if isinstance(content, str) else ""


def _time(record: Mapping[str, Any]) -> int:
    return text_files.date_or_none(_pick(record, ("timestamp", "createdat", "createtime", "time", "date", "ts")))


def is_plain_log(head: str) -> bool:
    """Both sides speak, and one of them first."""
    lines = [each for each in map(str.strip, head.split("\n")) if each and not each.startswith("# ")]
    turns = [_TURN.match(each) for each in lines]
    return any(turns[:3]) and {_role(each) for each in turns if each} >= {"user", "assistant"}


def _role(turn: re.Match[str]) -> str:
    return _SPEAKERS[(turn[2] or turn[3]).lower()]


def from_text(path: Path) -> Iterator[Record]:
    thread = conversation(_ENGINE, name_for(path))
    holes: list[int] = []
    with text_files.opened(path) as file:
        for number, role, at, text in _turns(text_files.without_holes(file, _MAX_TURN, holes)):
            where = f"{path.name}, line {number:,}"
            if text_files.is_mixed(text):
                yield Trouble(where, text_files.MIXED)
            elif role and text.strip():
                yield Message(where, thread, Entry(role, text.strip(), at=at))
    for number in holes:
        yield Trouble(f"{path.name}, line {number:,}", text_files.HOLE)


def _turns(lines: Iterator[str]) -> Iterator[tuple[int, str, int, str]]:
    start, role, at, said, size = 1, "", 0, list[str](), 0
    fenced = 0  # lines left of a block of code, which may never be closed
    for number, line in enumerate(lines, 1):
        fenced = (0 if fenced else _MAX_CODE_LINES) if line.count("```") % 2 else max(fenced - 1, 0)
        turn = None if fenced and "```" not in line else _TURN.match(line.strip())
        if turn or size > _MAX_TURN:
            yield start, role, at, "".join(said)
            start, said, size = number, [], 0
        if turn:
            role, at = _role(turn), text_files.date_or_none(turn[1])
        said.append(line.lstrip()[turn.end() :] if turn else line)
        size += len(line)
    yield start, role, at, "".join(said)
