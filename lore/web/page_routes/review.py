"""The routes of the page's Review view."""

from contextlib import suppress

from lore.admin import manage_projects
from lore.base.text import short_id
from lore.core import gate
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Value
from lore.core.model.queue_entry import QueueEntry
from lore.errors import MatchAmbiguous, MatchNotFound
from lore.guards import render_replay
from lore.history.search import session_and_timeline, session_shapes
from lore.history.search.session_and_timeline import EntryWindow
from lore.memory import render_facts, render_labels
from lore.publishing import follow_repository, publishable
from lore.review import card_details, decide, entry_diff, queue_shapes, render_evidence, render_queue, review_queue
from lore.skills import render_diff
from lore.web.page_routes.common import Json, PageRoutes, rows_json, with_keys

_MAX_PROPOSALS = 200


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
        "rows": rows_json(entry_diff.rows(entry)),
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


def _versions_json(entry: QueueEntry) -> list[Json]:
    """Return the other sides of a conflict."""
    return [
        {
            "text": _labelled_text(choice.value),
            "rows": rows_json(entry_diff.version_rows(entry, choice)),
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
    grounds = with_keys(
        queue_shapes.grounds_json(shown),
        publishable=publishable.can_approve_and_publish(ctx, matches[0]),
        quote=quote,
        is_quoted=render_evidence.is_quoted_in(quote, shown.quotes),
        verdict=render_evidence.quote_check_text(shown.check) if shown.check else None,
        replays={
            does: with_keys(replay, summary=render_replay.summary(replay))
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


ROUTES = PageRoutes(get=[overview, proposals, card, swappable], post=[evidence])
