"""lore pending, approve and reject"""

from itertools import groupby

import click

from lore.cli import output
from lore.cli.answers import Answer, has_terminal
from lore.cli.base import answering, wants_json
from lore.errors import PersonRequired
from lore.model import gate
from lore.model.gate import Act
from lore.model.text import excerpt, short
from lore.present import queue as present
from lore.service import cards, queue, review, review_status
from lore.service.context import Context
from lore.writer.changes import Result

_yes = click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")

_import = click.option("--import", "batch", metavar="ID", help="All that waits of one import.")


def _approve_import(ctx: Context, batch: str, *, confirmed: bool) -> Answer:
    gate.require(ctx.actor, Act.REVIEW, "approve a proposal")
    waiting = review.of_import(ctx, batch)
    shown = [line for _, group in groupby(waiting, present.headline) for line in present.together(list(group))]
    if asks := not confirmed and has_terminal() and not wants_json():
        output.lines(shown)
        click.confirm(f"Approve these {len(waiting):,}?", abort=True)
    results, left = review.approve_each(ctx, waiting)
    lines = [*([] if asks else shown), *(f"{each.skill}: {each.note}" for each in results if each.skill and each.note)]
    lines += [f"Still waits: {short(each.entry.id)} {excerpt(each.entry.text)}  ({error.code})" for each, error in left]
    lines.append(
        f"Approved {len(results):,}." + (f" The other {len(left):,} wait in `lore pending --all`." if left else "")
    )
    shape = {"status": "applied" if results else "unchanged", "results": list(map(present.decided_json, results))}
    return Answer(shape | {"waiting": [short(each.entry.id) for each, _ in left]}, lines)


def _decided(results: list[Result]) -> Answer:
    shapes = [present.decided_json(result) for result in results]
    return Answer(shapes[-1] | {"results": shapes}, [line for result in results for line in present.decided(result)])


def _pending_json(ctx: Context, every: list[queue.Waiting], everything: bool) -> dict[str, object]:
    chosen = [waiting for waiting in every if everything or waiting.here]
    proposals = [present.card_json(card) for card in cards.listed(ctx, chosen)]
    return {"proposals": proposals, "elsewhere": len(every) - len(chosen)}


@click.command()
@click.option("--all", "everything", is_flag=True, help="The whole queue, of every project.")
@answering
def pending(ctx: Context, everything: bool) -> Answer:
    """List what awaits your review, the most urgent first."""
    waiting = queue.afresh(ctx)
    if wants_json():
        return Answer(_pending_json(ctx, waiting, everything), [])
    listing = present.listing(cards.for_reading(ctx, waiting, everything=everything))
    return Answer({}, listing, review_status.remarks_on_queue(ctx))


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--text", help="Approve it with this wording.")
@click.option("--swap", metavar="FACT", multiple=True, help="Replace these facts with it (ids, with commas).")
@click.option("--pick", metavar="N", type=int, help="Take this version of a conflict.")
@click.option("--all", "everything", is_flag=True, help="With no id: review other projects' proposals too.")
@_import
@_yes
@answering
def approve(
    ctx: Context,
    ids: tuple[str, ...],
    text: str | None,
    swap: tuple[str, ...],
    pick: int | None,
    everything: bool,
    batch: str | None,
    yes: bool,
) -> Answer:
    """Approve proposals. With no id, review the queue with one key each."""
    if batch is not None:
        if ids or text is not None or swap or pick is not None:
            raise click.UsageError("--import goes with no id, --text, --swap or --pick.")
        return _approve_import(ctx, batch, confirmed=yes)
    if ids:
        return _decided(review.approve(ctx, ids, text=text, pick=pick, swap=swap))
    gate.require(ctx.actor, Act.REVIEW, "approve a proposal")
    if not has_terminal():
        raise PersonRequired("The review needs a terminal.", hint=gate.ASK_THE_USER)
    if text is not None or swap or pick is not None or yes or wants_json():
        raise click.UsageError("--text, --swap, --pick, --yes and --json need an id.")
    from lore.cli.onekey import review_queue

    return Answer({}, review_queue(ctx, everything=everything), review_status.remarks_on_queue(ctx))


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--reason", default="", help="Why, for the record.")
@_import
@_yes
@answering
def reject(ctx: Context, ids: tuple[str, ...], reason: str, batch: str | None, yes: bool) -> Answer:
    """Reject proposals. The same text is not put to you again."""
    if bool(ids) == (batch is not None):
        raise click.UsageError("Give either ids or --import.")
    ids = ids or tuple(each.entry.id for each in review.of_import(ctx, batch or ""))
    return _decided(review.reject(ctx, ids, reason=reason))
