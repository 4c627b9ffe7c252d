"""lore belief, observe, outcome and stats"""

from typing import Any, get_args

import click

from lore.beliefs import belief_shapes, edit_beliefs, render_beliefs
from lore.cli.memory import Scope, split_tags
from lore.cli.options import Group, TakesText, answering, options, wants_json
from lore.cli.respond import Answer
from lore.cli.search import limit_option
from lore.core.context import Context
from lore.core.model.beliefs import KINDS, Guess
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.facts import parse_expiry
from lore.core.model.ops import Status, Verdict
from lore.core.store.beliefs_query import Choice
from lore.history.search import dates

_DEFAULT_LIMIT = 50
_NO_LIMIT = 10**7
_SCOPES = click.Choice(["project", "user"], case_sensitive=False)
_KINDS = click.Choice(KINDS, case_sensitive=False)
_id_argument = click.argument("identifier", metavar="ID")
_reason_option = click.option("--reason", default="", help="Why.")
_all_projects_option = click.option(
    "--all-projects", "everywhere", is_flag=True, help="Not only those that are read here."
)
_claim_options = options(
    click.argument("words", metavar="CLAIM", nargs=-1, required=True),
    click.option("--scope", type=_SCOPES, default="project", show_default=True),
    click.option("--kind", type=_KINDS, default="note", metavar="KIND", help=f"One of {', '.join(KINDS)}."),
    click.option("--tag", "tags", multiple=True, help="A tag; repeat for more."),
    click.option("--topic", default="", help="A key such as db/engine. A later belief under it supersedes this one."),
    click.option("--field", "fields", multiple=True, metavar="NAME=TEXT", help="Such as a decision's rationale."),
    click.option("--valid-from", metavar="DATE", help="When it begins to hold."),
    click.option("--valid-until", metavar="WHEN", default="", help="A date (2030-01-31) or a span (30d)."),
    click.option("--confidence", type=click.FloatRange(0, 1), help="From 0 to 1. Only a person can raise it."),
    click.option("--evidence", default="", help="What it rests on. This is kept, but not checked."),
)
_filter_options = options(
    click.option("--all", "everything", is_flag=True, help="Also those that are no longer active."),
    click.option("--archived", is_flag=True, help="Only the archived and the dormant."),
    click.option("--stated/--inferred", default=None, help="Only what the person said, or only the rest."),
    click.option("--kind", type=_KINDS, metavar="KIND", help="Only this kind."),
    click.option("--scope", type=Scope("project", "user")),
    _all_projects_option,
)


def _add(ctx: Context, given: dict[str, Any], *, as_stated: bool) -> Answer:
    fields = _parse_fields(given["fields"])
    valid_from, _ = dates.between(given["valid_from"], None, ctx.clock())
    draft = Guess(
        " ".join(given["words"]),
        given["kind"],
        split_tags(given["tags"]),
        given["topic"],
        fields,
        valid_from,
        parse_expiry(given["valid_until"], ctx.clock()),
        given["confidence"],
    )
    held = edit_beliefs.add(ctx, given["scope"], draft, given["evidence"], as_stated=as_stated)
    if held.is_new:
        return _write_output(ctx, held.belief, "Recorded", changed=True)
    return _write_output(ctx, held.belief, "Known already", changed=bool(held.evidence))


def _parse_fields(assignments: tuple[str, ...]) -> dict[str, str]:
    fields = {}
    for assignment in assignments:
        name, equals_sign, text = assignment.partition("=")
        if not equals_sign:
            raise click.UsageError("--field takes NAME=TEXT.")
        fields[name.strip().lower()] = text
    return fields


def _write_output(ctx: Context, target: Belief, label: str, *, changed: bool) -> Answer:
    shape = belief_shapes.belief_write_json(target, changed, ctx.clock())
    return Answer(shape, [f"{label}: {render_beliefs.belief_line(target, ctx.clock())}"])


def _chosen_scopes(ctx: Context, given: dict[str, Any]) -> list[str]:
    return edit_beliefs.scopes(ctx, everywhere=given["everywhere"], scope=given["scope"])


def _chosen_filter(given: dict[str, Any]) -> Choice:
    states: tuple[str, ...] = ("active",)
    if given["archived"]:
        states = ("archived", "dormant")
    elif given["everything"]:
        states = ()
    return Choice(states, given["kind"] or "", given["stated"])


def _list_output(ctx: Context, beliefs: list[Belief], when_empty: str) -> Answer:
    now = ctx.clock()
    lines = [render_beliefs.belief_line(listed, now) for listed in beliefs]
    shapes = [belief_shapes.belief_json(listed, now) for listed in beliefs]
    return Answer({"beliefs": shapes}, lines or [when_empty])


@click.group(cls=Group)
def belief() -> None:
    """Read and tend what was learned, and not approved."""


@belief.command("list")
@_filter_options
@click.option("--limit", type=click.IntRange(1, _NO_LIMIT), help="At most this many. Without --json, 50.")
@answering
def list_beliefs(ctx: Context, limit: int | None, **given: Any) -> Answer:
    """List beliefs, the latest first."""
    if limit is None:
        limit = _NO_LIMIT if wants_json() else _DEFAULT_LIMIT
    beliefs = edit_beliefs.listed(ctx, _chosen_scopes(ctx, given), _chosen_filter(given), limit + 1)
    listing = _list_output(ctx, beliefs[:limit], "No beliefs here. `lore review` derives them from conversations.")
    if len(beliefs) > limit:
        return listing._replace(remarks=["There are more; raise --limit."])
    return listing


@belief.command(cls=TakesText)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@_filter_options
@limit_option(10)
@answering
def search(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> Answer:
    """Find beliefs by their words, the best first."""
    matches = edit_beliefs.search(ctx, " ".join(words), _chosen_scopes(ctx, given), _chosen_filter(given), limit)
    beliefs = [match.candidate.belief for match in matches if match.candidate.belief]
    return _list_output(ctx, beliefs, "Nothing found.")


@belief.command()
@_id_argument
@answering
def show(ctx: Context, identifier: str) -> Answer:
    """Show a belief with its evidence, outcomes and links."""
    detail = edit_beliefs.show(ctx, identifier)
    now = ctx.clock()
    return Answer(belief_shapes.belief_detail_json(detail, now), list(render_beliefs.dossier_lines(detail, now)))


@belief.command(cls=TakesText)
@_claim_options
@answering
def add(ctx: Context, **given: Any) -> Answer:
    """State a belief. From anyone but a person, this is `lore observe`."""
    return _add(ctx, given, as_stated=True)


def _set_status(ctx: Context, identifier: str, status: Status, reason: str, label: str) -> Answer:
    target, changed = edit_beliefs.change(ctx, identifier, status, reason)
    return _write_output(ctx, target, label if changed else "Unchanged", changed=changed)


@belief.command()
@_id_argument
@_reason_option
@answering
def retract(ctx: Context, identifier: str, reason: str) -> Answer:
    """Mark a belief as wrong. Deriving it again does not bring it back."""
    return _set_status(ctx, identifier, "retracted", reason, "Retracted")


@belief.command()
@_id_argument
@_reason_option
@answering
def archive(ctx: Context, identifier: str, reason: str) -> Answer:
    """Put a belief away, on every machine."""
    return _set_status(ctx, identifier, "archived", reason, "Archived")


@belief.command()
@_id_argument
@answering
def restore(ctx: Context, identifier: str) -> Answer:
    """Make a belief active again."""
    return _set_status(ctx, identifier, "active", "", "Restored")


@click.command(cls=TakesText)
@_claim_options
@answering
def observe(ctx: Context, **given: Any) -> Answer:
    """Record something just learned, as a self-reported belief."""
    return _add(ctx, given, as_stated=False)


@click.command()
@_id_argument
@click.argument("verdict", type=click.Choice(get_args(Verdict), case_sensitive=False))
@click.option("--note", default="", help="What happened.")
@answering
def outcome(ctx: Context, identifier: str, verdict: Verdict, note: str) -> Answer:
    """Say how a belief turned out when it was relied on.

    An agent's confirmation is kept, but raises nothing.
    """
    target, is_new = edit_beliefs.report(ctx, identifier, verdict, note)
    return _write_output(ctx, target, "Recorded" if is_new else "Counted already", changed=is_new)


@click.command()
@_all_projects_option
@answering
def stats(ctx: Context, everywhere: bool) -> Answer:
    """Count beliefs, and check their confidence against outcomes."""
    counts = edit_beliefs.stats(ctx, edit_beliefs.scopes(ctx, everywhere=everywhere))
    shape = {
        "beliefs": counts.states,
        "trust": counts.trusts,
        "kinds": counts.kinds,
        "calibration": belief_shapes.calibration_json(counts),
    }
    return Answer(shape, list(render_beliefs.stats_lines(counts)))
