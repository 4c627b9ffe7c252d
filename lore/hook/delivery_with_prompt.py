"""Delivering memory to an agent whose hooks can add to a history only with a prompt. Light: the hook imports it.

No event says that such a client has compressed or rewound a history, so each prompt looks into the transcript.
"""

from __future__ import annotations

import time

from lore.agents.injected_context import UNREADABLE
from lore.memory import snapshot
from lore.memory.due_facts import DueFacts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.hook.hook_call import HookCall
    from lore.hook.sent_state import SentState
    from lore.memory.snapshot import Memory

_CLOSING = "</lore-memory>"
_START_SECONDS = 3  # how long a conversation's first prompt waits for its start


def at_start(call: HookCall, due: DueFacts, sent: SentState) -> str:
    """Return the memory to pin before a history: all that its prompts have not brought already.

    A client may run the next prompt's hook at the same time. So a resume pins what the first start did, and leaves the
    changes to that prompt.
    """
    try:
        in_history = _memory_in_history(call, due.in_force, None) or {}
    except UNREADABLE:
        in_history = {}
    lacking = {}
    for heading, texts in due.in_force.items():
        lacking_texts = [text for text in texts if text not in in_history.get(heading, ())]
        if lacking_texts:
            lacking[heading] = lacking_texts
    to_pin = DueFacts(lacking, due.overflow, due.in_files, awaits_first_sync=due.awaits_first_sync)
    if in_history and not lacking:
        sent.pin(None)
        return ""
    if not sent.pin(to_pin.for_history(None)):
        earlier = sent.pinned()
        if earlier is None:
            return ""
        to_pin = DueFacts(earlier, due.overflow, awaits_first_sync=due.awaits_first_sync)
    return "\n".join(text for text, _ in to_pin.parts())


def await_start(call: HookCall, sent: SentState) -> None:
    """Let a start that is still running pin memory. If none does, record that prompts bring all of it."""
    if call.hooks.pins_start_context and not call.is_subagent:
        sent.pin(None, yield_for=_START_SECONDS)


def at_prompt(call: HookCall, due: DueFacts, sent: SentState, *, refresh: bool) -> str:
    """Return all of memory if the history has none of it, and else what has changed, if `refresh`."""
    try:
        in_history = _memory_in_history(call, due.in_force, sent.pinned())
    except UNREADABLE:
        in_history = sent.load()
        if in_history is None:
            in_history = sent.pinned()
    memory = due.for_history(in_history)
    context = ""
    if in_history is None:
        sent.forget_beliefs()
        sent.forget_paths()
        context = "\n".join(text for text, _ in due.parts())
    elif refresh:
        context, _ = snapshot.changes(in_history, memory, time.time_ns() // 1_000_000, limited=False)
    if context:
        sent.save(memory)
    return context


def _memory_in_history(call: HookCall, memory: Memory, pinned: Memory | None) -> Memory | None:
    """Return what lore's blocks in the history say, after the `pinned` facts. None if there is neither."""
    if not call.hooks.load_context_reader:
        raise LookupError("this agent's transcripts cannot be read")
    reader = call.hooks.load_context_reader()
    opening = reader.as_recorded(snapshot.MEMORY_TAG)
    closing = reader.as_recorded(_CLOSING)
    recorded: Memory | None = None
    if pinned is not None:
        recorded = {heading: list(map(reader.as_recorded, texts)) for heading, texts in pinned.items()}
    for context in reader.read(call.transcript_path).texts:
        for after_opening in context.split(opening)[1:]:
            block = snapshot.MEMORY_TAG + after_opening.partition(closing)[0]
            recorded = snapshot.known_after_reading(recorded or {}, block)
    if recorded is None:
        return None
    # The client's escaping may not be reversible, so facts are matched in their recorded form.
    originals = {reader.as_recorded(text): text for texts in memory.values() for text in texts}
    in_history = {}
    for heading, texts in recorded.items():
        in_history[heading] = [originals.get(text, text) for text in texts]
    return in_history
