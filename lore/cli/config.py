"""lore config"""

import click

from lore.admin import change_settings
from lore.base import settings
from lore.cli.options import DefaultGroup, TextCommand, prints_output, read_secret
from lore.cli.run_command import CommandOutput
from lore.core.context import Context


def _complete_name(_ctx: click.Context, _param: click.Parameter, start: str) -> list[str]:
    return [name for name in (*settings.SETTINGS, *settings.SECRETS) if name.startswith(start)]


_name_argument = click.argument("name", shell_complete=_complete_name)


def _as_text(value: object) -> str:
    """Return a setting's value as one would type it."""
    if isinstance(value, list):
        return ",".join(value)
    if isinstance(value, bool):
        return str(int(value))
    return str(value)


@click.group(cls=DefaultGroup)
def config() -> None:
    """Show and change settings.

    A setting's name can be given as user_cap or as LORE_USER_CAP. These are lore's own settings: to change an agent's
    so that it uses lore, run `lore setup`.
    """


@config.command()
@prints_output
def show(ctx: Context) -> CommandOutput:
    """List every setting, and where its value comes from.

    Use it to find a setting's name. For one value alone, use `lore config get`.
    """
    by_name = {}
    lines = [f"{'root':<22} {ctx.root}"]
    for row in change_settings.list_all(ctx):
        by_name[row.name] = {"value": row.value, "source": row.source, "variable": settings.variable_name(row.name)}
        line = f"{row.name:<22} {_as_text(row.value)}"
        if row.source != "default":
            line += f"  ({row.source})"
        lines.append(line.rstrip())
    return CommandOutput({"root": str(ctx.root), "settings": by_name}, lines)


@config.command()
@_name_argument
@click.option("--yes", is_flag=True, help="Print a key or a token from a script, which has no terminal.")
@prints_output
def get(ctx: Context, name: str, yes: bool) -> CommandOutput:
    """Print one setting's value.

    Use it in a script, or to print a key or a token. To see all settings, use `lore config show`.
    """
    name = settings.resolve_name(name)
    value = change_settings.get(ctx, name)
    return CommandOutput({"name": name, "value": value}, [_as_text(value)])


@config.command("set", cls=TextCommand)
@_name_argument
@click.argument("value", required=False)
@prints_output
def set_value(ctx: Context, name: str, value: str | None) -> CommandOutput:
    """Save a setting.

    Leave out the value of a key or a token to be asked for it, or to pipe it in. To go back to the default, use
    `lore config unset`.

    \b
    Examples:
      lore config set index_retention_days 90
    """
    name = settings.resolve_name(name)
    if value is None:
        if name not in settings.SECRETS:
            raise click.UsageError("Missing argument 'VALUE'.")
        value = read_secret(name)
    remarks = change_settings.change(ctx, name, value)
    return CommandOutput({"status": "applied", "name": name, "remarks": remarks}, [f"Saved {name}."], remarks)


@config.command()
@_name_argument
@prints_output
def unset(ctx: Context, name: str) -> CommandOutput:
    """Return a setting to its default.

    Use it to undo `lore config set`.
    """
    name = settings.resolve_name(name)
    remarks = change_settings.change(ctx, name, None)
    return CommandOutput({"status": "applied", "name": name, "remarks": remarks}, [f"Unset {name}."], remarks)
