"""The JSON shapes of beliefs and of their graph. The manual's reference is made from these classes."""

from msgspec import Struct
from msgspec.structs import asdict

from lore.base.clocks import DAY
from lore.base.text import short_id
from lore.beliefs.edit_beliefs import ENOUGH_OUTCOMES, BeliefDetails, BeliefStats, CalibrationBin
from lore.beliefs.graph_view import GraphNeighbour, GraphNode
from lore.beliefs.graph_walk import GraphEdge
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Cite, Outcome
from lore.memory.fact_shapes import optional_timestamp, project_of, scope_name


def is_entity(node: str) -> bool:
    """Return whether a node is an entity such as file:src/app.py, and not the key of a belief or a fact."""
    return ":" in node


def node_name(node: str) -> str:
    """Return a node as it is shown: an entity whole, and a key as its short id."""
    if is_entity(node):
        return node
    return short_id(node)


class NodeJson(Struct, kw_only=True):
    """A belief, a fact or an entity."""

    id: str
    type: str
    text: str


def node_json(node: GraphNode) -> NodeJson:
    return NodeJson(id=node_name(node.id), type=node.type, text=node.text)


class Edge(Struct, frozen=True):
    """Each end is the id of a belief or a fact, or an entity such as file:src/app.py."""

    source: str
    relation: str
    target: str


def edge_json(edge: GraphEdge) -> Edge:
    return Edge(node_name(edge.source), edge.relation, node_name(edge.target))


class Neighbour(Struct, frozen=True):
    """A belief, a fact or an entity, with the edge by which it was reached."""

    id: str
    type: str
    text: str
    hops: int
    edge: Edge


def neighbour_json(neighbour: GraphNeighbour) -> Neighbour:
    return Neighbour(**asdict(node_json(neighbour.node)), hops=neighbour.hops, edge=edge_json(neighbour.edge))


class BeliefJson(Struct, kw_only=True):
    """What was learned, and not approved.

    The `status` is `active`, `dormant`, `upcoming`, `expired`, `merged`, `superseded`, `promoted`, `archived` or
    `retracted`.
    """

    id: str
    claim: str
    confidence: float
    status: str
    scope: str | None
    project: str | None
    kind: str
    topic: str | None
    stated: bool
    trust: str
    importance: float
    freshness: float
    conversations: int
    confirmed: int
    refuted: int
    at: str
    valid_from: str | None
    valid_until: str | None
    successor: str | None


def belief_json(belief: StoredBelief, now: int) -> BeliefJson:
    successor = None
    if belief.status != "active" and belief.successor:
        successor = short_id(belief.successor)
    return BeliefJson(
        id=short_id(belief.key),
        claim=belief.text,
        confidence=belief.confidence,
        status=belief.state(now),
        scope=scope_name(belief.scope) or None,
        project=project_of(belief.scope),
        kind=belief.kind,
        topic=belief.topic or None,
        stated=bool(belief.stated),
        trust=belief.trust,
        importance=belief.importance,
        freshness=round(belief.freshness(now), 3),
        conversations=belief.witnesses,
        confirmed=belief.confirmed,
        refuted=belief.refuted,
        at=timestamp(belief.said),
        valid_from=optional_timestamp(belief.valid_from),
        valid_until=optional_timestamp(belief.valid_until),
        successor=successor,
    )


def write_status(changed: bool) -> str:
    return "applied" if changed else "unchanged"


class BeliefWriteJson(Struct, kw_only=True):
    """The answer to a command that changes a belief. The `status` is `applied` or `unchanged`."""

    status: str
    id: str
    belief: BeliefJson


def belief_write_json(belief: StoredBelief, changed: bool, now: int) -> BeliefWriteJson:
    return BeliefWriteJson(status=write_status(changed), id=short_id(belief.key), belief=belief_json(belief, now))


class EvidenceJson(Struct, kw_only=True):
    """What a belief rests on. It is `verified` if lore found the quote in that conversation."""

    quote: str
    verified: bool
    speaker: str
    trust: str
    engine: str | None
    session_id: str | None
    at: str


def _evidence_json(cite: Cite) -> EvidenceJson:
    return EvidenceJson(
        quote=cite.quote,
        verified=bool(cite.entry),
        speaker=cite.speaker,
        trust=cite.trust,
        engine=cite.engine or None,
        session_id=cite.session or None,
        at=timestamp(cite.at),
    )


class OutcomeJson(Struct, kw_only=True):
    """How a belief turned out when it was relied on."""

    outcome: str
    note: str
    by: str
    at: str


def _outcome_json(at: int, outcome: Outcome) -> OutcomeJson:
    return OutcomeJson(outcome=outcome.verdict, note=outcome.note, by=outcome.origin.actor, at=timestamp(at))


class BeliefDetailJson(BeliefJson, kw_only=True):
    """A belief with what it rests on, and what it is linked to."""

    tags: list[str]
    fields: dict[str, str]
    reason: str | None
    half_life_days: int
    evidence: list[EvidenceJson]
    outcomes: list[OutcomeJson]
    edges: list[Edge]


def belief_detail_json(detail: BeliefDetails, now: int) -> BeliefDetailJson:
    claim = detail.version.claim
    return BeliefDetailJson(
        **asdict(belief_json(detail.belief, now)),
        tags=list(claim.tags),
        fields=claim.fields,
        reason=detail.version.reason or None,
        half_life_days=detail.belief.half_life // DAY,
        evidence=[_evidence_json(cite) for cite in detail.evidence],
        outcomes=[_outcome_json(at, outcome) for at, outcome in detail.outcomes],
        edges=[edge_json(edge) for edge in detail.edges],
    )


class BinJson(Struct, kw_only=True):
    """The outcomes of the beliefs in one band of confidence."""

    low: float
    high: float
    outcomes: int
    expected: float
    observed: float


def _bin_json(band: CalibrationBin) -> BinJson:
    return BinJson(
        low=round(band.low, 3),
        high=round(band.high, 3),
        outcomes=band.outcomes,
        expected=round(band.expected, 3),
        observed=round(band.observed, 3),
    )


class CalibrationJson(Struct, kw_only=True):
    """How well confidence foretold the outcomes. `enough` says whether there are enough of them to trust this.

    A bin has the beliefs with a confidence from `low` to `high`, and the share that was `expected` and `observed`
    to hold.
    """

    outcomes: int
    enough: bool
    brier: float | None
    bins: list[BinJson]


def calibration_json(stats: BeliefStats) -> CalibrationJson:
    return CalibrationJson(
        outcomes=stats.outcomes,
        enough=stats.outcomes >= ENOUGH_OUTCOMES,
        brier=None if stats.brier is None else round(stats.brier, 3),
        bins=[_bin_json(band) for band in stats.bins],
    )
