"""Telling a person from a script, an agent and a hook. These signs stop accidents; they prove nothing."""

from collections.abc import Mapping
from typing import Any

from lore.agents import signs_of_use
from lore.agents.claude import description
from lore.agents.codex import description as codex
from lore.agents.description import Agent
from lore.agents.gemini import description as gemini
from lore.core.gate import Actor, is_agent_or_job

_COMMON_MARKER = "AI_AGENT"  # several agents set it. Claude Code's value ends in _agent in its shell only.


def markers_in(env: Mapping[str, str]) -> set[str]:
    """Return the names of those of these variables that say who is calling."""
    markers = {_COMMON_MARKER}
    for agent in signs_of_use.among_variables(env):
        markers |= agent.markers.variables
    return markers.intersection(env)


def may_be_sandboxed(env: Mapping[str, str]) -> bool:
    """Return whether this is the shell of Codex, whose sandbox may keep lore from writing its store."""
    return _any_is_set(env, codex.CODEX.markers.names)


def in_agents_shell(env: Mapping[str, str]) -> bool:
    """Return whether an agent's shell started this process. A hook or an MCP server of the agent's does not count."""
    return env.get(_COMMON_MARKER, "").endswith("_agent") or bool(_agent_of_shell(env, terminal=False))


def has_agent_markers(env: Mapping[str, str], *, terminal: bool) -> bool:
    """Return whether the variables say that an agent, or one of its hooks, is calling."""
    return is_agent_or_job(_actor_by_markers(env, terminal=terminal))


def trusts_environment(actor: Actor, env: Mapping[str, str]) -> bool:
    """Return whether the environment is a person's or a script's own. Any other is guarded."""
    if actor.via in ("cli", "tui"):
        has_terminal = actor.role == "person" and not actor.waived
        return not is_agent_or_job(actor) and not has_agent_markers(env, terminal=has_terminal)
    return actor.via in ("python", "rest", "web") and not has_agent_markers(env, terminal=True)


def actor_at_shell(
    env: Mapping[str, str], *, terminal: bool, gate: str, engine: str = "", confirmed: bool = False
) -> Actor:
    """Return who runs the command line, under this value of write_gate."""
    actor = _actor_by_markers(env, terminal=terminal)
    if gate == "off":
        return Actor("person", "cli", engine, waived=actor.role != "person")
    is_advisory = gate == "advisory" and actor.role == "agent"
    return actor._replace(engine=engine or actor.engine, confirmed=confirmed, advisory=is_advisory)


def actor_at_prompt(env: Mapping[str, str], agent: Agent, event: Mapping[str, Any]) -> Actor:
    """Return who sent a prompt: a person only in an attended client that no agent's shell started."""
    session = str(event.get("session_id") or "")
    is_attended = agent.hooks and agent.hooks.is_attended and agent.hooks.is_attended(env, event)
    if is_attended and not in_agents_shell(env) and not event.get("agent_id"):
        return Actor("person", "prompt", agent.name, session)
    return Actor("agent", "prompt", agent.name, session)


def mcp_session(meta: Mapping[str, Any], env: Mapping[str, str]) -> str:
    """Return the id of the conversation that calls an MCP tool, from the request's `_meta` or the environment."""
    return str(meta.get("threadId") or env.get(description.SESSION_VARIABLE, ""))


def _actor_by_markers(env: Mapping[str, str], *, terminal: bool) -> Actor:
    """Return who calls. Markers count before the terminal does, since an agent can have one."""
    if may_be_sandboxed(env):
        return Actor("agent", "cli", codex.CODEX.name, env.get(codex.SESSION_VARIABLE, ""))
    if env.get(gemini.PROJECT_VARIABLE) and env.get(gemini.SESSION_VARIABLE):  # a hook, with Claude's marker too
        return Actor("job", "cli", gemini.GEMINI.name, env[gemini.SESSION_VARIABLE])
    common_marker = env.get(_COMMON_MARKER, "")
    if _any_is_set(env, description.CLAUDE.markers.others) or common_marker.startswith("claude"):
        return _shell_or_hook(env, description.CLAUDE.name)
    agent_name = _agent_of_shell(env, terminal=terminal)
    if agent_name:
        return Actor("agent", "cli", agent_name)
    if common_marker:
        return _shell_or_hook(env, "")
    return Actor("person" if terminal else "script", "cli", "")


def _shell_or_hook(env: Mapping[str, str], agent_name: str) -> Actor:
    """Return a job for a hook and an agent for its shell, by the variables that Claude Code gives each."""
    marker = env.get(_COMMON_MARKER, "")
    is_hook = marker.endswith("_harness") or (env.get(description.PROJECT_VARIABLE) and not marker.endswith("_agent"))
    return Actor("job" if is_hook else "agent", "cli", agent_name, env.get(description.SESSION_VARIABLE, ""))


def _agent_of_shell(env: Mapping[str, str], *, terminal: bool) -> str:
    """Return the name of the agent whose shell this is, if any. A variable of its own counts before a shared one."""
    agents = signs_of_use.among_variables(env)
    for agent in agents:
        is_persons_terminal = terminal and env.get(agent.markers.persons_terminal)
        if _any_is_set(env, agent.markers.names) and not is_persons_terminal:
            return agent.name
    for agent in agents:
        if any(env.get(name) == value for name, value in agent.markers.values):
            return agent.name
    return ""


def _any_is_set(env: Mapping[str, str], names: tuple[str, ...]) -> bool:
    return any(env.get(name) for name in names)
