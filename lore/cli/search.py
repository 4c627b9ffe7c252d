"""lore search: its options and help. search_fast_path.py answers it."""

from collections.abc import Callable
from typing import Any

import click

from lore.cli import search_fast_path
from lore.cli.options import TextCommand, combine_options, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.model.conversations import ROLES

filter_options = combine_options(
    click.option("--all", "everywhere", is_flag=True, help="In every project, not only this one."),
    click.option("--project", metavar="PROJECT", help="In another project: its folder, or a part of its id."),
    click.option("--agent", "--engine", metavar="NAME", help="Only this agent's conversations: claude, codex, …"),
    click.option("--since", metavar="WHEN", help="Only from then on: a date, or a span such as 7d."),
    click.option("--until", metavar="WHEN", help="Only up to then. A day counts whole."),
)
file_option = click.option("--file", metavar="PATH", help="Only conversations that read or edited this file or folder.")


def limit_option(default: int) -> Callable[[Any], Any]:
    return click.option(
        "--limit",
        type=click.IntRange(1, search_fast_path.MAX_LIMIT),
        metavar="N",
        default=default,
        show_default=True,
        help="At most this many.",
    )


@click.command(cls=TextCommand)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@filter_options
@click.option(
    "--role", "roles", type=click.Choice(ROLES, case_sensitive=False), multiple=True, help="Only this kind of entry."
)
@file_option
@limit_option(search_fast_path.DEFAULT_LIMIT)
@click.option("--explain", is_flag=True, help="Show what each score is made of.")
@prints_output
def search(ctx: Context, **given: Any) -> CommandOutput:
    """Find the past conversation in which something came up.

    Start here when you look for something that you or an agent said or did. It shows the best passage of each
    conversation or added document, the best first. To read on from a passage, use `lore session`.

    For what mended an error, use `lore fix`. For the same conversations in order of time, use `lore timeline`. For an
    answer in place of passages, use `lore ask`.

    Ask in plain words. Put an exact phrase in double quotes, and * after the start of a word.

    \b
    Examples:
      lore search why did we drop redis
      lore search '"connection refused"' --all --since 30d
    """
    return search_fast_path.run_search(ctx, **given)
