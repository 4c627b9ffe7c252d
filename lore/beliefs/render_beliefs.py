"""Beliefs, their evidence, their graph and their statistics, as text."""

from collections import Counter
from collections.abc import Iterator, Mapping

from lore.base.clocks import DAY
from lore.base.text import pluralize, short_id
from lore.beliefs.belief_shapes import is_entity, node_name
from lore.beliefs.edit_beliefs import ENOUGH_OUTCOMES, BeliefDetails, BeliefStats
from lore.beliefs.graph_view import GraphNeighbour, GraphNode
from lore.beliefs.graph_walk import GraphEdge
from lore.beliefs.prompt_block import describe_trust
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.guards import describe
from lore.core.model.ops import Cite, Outcome
from lore.core.scope import AGENT, Scope
from lore.memory.render_facts import author_name, utc_time


def belief_line(belief: StoredBelief, now: int) -> str:
    labels = []
    state = belief.state(now)
    if state != "active":
        labels.append(state)
    if Scope(belief.scope).kind == AGENT:
        labels.append(belief.scope)
    labels += [belief.kind, describe_trust(belief), f"{belief.confidence:.0%}"]
    return f"{short_id(belief.key)}  {belief.text}  [{', '.join(labels)}]"


def node_line(node: GraphNode) -> str:
    if is_entity(node.id):
        return node.id
    return f"{short_id(node.id)}  {node.type}: {node.text}"


def edge_line(edge: GraphEdge) -> str:
    return f"{node_name(edge.source)} {edge.relation} {node_name(edge.target)}"


def neighbour_line(neighbour: GraphNeighbour) -> str:
    return f"  {neighbour.hops}  {node_line(neighbour.node)}  ({edge_line(neighbour.edge)})"


def path_lines(nodes: list[GraphNode], edges: list[GraphEdge]) -> Iterator[str]:
    yield node_line(nodes[0])
    for edge, node in zip(edges, nodes[1:], strict=True):
        yield f"  {edge_line(edge)}"
        yield node_line(node)


def detail_lines(detail: BeliefDetails, now: int) -> Iterator[str]:
    """Show a belief with its attributes, evidence, outcomes and links."""
    yield belief_line(detail.belief, now)
    for name, text in _attributes(detail).items():
        if text:
            yield f"  {name}: {text}"
    for cite in detail.evidence:
        yield from _evidence_lines(cite)
    for at, outcome in detail.outcomes:
        yield _outcome_line(at, outcome)
    for edge in detail.edges:
        yield f"  link: {edge_line(edge)}"


def _attributes(detail: BeliefDetails) -> dict[str, str]:
    belief = detail.belief
    claim = detail.version.claim
    return {
        "status": _why_inactive(detail),
        "scope": belief.scope,
        **claim.fields,
        "topic": claim.topic,
        "tags": ", ".join(claim.tags),
        "paths": ", ".join(claim.paths),
        "offered guards": "; ".join(describe(guard, claim.paths) for guard in claim.guards),
        "valid from": utc_time(claim.valid_from) if claim.valid_from else "",
        "valid until": utc_time(claim.valid_until) if claim.valid_until else "",
        "importance": f"{belief.importance:.2f}, which gives a half-life of {belief.half_life // DAY} days",
    }


def _why_inactive(detail: BeliefDetails) -> str:
    if detail.belief.status == "active":
        return ""
    if detail.version.reason:
        return detail.version.reason
    if detail.belief.successor:
        return f"See {short_id(detail.belief.successor)}."
    return ""


def _evidence_lines(cite: Cite) -> Iterator[str]:
    source = " ".join(part for part in (cite.engine, cite.session, utc_time(cite.at)) if part)
    line = f"  evidence: {cite.speaker}, {source}"
    if not cite.entry:
        line += "; told to lore, and not checked"
    yield line
    if cite.quote:
        yield f"    “{cite.quote}”"


def _outcome_line(at: int, outcome: Outcome) -> str:
    line = f"  outcome: {outcome.verdict}, by {author_name(outcome.origin)}, {utc_time(at)}"
    if outcome.note:
        line += f": {outcome.note}"
    return line


def counts_text(counts: Mapping[str, int]) -> str:
    """Return the counts with their names in a row, the largest first."""
    parts = [f"{count:,} {name}" for name, count in Counter(counts).most_common()]
    return ", ".join(parts) or "none"


def stats_lines(stats: BeliefStats) -> Iterator[str]:
    yield f"Beliefs:  {counts_text(stats.states)}"
    yield f"By trust: {counts_text(stats.trusts)}"
    yield f"By kind:  {counts_text(stats.kinds)}"
    if stats.bins:
        yield ""
        yield "confidence  outcomes  expected  held"
    for band in stats.bins:
        yield f"{band.low:>4.0%}-{band.high:<5.0%} {band.outcomes:>9,} {band.expected:>9.0%} {band.observed:>5.0%}"
    if stats.brier is not None:
        yield f"Brier score {stats.brier:.3f}; 0 is perfect, and always saying 50% gives 0.25."
    if stats.outcomes < ENOUGH_OUTCOMES:
        yield (
            f"With {pluralize(stats.outcomes, 'outcome')} there are too few to trust the calibration; it takes "
            f"{ENOUGH_OUTCOMES}. `lore outcome` records one."
        )
