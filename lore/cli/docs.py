"""lore docs"""

import click

from lore.base.text import counted
from lore.cli import output
from lore.cli.options import Group, answering, wants_json
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.history.indexing import documents
from lore.history.indexing.documents import Standing


def _sources_output(sources: list[Standing]) -> Answer:
    shapes = []
    lines = []
    for source in sources:
        sections = sum(document.size for document in source.documents)
        shapes.append(
            {
                "path": source.chosen.path,
                "project": source.project,
                "documents": [document.session for document in source.documents],
                "sections": sections,
                "problems": source.problems,
            }
        )
        size = f"{counted(len(source.documents), 'document')}, {counted(sections, 'section')}"
        lines.append(f"{source.chosen.path}  {size}  {source.project}")
        lines += [f"  ! {problem}" for problem in source.problems]
    return Answer({"sources": shapes}, lines or ["No documents were added. `lore docs add docs/` adds a folder."])


@click.group(cls=Group)
def docs() -> None:
    """Make a project's documents searchable."""


@docs.command("list")
@answering
def list_sources(ctx: Context) -> Answer:
    """List what was added, after reading what has changed."""
    return _sources_output(documents.update(ctx).standings)


@docs.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@answering
def add(ctx: Context, paths: tuple[str, ...]) -> Answer:
    """Add files, or folders without what git ignores."""
    return _sources_output(documents.add(ctx, [ctx.cwd / path for path in paths]).standings)


@docs.command()
@click.argument("path")
@answering
def remove(ctx: Context, path: str) -> Answer:
    """Take what was added out of the index. The files stay."""
    removed = documents.remove(ctx, ctx.cwd / path).changed
    return Answer({"removed": removed}, [f"Took {counted(len(removed), 'document')} out of the index."])


@docs.command()
@answering
def watch(ctx: Context) -> Answer:
    """Follow changes as they happen, until Ctrl+C."""
    is_first = True
    for changed in documents.watch(ctx):
        if not wants_json():
            if is_first:
                output.lines(["Watching."])
            output.lines(f"Followed {path}" for path in changed)
        elif changed or is_first:
            output.as_json_object({"changed": changed})
        is_first = False
    return Answer({}, [])
