"""Running the person's command when proposals have arrived."""

import shlex
import subprocess

from lore.base import sqlite
from lore.base.text import counted
from lore.core.context import Context
from lore.core.store import log
from lore.errors import AgentFailed
from lore.review import queue

_TOLD_THROUGH = "notified_through"
_PATIENCE = 30


def run(ctx: Context) -> None:
    """For the worker. The command gets a count and no proposal's text, and no shell is involved."""
    if not (command := ctx.settings["notify_command"]) or not ctx.store.exists:
        return
    last, told = log.last_seq(ctx.store.db()), int(sqlite.get_meta(ctx.store.db(), _TOLD_THROUGH) or 0)
    arrived = {op.id for op in log.proposals(ctx.store.db(), told)}
    waiting = [each.entry.id for each in queue.pending(ctx)] if arrived else []
    if new := len(arrived.intersection(waiting)):
        _tell(ctx, command, new, len(waiting))
    if last != told:  # only now, so that a command that failed is run again
        sqlite.set_meta(ctx.store.db(), _TOLD_THROUGH, str(last))


def _tell(ctx: Context, command: str, new: int, waiting: int) -> None:
    program, *arguments = shlex.split(command)
    message = f"lore: {counted(new, 'new proposal')}, {waiting:,} waiting. Run `lore pending`."
    env = {**ctx.env, "LORE_NEW_PROPOSALS": str(new), "LORE_PENDING": str(waiting)}
    null = subprocess.DEVNULL
    try:
        words = [ctx.settings.expanded(program), *arguments, message]
        subprocess.run(words, env=env, stdin=null, stdout=null, stderr=null, timeout=_PATIENCE, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise AgentFailed(f"notify_command failed: {error}", hint="Check it with `lore config get`.") from None
