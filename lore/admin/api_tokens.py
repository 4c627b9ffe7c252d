"""The tokens of `lore serve` and `lore mcp --http`. Only a hash of each is kept, and none syncs."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import filelock
import msgspec
from msgspec import Struct

from lore.admin import manage_projects
from lore.base import files, project_id
from lore.base.text import excerpt
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import AGENT, Action, Actor, ScopeGrant
from lore.core.store import checkouts
from lore.errors import BadFile, InvalidValue, MatchNotFound, Unauthorized

FILE = "keys/api-tokens.json"
PREFIX = "lore_api_"
ALL = "all"
TokenRole = Literal["read", "propose", "review"]


class ApiToken(Struct, frozen=True):
    name: str
    role: TokenRole
    scopes: list[str]
    created: int
    digest: str


def load_all(root: Path) -> list[ApiToken]:
    try:
        return msgspec.json.decode(files.read_text(root / FILE) or "[]", type=list[ApiToken])
    except msgspec.DecodeError as error:
        raise BadFile(f"{root / FILE} is damaged: {error}.", hint="Delete it, and create the tokens again.") from None


def generate(name: str, role: TokenRole, scopes: list[str], now: int) -> tuple[ApiToken, str]:
    secret = PREFIX + secrets.token_hex(32)
    return ApiToken(name, role, scopes, now, _digest(secret)), secret


def create(ctx: Context, name: str, role: TokenRole, scopes: Sequence[str]) -> tuple[ApiToken, str]:
    """An agent gets its own scope, and only those others that are named. A reviewer gets all, unless some are."""
    gate.require(ctx.actor, Action.OVERRULE if role == "review" else Action.CONFIGURE, f"create a {role} token")
    own, named = (
        gate.parse_agent_name(name),
        [_scope(ctx, each.strip()) for group in scopes for each in group.split(",")],
    )
    token, secret = generate(
        name, role, list(dict.fromkeys(named or [ALL] if role == "review" else [own, *named])), ctx.clock()
    )
    with _changing(ctx) as known:
        if any(each.name == name for each in known):
            raise InvalidValue(f"There is a token named {name}.", hint=f"Run `lore token revoke {name}` first.")
        known.append(token)
    return token, secret


def revoke(ctx: Context, name: str) -> None:
    gate.require(ctx.actor, Action.CONFIGURE, "revoke a token")
    with _changing(ctx) as known:
        if all(each.name != name for each in known):
            raise MatchNotFound(f"No token is named '{excerpt(name)}'.", hint="`lore token list` shows them.")
        known[:] = [each for each in known if each.name != name]


def identify(root: Path, secret: str, temporary: Sequence[ApiToken] = ()) -> ApiToken:
    """Read afresh each time, so that a revocation holds at once. `passing` are those of one run of a server."""
    digest = _digest(secret)
    if not (found := next((each for each in (*temporary, *load_all(root)) if each.digest == digest), None)):
        hint = "Send `Authorization: Bearer TOKEN`, with one from `lore token create`."
        raise Unauthorized("That token is unknown, or was revoked." if secret else "There is no token.", hint=hint)
    return found


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _scope(ctx: Context, name: str) -> str:
    if name.startswith("project:"):
        return f"project:{manage_projects.resolve(ctx, name.removeprefix('project:'), allow_unknown=True)}"
    if name in ("user", "project", "machine") or name.startswith(AGENT):
        return ctx.scopes.resolve_group(name).scopes[0]
    if name != ALL:
        hint = "Use user, project, project:NAME, machine, agent:NAME or all."
        raise InvalidValue(f"'{excerpt(name)}' is not a scope.", hint=hint)
    return name


@contextmanager
def _changing(ctx: Context) -> Iterator[list[ApiToken]]:
    files.make_folder(ctx.root)
    with filelock.FileLock(ctx.root / "tokens.lock", timeout=30, mode=0o600):
        yield (known := load_all(ctx.root))
        files.write(ctx.root / FILE, [msgspec.json.format(msgspec.json.encode(known)), b"\n"])


def actor_for(ctx: Context, token: ApiToken, via: str) -> Actor:
    """A review token stands for the person who made it. A project stays granted when its checkout gets a new id."""
    scopes = set(token.scopes)
    with ctx.store.read_only_db() as db:
        for each in (each.removeprefix("project:") for each in token.scopes if each.startswith("project:")):
            scopes.update(f"project:{alias}" for alias in (checkouts.aliases(db, each) if db else ()))
    grant = ScopeGrant(None if ALL in scopes else frozenset(scopes), writes=token.role != "read")
    own = AGENT + token.name if AGENT + token.name in scopes else ""
    return Actor("person" if token.role == "review" else "agent", via, token.name, own_scope=own, grant=grant)


def context_for(base: Context, token: ApiToken, via: str, project: str = "") -> Context:
    """In the project that is asked for; or else the server's, or the token's first if that one is not granted."""
    here = project_id.locate_cached(base.root, base.cwd, base.env).project
    granted = [each.removeprefix("project:") for each in token.scopes if each.startswith("project:")]
    with base.at(base.cwd) as ctx:
        if here not in granted and any(each.startswith(("path:", "commit:")) for each in granted):
            ctx.store.journal(create=False)  # which notes a new id
        caller = actor_for(ctx, token, via)
        if project:
            caller.grant.require(f"project:{project}")
        if project not in ("", here) and caller.grant.scopes is None and not manage_projects.exists(ctx, project):
            raise MatchNotFound(f"No project has the id '{excerpt(project)}'.", hint="`lore project list` shows them.")
    project = project or (here if caller.grant.includes(f"project:{here}") else [*granted, here][0])
    return base.at(base.cwd, actor=caller) if project == here else base.at(base.root, actor=caller, project=project)
