"""lore status, statusline, motd and snapshot"""

import sqlite3

import click
from msgspec import Struct

from lore.admin import status_overview
from lore.admin.status_overview import StatusOverview
from lore.base import sqlite_errors
from lore.base.text import pluralize
from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.cli.statusline_fast_path import format_line
from lore.core.context import Context
from lore.core.find_by_name import FactSelector
from lore.core.model.facts import StoredFact
from lore.errors import LoreError
from lore.memory import fact_shapes, history_and_undo, render_facts

_SCAN_SECONDS = 0.3  # the worker looks through the rest of a long log


class OverviewJson(Struct, kw_only=True):
    """How full each scope of a project is, and how many proposals wait: here, by reason, and in other projects."""

    project: str
    usage: dict[str, fact_shapes.UsageJson]
    pending: int
    pending_by_reason: dict[str, int]
    pending_elsewhere: int


def _overview_json(overview: StatusOverview) -> OverviewJson:
    return OverviewJson(
        project=overview.project,
        usage={listing.space.name: fact_shapes.usage_json(listing) for listing in overview.listings},
        pending=sum(overview.pending.values()),
        pending_by_reason=overview.pending,
        pending_elsewhere=overview.pending_elsewhere,
    )


def _count_guards(overview: StatusOverview, path_facts: list[StoredFact]) -> int:
    facts = [fact for listing in overview.listings for fact in listing.facts]
    return sum(len(fact.value.guards) for fact in facts + path_facts)


def _status_line(overview: StatusOverview, path_facts: list[StoredFact]) -> str:
    facts = status_overview.count_facts(overview, path_facts)
    shares = [listing.used / listing.space.cap for listing in overview.listings if listing.space.cap]
    return format_line(facts, max(shares, default=0), sum(overview.pending.values()))


def _pending_line(overview: StatusOverview) -> str:
    counts = [f"{count:,} {reason.replace('_', ' ')}" for reason, count in overview.pending.items()]
    line = f"Pending: {', '.join(counts) or 'nothing'}"
    if overview.pending_elsewhere:
        line += f"; {overview.pending_elsewhere:,} in other projects"
    return line


@click.command()
@prints_output
def status(ctx: Context) -> CommandOutput:
    """Show the project, how full memory is, and what waits.

    Use it for a quick look, in more detail than `lore` alone gives. It tests nothing: to check that memory reaches the
    agents, use `lore doctor`. To read what they are told, use `lore snapshot`. To count beliefs, use `lore stats`.
    """
    # Not at the top: a status line is run often, and has no use for these.
    from lore.erasing import find_secrets
    from lore.learning import learning_status
    from lore.learning.render_runs import status_lines

    overview = status_overview.overview(ctx)
    review_status = learning_status.current(ctx)
    lines = [f"Project: {overview.project}", f"Store:   {ctx.root}", _pending_line(overview)]
    path_facts = status_overview.path_facts(ctx)
    guards = _count_guards(overview, path_facts)
    if path_facts or guards:
        lines.append(f"Rules:   {pluralize(guards, 'guard')}, {pluralize(len(path_facts), 'fact')} for a path")
    for url in status_overview.failing_remotes(ctx):
        lines.append(f"Sync:    {url} is failing. See `lore sync status`.")
    secrets_notice = find_secrets.notice(ctx, _SCAN_SECONDS)
    if secrets_notice:
        lines.append(f"Secrets: {secrets_notice}")
    lines += status_lines(review_status, learning_status.missing_model_advice(ctx))
    lines.append("")
    for listing in overview.listings:
        lines.append(f"{render_facts.fill_meter(listing)}, {pluralize(len(listing.facts), 'fact')}")
    return CommandOutput(_overview_json(overview), lines).with_keys(
        root=str(ctx.root), review=review_status._asdict(), path_facts=len(path_facts), guards=guards
    )


@click.command()
@prints_output
def statusline(ctx: Context) -> CommandOutput:
    """Print one line for a status bar or a shell prompt.

    It exits 0 even when the store cannot be read. To read more than a line, use `lore status`.
    """
    try:
        overview = status_overview.overview(ctx)
        path_facts = status_overview.path_facts(ctx)
    except (LoreError, OSError, sqlite3.Error) as error:
        line = f"lore: {sqlite_errors.to_lore_error(error, str(ctx.root)).code}; run `lore doctor`"
        return CommandOutput({"text": line}, [line])
    line = _status_line(overview, path_facts)
    return CommandOutput(_overview_json(overview), [line]).with_keys(text=line)


@click.command()
@click.option(
    "--limit", type=click.IntRange(0, 1000), metavar="N", default=3, show_default=True, help="How many changes to show."
)
@prints_output
def motd(ctx: Context, limit: int) -> CommandOutput:
    """Print the status line and the latest changes.

    Use it as a greeting in your shell's start-up file. For the line alone, use `lore statusline`. For all changes, use
    `lore memory history`.
    """
    overview = status_overview.overview(ctx)
    events = history_and_undo.history(ctx, FactSelector(), limit)
    lines = [_status_line(overview, status_overview.path_facts(ctx))]
    for event in events:
        lines += render_facts.event_lines(event)
    recent = [fact_shapes.change_json(event) for event in events]
    return CommandOutput(_overview_json(overview), lines).with_keys(recent=recent)


@click.command()
@click.option("--agent", metavar="NAME", help="Leave out what this agent loads from instruction files, and list that.")
@prints_output
def snapshot(ctx: Context, agent: str | None) -> CommandOutput:
    """Print the exact text that agents are told here.

    Use it to see memory as an agent does. It saves nothing: for a backup, use `lore export`. To list the facts with
    their ids, use `lore memory show`. To check that the text arrives, use `lore doctor`.
    """
    from lore.admin import agent_snapshot

    shown = agent_snapshot.snapshot_for(ctx, agent)
    text = "\n".join(shown.parts)
    lines = text.split("\n") + agent_snapshot.explanation(shown)
    left_out = [fact._asdict() for fact in shown.left_out]
    data = {"text": text, "parts": shown.parts, "files": shown.files, "left_out": left_out, "doubt": shown.doubt}
    return CommandOutput(data, lines, verbatim=True)
