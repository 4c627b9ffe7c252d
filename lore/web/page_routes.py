"""What the web page reads and does beyond the REST API. These routes are private, and change with the page."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import msgspec
from starlette.requests import Request
from starlette.routing import Route

from lore.admin import activity, projects, trends
from lore.api.arguments import Limit, Offset
from lore.base.text import short
from lore.beliefs import edit_beliefs, render_beliefs
from lore.beliefs import graph as graphing
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import Selector, find_fact
from lore.core.gate import Act
from lore.core.model.conversations import timestamp
from lore.core.model.facts import Draft, parse_expiry
from lore.core.scopes_and_caps import cost
from lore.core.store.beliefs_query import Choice
from lore.errors import Forbidden, MatchAmbiguous, MatchNotFound
from lore.history.search import render_hits, render_sessions, session_and_timeline
from lore.history.search import search as searching
from lore.history.search.search import Where
from lore.learning import render_runs, review_now
from lore.learning.dream import dream as dreaming
from lore.memory import edit_facts, history_and_undo, render_facts, render_undo
from lore.memory.render_facts import Json
from lore.recall import gather
from lore.review import card_details, decide, queue, render_evidence, render_queue
from lore.skills import edit_skills, render_skills
from lore.sync import sync_status
from lore.sync.keyring import Keyring
from lore.web import rest
from lore.web.guard import Guard
from lore.web.rest import Operation

_QUEUE = 200
_PAGE = 50
_NODES = 24
_WEEKS = 12


def overview(ctx: Context) -> Json:
    return {
        "project": ctx.scopes.place.project,
        "projects": projects.ids(ctx),
        "reviews": gate.allows(ctx.actor, Act.REVIEW),
        "pending": len(queue.pending(ctx)),
    }


def proposals(ctx: Context) -> Json:
    every = queue.afresh(ctx)
    return {"total": len(every), "proposals": [_listed(each) for each in every[:_QUEUE]]}


def _listed(waiting: queue.Waiting) -> Json:
    entry = waiting.entry
    return render_queue.entry_json(waiting) | {
        "id": entry.id,
        "headline": render_queue.headline(waiting),
        "repetition": render_evidence.repetition(entry),
        "advice": render_queue.advice(entry),
        "by": render_facts.who(entry.origin),
        "notice": entry.source == "notice",
        "overflow": entry.source == "overflow",
        "used": waiting.used,
        "cap": waiting.space.cap,
        "value": entry.value and render_facts.labelled(entry.value),
        "was": entry.was and render_facts.labelled(entry.was),
        "wording": entry.value and (entry.value.body or entry.value.text),
        "versions": list(render_queue.versions_json(entry)),
        "experiment": render_queue.experiment_lines(waiting),
    }


def card(ctx: Context, id: str) -> Json:
    """What is looked up only for the card on screen. It is null if the proposal was settled meanwhile."""
    waiting = next((waiting for waiting in queue.pending(ctx) if waiting.entry.id == id), None)
    if waiting is None:
        return {"grounds": None}
    shown = card_details.one(ctx, waiting)
    quote = render_evidence.evidence(shown)
    wording = {
        "quote": quote,
        "is_quoted": render_evidence.is_among(quote, shown.quotes),
        "verdict": shown.check and render_evidence.verdict(shown.check),
    }
    return {"grounds": render_evidence.grounds_json(shown) | wording}


def evidence(ctx: Context, session: str, quote: str) -> Json:
    """The entry that has the quote, best a prompt, and those around it."""
    with suppress(MatchNotFound, MatchAmbiguous):
        having = session_and_timeline.read(ctx, session, session_and_timeline.Window(grep=quote.rstrip("…"))).entries
        for entry, _ in sorted(having, key=lambda each: each[1].role != "user")[:1]:
            return render_sessions.reading_json(
                session_and_timeline.read(ctx, session, session_and_timeline.Window(around=entry, context=2))
            ) | {"entry": entry}
    return {"entry": None}


def swappable(ctx: Context, id: str) -> Json:
    found = decide.swappable(ctx, decide.find(ctx, [id])[0])
    return {"facts": [{"id": short(each.item.key), "text": each.text, "cost": cost(each.text)} for each in found]}


def scopes(ctx: Context) -> Json:
    listings = [*edit_facts.show(ctx), *edit_facts.show(ctx, "filemap")]
    return {
        "project": ctx.scopes.place.project,
        "scopes": [
            render_facts.usage_json(each)
            | {
                "name": each.space.name,
                "elsewhere": each.space.name == "machine"
                and each.space.scopes[0] != f"machine:{ctx.scopes.place.host}",
                "facts": [
                    render_facts.fact_json(fact) | {"labels": render_facts.labels(fact.value)} for fact in each.facts
                ],
                "inactive": [
                    render_facts.fact_json(fact)
                    | {"labels": render_facts.labels(fact.value), "expired": fact in each.expired}
                    for fact in each.overflow + each.expired
                ],
            }
            for each in listings
        ],
        "history": [
            render_facts.event_json(each) | {"by": render_facts.doer(each)}
            for each in history_and_undo.history(ctx, Selector(), 30)
        ],
    }


def edit_expired(ctx: Context, id: str, was: str, text: str, expires: str = "") -> Json:
    """Edit or renew a fact that has expired. Without `expires` it stays expired."""
    selector = Selector(id=id, was=was)
    _, fact = find_fact(ctx, selector)
    expiry = parse_expiry(expires, ctx.clock()) if expires else fact.value.expires
    return render_facts.result_json(edit_facts.change(ctx, selector, Draft(text, expires=expiry)))


def undoing(ctx: Context, id: str, op: str) -> Json:
    planned = history_and_undo.plan_for_op(ctx, id, op)
    return {"heading": render_undo.heading(planned), "changes": render_undo.changes_json(planned)}


def undo(ctx: Context, id: str, op: str) -> Json:
    results = history_and_undo.take_back(ctx, partial(history_and_undo.plan_for_op, ctx, id, op))
    return {"text": " ".join(line for each in results for line in render_facts.result_lines(each))}


def search(ctx: Context, query: str, everywhere: bool = False) -> Json:
    hits, remarks = searching.search(ctx, query, Where(everywhere), 10)
    items = gather.recall(ctx, query, sources=["fact", "skill", "belief"]).items[:10]
    return {
        "hits": [render_hits.hit_json(each, explain=True) for each in hits],
        "items": [render_runs.item_json(each, ctx.clock(), explain=True) for each in items],
        "remarks": [each for each in remarks if "--all" not in each],
    }


def beliefs(
    ctx: Context, query: str = "", archived: bool = False, everywhere: bool = False, offset: Offset = 0
) -> Json:
    choice = Choice(("archived", "dormant", "retracted")) if archived else Choice()
    found = edit_beliefs.page(ctx, query, choice, _PAGE + 1, offset, everywhere=everywhere)
    shown = [render_beliefs.belief_json(each, ctx.clock()) for each in found[:_PAGE]]
    return {"beliefs": shown, "next": offset + _PAGE if found[_PAGE:] else None}


def belief(ctx: Context, id: str) -> Json:
    return render_beliefs.dossier_json(edit_beliefs.show(ctx, id), ctx.clock())


def set_status(ctx: Context, id: str, status: Literal["active", "archived", "retracted"]) -> Json:
    return render_beliefs.changed_json(*edit_beliefs.change(ctx, id, status), ctx.clock())


def graph(ctx: Context, node: str) -> Json:
    atlas = graphing.Atlas(ctx, history=True)
    try:
        start = atlas.resolve(node)
    except MatchNotFound:  # another project's
        return {"node": None, "neighbours": [], "edges": []}
    found = atlas.neighbours(start, 2, (), _NODES)
    shown = {start.id, *(each.node.id for each in found)}
    among = (
        edge
        for node in sorted(shown)
        if ":" not in node
        for edge in atlas.graph.edges(node)
        if edge.other(node) in shown
    )
    return {
        "node": render_beliefs.node_json(start),
        "neighbours": list(map(render_beliefs.neighbour_json, found)),
        "edges": list(map(render_beliefs.edge_json, dict.fromkeys([*(each.edge for each in found), *among]))),
    }


def every_skill(ctx: Context) -> Json:
    return {
        "skills": [
            render_skills.detail_json(each) | {"troubles": render_skills.troubles(each)}
            for each in edit_skills.every(ctx)
        ]
    }


def retire(ctx: Context, name: str) -> Json:
    return render_facts.result_json(edit_skills.retire(ctx, name, "", "")[0])


def restore(ctx: Context, name: str) -> Json:
    return render_facts.result_json(edit_skills.restore(ctx, name, None)[0])


def runs(ctx: Context, limit: Limit = 30) -> Json:
    return {"runs": list(map(render_runs.run_json, review_now.runs(ctx, "", limit)))}


def dream(ctx: Context) -> Json:
    done = dreaming.preview(ctx)
    return {
        "examined": done.settled,
        "complete": done.complete,
        "notes": list(map(render_runs.note_json, done.notes)),
    }


def sync(ctx: Context) -> Json:
    key = Keyring.of(ctx).current()
    return {
        "kid": key and key.kid.hex(),
        "automatic": ctx.settings.syncs_by_itself,
        "classes": ctx.settings["sync_classes"].split(","),
        "remotes": msgspec.to_builtins(sync_status.remote_statuses(ctx)),
        "waiting": trends.waiting_ops(ctx.store.db()),
    }


def charts(ctx: Context) -> Json:
    return {"weeks": [each._asdict() | {"start": timestamp(each.start)} for each in activity.weeks(ctx, _WEEKS)]}


_READING = (
    overview,
    proposals,
    card,
    swappable,
    scopes,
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
_CHANGING = (edit_expired, undo, set_status, retire, restore, dream)


def routes(guard: Guard) -> list[Route]:
    def answer(function: Callable[..., Json], request: Request, given: dict[str, Any]) -> Json:
        with guard.context(request, via="web") as ctx:
            if ctx.actor.grant.scopes is not None:
                raise Forbidden("The page needs a token for all scopes.")
            if function in _CHANGING:
                gate.require(ctx.actor, Act.REVIEW, "do that from the page")
            return function(ctx, **given)

    operations = [Operation("GET", f"/page/{each.__name__}", each) for each in _READING]
    operations += [Operation("POST", f"/page/{each.__name__}", each) for each in (evidence, *_CHANGING)]
    return rest.table(guard, [(each, partial(answer, each.function)) for each in operations])
