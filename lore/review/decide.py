"""A person's decisions on what waits."""

from collections.abc import Sequence

from lore.base.text import short
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import described, id_prefix, only
from lore.core.gate import Act
from lore.core.model.facts import Fact
from lore.core.store import facts_apply, log
from lore.core.write import decisions
from lore.core.write.changes import Result
from lore.core.write.decisions import Decision
from lore.errors import CapExceeded, InvalidValue, LoreError, Stale
from lore.memory import edit_facts
from lore.review import queue, related_facts
from lore.review.card_details import Card
from lore.review.queue import Waiting


def approve(
    ctx: Context,
    ids: Sequence[str],
    *,
    text: str | None = None,
    pick: int | None = None,
    swap: Sequence[str] = (),
    shown: Card | None = None,
) -> list[Result]:
    """`shown` is the card as the person saw it; if it has changed since, nothing is approved."""
    gate.require(ctx.actor, Act.REVIEW, "approve a proposal")
    if len(_prefixes(ids)) != 1 and (text is not None or pick is not None or swap):
        raise InvalidValue("--text, --pick and --swap go with one id.", hint="Approve them one at a time.")

    def plan() -> list[Decision]:
        decisions = [
            Decision(waiting.entry, waiting.space, ctx.scopes.space_of, True, text, pick, _given_up(ctx, waiting, swap))
            for waiting in find(ctx, ids)
        ]
        if shown:
            _require_as_shown(decisions[0], shown)
        return decisions

    return _installed(ctx, decisions.decide(ctx.store.writer(), plan, ctx.actor))


def _require_as_shown(decision: Decision, shown: Card) -> None:
    entry, seen = decision.entry, shown.waiting.entry
    hint = "Run `lore approve` again."
    if (entry.value, entry.was) != (seen.value, seen.was):
        raise Stale(f"{short(seen.id)} changed while it was on screen.", hint=hint)
    seen_values = {near.fact.item: near.fact.value for near in shown.replaceable}
    for fact in decision.swap:
        if seen_values.get(fact.item, fact.value) != fact.value:
            raise Stale(f"The fact {short(fact.item.key)} changed while it was on screen.", hint=hint)


def of_import(ctx: Context, batch: str) -> list[Waiting]:
    """What waits of one import, in every project, in the order in which it came."""
    prefix = id_prefix(batch)
    found = [
        each for each in queue.pending(ctx) if each.entry.origin.via == "import" and each.entry.source == "proposal"
    ]
    found = [each for each in found if each.entry.origin.session.startswith(prefix)]
    batches = sorted({each.entry.origin.session for each in found})
    only(
        batches,
        f"import with the id {prefix} has proposals that wait",
        lambda each: (each, ""),
        hint="`lore import` prints its id.",
    )
    return sorted(found, key=lambda each: log.place_of(ctx.store.db(), each.entry.id))


def approve_each(ctx: Context, shown: Sequence[Waiting]) -> tuple[list[Result], list[tuple[Waiting, LoreError]]]:
    """Those that fit. The others still wait, and are returned with the cause."""
    gate.require(ctx.actor, Act.REVIEW, "approve a proposal")
    results: list[Result] = []
    left: list[tuple[Waiting, LoreError]] = []
    for each in shown:

        def plan(each: Waiting = each) -> list[Decision]:
            is_open = any(op.id == each.entry.id for op in facts_apply.of(ctx.store.db(), each.entry.item).live)
            return [Decision(each.entry, each.space, ctx.scopes.space_of, True)] if is_open else []

        try:
            results += decisions.decide(ctx.store.writer(), plan, ctx.actor)
        except (CapExceeded, Stale, InvalidValue) as error:
            left.append((each, error))
    return _installed(ctx, results), left


def reject(ctx: Context, ids: Sequence[str], *, reason: str = "") -> list[Result]:
    gate.require(ctx.actor, Act.REVIEW, "reject a proposal")

    def plan() -> list[Decision]:
        return [Decision(each.entry, each.space, ctx.scopes.space_of, False, reason=reason) for each in find(ctx, ids)]

    return _installed(ctx, decisions.decide(ctx.store.writer(), plan, ctx.actor))


def _installed(ctx: Context, results: list[Result]) -> list[Result]:
    if not any(each.skill for each in results):
        return results
    from lore.skills import install

    return install.told(ctx, results)


def swappable(ctx: Context, waiting: Waiting) -> list[Fact]:
    return [fact for fact in edit_facts.listing(ctx, waiting.space).facts if fact.item != waiting.entry.item]


def _prefixes(ids: Sequence[str]) -> list[str]:
    return [id_prefix(each) for group in ids for each in group.strip(",").split(",")]


def find(ctx: Context, ids: Sequence[str]) -> list[Waiting]:
    everything = queue.pending(ctx)
    chosen = {}
    for prefix in _prefixes(ids):
        found = only(
            [each for each in everything if each.entry.id.startswith(prefix)],
            f"proposal waits under the id {prefix}",
            lambda each: (each.entry.id, each.entry.text),
            hint="It may have been settled already. `lore pending --all` lists what waits.",
        )
        chosen[found.entry.id] = found
    return list(chosen.values())


def _given_up(ctx: Context, waiting: Waiting, swap: Sequence[str]) -> list[Fact]:
    """Return the facts that `swap` names. Each is under the same cap, or is related to the proposal."""
    prefixes = _prefixes(swap)
    if not prefixes:
        return []
    facts = swappable(ctx, waiting)
    facts += [
        near.fact
        for near in related_facts.Finder(ctx).related_to(waiting.entry, waiting.space)
        if near.fact not in facts
    ]
    return [
        only(
            [fact for fact in facts if fact.item.key.startswith(prefix)],
            f"other fact under the same cap, or related to this proposal, has the id {prefix}",
            described,
        )
        for prefix in prefixes
    ]
