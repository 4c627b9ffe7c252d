"""Running the person's notify_command when proposals have arrived."""

import shlex
import subprocess

from lore.base import sqlite
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.store import log
from lore.errors import AgentFailed
from lore.review import review_queue

_NOTIFIED_THROUGH = "notified_through"  # in meta: a place in the log
_TIMEOUT_SECONDS = 30


def run(ctx: Context) -> None:
    """Run the command if there are new proposals. It gets a count and no proposal's text, and no shell is involved."""
    command = ctx.settings["notify_command"]
    if not command or not ctx.store.exists:
        return
    db = ctx.store.db()
    end_of_log = log.last_seq(db)
    notified_through = int(sqlite.get_meta(db, _NOTIFIED_THROUGH) or 0)
    arrived_ids = {op.id for op in log.proposals(db, notified_through)}
    if arrived_ids:
        waiting_ids = [item.entry.id for item in review_queue.pending(ctx)]
        new_ids = arrived_ids.intersection(waiting_ids)
        if new_ids:
            _run_command(ctx, command, len(new_ids), len(waiting_ids))
    if end_of_log != notified_through:  # only now, so that a command that failed is run again
        sqlite.set_meta(db, _NOTIFIED_THROUGH, str(end_of_log))


def _run_command(ctx: Context, command: str, new: int, waiting: int) -> None:
    program, *arguments = shlex.split(command)
    message = f"lore: {pluralize(new, 'new proposal')}, {waiting:,} waiting. Run `lore pending`."
    env = {**ctx.env, "LORE_NEW_PROPOSALS": str(new), "LORE_PENDING": str(waiting)}
    null = subprocess.DEVNULL
    try:
        words = [ctx.settings.expand_home(program), *arguments, message]
        subprocess.run(words, env=env, stdin=null, stdout=null, stderr=null, timeout=_TIMEOUT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise AgentFailed(f"notify_command failed: {error}", hint="Check it with `lore config get`.") from None
