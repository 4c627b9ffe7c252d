"""Destroying a secret that got into the log."""

from typing import NamedTuple

from lore import files
from lore.errors import InvalidValue, Locked
from lore.model import gate
from lore.model.gate import Act
from lore.model.ops import Item, Value, is_local
from lore.model.text import clean
from lore.service import remotes, syncing
from lore.service.context import Context
from lore.store import log, residue, state
from lore.sync.exchange import Progress
from lore.writer import erase

_MIN_CHARS = 4
_MAX_CHARS = 2000


class Holder(NamedTuple):
    item: Item
    ops: int  # how many of its ops hold the secret
    kept: Value | None  # the fact that takes its place


class Erasure(NamedTuple):
    holders: list[Holder]
    outside_log: int  # unverified or damaged rows
    in_names: bool  # it is part of a project's id or a machine's name, which every op there repeats
    travels: bool  # whether the erasure reaches all that could have been sent


def run(ctx: Context, secret: str, *, apply: bool) -> Erasure:
    # Even the listing is withheld from agents: it would confirm a guess.
    gate.require(ctx.actor, Act.REVIEW if apply else Act.CONFIGURE, "erase")
    secret = clean(secret[: 2 * _MAX_CHARS])
    if not _MIN_CHARS <= len(secret) <= _MAX_CHARS:
        raise InvalidValue(
            f"The text to erase has to have {_MIN_CHARS} to {_MAX_CHARS:,} characters.",
            hint="Give the secret itself, or a part of it that nothing else has.",
        )
    journal = ctx.journal(create=False)
    if not apply or not ctx.has_store:
        return _survey(ctx, secret)
    with journal.transaction():
        found = _survey(ctx, secret)
        for holder in found.holders:
            erase.replace_item(journal, holder.item, holder.kept)
        residue.delete(journal.db, secret)
        # Even if no row holds it now, a backup or a freed page may.
        log.set_meta(journal.db, log.PURGE_DUE, "1")
    files.remove(ctx.root / files.HOOK_FAILURE)
    if log.get_meta(journal.db, log.PURGE_DUE):
        raise Locked("The secret is out of the log, but not yet out of the database's files.")
    return found


def everywhere(ctx: Context, secret: str, progress: Progress) -> tuple[Erasure, list[remotes.Outcome]]:
    """Here first, whatever the network does. Then in what the remotes hold, before anything is passed between them."""
    found = run(ctx, secret, apply=True)
    if not ctx.has_store and not ctx.settings.remotes:
        return found, []
    with remotes.running(ctx, progress) as session:  # which also clears the copies of git remotes
        if not (every := ctx.settings.remotes):
            return found, []
        session.fetch(every)
        more = run(ctx, secret, apply=True)  # also finds what a sync that held the lock brought
        whole = Erasure(
            found.holders + more.holders,
            found.outside_log + more.outside_log,
            found.in_names or more.in_names,
            found.travels and more.travels,
        )
        return whole, session.sync(every)


def _survey(ctx: Context, secret: str) -> Erasure:
    counts: dict[Item, int] = {}
    in_names, travels, chosen = False, True, syncing.choice(ctx)
    for op in log.every_op(ctx.db, skip_damaged=False):
        in_names |= secret in op.frame.scope or secret in op.frame.by
        if erase.holds(op, secret):
            counts[op.item] = counts.get(op.item, 0) + 1
            travels &= chosen.travels(op) or is_local(op.item.scope)
    holders = []
    for item, count in counts.items():
        fact = state.fact(ctx.db, item)
        holders.append(Holder(item, count, erase.without(fact.value, secret) if fact else None))
    return Erasure(holders, residue.count(ctx.db, secret), in_names, travels)
