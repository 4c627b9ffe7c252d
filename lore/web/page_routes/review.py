"""The routes of the page's Review view."""

from collections.abc import Sequence
from contextlib import suppress

from lore.admin import manage_projects
from lore.base.text import short_id
from lore.core import gate
from lore.core.caps_and_overflow import cost_against_cap
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Value
from lore.core.model.queue_entry import ConflictVersion, QueueEntry
from lore.errors import MatchAmbiguous, MatchNotFound
from lore.guards import render_replay
from lore.history.search import session_and_timeline, session_shapes
from lore.history.search.session_and_timeline import EntryWindow
from lore.memory import render_facts, render_labels
from lore.publishing import follow_repository, publishable
from lore.review import (
    card_details,
    change_scope,
    decide,
    entry_diff,
    queue_shapes,
    render_evidence,
    render_queue,
    review_queue,
    undo_rejection,
)
from lore.skills import render_diff
from lore.web.page_routes import outcomes
from lore.web.page_routes.common import Json, PageRoutes, rows_json, with_keys

_MAX_PROPOSALS = 200
_MAX_REJECTIONS = 20


def overview(ctx: Context) -> Json:
    return {
        "project": ctx.scopes.location.project,
        "projects": manage_projects.all_ids(ctx),
        "reviews": gate.allows(ctx.actor, Action.REVIEW),
        "pending": sum(item.here for item in review_queue.pending(ctx)),
    }


def proposals(ctx: Context, everywhere: bool = False) -> Json:
    """Return what waits and what was rejected lately, for this project or for all."""
    follow_repository.follow_here(ctx)
    items = review_queue.pending_with_skill_edits(ctx)
    listed = [item for item in items if everywhere or item.here]
    rejections = undo_rejection.distinct(undo_rejection.rejections(ctx))
    rejections = [rejection for rejection in rejections if everywhere or rejection.item.here]
    return {
        "total": len(listed),
        "elsewhere": sum(not item.here for item in items),
        "proposals": [_proposal_json(item) for item in listed[:_MAX_PROPOSALS]],
        "rejected_total": len(rejections),
        "rejected": [_rejection_json(rejection) for rejection in rejections[:_MAX_REJECTIONS]],
    }


def _rejection_json(rejection: undo_rejection.Rejection) -> Json:
    headline = render_queue.headline(rejection.item)
    return with_keys(queue_shapes.rejected_json(rejection), id=rejection.proposal.id, headline=headline)


def _proposal_json(item: review_queue.QueueItem) -> Json:
    entry = item.entry
    wording = None
    if entry.value:
        wording = entry.value.body or entry.value.text
    return queue_shapes.proposal_json(item) | {
        "id": entry.id,
        "headline": render_queue.headline(item),
        "audience": render_queue.audience(item),
        "here": item.here,
        "can_change_scope": change_scope.can_change(entry),
        "chosen_scope": item.chosen_scope,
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
        "in_force": _written_at(entry.in_force) if entry.in_force else None,
        "versions": _versions_json(entry),
        "experiment": render_queue.experiment_lines(item),
    }


def _labelled_text(value: Value | None) -> str | None:
    if value is None:
        return None
    return render_labels.without_guards(value)


def _written_at(version: ConflictVersion) -> Json:
    return {"machine": version.machine, "at": timestamp(version.at)}


def _versions_json(entry: QueueEntry) -> list[Json]:
    """Return the other sides of a conflict."""
    return [
        {
            "text": _labelled_text(choice.value),
            "rows": rows_json(entry_diff.version_rows(entry, choice)),
            "diff": render_diff.diff_text(entry.was, choice.value) if entry.is_skill else None,
            **_written_at(choice),
        }
        for choice in entry.choices
    ]


def card(ctx: Context, id: str, scope: str = "") -> Json:
    """Return the card on screen with all that is looked up for it, and as it would be in `scope`.

    Both parts are null if the proposal was settled meanwhile.
    """
    matches = [item for item in review_queue.pending(ctx) if item.entry.id == id]
    if not matches:
        return {"proposal": None, "grounds": None}
    item = matches[0]
    if scope and change_scope.can_change(item.entry):
        item = change_scope.in_scope(ctx, item, scope)
    shown = card_details.full_card(ctx, item)
    quote = render_evidence.full_quote(shown)
    grounds = with_keys(
        queue_shapes.grounds_json(shown),
        publishable=publishable.can_approve_and_publish(ctx, item),
        quote=quote,
        is_quoted=render_evidence.is_quoted_in(quote, shown.quotes),
        verdict=render_evidence.quote_check_text(shown.check) if shown.check else None,
        replays={
            does: with_keys(replay, summary=render_replay.summary(replay))
            for does, replay in (shown.replays or {}).items()
        },
    )
    return {"proposal": _proposal_json(item), "grounds": grounds}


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


def swappable(ctx: Context, id: str, scope: str = "") -> Json:
    """Return the facts that could be given up to make room for a proposal."""
    [item] = decide.find(ctx, [id])
    facts = decide.swappable_facts(ctx, change_scope.in_scope(ctx, item, scope or None))
    shapes = [
        {
            "id": short_id(fact.item.key),
            "text": render_labels.with_guards(fact.value),
            "cost": cost_against_cap(fact.text),
        }
        for fact in facts
    ]
    return {"facts": shapes}


def approve(
    ctx: Context,
    id: str,
    text: str | None = None,
    pick: int | None = None,
    swap: Sequence[str] = (),
    no_guard: bool = False,
    scope: str | None = None,
) -> Json:
    [result] = decide.approve(ctx, [id], text=text, pick=pick, swap=swap, without_guards=no_guard, scope=scope)
    return {"id": short_id(result.id), "text": outcomes.of_write(result)}


def reject(ctx: Context, id: str, reason: str = "") -> Json:
    [item] = decide.find(ctx, [id])
    [result] = decide.reject(ctx, [id], reason=reason)
    return {"text": outcomes.of_rejection(item.entry, result), "can_undo": item.entry.is_open_proposal}


def reopen(ctx: Context, id: str) -> Json:
    """Undo a rejection, and return the proposal's new id."""
    [result] = undo_rejection.undo(ctx, [id])
    return {"id": result.id, "text": render_queue.reopened_line(result)}


ROUTES = PageRoutes(
    get=[overview, proposals, card, swappable], post=[evidence], post_as_reviewer=[approve, reject, reopen]
)
