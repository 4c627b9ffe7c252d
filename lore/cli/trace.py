"""lore trace"""

import shlex

import click

from lore.base.text import counted, short
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.experiments import capture_trace
from lore.skills import render_skills, traces
from lore.skills.skill_shapes import trace_json


@click.group(cls=Group)
def trace() -> None:
    """Keep what went wrong in a conversation, to test a skill on it."""


@trace.command()
@click.argument("name", metavar="[ID]", required=False)
@answering
def show(ctx: Context, name: str | None) -> Answer:
    """Show a trace. With no id, list them."""
    if name is not None:
        name, kept = capture_trace.find(ctx, name)
        return Answer(trace_json(name, kept, with_entries=True), list(render_skills.trace_lines(name, kept)))
    shapes = []
    lines = []
    for trace_id, kept in capture_trace.every(ctx).items():
        shapes.append(trace_json(trace_id, kept))
        lines.append(render_skills.trace_line(trace_id, kept))
    return Answer({"traces": shapes}, lines or ["No trace is kept. `lore trace capture` keeps one."])


@trace.command()
@click.argument("session", required=False)
@answering
def capture(ctx: Context, session: str | None) -> Answer:
    """Keep a scrubbed, bounded copy of a conversation on this machine.

    With no SESSION, it is this project's latest.
    """
    name, kept, evicted = capture_trace.capture(ctx, session)
    lines = [
        render_skills.trace_line(name, kept),
        f"`lore trace suite FOLDER --trace {short(name)}` starts a suite from it.",
    ]
    remarks = []
    if evicted:
        remarks.append(f"Removed {counted(evicted, 'old trace')}, since {traces.MOST} are kept.")
    return Answer(trace_json(name, kept), lines, remarks)


@trace.command()
@click.argument("folder")
@click.option("--trace", "name", metavar="ID", help="The trace; by default the latest.")
@answering
def suite(ctx: Context, folder: str, name: str | None) -> Answer:
    """Start a suite for `lore skills evaluate` from a trace."""
    path, case = capture_trace.start_suite(ctx, name, ctx.cwd / folder)
    next_step = "Give its case a check"
    if case.check:
        next_step = "Read it, and make its check prove that the task was done"
    lines = [f"Wrote {path}.", f"{next_step}. Then run `lore skills evaluate ID --suite {shlex.quote(folder)}`."]
    return Answer({"path": str(path), "case": case.name, "check": case.check or None}, lines)


@trace.command()
@click.argument("name", metavar="ID")
@answering
def remove(ctx: Context, name: str) -> Answer:
    """Remove a trace."""
    name = short(capture_trace.remove(ctx, name))
    return Answer({"id": name}, [f"Removed the trace {name}."])
