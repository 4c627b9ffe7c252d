"""lore docs"""

import click

from lore.base.text import pluralize
from lore.cli import output
from lore.cli.options import DefaultGroup, prints_output, wants_json
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.history.indexing import documents
from lore.history.indexing.documents import DocumentStatus


def _sources_output(statuses: list[DocumentStatus]) -> CommandOutput:
    shapes = []
    lines = []
    for status in statuses:
        sections = sum(document.size for document in status.documents)
        shapes.append(
            {
                "path": status.source.path,
                "project": status.project,
                "documents": [document.session for document in status.documents],
                "sections": sections,
                "problems": status.problems,
            }
        )
        size = f"{pluralize(len(status.documents), 'document')}, {pluralize(sections, 'section')}"
        lines.append(f"{status.source.path}  {size}  {status.project}")
        lines += [f"  ! {problem}" for problem in status.problems]
    if not statuses:
        lines.append("No documents were added. `lore docs add docs/` adds a folder.")
    return CommandOutput({"sources": shapes}, lines)


@click.group(cls=DefaultGroup)
def docs() -> None:
    """Make a project's documents searchable.

    Use it for long texts such as design notes: `lore search` then finds them, and `lore ask` cites them. They do not
    become facts. To turn a file's statements into proposed facts, use `lore import`.
    """


@docs.command("list")
@prints_output
def list_sources(ctx: Context) -> CommandOutput:
    """List the documents that were added.

    It first reads what has changed in them. To see the indexed conversations, use `lore index status`.
    """
    return _sources_output(documents.update(ctx).statuses)


@docs.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@prints_output
def add(ctx: Context, paths: tuple[str, ...]) -> CommandOutput:
    """Add files or folders to what is searched.

    In a folder, what git ignores is left out. To turn a file's statements into proposed facts, use `lore import`.

    \b
    Examples:
      lore docs add docs README.md
    """
    return _sources_output(documents.add(ctx, [ctx.cwd / path for path in paths]).statuses)


@docs.command()
@click.argument("path")
@prints_output
def remove(ctx: Context, path: str) -> CommandOutput:
    """Take added documents out of the index.

    Use it to undo `lore docs add`. The files stay.
    """
    removed = documents.remove(ctx, ctx.cwd / path).changed
    return CommandOutput({"removed": removed}, [f"Took {pluralize(len(removed), 'document')} out of the index."])


@docs.command()
@prints_output
def watch(ctx: Context) -> CommandOutput:
    """Index changes to the documents as they happen, until Ctrl+C.

    Use it while the documents are being edited. To read their changes once, use `lore docs list`.
    """
    is_first = True
    for changed in documents.watch(ctx):
        if not wants_json():
            if is_first:
                output.print_lines(["Watching."])
            output.print_lines(f"Followed {path}" for path in changed)
        elif changed or is_first:
            output.print_json({"changed": changed})
        is_first = False
    return CommandOutput({}, [])
