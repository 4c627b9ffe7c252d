"""Destroying a secret that got into the log or the index."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from lore.base import files, sqlite
from lore.base.text import clean
from lore.core import gate, learning_lock
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.model import blank_secrets
from lore.core.model.ops import Item, Op, Page, Value, is_local
from lore.core.model.secret_fingerprints import MIN_CHARS, Secrets, fingerprints
from lore.core.store import facts_apply, log, stray_text
from lore.core.write import erasure_notices, keep_erased_out
from lore.erasing import forget
from lore.errors import InvalidValue, Locked, LoreError
from lore.history import excluded_projects
from lore.history.semantic import prune
from lore.skills import experiment_reports, install, traces
from lore.sync import sync_remotes
from lore.sync.exchange import Progress

_MAX_CHARS = 2000


class Holder(NamedTuple):
    item: Item
    ops: int  # how many of its ops hold the secret
    kept: Value | None  # the fact that is in force afterwards


class Erasure(NamedTuple):
    holders: list[Holder]
    pages: list[Item]  # of conversations in the log
    conversations: set[tuple[str, str]]
    outside_log: int  # unverified or damaged rows
    in_names: bool  # it is part of a project's id or a machine's name, which every op there repeats
    travels: bool  # whether the erasure reaches all that could have been sent
    index_error: LoreError | None = None
    files: Sequence[Path] = ()  # traces, reports of experiments, and installed skills

    def and_then(self, more: "Erasure") -> "Erasure":
        holders = {holder.item: holder for holder in self.holders}
        for holder in more.holders:
            earlier = holders.get(holder.item)
            holders[holder.item] = holder._replace(ops=holder.ops + (earlier.ops if earlier else 0))
        return Erasure(
            list(holders.values()),
            self.pages + more.pages,
            self.conversations | more.conversations,
            self.outside_log + more.outside_log,
            self.in_names or more.in_names,
            self.travels and more.travels,
            more.index_error,
            [*self.files, *more.files],
        )


def run(ctx: Context, given: str, *, apply: bool, after: int = 0) -> Erasure:
    """`after` is a place in the log up to which it has been erased already."""
    # Even the listing is withheld from agents: it would confirm a guess.
    gate.require(ctx.actor, Act.OVERRULE if apply else Act.CONFIGURE, "erase")
    given = given[: 2 * _MAX_CHARS]
    if not MIN_CHARS <= len(clean(given)) <= _MAX_CHARS:
        raise InvalidValue(
            f"The text to erase has to have {MIN_CHARS} to {_MAX_CHARS:,} characters.",
            hint="Give the secret itself, or a part of it that nothing else has.",
        )
    spellings = _spellings(given)
    copies = [path for each in (traces, experiment_reports) for path in each.cabinet(ctx.root).holding(spellings)]
    if not apply:
        found = _survey(ctx, spellings)._replace(files=copies + install.erase(ctx, spellings, apply=False))
        return found._replace(conversations=found.conversations | forget.holding(ctx, spellings))
    with learning_lock.taking(ctx):  # or a review could carry it from the index back into the log
        found = _from_log(ctx, spellings, after)
        try:
            found.conversations.update(forget.erase(ctx, spellings))
        except LoreError as error:  # the remotes still have to hear of the rest
            found = found._replace(index_error=error)
    for path in (*copies, ctx.root / files.HOOK_FAILURE):
        files.remove(path)
    copies += install.erase(ctx, spellings, apply=True)
    prune.notes(ctx)
    if sqlite.get_meta(ctx.store.db(), log.PURGE_DUE):
        raise Locked("The secret is out of the log, but not yet out of the database's files.")
    return found._replace(files=copies)


def _spellings(given: str) -> list[str]:
    """A fact has it on one line. A conversation may have it as it was given, or escaped in JSON or in a URL."""
    secret = clean(given)
    as_given = "\n".join(unicodedata.normalize("NFC", given.encode(errors="replace").decode()).strip().splitlines())
    return list(dict.fromkeys([secret, as_given, json.dumps(as_given)[1:-1], quote(secret, safe="")]))


def _from_log(ctx: Context, spellings: list[str], after: int) -> Erasure:
    journal = ctx.store.journal()
    with journal.transaction():
        found = _survey(ctx, spellings, after)
        journal.kept_out.add_secret(spellings)
        erasure_notices.publish(journal)
        keep_erased_out.run_on_everything(journal)
    return found


def everywhere(ctx: Context, secret: str, progress: Progress) -> tuple[Erasure, list[sync_remotes.Outcome]]:
    """Here first, whatever the network does. Then in what the remotes hold, before anything is passed between them."""
    seen = log.last_seq(ctx.store.db())
    found = run(ctx, secret, apply=True)
    with sync_remotes.running(ctx, progress) as session:  # which also clears the copies of git remotes
        if not (every := ctx.settings.remotes):
            return found, []
        swept = ctx.store.journal().swept
        swept.clear()
        session.fetch(every)  # which erases it in whatever arrives
        arrived = _summary(ctx, _spellings(secret), swept)
        more = run(ctx, secret, apply=True, after=seen)  # the index may have it from a sync that held the lock
        return found.and_then(arrived).and_then(more), session.sync(every)


def _survey(ctx: Context, spellings: list[str], after: int = 0) -> Erasure:
    found = _summary(ctx, spellings, log.every_op(ctx.store.db(), skip_damaged=False, after=after))
    return found._replace(outside_log=stray_text.count(ctx.store.db(), spellings[0]))


def _summary(ctx: Context, spellings: list[str], candidates: Iterable[Op]) -> Erasure:
    secret, secrets = spellings[0], Secrets(fingerprints(spellings))
    counts: dict[Item, int] = {}
    pages: dict[Item, tuple[str, str]] = {}
    in_names, travels, chosen = False, True, excluded_projects.choice(ctx)
    for op in candidates:
        in_names |= any(secret in name for name in _names(op))
        if not blank_secrets.holds(op, secrets):
            continue
        if isinstance(op.body, Page):
            pages[op.item] = op.body.engine, op.body.session
        else:
            counts[op.item] = counts.get(op.item, 0) + 1
        travels &= chosen.travels(op) or is_local(op.item.scope)
    holders = []
    for item, count in counts.items():
        fact = facts_apply.fact(ctx.store.db(), item)
        holders.append(Holder(item, count, blank_secrets.value(fact.value, secrets) if fact else None))
    return Erasure(holders, list(pages), set(pages.values()), 0, in_names, travels)


def _names(op: Op) -> list[str]:
    names = [op.frame.scope, op.frame.by]
    if op.item.cls == blank_secrets.LINKS and op.value:
        names.append(op.value.text)
    return names
