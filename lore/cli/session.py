"""lore session, timeline and fix"""

import json
import shlex
import sys
from collections import deque
from typing import IO, Any

import click

from lore.cli.options import TakesText, answering
from lore.cli.respond import Answer, has_terminal
from lore.cli.search import file_option, filters, limit_option
from lore.core.context import Context
from lore.errors import EmptyText
from lore.history.fixes import find_fix
from lore.history.search import render_sessions, session_and_timeline
from lore.history.search.render_hits import paragraphs
from lore.history.search.search import Where

_PAGE, _TRUNC = 50, 2000
_MIB = 1 << 20
_MAX_PIPED_MIB = 256
_COUNT = click.IntRange(0, 1_000_000)


@click.command()
@click.argument("name", metavar="ID")
@click.option("--around", metavar="ENTRY", help="The entries around this one, as `lore search` names it.")
@click.option("--grep", metavar="TEXT", help="Only entries that have this text, in any case.")
@click.option("--context", type=_COUNT, metavar="N", help="Entries on each side: 5 with --around, 0 with --grep.")
@click.option("--offset", type=_COUNT, metavar="N", default=0, help="Skip this many entries.")
@limit_option(_PAGE)
@click.option(
    "--trunc",
    type=_COUNT,
    metavar="N",
    default=_TRUNC,
    show_default=True,
    help="Cut entries to N characters; 0 for whole.",
)
@answering
def session(ctx: Context, name: str, trunc: int, **given: Any) -> Answer:
    """Read a conversation, a page at a time. The start of its id is enough."""
    window = session_and_timeline.Window(**given)
    if window.around is not None and (window.grep is not None or window.offset):
        raise click.UsageError("--around goes with neither --grep nor --offset.")
    reading = session_and_timeline.read(ctx, name, window)
    remarks = [reading.remark] if reading.remark else []
    if (shown := reading.offset + len(reading.entries)) < reading.total:
        grep = "" if window.grep is None else f" --grep {shlex.quote(window.grep)} --context {window.context or 0}"
        sizes = "".join(
            f" --{option} {value}"
            for option, value, usual in (("limit", window.limit, _PAGE), ("trunc", trunc, _TRUNC))
            if value != usual
        )
        remarks.append(
            f"{reading.total - shown:,} more: lore session {shlex.quote(name)}{grep}{sizes} --offset {shown}"
        )
    return Answer(
        render_sessions.reading_json(reading), list(render_sessions.reading_lines(reading, window.grep, trunc)), remarks
    )


@click.command(cls=TakesText)
@click.argument("words", metavar="[TOPIC_OR_FILE]", nargs=-1)
@filters
@file_option
@limit_option(20)
@answering
def timeline(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> Answer:
    """Follow a topic or a file through time.

    It lists conversations, oldest first. With neither, the latest.
    """
    where = Where(**given)
    moments, remarks = session_and_timeline.timeline(ctx, " ".join(words).strip(), where, limit)
    lines = paragraphs(render_sessions.moment_lines(each, with_project=where.everywhere) for each in moments)
    return Answer({"events": list(map(render_sessions.moment_json, moments))}, lines or ["Nothing found."], remarks)


@click.command(cls=TakesText)
@click.argument("words", metavar="[ERROR]", nargs=-1)
@filters
@limit_option(3)
@answering
def fix(ctx: Context, words: tuple[str, ...], limit: int, **given: Any) -> Answer:
    """Show what was run after an error, that then worked.

    Give the error's text, or pipe it in. A fix counts only if the command that failed then passed.
    """
    text = " ".join(words)
    remarks = []
    if not words and sys.stdin and not has_terminal():
        text = _both_ends(sys.stdin.buffer)
        if sys.stdin.buffer.read(1):
            remarks.append(f"Only the first {_MAX_PIPED_MIB} MiB were read. Pipe the output through `tail`.")
    if not text.strip():
        raise EmptyText("There is no error to look for.")
    where = Where(**given)
    found = find_fix.find(ctx, text, where, limit)
    lines = render_sessions.fixes_lines(found, with_project=where.everywhere)
    return Answer(render_sessions.fixes_json(found), lines or ["No fix is known."], [*found.remarks, *remarks])


def _both_ends(log: IO[bytes]) -> str:
    """Return the start and the end of a log, which is where it names a failure. The middle is never held."""
    start = log.read(_MIB)
    end: deque[bytes] = deque(maxlen=2)
    for _ in range(_MAX_PIPED_MIB - 1):
        if not (more := log.read(_MIB)):
            break
        end.append(more)
    encoding = json.detect_encoding(start)  # PowerShell saves a log as UTF-16
    return b"".join([start, *end]).decode(encoding, "replace")
