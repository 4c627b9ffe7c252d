"""lore belief, observe, outcome and stats"""

from typing import Any, get_args

import click

from lore.beliefs import edit_beliefs, render_beliefs
from lore.cli.memory import Scope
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

_SCOPES = click.Choice(["project", "user"], case_sensitive=False)
_KINDS = click.Choice(KINDS, case_sensitive=False)
_id = click.argument("identifier", metavar="ID")
_reason = click.option("--reason", default="", help="Why.")
_everywhere = click.option("--all-projects", "everywhere", is_flag=True, help="Not only those that are read here.")
_claiming = options(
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
_choosing = options(
    click.option("--all", "everything", is_flag=True, help="Also those that are no longer active."),
    click.option("--archived", is_flag=True, help="Only the archived and the dormant."),
    click.option("--stated/--inferred", default=None, help="Only what the person said, or only the rest."),
    click.option("--kind", type=_KINDS, metavar="KIND", help="Only this kind."),
    click.option("--scope", type=Scope("project", "user")),
    _everywhere,
)


def _add(ctx: Context, given: dict[str, Any], *, as_stated: bool) -> Answer:
    if not all("=" in each for each in given["fields"]):
        raise click.UsageError("--field takes NAME=TEXT.")
    guess = Guess(
        " ".join(given["words"]),
        given["kind"],
        [tag.strip() for each in given["tags"] for tag in each.split(",")],
        given["topic"],
        {name.strip().lower(): text for name, _, text in (each.partition("=") for each in given["fields"])},
        dates.between(given["valid_from"], None, ctx.clock())[0],
        parse_expiry(given["valid_until"], ctx.clock()),
        given["confidence"],
    )
    held = edit_beliefs.add(ctx, given["scope"], guess, given["evidence"], as_stated=as_stated)
    return _changed(
        ctx, held.belief, held.is_new or bool(held.evidence), "Recorded" if held.is_new else "Known already"
    )


def _changed(ctx: Context, belief: Belief, changed: bool, word: str) -> Answer:
    shape = render_beliefs.changed_json(belief, changed, ctx.clock())
    return Answer(shape, [f"{word}: {render_beliefs.belief_line(belief, ctx.clock())}"])


def _chosen(ctx: Context, given: dict[str, Any]) -> tuple[list[str], Choice]:
    states = ("archived", "dormant") if given["archived"] else () if given["everything"] else ("active",)
    where = edit_beliefs.scopes(ctx, everywhere=given["everywhere"], scope=given["scope"])
    return where, Choice(states, given["kind"] or "", given["stated"])


def _listed(ctx: Context, found: list[Belief], nothing: str) -> Answer:
    now = ctx.clock()
    lines = [render_beliefs.belief_line(each, now) for each in found]
    return Answer({"beliefs": [render_beliefs.belief_json(each, now) for each in found]}, lines or [nothing])


@click.group(cls=Group)
def belief() -> None:
    """Read and tend what was learned, and not approved."""


@belief.command("list")
@_choosing
@click.option("--limit", type=click.IntRange(1, 10**7), help="At most this many. Without --json, 50.")
@answering
def list_beliefs(ctx: Context, limit: int | None, **given: Any) -> Answer:
    """List beliefs, the latest first."""
    limit = limit or (10**7 if wants_json() else 50)
    found = edit_beliefs.listed(ctx, *_chosen(ctx, given), limit + 1)
    answer = _listed(ctx, found[:limit], "No beliefs here. `lore review` derives them from conversations.")
    return answer._replace(remarks=["There are more; raise --limit."] if found[limit:] else [])


@belief.command(cls=TakesText)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@_choosing
@limit_option(10)
@answering
def search(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> Answer:
    """Find beliefs by their words, the best first."""
    found = edit_beliefs.search(ctx, " ".join(words), *_chosen(ctx, given), limit)
    return _listed(ctx, [belief for each in found if (belief := each.candidate.belief)], "Nothing found.")


@belief.command()
@_id
@answering
def show(ctx: Context, identifier: str) -> Answer:
    """Show a belief with its evidence, outcomes and links."""
    dossier = edit_beliefs.show(ctx, identifier)
    return Answer(
        render_beliefs.dossier_json(dossier, ctx.clock()), list(render_beliefs.dossier_lines(dossier, ctx.clock()))
    )


@belief.command(cls=TakesText)
@_claiming
@answering
def add(ctx: Context, **given: Any) -> Answer:
    """State a belief. From anyone but a person, this is `lore observe`."""
    return _add(ctx, given, as_stated=True)


def _set(ctx: Context, identifier: str, status: Status, reason: str, word: str) -> Answer:
    found, changed = edit_beliefs.change(ctx, identifier, status, reason)
    return _changed(ctx, found, changed, word if changed else "Unchanged")


@belief.command()
@_id
@_reason
@answering
def retract(ctx: Context, identifier: str, reason: str) -> Answer:
    """Mark a belief as wrong. Deriving it again does not bring it back."""
    return _set(ctx, identifier, "retracted", reason, "Retracted")


@belief.command()
@_id
@_reason
@answering
def archive(ctx: Context, identifier: str, reason: str) -> Answer:
    """Put a belief away, on every machine."""
    return _set(ctx, identifier, "archived", reason, "Archived")


@belief.command()
@_id
@answering
def restore(ctx: Context, identifier: str) -> Answer:
    """Make a belief active again."""
    return _set(ctx, identifier, "active", "", "Restored")


@click.command(cls=TakesText)
@_claiming
@answering
def observe(ctx: Context, **given: Any) -> Answer:
    """Record something just learned, as a self-reported belief."""
    return _add(ctx, given, as_stated=False)


@click.command()
@_id
@click.argument("verdict", type=click.Choice(get_args(Verdict), case_sensitive=False))
@click.option("--note", default="", help="What happened.")
@answering
def outcome(ctx: Context, identifier: str, verdict: Verdict, note: str) -> Answer:
    """Say how a belief turned out when it was relied on.

    An agent's confirmation is kept, but raises nothing.
    """
    found, is_new = edit_beliefs.report(ctx, identifier, verdict, note)
    return _changed(ctx, found, is_new, "Recorded" if is_new else "Counted already")


@click.command()
@_everywhere
@answering
def stats(ctx: Context, everywhere: bool) -> Answer:
    """Count beliefs, and check their confidence against outcomes."""
    found = edit_beliefs.stats(ctx, edit_beliefs.scopes(ctx, everywhere=everywhere))
    return Answer(render_beliefs.stats_json(found), list(render_beliefs.stats_lines(found)))
