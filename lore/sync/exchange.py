"""One run against one remote, of whatever kind: compare, fetch, apply, delete what was erased, send."""

from collections.abc import Callable, Iterator
from contextlib import closing

from msgspec import Struct

from lore.errors import Damaged, WrongKey
from lore.model.text import counted
from lore.store import seals, unverified
from lore.store.spool import Spool
from lore.sync.holdings import Holdings, opened_seal
from lore.wire import calls, outside, shelf
from lore.writer import receive

Progress = Callable[[str, int], None]  # "Fetched", "Applied" or "Sent", and how many so far
MAX_DAMAGED = 100
_MAX_WITHHELD = 10_000


class Tally(Struct):
    pulled: int = 0
    pushed: int = 0
    deleted: int = 0  # envelopes of erased ops
    lost: int = 0  # of those pushed, the ones that the remote had taken before
    held_back: int = 0  # a read-only token cannot send
    unverified: int = 0
    damaged: int = 0
    withheld: int = 0  # listed, but not delivered


class Exchange:
    """It keeps no cursor, so resuming is running again. The tally holds also when a run fails."""

    def __init__(self, own: Holdings, remote: calls.Remote, tally: Tally, progress: Progress) -> None:
        self._own, self._remote, self._tally, self._progress = own, remote, tally, progress
        self._db = own.journal.db
        self._unsent: list[int] = []
        self._erased: dict[bytes, list[bytes]] = {}
        self._fetched = 0

    def fetch(self, greeting: calls.Greeting) -> None:
        if greeting.kid not in (None, self._own.key.kid):
            raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
        self._pull(greeting, self._apply)

    def run(self, greeting: calls.Greeting, sent_through: int) -> None:
        self.fetch(greeting)
        if not greeting.writable:
            self._tally.held_back = len(self._unsent)
            return
        for lane, names in self._erased.items():
            for page in calls.paged(names, len):
                self._tally.deleted += self._remote.ask(calls.Delete(lane, page)).count
        self._push(sent_through)
        if greeting.kid is None and not self._tally.pushed:
            # So that a second machine takes this key, rather than making another.
            self._remote.ask(calls.Pin(self._own.key.kid))

    def salvage(self, greeting: calls.Greeting) -> int:
        """Under a retired key: stage for review what this machine lacks. Returns for how many there was no room."""
        excess = 0

        def stage(page: list[seals.Seal]) -> None:
            nonlocal excess
            staged, over = receive.unproven(
                self._own.journal, [(op, self._own.key.tag(op.data).hex()) for op, *_ in page]
            )
            self._tally.unverified += staged
            excess += over

        self._pull(greeting, stage)
        return excess

    def _pull(self, greeting: calls.Greeting, take: Callable[[list[seals.Seal]], None]) -> None:
        ours = shelf.summaries(self._own.index())
        theirs = {lane: summary for lane, summary in greeting.lanes.items() if self._own.wants(lane)}
        differing = sorted(lane for lane in ours.keys() | theirs.keys() if ours.get(lane) != theirs.get(lane))
        broken = unverified.broken(self._db) if differing else set()
        with closing(Spool()) as spool:
            try:
                for lane in differing:
                    for wanted in self._compare(lane):
                        self._fetch(lane, [name for name in wanted if name not in broken], spool)
            except Exception:
                # What did arrive is kept, so that even a link that always breaks gets there in the end.
                self._drain(spool, take)
                raise
            self._drain(spool, take)

    def _compare(self, lane: bytes) -> Iterator[list[bytes]]:
        """The names that only the remote has, an answer at a time. Those that only we have go into `_unsent`."""
        digests, start = shelf.bucket_digests(self._own.index(lane)), 0
        while start < calls.BUCKETS:
            answer = self._remote.ask(calls.Diff(lane, digests, start))
            wanted: list[bytes] = []
            for number, theirs in shelf.listed(answer, start):
                ours = seals.bucket(self._db, lane, number)
                wanted += sorted(theirs - ours.keys())
                self._unsent += [seq for name, seq in ours.items() if name not in theirs]
            yield wanted
            start = answer.next

    def _fetch(self, lane: bytes, names: list[bytes], spool: Spool) -> None:
        at = 0
        while asked := names[at : at + calls.PAGE]:
            given = self._remote.ask(calls.Get(lane, asked)).envelopes
            opened = (self._open(lane, name, sealed) for name, sealed in zip(asked, given, strict=False))
            spool.add([each for each in opened if each and self._own.choice.travels(each.op)])
            if self._tally.damaged >= MAX_DAMAGED or self._tally.withheld >= _MAX_WITHHELD:
                raise incomplete(self._tally, "The run stopped there.")
            at += len(given)
            self._fetched += len(given)
            self._progress("Fetched", self._fetched)

    def _open(self, lane: bytes, name: bytes, sealed: bytes) -> seals.Seal | None:
        if not sealed:
            self._tally.withheld += 1
        elif (outside.name(sealed), outside.lane(sealed)) != (name, lane):
            # Altered on the way. The name may be a good op's, so the next run asks for it again.
            self._tally.damaged += 1
        else:
            try:
                return opened_seal(sealed, self._own.key)
            except Damaged:
                unverified.note_broken(self._db, name)
                self._tally.damaged += 1
        return None

    def _drain(self, spool: Spool, take: Callable[[list[seals.Seal]], None]) -> None:
        for page in calls.paged(spool.in_order(), lambda each: len(each.op.data), receive.BULK):
            take(page)

    def _apply(self, page: list[seals.Seal]) -> None:
        added, erased = self._own.take(page)
        for _, lane, name in erased:
            self._erased.setdefault(lane, []).append(name)
        self._tally.pulled += added
        self._progress("Applied", self._tally.pulled)

    def _push(self, sent_through: int) -> None:
        # In the order of the log, so that a push that is cut short leaves no gap.
        sealed = ((seq, self._own.sealed(seals.row_at(self._db, seq))) for seq in sorted(self._unsent))
        for page in calls.paged(((seq, data) for seq, data in sealed if data), lambda each: len(each[1])):
            self._remote.ask(calls.Put([data for _, data in page]))
            self._tally.pushed += len(page)
            self._tally.lost += sum(seq <= sent_through for seq, _ in page)
            self._progress("Sent", self._tally.pushed)


def incomplete(tally: Tally, outcome: str) -> Damaged:
    faults = [
        *([f"sent {counted(tally.damaged, 'damaged envelope')}"] if tally.damaged else []),
        *([f"did not deliver {counted(tally.withheld, 'envelope')} that it lists"] if tally.withheld else []),
    ]
    hint = "Nothing damaged was applied. Sync the other machines, which send good copies, and then this one again."
    return Damaged(f"The remote {' and '.join(faults)}. {outcome}", hint=hint)
