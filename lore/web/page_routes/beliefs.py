"""The routes of the page's Beliefs view."""

from contextlib import suppress
from typing import Literal

from lore.api.arguments import Offset
from lore.beliefs import belief_shapes, edit_beliefs
from lore.beliefs.graph_view import GraphNode, GraphView
from lore.beliefs.graph_walk import ALL_EDGES, GraphEdge
from lore.core.context import Context
from lore.core.scope import Scope
from lore.core.store.beliefs_query import BeliefFilter
from lore.errors import MatchNotFound
from lore.web.page_routes.common import Json, PageRoutes, ShownCount

_MAX_NODES = 24
_BELIEFS_PER_PAGE = 50
_INACTIVE_STATES = ("dormant", "upcoming", "expired", "merged", "superseded", "promoted", "archived", "retracted")


def beliefs(
    ctx: Context, query: str = "", archived: bool = False, everywhere: bool = False, offset: Offset = 0
) -> Json:
    wanted = BeliefFilter(_INACTIVE_STATES) if archived else BeliefFilter()
    matches = edit_beliefs.page(ctx, query, wanted, _BELIEFS_PER_PAGE + 1, offset, everywhere=everywhere)
    next_offset = None
    if len(matches) > _BELIEFS_PER_PAGE:
        next_offset = offset + _BELIEFS_PER_PAGE
    shapes = [belief_shapes.belief_json(match, ctx.clock()) for match in matches[:_BELIEFS_PER_PAGE]]
    return {
        "beliefs": shapes,
        "next": next_offset,
        "previous": max(offset - _BELIEFS_PER_PAGE, 0) if offset else None,
        "ends_at_limit": bool(query.strip()) and offset + len(shapes) >= edit_beliefs.MAX_SEARCH_RESULTS,
    }


def belief(ctx: Context, id: str) -> belief_shapes.BeliefDetailJson:
    return belief_shapes.belief_detail_json(edit_beliefs.details(ctx, id), ctx.clock())


def set_status(
    ctx: Context, id: str, status: Literal["active", "archived", "retracted"]
) -> belief_shapes.BeliefWriteJson:
    target, changed = edit_beliefs.set_status(ctx, id, status)
    return belief_shapes.belief_write_json(target, changed, ctx.clock())


def graph(ctx: Context, node: str, scope: str = "", limit: ShownCount = _MAX_NODES) -> Json:
    """Return the graph around a node, and `limit` of the node's own links.

    Another project's or an agent's belief is shown in its own graph. The reply names that `scope`, and the page gives
    it back to go on from there.
    """
    scope = _scope_elsewhere(ctx, node) or scope
    project = Scope(scope).project
    if not project:
        return _graph_json(GraphView(ctx, history=True, also_scope=scope), node, scope, limit)
    with ctx.at(ctx.root, project=project) as there:
        return _graph_json(GraphView(there, history=True, also_scope=scope), node, scope, limit)


def _scope_elsewhere(ctx: Context, node: str) -> str:
    """Return the scope of the belief that a node names, if that is not read here."""
    if belief_shapes.is_entity(node):
        return ""
    with suppress(MatchNotFound):  # a fact
        scope = edit_beliefs.find(ctx, node).scope
        if scope not in ctx.scopes.belief_scopes():
            return scope
    return ""


def _graph_json(view: GraphView, node: str, scope: str, limit: int) -> Json:
    named = view.resolve(node)
    centre = view.node(view.graph.current_node(named.id) or named.id)  # a promoted belief's links went to its fact
    reached = view.neighbours(centre, 2, (), _MAX_NODES + 1)
    drawn = reached[:_MAX_NODES]
    drawn_ids = {centre.id, *(neighbour.node.id for neighbour in drawn)}
    edges = [neighbour.edge for neighbour in drawn]
    for name in sorted(drawn_ids):
        if not belief_shapes.is_entity(name):
            edges += [edge for edge in view.graph.edges(name) if edge.other_end(name) in drawn_ids]
    links = view.graph.edges(centre.id, ALL_EDGES)
    return {
        "scope": scope,
        "named": belief_shapes.node_json(named),
        "node": belief_shapes.node_json(centre),
        "neighbours": [belief_shapes.neighbour_json(neighbour) for neighbour in drawn],
        "has_more": len(reached) > _MAX_NODES,
        "edges": [belief_shapes.edge_json(edge) for edge in dict.fromkeys(edges)],
        "links": [_link_json(view, centre, edge) for edge in links[:limit]],
        "link_count": len(links),
    }


def _link_json(view: GraphView, centre: GraphNode, edge: GraphEdge) -> Json:
    other = view.node(edge.other_end(centre.id))
    return {"relation": edge.relation, "is_outgoing": edge.source == centre.id, "other": belief_shapes.node_json(other)}


ROUTES = PageRoutes(get=[beliefs, belief, graph], post_as_reviewer=[set_status])
