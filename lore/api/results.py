"""What the Python and REST APIs return, where they promise fewer keys than the command line's JSON has.

Each of these is made from the full shape by leaving keys out. The results that have all of its keys are defined in
their feature's `*_shapes.py`. Times are ISO 8601.
"""

from collections.abc import Iterable

from msgspec import Struct, field

from lore.beliefs.belief_shapes import Edge
from lore.history.search.session_shapes import Entry
from lore.review.queue_shapes import EvidenceCheck, RelatedFact, RelatedLine, Repetition


class Guard(Struct, frozen=True, forbid_unknown_fields=True):
    """A check that belongs to a fact. Its kind is deny-command, deny-edit, deny-text or require.

    Only require has a before. The description is lore's, and is ignored in an argument.
    """

    kind: str
    pattern: str
    before: str | None = None
    description: str = ""


class Fact(Struct, frozen=True):
    """What a person approved. With paths, it is only for the files that match. A row of the file map has a path."""

    id: str
    scope: str
    project: str | None
    text: str
    kind: str
    tags: list[str]
    topic: str | None
    expires: str | None
    path: str | None = None
    paths: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()


class FactRecord(Struct, frozen=True):
    """In how many conversations a fact was said before and since its approval, and its guards' stops and overrides."""

    id: str
    text: str
    said_before: int
    said_since: int
    stopped: int
    allowed: int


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


class ReplayExample(Struct, frozen=True):
    """A command, or the path of an edit, that a guard would have stopped."""

    text: str
    at: str
    engine: str
    session: str


class Replay(Struct, frozen=True):
    """What a guard would have stopped in the indexed history. The unit says what the total counts."""

    kind: str
    pattern: str
    before: str | None
    stopped: int
    total: int
    unit: str
    examples: list[ReplayExample]
    note: str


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
    paths: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()
    was_paths: tuple[str, ...] = ()
    was_guards: tuple[Guard, ...] = ()
    choice_paths: tuple[tuple[str, ...], ...] = ()
    choice_guards: tuple[tuple[Guard, ...], ...] = ()
    replays: list[Replay] | None = None
    file_lines: list[RelatedLine] | None = None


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
    """Its type is fact, skill, belief or conversation. A fact with paths is only for the files that match."""

    id: str
    type: str
    text: str
    score: float
    paths: tuple[str, ...] = ()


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
