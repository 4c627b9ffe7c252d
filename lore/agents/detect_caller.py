"""Telling a person from a script, an agent and a hook. These signs stop accidents; they prove nothing."""

import json
from collections.abc import Mapping
from typing import Any

from lore.core.gate import Actor, is_machine

_CLAUDE = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR")
_CODEX = ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_TOOL_CALL_ID", "CODEX_CI")
_CODEX_SANDBOX = ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
# Not CURSOR_TRACE_ID, TERM_PROGRAM and the like, which a person's own terminal in that editor has too.
_OTHERS = {
    "GEMINI_CLI": "gemini",
    "OPENCODE": "opencode",
    "CURSOR_AGENT": "cursor",
    "COPILOT_AGENT": "vscode",
    "WINDSURF_CASCADE_TERMINAL": "windsurf",
    "COPILOT_CLI": "copilot",
    "QWEN_CODE": "qwen",
    "HERMES_SESSION_ID": "hermes",
    "OPENCLAW_SHELL": "openclaw",
    "GOOSE_TERMINAL": "goose",
    "CLINE_ACTIVE": "cline",
    "CLINE_CONNECTOR_CLI_LAUNCH": "cline",
    "AMP_CURRENT_THREAD_ID": "amp",
}
# Other programs use these names too, so only these values count.
_OTHERS_BY_VALUE = {("AGENT", "amp"): "amp", ("AGENT", "goose"): "goose", ("OR_APP_NAME", "Aider"): "aider"}
# Every variable that says who is calling.
MARKERS = {*_CLAUDE, *_CODEX, *_CODEX_SANDBOX, *_OTHERS, *(name for name, _ in _OTHERS_BY_VALUE)}
MARKERS |= {"AI_AGENT", "GEMINI_PROJECT_DIR", "GEMINI_SESSION_ID", "OPENCODE_TERMINAL"}
_MAX_FIRST_LINE = 4 << 20


def in_codex_shell(env: Mapping[str, str]) -> bool:
    return any(env.get(name) for name in _CODEX + _CODEX_SANDBOX)


def in_agents_shell(env: Mapping[str, str]) -> bool:
    return in_codex_shell(env) or env.get("AI_AGENT", "").endswith("_agent") or bool(_other_agent(env))


def _other_agent(env: Mapping[str, str], *, terminal: bool = False) -> str:
    # The terminal in OpenCode's app is the person's, and inherits its marker. Its agent's shell has no terminal.
    inherited = "OPENCODE" if terminal and env.get("OPENCODE_TERMINAL") else ""
    engines = [engine for name, engine in _OTHERS.items() if env.get(name) and name != inherited]
    engines += [engine for (name, value), engine in _OTHERS_BY_VALUE.items() if env.get(name) == value]
    return engines[0] if engines else ""


def is_marked(env: Mapping[str, str], *, terminal: bool) -> bool:
    """Return whether the variables say that an agent, or one of its hooks, is calling."""
    return is_machine(_by_markers(env, terminal=terminal))


def heeds_variables(actor: Actor, env: Mapping[str, str]) -> bool:
    """Return whether the environment is a person's or a script's own. Any other is guarded."""
    if actor.via in ("cli", "tui"):
        has_terminal = actor.role == "person" and not actor.waived
        return not is_machine(actor) and not is_marked(env, terminal=has_terminal)
    return actor.via in ("python", "rest", "web") and not is_marked(env, terminal=True)


def at_shell(env: Mapping[str, str], *, terminal: bool, gate: str, engine: str = "", confirmed: bool = False) -> Actor:
    """Return who runs the command line, under this value of write_gate."""
    actor = _by_markers(env, terminal=terminal, engine=engine)
    if gate == "off":
        return Actor("person", "cli", engine, waived=actor.role != "person")
    return actor._replace(confirmed=confirmed, advisory=gate == "advisory" and actor.role == "agent")


def _by_markers(env: Mapping[str, str], *, terminal: bool, engine: str = "") -> Actor:
    """Markers count before the terminal does, since an agent can have one."""
    claude = any(env.get(name) for name in _CLAUDE) or env.get("AI_AGENT", "").startswith("claude")
    if in_codex_shell(env):
        return Actor("agent", "cli", engine or "codex", env.get("CODEX_THREAD_ID", ""))
    if env.get("GEMINI_PROJECT_DIR") and (session := env.get("GEMINI_SESSION_ID")):  # a hook, with Claude's marker too
        return Actor("job", "cli", engine or "gemini", session)
    if not claude and (other := _other_agent(env, terminal=terminal)):
        return Actor("agent", "cli", engine or other)
    if not claude and not env.get("AI_AGENT"):
        return Actor("person" if terminal else "script", "cli", engine)
    engine, session = engine or ("claude" if claude else ""), env.get("CLAUDE_CODE_SESSION_ID", "")
    marker = env.get("AI_AGENT", "")
    if marker.endswith("_harness") or (env.get("CLAUDE_PROJECT_DIR") and not marker.endswith("_agent")):
        return Actor("job", "cli", engine, session)
    return Actor("agent", "cli", engine, session)


def at_prompt(env: Mapping[str, str], engine: str, event: Mapping[str, Any]) -> Actor:
    """Who sent a prompt: a person only in an attended client that no agent's shell started."""
    if engine == "claude":
        attended = env.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"
    else:
        attended = not env.get("CLAUDECODE") and _codex_is_attended(event.get("transcript_path"))
    person = attended and not in_agents_shell(env) and not event.get("agent_id")
    return Actor("person" if person else "agent", "prompt", engine, str(event.get("session_id") or ""))


def _codex_is_attended(transcript: object) -> bool:
    try:
        with open(str(transcript), "rb") as file:
            meta = json.loads(file.readline(_MAX_FIRST_LINE))["payload"]
        return meta["originator"] in ("codex-tui", "codex_cli_rs") and meta.get("thread_source", "user") == "user"
    except (OSError, ValueError, LookupError, TypeError):
        return False
