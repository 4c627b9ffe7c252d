"""Giving a conversation the memory in force: whole, once, and afterwards only what changed."""

from __future__ import annotations

import os
import sqlite3
import time

from lore.base import files
from lore.core.scopes_and_caps import Place
from lore.core.store import damage_notices, facts_in_force
from lore.hook import folder_cache, start_notices
from lore.hook.sent_state import Seen
from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lore.hook.read_history import History
    from lore.memory.snapshot import Memory

_INDEX_EVERY = 120  # seconds


def deliver(event: dict[str, Any], engine: str, part: int | None, env: dict[str, str]) -> tuple[str, str]:
    """Context for the model, and one line for the person. Without `part`, one handler carries everything."""
    root, name = files.store_root(env), event["hook_event_name"]
    tells = name == "SessionStart" and part in (None, 1)
    seen = Seen(root, str(event.get("agent_id") or event.get("session_id") or ""))
    if event.get("source") in ("compact", "clear"):
        # First, so that if loading fails the next prompt knows that this history has no memory.
        seen.forget(part)
        seen.forget_beliefs()
    settings, memory, overflow, notices = _load(root, event["cwd"], env, engine, tells=tells)
    if tells and settings["graph"] and event.get("source") == "fork":
        seen.note_fork()
    indexes = settings["index"] and _is_recorded(event, engine)
    if (every := settings["sync"].get("every", indexes and _INDEX_EVERY)) and (tells or name == "UserPromptSubmit"):
        from lore.base import wake_worker

        if (tells and "every" in settings["sync"]) or wake_worker.is_due(root, every):
            wake_worker.wake(root, env)
    if not settings["inject"]:
        text, remark = "", ""
    elif engine == "opencode":
        # Its plugin keeps the latest text in the system prompt, so there is no history to reckon with.
        parts = snapshot.parts(memory, overflow) if tells or settings["refresh"] else []
        text, remark = "\n".join(text for text, _ in parts), ""
    elif engine == "gemini" and name != "UserPromptSubmit":
        # Headless, it puts a start's context in front of the prompt, and a resume then drops both.
        text, remark = "", ""
    elif name == "UserPromptSubmit":
        if engine == "gemini":
            from lore.hook import delivery_with_prompt

            text = delivery_with_prompt.on_prompt(
                event.get("transcript_path"), memory, overflow, seen, refresh=settings["refresh"]
            )
        else:
            text = _on_prompt(event, engine, memory, seen, refresh=settings["refresh"])
        return _with_beliefs(text, event, engine, root, settings, seen) if settings["graph"] else (text, "")
    else:
        text, remark = _on_start(event, engine, part, memory, overflow, seen)
    if not tells:
        return text, ""
    seen.prune()
    problem = "git could not say which project this is; run `lore doctor`." if settings["problem"] else ""
    return text, " ".join(filter(None, (*notices, *start_notices.on_settings(settings), remark, problem)))


def note_end(event: dict[str, Any], engine: str, env: dict[str, str]) -> None:
    """Ask for a review of what has been said. The client allows about a second for this."""
    from lore.base import wake_worker

    root, session = files.store_root(env), str(event.get("session_id") or "")[:200]
    if (
        _is_recorded(event, engine)
        and event["hook_event_name"] in folder_cache.lookup(root, event["cwd"], env)["review_at"]
    ):
        files.write_cache(files.cache_for(root, files.ENDED, session), session)
        wake_worker.wake(root, env)


def _is_recorded(event: dict[str, Any], engine: str) -> bool:
    return engine == "opencode" or bool(event.get("transcript_path"))


def _with_beliefs(
    text: str, event: dict[str, Any], engine: str, root: str, settings: dict[str, Any], seen: Seen
) -> tuple[str, str]:
    from lore.hook import belief_hints

    try:
        block = belief_hints.for_prompt(
            event, engine, root, settings, seen, snapshot.PART_UNITS - snapshot.units(text) - 1
        )
    except sqlite3.Error as error:  # the change of memory is noted as sent, so it has to go
        files.note_failure(os.path.join(root, files.HOOK_FAILURE), f"Beliefs could not be read: {error}.")
        return text, "Beliefs could not be read; run `lore doctor`."
    return "\n".join(filter(None, (text, block))), ""


def _load(
    root: str, cwd: str, env: dict[str, str], engine: str, *, tells: bool
) -> tuple[dict[str, Any], Memory, int, list[str]]:
    settings = folder_cache.lookup(root, cwd, env)
    path = os.path.join(root, facts_in_force.FILE)
    try:
        os.stat(path)
    except FileNotFoundError:
        damage_notices.refuse_missing_store(root)
        return (
            settings,
            {},
            0,
            [start_notices.lost(None, root, {}), start_notices.failing(settings["sync"].get("trouble"))],
        )
    db, version = facts_in_force.connect(path, patience=facts_in_force.HOOK_PATIENCE)
    try:
        if version != facts_in_force.VERSION:
            settings = folder_cache.lookup(root, cwd, env, fresh=True)  # migrates the store, or refuses it
        now = int(time.time() * 1000)
        db.execute("BEGIN")
        spaces = facts_in_force.spaces(db, Place(settings["project"], settings["host"], settings["caps"]))
        memory, overflow = snapshot.read(db, spaces, now, count_to=start_notices.COUNT_TO)
        notices = start_notices.at_start(db, spaces, settings["sync"], overflow, now, engine) if tells else []
        if tells:
            notices.insert(0, start_notices.lost(db, root, spaces))
        return settings, memory, overflow, notices
    finally:
        db.close()


def _on_start(
    event: dict[str, Any], engine: str, part: int | None, memory: Memory, overflow: int, seen: Seen
) -> tuple[str, str]:
    # A Claude subagent starts from nothing, although its event names the parent's transcript.
    if event.get("source") in ("resume", "fork") or (engine == "codex" and "agent_id" in event):
        from lore.hook import read_history

        history = read_history.History(engine, event.get("transcript_path"))
        if history.memory is not None:
            if part not in (None, 1):
                return "", ""
            # No other hook can block a start, and Claude writes its context only after the next prompt's hooks.
            mark, _ = read_history.advance(engine, event["transcript_path"], read_history.NOWHERE, expecting=False)
            seen.watch(mark, expecting=False)
            return _send_changes(engine, history.memory, memory, seen), ""
        if engine == "codex" and history.compacted and "agent_id" not in event:
            # Codex fires `resume` and then `compact` for one prompt, and the second will send everything.
            seen.forget(part)
            return "", ""
        if not history.readable:
            # A Claude fork has no transcript yet, so look later. The client drops text that the history already has.
            seen.watch(read_history.NOWHERE, expecting=False)
    parts = snapshot.parts(memory, overflow, most=snapshot.PARTS if engine == "claude" and part else None)
    if part is None:
        seen.save(memory)
        cut = engine == "claude" and len(parts) > 1
        remark = "Memory is too large for one hook; run `lore setup`." if cut else ""
        return "\n".join(text for text, _ in parts), remark
    text, page = parts[part - 1] if part <= len(parts) else ("", None)
    seen.save_part(part, page)
    missing = sum(map(len, memory.values())) - sum(len(texts) for _, each in parts for texts in each.values())
    if missing:
        seen.owe_more(True)
    remark = f"The caps are too large to deliver at once: {missing} facts follow with later prompts."
    return text, remark if missing else ""


def _on_prompt(event: dict[str, Any], engine: str, memory: Memory, seen: Seen, *, refresh: bool) -> str:
    known, watched = seen.load(), seen.watched()
    if (known == memory and watched is None) or not (refresh or known is None or seen.is_owed_more()):
        return ""
    from lore.hook import read_history

    # A change can fail to arrive, or be rewound, so from the first one on the transcript has the last word.
    path = None if engine == "claude" and "agent_id" in event else event.get("transcript_path")
    before, expecting = watched or (read_history.NOWHERE, False)
    mark, went_on = read_history.advance(engine, path, before, expecting=expecting)
    told, retrying = known, False
    if known is None or (watched and not went_on):
        could_hold_block = mark != before and (expecting or before != read_history.NOWHERE)
        told = _as_recorded(read_history.History(engine, path), known, could_hold_block)
        # That is tried once, in case lore merely cannot see its blocks in this transcript.
        retrying = told is None and known is not None
    text = "" if told == known == memory else _send_changes(engine, told or {}, memory, seen)
    if (text or watched) and not seen.watch(mark, expecting=bool(text) and not retrying) and text:
        # Nothing can be recorded. Without the transcript, the same text would go out with every prompt.
        history = read_history.History(engine, path)
        return "" if history.memory is None else _send_changes(engine, history.memory, memory, seen)
    return text


def _as_recorded(history: History, known: Memory | None, could_hold_block: bool) -> Memory | None:
    """What a conversation was told, going by its transcript. None if its only block is gone."""
    if history.memory is not None:
        return history.memory
    return None if could_hold_block and history.readable and not history.compacted else known


def _send_changes(engine: str, known: Memory, memory: Memory, seen: Seen) -> str:
    text, complete = snapshot.changes(known, memory, time.time_ns() // 1_000_000, limited=engine == "claude")
    seen.save(memory if complete else snapshot.absorb(known, text))
    seen.owe_more(not complete)
    return text
