"""Beliefs, their evidence and their record, as lines and as JSON."""

from collections.abc import Iterator, Mapping

from lore.base.clocks import DAY
from lore.base.text import counted, short
from lore.beliefs.edit_beliefs import ENOUGH_OUTCOMES, Dossier, Stats
from lore.beliefs.graph import Neighbour, Node
from lore.beliefs.graph_walk import Edge
from lore.beliefs.prompt_block import grounds
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Cite
from lore.memory.render_facts import Json, place_json, when, who


def belief_json(belief: Belief, now: int) -> Json:
    return {
        "id": short(belief.key),
        "claim": belief.text,
        "confidence": belief.confidence,
        "status": belief.state(now),
        **place_json(belief.scope),
        "kind": belief.kind,
        "topic": belief.topic or None,
        "stated": bool(belief.stated),
        "trust": belief.trust,
        "importance": belief.importance,
        "freshness": round(belief.freshness(now), 3),
        "conversations": belief.witnesses,
        "confirmed": belief.confirmed,
        "refuted": belief.refuted,
        "at": timestamp(belief.said),
        "valid_from": timestamp(belief.valid_from) if belief.valid_from else None,
        "valid_until": timestamp(belief.valid_until) if belief.valid_until else None,
        "successor": (belief.status != "active" and short(belief.successor)) or None,
    }


def belief_line(belief: Belief, now: int) -> str:
    state = [] if belief.state(now) == "active" else [belief.state(now)]
    owner = [belief.scope] if belief.scope.startswith("agent:") else []
    labels = [*state, *owner, belief.kind, grounds(belief), f"{belief.confidence:.0%}"]
    return f"{short(belief.key)}  {belief.text}  [{', '.join(labels)}]"


def node_name(node: str) -> str:
    return node if ":" in node else short(node)


def node_json(node: Node) -> Json:
    return node._asdict() | {"id": node_name(node.id)}


def node_line(node: Node) -> str:
    return node.id if ":" in node.id else f"{short(node.id)}  {node.type}: {node.text}"


def neighbour_json(neighbour: Neighbour) -> Json:
    return node_json(neighbour.node) | {"hops": neighbour.hops, "edge": edge_json(neighbour.edge)}


def neighbour_line(neighbour: Neighbour) -> str:
    return f"  {neighbour.hops}  {node_line(neighbour.node)}  ({edge_line(neighbour.edge)})"


def path_lines(nodes: list[Node], edges: list[Edge]) -> Iterator[str]:
    yield node_line(nodes[0])
    for edge, node in zip(edges, nodes[1:], strict=True):
        yield from (f"  {edge_line(edge)}", node_line(node))


def changed_json(belief: Belief, changed: bool, now: int) -> Json:
    return {
        "status": "applied" if changed else "unchanged",
        "id": short(belief.key),
        "belief": belief_json(belief, now),
    }


def edge_json(edge: Edge) -> Json:
    return {"source": node_name(edge.source), "relation": edge.relation, "target": node_name(edge.target)}


def edge_line(edge: Edge) -> str:
    return f"{node_name(edge.source)} {edge.relation} {node_name(edge.target)}"


def _cite_json(cite: Cite) -> Json:
    source = {"engine": cite.engine or None, "session_id": cite.session or None, "at": timestamp(cite.at)}
    return {"quote": cite.quote, "verified": bool(cite.entry), "speaker": cite.speaker, "trust": cite.trust} | source


def dossier_json(dossier: Dossier, now: int) -> Json:
    claim = dossier.version.claim
    return belief_json(dossier.belief, now) | {
        "tags": list(claim.tags),
        "fields": claim.fields,
        "reason": dossier.version.reason or None,
        "half_life_days": dossier.belief.half_life // DAY,
        "evidence": list(map(_cite_json, dossier.evidence)),
        "outcomes": [
            {"outcome": each.verdict, "note": each.note, "by": each.origin.actor, "at": timestamp(at)}
            for at, each in dossier.outcomes
        ],
        "edges": list(map(edge_json, dossier.edges)),
    }


def dossier_lines(dossier: Dossier, now: int) -> Iterator[str]:
    belief, claim = dossier.belief, dossier.version.claim
    yield belief_line(belief, now)
    successor = f"See {short(belief.successor)}." if belief.successor else ""
    details = {
        "status": (dossier.version.reason or successor) if belief.status != "active" else "",
        "scope": belief.scope,
        **claim.fields,
        "topic": claim.topic,
        "tags": ", ".join(claim.tags),
        "valid from": claim.valid_from and when(claim.valid_from),
        "valid until": claim.valid_until and when(claim.valid_until),
        "importance": f"{belief.importance:.2f}, which gives a half-life of {belief.half_life // DAY} days",
    }
    yield from (f"  {name}: {text}" for name, text in details.items() if text)
    for cite in dossier.evidence:
        source = " ".join(filter(None, [cite.engine, cite.session, when(cite.at)]))
        yield f"  evidence: {cite.speaker}, {source}" + ("" if cite.entry else "; told to lore, and not checked")
        yield from [f"    “{cite.quote}”"] if cite.quote else []
    for at, each in dossier.outcomes:
        yield f"  outcome: {each.verdict}, by {who(each.origin)}, {when(at)}" + (f": {each.note}" if each.note else "")
    yield from (f"  link: {edge_line(each)}" for each in dossier.edges)


def stats_json(stats: Stats) -> Json:
    bins = [{name: round(value, 3) for name, value in each._asdict().items()} for each in stats.bins]
    brier = None if stats.brier is None else round(stats.brier, 3)
    calibration = {
        "outcomes": stats.outcomes,
        "enough": stats.outcomes >= ENOUGH_OUTCOMES,
        "brier": brier,
        "bins": bins,
    }
    return {"beliefs": stats.states, "trust": stats.trusts, "kinds": stats.kinds, "calibration": calibration}


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda each: -each[1])) or "none"


def stats_lines(stats: Stats) -> Iterator[str]:
    yield f"Beliefs:  {tally(stats.states)}"
    yield f"By trust: {tally(stats.trusts)}"
    yield f"By kind:  {tally(stats.kinds)}"
    if stats.bins:
        yield from ("", "confidence  outcomes  expected  held")
    for each in stats.bins:
        yield f"{each.low:>4.0%}-{each.high:<5.0%} {each.outcomes:>9,} {each.expected:>9.0%} {each.observed:>5.0%}"
    if stats.brier is not None:
        yield f"Brier score {stats.brier:.3f}; 0 is perfect, and always saying 50% gives 0.25."
    if stats.outcomes < ENOUGH_OUTCOMES:
        yield (
            f"With {counted(stats.outcomes, 'outcome')} there are too few to trust the calibration; it takes "
            f"{ENOUGH_OUTCOMES}. `lore outcome` records one."
        )
