"""One run against one remote, of whatever kind: compare, fetch, apply, delete what was erased, send."""

from collections.abc import Callable, Iterator
from contextlib import closing

from msgspec import Struct

from lore.base.text import counted
from lore.core.model.ops import Del, Op
from lore.core.store import sealed_names, unverified
from lore.core.write import receive
from lore.errors import Damaged, WrongKey
from lore.sync import remote_state
from lore.sync.fetch_buffer import Spool
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import Holdings, opened_seal
from lore.wire import calls, envelope_header, envelope_store
from lore.wire.keys import SyncKey

Progress = Callable[[str, int], None]  # "Fetched", "Applied" or "Sent", and how many so far
MAX_DAMAGED = 100
_MAX_WITHHELD = 10_000


class Tally(Struct):
    pulled: int = 0
    pushed: int = 0
    deleted: int = 0  # envelopes of erased ops, or of settled ones under a retired key
    lost: int = 0  # of those pushed, the ones that the remote had taken before
    held_back: int = 0  # this machine may only read, or a peer declines them
    unverified: int = 0
    unverified_without_room: int = 0
    other_key: int = 0  # under a key that this machine never had
    excluded: int = 0  # fetched, since its lane did not tell that it is left out here
    damaged: int = 0
    withheld: int = 0  # listed, but not delivered


class _OtherKey(Exception):
    """A lane belongs to one key, so one such envelope speaks for all in it."""


class Exchange:
    """It keeps no cursor, so resuming is running again. The tally holds also when a run fails."""

    def __init__(self, own: Holdings, ring: Keyring, remote: calls.Remote, tally: Tally, progress: Progress) -> None:
        self._own, self._ring, self._remote, self._tally, self._progress = own, ring, remote, tally, progress
        self._db = own.journal.db
        self._trusted = own.key
        self._unsent: list[int] = []
        self._doomed: dict[bytes, list[bytes]] = {}
        self._fetched = 0
        self._passed_over: list[Op] | None = None  # only while salvaging

    def run(self, greeting: calls.Greeting, before: remote_state.Record) -> None:
        self._tally.held_back = 0
        self.fetch(greeting)
        if not greeting.writable:
            self._tally.held_back += len(self._unsent)
            return
        for lane, names in self._doomed.items():
            for page in calls.paged(names, len):
                self._tally.deleted += self._remote.ask(calls.Delete(lane, page)).count
        self._push(before)
        if greeting.kid is None and not self._tally.pushed:
            # So that a second machine takes this key, rather than making another.
            self._remote.ask(calls.Pin(self._own.key.kid))

    def salvage(self, greeting: calls.Greeting) -> list[Op]:
        """Fetch from a remote that is still pinned to a retired key, which is the one that `own` is under.

        Changes to facts are staged for review. Returns the other ops that are new, which take no room there.
        """
        self._trusted = self._ring.require()
        self._passed_over = []
        self.fetch(greeting)
        return self._passed_over

    def fetch(self, greeting: calls.Greeting) -> None:
        if greeting.kid not in (None, self._own.key.kid):
            raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
        ours = envelope_store.summaries(self._own.index())
        theirs = {lane: summary for lane, summary in greeting.lanes.items() if self._own.wants(lane)}
        differing = sorted(lane for lane in ours.keys() | theirs.keys() if ours.get(lane) != theirs.get(lane))
        broken = unverified.broken(self._db) if differing else set()
        with closing(Spool()) as spool:
            try:
                for lane in differing:
                    try:
                        for wanted in self._compare(lane):
                            self._fetch(lane, [name for name in wanted if name not in broken], spool)
                    except _OtherKey:
                        self._tally.other_key += theirs[lane].count
            except Exception:
                # What did arrive is kept, so that even a link that always breaks gets there in the end.
                self._apply(spool)
                raise
            self._apply(spool)

    def _compare(self, lane: bytes) -> Iterator[list[bytes]]:
        """The names that only the remote has, an answer at a time. Those that only we have go into `_unsent`."""
        digests, start = envelope_store.bucket_digests(self._own.index(lane)), 0
        while start < calls.BUCKETS:
            answer = self._remote.ask(calls.Diff(lane, digests, start))
            if answer.declined:
                self._tally.held_back += sum(1 for _ in self._own.index(lane))
                return
            wanted: list[bytes] = []
            for number, theirs in envelope_store.listed(answer, start):
                ours = self._own.bucket(lane, number)
                wanted += sorted(theirs - ours.keys())
                self._unsent += [seq for name, seq in ours.items() if name not in theirs]
            yield wanted
            start = answer.next

    def _fetch(self, lane: bytes, names: list[bytes], spool: Spool) -> None:
        at = 0
        while asked := names[at : at + calls.PAGE]:
            given = self._remote.ask(calls.Get(lane, asked)).envelopes
            pairs = zip(asked, given, strict=False)
            opened = [found for name, sealed in pairs if (found := self._open(lane, name, sealed))]
            chosen = [(key, seal) for key, seal in opened if self._own.choice.travels(seal.op)]
            self._tally.excluded += len(opened) - len(chosen)
            spool.add(seal for key, seal in chosen if key is self._trusted)
            if unproven := [(key, seal) for key, seal in chosen if key is not self._trusted]:
                self._stage(unproven)
            if self._tally.damaged >= MAX_DAMAGED or self._tally.withheld >= _MAX_WITHHELD:
                raise incomplete(self._tally, "The run stopped there.")
            at += len(given)
            self._fetched += len(given)
            self._progress("Fetched", self._fetched)

    def _open(self, lane: bytes, name: bytes, sealed: bytes) -> tuple[SyncKey, sealed_names.Seal] | None:
        if not sealed:
            self._tally.withheld += 1
            return None
        if envelope_header.entry(sealed) != (lane, name):
            # Altered on the way. The name may be a good op's, so the next run asks for it again.
            self._tally.damaged += 1
            return None
        key = self._key_for(lane, envelope_header.kid(sealed))
        try:
            return key, opened_seal(sealed, key)
        except Damaged:
            unverified.note_broken(self._db, name)
            self._tally.damaged += 1
            return None

    def _key_for(self, lane: bytes, kid: bytes) -> SyncKey:
        """In a shared folder, files arrive in any order, also around a rotation."""
        if kid == self._own.key.kid or lane in self._own.lanes:
            return self._own.key
        if kid == self._trusted.kid:
            return self._trusted
        if retired := self._ring.retired(kid):
            return retired
        raise _OtherKey

    def _stage(self, page: list[tuple[SyncKey, sealed_names.Seal]]) -> None:
        """A lost machine may have written these, so they wait for review. It can read them too, so then they go."""
        unverified.dismiss_leftovers(self._db)
        if self._passed_over is not None:
            others = [seal.op for _, seal in page if not isinstance(seal.op.body, Del)]
            self._passed_over += [op for op in others if not unverified.is_settled(self._db, op.id)]
            page = [(key, seal) for key, seal in page if isinstance(seal.op.body, Del)]
            with self._own.journal.transaction():
                for _, seal in page:
                    unverified.hold(self._db, seal.op.id)
        tagged = [(seal.op, key.tag(seal.op.data).hex()) for key, seal in page]
        staged, excess = receive.unproven(self._own.journal, tagged)
        self._tally.unverified += staged
        self._tally.unverified_without_room += excess
        self._doom([seal for _, seal in page if unverified.is_settled(self._db, seal.op.id)])

    def _apply(self, spool: Spool) -> None:
        for page in calls.paged(spool.in_order(), lambda each: len(each.op.data), receive.BULK):
            added, erased = receive.sealed(self._own.journal, self._trusted.kid, page)
            self._doom(erased)
            self._tally.pulled += added
            self._progress("Applied", self._tally.pulled)

    def _doom(self, page: list[sealed_names.Seal]) -> None:
        for _, lane, name in page:
            self._doomed.setdefault(lane, []).append(name)

    def _push(self, before: remote_state.Record) -> None:
        # Once ops were held back, there is no telling them from ops that were lost.
        had = set() if before.held_back else before.sent_lanes()
        # In the order of the log, so that a push that is cut short leaves no gap. None is newer than the choice.
        due = sorted(seq for seq in self._unsent if seq <= self._own.through)
        sealed = ((seq, self._own.sealed(sealed_names.row_at(self._db, seq))) for seq in due)
        for page in calls.paged(((seq, data) for seq, data in sealed if data), lambda each: len(each[1])):
            self._remote.ask(calls.Put([data for _, data in page]))
            self._tally.pushed += len(page)
            self._tally.lost += sum(
                seq <= before.sent_through and envelope_header.lane(data) in had for seq, data in page
            )
            self._progress("Sent", self._tally.pushed)


def incomplete(tally: Tally, outcome: str) -> Damaged:
    faults = []
    if tally.damaged:
        faults.append(f"sent {counted(tally.damaged, 'damaged envelope')}")
    if tally.withheld:
        faults.append(f"did not deliver {counted(tally.withheld, 'envelope')} that it lists")
    hint = "Nothing damaged was applied. Sync the other machines, which send good copies, and then this one again."
    return Damaged(f"The remote {' and '.join(faults)}. {outcome}", hint=hint)
