"""lore project"""

import click

from lore.admin import projects
from lore.base.text import counted
from lore.cli.memory import written
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.memory import fact_shapes


def _project_lines(summary: projects.Project) -> list[str]:
    heading = summary.id
    if summary.current:
        heading += "  (here)"
    lines = [heading, f"  {counted(summary.facts, 'fact')}, {counted(summary.files, 'file-map row')}"]
    lines += [f"  also reads {linked}" for linked in summary.links]
    lines += [f"  seen at {folder}" for folder in summary.folders]
    return lines


@click.group(cls=Group)
def project() -> None:
    """See which project this is, and join projects that are really one."""


@project.command()
@answering
def show(ctx: Context) -> Answer:
    """Show this project's id, and the other ids that it reads."""
    here = projects.describe(ctx, ctx.scopes.place.project)
    remarks = [ctx.checkout.problem] if ctx.checkout.problem else []
    return Answer(here, _project_lines(here), remarks)


@project.command("list")
@answering
def list_projects(ctx: Context) -> Answer:
    """List every project that has memory."""
    summaries = projects.every(ctx)
    lines = [line for summary in summaries for line in _project_lines(summary)]
    return Answer({"projects": summaries}, lines)


@project.command()
@click.argument("other")
@click.option("--remove", is_flag=True, help="Stop reading it.")
@answering
def link(ctx: Context, other: str, remove: bool) -> Answer:
    """Let this project also read OTHER's memory. OTHER is an id, a folder or a remote's URL."""
    result = projects.link(ctx, other, remove=remove)
    if result.status != "applied":
        return written(result)
    line = f"This project now also reads {result.text}."
    if remove:
        line = f"This project no longer reads {result.text}."
    remarks = [result.note] if result.note else []
    return Answer(fact_shapes.result_json(result), [line], remarks)


@project.command()
@click.argument("old")
@click.argument("new", required=False)
@answering
def move(ctx: Context, old: str, new: str | None) -> Answer:
    """Move all of OLD's facts, file map and beliefs to NEW, or to this project."""
    results, beliefs = projects.move(ctx, old, new)
    moved = written(*results).with_keys(beliefs=beliefs)
    if not beliefs:
        return moved
    belief_line = f"Moved {counted(beliefs, 'belief')}."
    if not results:
        return moved._replace(lines=[belief_line])
    return moved._replace(lines=[*moved.lines, belief_line])
