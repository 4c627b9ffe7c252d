"""lore token"""

from typing import get_args

import click
from msgspec import UNSET, Struct, UnsetType

from lore.admin import api_tokens
from lore.admin.api_tokens import Role, Token
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.model.conversations import timestamp


class TokenJson(Struct, kw_only=True):
    """Who may use `lore serve`, and for what. Only `lore token create` gives the secret, as `token`."""

    name: str
    role: str
    scopes: list[str]
    created: str
    token: str | UnsetType = UNSET


def _token_json(stored: Token, secret: str | UnsetType = UNSET) -> TokenJson:
    created = timestamp(stored.created)
    return TokenJson(name=stored.name, role=stored.role, scopes=stored.scopes, created=created, token=secret)


@click.group(cls=Group)
def token() -> None:
    """Say who may use `lore serve`, and for what."""


@token.command("list")
@answering
def list_tokens(ctx: Context) -> Answer:
    """List the tokens, without their secrets."""
    tokens = api_tokens.every(ctx.root)
    lines = [f"{stored.name}  {stored.role}  {', '.join(stored.scopes)}" for stored in tokens]
    shape = {"tokens": [_token_json(stored) for stored in tokens]}
    return Answer(shape, lines or ["There are none. `lore token create` makes one."])


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(get_args(Role), case_sensitive=False), default="propose", show_default=True)
@click.option(
    "--scope", "scopes", multiple=True, help="user, project, project:NAME, machine, agent:NAME or all; repeat for more."
)
@click.option("--yes", is_flag=True, help="Confirm a review token from a script.")
@answering
def create(ctx: Context, name: str, role: Role, scopes: tuple[str, ...], yes: bool) -> Answer:
    """Make a token, and print it this once.

    A read or propose token gets the scope agent:NAME, and those that you name. A review token can approve, as you.
    """
    created, secret = api_tokens.create(ctx, name, role, scopes)
    remark = f"It can {role} in {', '.join(created.scopes)}."
    if not scopes and role != "review":
        remark += " With --scope project --scope user, it would share your memory."
    return Answer(_token_json(created, secret), [secret], [remark])


@token.command()
@click.argument("name")
@answering
def revoke(ctx: Context, name: str) -> Answer:
    """End a token at once. What is in its scope stays."""
    api_tokens.revoke(ctx, name)
    return Answer({"status": "applied", "name": name}, [f"Revoked {name}."])
