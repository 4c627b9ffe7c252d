"""Answering the calls from a set of envelopes, wherever it is kept. Hub, peer, folder and git all build on this."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

from lore.errors import Damaged, InvalidValue, Stale, TooLarge, WrongKey
from lore.wire import calls
from lore.wire.calls import BUCKET_DIGEST, BUCKETS, Call, R, Summary
from lore.wire.envelope_header import NAME_BYTES

IndexEntry = tuple[bytes, bytes]  # lane and name
_NAMES_PER_ANSWER = 10_000


def summarize_lanes(index: Iterable[IndexEntry]) -> dict[bytes, Summary]:
    lanes = {}
    for lane, entries in groupby(index, itemgetter(0)):
        lanes[lane] = summarize_lane(entries)
        check_lane_count(len(lanes))
    return lanes


def summarize_lane(entries: Iterable[IndexEntry]) -> Summary:
    count = 0
    digest = hashlib.sha256()
    for _, name in entries:
        count += 1
        digest.update(name)
    return Summary(count, digest.digest())


def check_lane_count(count: int) -> None:
    if count > calls.MAX_LANES:
        raise TooLarge(f"There are more than {calls.MAX_LANES:,} streams.", hint="Leave some projects out.")


def fingerprint(lanes: Mapping[bytes, Summary]) -> bytes:
    """Return one digest of everything that a remote holds."""
    return hashlib.sha256(b"".join(lane + lanes[lane].digest for lane in sorted(lanes))).digest()


def check_unchanged(index: Iterable[IndexEntry], call: calls.RepinCall) -> None:
    if fingerprint(summarize_lanes(index)) != call.seen:
        raise Stale("The remote changed while it was being re-pinned.", hint="Run `lore sync rotate --repin --apply`.")


def bucket_digests(index: Iterable[IndexEntry]) -> bytes:
    return b"".join(_digest(names) for _, names in _buckets(index, 0))


def names_by_bucket(answer: calls.Differences, start: int) -> Iterator[tuple[int, set[bytes]]]:
    """Yield the names in an answer, by bucket. One that is cut off early has to be full, so a run cannot drag on."""
    size = sum(map(len, answer.buckets.values()))
    is_full = size >= _NAMES_PER_ANSWER * NAME_BYTES
    is_valid = answer.next == BUCKETS or (answer.next > start and is_full)
    for bucket, joined in answer.buckets.items():
        is_valid &= start <= bucket < answer.next
        first_bytes = joined[::NAME_BYTES]  # a name's first byte is its bucket
        is_valid &= first_bytes.count(bucket) * NAME_BYTES == len(joined)
    if not is_valid:
        raise Damaged("The remote's list of names is malformed.", hint="Check the address, and sync again.")
    for bucket, joined in answer.buckets.items():
        yield bucket, {joined[at : at + NAME_BYTES] for at in range(0, len(joined), NAME_BYTES)}


def _buckets(index: Iterable[IndexEntry], start: int) -> Iterator[tuple[int, bytes]]:
    """Yield every bucket from `start` on, empty ones too, with its names joined."""
    for bucket, entries in groupby(index, lambda entry: entry[1][0]):
        yield from ((empty, b"") for empty in range(start, bucket))
        yield bucket, b"".join(name for _, name in entries)
        start = bucket + 1
    yield from ((empty, b"") for empty in range(start, BUCKETS))


def _digest(names: bytes) -> bytes:
    return hashlib.sha256(names).digest()[:BUCKET_DIGEST]


class EnvelopeStore(ABC):
    """A set of envelopes that answers calls. Each call goes to the method that is named for its verb."""

    writable = True

    @abstractmethod
    def pinned_kid(self) -> bytes | None:
        """Return the id of the key that the store is pinned to, if any."""

    @abstractmethod
    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[IndexEntry]:
        """Yield lanes and names in order: all of them, or one lane's from the bucket `start` on."""

    @abstractmethod
    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        """Yield one envelope for each name, empty where there is none. The caller may stop early."""

    def summaries(self) -> dict[bytes, Summary]:
        """Return the count and digest of each lane that has envelopes. A store that can keep them reads no names."""
        return summarize_lanes(self.index())

    def ask(self, call: Call[R]) -> R:
        method: Any = getattr(self, call.verb(), None)
        if method is None:
            raise InvalidValue(f"This kind of remote has no call '{call.verb()}'.", hint="That needs a hub.")
        return cast(R, method(call))

    def hello(self, _: calls.HelloCall) -> calls.Greeting:
        return calls.Greeting(self.pinned_kid(), self.summaries(), self.writable)

    def diff(self, call: calls.DiffCall) -> calls.Differences:
        differing: dict[int, bytes] = {}
        size = 0
        for bucket, names in _buckets(self.index(call.lane, call.start), call.start):
            if size >= _NAMES_PER_ANSWER * NAME_BYTES:
                return calls.Differences(differing, bucket)
            callers_digest = call.digests[bucket * BUCKET_DIGEST : (bucket + 1) * BUCKET_DIGEST]
            if _digest(names) != callers_digest:
                differing[bucket] = names
                size += len(names)
        return calls.Differences(differing)

    def get(self, call: calls.GetCall) -> calls.Envelopes:
        return calls.Envelopes(next(calls.paged(self.read(call.lane, call.names), len)))

    def check_key(self, kid: bytes) -> None:
        pinned = self.pinned_kid()
        if pinned not in (None, kid):
            raise WrongKey("This remote is pinned to another key.", kid=pinned)
