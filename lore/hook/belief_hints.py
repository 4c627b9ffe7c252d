"""Adding the beliefs that bear on a prompt, each once in a conversation. Loaded only where that is turned on."""

import os
import sqlite3
import time
from functools import cache
from typing import TYPE_CHECKING

from lore.base import files
from lore.base.text import short_id
from lore.beliefs import prompt_block
from lore.core.scope import USER, Scope
from lore.core.store import facts_in_force
from lore.hook.hook_call import HookCall
from lore.hook.sent_state import SentState
from lore.memory import snapshot

if TYPE_CHECKING:
    from lore.hook.folder_settings import FolderSettings

# The client's own words come as prompts too.
_NOT_A_TASK = ("<task-notification>", "<local-command-")


def add_to(context: str, call: HookCall, settings: "FolderSettings", sent: SentState) -> tuple[str, str]:
    """Return the context with the beliefs that fit behind it, and a line for the person if they cannot be read."""
    room = snapshot.PART_UNITS - snapshot.utf16_length(context) - 1
    try:
        block = _belief_block(call, settings, sent, room)
    except sqlite3.Error as error:  # the change of memory is recorded as sent, so it has to go
        files.record_failure(os.path.join(call.root, files.HOOK_FAILURE), f"Beliefs could not be read: {error}.")
        return context, "Beliefs could not be read; run `lore doctor`."
    return "\n".join(filter(None, (context, block))), ""


def _belief_block(call: HookCall, settings: "FolderSettings", sent: SentState, room: int) -> str:
    """Return a block of new beliefs of at most `room` UTF-16 units, and record them as sent."""
    prompt = call.event.get("prompt")
    path = os.path.join(call.root, facts_in_force.FILE)
    if not isinstance(prompt, str) or prompt.lstrip().startswith(_NOT_A_TASK) or not os.path.exists(path):
        return ""

    @cache
    def sent_keys() -> list[str] | None:
        return _sent_beliefs(call, sent)

    def is_new(key: str) -> bool:
        keys = sent_keys()
        return keys is not None and short_id(key) not in map(short_id, keys)

    cap, hops = settings["graph"]
    db, _ = facts_in_force.connect(path, timeout=facts_in_force.HOOK_TIMEOUT)
    try:
        db.execute("BEGIN")
        scopes = [USER, *facts_in_force.linked_scopes(db, Scope.of_project(settings["project"]))]
        now = int(time.time() * 1000)
        block, new_keys = prompt_block.build(db, prompt, scopes, now, cap=min(cap, room), hops=hops, is_new=is_new)
    finally:
        db.close()
    if not new_keys or snapshot.utf16_length(block) > room:
        return ""
    sent.save_beliefs([*(sent_keys() or ()), *new_keys])
    return block


def _sent_beliefs(call: HookCall, sent: SentState) -> list[str] | None:
    """Return the keys of the beliefs that the conversation has had, or None if that cannot be known yet.

    A fork in Claude Code has its parent's history before it has a transcript.
    """
    keys = sent.beliefs()
    if keys is not None:
        return keys
    from lore.hook.read_history import RecordedHistory

    history = RecordedHistory(call.hooks, call.transcript_path)
    if sent.is_fork() and not history.is_readable:
        return None
    return history.beliefs
