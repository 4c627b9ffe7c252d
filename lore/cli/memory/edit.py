"""lore memory edit"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from lore.base import files
from lore.base.secrets.scrub import scrub
from lore.base.text import clean, pluralize
from lore.cli import output
from lore.cli.fact_options import SCOPE_CHOICE
from lore.cli.fact_output import write_output
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core.context import Context
from lore.errors import InvalidValue, LoreError
from lore.memory.edit_scope import ChangedMeanwhile, ScopeEdit

_NOT_EDITED = "If your editor is still open, have it wait next time, as with EDITOR='code --wait'."


@click.command()
@click.option("--scope", type=SCOPE_CHOICE, default="project", show_default=True, help="The scope to edit.")
@prints_output
def edit(ctx: Context, scope: str) -> CommandOutput:
    """Edit all the facts of a scope in your editor.

    Reword, delete and add lines, then save and quit. One `lore memory undo` takes all of it back. The editor is
    $VISUAL or $EDITOR. To change a fact's labels, paths or guards, use `lore memory replace`.

    \b
    Examples:
      lore memory edit
      lore memory edit --scope user
    """
    scope_edit = ScopeEdit(ctx, scope)
    # A private folder also holds the editor's own backups, and a file that it saves with another mode.
    path = Path(tempfile.mkdtemp(prefix="lore-"), "memory.txt")
    path.write_text(scope_edit.text, encoding="utf-8")
    unedited = path.read_bytes()
    try:
        result = _edit_until_applied(scope_edit, path)
    except BaseException:
        _keep_what_was_typed(path, unedited)
        raise
    shutil.rmtree(path.parent, ignore_errors=True)
    return result


def _keep_what_was_typed(path: Path, unedited: bytes) -> None:
    """After a failed edit, keep the file if it was changed, and any recovery file of the editor's."""
    if path.exists() and path.read_bytes() != unedited:
        _scrub_file(path)
        output.print_remark(f"Nothing was changed. What you typed is kept in {path}")
    elif any(other != path for other in path.parent.glob("*")):
        output.print_remark(f"Nothing was changed. Your editor's recovery files are kept in {path.parent}")
    else:
        shutil.rmtree(path.parent, ignore_errors=True)


def _scrub_file(path: Path) -> None:
    """Take the secrets out of a file that is left behind, where `lore erase` would not find them."""
    with suppress(LoreError):  # a file that cannot be read as text stays as it is
        text = files.read_text(path, legacy=True) or ""
        scrubbed = scrub(text)
        if scrubbed != text:
            path.write_bytes(scrubbed.encode())
            output.print_remark("A secret in the file was replaced with [REDACTED].")


def _edit_until_applied(scope_edit: ScopeEdit, path: Path) -> CommandOutput:
    """Open the editor, and again on the same file for as long as there is a fault that the person wants to mend."""
    while True:
        _open_editor(path)
        try:
            return _apply(scope_edit, path)
        except LoreError as error:
            if isinstance(error, ChangedMeanwhile):
                path.write_text(error.merged_text, encoding="utf-8")
            if not _can_ask():
                raise
            output.print_remark(str(error))
            click.confirm("Edit the file again?", default=True, abort=True, err=True)


def _open_editor(path: Path) -> None:
    hint = "Set VISUAL or EDITOR to your editor."
    try:
        click.edit(filename=str(path))
    except click.ClickException as error:
        raise InvalidValue(f"{error.message}.", hint=hint) from None
    except ValueError as error:  # a quote that is not closed
        raise InvalidValue(f"The editor's command cannot be read: {error}.", hint=hint) from None


def _apply(scope_edit: ScopeEdit, path: Path) -> CommandOutput:
    text = files.read_text(path, legacy=True) or ""
    if not clean(text):
        return write_output()._replace(remarks=["The file was empty, which cancels the edit."])
    if text.splitlines() == scope_edit.text.splitlines():
        return write_output()._replace(remarks=[_NOT_EDITED])
    difference = scope_edit.difference(text)
    if difference.removed and not difference.entries:
        _confirm_removing_all(len(difference.removed))
    results = [result for result in scope_edit.apply(text) if result.status == "applied"]
    if not results:
        return write_output()
    return write_output(*results)._replace(remarks=["`lore memory undo` takes all of this back."])


def _confirm_removing_all(count: int) -> None:
    question = f"The file has no facts left. Remove {pluralize(count, 'fact')}?"
    if not _can_ask() or not click.confirm(question, err=True):
        raise InvalidValue("The file has no facts left.", hint="Keep a line, or use `lore memory remove`.")


def _can_ask() -> bool:
    return has_terminal() and not wants_json()
