"""lore-hook --engine claude|codex|gemini|opencode [--part N] [--root DIR] [--plugin], with the event as JSON on stdin.

It exits 0 whatever happens: exit 2 would block the person's prompt.
"""

from __future__ import annotations

import gc
import os
import sys

from lore.base import fast_json, files
from lore.errors import InvalidValue, TooLarge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_INPUT = 16 << 20
_ENGINES = ("claude", "codex", "gemini", "opencode")
_USAGE = "Run `lore setup` to install the hooks again."


def main() -> None:
    gc.disable()
    _respond()
    # Everything is written and closed. Tearing the interpreter down would add a tenth to every prompt's wait.
    os._exit(0)


def _respond() -> None:
    env = dict(os.environ)
    options: dict[str, str] = {}
    try:
        if env.get("LORE_SKIP", "").strip().lower() not in ("", "0", "false", "no", "off"):
            return
        _parse(sys.argv[1:], options, env)
        if sys.stdin is None or sys.stdin.isatty():
            print(__doc__, file=sys.stderr, flush=True)
            return
        answer = _answer(_read_event(), options, env)
    except Exception as error:
        answer = _failure(error, env, tell=options.get("--part", "1") == "1")
    if answer:
        try:
            with open(1, "wb", closefd=False) as stdout:
                stdout.write(fast_json.dumps(answer).encode() + b"\n")
        except OSError:
            pass  # the client has gone


def _parse(arguments: list[str], options: dict[str, str], env: dict[str, str]) -> None:
    words = (word for each in arguments for word in (each.split("=", 1) if each.startswith("--") else [each]))
    for word in words:
        if word not in ("--engine", "--part", "--root", "--plugin"):
            raise InvalidValue(f"lore-hook has no option {word[:40]!r}.", hint=_USAGE)
        options[word] = "" if word == "--plugin" else next(words, "")
        if word == "--root":
            env.setdefault("LORE_ROOT", options[word])
    part = options.get("--part", "1")
    if options.get("--engine") not in _ENGINES or not part.isdecimal() or int(part) < 1:
        options.pop("--part", None)
        raise InvalidValue(
            "lore-hook needs --engine claude, codex, gemini or opencode, and parts count from 1.", hint=_USAGE
        )


def _read_event() -> dict[str, Any]:
    data = sys.stdin.buffer.read(MAX_INPUT + 1)
    if len(data) > MAX_INPUT:
        raise TooLarge(
            f"The hook's input is larger than {MAX_INPUT >> 20} MiB.", hint="The prompt goes on without lore."
        )
    try:
        event = fast_json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict) or not isinstance(event.get("hook_event_name"), str):
        raise InvalidValue("The hook's input is not a JSON event.", hint="Check what calls lore-hook.")
    return event


def _answer(event: dict[str, Any], options: dict[str, str], env: dict[str, str]) -> dict[str, Any]:
    called, engine = event["hook_event_name"], options["--engine"]
    name = event["hook_event_name"] = "UserPromptSubmit" if called == "BeforeAgent" else called
    if "--plugin" in options and _setup_has_hooks(engine, env):
        return {}
    event["cwd"] = _folder(event, engine, env)
    # The other clients do not say whether a person sent the prompt.
    prompt = event.get("prompt") if engine in ("claude", "codex") else None
    if name == "PreToolUse" or (
        isinstance(prompt, str) and prompt.lstrip()[:7].lower().lstrip("`/$").startswith("lore")
    ):
        from lore.hook import typed_review

        if answer := typed_review.answer(event, engine, env):
            return answer
    if name in ("SessionEnd", "PreCompact"):
        from lore.hook.delivery import note_end

        note_end(event, engine, env)
    if name not in ("SessionStart", "SubagentStart", "UserPromptSubmit"):
        return {}
    from lore.hook.delivery import deliver

    text, message = deliver(event, engine, int(options["--part"]) if "--part" in options else None, env)
    answer = {"systemMessage": f"lore: {message}"} if message else {}
    if text:
        answer["hookSpecificOutput"] = {"hookEventName": called, "additionalContext": text}
    return answer


def _folder(event: dict[str, Any], engine: str, env: dict[str, str]) -> str:
    """A conversation has one project, as its MCP server does, even while Claude has stepped into a subfolder."""
    cwd, launched_in = str(event.get("cwd") or os.getcwd()), env.get("CLAUDE_PROJECT_DIR", "")
    return launched_in if engine == "claude" and launched_in and cwd.startswith(launched_in + os.sep) else cwd


def _setup_has_hooks(engine: str, env: dict[str, str]) -> bool:
    """The plugin yields to the hooks that setup installed, since a client would run both."""
    folder, name = (files.claude_home, "settings.json") if engine == "claude" else (files.codex_home, "hooks.json")
    settings = files.read_cache(os.path.join(folder(env), name))
    hooks = str(settings.get("hooks")) if isinstance(settings, dict) else ""
    return "lore-hook" in hooks and f"--engine {engine}" in hooks


def _failure(error: Exception, env: dict[str, str], *, tell: bool) -> dict[str, Any]:
    from lore.base.secrets.scrub import scrub
    from lore.base.sqlite_errors import named
    from lore.base.text import visible

    root = files.store_root(env)
    fault = named(error, root)
    files.note_failure(os.path.join(root, files.HOOK_FAILURE), scrub(str(fault)))
    message = f"lore: memory could not load. {visible(scrub(fault.message))} Run `lore doctor`."
    return {"systemMessage": message} if tell else {}
