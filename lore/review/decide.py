"""Approving and rejecting: a person's decisions on the review queue."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from lore.base.text import short_id
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import key_and_text, parse_id_prefix, require_one
from lore.core.gate import Action
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.store import facts_query, log
from lore.core.write import approve_and_reject
from lore.core.write.approve_and_reject import ReviewDecision
from lore.core.write.changes import WriteResult
from lore.errors import CapExceeded, InvalidValue, LoreError, Stale
from lore.memory import edit_facts
from lore.review import change_scope, fit_import, related_facts, review_queue
from lore.review.card_details import ReviewCard
from lore.review.review_queue import QueueItem


def approve(
    ctx: Context,
    ids: Sequence[str],
    *,
    text: str | None = None,
    pick: int | None = None,
    swap: Sequence[str] = (),
    shown: ReviewCard | None = None,
    without_guards: bool = False,
    scope: str | None = None,
) -> list[WriteResult]:
    """Approve the entries with these ids. `text`, `pick` and `swap` need a single id.

    `shown` is the card as the person saw it; if it has changed since, nothing is approved.
    With `without_guards`, each fact keeps the guards that it has now, and a new one has none.
    With `scope`, each new fact is stored there, whatever it was proposed for.
    """
    gate.require(ctx.actor, Action.REVIEW, "approve a proposal")
    has_options = text is not None or pick is not None or bool(swap)
    if len(review_queue.id_prefixes(ids)) != 1 and has_options:
        raise InvalidValue("--text, --pick and --swap go with one id.", hint="Approve them one at a time.")

    planned: list[ReviewDecision] = []

    def plan() -> list[ReviewDecision]:
        for waiting in find(ctx, ids):
            item = change_scope.in_scope(ctx, waiting, scope)
            if without_guards:
                _require_separable_guards(item)
            given_up = _facts_to_give_up(ctx, item, swap)
            approval = _decision(ctx, item, approve=True)
            planned.append(replace(approval, text=text, pick=pick, swap=given_up, without_guards=without_guards))
        if shown:
            _require_as_shown(planned[0], shown)
        return planned

    results = approve_and_reject.decide(ctx.store.writer(), plan, ctx.actor)
    return _install_any_skills(ctx, list(map(_with_lost_guards_noted, results, planned)))


def _require_separable_guards(item: QueueItem) -> None:
    """Raise for a fact that has its guards already, since approving it would leave them on."""
    entry = item.entry
    if entry.value and entry.value.guards and (entry.source == "overflow" or entry.disputed):
        raise InvalidValue(
            f"{short_id(entry.id)} is a fact that was approved with its guards.",
            hint=f"Take them away first, with `lore guard remove {short_id(entry.item.key)}`.",
        )


def _with_lost_guards_noted(result: WriteResult, decision: ReviewDecision) -> WriteResult:
    """Say which guards ended with the facts that were given up."""
    notes = [result.note]
    for fact in decision.swap:
        for guard in fact.value.guards:
            notes.append(f"With {short_id(fact.item.key)} goes the guard that {describe(guard, fact.value.paths)}.")
    return replace(result, note=" ".join(filter(None, notes)))


def _decision(ctx: Context, item: QueueItem, *, approve: bool, reason: str = "") -> ReviewDecision:
    decision = ReviewDecision(item.entry, item.space, ctx.scopes.group_holding, approve, reason=reason)
    if item.as_proposed:
        return replace(decision, proposed_in=item.as_proposed.space)
    return decision


def _require_as_shown(decision: ReviewDecision, shown: ReviewCard) -> None:
    seen = shown.waiting.entry
    hint = "Run `lore approve` again."
    if decision.entry.value != seen.value or decision.entry.was != seen.was:
        raise Stale(f"{short_id(seen.id)} changed while it was on screen.", hint=hint)
    seen_values = {related.fact.item: related.fact.value for related in shown.replaceable}
    for fact in decision.swap:
        if fact.item in seen_values and seen_values[fact.item] != fact.value:
            raise Stale(f"The fact {short_id(fact.item.key)} changed while it was on screen.", hint=hint)


def proposals_of_import(ctx: Context, batch: str) -> list[QueueItem]:
    """Return the waiting proposals of one import, in every project, in the order in which they came."""
    prefix = parse_id_prefix(batch)
    proposals = [item for item in review_queue.pending(ctx) if item.entry.is_of_import(prefix)]
    import_ids = sorted({item.entry.origin.session for item in proposals})
    require_one(
        import_ids,
        f"import with the id {prefix} has proposals that wait",
        lambda import_id: (import_id, ""),
        hint="`lore import` prints its id.",
    )
    return sorted(proposals, key=lambda item: log.seq_of(ctx.store.db(), item.entry.id))


def fit_of_import(ctx: Context, items: Sequence[QueueItem]) -> fit_import.Fit:
    changes = []
    for entry in (item.entry for item in items):
        group = ctx.scopes.group_holding(entry.item.cls, entry.item.scope)
        changes.append(fit_import.ProposedChange(group, entry.value, entry.was))
    return fit_import.choose(ctx, changes)


def approve_each(
    ctx: Context, shown: Sequence[QueueItem], *, without_guards: bool = False
) -> tuple[list[WriteResult], list[tuple[QueueItem, LoreError]]]:
    """Approve the proposals that fit, so that one undo takes all back. The others wait, and are returned with why."""
    gate.require(ctx.actor, Action.REVIEW, "approve a proposal")
    results: list[WriteResult] = []
    refused: list[tuple[QueueItem, LoreError]] = []
    series = ctx.store.journal().random_id()
    fit = fit_of_import(ctx, shown)
    for step in fit.steps + fit.left_over:
        items = [shown[position] for position in step]
        plan = partial(_open_approvals, ctx, items, without_guards)
        try:
            results += approve_and_reject.decide(ctx.store.writer(), plan, ctx.actor, series)
        except (CapExceeded, Stale, InvalidValue) as error:
            refused += [(item, error) for item in items]
    return _install_any_skills(ctx, results), refused


def _open_approvals(ctx: Context, items: Sequence[QueueItem], without_guards: bool) -> list[ReviewDecision]:
    approvals = []
    for item in items:
        live_ops = facts_query.item_state(ctx.store.db(), item.entry.item).live
        if any(op.id == item.entry.id for op in live_ops):
            approvals.append(replace(_decision(ctx, item, approve=True), without_guards=without_guards))
    return approvals


def reject(ctx: Context, ids: Sequence[str], *, reason: str = "") -> list[WriteResult]:
    gate.require(ctx.actor, Action.REVIEW, "reject a proposal")

    def plan() -> list[ReviewDecision]:
        return [_decision(ctx, item, approve=False, reason=reason) for item in find(ctx, ids)]

    return _install_any_skills(ctx, approve_and_reject.decide(ctx.store.writer(), plan, ctx.actor))


def _install_any_skills(ctx: Context, results: list[WriteResult]) -> list[WriteResult]:
    if not any(result.is_skill for result in results):
        return results
    from lore.skills import install_skills

    return install_skills.install_and_annotate(ctx, results)


def swappable_facts(ctx: Context, item: QueueItem) -> list[StoredFact]:
    """Return the other facts under the same cap, which could be given up to make room."""
    return [fact for fact in edit_facts.listing(ctx, item.space).facts if fact.item != item.entry.item]


def find(ctx: Context, ids: Sequence[str]) -> list[QueueItem]:
    """Return the queue's items whose ids begin like these, in any project, each once."""
    pending = review_queue.pending(ctx)
    chosen = {}
    for prefix in review_queue.id_prefixes(ids):
        matches = [item for item in pending if item.entry.id.startswith(prefix)]
        match = require_one(
            matches or review_queue.repeats_with_id(ctx, pending, prefix),
            f"proposal waits under the id {prefix}",
            lambda item: (item.entry.id, item.entry.text),
            hint="It may have been settled already. `lore pending --all` lists what waits.",
        )
        chosen[match.entry.id] = match
    return list(chosen.values())


def _facts_to_give_up(ctx: Context, item: QueueItem, swap: Sequence[str]) -> list[StoredFact]:
    """Return the facts that `swap` names. Each is under the same cap, or is related to the proposal."""
    prefixes = review_queue.id_prefixes(swap)
    if not prefixes:
        return []
    candidates = swappable_facts(ctx, item)
    related = related_facts.RelatedFactFinder(ctx).related_to(item.entry, item.space)
    candidates += [match.fact for match in related if match.fact not in candidates]
    given_up = []
    for prefix in prefixes:
        matches = [fact for fact in candidates if fact.item.key.startswith(prefix)]
        what = f"other fact under the same cap, or related to this proposal, has the id {prefix}"
        given_up.append(require_one(matches, what, key_and_text))
    return given_up
