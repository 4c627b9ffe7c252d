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
from lore.core.gate import Action, Actor, Role, ScopeGrant
from lore.core.scope import AGENT, MACHINE, PROJECT, USER, Scope
from lore.core.store import checkouts
from lore.errors import BadFile, InvalidValue, MatchNotFound, Unauthorized

FILE = "keys/api-tokens.json"
PREFIX = "lore_api_"
ALL = "all"  # in place of a scope
_LOCK_TIMEOUT = 30  # seconds
TokenRole = Literal["read", "propose", "review"]


class ApiToken(Struct, frozen=True):
    name: str
    role: TokenRole
    scopes: list[str]
    created: int
    digest: str


def load_all(root: Path) -> list[ApiToken]:
    """Return the saved tokens."""
    path = root / FILE
    try:
        return msgspec.json.decode(files.read_text(path) or "[]", type=list[ApiToken])
    except msgspec.DecodeError as error:
        hint = "Delete it, and create the tokens again."
        raise BadFile(f"{path} is damaged: {error}.", hint=hint) from None


def generate(name: str, role: TokenRole, scopes: list[str], now: int) -> tuple[ApiToken, str]:
    """Return a new token and its secret, without saving it."""
    secret = PREFIX + secrets.token_hex(32)
    return ApiToken(name, role, scopes, now, _digest(secret)), secret


def create(ctx: Context, name: str, role: TokenRole, scopes: Sequence[str]) -> tuple[ApiToken, str]:
    """Save a new token, and return it with its secret. Each of `scopes` can be several, with commas.

    An agent gets its own scope, and only those others that are named. A reviewer gets all, unless some are named.
    """
    action = Action.OVERRULE if role == "review" else Action.CONFIGURE
    gate.require(ctx.actor, action, f"create a {role} token")
    own_scope = gate.parse_agent_name(name)
    granted = []
    for scope_list in scopes:
        granted += [_resolve_scope(ctx, word.strip()) for word in scope_list.split(",")]
    if role != "review":
        granted.insert(0, own_scope)
    elif not granted:
        granted = [ALL]
    token, secret = generate(name, role, list(dict.fromkeys(granted)), ctx.clock())
    with _editing_tokens(ctx) as tokens:
        if any(other.name == name for other in tokens):
            hint = f"Run `lore token revoke {name}` first."
            raise InvalidValue(f"There is a token named {name}.", hint=hint)
        tokens.append(token)
    return token, secret


def revoke(ctx: Context, name: str) -> None:
    gate.require(ctx.actor, Action.CONFIGURE, "revoke a token")
    with _editing_tokens(ctx) as tokens:
        if all(token.name != name for token in tokens):
            hint = "`lore token list` shows them."
            raise MatchNotFound(f"No token is named '{excerpt(name)}'.", hint=hint)
        tokens[:] = [token for token in tokens if token.name != name]


def identify(root: Path, secret: str, temporary: Sequence[ApiToken] = ()) -> ApiToken:
    """Return the token that has this secret. `temporary` tokens are those of one run of a server.

    The file is read each time, so that a revocation holds at once.
    """
    digest = _digest(secret)
    for token in (*temporary, *load_all(root)):
        if token.digest == digest:
            return token
    hint = "Send `Authorization: Bearer TOKEN`, with one from `lore token create`."
    if not secret:
        raise Unauthorized("There is no token.", hint=hint)
    raise Unauthorized("That token is unknown, or was revoked.", hint=hint)


def actor_for(ctx: Context, token: ApiToken, via: str) -> Actor:
    """Return who calls with this token. A review token stands for the person who made it.

    A project stays granted when its checkout gets a new id.
    """
    scopes = set(token.scopes)
    with ctx.store.read_only_db() as db:
        if db:
            for project in _granted_projects(token):
                scopes.update(map(Scope.of_project, checkouts.aliases(db, project)))
    grant = ScopeGrant(None if ALL in scopes else frozenset(scopes), writes=token.role != "read")
    own_scope = Scope.of_agent(token.name)
    if own_scope not in scopes:
        own_scope = ""
    role: Role = "person" if token.role == "review" else "agent"
    return Actor(role, via, token.name, own_scope=own_scope, grant=grant)


def context_for(base: Context, token: ApiToken, via: str, project: str = "") -> Context:
    """Return the context of a call with this token, given the server's own.

    It is in `project`. By default that is the server's, or the token's first if the server's is not granted.
    """
    servers_project = project_id.locate_cached(base.root, base.cwd, base.env).project
    granted = _granted_projects(token)
    with base.at(base.cwd) as ctx:
        id_may_have_changed = any(name.startswith(("path:", "commit:")) for name in granted)
        if servers_project not in granted and id_may_have_changed:
            ctx.store.journal(create=False)  # which notes a new id
        actor = actor_for(ctx, token, via)
        if project:
            actor.grant.require(Scope.of_project(project))
            if project != servers_project and actor.grant.scopes is None:
                _require_known_project(ctx, project)
    if not project:
        project = servers_project
        if granted and not actor.grant.includes(Scope.of_project(servers_project)):
            project = granted[0]
    if project == servers_project:
        return base.at(base.cwd, actor=actor)
    return base.at(base.root, actor=actor, project=project)


def _require_known_project(ctx: Context, project: str) -> None:
    if not manage_projects.exists(ctx, project):
        hint = "`lore project list` shows them."
        raise MatchNotFound(f"No project has the id '{excerpt(project)}'.", hint=hint)


def _granted_projects(token: ApiToken) -> list[str]:
    return [scope.project for scope in map(Scope, token.scopes) if scope.project]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _resolve_scope(ctx: Context, name: str) -> str:
    """Return the scope that a person means by `name`, or ALL."""
    if name == ALL:
        return name
    scope = Scope(name)
    is_named_agent = scope.kind == AGENT and name != AGENT
    if name in (USER, PROJECT, MACHINE) or is_named_agent:
        return ctx.scopes.resolve_group(name).scopes[0]
    if scope.kind == PROJECT:
        return Scope.of_project(manage_projects.resolve(ctx, scope.name, allow_unknown=True))
    hint = "Use user, project, project:NAME, machine, agent:NAME or all."
    raise InvalidValue(f"'{excerpt(name)}' is not a scope.", hint=hint)


@contextmanager
def _editing_tokens(ctx: Context) -> Iterator[list[ApiToken]]:
    """Yield the tokens under a lock, and save the list as the block leaves it."""
    files.make_folder(ctx.root)
    with filelock.FileLock(ctx.root / "tokens.lock", timeout=_LOCK_TIMEOUT, mode=0o600):
        tokens = load_all(ctx.root)
        yield tokens
        files.write(ctx.root / FILE, [msgspec.json.format(msgspec.json.encode(tokens)), b"\n"])
