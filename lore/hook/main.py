"""lore-hook --engine claude|codex|gemini|opencode [--part N] [--root DIR] [--plugin], with the event as JSON on stdin.

It exits 0 whatever happens: exit 2 would block the person's prompt.
"""

from __future__ import annotations

import gc
import os
import sys

from lore.agents import registry
from lore.base import fast_json, files
from lore.hook.hook_call import HookCall, is_silenced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MAX_INPUT = 16 << 20
_HEAD_OF_EVENT = 4096  # bytes, which name the tool even if the rest cannot be read
_USAGE = "Run `lore setup` to install the hooks again."


def main() -> None:
    gc.disable()
    _respond()
    # Everything is written and closed. Tearing the interpreter down would add a tenth to every prompt's wait.
    os._exit(0)


def _respond() -> None:
    """Read the event, and print the answer to it or to its failure."""
    env = dict(os.environ)
    options: dict[str, str] = {}
    data = b""
    try:
        _parse_options(sys.argv[1:], options, env)
        if sys.stdin is None or sys.stdin.isatty():
            print(__doc__, file=sys.stderr, flush=True)
            return
        data = sys.stdin.buffer.read(MAX_INPUT + 1)
        answer = _answer(_parse_event(data), options, env)
    except Exception as error:
        if is_silenced(env):
            return
        message = _record_failure(error, files.store_root(env))
        is_first_part = options.get("--part", "1") == "1"
        is_tool_call = b'"tool_name"' in data[:_HEAD_OF_EVENT]
        answer = {"systemMessage": message} if is_first_part and not is_tool_call else {}
    if answer:
        try:
            with open(1, "wb", closefd=False) as stdout:
                stdout.write(fast_json.dumps(answer).encode() + b"\n")
        except OSError:
            pass  # the client has gone


def _parse_options(arguments: list[str], options: dict[str, str], env: dict[str, str]) -> None:
    """Fill in `options`, and LORE_ROOT in `env`. What came before a bad option still says how to report that."""
    words = _split_at_equals(arguments)
    for word in words:
        if word == "--plugin":
            options[word] = ""
        elif word in ("--engine", "--part", "--root"):
            options[word] = next(words, "")
        else:
            raise _invalid(f"lore-hook has no option {word[:40]!r}.", hint=_USAGE)
        if word == "--root":
            env.setdefault("LORE_ROOT", options[word])
    part = options.get("--part", "1")
    has_hooks = registry.get(options.get("--engine", "")).hooks is not None
    if not has_hooks or not part.isdecimal() or int(part) < 1:
        options.pop("--part", None)
        *names, last = [agent.name for agent in registry.all_agents() if agent.hooks]
        message = f"lore-hook needs --engine {', '.join(names)} or {last}, and parts count from 1."
        raise _invalid(message, hint=_USAGE)


def _split_at_equals(arguments: list[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("--"):
            yield from argument.split("=", 1)
        else:
            yield argument


def _parse_event(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_INPUT:
        from lore.errors import TooLarge

        raise TooLarge(
            f"The hook's input is larger than {MAX_INPUT >> 20} MiB.", hint="The prompt goes on without lore."
        )
    try:
        event = fast_json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict) or not isinstance(event.get("hook_event_name"), str):
        raise _invalid("The hook's input is not a JSON event.", hint="Check what calls lore-hook.")
    return event


def _invalid(message: str, *, hint: str) -> Exception:
    """Return an InvalidValue. Importing lore's errors would add a twentieth to the wait of a prompt that has none."""
    from lore.errors import InvalidValue

    return InvalidValue(message, hint=hint)


def _answer(event: dict[str, Any], options: dict[str, str], env: dict[str, str]) -> dict[str, Any]:
    """Return what to print for an event. It is empty if there is nothing to say."""
    part = int(options["--part"]) if "--part" in options else None
    agent = registry.get(options["--engine"])
    assert agent.hooks
    if agent.hooks.is_from_other_program and agent.hooks.is_from_other_program(env, event):
        return {}
    if agent.hooks.translate_event:
        event = agent.hooks.translate_event(event)
    root = _installed_root(options, env)
    call = HookCall(agent, event, part, env, installed_root=root, is_from_plugin="--plugin" in options)
    if call.is_from_plugin and _setup_has_hooks(call):
        return {}
    if _concerns_guards(call):
        return _answer_for_guards(call)
    if call.event_name == "PreToolUse" or _may_be_typed_command(call):
        from lore.hook import typed_review

        answer = typed_review.answer(call)
        if answer:
            return answer
    if call.is_silenced:
        return {}
    if call.event_name in ("PreCompact", "PostCompact"):
        from lore.hook.sent_state import SentState

        SentState(call.root, call.conversation).forget_paths()
    if call.event_name in ("SessionEnd", "PreCompact"):
        from lore.hook import delivery

        delivery.request_review(call)
    if call.event_name in ("SessionStart", "SubagentStart", "UserPromptSubmit"):
        return _answer_with_memory(call)
    return {}


def _installed_root(options: dict[str, str], env: dict[str, str]) -> str:
    """Return the store that the hook was installed for. Setup names any store but the one in the home folder."""
    if "--plugin" in options:
        return files.store_root({**env, "LORE_ROOT": ""})
    return files.store_root({"HOME": files.home(env), "LORE_ROOT": options.get("--root")})


def _concerns_guards(call: HookCall) -> bool:
    """Return whether the event is the end of a turn, or is about a tool that runs, edits or reads."""
    support = call.hooks.tool_calls
    if not support:
        return False
    if call.event_name in ("PreToolUse", "PostToolUse"):
        return str(call.event.get("tool_name")) in support.tools
    return call.event_name == "Stop"


def _answer_for_guards(call: HookCall) -> dict[str, Any]:
    """Return a refusal, or else the facts for the call's paths. A store that fails lets the call through in silence."""
    from lore.hook import tool_events

    for root in call.guard_roots[1:] + call.guard_roots[:1]:  # the one that tells path facts comes last
        try:
            answer = tool_events.answer(call, root)
        except Exception as error:
            _record_failure(error, root)
            continue
        if answer:
            return answer
    return {}


def _answer_with_memory(call: HookCall) -> dict[str, Any]:
    from lore.hook import sqlite_driver

    sqlite_driver.load()
    from lore.hook import delivery

    context, message = delivery.deliver(call)
    answer: dict[str, Any] = {}
    if message:
        answer[call.hooks.message_key] = f"lore: {message}"
    if context:
        answer |= call.hooks.context_answer(call.event["hook_event_name"], context)
    return answer


def _may_be_typed_command(call: HookCall) -> bool:
    """Return whether the prompt begins with `lore`, in a client that can say whether a person sent it."""
    if not call.hooks.is_attended:
        return False
    return call.typed_text.lstrip()[:7].lower().lstrip("`/$").startswith("lore")


def _setup_has_hooks(call: HookCall) -> bool:
    """Return whether setup has installed hooks too. The plugin yields to those, since a client would run both."""
    settings = files.read_cache(call.hooks_file)
    if not isinstance(settings, dict):
        return False
    hooks = str(settings.get("hooks"))
    return "lore-hook" in hooks and f"--engine {call.agent.name}" in hooks


def _record_failure(error: Exception, root: str) -> str:
    """Save the failure for `lore doctor`, and return what to tell the person."""
    from lore.base.secrets.scrub import scrub
    from lore.base.sqlite_errors import to_lore_error
    from lore.base.text import visible

    fault = to_lore_error(error, root)
    files.record_failure(os.path.join(root, files.HOOK_FAILURE), scrub(str(fault)))
    return f"lore: memory could not load. {visible(scrub(fault.message))} Run `lore doctor`."
