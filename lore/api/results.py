"""What the Python and REST APIs return, where they promise fewer keys than the command line's JSON has.

Each of these is made from the full shape by leaving keys out. The results that have all of its keys are defined in
their feature's `*_shapes.py`. Times are ISO 8601.
"""

from collections.abc import Iterable

from msgspec import Struct, field

from lore.beliefs.belief_shapes import Edge
from lore.history.search.session_shapes import Entry
from lore.review.queue_shapes import EvidenceCheck, RelatedFact, Repetition


class Fact(Struct, frozen=True):
    """What a person approved. A row of the file map has a path."""

    id: str
    scope: str
    project: str | None
    text: str
    kind: str
    tags: list[str]
    topic: str | None
    expires: str | None
    path: str | None = None


class Origin(Struct, frozen=True):
    """Who proposed something, through which surface, and in which conversation."""

    actor: str
    via: str
    engine: str
    session: str
    machine: str
    at: str


class SkillChange(Struct, frozen=True):
    """In the diff, a line that begins with ! marks the one above it as destructive."""

    name: str
    body: str | None
    diff: str


class Proposal(Struct, frozen=True):
    """What awaits review. A conflict has choices, and one that is over the cap needs a swap."""

    id: str
    reason: str
    action: str
    text: str
    was: str | None
    choices: list[str | None]
    scope: str | None
    project: str | None
    why: str
    evidence: str
    origin: Origin
    cost: int
    over_by: int
    disputed: bool
    skill: SkillChange | None
    kind: str | None = None
    tags: tuple[str, ...] = ()
    topic: str | None = None
    expires: str | None = None
    path: str | None = None
    said: Repetition = field(default_factory=lambda: Repetition(0, 0, []))
    related: list[RelatedFact] | None = None
    evidence_check: EvidenceCheck | None = None


class Hit(Struct, frozen=True):
    """A passage of a conversation. Its entry says where to read on."""

    session_id: str
    engine: str
    project: str
    at: str
    entry: str
    text: str


class Hits(list[Hit]):
    """A list of hits. Its remarks are what the command line says beside them, such as that the index is behind."""

    def __init__(self, hits: Iterable[Hit] = (), remarks: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.remarks = list(remarks)


class Conversation(Struct, frozen=True):
    """A page of its entries, from offset, of total."""

    session_id: str
    engine: str
    project: str
    entries: list[Entry]
    offset: int
    total: int
    remarks: list[str] = []


class Item(Struct, frozen=True):
    """Its type is fact, skill, belief or conversation."""

    id: str
    type: str
    text: str
    score: float


class Recall(Struct, frozen=True):
    """The text is labelled and cited, for a prompt. The items are what it was made of."""

    text: str
    items: list[Item]
    left_out: int
    remarks: list[str] = []


class Belief(Struct, frozen=True):
    """What was learned, and not approved."""

    id: str
    claim: str
    confidence: float
    status: str
    scope: str
    project: str | None
    kind: str
    trust: str
    at: str


class Evidence(Struct, frozen=True):
    """It is verified if lore found the quote in that conversation."""

    quote: str
    verified: bool
    speaker: str
    engine: str | None
    session_id: str | None
    at: str


class BeliefInFull(Belief, frozen=True):
    """With what it rests on, and what it is linked to."""

    evidence: list[Evidence]
    edges: list[Edge]


class Skill(Struct, frozen=True):
    """An approved runbook. The body is its whole SKILL.md."""

    name: str
    trigger: str
    body: str
