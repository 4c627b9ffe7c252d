"""What the web page reads and does beyond the REST API. These routes are private, and change with the page.

Each public function but `routes` is served as /page/NAME, with its parameters as the arguments.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace
from starlette.requests import Request
from starlette.routing import Route

from lore.admin import activity, manage_projects
from lore.api.arguments import Limit, Offset
from lore.base.text import short_id
from lore.beliefs import belief_shapes, edit_beliefs
from lore.beliefs.graph_view import GraphView
from lore.core import gate
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.context import Context
from lore.core.find_by_name import FactSelector, find_fact
from lore.core.gate import Action
from lore.core.model.conversations import timestamp
from lore.core.model.facts import FactDraft, StoredFact, parse_expiry
from lore.core.model.ops import Guard, Value
from lore.core.model.queue_entry import QueueEntry
from lore.core.scope import Scope
from lore.core.store import trend_queries
from lore.core.store.beliefs_query import BeliefFilter
from lore.errors import Forbidden, MatchAmbiguous, MatchNotFound
from lore.guards import edit_guards, render_replay
from lore.history.search import hit_shapes, search_index, session_and_timeline, session_shapes
from lore.history.search.search_index import SearchFilters
from lore.history.search.session_and_timeline import EntryWindow
from lore.learning import fact_report, review_now, run_shapes
from lore.learning.dream import run_dream
from lore.memory import edit_facts, fact_diff, fact_shapes, history_and_undo, render_facts, render_labels, render_undo
from lore.publishing import follow_repository, publish_facts, publishable, render_publishing
from lore.publishing.publish_facts import PublishRequest
from lore.recall import gather_context, item_shapes
from lore.review import card_details, decide, entry_diff, queue_shapes, render_evidence, render_queue, review_queue
from lore.skills import edit_skills, render_diff, render_skills, skill_shapes
from lore.sync import sync_status
from lore.sync.keyring import Keyring
from lore.web import rest
from lore.web.request_guard import RequestGuard
from lore.web.rest import Operation

Json = Mapping[str, object]
_MAX_PROPOSALS = 200
_MAX_CHANGES = 30
_MAX_RESULTS = 10
_MAX_NODES = 24
_BELIEFS_PER_PAGE = 50
_CHART_WEEKS = 12


def _with_keys(shape: Struct, **keys: object) -> Json:
    """Return a shape of the command line, with the keys that only the page needs."""
    return {**to_builtins(shape), **keys}


def overview(ctx: Context) -> Json:
    return {
        "project": ctx.scopes.location.project,
        "projects": manage_projects.all_ids(ctx),
        "reviews": gate.allows(ctx.actor, Action.REVIEW),
        "pending": len(review_queue.pending(ctx)),
    }


def proposals(ctx: Context) -> Json:
    follow_repository.follow_here(ctx)
    items = review_queue.pending_with_skill_edits(ctx)
    return {"total": len(items), "proposals": [_proposal_json(item) for item in items[:_MAX_PROPOSALS]]}


def _proposal_json(item: review_queue.QueueItem) -> Json:
    entry = item.entry
    wording = None
    if entry.value:
        wording = entry.value.body or entry.value.text
    return queue_shapes.proposal_json(item) | {
        "id": entry.id,
        "headline": render_queue.headline(item),
        "repetition": render_evidence.repetition_text(entry),
        "advice": render_queue.advice(entry),
        "by": render_facts.author_name(entry.origin),
        "notice": entry.source == "notice",
        "overflow": entry.source == "overflow",
        "used": item.used,
        "cap": item.space.cap,
        "rows": _rows_json(entry_diff.rows(entry)),
        "without_guards": render_queue.without_guards_label(entry),
        "was": _labelled_text(entry.was),
        "wording": wording,
        "versions": _versions_json(entry),
        "experiment": render_queue.experiment_lines(item),
    }


def _labelled_text(value: Value | None) -> str | None:
    if value is None:
        return None
    return render_labels.without_guards(value)


def _rows_json(rows: list[fact_diff.DiffRow]) -> list[Json]:
    return [row._asdict() for row in rows]


def _versions_json(entry: QueueEntry) -> list[Json]:
    """Return the other sides of a conflict."""
    return [
        {
            "text": _labelled_text(choice.value),
            "rows": _rows_json(entry_diff.version_rows(entry, choice)),
            "diff": render_diff.diff_text(entry.was, choice.value) if entry.is_skill else None,
            "machine": choice.machine,
            "at": timestamp(choice.at),
        }
        for choice in entry.choices
    ]


def card(ctx: Context, id: str) -> Json:
    """Return what is looked up only for the card on screen. It is null if the proposal was settled meanwhile."""
    matches = [item for item in review_queue.pending(ctx) if item.entry.id == id]
    if not matches:
        return {"grounds": None}
    shown = card_details.full_card(ctx, matches[0])
    quote = render_evidence.full_quote(shown)
    grounds = _with_keys(
        queue_shapes.grounds_json(shown),
        publishable=publishable.can_approve_and_publish(ctx, matches[0]),
        quote=quote,
        is_quoted=render_evidence.is_quoted_in(quote, shown.quotes),
        verdict=render_evidence.quote_check_text(shown.check) if shown.check else None,
        replays={
            does: _with_keys(replay, summary=render_replay.summary(replay))
            for does, replay in (shown.replays or {}).items()
        },
    )
    return {"grounds": grounds}


def evidence(ctx: Context, session: str, quote: str) -> Json:
    """Return the entry that has the quote, a prompt if possible, and those around it."""
    with suppress(MatchNotFound, MatchAmbiguous):
        matches = session_and_timeline.read_session(ctx, session, EntryWindow(grep=quote.rstrip("…"))).entries
        if matches:
            prompts = [(reference, entry) for reference, entry in matches if entry.role == "user"]
            best, _ = (prompts or matches)[0]
            page = session_and_timeline.read_session(ctx, session, EntryWindow(around=best, context=2))
            return {**session_shapes.page_json(page), "entry": best}
    return {"entry": None}


def swappable(ctx: Context, id: str) -> Json:
    """Return the facts that could be given up to make room for a proposal."""
    facts = decide.swappable_facts(ctx, decide.find(ctx, [id])[0])
    shapes = [
        {
            "id": short_id(fact.item.key),
            "text": render_labels.with_guards(fact.value),
            "cost": cost_against_cap(fact.text),
        }
        for fact in facts
    ]
    return {"facts": shapes}


def scopes(ctx: Context) -> Json:
    """Return the facts of each scope, the file map and the latest changes."""
    listings = [*edit_facts.show(ctx), *edit_facts.show(ctx, "filemap")]
    events = history_and_undo.history(ctx, FactSelector(), _MAX_CHANGES)
    return {
        "project": ctx.scopes.location.project,
        "scopes": [_listing_json(listing, ctx.scopes.location.host) for listing in listings],
        "history": [_event_json(event) for event in events],
    }


def _event_json(event: history_and_undo.FactEvent) -> Json:
    rows = _rows_json(fact_diff.rows(event.was, event.value))
    return _with_keys(fact_shapes.change_json(event), by=render_facts.attribution(event), rows=rows)


def _listing_json(listing: edit_facts.FactListing, host: str) -> Json:
    name = listing.space.name
    return _with_keys(
        fact_shapes.usage_json(listing),
        name=name,
        paths=listing.space.glob_set.splitlines(),
        elsewhere=name == "machine" and listing.space.scopes[0] != Scope.of_machine(host),
        facts=[_fact_json(fact) for fact in listing.facts],
        inactive=[_fact_json(fact, expired=fact in listing.expired) for fact in listing.overflow + listing.expired],
    )


def _fact_json(fact: StoredFact, **keys: object) -> Json:
    labels = render_labels.labels(replace(fact.value, paths=()))  # its globs head its section
    return _with_keys(fact_shapes.fact_json(fact), labels=", ".join(labels), **keys)


def report(ctx: Context) -> Json:
    return _with_keys(fact_report.report(ctx), legend=fact_report.LEGEND)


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
        "changes": [_rows_json(rows) for rows in render_undo.diffs(planned)],
    }


def undo(ctx: Context, id: str, op: str) -> Json:
    results = history_and_undo.take_back(ctx, partial(history_and_undo.plan_for_op, ctx, id, op))
    lines = [line for result in results for line in render_facts.result_lines(result)]
    return {"text": " ".join(lines)}


def search(ctx: Context, query: str, everywhere: bool = False) -> Json:
    hits, remarks = search_index.search(ctx, query, SearchFilters(everywhere), _MAX_RESULTS)
    items = gather_context.recall(ctx, query, sources=["fact", "skill", "belief"]).items[:_MAX_RESULTS]
    return {
        "hits": [hit_shapes.hit_json(hit, explain=True) for hit in hits],
        "items": [item_shapes.item_json(item, ctx.clock(), explain=True) for item in items],
        "remarks": [remark for remark in remarks if "--all" not in remark],
    }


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


def every_skill(ctx: Context) -> Json:
    skills = [
        _with_keys(skill_shapes.skill_detail_json(skill), troubles=render_skills.problems(skill))
        for skill in edit_skills.list_all(ctx)
    ]
    return {"skills": skills}


def retire(ctx: Context, name: str) -> fact_shapes.Written:
    return fact_shapes.result_json(edit_skills.retire(ctx, name, "", "")[0])


def restore(ctx: Context, name: str) -> fact_shapes.Written:
    return fact_shapes.result_json(edit_skills.restore(ctx, name, None)[0])


def runs(ctx: Context, limit: Limit = 30) -> Json:
    return {"runs": [run_shapes.run_json(run) for run in review_now.logged_runs(ctx, "", limit)]}


def dream(ctx: Context) -> Json:
    """Return what a dream would do. Nothing is changed."""
    report = run_dream.preview(ctx)
    return {
        "examined": report.settled,
        "complete": report.complete,
        "notes": [run_shapes.note_json(note) for note in report.notes],
    }


def sync(ctx: Context) -> Json:
    key = Keyring.of(ctx).current()
    return {
        "kid": key.kid.hex() if key else None,
        "automatic": ctx.settings.syncs_automatically,
        "classes": ctx.settings["sync_classes"].split(","),
        "remotes": sync_status.remote_statuses(ctx),
        "waiting": trend_queries.count_waiting_ops(ctx.store.db()),
    }


def charts(ctx: Context) -> Json:
    weeks = activity.weekly_counts(ctx, _CHART_WEEKS)
    return {"weeks": [week._asdict() | {"start": timestamp(week.start)} for week in weeks]}


_GET_ROUTES = (
    overview,
    proposals,
    card,
    swappable,
    scopes,
    report,
    undoing,
    search,
    beliefs,
    belief,
    graph,
    every_skill,
    runs,
    sync,
    charts,
)
_REVIEWER_ROUTES = (edit_expired, publish, remove_guard, undo, set_status, retire, restore, dream)
_POST_ROUTES = (evidence, *_REVIEWER_ROUTES)


def routes(guard: RequestGuard) -> list[Route]:
    def handle(function: Callable[..., object], request: Request, given: dict[str, Any]) -> object:
        with guard.context(request, via="web") as ctx:
            if ctx.actor.grant.scopes is not None:
                raise Forbidden("The page needs a token for all scopes.")
            if function in _REVIEWER_ROUTES:
                gate.require(ctx.actor, Action.REVIEW, "do that from the page")
            return function(ctx, **given)

    operations = [Operation("GET", f"/page/{function.__name__}", function) for function in _GET_ROUTES]
    operations += [Operation("POST", f"/page/{function.__name__}", function) for function in _POST_ROUTES]
    return rest.build_routes(guard, [(operation, partial(handle, operation.function)) for operation in operations])
