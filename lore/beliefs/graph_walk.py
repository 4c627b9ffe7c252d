"""Walks from beliefs and facts to others, along links and through what they both name. Light: the hook imports it."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.store import beliefs_in_force

MAX_HOPS = 10
MAX_NODES = 2000
ALL_EDGES = -1  # as a limit
MENTIONS = "mentions"
SUPERSEDES = "supersedes"
_MAX_EDGES = 500  # of one node
_MAX_SHARERS = 8  # An entity that more beliefs than this name says little about any two of them.
_EDGES_LOOKED_AT = 3 * _MAX_SHARERS
# The share of a node's relevance that goes to a neighbour.
_STRENGTH_BY_RELATION = {"relates_to": 0.4, "contradicts": 0.5}
_LINK_STRENGTH = 0.6
_SHARED_ENTITY_STRENGTH = 0.45


class GraphEdge(NamedTuple):
    source: str
    relation: str
    target: str

    def other_end(self, node: str) -> str:
        return self.target if node == self.source else self.source


class WalkStep(NamedTuple):
    node: str
    edge: GraphEdge  # by which it was reached
    hops: int


def _is_entity(node: str) -> bool:
    return ":" in node


class Graph:
    """The links and mentions in some scopes. A node is a belief's or a fact's key, or an entity, which has a colon."""

    def __init__(
        self,
        db: sqlite3.Connection,
        scopes: Sequence[str],
        admits: Callable[[StoredBelief], bool],
        entities_of_facts: Mapping[str, Sequence[str]],
    ) -> None:
        self._db = db
        self._scopes = scopes
        self._admits = admits
        self._entities_of_facts = entities_of_facts  # under the key of each fact in force
        self._beliefs: dict[str, StoredBelief | None] = {}

    def belief(self, node: str) -> StoredBelief | None:
        """Return the belief that stands for a node, if there is one in these scopes."""
        if node not in self._beliefs:
            self._beliefs[node] = self._load_belief(node)
        return self._beliefs[node]

    def _load_belief(self, node: str) -> StoredBelief | None:
        if _is_entity(node):
            return None
        belief = beliefs_in_force.get_after_merges(self._db, node)
        if belief and belief.scope in self._scopes:
            return belief
        return None

    def current_node(self, node: str) -> str:
        """Return what stands for a node today: a merged belief's survivor, a promoted one's fact, or else nothing."""
        if _is_entity(node) or node in self._entities_of_facts:
            return node
        belief = self.belief(node)
        if not belief:
            return ""
        if belief.status == "promoted" and belief.successor in self._entities_of_facts:
            return belief.successor
        if self._admits(belief):
            return belief.key
        return ""

    def edges(self, node: str, limit: int = _MAX_EDGES) -> list[GraphEdge]:
        """Return a node's edges, each once, and with what stands for each end today."""
        edges = []
        for source, relation, target in self._stored_edges(node, limit):
            current_source = self.current_node(source) or source
            current_target = self.current_node(target) or target
            edge = GraphEdge(current_source, relation, current_target)
            if (
                node in (edge.source, edge.target)
                and edge.source != edge.target
                and self.current_node(edge.other_end(node))
            ):
                edges.append(edge)
        return list(dict.fromkeys(edges))

    def _stored_edges(self, node: str, limit: int) -> Iterator[tuple[str, str, str]]:
        yield from beliefs_in_force.links(self._db, node, self._scopes, limit)
        if _is_entity(node):
            keys = [key for key, named in self._entities_of_facts.items() if node in named]
            keys += beliefs_in_force.keys_mentioning(self._db, node, self._scopes, limit)
            for key in keys:
                yield key, MENTIONS, node
            return
        for entity in self._entities_of_facts.get(node) or beliefs_in_force.entities_of(self._db, node):
            yield node, MENTIONS, entity
        for earlier in beliefs_in_force.predecessors(self._db, node):
            if earlier.status == "superseded":
                yield node, SUPERSEDES, earlier.key
            else:
                for key in beliefs_in_force.merged_keys(self._db, earlier.key, earlier.scope):
                    yield from beliefs_in_force.links(self._db, key, self._scopes, limit)
        belief = self.belief(node)
        if belief and belief.status == "superseded":
            yield belief.successor, SUPERSEDES, node

    def walk(self, start: str, hops: int, relations: Sequence[str] = ()) -> Iterator[WalkStep]:
        """Yield the nodes that can be reached, the nearest first, and at most MAX_NODES."""
        seen = {start}
        frontier = [start]
        for distance in range(1, min(hops, MAX_HOPS) + 1):
            reached = []
            for node in frontier:
                for edge in self.edges(node):
                    other = edge.other_end(node)
                    if other in seen or (relations and edge.relation not in relations):
                        continue
                    seen.add(other)
                    reached.append(other)
                    yield WalkStep(other, edge, distance)
                    if len(seen) > MAX_NODES:
                        return
            frontier = reached

    def path(self, start: str, goal: str, hops: int) -> list[GraphEdge] | None:
        """Return the edges of the shortest path, or None if there is none within so many hops."""
        if start == goal:
            return []
        reached_by: dict[str, GraphEdge] = {}
        for step in self.walk(start, hops):
            reached_by[step.node] = step.edge
            if step.node == goal:
                break
        if goal not in reached_by:
            return None
        edges: list[GraphEdge] = []
        node = goal
        while node != start:
            edges.insert(0, reached_by[node])
            node = reached_by[node].other_end(node)
        return edges

    def related(self, node: str) -> Iterator[tuple[str, float, str]]:
        """Yield each belief or fact one hop away, its share of the node's relevance, and what joins them."""
        for edge in self.edges(node, _EDGES_LOOKED_AT):
            other = edge.other_end(node)
            if not _is_entity(other):
                yield other, _STRENGTH_BY_RELATION.get(edge.relation, _LINK_STRENGTH), edge.relation
                continue
            sharers = self._sharers(other)
            for key in sharers:
                if key != node:
                    yield key, _SHARED_ENTITY_STRENGTH / (len(sharers) - 1) ** 0.25, other

    def _sharers(self, entity: str) -> list[str]:
        """Return the beliefs and facts that name an entity, or none if too many do."""
        mentioning = beliefs_in_force.keys_mentioning(self._db, entity, self._scopes, _EDGES_LOOKED_AT)
        if len(mentioning) >= _EDGES_LOOKED_AT:
            return []
        ends = [edge.other_end(entity) for edge in self.edges(entity)]
        sharers = [end for end in ends if not _is_entity(end)]
        if len(sharers) > _MAX_SHARERS:
            return []
        return sharers
