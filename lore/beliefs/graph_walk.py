"""Walking from beliefs and facts to others, along links and through what they both name. Light: the hook imports it."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lore.core.model.confidence_and_decay import Belief
from lore.core.store import beliefs_in_force

MAX_HOPS = 10
MAX_NODES = 2000
MENTIONS, SUPERSEDES = "mentions", "supersedes"
_MAX_EDGES = 500  # of one node
_HUB = 8  # What more beliefs than this name says little about any two of them.
_STRENGTHS = {"relates_to": 0.4, "contradicts": 0.5}
_LINKED, _SHARED = 0.6, 0.45


class Edge(NamedTuple):
    source: str
    relation: str
    target: str

    def other(self, node: str) -> str:
        return self.target if node == self.source else self.source


class Step(NamedTuple):
    node: str
    edge: Edge  # by which it was reached
    hops: int


class Graph:
    """A node is the key of a belief or of a fact, or an entity, which has a colon."""

    def __init__(
        self,
        db: sqlite3.Connection,
        scopes: Sequence[str],
        admits: Callable[[Belief], bool],
        facts: Mapping[str, Sequence[str]],
    ) -> None:
        """`facts` has the entities of each one in force."""
        self._db = db
        self._scopes = scopes
        self._admits = admits
        self._facts = facts
        self._beliefs: dict[str, Belief | None] = {}

    def belief(self, node: str) -> Belief | None:
        if node not in self._beliefs:
            found = None if ":" in node else beliefs_in_force.standing_for(self._db, node)
            self._beliefs[node] = found if found and found.scope in self._scopes else None
        return self._beliefs[node]

    def present(self, node: str) -> str:
        """What stands for a node today: a merged belief's survivor, a promoted one's fact. Empty if nothing does."""
        if ":" in node or node in self._facts:
            return node
        belief = self.belief(node)
        if belief and belief.status == "promoted" and belief.successor in self._facts:
            return belief.successor
        return belief.key if belief and self._admits(belief) else ""

    def edges(self, node: str, most: int = _MAX_EDGES) -> list[Edge]:
        found = [
            Edge(self.present(a) or a, relation, self.present(b) or b) for a, relation, b in self._edges(node, most)
        ]
        kept = (each for each in found if node in each[::2] and each.source != each.target)
        return list(dict.fromkeys(each for each in kept if self.present(each.other(node))))

    def _edges(self, node: str, most: int) -> Iterator[tuple[str, str, str]]:
        db, scopes = self._db, self._scopes
        yield from beliefs_in_force.links(db, node, scopes, most)
        if ":" in node:
            naming = [key for key, named in self._facts.items() if node in named]
            yield from (
                (key, MENTIONS, node) for key in [*naming, *beliefs_in_force.mentioning(db, node, scopes, most)]
            )
            return
        yield from ((node, MENTIONS, each) for each in self._facts.get(node) or beliefs_in_force.mentioned_by(db, node))
        for earlier in beliefs_in_force.predecessors(db, node):
            if earlier.status == "superseded":
                yield node, SUPERSEDES, earlier.key
            else:
                for key in beliefs_in_force.family(db, earlier.key, earlier.scope):
                    yield from beliefs_in_force.links(db, key, scopes, most)
        if (belief := self.belief(node)) and belief.status == "superseded":
            yield belief.successor, SUPERSEDES, node

    def walk(self, start: str, hops: int, relations: Sequence[str] = ()) -> Iterator[Step]:
        """The nearest first, and at most MAX_NODES."""
        seen, front = {start}, [start]
        for distance in range(1, min(hops, MAX_HOPS) + 1):
            nodes, front = front, []
            for node, edge in ((each, edge) for each in nodes for edge in self.edges(each)):
                if (other := edge.other(node)) not in seen and (not relations or edge.relation in relations):
                    seen.add(other)
                    front.append(other)
                    yield Step(other, edge, distance)
                    if len(seen) > MAX_NODES:
                        return

    def path(self, start: str, goal: str, hops: int) -> list[Edge] | None:
        came_by: dict[str, Edge] = {}
        for step in self.walk(start, hops) if start != goal else ():
            came_by[step.node] = step.edge
            if step.node == goal:
                break
        edges: list[Edge] = []
        while goal in came_by:
            edges.insert(0, came_by[goal])
            goal = came_by[goal].other(goal)
        return edges if goal == start else None

    def beside(self, node: str) -> Iterator[tuple[str, float, str]]:
        """The beliefs and facts one hop away, each with how much of a node's relevance it gets, and by what."""
        for edge in self.edges(node, 3 * _HUB):
            if ":" not in (other := edge.other(node)):
                yield other, _STRENGTHS.get(edge.relation, _LINKED), edge.relation
            elif len(beliefs_in_force.mentioning(self._db, other, self._scopes, 3 * _HUB)) < 3 * _HUB:
                sharing = [each.other(other) for each in self.edges(other) if ":" not in each.other(other)]
                for key in sharing if len(sharing) <= _HUB else ():
                    if key != node:
                        yield key, _SHARED / (len(sharing) - 1) ** 0.25, other
