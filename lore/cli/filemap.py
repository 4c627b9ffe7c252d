"""lore filemap"""

import click

from lore.cli.fact_options import fact_selector, id_or_match_options, reason_options
from lore.cli.fact_output import listing_output, write_output
from lore.cli.options import DefaultGroup, TextCommand, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.find_by_name import FactSelector
from lore.core.model.facts import FactDraft
from lore.memory import edit_facts


@click.group(cls=DefaultGroup)
def filemap() -> None:
    """Tell agents which files of this project matter, and why.

    The file map has a row for each such path, and agents get it with the facts. For a rule about some files, use
    `lore memory add --path`.
    """


@filemap.command()
@click.option("--all", "everything", is_flag=True, help="Also rows that are over the cap.")
@prints_output
def show(ctx: Context, everything: bool) -> CommandOutput:
    """List the rows of the file map, and how full it is.

    For the facts, use `lore memory show`.
    """
    return listing_output(edit_facts.show(ctx, "filemap"), "files", "", everything=everything)


@filemap.command(cls=TextCommand)
@click.argument("path")
@click.argument("purpose", nargs=-1, required=True)
@reason_options
@prints_output
def add(ctx: Context, path: str, purpose: tuple[str, ...], why: str, evidence: str) -> CommandOutput:
    """Say what a file or a folder is for.

    A path that has a row already gets the new purpose. To give a row another path, use `lore filemap replace`.

    \b
    Examples:
      lore filemap add billing/client.py "Every call to Stripe"
    """
    draft = edit_facts.file_map_draft(ctx, path, " ".join(purpose))
    return write_output(edit_facts.add(ctx, "filemap", draft, why=why, evidence=evidence))


@filemap.command(cls=TextCommand)
@click.argument("words", metavar="[PATH] PURPOSE", nargs=-1, required=True)
@id_or_match_options
@reason_options
@prints_output
def replace(
    ctx: Context, words: tuple[str, ...], id_: str | None, match: str | None, why: str, evidence: str
) -> CommandOutput:
    """Give a row a new purpose, or a new path.

    With --id or --match, PATH is the row's new path and can be left out. For a path that has no row yet, use
    `lore filemap add`.
    """
    is_named_by_path = id_ is None and match is None
    if len(words) > 2 or (len(words) == 1 and is_named_by_path):
        raise click.UsageError("Give a path and, in quotes, its purpose.")
    if len(words) == 2:
        path, purpose = words
        draft = edit_facts.file_map_draft(ctx, path, purpose)
    else:
        draft = FactDraft(words[0])
    row = FactSelector("filemap", path=draft.path) if is_named_by_path else fact_selector("filemap", id_, match)
    return write_output(edit_facts.change(ctx, row, draft, why=why, evidence=evidence))


@filemap.command()
@click.argument("path", required=False)
@id_or_match_options
@reason_options
@prints_output
def remove(
    ctx: Context, path: str | None, id_: str | None, match: str | None, why: str, evidence: str
) -> CommandOutput:
    """Remove a row from the file map.

    Name the row by its path, --id or --match. The file itself stays. If the file has only moved, use
    `lore filemap replace`.
    """
    if [path, id_, match].count(None) != 2:
        raise click.UsageError("Name the row with one of PATH, --id and --match.")
    if path is not None:
        path = edit_facts.file_map_path(ctx, path)
    row = FactSelector("filemap", id_, match, path)
    return write_output(edit_facts.change(ctx, row, None, why=why, evidence=evidence))
