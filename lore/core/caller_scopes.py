"""The scopes that a caller reads and writes, narrowed to what its token is granted."""

from functools import cached_property

from lore.base import project_id
from lore.base.text import visible
from lore.core import gate
from lore.core.caller import Caller
from lore.core.caps_and_overflow import CapGroup, Location, cost_against_cap
from lore.core.gate import AGENT, WITHHELD
from lore.core.model import op_classes
from lore.core.open_store import OpenStore
from lore.core.scope import MACHINE, PROJECT
from lore.core.store import checkouts, facts_in_force
from lore.errors import InvalidValue


class CallerScopes:
    def __init__(self, caller: Caller, store: OpenStore, chosen_project: str) -> None:
        self._caller = caller
        self._store = store
        self.chosen_project = chosen_project  # takes the place of the one that the caller's folder is in

    @cached_property
    def location(self) -> Location:
        """The caller's project and host."""
        settings = self._caller.settings
        return Location(self._project(), settings["machine_id"] or project_id.host_id(), settings.caps)

    def _project(self) -> str:
        if self.chosen_project:
            return self.chosen_project
        checkout = self._caller.checkout
        if checkout.problem:
            return checkouts.project_at(self._store.db(), visible(str(checkout.folder))) or checkout.project
        return checkout.project

    def cap_groups(self) -> dict[str, CapGroup]:
        """Those that the caller reads here, with those of agents under their scopes."""
        found = facts_in_force.cap_groups(self._store.db(), self.location)
        found |= {scope: facts_in_force.agent_group(scope, self.location.caps) for scope in self._agent_scopes()}
        return {name: self._granted(space) for name, space in found.items()}

    def groups_with_cap(self) -> list[CapGroup]:
        return [each for each in self.cap_groups().values() if each.cap is not None]

    def resolve_group(self, name: str = "") -> CapGroup:
        """As a caller names it. By default the project's, or the caller's own if that is not granted."""
        spaces = self.cap_groups()
        name = name or ("project" if self._caller.actor.grant.includes(spaces["project"].scopes[0]) else "agent")
        if name == "agent" and not self._caller.actor.own_scope:
            raise InvalidValue("This caller has no scope of its own.", hint="Name one, such as agent:planner.")
        name = self._caller.actor.own_scope if name == "agent" else name
        space = spaces.get(name) or facts_in_force.agent_group(
            gate.parse_agent_name(name.removeprefix(AGENT)), self.location.caps
        )
        self._caller.actor.grant.require(space.scopes[0])
        return space

    def other_agent_groups(self) -> list[CapGroup]:
        """Those that are not read here, but that the caller may look into."""
        rows = facts_in_force.agent_scopes(self._store.db())
        known = (each for each in rows if each not in self._agent_scopes() and self._caller.actor.grant.includes(each))
        return [facts_in_force.agent_group(each, self.location.caps) for each in known]

    def _agent_scopes(self) -> list[str]:
        granted = sorted(each for each in self._caller.actor.grant.scopes or () if each.startswith(AGENT))
        return list(dict.fromkeys(filter(None, [self._caller.actor.own_scope, *granted])))

    def _granted(self, space: CapGroup) -> CapGroup:
        first, admits = space.scopes[0], self._caller.actor.grant.includes
        scopes, cap = list(filter(admits, space.scopes)) if admits(first) else [WITHHELD + first], space.cap
        if cap and admits(first) and (hidden := [each for each in space.scopes if not admits(each)]):
            rows = facts_in_force.ranked(
                self._store.db(), CapGroup(space.name, space.cls, hidden, cap), self._caller.clock()
            )
            cap -= sum(
                cost_against_cap(row[0]) for row, fits in rows if fits
            )  # a linked project takes its room all the same
        return CapGroup(space.name, space.cls, scopes, cap)

    def belief_scopes(self) -> list[str]:
        """Those that are read here. New beliefs about the project go to the first."""
        spaces = self.cap_groups()
        return [*spaces["project"].scopes, *spaces["user"].scopes, *self._agent_scopes()]

    def group_holding(self, cls: str, scope: str) -> CapGroup:
        """The space that holds a scope: the one in force here if it does, else the one that it has where it is."""
        for space in self.cap_groups().values():
            if space.cls == cls and scope in space.scopes:
                return space
        if scope.startswith(AGENT):
            return facts_in_force.agent_group(scope, self.location.caps)
        kind, _, name = scope.partition(":")
        there = facts_in_force.cap_groups(self._store.db(), Location(name, name, self.location.caps))
        return self._granted(there[_group_key_elsewhere(cls, kind)])


def _group_key_elsewhere(cls: str, scope_kind: str) -> str:
    """Return the key of the cap group for a scope that is not read here. An unknown class counts as memory."""
    if cls not in op_classes.REVIEWED:
        cls = op_classes.MEMORY
    if scope_kind == MACHINE and op_classes.group_key(cls, MACHINE):
        return op_classes.group_key(cls, MACHINE)
    return op_classes.group_key(cls, PROJECT) or op_classes.BY_NAME[cls].groups[0].key
