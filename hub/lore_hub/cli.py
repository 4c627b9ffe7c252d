"""The command `lore-hub`: serving, and managing tokens and accounts."""

import functools
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from lore.errors import BadFile, InvalidValue, LoreError, PersonRequired
from lore_hub import accounts
from lore_hub.database import Database

_UNITS = "BKMGT"


def _open_database(address: str | None, *, create: bool) -> Database:
    if address and address.startswith(("postgres://", "postgresql://")):
        try:
            from lore_hub.postgres import Postgres
        except ImportError:
            hint = 'In lore\'s checkout, install the extra: `pip install ".[postgres]"`.'
            raise InvalidValue("The PostgreSQL driver is not installed.", hint=hint) from None
        return Postgres(address)
    if address and re.match(r"[\w+]+://", address):
        raise InvalidValue("The hub has no driver for that URL.", hint="Give a file's path or a postgresql:// URL.")
    from lore_hub.sqlite import Sqlite

    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    path = Path(os.path.expanduser(address)) if address else data / "lore" / "hub.db"
    if not os.path.exists(path):
        if not create:
            raise BadFile(f"There is no hub database at {path}.", hint="Name it with --db or LORE_HUB_DB.")
        click.echo(f"Making a new database at {path}.", err=True)
    return Sqlite(path)


def _with_database(*, create: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that gives a command --db and --json, and passes it the open, migrated database."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @click.option(
            "--db",
            envvar="LORE_HUB_DB",
            metavar="PATH_OR_URL",
            help="A SQLite file or a postgresql:// URL. [default: LORE_HUB_DB, else ~/.local/share/lore/hub.db]",
        )
        @functools.wraps(function)
        def run(db: str | None, as_json: bool, **options: Any) -> None:
            with closing(_open_database(db, create=create)) as database:
                database.migrate()
                function(database, **options)

        return run

    return decorate


def _print_result(as_object: Mapping[str, object], lines: Sequence[str]) -> None:
    if click.get_current_context().params["as_json"]:
        lines = [json.dumps(as_object)]
    for line in lines:
        click.echo(line)


def _bytes(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.strip().upper())
    if not match:
        raise ValueError("use a size such as 500M or 2G")
    unit = 1024 ** _UNITS.index(match[2] or "B")
    return min(int(float(match[1]) * unit), 2**62)


def _format_size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:.4g}{_UNITS[power]}"


@click.group()
@click.version_option(package_name="lore-curated", message="lore-hub %(version)s")
def hub() -> None:
    """Relay encrypted changes between each account's machines.

    Run a hub if your machines cannot reach each other over ssh or a shared folder. The hub cannot read what it relays.
    Each person connects with `lore sync init`.

    \b
    Examples:
      lore-hub token create me
      lore-hub serve
    """


@hub.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", default=8770, show_default=True, help="0 picks a free one."
)
@click.option(
    "--rate",
    type=click.IntRange(1),
    metavar="N",
    default=200,
    show_default=True,
    help="Requests a second for each account, with bursts of ten times as many.",
)
@_with_database(create=True)
def serve(db: Database, host: str, port: int, rate: int) -> None:
    """Run the hub until it is stopped.

    Machines need a token from `lore-hub token create` to use it. To let two machines sync without a hub, use
    `lore sync serve`.
    """
    from lore.wire import http_server
    from lore_hub import app

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    if not accounts.has_tokens(db):
        click.echo("There is no token yet. Make one with `lore-hub token create NAME`.", err=True)

    def announce(url: str) -> None:
        _print_result({"url": url}, [f"Listening on {url}"])

    with app.cleaning_in_background(db):
        http_server.serve(app.build(db, rate), host, port, announce)


@hub.group()
def token() -> None:
    """Make, list and revoke tokens.

    A token lets a machine sync with one account of this hub. For access to one machine's REST API, use `lore token`.
    """


@token.command()
@click.argument("account")
@click.option("--read-only", is_flag=True, help="It can fetch, but not send or invite.")
@click.option("--label", default="", help="A note for `token list`, such as the machine's name.")
@_with_database(create=True)
def create(db: Database, account: str, read_only: bool, label: str) -> None:
    """Print a new token, once.

    Use it for a person's first machine, where `lore sync init` asks for the token. A new name makes a new account.
    Further machines get their tokens through `lore sync invite`.
    """
    new_token = accounts.create_token(db, account, writable=not read_only, label=label)
    _print_result({"token": new_token, "account": account}, [new_token])


@token.command("list")
@click.argument("account", required=False)
@_with_database()
def list_tokens(db: Database, account: str | None) -> None:
    """List the tokens' ids.

    Use it to find an id for `lore-hub token revoke`. The tokens themselves are not kept.
    """
    tokens = accounts.list_tokens(db, account)
    lines = []
    for row in tokens:
        created = datetime.fromtimestamp(row.created, UTC)
        lines.append(f"{row.id}  {row.account}  {row.access}  {created:%Y-%m-%d %H:%MZ}  {row.label}".rstrip())
    _print_result({"tokens": [row._asdict() for row in tokens]}, lines)


@token.command()
@click.argument("identifier", metavar="ID")
@_with_database()
def revoke(db: Database, identifier: str) -> None:
    """Revoke a token, named by its id or by itself.

    Use it to shut one machine out. The token stops working at once, on every replica. To remove all of an account's
    tokens and data, use `lore-hub account delete`.
    """
    revoked = accounts.revoke_token(db, identifier)
    _print_result({"revoked": revoked}, [f"Revoked {revoked}."])


@hub.group()
def account() -> None:
    """List accounts, set their quotas and delete them.

    An account is one person's machines. To make one, use `lore-hub token create`.
    """


@account.command("list")
@_with_database()
def list_accounts(db: Database) -> None:
    """List the accounts, with what each one stores.

    Use it to see who is near a quota, which `lore-hub account quota` changes.
    """
    rows = accounts.list_accounts(db)
    lines = []
    for row in rows:
        usage = f"{_format_size(row.used)} of {_format_size(row.quota)}"
        key_id = row.kid or "not pinned yet"
        lines.append(f"{row.name}  {row.envelopes:,} envelopes  {usage}  key {key_id}")
    _print_result({"accounts": [row._asdict() for row in rows]}, lines)


@account.command()
@click.argument("name")
@click.argument("size", type=_bytes)
@_with_database()
def quota(db: Database, name: str, size: int) -> None:
    """Set how much an account may store, such as 500M or 2G.

    A new account has 1G. `lore-hub account list` shows how much each one uses.
    """
    accounts.set_quota(db, name, size)
    _print_result({"account": name, "quota": size}, [f"{name} may store {_format_size(size)}."])


@account.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Confirm it.")
@_with_database()
def delete(db: Database, name: str, yes: bool) -> None:
    """Delete an account, with its data and its tokens.

    Its machines keep their memory. To shut out only one machine, use `lore-hub token revoke`.
    """
    if not yes:
        raise PersonRequired("This deletes the account's envelopes and tokens for good.", hint="Add --yes.")
    accounts.delete(db, name)
    _print_result({"deleted": name}, [f"Deleted {name}."])


def main() -> None:
    try:
        sys.exit(hub.main(prog_name="lore-hub", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "lore-hub"
        _print_error("usage", error.format_message(), f"Run `{command} --help`.")
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    except LoreError as error:
        _print_error(error.code, error.message, error.hint)
        sys.exit(1)


def _print_error(code: str, message: str, hint: str) -> None:
    if "--json" in sys.argv:
        click.echo(json.dumps({"error": {"code": code, "message": message, "hint": hint}}))
    else:
        click.echo(f"error ({code}): {message}\n{hint}", err=True)
