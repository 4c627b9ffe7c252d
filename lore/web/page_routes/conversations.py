"""The routes of the page's Search, Timeline and Conversation views."""

from lore.api.arguments import Offset
from lore.core.context import Context
from lore.core.model.conversations import ThreadEntry
from lore.history.search import hit_shapes, query_terms, search_index, session_and_timeline, session_shapes, snippets
from lore.history.search.search_index import EntryLocation, SearchFilters, SearchHit
from lore.history.search.session_and_timeline import EntryWindow, TimelineItem
from lore.recall import gather_context, item_shapes
from lore.web.page_routes.common import Json, PageRoutes, ShownCount, with_keys

_ENTRIES_PER_PAGE = 51


def search(ctx: Context, query: str, everywhere: bool = False, limit: ShownCount = 10) -> Json:
    hits, remarks = search_index.search(ctx, query, SearchFilters(everywhere), limit + 1)
    items = gather_context.recall(ctx, query, sources=["fact", "skill", "belief"]).items
    return {
        "hits": [_hit_json(hit) for hit in hits[:limit]],
        "has_more": len(hits) > limit,
        "items": [item_shapes.item_json(item, ctx.clock(), explain=True) for item in items],
        "remarks": _for_the_page(remarks),
    }


def _hit_json(hit: SearchHit) -> Json:
    return {**hit_shapes.hit_json(hit, explain=True), **_origin_json(hit.location), "start": hit.ranked.start}


def _origin_json(location: EntryLocation) -> Json:
    """Return what the page labels an entry with, beside what a location has."""
    return {
        "continues": location.thread.continues or None,
        "from_project_file": location.thread.is_from_project_file,
        "rewound": location.entry.is_rewound,
    }


def _for_the_page(remarks: list[str]) -> list[str]:
    """Leave out the advice to use --all, for which the page has a box."""
    return [remark for remark in remarks if "--all" not in remark]


def timeline(ctx: Context, query: str = "", everywhere: bool = False, limit: ShownCount = 30) -> Json:
    found = session_and_timeline.read_timeline(ctx, query.strip(), SearchFilters(everywhere), limit)
    return {
        "events": [_event_json(item) for item in reversed(found.items)],
        "has_more": found.has_earlier,
        "remarks": _for_the_page(found.remarks),
    }


def _event_json(item: TimelineItem) -> Json:
    return {
        **session_shapes.timeline_event_json(item),
        **_origin_json(item.location),
        "highlights": item.snippet.highlights,
        "file": item.location.entry.file,
    }


def conversation(ctx: Context, id: str, around: str = "", offset: Offset = 0, query: str = "") -> Json:
    """Return a page of a conversation or a document, with the places that match `query`."""
    window = EntryWindow(offset, _ENTRIES_PER_PAGE, around=around or None, context=_ENTRIES_PER_PAGE // 2)
    page = session_and_timeline.read_session(ctx, id, window)
    terms = query_terms.parse(query) if query.strip() else []
    return {
        **session_shapes.page_json(page),
        "entries": [_entry_json(reference, entry, terms) for reference, entry in page.entries],
        "page_size": _ENTRIES_PER_PAGE,
        "subagent": bool(page.thread.subagent),
        "subagent_starts": page.subagent_starts,
        "forks": page.forks,
        "from_project_file": page.thread.is_from_project_file,
    }


def _entry_json(reference: str, entry: ThreadEntry, terms: list[query_terms.Term]) -> Json:
    highlights, best_start = snippets.highlight(entry.text, terms)
    shape = session_shapes.entry_json(reference, entry)
    return with_keys(shape, highlights=highlights, best_start=best_start, rewound=entry.is_rewound)


ROUTES = PageRoutes(get=[search, timeline, conversation])
