"""What the web page reads and does beyond the REST API. These routes are private, and change with the page."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import msgspec
from starlette.requests import Request
from starlette.routing import Route

from lore.api.arguments import Limit, Offset
from lore.errors import Forbidden, MatchAmbiguous, MatchNotFound
from lore.model import gate
from lore.model.facts import Draft, parse_expiry
from lore.model.gate import Act
from lore.model.place import cost
from lore.model.sources import timestamp
from lore.model.text import short
from lore.present import beliefs as shown_beliefs
from lore.present import browsing as shown_browsing
from lore.present import conversations, facts, grounds, reversals
from lore.present import learning as shown_learning
from lore.present import queue as shown_queue
from lore.present import skills as shown_skills
from lore.present.facts import Json
from lore.service import (
    activity,
    believing,
    browsing,
    cards,
    dreaming,
    graphing,
    history,
    learning,
    memory,
    projects,
    queue,
    recalling,
    review,
    searching,
    skills,
    sync_status,
)
from lore.service.context import Context
from lore.service.lookup import Selector, find_fact
from lore.service.searching import Where
from lore.store import trends
from lore.store.beliefs.records import Choice
from lore.web import rest
from lore.web.guard import Guard
from lore.web.rest import Operation

_QUEUE = 200
_PAGE = 50
_NODES = 24
_WEEKS = 12


def overview(ctx: Context) -> Json:
    return {
        "project": ctx.place.project,
        "projects": projects.ids(ctx),
        "reviews": gate.allows(ctx.actor, Act.REVIEW),
        "pending": len(queue.pending(ctx)),
    }


def proposals(ctx: Context) -> Json:
    every = queue.afresh(ctx)
    return {"total": len(every), "proposals": [_listed(each) for each in every[:_QUEUE]]}


def _listed(waiting: queue.Waiting) -> Json:
    entry = waiting.entry
    return shown_queue.entry_json(waiting) | {
        "id": entry.id,
        "headline": shown_queue.headline(waiting),
        "repetition": grounds.repetition(entry),
        "advice": shown_queue.advice(entry),
        "by": facts.who(entry.origin),
        "notice": entry.source == "notice",
        "overflow": entry.source == "overflow",
        "used": waiting.used,
        "cap": waiting.space.cap,
        "value": entry.value and facts.labelled(entry.value),
        "was": entry.was and facts.labelled(entry.was),
        "wording": entry.value and (entry.value.body or entry.value.text),
        "versions": list(shown_queue.versions_json(entry)),
        "experiment": shown_queue.experiment_lines(waiting),
    }


def card(ctx: Context, id: str) -> Json:
    """What is looked up only for the card on screen. It is null if the proposal was settled meanwhile."""
    waiting = next((waiting for waiting in queue.pending(ctx) if waiting.entry.id == id), None)
    if waiting is None:
        return {"grounds": None}
    shown = cards.one(ctx, waiting)
    quote = grounds.evidence(shown)
    wording = {
        "quote": quote,
        "is_quoted": grounds.is_among(quote, shown.quotes),
        "verdict": shown.check and grounds.verdict(shown.check),
    }
    return {"grounds": grounds.grounds_json(shown) | wording}


def evidence(ctx: Context, session: str, quote: str) -> Json:
    """The entry that has the quote, best a prompt, and those around it."""
    with suppress(MatchNotFound, MatchAmbiguous):
        having = browsing.read(ctx, session, browsing.Window(grep=quote.rstrip("…"))).entries
        for entry, _ in sorted(having, key=lambda each: each[1].role != "user")[:1]:
            return shown_browsing.reading_json(
                browsing.read(ctx, session, browsing.Window(around=entry, context=2))
            ) | {"entry": entry}
    return {"entry": None}


def swappable(ctx: Context, id: str) -> Json:
    found = review.swappable(ctx, review.find(ctx, [id])[0])
    return {"facts": [{"id": short(each.item.key), "text": each.text, "cost": cost(each.text)} for each in found]}


def scopes(ctx: Context) -> Json:
    listings = [*memory.show(ctx), *memory.show(ctx, "filemap")]
    return {
        "project": ctx.place.project,
        "scopes": [
            facts.usage_json(each)
            | {
                "name": each.space.name,
                "elsewhere": each.space.name == "machine" and each.space.scopes[0] != f"machine:{ctx.place.host}",
                "facts": [facts.fact_json(fact) | {"labels": facts.labels(fact.value)} for fact in each.facts],
                "inactive": [
                    facts.fact_json(fact) | {"labels": facts.labels(fact.value), "expired": fact in each.expired}
                    for fact in each.overflow + each.expired
                ],
            }
            for each in listings
        ],
        "history": [facts.event_json(each) | {"by": facts.doer(each)} for each in history.history(ctx, Selector(), 30)],
    }


def edit_expired(ctx: Context, id: str, was: str, text: str, expires: str = "") -> Json:
    """Edit or renew a fact that has expired. Without `expires` it stays expired."""
    selector = Selector(id=id, was=was)
    _, fact = find_fact(ctx, selector)
    expiry = parse_expiry(expires, ctx.clock()) if expires else fact.value.expires
    return facts.result_json(memory.change(ctx, selector, Draft(text, expires=expiry)))


def undoing(ctx: Context, id: str, op: str) -> Json:
    planned = history.plan_for_op(ctx, id, op)
    return {"heading": reversals.heading(planned), "changes": reversals.changes_json(planned)}


def undo(ctx: Context, id: str, op: str) -> Json:
    results = history.take_back(ctx, partial(history.plan_for_op, ctx, id, op))
    return {"text": " ".join(line for each in results for line in facts.result_lines(each))}


def search(ctx: Context, query: str, everywhere: bool = False) -> Json:
    hits, remarks = searching.search(ctx, query, Where(everywhere), 10)
    items = recalling.recall(ctx, query, sources=["fact", "skill", "belief"]).items[:10]
    return {
        "hits": [conversations.hit_json(each, explain=True) for each in hits],
        "items": [shown_learning.item_json(each, ctx.clock(), explain=True) for each in items],
        "remarks": [each for each in remarks if "--all" not in each],
    }


def beliefs(
    ctx: Context, query: str = "", archived: bool = False, everywhere: bool = False, offset: Offset = 0
) -> Json:
    choice = Choice(("archived", "dormant", "retracted")) if archived else Choice()
    found = believing.page(ctx, query, choice, _PAGE + 1, offset, everywhere=everywhere)
    shown = [shown_beliefs.belief_json(each, ctx.clock()) for each in found[:_PAGE]]
    return {"beliefs": shown, "next": offset + _PAGE if found[_PAGE:] else None}


def belief(ctx: Context, id: str) -> Json:
    return shown_beliefs.dossier_json(believing.show(ctx, id), ctx.clock())


def set_status(ctx: Context, id: str, status: Literal["active", "archived", "retracted"]) -> Json:
    return shown_beliefs.changed_json(*believing.change(ctx, id, status), ctx.clock())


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
        "node": shown_beliefs.node_json(start),
        "neighbours": list(map(shown_beliefs.neighbour_json, found)),
        "edges": list(map(shown_beliefs.edge_json, dict.fromkeys([*(each.edge for each in found), *among]))),
    }


def every_skill(ctx: Context) -> Json:
    return {
        "skills": [
            shown_skills.detail_json(each) | {"troubles": shown_skills.troubles(each)} for each in skills.every(ctx)
        ]
    }


def retire(ctx: Context, name: str) -> Json:
    return facts.result_json(skills.retire(ctx, name, "", "")[0])


def restore(ctx: Context, name: str) -> Json:
    return facts.result_json(skills.restore(ctx, name, None)[0])


def runs(ctx: Context, limit: Limit = 30) -> Json:
    return {"runs": list(map(shown_learning.run_json, learning.runs(ctx, "", limit)))}


def dream(ctx: Context) -> Json:
    done = dreaming.preview(ctx)
    return {
        "examined": done.settled,
        "complete": done.complete,
        "notes": list(map(shown_learning.note_json, done.notes)),
    }


def sync(ctx: Context) -> Json:
    key = ctx.keyring.current()
    return {
        "kid": key and key.kid.hex(),
        "automatic": ctx.settings.syncs_by_itself,
        "classes": ctx.settings["sync_classes"].split(","),
        "remotes": msgspec.to_builtins(sync_status.remote_statuses(ctx)),
        "waiting": trends.waiting_ops(ctx.db),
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
