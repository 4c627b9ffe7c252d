"""lore token"""

from typing import get_args

import click
from msgspec import UNSET, Struct, UnsetType

from lore.admin import api_tokens
from lore.admin.api_tokens import ApiToken, TokenRole
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.model.conversations import timestamp


class TokenJson(Struct, kw_only=True):
    """Who may use `lore serve`, and for what. Only `lore token create` gives the secret, as `token`."""

    name: str
    role: str
    scopes: list[str]
    created: str
    token: str | UnsetType = UNSET


def _token_json(stored: ApiToken, secret: str | UnsetType = UNSET) -> TokenJson:
    created = timestamp(stored.created)
    return TokenJson(name=stored.name, role=stored.role, scopes=stored.scopes, created=created, token=secret)


@click.group(cls=DefaultGroup)
def token() -> None:
    """Say which programs may use lore over HTTP, and for what.

    A program needs a token to call `lore serve` or `lore mcp --http`. The agents that `lore setup` connects need none.
    For a sync hub's token, use `lore sync login`.
    """


@token.command("list")
@prints_output
def list_tokens(ctx: Context) -> CommandOutput:
    """List the tokens, without their secrets.

    Use it to see who has access, and to find a name for `lore token revoke`.
    """
    tokens = api_tokens.load_all(ctx.root)
    lines = [f"{stored.name}  {stored.role}  {', '.join(stored.scopes)}" for stored in tokens]
    shape = {"tokens": [_token_json(stored) for stored in tokens]}
    return CommandOutput(shape, lines or ["There are none. `lore token create` makes one."])


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(get_args(TokenRole), case_sensitive=False),
    default="propose",
    show_default=True,
    help="What its holder may do.",
)
@click.option(
    "--scope", "scopes", multiple=True, help="user, project, project:NAME, machine, agent:NAME or all; repeat for more."
)
@click.option("--yes", is_flag=True, help="Confirm a review token from a script.")
@prints_output
def create(ctx: Context, name: str, role: TokenRole, scopes: tuple[str, ...], yes: bool) -> CommandOutput:
    """Make a token, and print it this once.

    Make one for each program that calls `lore serve`. A read or propose token gets the scope agent:NAME, and those that
    you name. A review token can approve, as you.

    \b
    Examples:
      lore token create support-bot --role read --scope project
    """
    created, secret = api_tokens.create(ctx, name, role, scopes)
    remark = f"It can {role} in {', '.join(created.scopes)}."
    if not scopes and role != "review":
        remark += " With --scope project --scope user, it would share your memory."
    return CommandOutput(_token_json(created, secret), [secret], [remark])


@token.command()
@click.argument("name")
@prints_output
def revoke(ctx: Context, name: str) -> CommandOutput:
    """End a token at once.

    Use it when a token has leaked, or its program is gone. What is in its scope stays. `lore token list` gives the
    names.
    """
    api_tokens.revoke(ctx, name)
    return CommandOutput({"status": "applied", "name": name}, [f"Revoked {name}."])
