"""lore memory history, undo and redo"""

from collections.abc import Callable
from functools import partial

import click

from lore.cli import output
from lore.cli.fact_options import FactCommand, fact_selector, selector_options
from lore.cli.fact_output import write_output
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import PersonRequired
from lore.memory import fact_shapes, first_sync, history_and_undo, render_facts, render_undo

_yes_option = click.option("--yes", is_flag=True, help="Do not ask.")


@click.command("history")
@selector_options
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), metavar="N", default=20, show_default=True, help="How many to list."
)
@prints_output
def show_history(ctx: Context, scope: str | None, id_: str | None, match: str | None, limit: int) -> CommandOutput:
    """List the changes to facts, newest first.

    It shows who made each change, and finds removed facts too. With --id or --match, it lists one fact's changes. To
    take a change back, use `lore memory undo`.
    """
    selector = fact_selector(scope, id_, match, required=False)
    events = history_and_undo.history(ctx, selector, limit + 1)
    remarks = ["There are older changes. A higher --limit lists them."] if len(events) > limit else []
    events = events[:limit]
    lines = [line for event in events for line in render_facts.event_lines(event)]
    shapes = [fact_shapes.change_json(event) for event in events]
    return CommandOutput({"history": shapes}, lines or first_sync.remarks(ctx) or ["No changes yet."], remarks)


@click.command(cls=FactCommand)
@selector_options
@_yes_option
@prints_output
def undo(ctx: Context, scope: str | None, id_: str | None, match: str | None, yes: bool) -> CommandOutput:
    """Take back your last change, or one fact's last change.

    It shows the change and asks first. Repeat it to go further back. To take back an undo, use `lore memory redo`.

    \b
    Examples:
      lore memory undo
      lore memory undo --match pnpm
    """
    selector = fact_selector(scope, id_, match, required=False)
    plan = partial(history_and_undo.plan_undo, ctx, selector)
    return _take_back(ctx, plan, yes=yes, opposite="redo")


@click.command(cls=FactCommand)
@selector_options
@_yes_option
@prints_output
def redo(ctx: Context, scope: str | None, id_: str | None, match: str | None, yes: bool) -> CommandOutput:
    """Take back your last undo, or one fact's last undo.

    Use it when `lore memory undo` went too far. It shows the change and asks first.
    """
    selector = fact_selector(scope, id_, match, required=False)
    plan = partial(history_and_undo.plan_redo, ctx, selector)
    return _take_back(ctx, plan, yes=yes, opposite="undo")


def _take_back(
    ctx: Context, plan: Callable[[], history_and_undo.UndoPlan], *, yes: bool, opposite: str
) -> CommandOutput:
    """Carry out an undo or a redo, after asking a person.

    From an agent or a script it is a proposal, and a person is asked in the review.
    """
    shown = plan()
    applies = gate.allows(ctx.actor, Action.WRITE)
    if applies and not yes and not wants_json():
        output.print_lines(render_undo.plan_lines(shown))
        if not has_terminal():
            raise PersonRequired("Nothing was taken back, since lore cannot ask here.", hint="Run it in a terminal.")
        click.confirm("Take it back?", abort=True)
    taken_back = write_output(*history_and_undo.take_back(ctx, plan, shown))
    if applies:
        return taken_back._replace(remarks=[f"`lore memory {opposite}` reverses this."])
    return taken_back
