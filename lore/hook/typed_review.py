"""Review commands typed as a whole prompt. The hook answers and blocks the prompt, so no model takes part."""

import argparse
import re
import shlex
import sqlite3
from pathlib import Path
from typing import Any, NoReturn

from lore.admin.open_context import open_context
from lore.agents import detect_caller
from lore.base import sqlite_errors
from lore.base.text import visible
from lore.core.context import Context
from lore.errors import InvalidValue, LoreError
from lore.learning import learning_status
from lore.review import card_details, decide, queue, render_queue

_COMMAND = re.compile(
    r"(?:(?P<slash>[/$]lore:)|lore[ \t]+)(?P<verb>pending|approve|reject)(?:[ \t]+(?P<rest>.*))?", re.I
)
_USAGE = 'Type `lore pending [--all]`, `lore approve ID... [--text "T"] [--swap ID] [--pick N]` or `lore reject ID...`.'
_MAX_PROMPT = 8192
_PATIENCE = 5


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidValue(f"That is not a review command: {message}.", hint=_USAGE)


def answer(event: dict[str, Any], engine: str, env: dict[str, str]) -> dict[str, Any]:
    """Empty if the prompt is ordinary text, which then goes to the model."""
    if event["hook_event_name"] == "PreToolUse":
        return _guard(event.get("tool_input"))
    command = _command(event["prompt"]) if event["hook_event_name"] == "UserPromptSubmit" else None
    if command is None:
        return {}
    with open_context(env, Path(event["cwd"]), detect_caller.at_prompt(env, engine, event), timeout=_PATIENCE) as ctx:
        try:
            lines = _run(ctx, *command)
        except (LoreError, OSError, sqlite3.Error) as error:
            fault = sqlite_errors.named(error, str(ctx.root))
            lines = [fault.message, fault.hint]
    return {"decision": "block", "reason": "\n".join(map(visible, lines))}


def _command(prompt: str) -> tuple[str, str] | None:
    """The verb and the rest. It may be pasted from one of our own messages, with its backticks and full stop."""
    found = _COMMAND.fullmatch(prompt.strip().rstrip(".!").strip("`")) if len(prompt) < _MAX_PROMPT else None
    if not found:
        return None
    # "lore approve keeps failing" is a sentence: a command has only ids before its first option.
    is_command = found["slash"] or re.fullmatch(
        r"(?:(?:[0-9a-f]+|all)(?:[\s,]+|$))*+(?:--\w.*)?", found["rest"] or "", re.I
    )
    return (found["verb"].lower(), found["rest"] or "") if is_command else None


def _guard(tool_input: object) -> dict[str, Any]:
    """An agent can schedule a prompt for its own attended session, where it would pass for one that a person typed."""
    texts = tool_input.values() if isinstance(tool_input, dict) else []
    if not any(isinstance(text, str) and (command := _command(text)) and command[0] != "pending" for text in texts):
        return {}
    reason = "Only a person can approve or reject lore proposals. Ask the user to type the command."
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }
    }


def _run(ctx: Context, verb: str, rest: str) -> list[str]:
    options = _parse(verb, rest)
    ids = options.ids
    if verb == "pending" or not ids:
        listing = render_queue.listing(
            card_details.for_reading(ctx, queue.afresh(ctx), everything=options.all), typed=True
        )
        return [*listing, *learning_status.remarks_on_queue(ctx)]
    if verb == "approve":
        results = decide.approve(ctx, ids, text=options.text, pick=options.pick, swap=options.swap)
    else:
        results = decide.reject(ctx, ids, reason=options.reason)
    return [line for result in results for line in render_queue.decided(result)]


def _parse(verb: str, rest: str) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.set_defaults(all=False, ids=[])
    if verb == "pending":
        parser.add_argument("--all", action="store_true")
    else:
        parser.add_argument("ids", nargs="*")
        parser.add_argument("--yes", action="store_true")
    if verb == "approve":
        parser.add_argument("--text")
        parser.add_argument("--pick", type=int)
        parser.add_argument("--swap", action="append", default=[])
    if verb == "reject":
        parser.add_argument("--reason", default="")
    try:
        return parser.parse_args(shlex.split(rest))
    except ValueError as error:
        parser.error(str(error).lower())
