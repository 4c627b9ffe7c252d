"""lore docs"""

from collections.abc import Iterator

import click

from lore.base.text import counted
from lore.cli import output
from lore.cli.options import Group, answering, wants_json
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.history.indexing import documents
from lore.history.indexing.documents import Standing


def _shown(standings: list[Standing]) -> Answer:
    shapes = [
        {
            "path": each.chosen.path,
            "project": each.project,
            "documents": [one.session for one in each.documents],
            "sections": sum(one.size for one in each.documents),
            "problems": each.problems,
        }
        for each in standings
    ]
    lines = [line for each in standings for line in _lines(each)]
    return Answer({"sources": shapes}, lines or ["No documents were added. `lore docs add docs/` adds a folder."])


def _lines(standing: Standing) -> Iterator[str]:
    sections = sum(each.size for each in standing.documents)
    size = f"{counted(len(standing.documents), 'document')}, {counted(sections, 'section')}"
    yield f"{standing.chosen.path}  {size}  {standing.project}"
    yield from (f"  ! {each}" for each in standing.problems)


@click.group(cls=Group)
def docs() -> None:
    """Make a project's documents searchable."""


@docs.command("list")
@answering
def list_(ctx: Context) -> Answer:
    """List what was added, after reading what has changed."""
    return _shown(documents.update(ctx).standings)


@docs.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@answering
def add(ctx: Context, paths: tuple[str, ...]) -> Answer:
    """Add files, or folders without what git ignores."""
    return _shown(documents.add(ctx, [ctx.cwd / each for each in paths]).standings)


@docs.command()
@click.argument("path")
@answering
def remove(ctx: Context, path: str) -> Answer:
    """Take what was added out of the index. The files stay."""
    gone = documents.remove(ctx, ctx.cwd / path).changed
    return Answer({"removed": gone}, [f"Took {counted(len(gone), 'document')} out of the index."])


@docs.command()
@answering
def watch(ctx: Context) -> Answer:
    """Follow changes as they happen, until Ctrl+C."""
    for number, changed in enumerate(documents.watch(ctx)):
        if wants_json() and (changed or not number):
            output.as_json_object({"changed": changed})
        elif not wants_json():
            output.lines([*([] if number else ["Watching."]), *(f"Followed {each}" for each in changed)])
    return Answer({}, [])
