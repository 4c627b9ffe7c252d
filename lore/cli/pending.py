"""lore pending, approve and reject"""

from itertools import groupby

import click

from lore.base.text import excerpt, short_id
from lore.cli import output
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES
from lore.core.gate import Action
from lore.core.write.changes import WriteResult
from lore.errors import LoreError, PersonRequired
from lore.learning import learning_status
from lore.publishing import follow_repository, publish_facts, render_publishing
from lore.review import (
    card_details,
    decide,
    fit_import,
    guard_replays,
    queue_shapes,
    render_queue,
    review_queue,
    undo_rejection,
)

_yes_option = click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
_import_option = click.option("--import", "batch", metavar="ID", help="All that waits of one import.")


def _approve_import(ctx: Context, batch: str, *, confirmed: bool, without_guards: bool) -> CommandOutput:
    gate.require(ctx.actor, Action.REVIEW, "approve a proposal")
    items = decide.proposals_of_import(ctx, batch)
    replays = guard_replays.of_entries(ctx, [item.entry for item in items])
    lines = []
    for _, group in groupby(items, render_queue.headline):
        lines += render_queue.group_lines(list(group), replays)
    if without_guards:
        lines.append("With --no-guard, no guard above is added or dropped.")
    fit = decide.fit_of_import(ctx, items)
    lines += fit_import.fit_lines(fit.caps)
    if not confirmed and has_terminal() and not wants_json():
        waiting = [items[position].entry for step in fit.left_over for position in step]
        output.print_lines([*lines, *(f"Would wait: {excerpt(entry.text)}" for entry in waiting)])
        lines = []
        click.confirm(f"Approve these {len(items) - len(waiting):,}?", abort=True)
    results, refused = decide.approve_each(ctx, items, without_guards=without_guards)
    lines += [f"{result.skill}: {result.note}" for result in results if result.is_skill and result.note]
    for item, error in refused:
        lines.append(f"Still waits: {short_id(item.entry.id)} {excerpt(item.entry.text)}  ({error.code})")
    closing = f"Approved {len(results):,}."
    if refused:
        closing += f" The other {len(refused):,} wait in `lore pending --all`."
    shape = {
        "status": "applied" if results else "unchanged",
        "results": [queue_shapes.decision_json(result) for result in results],
        "waiting": [short_id(item.entry.id) for item, _ in refused],
    }
    remarks = [f"`lore import --undo {batch}` takes the whole import back."] if results else []
    return CommandOutput(shape, [*lines, closing], remarks)


def _decisions_output(ctx: Context, results: list[WriteResult]) -> CommandOutput:
    shapes = [queue_shapes.decision_json(result) for result in results]
    lines = []
    if not wants_json():
        for result in results:
            lines += render_queue.decision_lines(result, replays=guard_replays.of_result(ctx, result))
    return CommandOutput(shapes[-1], lines).with_keys(results=shapes)


def _with_publication(ctx: Context, results: list[WriteResult]) -> CommandOutput:
    """Publish what was approved. If that fails, the approval stands and is still reported."""
    approved = _decisions_output(ctx, results)
    try:
        publication = publish_facts.publish_approved(ctx, results)
    except LoreError as error:
        remark = render_publishing.not_published_line(error, results)
        return approved.with_keys(published=None)._replace(remarks=[remark], failed=True)
    lines = [*approved.lines, *render_publishing.publication_lines(publication)]
    return approved.with_keys(published=publication)._replace(lines=lines)


def _pending_json(ctx: Context, items: list[review_queue.QueueItem], everything: bool) -> dict[str, object]:
    listed = [item for item in items if everything or item.here]
    proposals = [queue_shapes.card_json(card) for card in card_details.list_cards(ctx, listed)]
    return {"proposals": proposals, "elsewhere": len(items) - len(listed)}


def _rejected_output(ctx: Context, everything: bool) -> CommandOutput:
    listed, elsewhere = undo_rejection.listing(ctx, everything=everything)
    shape = {"rejected": [queue_shapes.rejected_json(rejection) for rejection in listed], "elsewhere": elsewhere}
    return CommandOutput(shape, render_queue.rejected_lines(listed, elsewhere))


@click.command()
@click.option("--all", "everything", is_flag=True, help="List the whole queue, of every project.")
@click.option("--rejected", is_flag=True, help="List what you rejected instead, the latest first.")
@prints_output
def pending(ctx: Context, everything: bool, rejected: bool) -> CommandOutput:
    """List what awaits your review, the most urgent first.

    It shows the first ten cards for this project, for you and for this machine. To go through them and decide with one
    key each, use `lore approve`. To have lore look for new proposals now, use `lore review`.

    \b
    Examples:
      lore pending
      lore pending --all
    """
    if rejected:
        return _rejected_output(ctx, everything)
    remarks = follow_repository.follow_here(ctx)
    items = review_queue.pending_with_skill_edits(ctx)
    if wants_json():
        return CommandOutput(_pending_json(ctx, items, everything), [], remarks)
    listing = render_queue.queue_lines(card_details.card_page(ctx, items, everything=everything))
    return CommandOutput({}, listing, [*remarks, *learning_status.remarks_on_queue(ctx)])


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--text", help="Approve it with this wording.")
@click.option("--scope", type=click.Choice(MEMORY_SCOPES), help="Store the new fact in this scope instead.")
@click.option("--swap", metavar="FACT", multiple=True, help="Replace these facts with it (ids, with commas).")
@click.option("--pick", metavar="N", type=int, help="Take this version of a conflict.")
@click.option("--no-guard", is_flag=True, help="Approve the fact, but not its guards.")
@click.option("--publish", is_flag=True, help="Also write it into the repository's instruction files.")
@click.option("--all", "everything", is_flag=True, help="With no id: review other projects' proposals too.")
@_import_option
@_yes_option
@prints_output
def approve(
    ctx: Context,
    ids: tuple[str, ...],
    text: str | None,
    scope: str | None,
    swap: tuple[str, ...],
    pick: int | None,
    no_guard: bool,
    publish: bool,
    everything: bool,
    batch: str | None,
    yes: bool,
) -> CommandOutput:
    """Approve proposals, or review them with one key each.

    With no id, it shows this project's cards one at a time, and a key approves, edits or rejects each. To read the
    cards without deciding, use `lore pending`. `lore memory undo` takes back an approval.

    \b
    Examples:
      lore approve
      lore approve 4f1c09be --text "Install with pnpm."
      lore approve 4f1c09be --scope user
    """
    amends = text is not None or scope is not None or bool(swap) or pick is not None
    if publish and not ids:
        raise click.UsageError("--publish needs an id. In the review, the key p approves and publishes.")
    if batch is not None:
        if ids or amends:
            raise click.UsageError("--import goes with no id, --text, --scope, --swap or --pick.")
        return _approve_import(ctx, batch, confirmed=yes, without_guards=no_guard)
    if ids:
        if publish:
            publish_facts.require_publishable(ctx, ids, scope)
        results = decide.approve(ctx, ids, text=text, pick=pick, swap=swap, without_guards=no_guard, scope=scope)
        if publish:
            return _with_publication(ctx, results)
        return _decisions_output(ctx, results)
    gate.require(ctx.actor, Action.REVIEW, "approve a proposal")
    if not has_terminal():
        raise PersonRequired("The review needs a terminal.", hint=gate.ASK_THE_USER)
    if amends or no_guard or yes or wants_json():
        raise click.UsageError("--text, --scope, --swap, --pick, --no-guard, --yes and --json need an id.")
    from lore.cli import one_key_review

    follow_repository.follow_here(ctx)
    closing = one_key_review.run(ctx, everything=everything)
    remarks = follow_repository.follow_here(ctx)
    return CommandOutput({}, closing, [*remarks, *learning_status.remarks_on_queue(ctx)])


def _how_to_undo(ctx: Context, results: list[WriteResult], batch: str | None) -> list[str]:
    """Name the command that takes back these rejections. Only those of proposals can be taken back."""
    if wants_json():
        return []
    undoable = {rejection.proposal.id for rejection in undo_rejection.rejections(ctx)}
    names = [short_id(result.id) for result in results if result.id in undoable]
    if not names:
        return []
    arguments = f"--import {batch}" if batch else " ".join(names)
    return [f"`lore reject --undo {arguments}` takes that back."]


def _undo_rejections(ctx: Context, ids: tuple[str, ...], batch: str | None) -> CommandOutput:
    results = undo_rejection.undo(ctx, ids, of_import=batch)
    shapes = [queue_shapes.decision_json(result) for result in results]
    lines = [render_queue.reopened_line(result) for result in results]
    return CommandOutput(shapes[-1], lines).with_keys(results=shapes)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--reason", default="", help="Say why. It steers what is proposed later.")
@click.option("--undo", is_flag=True, help="Put rejected proposals back into the queue. With no id, the last one.")
@_import_option
@_yes_option
@prints_output
def reject(ctx: Context, ids: tuple[str, ...], reason: str, undo: bool, batch: str | None, yes: bool) -> CommandOutput:
    """Reject proposals, so that they are not made again.

    A rejection holds on all your machines. To remove a fact that is already approved, use `lore memory remove`.
    `lore pending --rejected` lists what you rejected.

    \b
    Examples:
      lore reject 4f1c09be --reason "Only true in the old repository."
      lore reject --undo
    """
    has_both = bool(ids) and batch is not None
    has_neither = not ids and batch is None
    if has_both or (has_neither and not undo):
        raise click.UsageError("Give either ids or --import.")
    if undo and reason:
        raise click.UsageError("--undo goes with no --reason.")
    if undo:
        return _undo_rejections(ctx, ids, batch)
    if batch is not None:
        ids = tuple(item.entry.id for item in decide.proposals_of_import(ctx, batch))
    results = decide.reject(ctx, ids, reason=reason)
    return _decisions_output(ctx, results)._replace(remarks=_how_to_undo(ctx, results, batch))
