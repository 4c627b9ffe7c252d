"""The write gate: who may do what. The surface establishes the actor; a request never does."""

import re
from enum import Enum, auto
from typing import Literal, NamedTuple

from lore.core.scope import WITHHELD, Scope
from lore.errors import Forbidden, InvalidName, LoreError, PersonRequired

AGENT = Scope.of_agent("")
HOW_TO_REVIEW = (
    "The user can run `lore approve` in their own terminal, or type `lore approve ID` or `lore reject ID` "
    "as a whole prompt in an interactive session."
)
ASK_THE_USER = "The user can run this command in their own terminal."
NO_PROJECT = "unknown"  # the project of a call whose client names none
Role = Literal["person", "script", "agent", "job"]


class ScopeGrant(NamedTuple):
    """What a token may reach."""

    scopes: frozenset[str] | None = None  # None for all
    writes: bool = True

    def includes(self, scope: str) -> bool:
        return self.scopes is None or scope in self.scopes

    def require(self, scope: str, *, writing: bool = False) -> None:
        if writing and not self.writes:
            raise Forbidden("This token can only read.")
        if not self.includes(scope):
            if Scope(scope).is_of_kind(WITHHELD):
                scope = Scope(scope).name
            raise Forbidden(f"This token is not granted {scope}.")


class Actor(NamedTuple):
    """Who is calling, and through which surface."""

    role: Role
    via: str  # the surface: cli, prompt, mcp, hook, python, rest, web or tui
    engine: str = ""
    session: str = ""
    confirmed: bool = False  # a script passed --yes
    advisory: bool = False  # an agent's shell where write_gate is advisory
    own_scope: str = ""  # its own scope, agent:<name>, if it has one
    grant: ScopeGrant = ScopeGrant()
    waived: bool = False  # counts as a person only because write_gate is off


class Action(Enum):
    """What a caller wants to do, as far as the gate tells such things apart."""

    WRITE = auto()
    REVIEW = auto()
    # Erase, forget, restore, rotate and the like: as a review, but with nothing staged to decide on.
    OVERRULE = auto()
    CONFIGURE = auto()  # anything that could get around review: settings, keys, links between projects
    REVEAL = auto()  # print a key or a token
    LOOSEN = auto()  # save a write_gate other than on
    RUN = auto()  # start an experiment, which runs text that nobody has approved
    CARRY = auto()  # keep a checkout's memory when its first commit or first remote renames it


class Permission(Enum):
    """What the gate does with a role's action."""

    APPLY = auto()
    STAGE = auto()
    CONFIRM = auto()
    REFUSE = auto()


_APPLY, _STAGE, _CONFIRM, _REFUSE = Permission
_RULES: dict[Action, dict[Role, Permission]] = {
    Action.WRITE: {"person": _APPLY, "script": _STAGE, "agent": _STAGE, "job": _STAGE},
    Action.REVIEW: {"person": _APPLY, "script": _CONFIRM, "agent": _REFUSE, "job": _REFUSE},
    Action.OVERRULE: {"person": _APPLY, "script": _CONFIRM, "agent": _REFUSE, "job": _REFUSE},
    Action.CONFIGURE: {"person": _APPLY, "script": _APPLY, "agent": _REFUSE, "job": _REFUSE},
    Action.REVEAL: {"person": _APPLY, "script": _CONFIRM, "agent": _REFUSE, "job": _REFUSE},
    Action.LOOSEN: {"person": _APPLY, "script": _REFUSE, "agent": _REFUSE, "job": _REFUSE},
    Action.RUN: {"person": _APPLY, "script": _REFUSE, "agent": _REFUSE, "job": _REFUSE},
    Action.CARRY: {"person": _APPLY, "script": _APPLY, "agent": _APPLY, "job": _APPLY},
}


def allows(actor: Actor, action: Action) -> bool:
    """Return whether the actor may do that at once, with no review."""
    if action is Action.LOOSEN and actor.waived:
        return False
    if action is Action.WRITE and actor.advisory:
        return True
    permission = _RULES[action][actor.role]
    if permission is Permission.CONFIRM:
        return actor.confirmed
    return permission is Permission.APPLY


def require(actor: Actor, action: Action, what: str) -> None:
    """Raise unless the actor may do that. `what` completes "Only a person can ..."."""
    if allows(actor, action):
        return
    # No hint names --yes: an agent that lore does not recognise counts as a script, and would simply add it.
    is_agents_review = action is Action.REVIEW and is_agent_or_job(actor)
    hint = HOW_TO_REVIEW if is_agents_review else ASK_THE_USER
    raise PersonRequired(f"Only a person can {what}.", hint=hint)


def is_agent_or_job(actor: Actor) -> bool:
    """Return whether what this caller reads may end up in front of a model."""
    return actor.role in ("agent", "job")


def parse_agent_name(name: str) -> str:
    """Return the scope of the agent with that name, or raise if no agent can have it."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name):
        hint = "Use up to 64 lower-case letters, digits, dots, hyphens and underscores, such as `planner`."
        raise InvalidName(f"{name[:80]!r} cannot be an agent's name.", hint=hint)
    return Scope.of_agent(name)


class GrantWithoutProject(ScopeGrant):
    """A grant of everything but the project that is not known. Whatever needs that one raises `problem`."""

    problem: LoreError

    def require(self, scope: str, *, writing: bool = False) -> None:
        if scope == Scope.of_project(NO_PROJECT):
            raise self.problem


def missing_project(actor: Actor) -> LoreError | None:
    """Return the error that says why a call has no project, if it has none."""
    grant = actor.grant
    if isinstance(grant, GrantWithoutProject):
        return grant.problem
    return None
