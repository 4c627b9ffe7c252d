"""Giving a conversation the memory in force: whole, once, and afterwards only what changed.

Light: every prompt runs this. What only a start or a change of memory needs is imported where it is used.
"""

from __future__ import annotations

import os
import time

from lore.agents.description import IN_SYSTEM_PROMPT, WITH_PROMPT
from lore.base import files
from lore.core.caps_and_overflow import Location
from lore.core.store import facts_in_force
from lore.hook import folder_cache, known_from_files
from lore.hook.sent_state import SentState
from lore.memory import snapshot
from lore.memory.due_facts import DueFacts

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

    from lore.hook.folder_settings import FolderSettings
    from lore.hook.hook_call import HookCall
    from lore.memory.snapshot import Memory

_INDEX_EVERY = 120  # seconds
_MAX_COUNTED = 1000  # of the facts over a cap, and of the proposals that wait
_MAX_SESSION_ID = 200


class LoadedMemory:
    """What the store has for one folder."""

    def __init__(self, settings: FolderSettings) -> None:
        self.settings = settings
        self.memory: Memory = {}
        self.overflow = 0  # how many facts are over a cap
        self.has_path_facts = False  # in any scope of the store
        self.awaits_first_sync = settings["sync"].get("is_paired", False)  # until the store says otherwise
        self.notices: list[str] = []  # for the person. Only the handler that shows them has any.


def deliver(call: HookCall) -> tuple[str, str]:
    """Return the context for the model, and one line for the person. Either may be empty."""
    sent = SentState(call.root, call.conversation)
    if call.source in ("compact", "clear"):
        # First, so that if loading fails the next prompt knows that this history has no memory.
        sent.forget_part(None if call.is_only_handler else call.part)
        sent.forget_beliefs()
        if call.is_first_part:
            sent.forget_paths()
            sent.forget_pinned()
    try:
        loaded = _load(call)
    except Exception:
        if not call.is_prompt:
            sent.forget_pinned()  # the client has dropped the last start's text
        raise
    _wake_worker_if_due(call, loaded.settings)
    if call.is_prompt:
        context, message = _deliver_at_prompt(call, loaded, sent)
    else:
        context, message = _deliver_at_start(call, loaded, sent)
        if call.part == 1:
            from lore.core.store import small_memory

            small_memory.measure_if_unknown(call.root)
    return _with_path_facts(context, call, loaded, sent), message


def request_review(call: HookCall) -> None:
    """Ask the worker to review what has been said. The client allows about a second for this."""
    from lore.base import wake_worker

    if not call.is_recorded:
        return
    settings = folder_cache.lookup(call.root, call.folder, call.env)
    if call.event_name in settings["review_at"]:
        session = str(call.event.get("session_id") or "")[:_MAX_SESSION_ID]
        files.write_cache(files.cache_path(call.root, files.ENDED_CONVERSATIONS, session), session)
        wake_worker.wake(call.root, call.env)


def _with_path_facts(context: str, call: HookCall, loaded: LoadedMemory, sent: SentState) -> str:
    """Return the context, and behind it the working folder's facts and the changes of those told before."""
    settings = loaded.settings
    if not settings["inject"] or not call.is_first_part:
        return context
    if call.hooks.delivery == WITH_PROMPT and not call.is_prompt:
        return context
    if call.hooks.delivery == IN_SYSTEM_PROMPT and not context:  # the text before stays
        return context
    may_have_facts = loaded.has_path_facts and os.path.realpath(call.cwd) != settings["top"]
    if not may_have_facts and not sent.has_paths():
        return context
    from lore.base import fast_sqlite
    from lore.hook import path_delivery
    from lore.hook.rule_store import RuleStore

    room = path_delivery.MAX_BYTES
    if call.hooks.limits_context:
        room = snapshot.PART_UNITS - snapshot.utf16_length(context) - 1
    try:
        with RuleStore(call, call.root, settings) as store:
            block = path_delivery.with_memory(call, store, room) if store.exists() else ""
    except fast_sqlite.Error:  # memory is recorded as sent, so it has to go
        return context
    return "\n".join(filter(None, (context, block)))


def _deliver_at_start(call: HookCall, loaded: LoadedMemory, sent: SentState) -> tuple[str, str]:
    if call.shows_notices and call.source == "fork" and loaded.settings["graph"]:
        sent.note_fork()
    context, remark = _memory_at_start(call, loaded, sent)
    if not call.shows_notices:
        return context, ""
    from lore.hook import start_notices

    sent.prune()
    notices = [*loaded.notices, start_notices.about_hooks(call)]
    if loaded.awaits_first_sync:
        notices.append(snapshot.NOT_FETCHED)
    return context, start_notices.message(notices, loaded.settings, remark)


def _memory_at_start(call: HookCall, loaded: LoadedMemory, sent: SentState) -> tuple[str, str]:
    """Return the context, and a remark for the person if it cannot hold all of memory."""
    if not loaded.settings["inject"]:
        return "", ""
    if call.hooks.pins_start_context:
        from lore.hook import delivery_with_prompt

        return delivery_with_prompt.at_start(call, _due_facts(call, loaded), sent), ""
    if call.hooks.delivery == WITH_PROMPT:
        known_from_files.at_start(call, loaded.settings)
        return "", ""
    if call.hooks.delivery == IN_SYSTEM_PROMPT:
        return _for_system_prompt(call, loaded), ""
    from lore.hook import history_delivery

    return history_delivery.at_start(call, _due_facts(call, loaded), sent)


def _deliver_at_prompt(call: HookCall, loaded: LoadedMemory, sent: SentState) -> tuple[str, str]:
    if not loaded.settings["inject"]:
        return "", ""
    if call.hooks.delivery == IN_SYSTEM_PROMPT:
        return _for_system_prompt(call, loaded), ""
    context = _memory_at_prompt(call, loaded, sent)
    if not loaded.settings["graph"]:
        return context, ""
    from lore.hook import belief_hints

    return belief_hints.add_to(context, call, loaded.settings, sent)


def _memory_at_prompt(call: HookCall, loaded: LoadedMemory, sent: SentState) -> str:
    """Return what the history lacks of memory. Mostly that is nothing, and no transcript has to be read."""
    refresh = loaded.settings["refresh"]
    if call.hooks.delivery == WITH_PROMPT:
        from lore.hook import delivery_with_prompt

        delivery_with_prompt.await_start(call, sent)  # first, since a start records what the instruction files state
        return delivery_with_prompt.at_prompt(call, _due_facts(call, loaded), sent, refresh=refresh)
    due = _due_facts(call, loaded)
    sent_memory = sent.load()
    checkpoint = sent.checkpoint()
    if sent_memory == due.for_history(sent_memory) and checkpoint is None:
        return ""
    if not refresh and sent_memory is not None and not sent.is_incomplete():
        return ""
    from lore.hook import history_delivery

    return history_delivery.at_prompt(call, due, sent, sent_memory, checkpoint)


def _for_system_prompt(call: HookCall, loaded: LoadedMemory) -> str:
    """Return all of memory. The client keeps only the latest text, so there is no history to reckon with."""
    if not call.shows_notices and not loaded.settings["refresh"]:
        return ""
    return "\n".join(text for text, _ in _due_facts(call, loaded).parts())


def _due_facts(call: HookCall, loaded: LoadedMemory) -> DueFacts:
    """Return memory, with what the conversation knows of it from its instruction files."""
    due = DueFacts(loaded.memory, loaded.overflow, awaits_first_sync=loaded.awaits_first_sync)
    if call.is_prompt:
        due.in_files = known_from_files.at_prompt(call, loaded.settings)
    elif call.is_first_part or (call.part or 1) <= len(due.parts()):  # most handlers of a start carry nothing
        due.in_files = known_from_files.at_start(call, loaded.settings)
    return due


def _wake_worker_if_due(call: HookCall, settings: FolderSettings) -> None:
    """Have the worker sync at every start, and sync or index now and then while a conversation goes on."""
    if not call.shows_notices and not call.is_prompt:
        return
    syncs = "every" in settings["sync"]
    if syncs:
        interval = settings["sync"]["every"]
    elif settings["index"] and call.is_recorded:
        interval = _INDEX_EVERY
    else:
        return
    if not interval:
        return
    from lore.base import wake_worker

    if (syncs and call.shows_notices) or wake_worker.is_due(call.root, interval):
        wake_worker.wake(call.root, call.env)


def _load(call: HookCall) -> LoadedMemory:
    """Read the folder's settings, and the memory and the notices in one transaction."""
    settings = folder_cache.lookup(call.root, call.folder, call.env)
    path = os.path.join(call.root, facts_in_force.FILE)
    try:
        os.stat(path)
    except FileNotFoundError:
        return _load_without_store(call, settings)
    db, version = facts_in_force.connect(path, timeout=facts_in_force.HOOK_TIMEOUT)
    try:
        if version != facts_in_force.VERSION:
            # This migrates the store, or refuses it.
            settings = folder_cache.lookup(call.root, call.folder, call.env, fresh=True)
        return _read_store(call, db, settings)
    finally:
        db.close()


def _read_store(call: HookCall, db: sqlite3.Connection, settings: FolderSettings) -> LoadedMemory:
    loaded = LoadedMemory(settings)
    now = int(time.time() * 1000)
    db.execute("BEGIN")
    groups = facts_in_force.cap_groups(db, Location(settings["project"], settings["host"], settings["caps"]))
    loaded.memory, loaded.overflow = snapshot.read(db, groups, now, count_to=_MAX_COUNTED)
    loaded.has_path_facts = facts_in_force.has_path_facts(db)
    if loaded.awaits_first_sync:
        loaded.awaits_first_sync = not facts_in_force.has_synced(db)
    if call.shows_notices:
        from lore.hook import start_notices

        loaded.notices = [
            start_notices.about_damage(db, call.root, groups),
            *start_notices.about_queue_and_sync(call, db, groups, loaded, now, count_to=_MAX_COUNTED),
        ]
    return loaded


def _load_without_store(call: HookCall, settings: FolderSettings) -> LoadedMemory:
    """Return an empty memory, unless there once was a store."""
    from lore.core.store import damage_notices

    damage_notices.refuse_missing_store(call.root)
    loaded = LoadedMemory(settings)
    if call.shows_notices:
        from lore.hook import start_notices

        loaded.notices = [
            start_notices.about_damage(None, call.root, {}),
            start_notices.about_sync(settings["sync"].get("trouble")),
        ]
    return loaded
