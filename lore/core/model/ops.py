"""The op format: its frame, its bodies, and how it is encoded (protocol/README.md, "Ops")."""

import hashlib
import re
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from lore.base import clocks
from lore.base.text import digest, is_one_line
from lore.core.model import conversations, op_classes
from lore.core.scope import USER
from lore.errors import Damaged, TooLarge

FORMAT = 2
MAX_OP_BYTES = 256 << 10
MAX_PREV = 32
MAX_FACT_CHARS = 2000
MAX_NUMBER = 2**53 - 1
ZERO_KEY = "0" * 32
PENDING_SUFFIX = ".pending"
MAX_SKILL_BYTES = 64 << 10
MAX_CLAIM_CHARS = 4000
MAX_PATTERNS = 32  # of a fact's globs, and of its guards
MAX_PATTERN_CHARS = 300

OpId = Annotated[str, Meta(pattern=r"^[0-9a-f]+$", min_length=64, max_length=64)]
Key = Annotated[str, Meta(pattern=r"^[0-9a-f]+$", min_length=32, max_length=32)]
Number = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]
Time = Annotated[int, Meta(ge=0, le=clocks.MAX_TIME)]
Pattern = Annotated[str, Meta(max_length=MAX_PATTERN_CHARS)]
Rank = tuple[Number, Key]
Trust = Literal["user", "tool", "external", "agent"]
# Among a belief's live versions the later in this list counts.
BeliefStatus = Literal["active", "merged", "superseded", "promoted", "archived", "retracted"]
OutcomeVerdict = Literal["confirmed", "contradicted", "stale"]


class ItemId(NamedTuple):
    """The name of the item that an op is about. `cls` is its op class."""

    cls: str
    scope: str
    key: str


# Its erasures say, sealed, which secrets are to stay out.
SECRET_NOTICES_ITEM = ItemId(op_classes.SECRET_NOTICES, USER, ZERO_KEY)


class Guard(Struct, frozen=True, omit_defaults=True):
    """A check that belongs to a fact. One of a kind that guard_kinds.py lacks is kept, and never acts."""

    kind: Pattern
    pattern: Pattern  # a command, a glob or a text
    before: Pattern = ""  # for a required command: another command, or `finish`


class Value(Struct, frozen=True, omit_defaults=True):
    """A fact, a file-map row (it has a path), a link between projects (its text is the other project) or a skill."""

    text: Annotated[str, Meta(min_length=1)]
    kind: str = "note"
    tags: tuple[str, ...] = ()
    topic: str = ""
    expires: Number = 0
    path: str = ""
    skill: str = ""  # its name. The text then says when it applies.
    body: str = ""  # its whole SKILL.md
    paths: Annotated[tuple[Pattern, ...], Meta(max_length=MAX_PATTERNS)] = ()  # the globs of the files that it is for
    guards: Annotated[tuple[Guard, ...], Meta(max_length=MAX_PATTERNS)] = ()

    def __post_init__(self) -> None:
        line = self.statement
        if len(line) > MAX_FACT_CHARS or not is_one_line(line):
            raise ValueError("a fact is one line of bounded length")
        if (self.paths or self.guards) and not all(map(is_one_line, self.patterns)):
            raise ValueError("a glob or a guard's pattern is one line")
        if not self.skill and not self.body:
            return
        if not is_skill_name(self.skill) or not 0 < len(self.body) <= MAX_SKILL_BYTES:
            raise ValueError("a skill has a name that is no path, and a body of bounded length")

    @property
    def is_skill(self) -> bool:
        return bool(self.skill)

    @property
    def is_filemap_row(self) -> bool:
        return bool(self.path)

    @property
    def patterns(self) -> list[str]:
        """The texts of its globs and its guards."""
        texts = list(self.paths)
        for guard in self.guards:
            texts += [guard.kind, guard.pattern, guard.before]
        return texts

    @property
    def glob_set(self) -> str:
        """Its globs, one on each line. Facts with the same globs share a cap."""
        return "\n".join(self.paths)

    @property
    def statement(self) -> str:
        """What agents are told, and what counts against the cap."""
        return statement(self.skill or self.path, self.text)

    @property
    def wording(self) -> str:
        """One line that tells it from any other value. A skill's ends with its version."""
        if self.is_skill:
            return f"{self.statement} {skill_version(self.body)}"
        return self.statement

    @property
    def name(self) -> str:
        """Its skill name, path or topic, if any. A later value with the same name replaces it."""
        return self.skill or self.path or self.topic

    def is_expired(self, now: int) -> bool:
        return 0 < self.expires <= now


def statement(path: str, text: str) -> str:
    return f"{path} — {text}" if path else text


def skill_version(body: str) -> str:
    return digest("skill", body)


def is_skill_name(name: str) -> bool:
    """Return whether the Agent Skills specification allows the name, and Windows takes it for no device."""
    if len(name) > 64 or re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name):
        return False
    return bool(re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", name))


class OpOrigin(Struct, frozen=True, omit_defaults=True):
    """Who wrote or proposed something: a role, a surface, and perhaps an agent's conversation."""

    actor: str = ""
    via: str = ""
    engine: str = ""
    session: str = ""


class PutOrDel(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The fields that a put and a del share. No op has this as its body."""

    origin: OpOrigin = OpOrigin()
    proposer: OpOrigin | None = None
    batch: str = ""
    undoes: str = ""


class Del(PutOrDel, frozen=True, omit_defaults=True, kw_only=True):
    """The removal of an item's value."""


class Put(PutOrDel, frozen=True, omit_defaults=True, kw_only=True):
    """A new value for an item."""

    value: Value
    rank: Rank
    knows_guards: bool = False  # the fact has or had guards, and `value` says which it has now


class Propose(Struct, frozen=True, omit_defaults=True):
    """A change that waits for review. No `was` is an addition; no `value` is a removal."""

    value: Value | None = None
    was: Value | None = None
    origin: OpOrigin = OpOrigin()
    why: str = ""
    evidence: str = ""
    over_cap: bool = False
    belief: str = ""  # the key of the one that it would make a fact

    def __post_init__(self) -> None:
        if self.value is None and self.was is None:
            raise ValueError("a proposal has a value, a former value or both")


class Reject(Struct, frozen=True, omit_defaults=True):
    """The rejection of a proposal.

    Without a mark it withdraws a proposal that has become pointless, and holds nothing against its
    text.
    """

    mark: str = ""
    reason: str = ""
    origin: OpOrigin = OpOrigin()


class Erase(Struct, frozen=True, omit_defaults=True):
    """The destruction of the ops that it drops. `stubs` gives the `prev` of each, so that no gap opens."""

    stubs: dict[OpId, tuple[OpId, ...]]
    partial: bool = False  # the item's other ops stay, and a skip that follows drops this one
    forgets: tuple[str, str] | None = None  # the engine and session of the conversation for which it was written
    secrets: str = ""  # in a notice: their fingerprints, sealed


class Skip(Struct, frozen=True):
    """A bridge over lost ops, so that those which wait for them can apply."""

    stubs: dict[OpId, tuple[OpId, ...]]


class PageEntry(Struct, frozen=True, omit_defaults=True):
    """An entry of a conversation."""

    n: Annotated[int, Meta(ge=1, lt=1 << conversations.POSITION_BITS)]
    key: Annotated[str, Meta(pattern=r"^[0-9a-f]+$(?!\n)", min_length=16, max_length=16)]
    role: str
    at: Time
    text: str = ""
    file: str = ""
    call: Number = 0
    status: Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)] | None = None


class Page(Struct, frozen=True, omit_defaults=True):
    """A run of entries of one thread."""

    entries: tuple[PageEntry, ...]
    began: Time
    engine: str
    session: str
    thread: str
    subagent: str = ""
    continues: str = ""
    cwd: str = ""


class Forget(Struct, frozen=True):
    """A notice that a conversation was forgotten."""

    engine: str
    session: str


class Claim(Struct, frozen=True, omit_defaults=True):
    """What a belief says."""

    text: Annotated[str, Meta(min_length=1, max_length=MAX_CLAIM_CHARS)]
    kind: str = "note"
    tags: tuple[str, ...] = ()
    topic: str = ""
    fields: dict[str, str] = {}
    valid_from: Time = 0
    valid_until: Time = 0
    stated: bool = False  # by the person, rather than inferred
    lasting: bool = False  # meant to hold in later conversations, and so worth proposing
    prior: Annotated[float, Meta(ge=0, le=1)] | None = None
    # What its proposal would have. On a belief they do nothing.
    paths: Annotated[tuple[Pattern, ...], Meta(max_length=MAX_PATTERNS)] = ()
    guards: Annotated[tuple[Guard, ...], Meta(max_length=MAX_PATTERNS)] = ()

    def __post_init__(self) -> None:
        if not is_one_line(self.text):
            raise ValueError("a claim is one line")


class Hold(Struct, frozen=True, omit_defaults=True):
    """A version of a belief."""

    claim: Claim
    status: BeliefStatus = "active"
    successor: str = ""  # the belief or the fact that took its place
    reason: str = ""
    origin: OpOrigin = OpOrigin()


class Cite(Struct, frozen=True, omit_defaults=True):
    """Evidence. Without an `entry` it was told to lore directly, and has no quote."""

    belief: Key
    trust: Trust
    at: Time
    quote: str = ""
    speaker: str = ""
    engine: str = ""
    session: str = ""
    entry: str = ""


class Outcome(Struct, frozen=True, omit_defaults=True):
    """A report of whether a belief held."""

    belief: Key
    verdict: OutcomeVerdict
    note: str = ""
    origin: OpOrigin = OpOrigin()


class Link(Struct, frozen=True, omit_defaults=True):
    """A relation. Each end is a belief's or a fact's key, or an entity such as `file:src/app.py`."""

    source: str
    relation: str
    target: str
    removed: bool = False
    origin: OpOrigin = OpOrigin()


class Use(Struct, frozen=True, omit_defaults=True):
    """One version of a skill in one conversation, or in one report, and how that went."""

    skill: str
    version: Key
    at: Time
    verdict: Literal["", "success", "failure"] = ""
    commit: str = ""
    evidence: str = ""  # the line of output, the person's words, or the report's note
    command: str = ""  # of the skill, whose result that was
    fix: tuple[str, ...] = ()  # the commands that passed in its place
    origin: OpOrigin = OpOrigin()

    @property
    def is_evidence(self) -> bool:
        """Whether it counts for or against the skill. An agent's word about its own work does not."""
        return bool(self.verdict) and self.origin.actor != "agent"


BeliefBody = Hold | Cite | Outcome | Link
Body = Put | Del | Propose | Reject | Erase | Skip | Page | Forget | BeliefBody | Use
VERBS: dict[type[Body], str] = {
    Put: "put",
    Del: "del",
    Propose: "propose",
    Reject: "reject",
    Erase: "erase",
    Skip: "skip",
    Page: "page",
    Forget: "forget",
    Hold: "hold",
    Cite: "cite",
    Outcome: "outcome",
    Link: "link",
    Use: "use",
}


class Frame(Struct, frozen=True, omit_defaults=True, gc=False):
    """The fields that are frozen for all versions, and one that only a stand-in has."""

    v: Number
    n: str
    cls: str = msgspec.field(name="class")
    scope: str
    key: Key
    verb: str
    body: msgspec.Raw
    drops: tuple[OpId, ...]
    prev: Annotated[tuple[OpId, ...], Meta(max_length=MAX_PREV)]
    at: Number
    by: str
    stands_for: tuple[OpId, ...] = ()  # the erased op whose place it takes, and then each earlier stand-in for that


class Op(Struct, frozen=True, gc=False):
    """An op as it was read. Only `data` is ever hashed, signed or relayed."""

    id: str
    data: bytes
    frame: Frame
    item: ItemId
    body: Body | None  # None needs a newer lore

    @property
    def value(self) -> Value | None:
        return self.body.value if isinstance(self.body, Put) else None


_FRAME_DECODER = msgspec.json.Decoder(Frame)
_BODY_DECODERS = {verb: msgspec.json.Decoder(body) for body, verb in VERBS.items()}


def op_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def stream_class(cls: str, verb: str) -> str:
    """Return the class as a frame has it. Proposals and rejections have a stream of their own."""
    if verb in ("propose", "reject"):
        return cls + PENDING_SUFFIX
    return cls


def encode(frame: Frame) -> Op:
    data = msgspec.json.encode(frame)
    if len(data) > MAX_OP_BYTES:
        raise TooLarge(f"This change takes more than the {MAX_OP_BYTES >> 10} KiB that one op can hold.")
    return decode(data)


def decode(data: bytes) -> Op:
    if len(data) > MAX_OP_BYTES:
        raise Damaged(f"An op is larger than {MAX_OP_BYTES >> 10} KiB.")
    try:
        data.decode()  # the decoder would not check what it skips
        frame = _FRAME_DECODER.decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Damaged(f"An op cannot be read: {error}.") from error
    item = ItemId(frame.cls.removesuffix(PENDING_SUFFIX), frame.scope, frame.key)
    return Op(op_id(data), data, frame, item, _decode_body(frame, item))


def _decode_body(frame: Frame, item: ItemId) -> Body | None:
    """Return an op's body, or None if it needs a newer lore."""
    if frame.v != FORMAT or not _is_known_verb(frame, item):
        return None
    try:
        body: Body = _BODY_DECODERS[frame.verb].decode(frame.body)
    except (msgspec.DecodeError, RecursionError):
        return None
    for value in values_in(body):
        if value.is_skill != (item.cls == op_classes.SKILLS):
            return None
        if bool(value.paths) != (item.cls == op_classes.PATH_FACTS):
            return None
    return body


def _is_known_verb(frame: Frame, item: ItemId) -> bool:
    # Erasures and skips act on the log itself, so they hold for classes that this version does not know.
    if frame.verb in ("erase", "skip"):
        return True
    is_in_its_stream = frame.cls == stream_class(item.cls, frame.verb)
    return is_in_its_stream and op_classes.has_verb(item.cls, frame.verb)


def values_in(body: Body | None) -> list[Value]:
    """Return the value of a put, or those of a proposal."""
    if isinstance(body, Put):
        return [body.value]
    if isinstance(body, Propose):
        return [value for value in (body.value, body.was) if value]
    return []
