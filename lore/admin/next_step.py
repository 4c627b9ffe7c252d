"""What `lore` alone shows: where things stand, and the one step to take next."""

import sqlite3

from msgspec import Struct

from lore.admin import setup_and_teardown, status_overview
from lore.agents.agent_setup import AgentSetup
from lore.base import sqlite_errors
from lore.core.context import Context
from lore.core.store import facts_in_force
from lore.errors import LoreError
from lore.memory import first_sync
from lore.sync import remote_state

_FAULTS = (LoreError, OSError, sqlite3.Error)


class Fault(Struct):
    code: str
    message: str


class NextStep(Struct):
    """The one step to take next. `text` says it in a sentence.

    The `state` that calls for it is `fault`, `not_set_up`, `pending`, `never_fetched`, `empty` or `well`.
    """

    state: str
    command: str
    text: str


class Standing(Struct, kw_only=True):
    """Where things stand, as `lore` alone shows it. After a `fault`, whatever could not be read is null.

    `agents` are those that are set up for this store, and `other_agents` those that are only installed.
    `outdated_agents` are set up, but lack the hooks for guards. `sync` is `off`, `on`, `never_fetched`, `retrying`
    after a failure that may pass, or `failing`.
    """

    agents: list[str]
    other_agents: list[str]
    outdated_agents: list[str]
    project: str | None = None
    facts: int | None = None
    pending: int | None = None
    pending_elsewhere: int | None = None
    sync: str | None = None
    fault: Fault | None = None


def standing(ctx: Context) -> Standing:
    """Read where things stand. This creates no store, and a fault is part of the answer."""
    result = Standing(agents=[], other_agents=[], outdated_agents=[])
    for read in (_read_agents, _read_memory, _read_sync):
        try:
            read(ctx, result)
        except _FAULTS as error:
            result.fault = result.fault or _fault(ctx, error)
    return result


def _fault(ctx: Context, error: Exception) -> Fault:
    named = sqlite_errors.to_lore_error(error, str(ctx.root))
    return Fault(named.code, named.message)


def _read_agents(ctx: Context, result: Standing) -> None:
    for setup in setup_and_teardown.agent_setups(ctx):
        try:
            if not _is_set_up(setup):
                result.other_agents.append(setup.name)
                continue
            result.agents.append(setup.name)
            if _lacks_guard_hooks(setup):
                result.outdated_agents.append(setup.name)
        except _FAULTS as error:  # one agent's bad settings must not hide the other agents
            result.fault = _fault(ctx, error)


def _is_set_up(setup: AgentSetup) -> bool:
    has_lore = setup.is_connected() if setup.agent.hooks else setup.has_server()
    return has_lore and setup.uses_this_store()


def _lacks_guard_hooks(setup: AgentSetup) -> bool:
    hooks = setup.agent.hooks
    return bool(hooks and hooks.tool_calls) and not setup.has_tool_hooks()


def _read_memory(ctx: Context, result: Standing) -> None:
    overview = status_overview.overview(ctx)
    result.project = overview.project
    result.facts = status_overview.count_facts(overview, status_overview.path_facts(ctx))
    result.pending = sum(overview.pending.values())
    result.pending_elsewhere = overview.pending_elsewhere


def _read_sync(ctx: Context, result: Standing) -> None:
    db = ctx.store.db()
    urls = [str(address) for address in ctx.settings.remotes]
    remotes = [remote_state.get(db, url) for url in urls]
    if not remotes:
        result.sync = "off"
    elif facts_in_force.sync_error_code(db, urls, ctx.clock()):
        result.sync = "failing"
    elif first_sync.is_awaited(ctx):
        result.sync = "never_fetched"
    elif any(remote.failures for remote in remotes):
        result.sync = "retrying"
    else:
        result.sync = "on"


def choose(now: Standing, *, for_agent: bool) -> NextStep:
    """Return the most urgent step. An agent is told to leave to the user what only a person may do."""
    person_runs = "Ask the user to run" if for_agent else "Run"
    if now.fault:
        return _step("fault", person_runs, "lore doctor", "to find the cause, and mend it")
    if now.other_agents and not now.agents:
        return _step("not_set_up", person_runs, "lore setup", "to connect the agents. It asks before it changes them")
    if now.outdated_agents:
        return _step("not_set_up", person_runs, "lore setup", "to add the hooks for guards. Update any plugin first")
    if now.sync == "failing":
        return _step("fault", "Run", "lore sync status", "to see why sync fails")
    if now.pending:
        return _step("pending", person_runs, "lore approve", "to go through what waits, one key each")
    if now.pending_elsewhere:
        return _step("pending", person_runs, "lore approve --all", "to go through what waits in other projects")
    if now.sync == "never_fetched":
        return _step("never_fetched", "Run", "lore sync", "to fetch the memory of the other machines")
    if not now.agents and not now.facts:
        verb = f"Once an agent such as Claude Code or Codex is installed, {person_runs.lower()}"
        return _step("not_set_up", verb, "lore setup", "to connect it")
    if not now.facts and for_agent:
        return _step("empty", "Run", "lore memory add TEXT", "to propose a fact that the user has told you")
    if not now.facts:
        return _step("empty", "Run", "lore memory add TEXT", "to tell every agent something that you keep repeating")
    return _step("well", "Nothing needs doing. Run", "lore memory", "to see what agents are told")


def _step(state: str, verb: str, command: str, purpose: str) -> NextStep:
    return NextStep(state, command, f"{verb} `{command}` {purpose}.")
