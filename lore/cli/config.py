"""lore config"""

import click

from lore.admin import change_settings
from lore.base import settings
from lore.cli.options import Group, TakesText, answering, read_secret
from lore.cli.respond import Answer
from lore.core.context import Context

_name = click.argument(
    "name",
    shell_complete=lambda _ctx, _param, start: [
        each for each in (*settings.SETTINGS, *settings.SECRETS) if each.startswith(start)
    ],
)


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return str(int(value) if isinstance(value, bool) else value)


@click.group(cls=Group)
def config() -> None:
    """Show and change settings. A name can be given as user_cap or as LORE_USER_CAP."""


@config.command()
@answering
def show(ctx: Context) -> Answer:
    """List every setting, and where its value comes from."""
    rows = change_settings.show(ctx)
    shape = {
        row.name: {"value": row.value, "source": row.source, "variable": settings.variable(row.name)} for row in rows
    }
    lines = [
        f"{row.name:<22} {_spelled(row.value)}{'' if row.source == 'default' else f'  ({row.source})'}".rstrip()
        for row in rows
    ]
    return Answer({"root": str(ctx.root), "settings": shape}, [f"{'root':<22} {ctx.root}", *lines])


@config.command()
@_name
@click.option("--yes", is_flag=True, help="Print a key or a token from a script, which has no terminal.")
@answering
def get(ctx: Context, name: str, yes: bool) -> Answer:
    """Print one setting's value."""
    value = change_settings.get(ctx, settings.resolve(name))
    return Answer({"name": settings.resolve(name), "value": value}, [_spelled(value)])


@config.command("set", cls=TakesText)
@_name
@click.argument("value", required=False)
@answering
def set_value(ctx: Context, name: str, value: str | None) -> Answer:
    """Save a setting. Leave out the value of a key or a token to be asked for it, or to pipe it in."""
    name = settings.resolve(name)
    if value is None and name not in settings.SECRETS:
        raise click.UsageError("Missing argument 'VALUE'.")
    remarks = change_settings.change(ctx, name, read_secret(name) if value is None else value)
    return Answer({"status": "applied", "name": name, "remarks": remarks}, [f"Saved {name}."], remarks)


@config.command()
@_name
@answering
def unset(ctx: Context, name: str) -> Answer:
    """Return a setting to its default."""
    name = settings.resolve(name)
    remarks = change_settings.change(ctx, name, None)
    return Answer({"status": "applied", "name": name, "remarks": remarks}, [f"Unset {name}."], remarks)
