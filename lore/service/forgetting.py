"""Taking conversations, or a secret in them, out of the index for good."""

import math
import sqlite3
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from lore.errors import Locked
from lore.ingest.forgotten import Forgotten
from lore.model import gate
from lore.model.gate import Act
from lore.model.sources import POSITION_BITS
from lore.scrub import marker_for
from lore.service import browsing, indexing, searching, sharing
from lore.service.context import Context
from lore.service.indexing import Progress
from lore.store import basics
from lore.store.index import database, entries, threads


class Forgot(NamedTuple):
    conversations: list[tuple[str, str]]
    synced: int  # how many of them other machines will forget too


def forget(
    ctx: Context, sessions: Sequence[str], project: str | None, confirm: Callable[[str, int], None], progress: Progress
) -> Forgot:
    """`confirm` is given a project and the number of its conversations, and raises if they are to stay."""
    gate.require(ctx.actor, Act.REVIEW, "forget conversations")
    with indexing.writing(ctx, progress) as db:
        indexing.update(ctx, db, math.inf, progress)
        every, forgotten = threads.every(db), Forgotten(ctx.root)
        doomed = {browsing.conversation_named(every, each) for each in sessions}
        if project is not None:
            chosen = searching.project_named(ctx, project, every, linked=False)
            doomed |= {each.conversation for each in every if chosen.holds(each)}
            doomed |= sharing.conversations_in(ctx, chosen.ids)
            confirm(chosen.folder or min(chosen.ids), len(doomed))
            # Also what is on disk but not in the index, as while the project is excluded.
            forgotten.add_project(chosen, ctx.clock())
        forgotten.add_conversations(doomed)
        synced = sharing.withdraw(ctx, doomed)
        with basics.transaction(db):
            threads.delete(db, [each.id for each in every if each.conversation in doomed], for_good=True)
        _purge(ctx, db)
    return Forgot(sorted(doomed), synced)


def holding(ctx: Context, spellings: Collection[str]) -> set[tuple[str, str]]:
    """The indexed conversations that have a secret."""
    indexing.refresh(ctx)
    with database.reading(ctx.root) as db:
        return _conversations(db, [each for secret in spellings for each in entries.holding(db, secret)])


def erase(ctx: Context, spellings: Collection[str]) -> set[tuple[str, str]]:
    """From here on the secret is also left out of whatever is indexed. Returns the conversations that had it."""
    with indexing.writing(ctx) as db:
        forgotten, found = Forgotten(ctx.root), set()
        for secret in spellings:
            forgotten.add_secret(secret)
            with basics.transaction(db):
                ids = entries.holding(db, secret)
                entries.replace_in(db, ids, secret, marker_for(secret))
            found |= _conversations(db, ids)
        if found or basics.get_meta(db, database.PURGE_DUE):
            _purge(ctx, db)
    return found


def _conversations(db: sqlite3.Connection, ids: list[int]) -> set[tuple[str, str]]:
    having = {each >> POSITION_BITS for each in ids}
    return {thread.conversation for thread in threads.every(db) if thread.id in having}


def _purge(ctx: Context, db: sqlite3.Connection) -> None:
    basics.set_meta(db, database.PURGED_AT, "")  # if this is cut short, the worker finishes it at once
    if not database.purge(db, ctx.clock()):
        raise Locked("The text is out of the index, but not yet out of its files.", hint="Run `lore index`.")
