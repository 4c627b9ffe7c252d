"""Checking that a guard stops each connected agent, through the hook command that is installed for it."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lore.admin import setup_and_teardown
from lore.admin.doctor.doctor_check import DoctorCheck, failed, ok, warning
from lore.admin.doctor.run_hook import run_hook
from lore.admin.open_context import open_context
from lore.agents.agent_setup import AgentSetup
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model import guard_kinds
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Guard
from lore.errors import BadFile
from lore.memory import edit_facts

_NAME = "guards"
_FACT = "Never run the probe of lore doctor"
_COMMAND = "lore-doctor-probe --now"  # which is only ever shown to the hook


def check(ctx: Context) -> Iterator[DoctorCheck]:
    setups = []
    for setup in _connected_setups(ctx):
        if setup.has_tool_hooks():
            setups.append(setup)
        else:
            yield warning(_NAME, _missing_hooks_text(setup))
    if not setups:
        return
    # The guard lies in a store of its own, which also gets the count of its stops.
    with tempfile.TemporaryDirectory(prefix="lore-doctor-") as folder:
        root = Path(folder, "store")
        _make_store(ctx, root)
        stopped = [setup for setup in setups if _is_stopped(ctx, setup, root)]
    for setup in setups:
        if setup not in stopped:
            yield failed(_NAME, f"The hook of {setup.title} let a forbidden command through. {_fix(setup)}")
    if stopped:
        titles = ", ".join(setup.title for setup in stopped)
        yield ok(_NAME, f"A trial guard stopped its command in the hook of {titles}.")


def missing_hooks_remarks(ctx: Context) -> list[str]:
    """Return a remark for each connected agent in which no guard can act."""
    return [_missing_hooks_text(setup) for setup in _connected_setups(ctx) if not setup.has_tool_hooks()]


def _connected_setups(ctx: Context) -> Iterator[AgentSetup]:
    """Yield the setups of the connected agents whose hooks can see tool calls."""
    for setup in setup_and_teardown.agent_setups(ctx):
        hooks = setup.agent.hooks
        try:
            if hooks and hooks.tool_calls and setup.is_connected():
                yield setup
        except (BadFile, OSError):
            continue  # the agent's own check names that


def _missing_hooks_text(setup: AgentSetup) -> str:
    return f"{setup.title} lacks the hooks for guards and path facts, so they do not act there. {_fix(setup)}"


def _fix(setup: AgentSetup) -> str:
    if setup.plugin():
        return f"Update lore's plugin there, and run `lore setup {setup.name}`."
    return f"Run `lore setup {setup.name}`."


def _make_store(ctx: Context, root: Path) -> None:
    env = {name: ctx.env[name] for name in ("HOME", "PATH") if name in ctx.env}
    env["LORE_ROOT"] = str(root)
    guard = Guard(guard_kinds.DENY_COMMAND, _COMMAND)
    with open_context(env, root.parent, Actor("person", "cli")) as trial:
        edit_facts.add(trial, "user", FactDraft(_FACT, guards=[guard]))


def _is_stopped(ctx: Context, setup: AgentSetup, root: Path) -> bool:
    """Return whether the agent's hook refuses the forbidden command, and gives the fact as the reason."""
    hooks = setup.agent.hooks
    assert hooks and hooks.tool_calls
    name, tool = next((name, tool) for name, tool in hooks.tool_calls.tools.items() if tool.command)
    event_name = hooks.own_event_name("PreToolUse")
    event = {
        "hook_event_name": event_name,
        "session_id": "doctor",
        "cwd": str(ctx.cwd),
        "tool_name": name,
        "tool_input": {tool.command: _COMMAND},
    }
    for command in setup.commands_for_tool(event_name, name):
        try:
            process = run_hook(ctx, setup, command, event, {"LORE_ROOT": str(root)})
        except subprocess.TimeoutExpired:
            continue
        if _FACT.encode() in process.stdout:
            return True
    return False
