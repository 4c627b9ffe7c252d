"""lore memory show and report"""

import click

from lore.cli.fact_options import ScopeChoice
from lore.cli.fact_output import listing_output
from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES
from lore.memory import edit_facts, first_sync


@click.command()
@click.option("--scope", type=ScopeChoice(*MEMORY_SCOPES, "all"), default="all", help="List only this scope.")
@click.option("--match", default="", metavar="WORDS", help="Only facts with these words in their text or labels.")
@click.option("--all", "everything", is_flag=True, help="Also facts that are expired, over the cap or of another host.")
@prints_output
def show(ctx: Context, scope: str, match: str, everything: bool) -> CommandOutput:
    """List the facts in force, and how full each scope is.

    Each line begins with the id that the other commands take. For the exact text that agents get, use
    `lore snapshot`. For what still awaits your approval, use `lore pending`.

    \b
    Examples:
      lore memory show
      lore memory show --scope user --match english
    """
    listings = edit_facts.show(ctx, None if scope == "all" else scope)
    shown = listing_output(listings, "facts", match, everything=everything, host=ctx.scopes.location.host)
    return shown._replace(remarks=first_sync.remarks(ctx))


@click.command()
@prints_output
def report(ctx: Context) -> CommandOutput:
    """Show whether agents follow each fact.

    It counts how often you said each fact before and since its approval, and what its guards stopped. To see who
    changed a fact and when, use `lore memory history`.
    """
    from lore.learning import fact_report

    shape = fact_report.report(ctx)
    about_sync = first_sync.remarks(ctx)
    if about_sync and not shape.facts:
        return CommandOutput(shape, about_sync)
    return CommandOutput(shape, list(fact_report.report_lines(shape)), about_sync)
