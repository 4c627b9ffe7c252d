"""lore status, statusline, motd and snapshot"""

import sqlite3

import click

from lore.admin import status as service
from lore.base import sqlite_errors
from lore.base.text import counted
from lore.cli.options import answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.find_by_name import Selector
from lore.errors import LoreError
from lore.memory import edit_facts, history_and_undo, render_facts

_SCAN_SECONDS = 0.3  # the worker looks through the rest of a long log


def _shape(overview: service.Overview) -> render_facts.Json:
    return {
        "project": overview.project,
        "usage": {listing.space.name: render_facts.usage_json(listing) for listing in overview.listings},
        "pending": sum(overview.pending.values()),
        "pending_by_reason": overview.pending,
        "pending_elsewhere": overview.pending_elsewhere,
    }


def _one_line(overview: service.Overview) -> str:
    facts = sum(len(listing.facts) for listing in overview.listings)
    fullest = max(listing.used / listing.space.cap if listing.space.cap else 0 for listing in overview.listings)
    waiting = sum(overview.pending.values())
    return f"lore: {counted(facts, 'fact')}, {fullest:.0%} full" + (f", {waiting:,} pending" if waiting else "")


@click.command()
@answering
def status(ctx: Context) -> Answer:
    """Show the project, how full memory is, and what waits."""
    # Not at the top: a status line is run often, and has no use for these.
    from lore.erasing import find_secrets
    from lore.learning import learning_status
    from lore.learning.render_runs import standing_lines

    overview = service.overview(ctx)
    waiting = (
        ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in overview.pending.items()) or "nothing"
    )
    elsewhere = f"; {overview.pending_elsewhere:,} in other projects" if overview.pending_elsewhere else ""
    standing = learning_status.standing(ctx)
    meters = [f"{render_facts.meter(each)}, {counted(len(each.facts), 'fact')}" for each in overview.listings]
    failing = [f"Sync:    {url} is failing. See `lore sync status`." for url in service.failing_remotes(ctx)]
    offer = find_secrets.notice(ctx, _SCAN_SECONDS)
    lines = [
        f"Project: {overview.project}",
        f"Store:   {ctx.root}",
        f"Pending: {waiting}{elsewhere}",
        *failing,
        *([f"Secrets: {offer}"] if offer else []),
        *standing_lines(standing, learning_status.missing_model(ctx)),
        "",
        *meters,
    ]
    return Answer(_shape(overview) | {"root": str(ctx.root), "review": standing._asdict()}, lines)


@click.command()
@answering
def statusline(ctx: Context) -> Answer:
    """Print one line for a status bar or a shell prompt."""
    try:
        overview = service.overview(ctx)
    except (LoreError, OSError, sqlite3.Error) as error:
        line = f"lore: {sqlite_errors.named(error, str(ctx.root)).code}; run `lore doctor`"
        return Answer({"text": line}, [line])
    return Answer(_shape(overview) | {"text": _one_line(overview)}, [_one_line(overview)])


@click.command()
@click.option("--limit", type=click.IntRange(0, 1000), default=3, show_default=True, help="How many changes to show.")
@answering
def motd(ctx: Context, limit: int) -> Answer:
    """Print the status line and the latest changes."""
    overview, events = service.overview(ctx), history_and_undo.history(ctx, Selector(), limit)
    lines = [_one_line(overview), *(line for event in events for line in render_facts.event_lines(event))]
    return Answer(_shape(overview) | {"recent": [render_facts.event_json(event) for event in events]}, lines)


@click.command()
@answering
def snapshot(ctx: Context) -> Answer:
    """Print the text that agents get here."""
    parts = edit_facts.snapshot_parts(ctx)
    return Answer({"text": "\n".join(parts), "parts": parts}, "\n".join(parts).split("\n"), exact=True)
