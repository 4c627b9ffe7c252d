"""lore project"""

import click

from lore.admin import manage_projects
from lore.base.text import pluralize
from lore.cli.fact_output import write_output
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.memory import fact_shapes


def _project_lines(summary: manage_projects.ProjectSummary) -> list[str]:
    heading = summary.id
    if summary.current:
        heading += "  (here)"
    lines = [heading, f"  {pluralize(summary.facts, 'fact')}, {pluralize(summary.files, 'file-map row')}"]
    lines += [f"  also reads {linked}" for linked in summary.links]
    lines += [f"  seen at {folder}" for folder in summary.folders]
    return lines


@click.group(cls=DefaultGroup)
def project() -> None:
    """See which project this is, and join projects that are one.

    Use it when a project's facts are missing, as after its repository was renamed or forked. To move a single fact, use
    `lore memory move`.
    """


@project.command()
@prints_output
def show(ctx: Context) -> CommandOutput:
    """Show this project's id, and the other ids that it reads.

    Use it to check that two folders count as one project. For every project, use `lore project list`.
    """
    here = manage_projects.describe(ctx, ctx.scopes.location.project)
    remarks = [ctx.checkout.problem] if ctx.checkout.problem else []
    return CommandOutput(here, _project_lines(here), remarks)


@project.command("list")
@prints_output
def list_projects(ctx: Context) -> CommandOutput:
    """List every project that has memory.

    Use it to find an id for `lore project link` or `lore project move`.
    """
    summaries = manage_projects.describe_all(ctx)
    lines = [line for summary in summaries for line in _project_lines(summary)]
    return CommandOutput({"projects": summaries}, lines)


@project.command()
@click.argument("other")
@click.option("--remove", is_flag=True, help="Stop reading it.")
@prints_output
def link(ctx: Context, other: str, remove: bool) -> CommandOutput:
    """Let this project also read another project's memory.

    Use it when both projects go on, as with a fork. If OTHER is only this project's former name, use
    `lore project move`. OTHER is an id, a folder or a remote's URL.
    """
    result = manage_projects.link(ctx, other, remove=remove)
    if result.status != "applied":
        return write_output(result)
    line = f"This project now also reads {result.text}."
    if remove:
        line = f"This project no longer reads {result.text}."
    remarks = [result.note] if result.note else []
    return CommandOutput(fact_shapes.result_json(result), [line], remarks)


@project.command()
@click.argument("old")
@click.argument("new", required=False)
@prints_output
def move(ctx: Context, old: str, new: str | None) -> CommandOutput:
    """Move a project's facts, file map and beliefs to another.

    Use it after a repository was renamed. NEW is this project by default. To share memory and move nothing, use
    `lore project link`.
    """
    results, beliefs = manage_projects.move(ctx, old, new)
    moved = write_output(*results).with_keys(beliefs=beliefs)
    if not beliefs:
        return moved
    belief_line = f"Moved {pluralize(beliefs, 'belief')}."
    if not results:
        return moved._replace(lines=[belief_line])
    return moved._replace(lines=[*moved.lines, belief_line])
