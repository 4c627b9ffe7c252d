"""Commands typed as a whole prompt: those of the review, `lore guard allow` and `lore memory add`.

The hook blocks the prompt, so no model takes part.
"""

import argparse
import re
import shlex
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from lore.admin.open_context import open_context
from lore.agents import detect_caller
from lore.agents.description import deny_permission
from lore.base import sqlite_errors
from lore.base.text import visible
from lore.core.context import Context
from lore.errors import InvalidValue, LoreError
from lore.hook import lift_guard, typed_memory
from lore.hook.hook_call import HookCall
from lore.learning import learning_status
from lore.review import card_details, decide, guard_replays, render_queue, review_queue, undo_rejection

_COMMAND = re.compile(
    r"(?:(?P<slash>[/$]lore:)|lore[ \t]+)(?P<verb>pending|approve|reject|guard[ \t]+allow)(?:[ \t]+(?P<rest>.*))?", re.I
)
_MEMORY_ADD = re.compile(r"lore[ \t]+memory[ \t]+add(?:\s+(?P<rest>.*))?", re.I | re.S)
# "lore approve keeps failing" is a sentence: a command has only ids before its first option.
_IDS_THEN_OPTIONS = r"(?:(?:[0-9a-f]+|all)(?:[\s,]+|$))*+(?:--\w.*)?"
_USAGE = (
    "Type `lore pending [--all] [--rejected]`, "
    '`lore approve ID... [--text "T"] [--scope S] [--swap ID] [--pick N] [--no-guard]` '
    "or `lore reject [--undo] ID...`."
)
_ALLOW = "guard allow"
_ADD = "memory add"
_WHERE_IT_COUNTS = (
    "That command was not run: typed lore commands count only in {agent}'s terminal client, and not in its editor "
    "extension or app. {instead}"
)
_INSTEAD = "Run it in a terminal, such as your editor's."
_INSTEAD_OF_ALLOW = "Do that step yourself, or end the guard with `lore guard remove ID` in a terminal."
_MAX_PROMPT = 8192
_TIMEOUT = 5  # seconds, for a locked store


class _Command(NamedTuple):
    verb: str
    arguments: str


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidValue(f"That is not a review command: {message}.", hint=_USAGE)


def answer(call: HookCall) -> dict[str, Any]:
    """Return the hook's answer. It is empty if the prompt is ordinary text, which then goes to the model."""
    if call.event_name == "PreToolUse":
        return _deny_scheduled_decision(call.event.get("tool_input"))
    if not call.is_prompt:
        return {}
    command = _find_command(call.typed_text)
    if command is None or (call.is_silenced and command.verb != _ALLOW):
        return {}
    if call.is_in_app:
        return _say_where_it_counts(call, command)
    try:
        if command.verb == _ALLOW:
            lines = lift_guard.lift(call, command.arguments)
        else:
            actor = detect_caller.actor_at_prompt(call.env, call.agent, call.event)
            with open_context(call.env, Path(call.folder), actor, timeout=_TIMEOUT) as ctx:
                lines = _run(ctx, command)
    except (LoreError, OSError, sqlite3.Error) as error:
        fault = sqlite_errors.to_lore_error(error, call.root)
        lines = [fault.message, fault.hint]
    return {"decision": "block", "reason": "\n".join(map(visible, lines))}


def _say_where_it_counts(call: HookCall, command: _Command) -> dict[str, Any]:
    """Return an answer that lets the prompt through, for the model to explain. An app may hide a block's reason."""
    instead = _INSTEAD_OF_ALLOW if command.verb == _ALLOW else _INSTEAD
    message = _WHERE_IT_COUNTS.format(agent=call.agent.title, instead=instead)
    context = f"Do not run this lore command yourself. Tell the user this from lore: {message}"
    return {call.hooks.message_key: f"lore: {message}", **call.hooks.context_answer(call.event_name, context)}


def _find_command(prompt: str) -> _Command | None:
    """Return the command that a prompt is. It may be pasted from a message of lore's, with backticks and full stop."""
    if len(prompt) >= _MAX_PROMPT:
        return None
    addition = _find_addition(prompt.strip())
    if addition:
        return addition
    match = _COMMAND.fullmatch(prompt.strip().rstrip(".!").strip("`"))
    if not match:
        return None
    arguments = match["rest"] or ""
    if not match["slash"] and not re.fullmatch(_IDS_THEN_OPTIONS, arguments, re.I):
        return None
    return _Command(" ".join(match["verb"].lower().split()), arguments)


def _find_addition(prompt: str) -> _Command | None:
    """Return the `lore memory add` that a prompt is. A full stop or a backtick at its end belongs to the text."""
    pasted = re.fullmatch(r"`([^`]*)`\.?", prompt)
    match = _MEMORY_ADD.fullmatch(pasted[1].strip() if pasted else prompt)
    if not match:
        return None
    arguments = match["rest"] or ""
    if typed_memory.is_about_the_command(arguments):
        return None
    return _Command(_ADD, arguments)


def _deny_scheduled_decision(tool_input: object) -> dict[str, Any]:
    """Deny a tool call that holds a command to approve, to reject, to lift a guard or to add a fact.

    An agent can schedule a prompt for its own attended session, where it would pass for one that a person typed.
    """
    if not isinstance(tool_input, dict) or not any(map(_is_decision, tool_input.values())):
        return {}
    return deny_permission(
        "Only a person can approve or reject lore proposals, lift a guard or add a fact. "
        "Ask the user to type the command, or propose the fact with the lore_remember tool."
    )


def _is_decision(argument: object) -> bool:
    if not isinstance(argument, str):
        return False
    # Any form of it, since the client may trim or rewrap the text before it becomes a prompt.
    if re.match(r"\W*lore\s+memory\s+add", argument, re.I):
        return True
    command = _find_command(argument)
    return command is not None and command.verb != "pending"


def _run(ctx: Context, command: _Command) -> list[str]:
    """Run the command, and return the lines to show. Without an id, any verb of the review lists the queue."""
    if command.verb == _ADD:
        return typed_memory.add(ctx, command.arguments)
    options = _parse_options(command)
    if options.undo:
        return [render_queue.reopened_line(result) for result in undo_rejection.undo(ctx, options.ids)]
    if options.rejected:
        return render_queue.rejected_lines(*undo_rejection.listing(ctx, everything=options.all))
    if command.verb == "pending" or not options.ids:
        cards = card_details.card_page(ctx, review_queue.pending_with_skill_edits(ctx), everything=options.all)
        return [*render_queue.queue_lines(cards, typed=True), *learning_status.remarks_on_queue(ctx)]
    if command.verb == "approve":
        results = decide.approve(
            ctx,
            options.ids,
            text=options.text,
            pick=options.pick,
            swap=options.swap,
            without_guards=options.no_guard,
            scope=options.scope,
        )
    else:
        results = decide.reject(ctx, options.ids, reason=options.reason)
    lines = []
    for result in results:
        lines += render_queue.decision_lines(result, replays=guard_replays.of_result(ctx, result))
    return lines


def _parse_options(command: _Command) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.set_defaults(all=False, rejected=False, undo=False, ids=[])
    if command.verb == "pending":
        parser.add_argument("--all", action="store_true")
        parser.add_argument("--rejected", action="store_true")
    else:
        parser.add_argument("ids", nargs="*")
        parser.add_argument("--yes", action="store_true")
    if command.verb == "approve":
        parser.add_argument("--text")
        parser.add_argument("--scope")
        parser.add_argument("--pick", type=int)
        parser.add_argument("--no-guard", action="store_true")
        parser.add_argument("--swap", action="append", default=[])
    if command.verb == "reject":
        parser.add_argument("--reason", default="")
        parser.add_argument("--undo", action="store_true")
    try:
        return parser.parse_args(shlex.split(command.arguments))
    except ValueError as error:
        parser.error(str(error).lower())
