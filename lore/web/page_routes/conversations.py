"""The routes of the page's Search, Timeline and Conversation views."""

from lore.core.context import Context
from lore.history.search import hit_shapes, search_index
from lore.history.search.search_index import SearchFilters
from lore.recall import gather_context, item_shapes
from lore.web.page_routes.common import Json, PageRoutes

_MAX_RESULTS = 10


def search(ctx: Context, query: str, everywhere: bool = False) -> Json:
    hits, remarks = search_index.search(ctx, query, SearchFilters(everywhere), _MAX_RESULTS)
    items = gather_context.recall(ctx, query, sources=["fact", "skill", "belief"]).items[:_MAX_RESULTS]
    return {
        "hits": [hit_shapes.hit_json(hit, explain=True) for hit in hits],
        "items": [item_shapes.item_json(item, ctx.clock(), explain=True) for item in items],
        "remarks": [remark for remark in remarks if "--all" not in remark],
    }


ROUTES = PageRoutes(get=[search])
