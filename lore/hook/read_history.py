"""Reading from a client's transcript which memory its history really holds."""

from __future__ import annotations

import mmap
import os

from lore.base import fast_json
from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from lore.memory.snapshot import Memory

# Inside a JSON string a quote is escaped, so no prompt or tool output can contain these.
_COMPACTION = {"claude": b'"subtype":"compact_boundary"', "codex": b'"type":"compacted"'}
_INJECTION = {"claude": b'"type":"hook_additional_context"', "codex": b'["hooks.additional_context"]'}
_LINKED = b'{"parentUuid":'  # how each of Claude's conversation records begins
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)
_MAX_FORKS = 20
NOWHERE = -1


class History:
    """`memory` is None if no block of ours is in it."""

    def __init__(self, engine: str, path: object) -> None:
        self.memory: Memory | None = None
        self.beliefs: list[str] = []  # the ids of those that it was given
        self.compacted = False
        self.readable = True
        try:
            self._read(engine, path, None, _MAX_FORKS)
        except UNREADABLE:
            self.memory, self.readable = None, False

    def _read(self, engine: str, path: object, end: int | None, forks: int) -> None:
        with mapped(path) as data:
            end = min(end or len(data), len(data))
            floor = data.rfind(_COMPACTION[engine], 0, end)
            if floor >= 0:
                self.compacted = True
            elif engine == "codex" and forks:
                self._read_parent(str(path), fast_json.loads(data.readline())["payload"].get("history_base"), forks)
            for text in _blocks(engine, data, floor, end, (snapshot.OPENING, snapshot.BELIEFS)):
                if text.startswith(snapshot.OPENING):
                    self.memory = snapshot.absorb(self.memory or {}, text)
                self.beliefs += [
                    line[3:11] for line in text.partition(snapshot.BELIEFS)[2].split("\n") if line[:3] == "- ["
                ]

    def _read_parent(self, path: str, base: Any, forks: int) -> None:
        """A Codex fork copies nothing: it names its parent, and how much of it."""
        if base:
            import glob

            sessions = os.path.abspath(os.path.join(path, *[os.pardir] * 4))
            name = f"rollout-*-{glob.escape(base['thread_id'])}.jsonl"
            parent = glob.glob(os.path.join(glob.escape(sessions), "*", "*", "*", name))[0]
            self._read("codex", parent, base.get("end_byte_offset"), forks - 1)


def advance(engine: str, path: object, mark: int, *, expecting: bool) -> tuple[int, bool]:
    """Where the transcript now ends, and whether it has simply gone on from `mark`, reading no further back.

    It has not if it was rewound or, when `expecting` a block of ours, if another hook blocked the prompt that bore it.
    """
    try:
        with mapped(path) as data:
            if engine == "claude":
                tip = _tip(data, len(data))
                went_on = mark != NOWHERE and min(_ancestry(data, tip, mark), default=NOWHERE) == mark
            else:
                tip, went_on = data.rfind(b"\n", 0, len(data) - 1) + 1, mark != NOWHERE
            return tip, went_on and (not expecting or any(_blocks(engine, data, mark, len(data))))
    except UNREADABLE:
        return NOWHERE, False


def mapped(path: object) -> mmap.mmap:
    if not isinstance(path, str) or not os.path.isfile(path):
        raise FileNotFoundError(path)
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _blocks(
    engine: str, data: mmap.mmap, floor: int, end: int, openings: tuple[str, ...] = (snapshot.OPENING,)
) -> Iterator[str]:
    """Our blocks in the records that begin after `floor`, but not those that a rewind left behind."""
    live = set(_ancestry(data, _tip(data, end), floor)) if engine == "claude" else set()
    position = max(floor, 0)
    while (found := data.find(_INJECTION[engine], position, end)) >= 0 and (position := data.find(b"\n", found)) >= 0:
        start = data.rfind(b"\n", 0, found) + 1
        if start > floor and (start in live or not live or (start < min(live) and not _is_root(data, min(live)))):
            yield from (text for text in _injected(fast_json.loads(data[start:position])) if text.startswith(openings))


def _injected(record: Any) -> list[str]:
    if record.get("type") == "attachment":
        return list(record["attachment"].get("content", []))
    if record.get("type") == "response_item" and record["payload"].get("role") == "developer":
        return [each.get("text", "") for each in record["payload"]["content"]]
    return []


def _tip(data: mmap.mmap, end: int) -> int:
    """Where Claude's last conversation record begins."""
    found = data.rfind(b"\n" + _LINKED, 0, end)
    return found + 1 if found >= 0 else 0 if data[: len(_LINKED)] == _LINKED else NOWHERE


def _is_root(data: mmap.mmap, start: int) -> bool:
    return data[start + len(_LINKED) : start + len(_LINKED) + 1] != b'"'


def _ancestry(data: mmap.mmap, start: int, floor: int) -> Iterator[int]:
    """Where a record and each of its ancestors begin, back to the first at or before `floor`."""
    while start != NOWHERE:
        yield start
        if start <= floor or _is_root(data, start):
            return
        value = start + len(_LINKED)
        name = b'"uuid":' + data[value : data.find(b'"', value + 1) + 1]
        while (found := data.rfind(name, 0, start)) >= 0:
            start = data.rfind(b"\n", 0, found) + 1
            if data[start : start + len(_LINKED)] == _LINKED:
                break
        else:
            return
