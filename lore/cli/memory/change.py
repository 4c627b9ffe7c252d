"""lore memory add, replace, remove and move"""

import re
from typing import Any

import click

from lore.admin import manage_projects
from lore.cli.fact_options import (
    SCOPE_CHOICE,
    FactCommand,
    fact_selector,
    match_option,
    names_an_agent,
    reason_options,
    scope_to_search_option,
    selector_options,
    split_tags,
)
from lore.cli.fact_output import write_output
from lore.cli.options import TextCommand, combine_options, prints_output
from lore.cli.rule_options import given_guards, guard_options, path_option
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES
from lore.core.model.facts import KINDS, FactDraft, parse_expiry
from lore.memory import edit_facts

_label_options = combine_options(
    click.option("--kind", help=f"What it is: {', '.join(KINDS)}."),
    click.option("--tag", "tags", multiple=True, help="A tag; repeat for more. An empty one clears them."),
    click.option("--topic", help="A key such as db/engine. A new text under it replaces the old."),
    click.option("--expires", metavar="WHEN", help="A date (2030-01-31), a span (30d), or never."),
    click.option("--as-typed", is_flag=True, help="Keep what looks like a secret. Only a person can."),
    path_option,
    guard_options,
    reason_options,
)


def _draft(
    ctx: Context,
    text: tuple[str, ...],
    kind: str | None,
    tags: tuple[str, ...],
    topic: str | None,
    expires: str | None,
    as_typed: bool,
    paths: tuple[str, ...],
    **given: tuple[str, ...],
) -> FactDraft:
    expiry = None if expires is None else parse_expiry(expires, ctx.clock())
    new_tags = split_tags(tags) if tags else None
    guards = given_guards(**given) or None
    return FactDraft(
        " ".join(text), kind, new_tags, topic, expiry, as_typed=as_typed, paths=paths or None, guards=guards
    )


@click.command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@click.option("--scope", type=SCOPE_CHOICE, default="project", show_default=True, help="Where the fact holds.")
@_label_options
@prints_output
def add(ctx: Context, scope: str, why: str, evidence: str, **fields: Any) -> CommandOutput:
    """Add a fact. From an agent or a script, propose it.

    Agents are told the fact from their next prompt on. It holds in this project, or with `--scope user` in all of
    them. To reword a fact that is already there, use `lore memory replace`. For something that agents need not
    always be told, use `lore belief add`.

    \b
    Examples:
      lore memory add "Use pnpm, never npm"
      lore memory add --scope user "Answer in British English"
      lore memory add "Never force-push" --deny-command "git push -f"
    """
    draft = _draft(ctx, **fields)
    return write_output(edit_facts.add(ctx, scope, draft, why=why, evidence=evidence))


@click.command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@selector_options
@_label_options
@prints_output
def replace(
    ctx: Context, scope: str | None, id_: str | None, match: str | None, why: str, evidence: str, **fields: Any
) -> CommandOutput:
    """Give one fact a new text.

    The fact keeps its id, and any label, path or guard that you do not set. To reword several facts at once, use
    `lore memory edit`.

    \b
    Examples:
      lore memory replace --match pnpm "Use pnpm 9, never npm"
    """
    selector = fact_selector(scope, id_, match)
    result = edit_facts.change(ctx, selector, _draft(ctx, **fields), why=why, evidence=evidence)
    if result.was and result.was.is_expired(ctx.clock()) and fields["expires"] is None:
        remark = "The old text had expired. The new one has no expiry; --expires sets one."
        return write_output(result)._replace(remarks=[remark])
    return write_output(result)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@scope_to_search_option
@click.option("--id", "more_ids", multiple=True, metavar="ID", help="A fact's id, or any unique start of it.")
@match_option
@reason_options
@prints_output
def remove(
    ctx: Context,
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    scope: str | None,
    match: str | None,
    why: str,
    evidence: str,
) -> CommandOutput:
    """Remove one fact, or several at once.

    They stay in the history, and one `lore memory undo` brings them all back. From an agent or a script, each removal
    is a proposal. To destroy a secret for good, use `lore erase`. To delete a conversation, use `lore forget`.

    \b
    Examples:
      lore memory remove 3f2a91c0 b7e04d15
      lore memory remove --match pnpm
    """
    for word in ids:
        if match is not None or not re.fullmatch(r"[0-9a-fA-F,\s]+", word):
            raise click.UsageError(f"{word!r} is one argument too many. Name a fact with either --id or --match.")
    typed_ids = " ".join([*ids, *more_ids]).replace(",", " ").split() or list(more_ids)
    selectors = [fact_selector(scope, typed_id, match) for typed_id in typed_ids]
    if not selectors:
        selectors = [fact_selector(scope, None, match)]
    return write_output(*edit_facts.remove(ctx, selectors, why=why, evidence=evidence))


@click.command(cls=FactCommand)
@selector_options
@click.option("--to-scope", type=SCOPE_CHOICE, help="The scope to move it to.")
@click.option("--to", metavar="SCOPE|PROJECT", help="A scope, or another project: its id, folder or remote.")
@prints_output
def move(
    ctx: Context, scope: str | None, id_: str | None, match: str | None, to_scope: str | None, to: str | None
) -> CommandOutput:
    """Move a fact to another scope or project.

    Use it when a fact holds more widely than where it is, or less. To share all facts between two projects, use
    `lore project link`.

    \b
    Examples:
      lore memory move --match "British English" --to user
    """
    if to and (to in MEMORY_SCOPES or names_an_agent(to)) and not to_scope:
        to_scope = to
        to = None
    has_neither = not to_scope and not to
    has_both = to and to_scope not in (None, "project")
    if has_neither or has_both:
        raise click.UsageError("Say where it goes, with either --to-scope or --to.")
    project = manage_projects.resolve(ctx, to) if to else ""
    selector = fact_selector(scope, id_, match)
    results = edit_facts.move(ctx, selector, to_scope=to_scope or "project", to_project=project)
    return write_output(*results)
