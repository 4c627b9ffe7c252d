"""lore memory"""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from lore.admin import manage_projects
from lore.cli import output
from lore.cli.options import DefaultGroup, TextCommand, combine_options, prints_output, wants_json
from lore.cli.rule_options import given_guards, guard_options, path_option
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES, FactSelector
from lore.core.gate import Action
from lore.core.model.facts import KINDS, FactDraft, StoredFact, parse_expiry
from lore.core.scope import AGENT, MACHINE, Scope
from lore.core.write.changes import WriteResult
from lore.errors import PersonRequired
from lore.memory import edit_facts, fact_shapes, history_and_undo, render_facts, render_undo


def _names_an_agent(scope: str) -> bool:
    return scope.startswith(Scope.of_agent(""))


class ScopeChoice(click.Choice[str]):
    """A choice between the named scopes and that of any agent."""

    def __init__(self, *names: str) -> None:
        super().__init__([*names, "agent:NAME"], case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if _names_an_agent(str(value)):
            return str(value)
        return super().convert(value, param, ctx)


SCOPE_CHOICE = ScopeChoice(*MEMORY_SCOPES)
id_or_match_options = combine_options(
    click.option("--id", "id_", metavar="ID", help="The fact's id, or any unique start of it."),
    click.option("--match", metavar="TEXT", help="The fact's text, or a part that only it has."),
)
reason_options = combine_options(
    click.option("--why", default="", help="Why, for the person who reviews it."),
    click.option("--evidence", default="", help="A quote that supports it."),
)
_selector_options = combine_options(
    click.option("--scope", type=SCOPE_CHOICE, help="Where to look. A change by --match defaults to project."),
    id_or_match_options,
)
_yes_option = click.option("--yes", is_flag=True, help="Do not ask.")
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


def write_output(*results: WriteResult) -> CommandOutput:
    """Return what to print after some writes."""
    lines = [line for result in results for line in render_facts.result_lines(result)]
    return CommandOutput(fact_shapes.write_json(results), lines or ["Nothing to change."])


def split_tags(given: tuple[str, ...]) -> list[str]:
    """Return the tags of a repeated --tag, each of which may hold several with commas."""
    tags = []
    for text in given:
        tags += [tag.strip() for tag in text.split(",")]
    return tags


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


def listing_output(
    listings: list[edit_facts.FactListing], key: str, match: str, *, everything: bool, host: str = ""
) -> CommandOutput:
    """List the facts with the words of `match`, under `key` in the JSON. `everything` adds those not in force."""
    in_force = []
    inactive = []
    usage = {}
    lines = []
    for listing in listings:
        why_foreign = _why_not_read_here(listing.space.scopes[0], host, is_alone=len(listings) == 1)
        inactive_groups: dict[str, list[StoredFact]]
        if why_foreign:
            inactive_groups = {why_foreign: listing.facts + listing.overflow + listing.expired}
        else:
            inactive_groups = {"over the cap": listing.overflow, "expired": listing.expired}
            facts = edit_facts.containing(listing.facts, match)
            in_force += [fact_shapes.fact_json(fact) for fact in facts]
            usage[fact_shapes.usage_key(listing)] = fact_shapes.usage_json(listing)
            lines.append(render_facts.fill_meter(listing))
            lines += [render_facts.fact_line(fact) for fact in facts]
        for state, group in inactive_groups.items():
            if group and everything:
                facts = edit_facts.containing(group, match)
                inactive += [fact_shapes.fact_json(fact, state=state) for fact in facts]
                lines.append(f"  Not in force, {state}:")
                lines += [render_facts.fact_line(fact) for fact in facts]
            elif group:
                lines.append(f"  Not in force, {state}: {len(group):,}. --all lists them.")
    shape = {key: in_force, "usage": usage}
    if everything:
        shape["inactive"] = inactive
    return CommandOutput(shape, lines)


def _why_not_read_here(scope: str, host: str, *, is_alone: bool) -> str:
    """Say why a scope is not read here, if it is not. An agent's scope counts as read when it is listed alone."""
    owner = Scope(scope)
    if owner.kind == MACHINE and owner.name != host:
        return f"of another host ({owner.name})"
    if owner.kind == AGENT and not is_alone:
        return f"only for {scope}"
    return ""


@click.group(cls=DefaultGroup)
def memory() -> None:
    """Show and change the facts that agents are told."""


@memory.command()
@click.option("--scope", type=ScopeChoice(*MEMORY_SCOPES, "all"), default="all")
@click.option("--match", default="", metavar="WORDS", help="Only facts with these words in their text or labels.")
@click.option("--all", "everything", is_flag=True, help="Also facts that are expired, over the cap or of another host.")
@prints_output
def show(ctx: Context, scope: str, match: str, everything: bool) -> CommandOutput:
    """List the facts in force, and how full each scope is."""
    listings = edit_facts.show(ctx, None if scope == "all" else scope)
    return listing_output(listings, "facts", match, everything=everything, host=ctx.scopes.location.host)


@memory.command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@click.option("--scope", type=SCOPE_CHOICE, default="project", show_default=True)
@_label_options
@prints_output
def add(ctx: Context, scope: str, why: str, evidence: str, **fields: Any) -> CommandOutput:
    """Add a fact. From an agent or a script, propose it."""
    draft = _draft(ctx, **fields)
    return write_output(edit_facts.add(ctx, scope, draft, why=why, evidence=evidence))


@memory.command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@_selector_options
@_label_options
@prints_output
def replace(
    ctx: Context, scope: str | None, id_: str | None, match: str | None, why: str, evidence: str, **fields: Any
) -> CommandOutput:
    """Give a fact a new text. It keeps its id, and any label, path or guard that you do not set."""
    selector = fact_selector(scope, id_, match)
    result = edit_facts.change(ctx, selector, _draft(ctx, **fields), why=why, evidence=evidence)
    if result.was and result.was.is_expired(ctx.clock()) and fields["expires"] is None:
        remark = "The old text had expired. The new one has no expiry; --expires sets one."
        return write_output(result)._replace(remarks=[remark])
    return write_output(result)


@memory.command(cls=FactCommand)
@_selector_options
@reason_options
@prints_output
def remove(
    ctx: Context, scope: str | None, id_: str | None, match: str | None, why: str, evidence: str
) -> CommandOutput:
    """Remove a fact. It stays in the history."""
    selector = fact_selector(scope, id_, match)
    return write_output(edit_facts.change(ctx, selector, None, why=why, evidence=evidence))


@memory.command(cls=FactCommand)
@_selector_options
@click.option("--to-scope", type=SCOPE_CHOICE, help="The scope to move it to.")
@click.option("--to", metavar="SCOPE|PROJECT", help="A scope, or another project: its id, folder or remote.")
@prints_output
def move(
    ctx: Context, scope: str | None, id_: str | None, match: str | None, to_scope: str | None, to: str | None
) -> CommandOutput:
    """Move a fact to another scope or project."""
    if to and (to in MEMORY_SCOPES or _names_an_agent(to)) and not to_scope:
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


@memory.command()
@prints_output
def report(ctx: Context) -> CommandOutput:
    """Show how often you said each fact before and since its approval, and what its guards stopped."""
    from lore.learning import fact_report

    shape = fact_report.report(ctx)
    return CommandOutput(shape, list(fact_report.report_lines(shape)))


@memory.command("history")
@_selector_options
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@prints_output
def show_history(ctx: Context, scope: str | None, id_: str | None, match: str | None, limit: int) -> CommandOutput:
    """List changes, newest first: all of them, or one fact's."""
    selector = fact_selector(scope, id_, match, required=False)
    events = history_and_undo.history(ctx, selector, limit)
    lines = [line for event in events for line in render_facts.event_lines(event)]
    shapes = [fact_shapes.change_json(event) for event in events]
    return CommandOutput({"history": shapes}, lines or ["No changes yet."])


@memory.command(cls=FactCommand)
@_selector_options
@_yes_option
@prints_output
def undo(ctx: Context, scope: str | None, id_: str | None, match: str | None, yes: bool) -> CommandOutput:
    """Take back your last change here, or one fact's last change. It shows that and asks first.

    Repeat it to go further back.
    """
    selector = fact_selector(scope, id_, match, required=False)
    plan = partial(history_and_undo.plan_undo, ctx, selector)
    return _take_back(ctx, plan, yes=yes, opposite="redo")


@memory.command(cls=FactCommand)
@_selector_options
@_yes_option
@prints_output
def redo(ctx: Context, scope: str | None, id_: str | None, match: str | None, yes: bool) -> CommandOutput:
    """Take back your last undo here, or one fact's. It shows that and asks first."""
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
