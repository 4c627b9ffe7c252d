"""Whether an agent is wired, and whether its hooks deliver what is in force."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator

from lore.admin import change_settings, setup_and_teardown
from lore.admin.doctor.doctor_check import CheckStatus, DoctorCheck
from lore.agents.agent_setup import AgentSetup
from lore.base import files
from lore.base.text import pluralize
from lore.core.context import Context
from lore.errors import AgentFailed
from lore.memory import snapshot

_HOOK_PATIENCE = 30


def check(ctx: Context, agent: AgentSetup) -> Iterator[DoctorCheck]:
    fix = f"Run `lore setup {agent.name}`."
    if (events := agent.events) is None:
        obstacle = agent.obstacle(ctx.cwd)
        yield DoctorCheck(agent.name, "warning", obstacle) if obstacle else _entry(agent, fix)
        return
    own, plugin = agent.own_commands(events.memory), agent.plugin_commands(events.memory)
    if not own and not plugin:
        # One that was never connected, while another is, is most likely left out on purpose.
        is_left_out = not agent.receipt and any(each.is_connected() for each in setup_and_teardown.agent_setups(ctx))
        status: CheckStatus = "warning" if is_left_out else "failed"
        yield DoctorCheck(agent.name, status, f"{agent.title} has no lore hooks in its user settings. {fix}")
        return
    try:
        if obstacle := agent.obstacle(ctx.cwd):
            yield DoctorCheck(agent.name, "failed", obstacle)
            return
    except AgentFailed as error:
        yield DoctorCheck(agent.name, "warning", str(error))
    yield _delivery(ctx, agent, events.memory, own + plugin, fix)
    if own and plugin:
        yield DoctorCheck(
            agent.name, "warning", f"lore is installed both by setup and as a plugin. {fix} It keeps the plugin."
        )
    if not agent.own_commands(events.prompt) and not plugin:
        yield DoctorCheck(agent.name, "warning", f"The prompt hook is missing: no updates, and no typed review. {fix}")
    if not agent.own_commands(events.end) and not plugin:
        yield DoctorCheck(agent.name, "warning", f"The end hook is missing, so reviews come late. {fix}")
    if not agent.has_server():
        yield DoctorCheck(
            agent.name, "warning", f"lore's MCP server is missing or off, so {agent.title} cannot propose. {fix}"
        )


def _entry(agent: AgentSetup, fix: str) -> DoctorCheck:
    """An editor gets only the tools, and a person may well use one without them."""
    if not agent.has_server():
        return DoctorCheck(agent.name, "warning", f"{agent.title} has no entry for lore in {agent.mcp_file}. {fix}")
    if not shutil.which(program := agent.server_command()[0], path=agent.env.get("PATH")):
        return DoctorCheck(agent.name, "failed", f"{agent.title} is set to start {program}, which cannot be run. {fix}")
    if (store := agent.installed_root()) not in (None, agent.root):
        return DoctorCheck(agent.name, "warning", f"{agent.title} uses another store, {store}. {fix}")
    return DoctorCheck(
        agent.name, "ok", f"{agent.mcp_file} has lore's MCP server. Only {agent.title} can tell if it is on."
    )


def _delivery(ctx: Context, agent: AgentSetup, event: str, commands: list[str], fix: str) -> DoctorCheck:
    """Run the start hooks as the client would, and compare what they say with what is in force."""
    session = f"doctor-{os.urandom(8).hex()}"
    try:
        answers = [_run(ctx, agent, event, command, session) for command in commands]
    finally:
        shutil.rmtree(ctx.root / files.SESSIONS_CACHE / session, ignore_errors=True)
    texts = [text for text, _ in answers if text]
    if not texts:
        off = next(
            (name for name in ("LORE_SKIP", "LORE_DISABLE_INJECT") if {**ctx.env, **agent.variables()}.get(name)), ""
        )
        off = off or ("disable_inject" if ctx.settings["disable_inject"] else "")
        said = f"{off} is set." if off else next((message for _, message in answers if message), fix)
        return DoctorCheck(agent.name, "failed", f"The hooks run but give {agent.title} no memory. {said}")
    expected, _ = snapshot.read(ctx.store.db(), ctx.scopes.cap_groups(), ctx.clock())
    arrived = snapshot.known_after_reading(
        {}, "\n".join(t for t in texts if agent.name != "claude" or snapshot.utf16_length(t) <= snapshot.PART_UNITS)
    )
    total = sum(map(len, expected.values()))
    missing = sum(len(set(facts) - set(arrived.get(heading, ()))) for heading, facts in expected.items())
    if missing:
        cause = change_settings.cap_warning(ctx) or f"The hooks may be out of date, or read another store. {fix}"
        return DoctorCheck(
            agent.name, "failed", f"{missing:,} of {pluralize(total, 'fact')} do not reach {agent.title}. {cause}"
        )
    if len(set(texts)) < len(texts):
        return DoctorCheck(agent.name, "warning", f"Memory reaches {agent.title} more than once. {fix}")
    return DoctorCheck(agent.name, "ok", f"Memory reaches {agent.title}{agent.proviso}: {pluralize(total, 'fact')}.")


def _run(ctx: Context, agent: AgentSetup, name: str, command: str, session: str) -> tuple[str, str]:
    """The context and the message that one start hook prints."""
    event = {"hook_event_name": name, "source": "startup", "session_id": session, "cwd": str(ctx.cwd)}
    env = {**ctx.env, **agent.variables(), "CLAUDE_PLUGIN_ROOT": str(agent.plugin() or ""), "LORE_DISABLE_SYNC": "1"}
    hint = f"Run `lore setup {agent.name}` to point it at this installation."
    try:
        done = subprocess.run(
            ["sh", "-c", command],
            input=json.dumps(event).encode(),
            capture_output=True,
            env=env,
            timeout=_HOOK_PATIENCE,
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise AgentFailed(f"{agent.title}'s hook cannot run: {cause}.", hint=hint)
        answer = json.loads(done.stdout or "{}")
        return answer.get("hookSpecificOutput", {}).get("additionalContext", ""), answer.get("systemMessage", "")
    except (subprocess.TimeoutExpired, ValueError, AttributeError) as error:
        raise AgentFailed(f"{agent.title}'s hook gives no usable answer: {error}.", hint=hint) from error
