"""The routes of the page's Beliefs view."""

from typing import Literal

from lore.api.arguments import Offset
from lore.beliefs import belief_shapes, edit_beliefs
from lore.beliefs.graph_view import GraphView
from lore.core.context import Context
from lore.core.store.beliefs_query import BeliefFilter
from lore.errors import MatchNotFound
from lore.web.page_routes.common import Json, PageRoutes

_MAX_NODES = 24
_BELIEFS_PER_PAGE = 50


def beliefs(
    ctx: Context, query: str = "", archived: bool = False, everywhere: bool = False, offset: Offset = 0
) -> Json:
    wanted = BeliefFilter(("archived", "dormant", "retracted")) if archived else BeliefFilter()
    matches = edit_beliefs.page(ctx, query, wanted, _BELIEFS_PER_PAGE + 1, offset, everywhere=everywhere)
    next_offset = None
    if len(matches) > _BELIEFS_PER_PAGE:
        next_offset = offset + _BELIEFS_PER_PAGE
    shapes = [belief_shapes.belief_json(match, ctx.clock()) for match in matches[:_BELIEFS_PER_PAGE]]
    return {"beliefs": shapes, "next": next_offset}


def belief(ctx: Context, id: str) -> belief_shapes.BeliefDetailJson:
    return belief_shapes.belief_detail_json(edit_beliefs.details(ctx, id), ctx.clock())


def set_status(
    ctx: Context, id: str, status: Literal["active", "archived", "retracted"]
) -> belief_shapes.BeliefWriteJson:
    target, changed = edit_beliefs.set_status(ctx, id, status)
    return belief_shapes.belief_write_json(target, changed, ctx.clock())


def graph(ctx: Context, node: str) -> Json:
    """Return the nodes within two hops of one, and the edges among them all."""
    view = GraphView(ctx, history=True)
    try:
        start = view.resolve(node)
    except MatchNotFound:  # another project's
        return {"node": None, "neighbours": [], "edges": []}
    neighbours = view.neighbours(start, 2, (), _MAX_NODES)
    shown = {start.id, *(neighbour.node.id for neighbour in neighbours)}
    edges = [neighbour.edge for neighbour in neighbours]
    for name in sorted(shown):
        if not belief_shapes.is_entity(name):
            edges += [edge for edge in view.graph.edges(name) if edge.other_end(name) in shown]
    return {
        "node": belief_shapes.node_json(start),
        "neighbours": [belief_shapes.neighbour_json(neighbour) for neighbour in neighbours],
        "edges": [belief_shapes.edge_json(edge) for edge in dict.fromkeys(edges)],
    }


ROUTES = PageRoutes(get=[beliefs, belief, graph], post_as_reviewer=[set_status])
