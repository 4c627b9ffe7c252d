"""Adding the beliefs that bear on a prompt, each once in a conversation. Loaded only where that is turned on."""

import os
import time
from functools import cache
from typing import Any

from lore.base.text import short
from lore.beliefs import prompt_block
from lore.core.store import facts_in_force
from lore.hook.sent_state import Seen
from lore.memory import snapshot

# The client's own words come as prompts too.
_NOT_A_TASK = ("<task-notification>", "<local-command-")


def for_prompt(event: dict[str, Any], engine: str, root: str, settings: dict[str, Any], seen: Seen, room: int) -> str:
    prompt, path = event.get("prompt"), os.path.join(root, facts_in_force.FILE)
    if not isinstance(prompt, str) or prompt.lstrip().startswith(_NOT_A_TASK) or not os.path.exists(path):
        return ""
    told = cache(lambda: _told(event, engine, seen))

    def is_new(key: str) -> bool:
        noted = told()
        return noted is not None and short(key) not in map(short, noted)

    cap, hops = settings["graph"]
    db, _ = facts_in_force.connect(path, patience=facts_in_force.HOOK_PATIENCE)
    try:
        db.execute("BEGIN")
        scopes, now = ["user", *facts_in_force.reach(db, f"project:{settings['project']}")], int(time.time() * 1000)
        text, keys = prompt_block.block(db, prompt, scopes, now, cap=min(cap, room), hops=hops, is_new=is_new)
    finally:
        db.close()
    if not keys or snapshot.units(text) > room:
        return ""
    seen.save_beliefs([*(told() or ()), *keys])
    return text


def _told(event: dict[str, Any], engine: str, seen: Seen) -> list[str] | None:
    """None if that cannot be known yet: a Claude fork has its parent's history before it has a transcript."""
    if (noted := seen.beliefs()) is not None:
        return noted
    from lore.hook.read_history import History

    history = History(engine, event.get("transcript_path"))
    return history.beliefs if history.readable or not seen.is_fork() else None
