"""The routes of the page's Memory and Report views."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from lore.core.context import Context
from lore.core.find_by_name import FactSelector, find_fact
from lore.core.model.facts import FactDraft, StoredFact, parse_expiry
from lore.core.model.ops import Guard
from lore.core.scope import Scope
from lore.errors import MatchAmbiguous
from lore.guards import edit_guards
from lore.learning import fact_report
from lore.memory import (
    edit_facts,
    fact_diff,
    fact_shapes,
    first_sync,
    history_and_undo,
    render_facts,
    render_labels,
    render_undo,
)
from lore.publishing import publish_facts, render_publishing
from lore.publishing.publish_facts import PublishRequest
from lore.web.page_routes import outcomes
from lore.web.page_routes.common import Json, PageRoutes, rows_json, with_keys

HistoryLimit = Annotated[int, Meta(ge=1, le=1_000_000)]


def scopes(ctx: Context, limit: HistoryLimit = 30) -> Json:
    """Return the facts of each scope, the file map and the latest changes."""
    listings = [*edit_facts.show(ctx), *edit_facts.show(ctx, "filemap")]
    events = history_and_undo.history(ctx, FactSelector(), limit + 1)
    return {
        "project": ctx.scopes.location.project,
        "scopes": [_listing_json(listing, ctx.scopes.location.host) for listing in listings],
        "history": _history_json(ctx, events[:limit]),
        "has_older": len(events) > limit,
        "remarks": first_sync.remarks(ctx),
    }


def _history_json(ctx: Context, events: list[history_and_undo.FactEvent]) -> list[Json]:
    """Return the changes. Each fact's latest has the ops that an undo and a redo of that fact would take back."""
    shapes = []
    seen_items = set()
    for event in events:
        steps = history_and_undo.UndoSteps()
        if event.item not in seen_items:
            with suppress(MatchAmbiguous):  # facts of two scopes share the id, so it cannot name this one
                steps = history_and_undo.next_steps(ctx, event.item.key)
        seen_items.add(event.item)
        rows = rows_json(fact_diff.rows(event.was, event.value))
        author = render_facts.attribution(event)
        shapes.append(with_keys(fact_shapes.change_json(event), by=author, rows=rows, **steps._asdict()))
    return shapes


def _listing_json(listing: edit_facts.FactListing, host: str) -> Json:
    name = listing.space.name
    return with_keys(
        fact_shapes.usage_json(listing),
        name=name,
        paths=listing.space.glob_set.splitlines(),
        elsewhere=name == "machine" and listing.space.scopes[0] != Scope.of_machine(host),
        facts=[_fact_json(fact) for fact in listing.facts],
        inactive=[_fact_json(fact, expired=fact in listing.expired) for fact in listing.overflow + listing.expired],
    )


def _fact_json(fact: StoredFact, **keys: object) -> Json:
    labels = render_labels.labels(replace(fact.value, paths=()))  # its globs head its section
    return with_keys(fact_shapes.fact_json(fact), labels=", ".join(labels), **keys)


def report(ctx: Context) -> Json:
    return with_keys(fact_report.report(ctx), legend=fact_report.LEGEND, remarks=first_sync.remarks(ctx))


def remove_guard(ctx: Context, id: str, kind: str, pattern: str, before: str | None) -> fact_shapes.Written:
    return fact_shapes.result_json(edit_guards.remove(ctx, id, [Guard(kind, pattern, before or "")]))


def publish(ctx: Context, id: str) -> Json:
    """Write a fact into the instruction files of the checkout in which the server runs."""
    publication = publish_facts.publish(ctx, PublishRequest([id]))
    return {"text": " ".join([render_publishing.summary(publication), *publication.notes])}


def edit_expired(ctx: Context, id: str, was: str, text: str, expires: str = "") -> fact_shapes.Written:
    """Edit or renew a fact that has expired. Without `expires` it stays expired."""
    selector = FactSelector(id=id, was=was)
    _, fact = find_fact(ctx, selector)
    expiry = parse_expiry(expires, ctx.clock()) if expires else fact.value.expires
    return fact_shapes.result_json(edit_facts.change(ctx, selector, FactDraft(text, expires=expiry)))


def undoing(ctx: Context, id: str, op: str) -> Json:
    """Return what taking back a change would do."""
    planned = history_and_undo.plan_for_op(ctx, id, op)
    return {
        "heading": render_undo.heading(planned),
        "changes": [rows_json(rows) for rows in render_undo.diffs(planned)],
    }


def undo(ctx: Context, id: str, op: str) -> Json:
    results = history_and_undo.take_back(ctx, partial(history_and_undo.plan_for_op, ctx, id, op))
    return {"text": outcomes.of_undo(results)}


ROUTES = PageRoutes(get=[scopes, report, undoing], post_as_reviewer=[edit_expired, publish, remove_guard, undo])
