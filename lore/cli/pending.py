"""lore pending, approve and reject"""

from itertools import groupby

import click

from lore.base.text import excerpt, short
from lore.cli import output
from lore.cli.options import answering, wants_json
from lore.cli.respond import Answer, has_terminal
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.write.changes import Result
from lore.errors import PersonRequired
from lore.learning import learning_status
from lore.review import card_details, decide, queue, render_queue

_yes = click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")

_import = click.option("--import", "batch", metavar="ID", help="All that waits of one import.")


def _approve_import(ctx: Context, batch: str, *, confirmed: bool) -> Answer:
    gate.require(ctx.actor, Act.REVIEW, "approve a proposal")
    waiting = decide.of_import(ctx, batch)
    shown = [
        line for _, group in groupby(waiting, render_queue.headline) for line in render_queue.together(list(group))
    ]
    if asks := not confirmed and has_terminal() and not wants_json():
        output.lines(shown)
        click.confirm(f"Approve these {len(waiting):,}?", abort=True)
    results, left = decide.approve_each(ctx, waiting)
    lines = [*([] if asks else shown), *(f"{each.skill}: {each.note}" for each in results if each.skill and each.note)]
    lines += [f"Still waits: {short(each.entry.id)} {excerpt(each.entry.text)}  ({error.code})" for each, error in left]
    lines.append(
        f"Approved {len(results):,}." + (f" The other {len(left):,} wait in `lore pending --all`." if left else "")
    )
    shape = {"status": "applied" if results else "unchanged", "results": list(map(render_queue.decided_json, results))}
    return Answer(shape | {"waiting": [short(each.entry.id) for each, _ in left]}, lines)


def _decided(results: list[Result]) -> Answer:
    shapes = [render_queue.decided_json(result) for result in results]
    return Answer(
        shapes[-1] | {"results": shapes}, [line for result in results for line in render_queue.decided(result)]
    )


def _pending_json(ctx: Context, every: list[queue.Waiting], everything: bool) -> dict[str, object]:
    chosen = [waiting for waiting in every if everything or waiting.here]
    proposals = [render_queue.card_json(card) for card in card_details.listed(ctx, chosen)]
    return {"proposals": proposals, "elsewhere": len(every) - len(chosen)}


@click.command()
@click.option("--all", "everything", is_flag=True, help="The whole queue, of every project.")
@answering
def pending(ctx: Context, everything: bool) -> Answer:
    """List what awaits your review, the most urgent first."""
    waiting = queue.afresh(ctx)
    if wants_json():
        return Answer(_pending_json(ctx, waiting, everything), [])
    listing = render_queue.listing(card_details.for_reading(ctx, waiting, everything=everything))
    return Answer({}, listing, learning_status.remarks_on_queue(ctx))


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
        return _decided(decide.approve(ctx, ids, text=text, pick=pick, swap=swap))
    gate.require(ctx.actor, Act.REVIEW, "approve a proposal")
    if not has_terminal():
        raise PersonRequired("The review needs a terminal.", hint=gate.ASK_THE_USER)
    if text is not None or swap or pick is not None or yes or wants_json():
        raise click.UsageError("--text, --swap, --pick, --yes and --json need an id.")
    from lore.cli.pending_cards import review_queue

    return Answer({}, review_queue(ctx, everything=everything), learning_status.remarks_on_queue(ctx))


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
    ids = ids or tuple(each.entry.id for each in decide.of_import(ctx, batch or ""))
    return _decided(decide.reject(ctx, ids, reason=reason))
