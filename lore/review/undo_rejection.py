"""Listing rejected proposals, and putting them back into the queue."""

from collections.abc import Sequence
from typing import NamedTuple

from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.find_by_name import parse_id_prefix, require_one
from lore.core.gate import Action
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.ops import Op, Propose, Reject
from lore.core.store import facts_in_force, facts_query, log
from lore.core.write import reopen_proposal
from lore.core.write.approve_and_reject import is_change_of_scope
from lore.core.write.changes import WriteResult, WriteStatus
from lore.errors import MatchNotFound
from lore.review import review_queue
from lore.review.review_queue import QueueItem

_SEE_REJECTED = "`lore pending --rejected` lists the rejections that can be undone."


class Rejection(NamedTuple):
    """A rejection that holds, with the proposal as its card had it."""

    item: QueueItem
    proposal: Op
    reason: str
    at: int
    is_own: bool  # made on this machine


def rejections(ctx: Context) -> list[Rejection]:
    """Return the rejections that hold, in every project, the latest first."""
    db = ctx.store.db()
    local_groups = list(ctx.scopes.cap_groups().values())
    found = []
    for op, is_own in facts_query.live_rejections(db):
        if not isinstance(op.body, Reject) or not ctx.actor.grant.includes(op.item.scope):
            continue
        for proposal in log.get_all(db, op.frame.drops):
            if isinstance(proposal.body, Propose):
                item = review_queue.item_of_proposal(ctx, proposal, proposal.body, local_groups)
                found.append(Rejection(item, proposal, op.body.reason, op.frame.at, is_own))
    return found


def distinct(found: Sequence[Rejection]) -> list[Rejection]:
    """Keep the first rejection of each change. One that was proposed twice was rejected twice."""
    by_change: dict[tuple[str, str], Rejection] = {}
    for rejection in found:
        entry = rejection.item.entry
        by_change.setdefault((entry.item.scope, change_mark(entry.value, entry.was)), rejection)
    return list(by_change.values())


def listing(ctx: Context, *, everything: bool) -> tuple[list[Rejection], int]:
    """Return the rejections to list, and how many of other projects are left out."""
    found = distinct(rejections(ctx))
    listed = [rejection for rejection in found if everything or rejection.item.here]
    return listed, len(found) - len(listed)


def undo(ctx: Context, ids: Sequence[str] = (), *, of_import: str | None = None) -> list[WriteResult]:
    """Put rejected proposals back into the queue, all or none. Each gets a new id.

    They are those with these ids, or those of one import, or else the last that was rejected on this machine.
    """
    gate.require(ctx.actor, Action.REVIEW, "undo a rejection")
    journal = ctx.store.journal()
    with journal.transaction():
        chosen = distinct(_choose(rejections(ctx), ids, of_import))
        ops = [reopen_proposal.reopen(journal, each.item.space, each.proposal, ctx.actor) for each in chosen]
        waiting_ids = _waiting_ids(ctx, [rejection.item.space for rejection in chosen])
    return [_result(rejection, op, is_waiting=op.id in waiting_ids) for rejection, op in zip(chosen, ops, strict=True)]


def _waiting_ids(ctx: Context, groups: list[CapGroup]) -> set[str]:
    distinct_groups = {(group.cls, group.scopes[0]): group for group in groups}
    ids: set[str] = set()
    for group in distinct_groups.values():
        ids.update(op_id for op_id, _ in facts_in_force.proposals(ctx.store.db(), group, ctx.clock()))
    return ids


def _result(rejection: Rejection, op: Op, *, is_waiting: bool) -> WriteResult:
    """Return what came of it. It is `unchanged` if memory has that change by now, so that no card comes back."""
    entry = rejection.item.entry
    status: WriteStatus = "staged" if is_waiting else "unchanged"
    return WriteResult(status, op.id, entry.text, rejection.item.space.name, value=entry.value, was=entry.was)


def _choose(found: list[Rejection], ids: Sequence[str], of_import: str | None) -> list[Rejection]:
    if ids:
        return [_with_id(found, prefix) for prefix in review_queue.id_prefixes(ids)]
    found = [rejection for rejection in found if not is_change_of_scope(rejection.reason)]
    if of_import is not None:
        prefix = parse_id_prefix(of_import)
        chosen = [rejection for rejection in reversed(found) if rejection.item.entry.is_of_import(prefix)]
    else:
        chosen = [rejection for rejection in found if rejection.is_own][:1]
    if not chosen:
        raise MatchNotFound("There is no rejection to undo.", hint=_SEE_REJECTED)
    return chosen


def _with_id(found: list[Rejection], prefix: str) -> Rejection:
    matches = {rejection.proposal.id: rejection for rejection in found if rejection.proposal.id.startswith(prefix)}
    return require_one(
        list(matches.values()),
        f"rejected proposal has the id {prefix}",
        lambda rejection: (rejection.proposal.id, rejection.item.entry.text),
        hint=_SEE_REJECTED,
    )
