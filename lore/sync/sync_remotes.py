"""Syncing with the configured remotes, remembering how each one answered, and backing off from one that fails."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import filelock

from lore.base import backoff, files, remote_address, sqlite, sqlite_errors
from lore.base.remote_address import Address
from lore.base.secrets.scrub import scrub
from lore.core import follow_project_id
from lore.core.context import Context
from lore.core.store import facts_in_force, log, unverified
from lore.errors import Damaged, Locked, LoreError, MatchAmbiguous, NoRemote
from lore.history import excluded_projects
from lore.history.indexing import update_index
from lore.sync import bundle_import, explain_failure, remote_state, sync_status, undo_machine
from lore.sync.exchange import Exchange, Progress, SyncCounts, incomplete_run_error
from lore.sync.hub_tokens import HubTokens
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LocalEnvelopes
from lore.sync.transports.connect import Connector
from lore.wire import calls

_LOCK_FILE = "sync.lock"
_LOCK_TIMEOUT = 600  # seconds
_FIRST_DELAY_MS = 2000
_MAX_DELAY_MS = 300_000
_MAX_PASSES = 3


@dataclass
class SyncOutcome:
    """How a sync with one remote went."""

    address: Address
    counts: SyncCounts = field(default_factory=SyncCounts)
    error: LoreError | None = None


def no_progress(stage: str, count: int) -> None:
    """Show no progress."""


def tokens_for(ctx: Context) -> HubTokens:
    return HubTokens(ctx.root, ctx.env, ctx.settings.remotes)


def connector_for(ctx: Context) -> Connector:
    return Connector(ctx.root, ctx.env, ctx.settings, is_attended=ctx.actor.role == "person")


def parse_typed_address(ctx: Context, text: str) -> Address:
    """Parse an address as it is typed at a shell, where a folder may be relative."""
    prefix = "git+" if text.startswith("git+") else ""
    path = text.removeprefix(prefix)
    if path.strip() and (path.startswith(("./", "../", "~/")) or os.path.isdir(ctx.cwd / path)):
        text = prefix + os.path.normpath(ctx.cwd / ctx.settings.expand_home(path))
    return remote_address.parse(text)


def select_remotes(ctx: Context, name: str | None) -> list[Address]:
    """Return all the remotes or, given a name, the one with that address or that part of an address."""
    remotes = ctx.settings.remotes
    if not remotes:
        raise NoRemote("No remote is set up on this machine.")
    if name is None:
        return remotes
    exact = None
    with suppress(LoreError):
        exact = parse_typed_address(ctx, name)
    matches = [address for address in remotes if address == exact]
    if not matches:
        matches = [address for address in remotes if name in str(address)]
    if not matches:
        raise NoRemote("No remote has that address.", hint="`lore sync status` lists them.")
    if len(matches) > 1:
        raise MatchAmbiguous(f"That could be {' or '.join(map(str, matches))}.", hint="Give more of the address.")
    return matches


def run(ctx: Context, remotes: list[Address], progress: Progress = no_progress) -> list[SyncOutcome]:
    """Sync with these remotes. One remote's failure does not stop the others."""
    with locked_session(ctx, progress) as session:
        return session.sync(remotes)


def run_due(ctx: Context) -> float | None:
    """Sync with the remotes that are not backing off. Return in how many seconds the worker should retry, if at all."""
    remotes = ctx.settings.remotes
    run(ctx, [address for address in remotes if not _is_backing_off(ctx, address)])
    ctx.store.journal().has_ops_to_send = False  # the worker need not wake itself
    states = [_state_of(ctx, address) for address in remotes]
    retry_times = [state.retry_at for state in states if _is_worth_retrying(ctx, state)]
    if not retry_times:
        return None
    return max(min(retry_times) - ctx.clock(), 0) / 1000


def _is_worth_retrying(ctx: Context, state: remote_state.RemoteState) -> bool:
    if not state.failures or state.code in facts_in_force.NEEDS_A_PERSON:
        return False
    return sync_status.count_unsent(ctx, state) > 0


def _is_backing_off(ctx: Context, address: Address) -> bool:
    wait_ms = _state_of(ctx, address).retry_at - ctx.clock()
    # A time further off than any delay means that the clock was set back.
    return 0 < wait_ms <= 2 * _MAX_DELAY_MS


def _state_of(ctx: Context, address: Address) -> remote_state.RemoteState:
    return remote_state.get(ctx.store.db(), str(address))


@contextmanager
def locked_session(ctx: Context, progress: Progress = no_progress) -> Iterator["SyncSession"]:
    """Yield a session that holds the sync lock, since a store has one run at a time."""
    journal = ctx.store.journal()
    lock = filelock.FileLock(ctx.root / _LOCK_FILE, mode=0o600)
    _acquire(lock, progress)
    try:
        ctx.reload_settings()
        yield SyncSession(ctx, progress)
        if sqlite.get_meta(journal.db, log.COPIES_STALE):
            shutil.rmtree(ctx.root / files.GIT_COPIES, ignore_errors=True)
            sqlite.set_meta(journal.db, log.COPIES_STALE, "")
    finally:
        lock.release()


def _acquire(lock: filelock.BaseFileLock, progress: Progress) -> None:
    with suppress(filelock.Timeout):
        lock.acquire(timeout=1)
        return
    progress("Waiting", 0)
    try:
        lock.acquire(timeout=_LOCK_TIMEOUT)
    except filelock.Timeout:
        raise Locked("Another sync is still running on this store.") from None


class SyncSession:
    """What connects to remotes and syncs with them, for one caller."""

    def __init__(self, ctx: Context, progress: Progress) -> None:
        self._ctx = ctx
        self._progress = progress

    def sync(self, remotes: list[Address]) -> list[SyncOutcome]:
        """Sync with each remote, and pass on to each what the later ones brought."""
        ctx = self._ctx
        outcomes = {address: SyncOutcome(address) for address in remotes}
        # git goes last. Its history keeps what it is sent, and another remote may know that to be erased.
        order = sorted(remotes, key=lambda address: address.kind == "git")
        behind = set(remotes)
        update_index.run_around_sync(ctx)
        undo_machine.keep_out_rejected(ctx)  # a peer or a bundle may have brought it
        for address in order * _MAX_PASSES:
            if address in behind and not outcomes[address].error:
                behind.discard(address)
                behind |= self._sync_and_follow_up(outcomes[address], set(remotes))

        if remotes == ctx.settings.remotes and not any(outcome.error for outcome in outcomes.values()):
            ctx.store.journal().has_ops_to_send = False
        if any(outcome.counts.pulled for outcome in outcomes.values()):
            update_index.run_around_sync(ctx)
        return list(outcomes.values())

    def fetch(self, remotes: list[Address]) -> None:
        """Fetch from each remote, and send nothing. Failures are left for a full sync to report."""
        for address in remotes:
            with suppress(LoreError), self.connect(address) as remote:
                exchange = self.exchange(LocalEnvelopes.of(self._ctx), remote, SyncCounts())
                exchange.fetch(remote.ask(calls.HelloCall()))

    def exchange(self, local: LocalEnvelopes, remote: calls.Remote, counts: SyncCounts) -> Exchange:
        return Exchange(local, Keyring.of(self._ctx), remote, counts, self._progress)

    @contextmanager
    def connect(self, address: Address) -> Iterator[calls.Remote]:
        """Yield a remote. Whatever fails meanwhile comes out as a `LoreError`, with the address in its message."""
        ctx = self._ctx
        token = ""
        try:
            key = Keyring.of(ctx).require()
            if address.kind == "http":
                token = tokens_for(ctx).get(address)
            has_synced = bool(_state_of(ctx, address).synced_at)
            connector = connector_for(ctx)
            with connector.connect(address, token or key.peer_token, has_synced=has_synced) as remote:
                yield remote
        except (LoreError, OSError, sqlite3.Error) as error:
            lore_error = sqlite_errors.to_lore_error(error, str(ctx.root))
            raise explain_failure.explain(ctx, address, lore_error, has_token=bool(token)) from error

    def _sync_and_follow_up(self, outcome: SyncOutcome, remotes: set[Address]) -> set[Address]:
        """Sync with one remote, and write what the ops from it call for. Return the remotes that this leaves behind."""
        ctx = self._ctx
        pulled_before = outcome.counts.pulled
        selection_before = excluded_projects.sync_selection(ctx)
        last_seq_before = log.last_seq(ctx.store.db())
        self._sync_and_record(outcome)
        if outcome.counts.pulled == pulled_before:
            return set()

        follow_project_id.link_url_spellings(ctx.store.writer())
        undo_machine.keep_out_rejected(ctx)
        # An erasure that met what arrived has written too.
        has_written = log.has_own_since(ctx.store.db(), last_seq_before)
        # A link that just arrived can bring another project into the selection.
        if excluded_projects.sync_selection(ctx) != selection_before or has_written:
            return remotes
        return remotes - {outcome.address}

    def _sync_and_record(self, outcome: SyncOutcome) -> None:
        """Sync with one remote, and save its state. A failure goes into the outcome, and starts a back-off."""
        ctx = self._ctx
        counts = outcome.counts
        before = _state_of(ctx, outcome.address)
        state = before
        try:
            with self.connect(outcome.address) as remote:
                bundle_import.accept_newly_proven(ctx.store.journal(), Keyring.of(ctx).require())
                local = LocalEnvelopes.of(ctx)
                state = self._sync_one(local, remote, counts, before)
                if counts.damaged or counts.withheld:
                    raise incomplete_run_error(counts, "The rest is in sync.")
                if local.failing_rows:
                    raise Damaged("Some ops in this machine's log fail their check, and were not sent.")
        except LoreError as error:
            outcome.error = error
            delay = backoff.delay(before.failures, base=_FIRST_DELAY_MS, limit=_MAX_DELAY_MS, jitter=0.25)
            state = state._replace(
                failures=before.failures + 1,
                failing_since=before.failing_since or ctx.clock(),
                retry_at=ctx.clock() + int(delay),
                code=error.code,
                cause=scrub(str(error)),
            )
        # On a full disk this fails too, and the first error is the one to report.
        with suppress(sqlite3.OperationalError):
            remote_state.save(ctx.store.db(), state)
            if counts.deleted:
                sqlite.set_meta(ctx.store.db(), log.COPIES_STALE, "1")

    def _sync_one(
        self, local: LocalEnvelopes, remote: calls.Remote, counts: SyncCounts, before: remote_state.RemoteState
    ) -> remote_state.RemoteState:
        """Run one exchange, and return what is known of the remote after it."""
        db = self._ctx.store.db()
        pulled_before = counts.pulled
        lost_before = counts.lost
        greeting = remote.ask(calls.HelloCall())
        self.exchange(local, remote, counts).run(greeting, before)
        unverified.forget_other_key(db, local.key.kid.hex())

        sent_through = local.named_through
        added_meanwhile, last_seq = log.count_since(db, local.named_through)
        if added_meanwhile <= counts.pulled - pulled_before:  # all of those came from this remote
            sent_through = last_seq
        return remote_state.RemoteState(
            before.url,
            b"".join(sorted(local.current_lanes())),
            sent_through=sent_through,
            synced_at=self._ctx.clock(),
            read_only=not greeting.writable,
            held_back=counts.held_back,
            lost=before.lost + counts.lost - lost_before,
        )
