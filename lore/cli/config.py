"""lore config"""

import click

from lore.admin import change_settings
from lore.base import settings
from lore.cli.options import Group, TakesText, answering, read_secret
from lore.cli.respond import Answer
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


@click.group(cls=Group)
def config() -> None:
    """Show and change settings. A name can be given as user_cap or as LORE_USER_CAP."""


@config.command()
@answering
def show(ctx: Context) -> Answer:
    """List every setting, and where its value comes from."""
    by_name = {}
    lines = [f"{'root':<22} {ctx.root}"]
    for row in change_settings.show(ctx):
        by_name[row.name] = {"value": row.value, "source": row.source, "variable": settings.variable(row.name)}
        line = f"{row.name:<22} {_as_text(row.value)}"
        if row.source != "default":
            line += f"  ({row.source})"
        lines.append(line.rstrip())
    return Answer({"root": str(ctx.root), "settings": by_name}, lines)


@config.command()
@_name_argument
@click.option("--yes", is_flag=True, help="Print a key or a token from a script, which has no terminal.")
@answering
def get(ctx: Context, name: str, yes: bool) -> Answer:
    """Print one setting's value."""
    name = settings.resolve(name)
    value = change_settings.get(ctx, name)
    return Answer({"name": name, "value": value}, [_as_text(value)])


@config.command("set", cls=TakesText)
@_name_argument
@click.argument("value", required=False)
@answering
def set_value(ctx: Context, name: str, value: str | None) -> Answer:
    """Save a setting. Leave out the value of a key or a token to be asked for it, or to pipe it in."""
    name = settings.resolve(name)
    if value is None:
        if name not in settings.SECRETS:
            raise click.UsageError("Missing argument 'VALUE'.")
        value = read_secret(name)
    remarks = change_settings.change(ctx, name, value)
    return Answer({"status": "applied", "name": name, "remarks": remarks}, [f"Saved {name}."], remarks)


@config.command()
@_name_argument
@answering
def unset(ctx: Context, name: str) -> Answer:
    """Return a setting to its default."""
    name = settings.resolve(name)
    remarks = change_settings.change(ctx, name, None)
    return Answer({"status": "applied", "name": name, "remarks": remarks}, [f"Unset {name}."], remarks)
