"""The options that name a scope or a fact, which several commands share."""

from typing import Any

import click

from lore.cli.options import combine_options
from lore.core.find_by_name import MEMORY_SCOPES, FactSelector
from lore.core.scope import Scope


def names_an_agent(scope: str) -> bool:
    return scope.startswith(Scope.of_agent(""))


class ScopeChoice(click.Choice[str]):
    """A choice between the named scopes and that of any agent."""

    def __init__(self, *names: str) -> None:
        super().__init__([*names, "agent:NAME"], case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if names_an_agent(str(value)):
            return str(value)
        return super().convert(value, param, ctx)


SCOPE_CHOICE = ScopeChoice(*MEMORY_SCOPES)
scope_to_search_option = click.option(
    "--scope", type=SCOPE_CHOICE, help="Where to look. A change by --match defaults to project."
)
match_option = click.option("--match", metavar="TEXT", help="The fact's text, or a part that only it has.")
id_or_match_options = combine_options(
    click.option("--id", "id_", metavar="ID", help="The fact's id, or any unique start of it."),
    match_option,
)
reason_options = combine_options(
    click.option("--why", default="", help="Why, for the person who reviews it."),
    click.option("--evidence", default="", help="A quote that supports it."),
)
selector_options = combine_options(scope_to_search_option, id_or_match_options)


class FactCommand(click.Command):
    """A command that takes no bare text, and says how to name the fact instead."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, args)
        if rest and not ctx.resilient_parsing:
            ctx.fail(f"{rest[0]!r} is one argument too many. Name the fact with either --id or --match.")
        return rest


def fact_selector(scope: str | None, id_: str | None, match: str | None, *, required: bool = True) -> FactSelector:
    """Return what --scope, --id and --match select. If no fact is `required`, a scope alone will do."""
    has_both = id_ is not None and match is not None
    has_neither = id_ is None and match is None
    if has_both or (required and has_neither):
        raise click.UsageError("Name the fact with either --id or --match.")
    return FactSelector(scope, id_, match)


def split_tags(given: tuple[str, ...]) -> list[str]:
    """Return the tags of a repeated --tag, each of which may hold several with commas."""
    tags = []
    for text in given:
        tags += [tag.strip() for tag in text.split(",")]
    return tags
