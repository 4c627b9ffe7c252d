"""Checking that an agent is connected, and that its hooks deliver the memory in force."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator

from lore.admin import agent_snapshot, change_settings, setup_and_teardown
from lore.admin.agent_snapshot import AgentSnapshot
from lore.admin.doctor.doctor_check import DoctorCheck, failed, ok, warning
from lore.admin.doctor.run_hook import run_hook
from lore.agents.agent_setup import AgentSetup
from lore.agents.description import WITH_PROMPT, HookSupport
from lore.base import files
from lore.base.text import pluralize
from lore.core.context import Context
from lore.errors import AgentFailed
from lore.memory import snapshot

_WITHOUT_HOOK = {
    "UserPromptSubmit": "The prompt hook is missing: no updates, and no typed review.",
    "SessionEnd": "The end hook is missing, so reviews come late.",
}


def check(ctx: Context, setup: AgentSetup) -> Iterator[DoctorCheck]:
    hooks = setup.agent.hooks
    if not hooks or (setup.is_editor and not (setup.is_connected() and setup.uses_this_store())):
        yield _check_server_only(ctx, setup)
        return
    event = _memory_event(hooks)
    from_setup = setup.installed_commands(event)
    from_plugin = setup.plugin_commands(event)
    if not from_setup and not from_plugin:
        yield _report_no_hooks(ctx, setup)
        return
    try:
        obstacle = setup.find_obstacle(ctx.cwd)
        if obstacle:
            yield failed(setup.name, obstacle)
            return
    except AgentFailed as error:
        yield warning(setup.name, str(error))
    shown = agent_snapshot.snapshot_for(ctx, setup.name, {**ctx.env, **setup.hook_variables()})
    yield _check_delivery(ctx, setup, hooks, from_setup + from_plugin, shown)
    if shown.left_out:
        yield ok(setup.name, f"{agent_snapshot.summary(shown)} See `lore snapshot --agent {setup.name}`.")
    fix = _fix(setup)
    if not from_plugin:
        yield from _check_other_hooks(setup, hooks)
    elif from_setup:
        yield warning(setup.name, f"lore is installed both by setup and as a plugin. {fix} It keeps the plugin.")
    if not setup.has_server():
        yield warning(setup.name, f"lore's MCP server is missing or off, so {setup.title} cannot propose. {fix}")


def _fix(setup: AgentSetup) -> str:
    return f"Run `lore setup {setup.name}`."


def _memory_event(hooks: HookSupport) -> str:
    """Return the agent's name for the event that first brings memory."""
    if hooks.delivery == WITH_PROMPT and not hooks.pins_start_context:
        return hooks.own_event_name("UserPromptSubmit")
    return hooks.own_event_name("SessionStart")


def _report_no_hooks(ctx: Context, setup: AgentSetup) -> DoctorCheck:
    detail = f"{setup.title} has no lore hooks in its user settings. {_fix(setup)}"
    # One that was never connected, while another is, is most likely left out on purpose.
    if not setup.receipt and setup_and_teardown.is_any_connected(ctx):
        return warning(setup.name, detail)
    return failed(setup.name, detail)


def _check_other_hooks(setup: AgentSetup, hooks: HookSupport) -> Iterator[DoctorCheck]:
    fix = _fix(setup)
    for event, problem in _WITHOUT_HOOK.items():
        if event not in hooks.unused_events and not setup.installed_commands(hooks.own_event_name(event)):
            yield warning(setup.name, f"{problem} {fix}")


def _check_server_only(ctx: Context, setup: AgentSetup) -> DoctorCheck:
    """Check an editor that has no hooks for this store. A person may well use one without lore."""
    fix = _fix(setup)
    obstacle = setup.find_obstacle(ctx.cwd)
    if obstacle:
        return warning(setup.name, obstacle)
    if not setup.has_server():
        return warning(setup.name, f"{setup.title} has no entry for lore in {setup.mcp_file}. {fix}")
    program = setup.server_command()[0]
    if not shutil.which(program, path=setup.env.get("PATH")):
        return failed(setup.name, f"{setup.title} is set to start {program}, which cannot be run. {fix}")
    store = setup.installed_root()
    if store not in (None, setup.root):
        return warning(setup.name, f"{setup.title} uses another store, {store}. {fix}")
    if setup.agent.hooks:
        return warning(setup.name, f"{setup.title} has lore's tools, but no hooks for memory and guards. {fix}")
    return ok(setup.name, f"{setup.mcp_file} has lore's MCP server. Only {setup.title} can tell if it is on.")


def _check_delivery(
    ctx: Context, setup: AgentSetup, hooks: HookSupport, commands: list[str], shown: AgentSnapshot
) -> DoctorCheck:
    """Run the hooks that bring memory as the client would, and compare what they say with what is in force."""
    fix = _fix(setup)
    session = f"doctor-{os.urandom(8).hex()}"
    try:
        answers = [_hook_answer(ctx, setup, _memory_event(hooks), command, session) for command in commands]
    finally:
        shutil.rmtree(ctx.root / files.SESSIONS_CACHE / session, ignore_errors=True)
    contexts = [context for context, _ in answers if context]
    if not contexts:
        cause = _why_no_memory(ctx, setup, [message for _, message in answers if message])
        return failed(setup.name, f"The hooks run but give {setup.title} no memory. {cause}")

    all_facts = pluralize(sum(map(len, shown.due.in_force.values())), "fact")
    missing = _count_missing(shown.due.for_history(None), contexts, hooks)
    if missing:
        cause = change_settings.cap_warning(ctx) or f"The hooks may be out of date, or read another store. {fix}"
        return failed(setup.name, f"{missing:,} of {all_facts} do not reach {setup.title}. {cause}")
    if len(set(contexts)) < len(contexts):
        return warning(setup.name, f"Memory reaches {setup.title} more than once. {fix}")
    return ok(setup.name, f"Memory reaches {setup.title}{setup.delivery_condition}: {all_facts}.")


def _why_no_memory(ctx: Context, setup: AgentSetup, hook_messages: list[str]) -> str:
    env = {**ctx.env, **setup.hook_variables()}
    for name in ("LORE_SKIP", "LORE_DISABLE_INJECT"):
        if env.get(name):
            return f"{name} is set."
    if ctx.settings["disable_inject"]:
        return "disable_inject is set."
    if hook_messages:
        return hook_messages[0]
    return _fix(setup)


def _count_missing(expected: dict[str, list[str]], contexts: list[str], hooks: HookSupport) -> int:
    """Return how many of the expected facts the model would not get from these contexts."""
    if hooks.limits_context:
        contexts = [context for context in contexts if snapshot.utf16_length(context) <= snapshot.PART_UNITS]
    arrived = snapshot.known_after_reading({}, "\n".join(contexts))
    return sum(len(set(facts) - set(arrived.get(heading, ()))) for heading, facts in expected.items())


def _hook_answer(ctx: Context, setup: AgentSetup, event_name: str, command: str, session: str) -> tuple[str, str]:
    """Return the context and the message that one hook prints for a new conversation."""
    event = {"hook_event_name": event_name, "source": "startup", "session_id": session, "cwd": str(ctx.cwd)}
    hint = f"Run `lore setup {setup.name}` to point it at this installation."
    try:
        process = run_hook(ctx, setup, command, event, {"LORE_DISABLE_SYNC": "1"})
        if process.returncode or (process.stderr and not process.stdout):  # some commands end in `|| true`
            last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise AgentFailed(f"{setup.title}'s hook cannot run: {last_line}.", hint=hint)
        answer = json.loads(process.stdout or "{}")
        assert setup.agent.hooks
        return setup.agent.hooks.context_in(answer), answer.get("systemMessage", "")
    except (subprocess.TimeoutExpired, ValueError, AttributeError) as error:
        raise AgentFailed(f"{setup.title}'s hook gives no usable answer: {error}.", hint=hint) from error
