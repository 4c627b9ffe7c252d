"""lore belief, observe, outcome and stats"""

from typing import Any, get_args

import click

from lore.beliefs import belief_shapes, edit_beliefs, render_beliefs
from lore.cli.fact_options import ScopeChoice, split_tags
from lore.cli.options import DefaultGroup, TextCommand, combine_options, prints_output, wants_json
from lore.cli.run_command import CommandOutput
from lore.cli.search import limit_option
from lore.core.context import Context
from lore.core.model.beliefs import KINDS, BeliefDraft
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import parse_expiry
from lore.core.model.ops import BeliefStatus, OutcomeVerdict
from lore.core.store.beliefs_query import BeliefFilter
from lore.history.search import dates

_DEFAULT_LIMIT = 50
_NO_LIMIT = 10**7
_SCOPES = click.Choice(["project", "user"], case_sensitive=False)
_KINDS = click.Choice(KINDS, case_sensitive=False)
_id_argument = click.argument("identifier", metavar="ID")
_reason_option = click.option("--reason", default="", help="Why, for the record.")
_all_projects_option = click.option(
    "--all-projects", "everywhere", is_flag=True, help="In every project, not only this one."
)
_claim_options = combine_options(
    click.argument("words", metavar="CLAIM", nargs=-1, required=True),
    click.option("--scope", type=_SCOPES, default="project", show_default=True, help="Whom it is about."),
    click.option("--kind", type=_KINDS, default="note", metavar="KIND", help=f"One of {', '.join(KINDS)}."),
    click.option("--tag", "tags", multiple=True, help="A tag; repeat for more."),
    click.option("--topic", default="", help="A key such as db/engine. A later belief under it supersedes this one."),
    click.option("--field", "fields", multiple=True, metavar="NAME=TEXT", help="Such as a decision's rationale."),
    click.option("--valid-from", metavar="DATE", help="When it begins to hold."),
    click.option("--valid-until", metavar="WHEN", default="", help="A date (2030-01-31) or a span (30d)."),
    click.option(
        "--confidence", type=click.FloatRange(0, 1), metavar="N", help="From 0 to 1. Only a person can raise it."
    ),
    click.option("--evidence", default="", help="What it rests on. This is kept, but not checked."),
)
_filter_options = combine_options(
    click.option("--all", "everything", is_flag=True, help="Also those that are no longer active."),
    click.option("--archived", is_flag=True, help="Only the archived and the dormant."),
    click.option("--stated/--inferred", default=None, help="Only what the person said, or only the rest."),
    click.option("--kind", type=_KINDS, metavar="KIND", help="Only this kind."),
    click.option("--scope", type=ScopeChoice("project", "user"), help="Only this scope."),
    _all_projects_option,
)


def _add(ctx: Context, given: dict[str, Any], *, as_stated: bool) -> CommandOutput:
    fields = _parse_fields(given["fields"])
    valid_from, _ = dates.between(given["valid_from"], None, ctx.clock())
    draft = BeliefDraft(
        " ".join(given["words"]),
        given["kind"],
        split_tags(given["tags"]),
        given["topic"],
        fields,
        valid_from,
        parse_expiry(given["valid_until"], ctx.clock()),
        given["confidence"],
    )
    added = edit_beliefs.add(ctx, given["scope"], draft, given["evidence"], as_stated=as_stated)
    if added.is_new:
        return _write_output(ctx, added.belief, "Recorded", changed=True)
    return _write_output(ctx, added.belief, "Known already", changed=bool(added.new_evidence))


def _parse_fields(assignments: tuple[str, ...]) -> dict[str, str]:
    fields = {}
    for assignment in assignments:
        name, equals_sign, text = assignment.partition("=")
        if not equals_sign:
            raise click.UsageError("--field takes NAME=TEXT.")
        fields[name.strip().lower()] = text
    return fields


def _write_output(ctx: Context, target: StoredBelief, label: str, *, changed: bool) -> CommandOutput:
    shape = belief_shapes.belief_write_json(target, changed, ctx.clock())
    return CommandOutput(shape, [f"{label}: {render_beliefs.belief_line(target, ctx.clock())}"])


def _chosen_scopes(ctx: Context, given: dict[str, Any]) -> list[str]:
    return edit_beliefs.readable_scopes(ctx, everywhere=given["everywhere"], scope=given["scope"])


def _chosen_filter(given: dict[str, Any]) -> BeliefFilter:
    states: tuple[str, ...] = ("active",)
    if given["archived"]:
        states = ("archived", "dormant")
    elif given["everything"]:
        states = ()
    return BeliefFilter(states, given["kind"] or "", given["stated"])


def _list_output(ctx: Context, beliefs: list[StoredBelief], when_empty: str) -> CommandOutput:
    now = ctx.clock()
    lines = [render_beliefs.belief_line(listed, now) for listed in beliefs]
    shapes = [belief_shapes.belief_json(listed, now) for listed in beliefs]
    return CommandOutput({"beliefs": shapes}, lines or [when_empty])


@click.group(cls=DefaultGroup)
def belief() -> None:
    """Read and correct what lore learned, and nobody approved.

    A belief is a claim that lore drew from a conversation, or that someone recorded. By default, agents see a belief
    only when they ask, and always marked as unapproved. For the facts that every agent is told, use `lore memory`.
    """


@belief.command("list")
@_filter_options
@click.option("--limit", type=click.IntRange(1, _NO_LIMIT), metavar="N", help="At most this many. Without --json, 50.")
@prints_output
def list_beliefs(ctx: Context, limit: int | None, **given: Any) -> CommandOutput:
    """List beliefs, the latest first.

    Use it to see what lore has learned lately. To find beliefs on one subject, use `lore belief search`.
    """
    if limit is None:
        limit = _NO_LIMIT if wants_json() else _DEFAULT_LIMIT
    beliefs = edit_beliefs.list_latest(ctx, _chosen_scopes(ctx, given), _chosen_filter(given), limit + 1)
    listing = _list_output(ctx, beliefs[:limit], "No beliefs here. `lore review` derives them from conversations.")
    if len(beliefs) > limit:
        return listing._replace(remarks=["There are more; raise --limit."])
    return listing


@belief.command(cls=TextCommand)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@_filter_options
@limit_option(10)
@prints_output
def search(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> CommandOutput:
    """Find beliefs by their words, the best first.

    Use it to get a belief's id, so that you can read or correct that belief. It looks only at beliefs. To search
    conversations, use `lore search`. To see which beliefs are safe to rely on, use `lore consult`.

    \b
    Examples:
      lore belief search stripe mock
    """
    matches = edit_beliefs.search(ctx, " ".join(words), _chosen_scopes(ctx, given), _chosen_filter(given), limit)
    beliefs = [match.candidate.belief for match in matches if match.candidate.belief]
    return _list_output(ctx, beliefs, "Nothing found.")


@belief.command()
@_id_argument
@prints_output
def show(ctx: Context, identifier: str) -> CommandOutput:
    """Show a belief with its evidence, outcomes and links.

    Use it to check what a belief rests on. `lore belief list` and `lore belief search` give the ids.
    """
    detail = edit_beliefs.details(ctx, identifier)
    now = ctx.clock()
    lines = list(render_beliefs.detail_lines(detail, now))
    return CommandOutput(belief_shapes.belief_detail_json(detail, now), lines)


@belief.command(cls=TextCommand)
@_claim_options
@prints_output
def add(ctx: Context, **given: Any) -> CommandOutput:
    """State a belief in your own name.

    Use it for something worth keeping that agents need not be told in every conversation. For something that they must
    always know, use `lore memory add`. From an agent or a script, this is the same as `lore observe`.

    \b
    Examples:
      lore belief add "We chose SQLite to keep installs simple" --kind decision
    """
    return _add(ctx, given, as_stated=True)


def _set_status(ctx: Context, identifier: str, status: BeliefStatus, reason: str, label: str) -> CommandOutput:
    target, changed = edit_beliefs.set_status(ctx, identifier, status, reason)
    return _write_output(ctx, target, label if changed else "Unchanged", changed=changed)


@belief.command()
@_id_argument
@_reason_option
@prints_output
def retract(ctx: Context, identifier: str, reason: str) -> CommandOutput:
    """Mark a belief as wrong.

    The belief stays retracted even if lore learns it again. For a belief that was true but no longer matters, use
    `lore belief archive`. `lore belief restore` undoes either.
    """
    return _set_status(ctx, identifier, "retracted", reason, "Retracted")


@belief.command()
@_id_argument
@_reason_option
@prints_output
def archive(ctx: Context, identifier: str, reason: str) -> CommandOutput:
    """Put a belief away, on every machine.

    Use it for a belief that no longer matters. For one that is wrong, use `lore belief retract`.
    """
    return _set_status(ctx, identifier, "archived", reason, "Archived")


@belief.command()
@_id_argument
@prints_output
def restore(ctx: Context, identifier: str) -> CommandOutput:
    """Make a belief active again.

    Use it to undo `lore belief retract` or `lore belief archive`, or for a belief that went dormant for lack of use.
    """
    return _set_status(ctx, identifier, "active", "", "Restored")


@click.command(cls=TextCommand)
@_claim_options
@prints_output
def observe(ctx: Context, **given: Any) -> CommandOutput:
    """Record something just learned, as a belief.

    This is for agents and scripts. It needs no approval, so the belief is marked as self-reported. To state a belief in
    your own name, use `lore belief add`. For a fact that every agent is told, use `lore memory add`.

    \b
    Examples:
      lore observe "The export job needs 4 GB" --kind hazard
    """
    return _add(ctx, given, as_stated=False)


@click.command()
@_id_argument
@click.argument("verdict", type=click.Choice(get_args(OutcomeVerdict), case_sensitive=False))
@click.option("--note", default="", help="What happened.")
@prints_output
def outcome(ctx: Context, identifier: str, verdict: OutcomeVerdict, note: str) -> CommandOutput:
    """Say how a belief turned out when it was relied on.

    Use it after acting on a belief: the outcome raises or lowers its confidence. An agent's confirmation is kept, but
    raises nothing. To withdraw a belief altogether, use `lore belief retract`. For a skill, use `lore skills outcome`.

    \b
    Examples:
      lore outcome a7a3b5f5 confirmed
    """
    target, is_new = edit_beliefs.report_outcome(ctx, identifier, verdict, note)
    return _write_output(ctx, target, "Recorded" if is_new else "Counted already", changed=is_new)


@click.command()
@_all_projects_option
@prints_output
def stats(ctx: Context, everywhere: bool) -> CommandOutput:
    """Count beliefs, and check their confidence against outcomes.

    Use it to judge how far lore's beliefs can be trusted. It says nothing about facts: for how full memory is, use
    `lore status`.
    """
    counts = edit_beliefs.stats(ctx, edit_beliefs.readable_scopes(ctx, everywhere=everywhere))
    shape = {
        "beliefs": counts.states,
        "trust": counts.trusts,
        "kinds": counts.kinds,
        "calibration": belief_shapes.calibration_json(counts),
    }
    return CommandOutput(shape, list(render_beliefs.stats_lines(counts)))
