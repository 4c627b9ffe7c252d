"""lore project"""

import click
from msgspec.structs import asdict

from lore.admin import projects
from lore.base.text import counted
from lore.cli.memory import written
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.memory import render_facts


def _lines(each: projects.Project) -> list[str]:
    return [
        f"{each.id}  (here)" if each.current else each.id,
        f"  {counted(each.facts, 'fact')}, {counted(each.files, 'file-map row')}",
        *(f"  also reads {link}" for link in each.links),
        *(f"  seen at {folder}" for folder in each.folders),
    ]


@click.group(cls=Group)
def project() -> None:
    """See which project this is, and join projects that are really one."""


@project.command()
@answering
def show(ctx: Context) -> Answer:
    """Show this project's id, and the other ids that it reads."""
    here = projects.describe(ctx, ctx.scopes.place.project)
    return Answer(asdict(here), _lines(here), [ctx.checkout.problem] if ctx.checkout.problem else [])


@project.command("list")
@answering
def list_projects(ctx: Context) -> Answer:
    """List every project that has memory."""
    every = projects.every(ctx)
    return Answer({"projects": [asdict(each) for each in every]}, [line for each in every for line in _lines(each)])


@project.command()
@click.argument("other")
@click.option("--remove", is_flag=True, help="Stop reading it.")
@answering
def link(ctx: Context, other: str, remove: bool) -> Answer:
    """Let this project also read OTHER's memory. OTHER is an id, a folder or a remote's URL."""
    result = projects.link(ctx, other, remove=remove)
    if result.status != "applied":
        return written(result)
    line = f"This project {'no longer' if remove else 'now also'} reads {result.text}."
    return Answer(render_facts.result_json(result), [line], [result.note] if result.note else [])


@project.command()
@click.argument("old")
@click.argument("new", required=False)
@answering
def move(ctx: Context, old: str, new: str | None) -> Answer:
    """Move all of OLD's facts, file map and beliefs to NEW, or to this project."""
    results, beliefs = projects.move(ctx, old, new)
    answer, moved = written(*results), [f"Moved {counted(beliefs, 'belief')}."] if beliefs else []
    return Answer({**answer.shape, "beliefs": beliefs}, [*answer.lines, *moved] if results else moved or answer.lines)
