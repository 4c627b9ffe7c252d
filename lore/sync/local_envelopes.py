"""This store as a remote sees it: the sealed form of the ops that travel. A peer answers from this."""

from collections.abc import Callable, Iterator

from lore.core.model import ops
from lore.core.store import log, sealed_names
from lore.core.what_syncs import Choice
from lore.core.write import keep_erased_out, receive
from lore.core.write.journal import Journal
from lore.errors import Damaged
from lore.wire import calls, envelope, envelope_header
from lore.wire.envelope_store import Entry, Shelf
from lore.wire.keys import SyncKey

LOST_KEY = "The store key is missing or was replaced. `lore sync resign --force` lists the ops and can sign them again."


class Holdings(Shelf):
    def __init__(self, journal: Journal, key: SyncKey, choose: Callable[[], Choice]) -> None:
        if journal.key_is_lost():
            raise Damaged("The log cannot be checked, so nothing was synced.", hint=LOST_KEY)
        keep_erased_out.before_sending(journal)
        self.journal, self.key = journal, key
        self.through = log.last_seq(journal.db)  # everything up to here gets its name now
        _, self.unsound = name_ops(journal, key, apply=True)
        # Only now, so that an op that was written after an exclusion never meets the choice from before.
        self.choice = choose()
        self.wants = self.choice.lanes(key.lane)
        self.lanes = self.lanes_now()
        self._authentic = journal.authenticator()

    def lanes_now(self) -> set[bytes]:
        streams = sealed_names.lanes(self.journal.db, self.key.kid)
        return {lane for lane, stream, scope in streams if self.choice.admits(stream, scope)}

    def pinned(self) -> bytes:
        return self.key.kid

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[Entry]:
        for each in sorted(self.lanes if lane is None else self.lanes & {lane}):
            yield from sealed_names.index(self.journal.db, each, start)

    def bucket(self, lane: bytes, number: int) -> dict[bytes, int]:
        return sealed_names.bucket(self.journal.db, lane, number) if lane in self.lanes else {}

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        return (self.sealed(sealed_names.row_named(self.journal.db, lane, name)) for name in names)

    def sealed(self, row: log.Row | None) -> bytes:
        """Empty for a row that is gone, must stay here, or fails its check."""
        if row is None:
            return b""
        if not self._authentic(row):
            self.unsound += 1
            return b""
        op = ops.decode(row.data)
        return envelope.seal(op, self.key) if self.choice.travels(op) else b""

    def diff(self, call: calls.Diff) -> calls.Differences:
        return super().diff(call) if self.wants(call.lane) else calls.Differences({}, declined=True)

    def put(self, call: calls.Put) -> calls.Done:
        self.check_key(call.kid)
        opened = [opened_seal(each, self.key) for each in call.envelopes]
        added, _ = receive.sealed(self.journal, call.kid, [each for each in opened if self.choice.travels(each.op)])
        return calls.Done(added)

    def delete(self, _: calls.Delete) -> calls.Done:
        """Only a verified erasure takes anything out of a log."""
        return calls.Done()


def opened_seal(sealed: bytes, key: SyncKey) -> sealed_names.Seal:
    return sealed_names.Seal(envelope.unseal(sealed, key), *envelope_header.entry(sealed))


def name_ops(journal: Journal, key: SyncKey, *, apply: bool) -> tuple[int, int]:
    """Record each authentic op's name under this key, whoever wrote it. Counts those named, and those that fail."""
    db, authentic = journal.db, journal.authenticator()
    before, through = sealed_names.checked_through(db, key.kid), log.last_seq(db)
    count, failing = 0, []
    for page in sealed_names.missing(db, key.kid, before, through):
        names = []
        for row in page:
            if not authentic(row):
                failing.append(row.seq)
            elif not ops.is_local((op := ops.decode(row.data)).frame.scope):
                sealed = envelope.seal(op, key)
                names.append(sealed_names.Seal(op, *envelope_header.entry(sealed)))
        count += len(names)
        if apply and names:
            with journal.transaction():
                sealed_names.add(db, key.kid, names)
    if failing:
        through = min(failing) - 1  # the mark stays behind a failing row, so that every run meets it again
    if apply and through > before:
        sealed_names.set_checked_through(db, key.kid, through)
    return count, len(failing)
