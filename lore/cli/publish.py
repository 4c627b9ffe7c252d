"""lore publish"""

from pathlib import Path

import click

from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.publishing import check_files, publish_facts, render_publishing
from lore.publishing.publish_facts import PublishRequest


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every fact of this project.")
@click.option("--file", type=click.Path(path_type=Path), metavar="FILE", help="This file, and not the usual ones.")
@click.option("--remove", is_flag=True, help="Take the facts' lines out. They stay in your memory.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--check", is_flag=True, help="Exit with 1 if the files are damaged, or disagree with a published fact.")
@click.option("--yes", is_flag=True, help="Confirm from a script, which has no terminal.")
@prints_output
def publish(
    ctx: Context,
    ids: tuple[str, ...],
    everything: bool,
    file: Path | None,
    remove: bool,
    dry_run: bool,
    check: bool,
    yes: bool,
) -> CommandOutput:
    """Write facts into files such as AGENTS.md, for your team.

    Use it to give a fact to people who share the repository. It never commits. To get facts to your own other machines,
    use `lore sync`.

    \b
    Examples:
      lore publish 78ad7222
      lore publish --all --dry-run
    """
    if check:
        if ids or everything or file or remove or dry_run:
            raise click.UsageError("--check goes with no id and no other option.")
        found = check_files.check(ctx)
        return CommandOutput(found, render_publishing.check_lines(found), failed=not found.ok)
    if bool(ids) == everything:
        raise click.UsageError("Give either ids or --all. `lore memory show` lists the ids.")
    each_id = [typed for argument in ids for typed in argument.strip(",").split(",")]
    publication = publish_facts.publish(ctx, PublishRequest(each_id, everything, file, remove, dry_run))
    return CommandOutput(publication, render_publishing.publication_lines(publication))
