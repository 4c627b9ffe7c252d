"""lore trace"""

import shlex

import click

from lore.base.text import pluralize, short_id
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.experiments import capture_trace
from lore.skills import render_skills, trace_files
from lore.skills.skill_shapes import trace_json


@click.group(cls=DefaultGroup)
def trace() -> None:
    """Keep what went wrong in a conversation, to test a skill.

    A trace is a copy of a conversation, from which you make test cases for `lore skills evaluate`. To only read a
    conversation, use `lore session`.
    """


@trace.command()
@click.argument("name", metavar="[ID]", required=False)
@prints_output
def show(ctx: Context, name: str | None) -> CommandOutput:
    """Show a trace, or with no id list them.

    Use it to check what `lore trace capture` kept.
    """
    if name is not None:
        name, kept = capture_trace.find(ctx, name)
        return CommandOutput(trace_json(name, kept, with_entries=True), list(render_skills.trace_lines(name, kept)))
    shapes = []
    lines = []
    for trace_id, kept in capture_trace.list_all(ctx).items():
        shapes.append(trace_json(trace_id, kept))
        lines.append(render_skills.trace_line(trace_id, kept))
    return CommandOutput({"traces": shapes}, lines or ["No trace is kept. `lore trace capture` keeps one."])


@trace.command()
@click.argument("session", required=False)
@prints_output
def capture(ctx: Context, session: str | None) -> CommandOutput:
    """Keep a short copy of a conversation, without its secrets.

    Use it after a skill failed, and then run `lore trace suite`. With no SESSION, it takes this project's latest. The
    copy stays on this machine.
    """
    name, kept, evicted = capture_trace.capture(ctx, session)
    lines = [
        render_skills.trace_line(name, kept),
        f"`lore trace suite FOLDER --trace {short_id(name)}` starts a suite from it.",
    ]
    remarks = []
    if evicted:
        remarks.append(f"Removed {pluralize(evicted, 'old trace')}, since {trace_files.MAX_TRACES} are kept.")
    return CommandOutput(trace_json(name, kept), lines, remarks)


@trace.command()
@click.argument("folder")
@click.option("--trace", "name", metavar="ID", help="The trace; by default the latest.")
@prints_output
def suite(ctx: Context, folder: str, name: str | None) -> CommandOutput:
    """Start a suite of test cases from a trace.

    Use it after `lore trace capture`. `lore skills evaluate` runs the suite.
    """
    path, case = capture_trace.start_suite(ctx, name, ctx.cwd / folder)
    next_step = "Give its case a check"
    if case.check:
        next_step = "Read it, and make its check prove that the task was done"
    lines = [f"Wrote {path}.", f"{next_step}. Then run `lore skills evaluate ID --suite {shlex.quote(folder)}`."]
    return CommandOutput({"path": str(path), "case": case.name, "check": case.check or None}, lines)


@trace.command()
@click.argument("name", metavar="ID")
@prints_output
def remove(ctx: Context, name: str) -> CommandOutput:
    """Remove a trace.

    The conversation stays in the index. To delete that, use `lore forget`.
    """
    name = short_id(capture_trace.remove(ctx, name))
    return CommandOutput({"id": name}, [f"Removed the trace {name}."])
