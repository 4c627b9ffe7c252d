"""lore, with no command"""

from lore import __version__
from lore.admin import next_step
from lore.admin.next_step import Standing
from lore.agents import registry
from lore.base.text import pluralize
from lore.cli.run_command import CommandOutput
from lore.core.context import Context

_SYNC_TEXTS = {
    "on": "on",
    "never_fetched": "paired, but this machine has not fetched anything yet",
    "retrying": "the last try failed; lore will try again",
    "failing": "failing",
}


def show_standing(ctx: Context) -> CommandOutput:
    """Return where things stand, and the next step."""
    now = next_step.standing(ctx)
    step = next_step.choose(now, for_agent=ctx.actor.role == "agent")
    lines = [f"lore {__version__}  (--help lists the commands)", ""]
    agents = _agents_text(now)
    if agents:
        lines.append(f"Agents:  {agents}")
    if now.project is not None:
        lines.append(f"Project: {now.project}")
        lines.append(f"Memory:  {pluralize(now.facts or 0, 'fact')} in force here")
        lines.append(f"Waiting: {_waiting_text(now)}")
    if now.sync in _SYNC_TEXTS:
        lines.append(f"Sync:    {_SYNC_TEXTS[now.sync]}")
    if now.fault:
        lines.append(f"Fault:   {now.fault.message}")
    lines += ["", f"Next: {step.text}"]
    return CommandOutput(now, lines).with_keys(next=step)


def _agents_text(now: Standing) -> str:
    parts = []
    if now.agents:
        parts.append(f"set up for {_titles(now.agents)}")
    if now.outdated_agents:
        parts.append(f"guards do not act in {_titles(now.outdated_agents)}")
    if now.other_agents:
        parts.append(f"not set up for {_titles(now.other_agents)}")
    if not parts and not now.fault:
        return "none found on this machine"
    return "; ".join(parts)


def _titles(names: list[str]) -> str:
    return ", ".join(agent.title for agent in registry.all_agents() if agent.name in names)


def _waiting_text(now: Standing) -> str:
    text = f"{pluralize(now.pending, 'proposal')} here" if now.pending else "nothing here"
    if now.pending_elsewhere:
        text += f"; {now.pending_elsewhere:,} in other projects"
    return text
