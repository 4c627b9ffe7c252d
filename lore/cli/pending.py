"""lore pending, approve and reject"""

from itertools import groupby

import click

from lore.base.text import excerpt, short_id
from lore.cli import output
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.write.changes import WriteResult
from lore.errors import LoreError, PersonRequired
from lore.learning import learning_status
from lore.publishing import follow_repository, publish_facts, render_publishing
from lore.review import card_details, decide, fit_import, guard_replays, queue_shapes, render_queue, review_queue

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


@click.command()
@click.option("--all", "everything", is_flag=True, help="The whole queue, of every project.")
@prints_output
def pending(ctx: Context, everything: bool) -> CommandOutput:
    """List what awaits your review, the most urgent first."""
    remarks = follow_repository.follow_here(ctx)
    items = review_queue.pending_with_skill_edits(ctx)
    if wants_json():
        return CommandOutput(_pending_json(ctx, items, everything), [], remarks)
    listing = render_queue.queue_lines(card_details.card_page(ctx, items, everything=everything))
    return CommandOutput({}, listing, [*remarks, *learning_status.remarks_on_queue(ctx)])


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--text", help="Approve it with this wording.")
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
    swap: tuple[str, ...],
    pick: int | None,
    no_guard: bool,
    publish: bool,
    everything: bool,
    batch: str | None,
    yes: bool,
) -> CommandOutput:
    """Approve proposals. With no id, review the queue with one key each."""
    amends = text is not None or bool(swap) or pick is not None
    if publish and not ids:
        raise click.UsageError("--publish needs an id. In the review, the key p approves and publishes.")
    if batch is not None:
        if ids or amends:
            raise click.UsageError("--import goes with no id, --text, --swap or --pick.")
        return _approve_import(ctx, batch, confirmed=yes, without_guards=no_guard)
    if ids:
        if publish:
            publish_facts.require_publishable(ctx, ids)
        results = decide.approve(ctx, ids, text=text, pick=pick, swap=swap, without_guards=no_guard)
        if publish:
            return _with_publication(ctx, results)
        return _decisions_output(ctx, results)
    gate.require(ctx.actor, Action.REVIEW, "approve a proposal")
    if not has_terminal():
        raise PersonRequired("The review needs a terminal.", hint=gate.ASK_THE_USER)
    if amends or no_guard or yes or wants_json():
        raise click.UsageError("--text, --swap, --pick, --no-guard, --yes and --json need an id.")
    from lore.cli import one_key_review

    follow_repository.follow_here(ctx)
    closing = one_key_review.run(ctx, everything=everything)
    remarks = follow_repository.follow_here(ctx)
    return CommandOutput({}, closing, [*remarks, *learning_status.remarks_on_queue(ctx)])


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--reason", default="", help="Why, for the record.")
@_import_option
@_yes_option
@prints_output
def reject(ctx: Context, ids: tuple[str, ...], reason: str, batch: str | None, yes: bool) -> CommandOutput:
    """Reject proposals. The same text is not put to you again."""
    if bool(ids) == (batch is not None):
        raise click.UsageError("Give either ids or --import.")
    if batch is not None:
        ids = tuple(item.entry.id for item in decide.proposals_of_import(ctx, batch))
    return _decisions_output(ctx, decide.reject(ctx, ids, reason=reason))
