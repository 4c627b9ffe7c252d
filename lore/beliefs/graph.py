"""The graph of beliefs, facts and entities as a person walks it."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from lore.base.language import entities
from lore.base.text import excerpt
from lore.beliefs.graph_walk import MENTIONS, Edge, Graph
from lore.core import find_by_name, learning_lock
from lore.core.context import Context
from lore.core.gate import AGENT
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.facts import Fact, safe
from lore.core.store import beliefs_query
from lore.core.write import write_beliefs
from lore.errors import InvalidValue
from lore.memory import edit_facts


class Node(NamedTuple):
    id: str
    type: str  # belief, fact, or an entity's kind
    text: str


class Neighbour(NamedTuple):
    node: Node
    edge: Edge
    hops: int


class Atlas:
    """The graph that is in force here. With `history`, also the beliefs that no longer are."""

    def __init__(self, ctx: Context, *, history: bool = False) -> None:
        self._ctx = ctx
        self._history = history
        self._now = ctx.clock()
        self.scopes = ctx.scopes.belief_scopes()
        self.facts: dict[str, Fact] = {
            each.item.key: each for listing in edit_facts.in_force(ctx) for each in listing.facts
        }
        self._named = {key: _named_in(each) for key, each in self.facts.items()}
        self.graph = Graph(ctx.store.db(), self.scopes, self.admits, self._named)

    def admits(self, belief: Belief) -> bool:
        return self._history or belief.state(self._now) == "active"

    def node(self, name: str) -> Node:
        if name in self.facts:
            return Node(name, "fact", self.facts[name].text)
        if belief := self.graph.belief(name):
            return Node(belief.key, "belief", belief.text)
        kind, _, text = name.partition(":")
        return Node(name, kind, text)

    def resolve(self, given: str) -> Node:
        """From an entity, with or without its kind, or from the start of an id."""
        name = safe(given, "A name")
        if entities.is_entity(name) and name.partition(":")[2]:
            return self.node(name)
        spelled = [*entities.named(name)[:1], *(f"{kind}:{name}" for kind in entities.KINDS)]
        found = [each for each in dict.fromkeys(spelled) if self.graph.edges(each, 1)]
        if not found and name and not name.strip("0123456789abcdef"):
            known = (each.key for each in beliefs_query.by_key(self._ctx.store.db(), name) if each.scope in self.scopes)
            found = [*(key for key in self.facts if key.startswith(name)), *known]
        nodes = list(dict.fromkeys(map(self.node, found or entities.named(name)[:1])))
        hint = "Give a belief's or a fact's id, or an entity such as file:src/app.py. `lore graph hubs` lists some."
        what = f"node here is called '{excerpt(name)}'"
        return find_by_name.only(nodes, what, lambda each: (each.id, each.text), hint=hint)

    def neighbours(self, start: Node, hops: int, relations: Sequence[str], limit: int) -> list[Neighbour]:
        steps = islice(self.graph.walk(start.id, hops, relations), limit)
        return [Neighbour(self.node(each.node), each.edge, each.hops) for each in steps]

    def way(self, start: str, goal: str, hops: int) -> tuple[list[Node], list[Edge]]:
        """The shortest. Both are empty if there is none."""
        nodes = [self.resolve(start)]
        if (edges := self.graph.path(nodes[0].id, self.resolve(goal).id, hops)) is None:
            return [], []
        for edge in edges:
            nodes.append(self.node(edge.other(nodes[-1].id)))
        return nodes, edges

    def census(self) -> tuple[Counter[str], Counter[str]]:
        """The number of edges at each node, and of each relation."""
        db, present = self._ctx.store.db(), self.graph.present
        mentions = beliefs_query.every_mention(db, self.scopes, self._now)
        mentions += [(key, name) for key, named in self._named.items() for name in named]
        ends = {(present(a), relation, present(b)) for a, relation, b in beliefs_query.every_link(db, self.scopes)}
        edges = [(key, MENTIONS, name) for key, name in mentions]
        edges += [(a, relation, b) for a, relation, b in ends if a and b and a != b]
        return Counter(node for a, _, b in edges for node in (a, b)), Counter(relation for _, relation, _ in edges)


def _named_in(fact: Fact) -> list[str]:
    path = [f"file:{fact.value.path}"] if fact.value.path else []
    return list(dict.fromkeys([*path, *entities.named(fact.value.text)]))


def link(ctx: Context, source: str, relation: str, target: str, *, remove: bool) -> tuple[Edge, bool]:
    """The edge, and whether anything changed."""
    learning_lock.require_beliefs(ctx)
    atlas = Atlas(ctx, history=True)
    edge = Edge(atlas.resolve(source).id, relation, atlas.resolve(target).id)
    if edge.source == edge.target:
        raise InvalidValue("Both ends are the same.", hint="Name two different beliefs, facts or entities.")
    with (journal := ctx.store.journal()).transaction():
        # One that is removed may have been made in any scope that is read here.
        scopes = atlas.scopes if remove else [_home(ctx, atlas, edge)]
        changed = [write_beliefs.link(journal, scope, edge, ctx.actor, remove=remove) for scope in scopes]
    return edge, any(changed)


def _home(ctx: Context, atlas: Atlas, edge: Edge) -> str:
    homes = {_scope_of(atlas, edge.source), _scope_of(atlas, edge.target)}
    if agents := [each for each in homes if each.startswith(AGENT)]:
        return min(agents)
    return "user" if homes == {"user"} else ctx.scopes.space().scopes[0]


def _scope_of(atlas: Atlas, node: str) -> str:
    if belief := atlas.graph.belief(node):
        return belief.scope
    return atlas.facts[node].item.scope if node in atlas.facts else ""
