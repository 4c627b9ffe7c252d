"""Memory for Gemini CLI. No event says that it has compressed or rewound a history, so each prompt looks there."""

from __future__ import annotations

import json
import time

from lore.hook import read_history
from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    import mmap

    from lore.hook.sent_state import Seen
    from lore.memory.snapshot import Memory

_WRAPPER = "<hook_context>"
_OPENING, _CLOSING = "&lt;lore-memory", "&lt;/lore-memory&gt;"
_SIGNS = (_OPENING.encode(), b'"$rewindTo"', b'"removeIds"')


def on_prompt(path: object, memory: Memory, overflow: int, seen: Seen, *, refresh: bool) -> str:
    try:
        told = _told(path, memory)
    except read_history.UNREADABLE:
        told = seen.load()
    if told is None:
        seen.forget_beliefs()
        text = "\n".join(text for text, _ in snapshot.parts(memory, overflow))
    else:
        text = snapshot.changes(told, memory, time.time_ns() // 1_000_000, limited=False)[0] if refresh else ""
    if text:
        seen.save(memory)
    return text


def _told(path: object, memory: Memory) -> Memory | None:
    """None if no block of ours is left in the history."""
    with read_history.mapped(path) as data:
        contexts = _contexts(data)
    told: Memory | None = None
    for block in (piece.partition(_CLOSING)[0] for text in contexts for piece in text.split(_OPENING)[1:]):
        told = snapshot.absorb(told or {}, snapshot.OPENING + block)
    # The client escapes a hook's text in a way that cannot be undone, so facts are matched in their escaped form.
    facts = {text.replace("<", "&lt;").replace(">", "&gt;"): text for texts in memory.values() for text in texts}
    return told and {heading: [facts.get(text, text) for text in texts] for heading, texts in told.items()}


def _contexts(data: mmap.mmap) -> list[str]:
    """What hooks added to the prompts that are still in the history."""
    live: dict[str, tuple[int, list[str]]] = {}
    for start, end in sorted({line for sign in _SIGNS for line in _lines(data, sign)}):
        record = json.loads(data[start:end])
        if "$rewindTo" in record:
            cut = data.find(b'\n{"id":' + json.dumps(record["$rewindTo"]).encode())
            live = {name: each for name, each in live.items() if each[0] <= cut}
        elif "$patch" in record:
            live = {name: each for name, each in live.items() if name not in record["$patch"].get("removeIds", ())}
        elif record.get("type") == "user" and isinstance(record["content"], list):
            texts = [part.get("text", "") for part in record["content"]]
            live[record["id"]] = start, [text for text in texts if text.startswith(_WRAPPER)]
    return [text for _, texts in live.values() for text in texts]


def _lines(data: mmap.mmap, sign: bytes) -> list[tuple[int, int]]:
    lines, end = [], 0
    while (found := data.find(sign, end)) >= 0 and (end := data.find(b"\n", found)) >= 0:
        lines.append((data.rfind(b"\n", 0, found) + 1, end))
    return lines
