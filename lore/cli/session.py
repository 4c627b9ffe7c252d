"""lore session, timeline and fix"""

import shlex
import sys
from collections import deque
from typing import IO, Any

import click

from lore.base import text_encoding
from lore.cli.options import TextCommand, prints_output
from lore.cli.run_command import CommandOutput, has_terminal
from lore.cli.search import file_option, filter_options, limit_option
from lore.core.context import Context
from lore.errors import EmptyText
from lore.history.fixes import find_fix
from lore.history.search import render_sessions, session_and_timeline, session_shapes
from lore.history.search.render_hits import paragraphs
from lore.history.search.search_index import SearchFilters

_DEFAULT_LIMIT = 50
_DEFAULT_TRUNC = 2000
_MIB = 1 << 20
_MAX_PIPED_MIB = 256
_COUNT = click.IntRange(0, 1_000_000)


@click.command()
@click.argument("name", metavar="ID")
@click.option("--around", metavar="ENTRY", help="The entries around this one, as `lore search` names it.")
@click.option("--grep", metavar="TEXT", help="Only entries that have this text, in any case.")
@click.option("--context", type=_COUNT, metavar="N", help="Entries on each side: 5 with --around, 0 with --grep.")
@click.option("--offset", type=_COUNT, metavar="N", default=0, help="Skip this many entries.")
@limit_option(_DEFAULT_LIMIT)
@click.option(
    "--trunc",
    type=_COUNT,
    metavar="N",
    default=_DEFAULT_TRUNC,
    show_default=True,
    help="Cut entries to N characters; 0 for whole.",
)
@prints_output
def session(ctx: Context, name: str, trunc: int, **given: Any) -> CommandOutput:
    """Read one conversation, a page at a time.

    Use it to read on from what `lore search`, `lore timeline` or `lore fix` found. The start of the id is enough.

    \b
    Examples:
      lore session 3f1c9a52 --around 3
      lore session 3f1c9a52 --grep migration
    """
    window = session_and_timeline.EntryWindow(**given)
    if window.around is not None and (window.grep is not None or window.offset):
        raise click.UsageError("--around goes with neither --grep nor --offset.")
    page = session_and_timeline.read_session(ctx, name, window)
    remarks = []
    if page.remark:
        remarks.append(page.remark)
    end = page.offset + len(page.entries)
    if end < page.total:
        remarks.append(f"{page.total - end:,} more: {_next_page_command(name, window, trunc, end)}")
    lines = list(render_sessions.conversation_lines(page, window.grep, trunc))
    return CommandOutput(session_shapes.page_json(page), lines, remarks)


def _next_page_command(name: str, window: session_and_timeline.EntryWindow, trunc: int, offset: int) -> str:
    command = f"lore session {shlex.quote(name)}"
    if window.grep is not None:
        command += f" --grep {shlex.quote(window.grep)} --context {window.context or 0}"
    if window.limit != _DEFAULT_LIMIT:
        command += f" --limit {window.limit}"
    if trunc != _DEFAULT_TRUNC:
        command += f" --trunc {trunc}"
    return f"{command} --offset {offset}"


@click.command(cls=TextCommand)
@click.argument("words", metavar="[TOPIC_OR_FILE]", nargs=-1)
@filter_options
@file_option
@limit_option(20)
@prints_output
def timeline(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> CommandOutput:
    """List the conversations on a topic or a file, oldest first.

    Use it to see how something came to be as it is. For the best match first, use `lore search`. With neither a topic
    nor a file, it lists the latest conversations.

    \b
    Examples:
      lore timeline src/cart.py
      lore timeline stripe --since 30d
    """
    search_filters = SearchFilters(**given)
    topic = " ".join(words).strip()
    items, remarks = session_and_timeline.timeline(ctx, topic, search_filters, limit)
    with_project = search_filters.everywhere
    lines = paragraphs(render_sessions.timeline_lines(item, with_project=with_project) for item in items)
    events = [session_shapes.timeline_event_json(item) for item in items]
    return CommandOutput({"events": events}, lines or ["Nothing found."], remarks)


@click.command(cls=TextCommand)
@click.argument("words", metavar="[ERROR]", nargs=-1)
@filter_options
@limit_option(3)
@prints_output
def fix(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> CommandOutput:
    """Show what mended an error the last time it came up.

    Use it when a command fails: give the error's text, or pipe the output in. A fix counts only if the command that
    failed then passed. For errors that are only similar, or for anything else, use `lore search`.

    \b
    Examples:
      lore fix "No module named yaml"
      make test 2>&1 | lore fix
    """
    text = " ".join(words)
    remarks = []
    if not words and sys.stdin and not has_terminal():
        text = _read_both_ends(sys.stdin.buffer)
        if sys.stdin.buffer.read(1):
            remarks.append(f"Only the first {_MAX_PIPED_MIB} MiB were read. Pipe the output through `tail`.")
    if not text.strip():
        raise EmptyText("There is no error to look for.")
    search_filters = SearchFilters(**given)
    fixes = find_fix.find(ctx, text, search_filters, limit)
    shape = {
        "fixes": [session_shapes.failure_json(failure) for failure in fixes.fixed],
        "beliefs": [session_shapes.fix_belief_json(belief) for belief in fixes.beliefs],
        "unfixed": [session_shapes.failure_json(failure) for failure in fixes.unfixed],
    }
    lines = render_sessions.fixes_lines(fixes, with_project=search_filters.everywhere)
    return CommandOutput(shape, lines or ["No fix is known."], [*fixes.remarks, *remarks])


def _read_both_ends(log: IO[bytes]) -> str:
    """Return the start and the end of a log, which is where it names a failure. The middle is never held."""
    start = log.read(_MIB)
    end: deque[bytes] = deque(maxlen=2)
    for _ in range(_MAX_PIPED_MIB - 1):
        chunk = log.read(_MIB)
        if not chunk:
            break
        end.append(chunk)
    encoding = text_encoding.detect(start, legacy=True)  # PowerShell saves a log as UTF-16
    return b"".join([start, *end]).decode(encoding, "replace")
