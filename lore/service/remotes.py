"""Syncing with the configured remotes, and remembering how each one answered."""

import random
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock
from msgspec import Struct, field

from lore import files
from lore.errors import Damaged, Locked, LoreError, MatchAmbiguous, NoRemote, Unauthorized, WrongKey
from lore.model import address as addresses
from lore.model.address import Address
from lore.scrub import scrub
from lore.service import syncing
from lore.service.context import Context
from lore.store import faults, log, remotes, unverified, view
from lore.sync import exchange, inbound
from lore.sync.exchange import Exchange, Progress, Tally
from lore.sync.holdings import Holdings
from lore.sync.routes.connect import Dialer
from lore.sync.tokens import Tokens
from lore.wire import calls

_LOCK = "sync.lock"
_LOCK_PATIENCE = 600
_FIRST_DELAY_MS = 2000
_MAX_DELAY_MS = 300_000
_MAX_PASSES = 3


class Outcome(Struct):
    address: Address
    tally: Tally = field(default_factory=Tally)
    error: LoreError | None = None


def quietly(stage: str, count: int) -> None:
    pass


def tokens(ctx: Context) -> Tokens:
    return Tokens(ctx.root, ctx.env, ctx.settings.remotes)


def dialer(ctx: Context) -> Dialer:
    return Dialer(ctx.root, ctx.env, ctx.settings, attended=ctx.actor.role == "person")


def select(ctx: Context, name: str | None) -> list[Address]:
    """All of them, or the one with this address or this part of an address."""
    if not (every := ctx.settings.remotes):
        raise NoRemote("No remote is set up.")
    if name is None:
        return every
    with suppress(LoreError):
        name = addresses.parse(name).url
    found = [each for each in every if each.url == name] or [each for each in every if name in str(each)]
    if not found:
        raise NoRemote("No remote has that address.", hint="`lore sync status` lists them.")
    if len(found) > 1:
        raise MatchAmbiguous(f"That could be {' or '.join(map(str, found))}.", hint="Give more of the address.")
    return found


def run(ctx: Context, chosen: list[Address], progress: Progress = quietly) -> list[Outcome]:
    """One remote's failure does not stop the others."""
    with running(ctx, progress) as session:
        return session.sync(chosen)


def run_due(ctx: Context) -> float | None:
    """For the worker: leaves out remotes that are backing off. Returns in how many seconds a retry would be of use."""
    if not ctx.settings.syncs_by_itself:
        return None
    every = ctx.settings.remotes
    # A time further off than any delay means that the clock was set back.
    run(ctx, [each for each in every if not 0 < _record(ctx, each).retry_at - ctx.clock() <= 2 * _MAX_DELAY_MS])
    ctx.journal().has_news = False
    retries = [
        record.retry_at
        for record in (_record(ctx, each) for each in every)
        if record.failures and record.code not in view.NEEDS_A_PERSON and syncing.unsent(ctx, record)
    ]
    return max(min(retries) - ctx.clock(), 0) / 1000 if retries else None


def _record(ctx: Context, address: Address) -> remotes.Record:
    return remotes.get(ctx.db, str(address))


@contextmanager
def running(ctx: Context, progress: Progress = quietly) -> Iterator["Session"]:
    """One run per store at a time."""
    journal = ctx.journal()
    lock = filelock.FileLock(ctx.root / _LOCK, mode=0o600)
    try:
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            progress("Waiting", 0)
            lock.acquire(timeout=_LOCK_PATIENCE)
    except filelock.Timeout:
        raise Locked("Another sync is still running on this store.") from None
    try:
        yield Session(ctx, progress)
        if log.get_meta(journal.db, log.COPIES_STALE):
            shutil.rmtree(ctx.root / files.GIT_COPIES, ignore_errors=True)
            log.set_meta(journal.db, log.COPIES_STALE, "")
    finally:
        lock.release()


class Session:
    def __init__(self, ctx: Context, progress: Progress) -> None:
        self.progress = progress
        self._ctx = ctx

    def sync(self, chosen: list[Address]) -> list[Outcome]:
        """Passes on to each remote what the later ones brought."""
        ctx, outcomes = self._ctx, [Outcome(each) for each in chosen]
        behind = list(outcomes)
        for _ in range(_MAX_PASSES):
            for outcome in [each for each in outcomes if each in behind and not each.error]:
                before = outcome.tally.pulled, syncing.choice(ctx)
                self._attempt(outcome)
                behind.remove(outcome)
                if outcome.tally.pulled > before[0]:
                    # A link that just arrived can bring another project into the choice.
                    behind = [each for each in outcomes if each is not outcome or before[1] != syncing.choice(ctx)]
        if chosen == ctx.settings.remotes and not any(each.error for each in outcomes):
            ctx.journal().has_news = False
        return outcomes

    def fetch(self, chosen: list[Address]) -> None:
        """Sends nothing, and leaves failures for a full sync to tell."""
        ctx = self._ctx
        for address in chosen:
            with suppress(LoreError), self.connect(address) as remote:
                own = Holdings(ctx.journal(), ctx.keyring.require(), syncing.choice(ctx))
                Exchange(own, remote, Tally(), self.progress).fetch(remote.ask(calls.Hello()))

    @contextmanager
    def connect(self, address: Address) -> Iterator[calls.Remote]:
        """Whatever fails in here comes out named, with the address in its message."""
        ctx, token = self._ctx, ""
        try:
            key = ctx.keyring.require()
            token = tokens(ctx).get(address) if address.kind == "http" else ""
            known = bool(_record(ctx, address).synced_at)
            with dialer(ctx).connect(address, token or key.peer_token, known=known) as remote:
                yield remote
        except (LoreError, OSError, sqlite3.Error) as error:
            raise self._explained(address, faults.named(error, str(ctx.root)), has_token=bool(token)) from error

    def _attempt(self, outcome: Outcome) -> None:
        ctx, tally, before = self._ctx, outcome.tally, _record(self._ctx, outcome.address)
        record, lost = before, tally.lost
        try:
            with self.connect(outcome.address) as remote:
                key, journal = ctx.keyring.require(), ctx.journal()
                inbound.recheck(journal, key)
                own = Holdings(journal, key, syncing.choice(ctx))
                terms, greeting = own.choice.terms(key.kid), remote.ask(calls.Hello())
                Exchange(own, remote, tally, self.progress).run(greeting, before.mark(terms))
                unverified.forget_other_key(ctx.db, key.kid.hex())
                through = before.mark(terms) if tally.held_back else own.through
                lost = before.lost + tally.lost - lost
                record = remotes.Record(before.url, terms, through, ctx.clock(), not greeting.writable, lost)
                if tally.damaged or tally.withheld:
                    raise exchange.incomplete(tally, "The rest is in sync.")
                if own.unsound:
                    raise Damaged("Some ops in this machine's log fail their check, and were not sent.")
        except LoreError as error:
            outcome.error = error
            delay = min(_FIRST_DELAY_MS << min(before.failures, 20), _MAX_DELAY_MS) * random.uniform(0.75, 1.25)
            record = record._replace(
                failures=before.failures + 1,
                failing_since=before.failing_since or ctx.clock(),
                retry_at=ctx.clock() + int(delay),
                code=error.code,
                cause=scrub(str(error)),
            )
        # On a full disk this fails too, and the first error is the one to tell.
        with suppress(*([sqlite3.OperationalError] if outcome.error else [])):
            remotes.save(ctx.db, record)
            if tally.deleted:
                log.set_meta(ctx.db, log.COPIES_STALE, "1")

    def _explained(self, address: Address, error: LoreError, *, has_token: bool) -> LoreError:
        theirs, key = error.details.pop("kid", None), None
        with suppress(LoreError):
            key = self._ctx.keyring.current()
        if isinstance(theirs, bytes) and key and theirs != key.kid:
            hint = "Pair this machine again with `lore sync join`, which takes the right key. Its memory is kept."
            if self._ctx.keyring.retired(theirs):
                hint = (
                    "That is this machine's former key. Move a hub, folder or git remote to the present one with "
                    "`lore sync rotate --repin`; on another machine, run `lore sync join`."
                )
            else:
                with suppress(sqlite3.OperationalError):
                    unverified.note_other_key(self._ctx.db, theirs.hex(), self._ctx.clock())
            message = f"It has key {theirs.hex()}, and this machine has {key.kid.hex()}. Nothing was sent."
            error = WrongKey(message, hint=hint)
        elif isinstance(error, Unauthorized) and address.kind == "http" and not has_token:
            error.message = "It needs a token, and this machine has none for it."
        error.message = f"{address}: {error.message}"
        return error
