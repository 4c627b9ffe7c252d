"""The `lore graph` actions on beliefs, facts and entities: neighbours, the shortest path, counts, and links."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from lore.base.language import entities
from lore.base.text import excerpt
from lore.beliefs.graph_walk import MENTIONS, Graph, GraphEdge
from lore.core import find_by_name, learning_lock
from lore.core.context import Context
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact, clean_and_scrub
from lore.core.scope import AGENT, USER, Scope
from lore.core.store import beliefs_query
from lore.core.write import write_beliefs
from lore.errors import InvalidValue
from lore.memory import edit_facts


class GraphNode(NamedTuple):
    id: str
    type: str  # belief, fact, or an entity's kind
    text: str


class GraphNeighbour(NamedTuple):
    node: GraphNode
    edge: GraphEdge
    hops: int


class GraphView:
    """The graph that is in force here.

    With `history`, it also has the beliefs that no longer are, and with `also_scope` those of that scope.
    """

    def __init__(self, ctx: Context, *, history: bool = False, also_scope: str = "") -> None:
        self._ctx = ctx
        self._history = history
        self._now = ctx.clock()
        self.scopes = ctx.scopes.belief_scopes()
        if also_scope and also_scope not in self.scopes:
            ctx.actor.grant.require(also_scope)
            self.scopes.append(also_scope)
        self.facts: dict[str, StoredFact] = {}
        for listing in edit_facts.in_force(ctx):
            for fact in listing.facts:
                self.facts[fact.item.key] = fact
        self._entities_of_facts = {key: _entities_in(fact) for key, fact in self.facts.items()}
        self.graph = Graph(ctx.store.db(), self.scopes, self.admits, self._entities_of_facts)

    def admits(self, belief: StoredBelief) -> bool:
        return self._history or belief.state(self._now) == "active"

    def node(self, name: str) -> GraphNode:
        """Return the node for a fact's key, a belief's key or an entity."""
        if name in self.facts:
            return GraphNode(name, "fact", self.facts[name].text)
        belief = self.graph.belief(name)
        if belief:
            return GraphNode(belief.key, "belief", belief.text)
        kind, _, text = name.partition(":")
        return GraphNode(name, kind, text)

    def resolve(self, given: str) -> GraphNode:
        """Return the node that a caller means by an entity, with or without its kind, or by the start of an id."""
        name = clean_and_scrub(given, "A name")
        if entities.is_entity(name) and name.partition(":")[2]:
            return self.node(name)
        recognised = entities.find_all(name)[:1]
        spellings = [*recognised, *(f"{kind}:{name}" for kind in entities.KINDS)]
        matches = [entity for entity in dict.fromkeys(spellings) if self.graph.edges(entity, 1)]
        if not matches:
            matches = self._keys_starting_with(name) or recognised
        nodes = list(dict.fromkeys(map(self.node, matches)))
        hint = "Give a belief's or a fact's id, or an entity such as file:src/app.py. `lore graph hubs` lists some."
        what = f"node here is called '{excerpt(name)}'"
        return find_by_name.require_one(nodes, what, lambda node: (node.id, node.text), hint=hint)

    def _keys_starting_with(self, prefix: str) -> list[str]:
        if not prefix or prefix.strip("0123456789abcdef"):
            return []
        fact_keys = [key for key in self.facts if key.startswith(prefix)]
        beliefs = beliefs_query.by_key_prefix(self._ctx.store.db(), prefix)
        return fact_keys + [belief.key for belief in beliefs if belief.scope in self.scopes]

    def neighbours(self, start: GraphNode, hops: int, relations: Sequence[str], limit: int) -> list[GraphNeighbour]:
        steps = islice(self.graph.walk(start.id, hops, relations), limit)
        return [GraphNeighbour(self.node(step.node), step.edge, step.hops) for step in steps]

    def shortest_path(self, start: str, goal: str, hops: int) -> tuple[list[GraphNode], list[GraphEdge]]:
        """Return the nodes and the edges of the shortest path. Both are empty if there is none."""
        nodes = [self.resolve(start)]
        edges = self.graph.path(nodes[0].id, self.resolve(goal).id, hops)
        if edges is None:
            return [], []
        for edge in edges:
            nodes.append(self.node(edge.other_end(nodes[-1].id)))
        return nodes, edges

    def count_edges(self) -> tuple[Counter[str], Counter[str]]:
        """Return the number of edges at each node, and of each relation."""
        db = self._ctx.store.db()
        mentions = beliefs_query.all_mentions(db, self.scopes, self._now)
        edges = [(key, MENTIONS, entity) for key, entity in mentions]
        for key, named in self._entities_of_facts.items():
            edges += [(key, MENTIONS, entity) for entity in named]
        links = {
            (self.graph.current_node(source), relation, self.graph.current_node(target))
            for source, relation, target in beliefs_query.all_links(db, self.scopes)
        }
        for source, relation, target in links:
            if source and target and source != target:
                edges.append((source, relation, target))
        by_node = Counter(node for source, _, target in edges for node in (source, target))
        by_relation = Counter(relation for _, relation, _ in edges)
        return by_node, by_relation


def _entities_in(fact: StoredFact) -> list[str]:
    named = entities.find_all(fact.value.text)
    if fact.value.path:
        named = [f"file:{fact.value.path}", *named]
    return list(dict.fromkeys(named))


def link(ctx: Context, source: str, relation: str, target: str, *, remove: bool) -> tuple[GraphEdge, bool]:
    """Add or remove a link. Return its edge, and whether anything changed."""
    learning_lock.require_beliefs(ctx)
    view = GraphView(ctx, history=True)
    edge = GraphEdge(view.resolve(source).id, relation, view.resolve(target).id)
    if edge.source == edge.target:
        raise InvalidValue("Both ends are the same.", hint="Name two different beliefs, facts or entities.")
    journal = ctx.store.journal()
    with journal.transaction():
        # One that is removed may have been made in any scope that is read here.
        scopes = view.scopes if remove else [_scope_for_link(ctx, view, edge)]
        changed = [write_beliefs.set_link(journal, scope, edge, ctx.actor, remove=remove) for scope in scopes]
    return edge, any(changed)


def _scope_for_link(ctx: Context, view: GraphView, edge: GraphEdge) -> str:
    end_scopes = {_scope_of(view, edge.source), _scope_of(view, edge.target)}
    agent_scopes = [scope for scope in end_scopes if Scope(scope).kind == AGENT]
    if agent_scopes:
        return min(agent_scopes)
    if end_scopes == {USER}:
        return USER
    return ctx.scopes.resolve_group().scopes[0]


def _scope_of(view: GraphView, node: str) -> str:
    belief = view.graph.belief(node)
    if belief:
        return belief.scope
    if node in view.facts:
        return view.facts[node].item.scope
    return ""
