"""The scopes that a caller reads and writes, narrowed to what its token is granted."""

from collections.abc import Sequence
from functools import cached_property

from lore.base import project_id
from lore.base.text import visible
from lore.core import gate
from lore.core.caller import Caller
from lore.core.caps_and_overflow import CapGroup, Location, cost_against_cap
from lore.core.model import op_classes
from lore.core.open_store import OpenStore
from lore.core.scope import AGENT, MACHINE, PROJECT, Scope
from lore.core.store import checkouts, facts_in_force
from lore.errors import InvalidValue


class CallerScopes:
    """The scopes and cap groups of one caller."""

    def __init__(self, caller: Caller, store: OpenStore, chosen_project: str) -> None:
        self._caller = caller
        self._store = store
        self.chosen_project = chosen_project  # takes the place of the one that the caller's folder is in

    @cached_property
    def location(self) -> Location:
        """The caller's project and host."""
        settings = self._caller.settings
        project = self._project()
        host = settings["machine_id"] or project_id.host_id()
        return Location(project, host, settings.caps)

    def _project(self) -> str:
        if self.chosen_project:
            return self.chosen_project
        checkout = self._caller.checkout
        if checkout.problem:
            folder = visible(str(checkout.folder))
            return checkouts.project_at(self._store.db(), folder) or checkout.project
        return checkout.project

    def _is_granted(self, scope: str) -> bool:
        return self._caller.actor.grant.includes(scope)

    def _agent_group(self, scope: str) -> CapGroup:
        return facts_in_force.agent_group(scope, self.location.caps)

    def cap_groups(self) -> dict[str, CapGroup]:
        """Return the cap groups that the caller reads here. An agent's has its scope as its key."""
        groups = facts_in_force.cap_groups(self._store.db(), self.location)
        for scope in self._agent_scopes():
            groups[scope] = self._agent_group(scope)
        return {key: self._narrow_to_grant(group) for key, group in groups.items()}

    def groups_with_cap(self) -> list[CapGroup]:
        return [group for group in self.cap_groups().values() if group.cap is not None]

    def resolve_group(self, name: str = "") -> CapGroup:
        """Return the cap group that a caller means by `name`.

        The default is the project's, or the caller's own if the project is not granted.
        """
        groups = self.cap_groups()
        if not name:
            name = PROJECT if self._is_granted(groups[PROJECT].scopes[0]) else AGENT
        if name == AGENT:
            name = self._caller.actor.own_scope
            if not name:
                hint = "Name one, such as agent:planner."
                raise InvalidValue("This caller has no scope of its own.", hint=hint)
        group = groups.get(name)
        if group is None:
            if Scope(name).is_of_kind(AGENT):
                name = Scope(name).name
            group = self._agent_group(gate.parse_agent_name(name))
        self._caller.actor.grant.require(group.scopes[0])
        return group

    def group_for(self, group: CapGroup, paths: Sequence[str] | None) -> CapGroup:
        """Return the group of the same scopes that takes a fact with these globs, or one with none."""
        if group.cls not in op_classes.MEMORY_CLASSES or Scope(group.scopes[0]).is_of_kind(AGENT):
            return group
        cls = op_classes.PATH_FACTS if any(paths or ()) else op_classes.MEMORY
        if cls == group.cls:
            return group
        return CapGroup(group.name, cls, group.scopes, self.group_holding(cls, group.scopes[0]).cap)

    def other_agent_groups(self) -> list[CapGroup]:
        """Return the agents' groups that are not read here, but that the caller may look into."""
        read_here = self._agent_scopes()
        return [
            self._agent_group(scope)
            for scope in facts_in_force.agent_scopes(self._store.db())
            if scope not in read_here and self._is_granted(scope)
        ]

    def _agent_scopes(self) -> list[str]:
        """Return the caller's own scope, and then the agents' scopes that its token names."""
        actor = self._caller.actor
        scopes = [actor.own_scope] if actor.own_scope else []
        for scope in sorted(actor.grant.scopes or ()):
            if Scope(scope).is_of_kind(AGENT) and scope not in scopes:
                scopes.append(scope)
        return scopes

    def _narrow_to_grant(self, group: CapGroup) -> CapGroup:
        """Return the group without the scopes that are not granted."""
        if not self._is_granted(group.scopes[0]):
            withheld = Scope.withheld(group.scopes[0])
            return CapGroup(group.name, group.cls, [withheld], group.cap)
        granted = [scope for scope in group.scopes if self._is_granted(scope)]
        hidden = [scope for scope in group.scopes if not self._is_granted(scope)]
        cap = group.cap
        if cap and hidden and group.cls != op_classes.PATH_FACTS:
            # A linked project takes its room all the same.
            hidden_group = CapGroup(group.name, group.cls, hidden, cap)
            rows = facts_in_force.ranked(self._store.db(), hidden_group, self._caller.clock())
            cap -= sum(cost_against_cap(row[0]) for row, in_force in rows if in_force)
        return CapGroup(group.name, group.cls, granted, cap)

    def belief_scopes(self) -> list[str]:
        """Return the scopes whose beliefs are read here. New ones about the project go to the first."""
        groups = self.cap_groups()
        return [*groups["project"].scopes, *groups["user"].scopes, *self._agent_scopes()]

    def group_holding(self, cls: str, scope: str) -> CapGroup:
        """Return the cap group that holds a scope.

        That is the group in force here if it does, and else the one of the scope's own project or host.
        """
        for group in self.cap_groups().values():
            if group.cls == cls and scope in group.scopes:
                return group
        parsed = Scope(scope)
        if parsed.is_of_kind(AGENT):
            return self._agent_group(scope)
        elsewhere = Location(parsed.name, parsed.name, self.location.caps)
        groups = facts_in_force.cap_groups(self._store.db(), elsewhere)
        return self._narrow_to_grant(groups[_group_key_elsewhere(cls, parsed.kind)])


def _group_key_elsewhere(cls: str, scope_kind: str) -> str:
    """Return the key of the cap group for a scope that is not read here. An unknown class counts as memory."""
    if cls not in op_classes.REVIEWED:
        cls = op_classes.MEMORY
    if scope_kind == MACHINE and op_classes.group_key(cls, MACHINE):
        return op_classes.group_key(cls, MACHINE)
    return op_classes.group_key(cls, PROJECT) or op_classes.BY_NAME[cls].groups[0].key
