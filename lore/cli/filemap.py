"""lore filemap"""

import click

from lore.cli.memory import listed, naming, reasoning, selector, written
from lore.cli.options import Group, TakesText, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.find_by_name import Selector
from lore.core.model.facts import Draft
from lore.memory import edit_facts


@click.group(cls=Group)
def filemap() -> None:
    """Tell agents which files of this project matter, and why."""


@filemap.command()
@click.option("--all", "everything", is_flag=True, help="Also rows that are over the cap.")
@answering
def show(ctx: Context, everything: bool) -> Answer:
    """List the rows in force, and how full the map is."""
    return listed(edit_facts.show(ctx, "filemap"), "files", "", everything=everything)


@filemap.command(cls=TakesText)
@click.argument("path")
@click.argument("purpose", nargs=-1, required=True)
@reasoning
@answering
def add(ctx: Context, path: str, purpose: tuple[str, ...], why: str, evidence: str) -> Answer:
    """Describe a path. A path that has a row gets the new purpose."""
    draft = edit_facts.map_row(ctx, path, " ".join(purpose))
    return written(edit_facts.add(ctx, "filemap", draft, why=why, evidence=evidence))


@filemap.command(cls=TakesText)
@click.argument("words", metavar="[PATH] PURPOSE", nargs=-1, required=True)
@naming
@reasoning
@answering
def replace(
    ctx: Context, words: tuple[str, ...], id_: str | None, match: str | None, why: str, evidence: str
) -> Answer:
    """Give a row a new purpose. With --id or --match, PATH is the row's new path and can be left out."""
    is_named_by_path = id_ is None and match is None
    if len(words) > 2 or (len(words) == 1 and is_named_by_path):
        raise click.UsageError("Give a path and, in quotes, its purpose.")
    if len(words) == 2:
        path, purpose = words
        draft = edit_facts.map_row(ctx, path, purpose)
    else:
        draft = Draft(words[0])
    row = Selector("filemap", path=draft.path) if is_named_by_path else selector("filemap", id_, match)
    return written(edit_facts.change(ctx, row, draft, why=why, evidence=evidence))


@filemap.command()
@click.argument("path", required=False)
@naming
@reasoning
@answering
def remove(ctx: Context, path: str | None, id_: str | None, match: str | None, why: str, evidence: str) -> Answer:
    """Remove a row."""
    if [path, id_, match].count(None) != 2:
        raise click.UsageError("Name the row with one of PATH, --id and --match.")
    if path is not None:
        path = edit_facts.map_path(ctx, path)
    row = Selector("filemap", id_, match, path)
    return written(edit_facts.change(ctx, row, None, why=why, evidence=evidence))
