"""One run against one remote, of whatever kind: compare, fetch, apply, delete what was erased, send."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache

from msgspec import Struct

from lore.base.text import pluralize
from lore.core.model.ops import Op, PutOrDel
from lore.core.store import sealed_names, unverified
from lore.core.store.sealed_names import SealedName
from lore.core.write import receive
from lore.errors import Damaged, WrongKey
from lore.sync import remote_state
from lore.sync.fetch_buffer import FetchBuffer
from lore.sync.keyring import Keyring
from lore.sync.local_envelopes import LocalEnvelopes
from lore.wire import calls, envelope, envelope_header, envelope_store
from lore.wire.keys import SyncKey

Progress = Callable[[str, int], None]  # "Waiting", "Fetched", "Applied" or "Sent", and how many so far
MAX_DAMAGED = 100
_MAX_WITHHELD = 10_000

_OpenedEnvelope = tuple[SyncKey, SealedName]  # with the key that opened it


class SyncCounts(Struct):
    """How many envelopes went which way."""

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


class _UnknownKey(Exception):
    """An envelope is under a key that this machine never had. A lane belongs to one key, so all in its lane are."""


class Exchange:
    """One run against one remote. It keeps no cursor, so resuming is running again. The counts outlast a failure."""

    def __init__(
        self, local: LocalEnvelopes, keyring: Keyring, remote: calls.Remote, counts: SyncCounts, progress: Progress
    ) -> None:
        self._local = local
        self._keyring = keyring
        self._remote = remote
        self._counts = counts
        self._progress = progress
        self._db = local.journal.db
        self._trusted_key = local.key
        self._unsent_seqs: list[int] = []
        self._to_delete: dict[bytes, list[bytes]] = {}  # names, by lane
        self._fetched = 0
        self._not_staged: list[Op] | None = None  # a list only while salvaging

    def run(self, greeting: calls.Greeting, before: remote_state.RemoteState) -> None:
        """Fetch, delete and send. `before` is what was known of the remote until now."""
        self._counts.held_back = 0
        self.fetch(greeting)
        if not greeting.writable:
            self._counts.held_back += len(self._unsent_seqs)
            return
        for lane, names in self._to_delete.items():
            for page in calls.paged(names, len):
                self._counts.deleted += self._remote.ask(calls.DeleteCall(lane, page)).count
        self._push(before)
        if greeting.kid is None and not self._counts.pushed:
            # So that a second machine takes this key, rather than making another.
            self._remote.ask(calls.PinCall(self._local.key.kid))

    def salvage(self, greeting: calls.Greeting) -> list[Op]:
        """Fetch from a remote that is still pinned to a retired key, which is the one that `local` is under.

        Changes to facts are staged for review. Return the other ops that are new, which take no room there.
        """
        self._trusted_key = self._keyring.require()
        self._not_staged = []
        self.fetch(greeting)
        return self._not_staged

    def fetch(self, greeting: calls.Greeting) -> None:
        """Fetch and apply what only the remote has, and note what only this machine has."""
        if greeting.kid not in (None, self._local.key.kid):
            raise WrongKey("The remote is pinned to another key.", kid=greeting.kid)
        ours = self._local.summaries()
        theirs = {lane: summary for lane, summary in greeting.lanes.items() if self._local.wants_lane(lane)}
        all_lanes = ours.keys() | theirs.keys()
        differing = sorted(lane for lane in all_lanes if ours.get(lane) != theirs.get(lane))
        broken_names = unverified.broken_names(self._db) if differing else set()
        with closing(FetchBuffer()) as buffer:
            try:
                for lane in differing:
                    try:
                        self._fetch_lane(lane, broken_names, buffer)
                    except _UnknownKey:
                        self._counts.other_key += theirs[lane].count
            except Exception:
                # What did arrive is kept, so that even a link that always breaks gets there in the end.
                self._apply(buffer)
                raise
            self._apply(buffer)

    def _fetch_lane(self, lane: bytes, broken_names: set[bytes], buffer: FetchBuffer) -> None:
        for missing in self._compare(lane):
            names = [name for name in missing if name not in broken_names]
            self._fetch_names(lane, names, buffer)

    def _compare(self, lane: bytes) -> Iterator[list[bytes]]:
        """Yield the names that only the remote has, an answer at a time. What only we have goes into `_unsent_seqs`."""
        digests = envelope_store.bucket_digests(self._local.index(lane))
        start = 0
        while start < calls.BUCKETS:
            answer = self._remote.ask(calls.DiffCall(lane, digests, start))
            if answer.declined:
                self._counts.held_back += sum(1 for _ in self._local.index(lane))
                return
            missing: list[bytes] = []
            for bucket, theirs in envelope_store.names_by_bucket(answer, start):
                ours = self._local.bucket(lane, bucket)
                missing += sorted(theirs - ours.keys())
                self._unsent_seqs += [seq for name, seq in ours.items() if name not in theirs]
            yield missing
            start = answer.next

    def _fetch_names(self, lane: bytes, names: list[bytes], buffer: FetchBuffer) -> None:
        start = 0
        while start < len(names):
            asked = names[start : start + calls.PAGE]
            delivered = self._remote.ask(calls.GetCall(lane, asked)).envelopes
            self._receive_page(lane, asked, delivered, buffer)
            if self._counts.damaged >= MAX_DAMAGED or self._counts.withheld >= _MAX_WITHHELD:
                raise incomplete_run_error(self._counts, "The run stopped there.")
            start += len(delivered)
            self._fetched += len(delivered)
            self._progress("Fetched", self._fetched)

    def _receive_page(self, lane: bytes, names: list[bytes], envelopes: list[bytes], buffer: FetchBuffer) -> None:
        """Put the ops that are under the trusted key into the buffer, and stage the others."""
        trusted: list[SealedName] = []
        unproven: list[_OpenedEnvelope] = []
        excluded = 0
        includes_stream = cache(self._local.selection.includes_stream)
        for name, sealed in zip(names, envelopes, strict=False):
            opened = self._open(lane, name, sealed)
            if opened is None:
                continue
            key, seal = opened
            if not includes_stream(seal.op.frame.cls, seal.op.frame.scope):
                excluded += 1
            elif key is self._trusted_key:
                trusted.append(seal)
            else:
                unproven.append(opened)
        self._counts.excluded += excluded
        buffer.add(trusted)
        if unproven:
            self._stage(unproven)

    def _open(self, lane: bytes, name: bytes, sealed: bytes) -> _OpenedEnvelope | None:
        if not sealed:
            self._counts.withheld += 1
            return None
        if envelope_header.index_entry(sealed) != (lane, name):
            # Altered on the way. The name may be a good op's, so the next run asks for it again.
            self._counts.damaged += 1
            return None
        key = self._key_for(lane, envelope_header.kid(sealed))
        try:
            return key, SealedName(envelope.unseal(sealed, key), lane, name)
        except Damaged:
            unverified.note_broken(self._db, name)
            self._counts.damaged += 1
            return None

    def _key_for(self, lane: bytes, kid: bytes) -> SyncKey:
        """Return the key for an envelope. In a shared folder, files arrive in any order, also around a rotation."""
        if kid == self._local.key.kid or lane in self._local.lanes:
            return self._local.key
        if kid == self._trusted_key.kid:
            return self._trusted_key
        retired_key = self._keyring.find_retired(kid)
        if retired_key is None:
            raise _UnknownKey
        return retired_key

    def _stage(self, page: list[_OpenedEnvelope]) -> None:
        """Stage ops under a retired key for review, since a lost machine may have written them.

        That machine can read them too, so once they are settled they are deleted from the remote.
        """
        unverified.dismiss_leftovers(self._db)
        if self._not_staged is not None:
            other_ops = [seal.op for _, seal in page if not isinstance(seal.op.body, PutOrDel)]
            self._not_staged += [op for op in other_ops if not unverified.is_settled(self._db, op.id)]
            page = [(key, seal) for key, seal in page if isinstance(seal.op.body, PutOrDel)]
            with self._local.journal.transaction():
                for _, seal in page:
                    unverified.hold(self._db, seal.op.id)
        tagged_ops = [(seal.op, key.tag(seal.op.data).hex()) for key, seal in page]
        staged, without_room = receive.stage_unverified(self._local.journal, tagged_ops)
        self._counts.unverified += staged
        self._counts.unverified_without_room += without_room
        settled = [seal for _, seal in page if unverified.is_settled(self._db, seal.op.id)]
        self._mark_for_deletion(settled)

    def _apply(self, buffer: FetchBuffer) -> None:
        seals = buffer.in_time_order()
        for page in calls.paged(seals, lambda seal: len(seal.op.data), receive.OPS_PER_TRANSACTION):
            added, erased = receive.accept_sealed(self._local.journal, self._trusted_key.kid, page)
            self._mark_for_deletion(erased)
            self._counts.pulled += added
            self._progress("Applied", self._counts.pulled)

    def _mark_for_deletion(self, seals: list[SealedName]) -> None:
        for _, lane, name in seals:
            self._to_delete.setdefault(lane, []).append(name)

    def _push(self, before: remote_state.RemoteState) -> None:
        # Once ops were held back, there is no telling them from ops that were lost.
        sent_lanes = set() if before.held_back else before.sent_lanes()
        for page in calls.paged(self._unsent_envelopes(), lambda pair: len(pair[1])):
            self._remote.ask(calls.PutCall([sealed for _, sealed in page]))
            self._counts.pushed += len(page)
            for seq, sealed in page:
                if seq <= before.sent_through and envelope_header.lane(sealed) in sent_lanes:
                    self._counts.lost += 1
            self._progress("Sent", self._counts.pushed)

    def _unsent_envelopes(self) -> Iterator[tuple[int, bytes]]:
        """Yield each with its place in the log, and in that order, so that a push that is cut short leaves no gap."""
        for seq in sorted(self._unsent_seqs):
            if seq > self._local.named_through:
                return  # it is newer than the selection of what syncs
            sealed = self._local.seal_row(sealed_names.row_at(self._db, seq))
            if sealed:
                yield seq, sealed


def incomplete_run_error(counts: SyncCounts, consequence: str) -> Damaged:
    """Return the error for a run in which envelopes were damaged or withheld."""
    faults = []
    if counts.damaged:
        faults.append(f"sent {pluralize(counts.damaged, 'damaged envelope')}")
    if counts.withheld:
        faults.append(f"did not deliver {pluralize(counts.withheld, 'envelope')} that it lists")
    hint = "Nothing damaged was applied. Sync the other machines, which send good copies, and then this one again."
    return Damaged(f"The remote {' and '.join(faults)}. {consequence}", hint=hint)
