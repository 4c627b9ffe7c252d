"""Delivering memory into a history: all of it at a start, and then what changed.

A change can fail to arrive or be rewound, and a conversation can be resumed or forked. So wherever lore's own record of
what it sent may be wrong, the transcript has the last word. Light: the hook imports it.
"""

from __future__ import annotations

import time

from lore.agents.injected_context import NOWHERE
from lore.core.store import small_memory
from lore.memory import snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.hook.hook_call import HookCall
    from lore.hook.read_history import RecordedHistory
    from lore.hook.sent_state import SentState
    from lore.memory.due_facts import DueFacts
    from lore.memory.snapshot import Memory


def at_start(call: HookCall, due: DueFacts, sent: SentState) -> tuple[str, str]:
    """Return this handler's context, and a remark for the person if the start cannot hold all of memory."""
    # Any other subagent starts from nothing, although its event names the parent's transcript.
    if call.source in ("resume", "fork") or (call.is_subagent and call.hooks.subagent_inherits_history):
        context = _continue_history(call, due, sent)
        if context is not None:
            return context, ""
    if call.part is None:
        return _send_all_parts(call, due, sent)
    return _send_one_part(call, call.part, due, sent)


def _continue_history(call: HookCall, due: DueFacts, sent: SentState) -> str | None:
    """Return the context for a history that began earlier, or None if it needs all of memory."""
    from lore.hook import read_history

    history = read_history.RecordedHistory(call.hooks, call.transcript_path)
    if history.memory is not None:
        if not call.is_first_part:
            return ""
        # No other hook can block a start, and Claude Code writes its context only after the next prompt's hooks.
        position, _ = read_history.advance(call.hooks, call.transcript_path, NOWHERE, expects_block=False)
        sent.save_checkpoint(position, expects_block=False)
        return _send_changes(call, history.memory, due, sent)
    if history.is_compacted and call.hooks.compact_follows_resume and not call.is_subagent:
        sent.forget_part(call.part)  # the start for `compact` will send everything
        return ""
    if not history.is_readable:
        # A fork may have no transcript yet, so look later. The client drops text that the history already has.
        sent.save_checkpoint(NOWHERE, expects_block=False)
    return None


def _send_all_parts(call: HookCall, due: DueFacts, sent: SentState) -> tuple[str, str]:
    parts = due.parts()
    sent.save(due.for_history(None))
    context = "\n".join(text for text, _ in parts)
    if call.hooks.limits_context and len(parts) > 1:
        return context, "Memory is too large for one hook; run `lore setup`."
    return context, ""


def _send_one_part(call: HookCall, part: int, due: DueFacts, sent: SentState) -> tuple[str, str]:
    max_parts = snapshot.MAX_PARTS if call.hooks.limits_context else None
    parts = due.parts(max_parts)
    cause = "The caps are too large to deliver at once"
    if len(parts) > 1 and call.is_only_handler:  # as when a sync has just ended, or lore.db was replaced by hand
        small_memory.withdraw(call.root)
        parts = due.parts(1)
        cause = "Memory has just grown"
    context = ""
    if part == 1 and len(parts) == 1:
        context, facts = parts[0]
        sent.save(facts)  # in place of every part, since the other handlers may not run
    elif part <= len(parts):
        context, facts = parts[part - 1]
        sent.save_part(part, facts)
    else:
        sent.forget_part(part)
    missing = _count_facts(due.for_history(None)) - sum(_count_facts(facts) for _, facts in parts)
    if not missing:
        return context, ""
    sent.set_incomplete(True)
    return context, f"{cause}: {missing} facts follow with later prompts."


def _count_facts(memory: Memory) -> int:
    return sum(map(len, memory.values()))


def at_prompt(
    call: HookCall, due: DueFacts, sent: SentState, sent_memory: Memory | None, checkpoint: tuple[int, bool] | None
) -> str:
    """Return what the history lacks of memory. `sent_memory` and `checkpoint` are as `sent` has them."""
    from lore.hook import read_history

    path = call.transcript_path
    if call.is_subagent and not call.hooks.subagent_inherits_history:
        path = None  # that is the parent's
    last_position, expects_block = checkpoint or (NOWHERE, False)
    position, went_on = read_history.advance(call.hooks, path, last_position, expects_block=expects_block)
    in_history = sent_memory
    if sent_memory is None or (checkpoint and not went_on):
        may_show_block = position != last_position and (expects_block or last_position != NOWHERE)
        history = read_history.RecordedHistory(call.hooks, path)
        in_history = _memory_in_history(history, sent_memory, may_show_block=may_show_block)

    context = ""
    memory = due.for_history(in_history)
    if in_history != memory or sent_memory != memory:
        context = _send_changes(call, in_history or {}, due, sent)
    if not context and not checkpoint:
        return ""

    # Sending everything again is tried once, in case lore merely cannot see its blocks in this transcript.
    is_second_try = in_history is None and sent_memory is not None
    is_saved = sent.save_checkpoint(position, expects_block=bool(context) and not is_second_try)
    if is_saved or not context:
        return context
    # Nothing can be recorded. Without the transcript, the same text would go out with every prompt.
    in_history = read_history.RecordedHistory(call.hooks, path).memory
    if in_history is None:
        return ""
    return _send_changes(call, in_history, due, sent)


def _memory_in_history(history: RecordedHistory, sent_memory: Memory | None, *, may_show_block: bool) -> Memory | None:
    """Return what a conversation was told, going by its transcript. None if its only block is gone."""
    if history.memory is not None:
        return history.memory
    if may_show_block and history.is_readable and not history.is_compacted:
        return None
    return sent_memory


def _send_changes(call: HookCall, in_history: Memory, due: DueFacts, sent: SentState) -> str:
    """Return what differs between the two, as far as one hook can carry it, and record that as sent."""
    now = time.time_ns() // 1_000_000
    memory = due.for_history(in_history)
    context, is_complete = snapshot.changes(in_history, memory, now, limited=call.hooks.limits_context)
    if is_complete:
        sent.save(memory)
    else:
        sent.save(snapshot.known_after_reading(in_history, context))
    sent.set_incomplete(not is_complete)
    return context
