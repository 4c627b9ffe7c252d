"""This store as a remote sees it: the sealed form of the ops that travel. A peer answers from this."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress

from lore.base import sqlite
from lore.core.context import Context
from lore.core.model import ops
from lore.core.scope import Scope
from lore.core.store import log, sealed_names
from lore.core.what_syncs import SyncSelection
from lore.core.write import keep_erased_out, receive
from lore.core.write.journal import Journal
from lore.errors import Damaged
from lore.history import excluded_projects
from lore.sync.keyring import Keyring
from lore.wire import calls, envelope, envelope_header
from lore.wire.envelope_store import EnvelopeStore, IndexEntry, check_lane_count, summarize_lane
from lore.wire.keys import SyncKey

LOST_KEY_HINT = (
    "The store key is missing or was replaced. `lore sync resign --force` lists the ops and can sign them again."
)


class LocalEnvelopes(EnvelopeStore):
    """The log's ops as envelopes under one key. Each is sealed when it is asked for; only its name is stored."""

    def __init__(self, journal: Journal, key: SyncKey, read_selection: Callable[[], SyncSelection]) -> None:
        if journal.key_is_lost():
            raise Damaged("The log cannot be checked, so nothing was synced.", hint=LOST_KEY_HINT)
        keep_erased_out.before_sending(journal)
        self.journal = journal
        self.key = key
        self.named_through = log.last_seq(journal.db)  # everything up to here gets its name now
        _, failing_count = record_envelope_names(journal, key, apply=True)
        self.failing_rows = failing_count
        # Only now, so that an op that was written after an exclusion never meets the selection from before.
        self.selection = read_selection()
        self.wants_lane = self.selection.lane_filter(key.lane)
        self.lanes = self.current_lanes()
        self._is_authentic = journal.authenticator()

    @classmethod
    def of(cls, ctx: Context, key: SyncKey | None = None) -> "LocalEnvelopes":
        """Return the caller's store as envelopes, by default under the current key."""

        def read_selection() -> SyncSelection:
            ctx.reload_settings()  # a run can outlast a change to what syncs
            return excluded_projects.sync_selection(ctx)

        journal = ctx.store.journal()
        excluded_projects.record_plain_folders(ctx)
        return cls(journal, key or Keyring.of(ctx).require(), read_selection)

    def current_lanes(self) -> set[bytes]:
        """Return the lanes that have envelopes and are selected, including those that have arrived since `lanes`."""
        streams = sealed_names.lanes(self.journal.db, self.key.kid)
        return {lane for lane, stream, scope in streams if self.selection.includes_stream(stream, scope)}

    def pinned_kid(self) -> bytes:
        return self.key.kid

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[IndexEntry]:
        lanes = self.lanes if lane is None else self.lanes & {lane}
        for listed_lane in sorted(lanes):
            yield from sealed_names.names_in_lane(self.journal.db, listed_lane, start)

    def summaries(self) -> dict[bytes, calls.Summary]:
        db = self.journal.db
        with sqlite.transaction(db, write=False):
            kept = sealed_names.kept_summaries(db)
            lanes = {lane: calls.Summary(*kept[lane]) for lane in self.lanes & kept.keys()}
            made = {lane: summarize_lane(self.index(lane)) for lane in self.lanes - kept.keys()}
            # SQLite refuses at once if another process has written meanwhile, so nothing stale is saved.
            with suppress(sqlite3.OperationalError):
                sealed_names.keep_summaries(db, [(lane, new.count, new.digest) for lane, new in made.items()])
                db.commit()
        filled = {lane: summary for lane, summary in (lanes | made).items() if summary.count}
        check_lane_count(len(filled))
        return filled

    def bucket(self, lane: bytes, number: int) -> dict[bytes, int]:
        """Return the names in one bucket of a lane, each with its op's place in the log."""
        if lane not in self.lanes:
            return {}
        return sealed_names.names_in_bucket(self.journal.db, lane, number)

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        for name in names:
            yield self.seal_row(sealed_names.row_named(self.journal.db, lane, name))

    def seal_row(self, row: log.LogRow | None) -> bytes:
        """Return a row's envelope. It is empty for a row that is gone, must stay here, or fails its check."""
        if row is None:
            return b""
        if not self._is_authentic(row):
            self.failing_rows += 1
            return b""
        op = ops.decode(row.data)
        if not self.selection.includes_op(op):
            return b""
        return envelope.seal(op, self.key)

    def diff(self, call: calls.DiffCall) -> calls.Differences:
        if not self.wants_lane(call.lane):
            return calls.Differences({}, declined=True)
        return super().diff(call)

    def put(self, call: calls.PutCall) -> calls.Done:
        self.check_key(call.kid)
        seals = [open_envelope(sealed, self.key) for sealed in call.envelopes]
        selected = [seal for seal in seals if self.selection.includes_op(seal.op)]
        added, _ = receive.accept_sealed(self.journal, call.kid, selected)
        return calls.Done(added)

    def delete(self, _: calls.DeleteCall) -> calls.Done:
        """Delete nothing. Only a verified erasure takes anything out of a log."""
        return calls.Done()


def open_envelope(sealed: bytes, key: SyncKey) -> sealed_names.SealedName:
    """Return an envelope's op, with its lane and its name."""
    return sealed_names.SealedName(envelope.unseal(sealed, key), *envelope_header.index_entry(sealed))


def record_envelope_names(journal: Journal, key: SyncKey, *, apply: bool) -> tuple[int, int]:
    """Record each authentic op's name under this key, whoever wrote it.

    Return how many ops were named, and how many rows fail their check.
    """
    db = journal.db
    is_authentic = journal.authenticator()
    checked_before = sealed_names.checked_through(db, key.kid)
    checked_through = log.last_seq(db)
    named_count = 0
    failing_seqs = []
    for page in sealed_names.rows_without_name(db, key.kid, checked_before, checked_through):
        seals = []
        for row in page:
            if not is_authentic(row):
                failing_seqs.append(row.seq)
                continue
            op = ops.decode(row.data)
            if Scope(op.frame.scope).syncs:
                lane, name = envelope_header.index_entry(envelope.seal(op, key))
                seals.append(sealed_names.SealedName(op, lane, name))
        named_count += len(seals)
        if apply and seals:
            with journal.transaction():
                sealed_names.add(db, key.kid, seals)
    if failing_seqs:
        checked_through = min(failing_seqs) - 1  # it stays behind a failing row, so that every run meets that again
    if apply and checked_through > checked_before:
        sealed_names.set_checked_through(db, key.kid, checked_through)
    return named_count, len(failing_seqs)
