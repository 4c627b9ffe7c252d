"""Syncing with the configured remotes, and remembering how each one answered."""

import os
import random
import shlex
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock
from msgspec import Struct, field

from lore.base import files, remote_address, settings, sqlite, sqlite_errors
from lore.base.remote_address import Address
from lore.base.secrets.scrub import scrub
from lore.core import follow_project_id
from lore.core.context import Context
from lore.core.store import facts_in_force, log, unverified
from lore.errors import Damaged, Locked, LoreError, MatchAmbiguous, NoKey, NoRemote, Unauthorized, WrongKey
from lore.history import excluded_projects
from lore.history.indexing import update_index
from lore.sync import bundle_import, keys_and_bundles, remote_state, sync_status, undo_machine
from lore.sync.exchange import Exchange, Progress, Tally, incomplete
from lore.sync.hub_tokens import Tokens
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import Holdings
from lore.sync.transports.connect import Dialer
from lore.wire import calls

_LOCK = "sync.lock"
_LOCK_PATIENCE = 600
_FIRST_DELAY_MS = 2000
_MAX_DELAY_MS = 300_000
_MAX_PASSES = 3
ONE_PERSONS = "A key is one person's: a teammate needs a remote and a key of their own."
FORMER_KEY = (
    "This machine has retired that key. If the remote is another machine, run `lore sync join` there, to one of this "
    "machine's remotes. For a hub, folder or git remote, see what `lore sync rotate --repin` would do."
)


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


def typed(ctx: Context, text: str) -> Address:
    """As at a shell, where a folder may be relative."""
    prefix, rest = ("git+", text[4:]) if text.startswith("git+") else ("", text)
    if rest.strip() and (rest.startswith(("./", "../", "~/")) or os.path.isdir(ctx.cwd / rest)):
        text = prefix + os.path.normpath(ctx.cwd / ctx.settings.expanded(rest))
    return remote_address.parse(text)


def select(ctx: Context, name: str | None) -> list[Address]:
    """All of them, or the one with this address or this part of an address."""
    if not (every := ctx.settings.remotes):
        raise NoRemote("No remote is set up on this machine.")
    if name is None:
        return every
    exact = None
    with suppress(LoreError):
        exact = typed(ctx, name)
    found = [each for each in every if each == exact] or [each for each in every if name in str(each)]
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
    every = ctx.settings.remotes
    run(ctx, [each for each in every if not _is_backing_off(ctx, each)])
    ctx.store.journal().has_news = False  # the worker need not wake itself
    retries = [
        record.retry_at
        for record in (_record(ctx, each) for each in every)
        if record.failures and record.code not in facts_in_force.NEEDS_A_PERSON and sync_status.unsent(ctx, record)
    ]
    return max(min(retries) - ctx.clock(), 0) / 1000 if retries else None


def _is_backing_off(ctx: Context, address: Address) -> bool:
    # A time further off than any delay means that the clock was set back.
    return 0 < _record(ctx, address).retry_at - ctx.clock() <= 2 * _MAX_DELAY_MS


def _record(ctx: Context, address: Address) -> remote_state.Record:
    return remote_state.get(ctx.store.db(), str(address))


@contextmanager
def running(ctx: Context, progress: Progress = quietly) -> Iterator["Session"]:
    """One run per store at a time."""
    journal = ctx.store.journal()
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
        ctx.reload_settings()
        yield Session(ctx, progress)
        if sqlite.get_meta(journal.db, log.COPIES_STALE):
            shutil.rmtree(ctx.root / files.GIT_COPIES, ignore_errors=True)
            sqlite.set_meta(journal.db, log.COPIES_STALE, "")
    finally:
        lock.release()


class Session:
    def __init__(self, ctx: Context, progress: Progress) -> None:
        self._progress = progress
        self._ctx = ctx

    def sync(self, chosen: list[Address]) -> list[Outcome]:
        """Passes on to each remote what the later ones brought."""
        ctx, outcomes = self._ctx, {each: Outcome(each) for each in chosen}
        # git goes last. Its history keeps what it is sent, and another remote may know that to be erased.
        order, behind = sorted(chosen, key=lambda each: each.kind == "git"), set(chosen)
        update_index.around_sync(ctx)
        undo_machine.keep_out_rejected(ctx)  # a peer or a bundle may have brought it
        for address in order * _MAX_PASSES:
            outcome = outcomes[address]
            if address in behind and not outcome.error:
                pulled, choice = outcome.tally.pulled, excluded_projects.choice(ctx)
                written = log.last_own_seq(ctx.store.db())
                self._attempt(outcome)
                behind.discard(address)
                if outcome.tally.pulled > pulled:
                    self._follow_up()
                    has_written = log.last_own_seq(ctx.store.db()) != written  # also where an erasure met what arrived
                    # A link that just arrived can bring another project into the choice.
                    is_level = choice == excluded_projects.choice(ctx) and not has_written
                    behind = set(chosen) - {address} if is_level else set(chosen)
        if chosen == ctx.settings.remotes and not any(each.error for each in outcomes.values()):
            ctx.store.journal().has_news = False
        if any(each.tally.pulled for each in outcomes.values()):
            update_index.around_sync(ctx)
        return list(outcomes.values())

    def _follow_up(self) -> None:
        """Write what the ops that have just arrived call for."""
        follow_project_id.join_spellings(self._ctx.store.writer())
        undo_machine.keep_out_rejected(self._ctx)

    def fetch(self, chosen: list[Address]) -> None:
        """Sends nothing, and leaves failures for a full sync to tell."""
        for address in chosen:
            with suppress(LoreError), self.connect(address) as remote:
                self.exchange(keys_and_bundles.holdings(self._ctx), remote, Tally()).fetch(remote.ask(calls.Hello()))

    def exchange(self, own: Holdings, remote: calls.Remote, tally: Tally) -> Exchange:
        return Exchange(own, Keyring.of(self._ctx), remote, tally, self._progress)

    @contextmanager
    def connect(self, address: Address) -> Iterator[calls.Remote]:
        """Whatever fails in here comes out named, with the address in its message."""
        ctx, token = self._ctx, ""
        try:
            key = Keyring.of(ctx).require()
            token = tokens(ctx).get(address) if address.kind == "http" else ""
            known = bool(_record(ctx, address).synced_at)
            with dialer(ctx).connect(address, token or key.peer_token, known=known) as remote:
                yield remote
        except (LoreError, OSError, sqlite3.Error) as error:
            raise self._explained(address, sqlite_errors.named(error, str(ctx.root)), has_token=bool(token)) from error

    def _attempt(self, outcome: Outcome) -> None:
        ctx, tally = self._ctx, outcome.tally
        record = before = _record(ctx, outcome.address)
        try:
            with self.connect(outcome.address) as remote:
                bundle_import.recheck(ctx.store.journal(), Keyring.of(ctx).require())
                own = keys_and_bundles.holdings(ctx)
                record = self._level(own, remote, tally, before)
                if tally.damaged or tally.withheld:
                    raise incomplete(tally, "The rest is in sync.")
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
        with suppress(sqlite3.OperationalError):
            remote_state.save(ctx.store.db(), record)
            if tally.deleted:
                sqlite.set_meta(ctx.store.db(), log.COPIES_STALE, "1")

    def _level(
        self, own: Holdings, remote: calls.Remote, tally: Tally, before: remote_state.Record
    ) -> remote_state.Record:
        """One run, and what is known of the remote after it."""
        db, pulled, lost = self._ctx.store.db(), tally.pulled, tally.lost
        greeting = remote.ask(calls.Hello())
        self.exchange(own, remote, tally).run(greeting, before)
        unverified.forget_other_key(db, own.key.kid.hex())
        added, last = log.count_since(db, own.through)
        return remote_state.Record(
            before.url,
            b"".join(sorted(own.lanes_now())),
            sent_through=last if added <= tally.pulled - pulled else own.through,
            synced_at=self._ctx.clock(),
            read_only=not greeting.writable,
            held_back=tally.held_back,
            lost=before.lost + tally.lost - lost,
        )

    def _explained(self, address: Address, error: LoreError, *, has_token: bool) -> LoreError:
        ctx, theirs, key = self._ctx, error.details.pop("kid", None), None
        with suppress(LoreError):
            key = Keyring.of(ctx).current()
        if isinstance(theirs, bytes) and key and theirs != key.kid:
            message = f"It has key {theirs.hex()}, and this machine has {key.kid.hex()}. Nothing was sent."
            hint = (
                f"{ONE_PERSONS} If that remote is yours, `lore sync join {shlex.quote(str(address))}` takes its key, "
                "and merges the two memories."
            )
            is_former = Keyring.of(ctx).retired(theirs) is not None
            error = WrongKey(message, hint=FORMER_KEY if is_former else hint)
            if not is_former:
                with suppress(sqlite3.OperationalError):
                    unverified.note_other_key(ctx.store.db(), theirs.hex(), ctx.clock())
        elif isinstance(error, Unauthorized) and address.kind == "http" and not has_token:
            error.message = "It needs a token, and this machine has none for it."
        if variable := _variable_at_fault(ctx, address, error):
            error.hint = f"Set {variable} afresh: `lore sync invite --env` prints it on a machine that syncs."
        error.message = f"{address}: {error.message}"
        return error


def _variable_at_fault(ctx: Context, address: Address, error: LoreError) -> str:
    """Where the environment sets sync up, pairing again would mend nothing."""
    from_variables = ctx.settings.source("sync_url") == "environment"
    if isinstance(error, WrongKey | NoKey) and (
        Keyring.of(ctx).overridden or (from_variables and not Keyring.of(ctx).text())
    ):
        return settings.variable(settings.SYNC_KEY)
    if not isinstance(error, Unauthorized) or address != (saved := tokens(ctx)).first_hub:
        return ""
    unsaved = saved.overridden(address) or (from_variables and not saved.get(address))
    return settings.variable(settings.SYNC_TOKEN) if unsaved else ""
