"""The calls that every remote answers, and their encoding (protocol/exchange.md)."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar

import msgspec
from msgspec import Meta, Struct

from lore.errors import Damaged, InvalidName, LoreError, TooLarge
from lore.wire import envelope_header

MEDIA_TYPE = "application/msgpack"
PAGE = 500
PAGE_BYTES = 4 << 20
MAX_BODY = PAGE_BYTES + (64 << 10)
MAX_LANES = 50_000
BUCKETS = 256
BUCKET_DIGEST = 16
INVITE_SECONDS = 600
MAX_WRAPPED = 2048


def _exactly(length: int) -> Meta:
    return Meta(min_length=length, max_length=length)


# Every collection has a maximum, which the decoder checks before it allocates.
Kid = Annotated[bytes, _exactly(envelope_header.KID_BYTES)]
Lane = Annotated[bytes, _exactly(envelope_header.LANE_BYTES)]
Digest = Annotated[bytes, _exactly(32)]
Names = Annotated[list[Digest], Meta(min_length=1, max_length=PAGE)]
Bucket = Annotated[int, Meta(ge=0, lt=BUCKETS)]
Count = Annotated[int, Meta(ge=0)]
Sealed = Annotated[bytes, Meta(min_length=envelope_header.MIN_BYTES, max_length=envelope_header.MAX_BYTES)]
Wrapped = Annotated[bytes, Meta(max_length=MAX_WRAPPED)]

R = TypeVar("R", bound=Struct)
T = TypeVar("T")


def _wire_name(kind: type) -> str:
    """Return a message's name in the protocol, which for a call is its verb."""
    return kind.__name__.removesuffix("Call").lower()


class Summary(Struct, frozen=True, array_like=True):
    """How many envelopes a lane has, and the digest of their names."""

    count: Count
    digest: Digest


class Greeting(Struct, frozen=True):
    kid: Kid | None  # None until the first put pins one
    lanes: Annotated[dict[Lane, Summary], Meta(max_length=MAX_LANES)]
    writable: bool = True


class Differences(Struct, frozen=True):
    """The names, joined, of each bucket that differs. `next` is the bucket at which to ask again."""

    buckets: Annotated[dict[Bucket, bytes], Meta(max_length=BUCKETS)]
    next: Annotated[int, Meta(ge=1, le=BUCKETS)] = BUCKETS
    declined: bool = False  # a peer that does not sync this lane


class Envelopes(Struct, frozen=True):
    """One envelope for each of the first names asked for, as many as fit. Empty where there is none."""

    envelopes: Annotated[list[bytes], Meta(min_length=1, max_length=PAGE)]


class Done(Struct, frozen=True):
    count: Count = 0


class Redeemed(Struct, frozen=True):
    wrapped: Wrapped
    token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z", max_length=256)]


class Call(Struct, Generic[R], frozen=True):
    """A request to a remote. A subclass's name gives its verb on the wire, and `reply` the type of its answer."""

    reply: ClassVar[type[Any]] = Done
    writes: ClassVar[bool] = True

    @classmethod
    def verb(cls) -> str:
        return _wire_name(cls)


class HelloCall(Call[Greeting], frozen=True):
    reply = Greeting
    writes = False


class DiffCall(Call[Differences], frozen=True):
    reply = Differences
    writes = False
    lane: Lane
    digests: Annotated[bytes, _exactly(BUCKETS * BUCKET_DIGEST)]
    start: Bucket = 0


class GetCall(Call[Envelopes], frozen=True):
    reply = Envelopes
    writes = False
    lane: Lane
    names: Names


class PutCall(Call[Done], frozen=True):
    envelopes: Annotated[list[Sealed], Meta(min_length=1, max_length=PAGE)]

    def __post_init__(self) -> None:
        if len({envelope_header.kid(envelope) for envelope in self.envelopes}) > 1:
            raise ValueError("the envelopes are under different keys")

    @property
    def kid(self) -> bytes:
        return envelope_header.kid(self.envelopes[0])


class DeleteCall(Call[Done], frozen=True):
    lane: Lane
    names: Names


class PinCall(Call[Done], frozen=True):
    """A call to pin the key, as a put does first, for a machine that has nothing to send yet."""

    kid: Kid


class RepinCall(Call[Done], frozen=True):
    """A call to drop everything and take another key, if the remote still holds exactly what was `seen`."""

    kid: Kid
    seen: Digest


class InviteCall(Call[Done], frozen=True):
    kid: Kid
    lookup: Digest
    wrapped: Wrapped
    read_only: bool = False


class RedeemCall(Call[Redeemed], frozen=True):
    reply = Redeemed
    lookup: Digest
    label: Annotated[str, Meta(max_length=64)] = ""


class Refusal(Struct, frozen=True):
    code: Annotated[str, Meta(pattern=r"\A[a-z_]+\Z", max_length=40)]
    message: str = ""
    kid: Kid | None = None


CALLS: dict[str, type[Call[Any]]] = {call.verb(): call for call in Call.__subclasses__()}


class Remote(Protocol):
    def ask(self, call: Call[R]) -> R: ...


def call_type(verb: str) -> type[Call[Any]]:
    if verb not in CALLS:
        raise InvalidName("There is no such call.")
    return CALLS[verb]


def encode(message: Struct) -> bytes:
    return msgspec.msgpack.encode(message)


def decode(data: bytes, kind: type[R]) -> R:
    check_size(len(data))
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        # The decoder's words can quote the input, which is a stranger's.
        hint = "Check that the address is a lore hub's or peer's, and sync again."
        raise Damaged(f"That is not a valid {_wire_name(kind)} message.", hint=hint) from error


def refusal_for(error: LoreError) -> Refusal:
    kid = error.details.get("kid")
    return Refusal(error.code, error.message, kid if isinstance(kid, bytes) else None)


def check_size(size: int, limit: int = MAX_BODY) -> None:
    if size > limit:
        raise TooLarge(f"A message is larger than {limit:,} bytes.", hint="Send less, or check the address.")


def paged(items: Iterable[T], size: Callable[[T], int], max_items: int = PAGE) -> Iterator[list[T]]:
    """Yield the items in groups that fit into one call, or one transaction."""
    page: list[T] = []
    used = 0
    for item in items:
        if page and (len(page) == max_items or used + size(item) > PAGE_BYTES):
            yield page
            page = []
            used = 0
        page.append(item)
        used += size(item)
    if page:
        yield page
