"""`lore mcp` over stdio without click, and without the SDK until the first call.

Only a command line that is plainly right is read here. Any other goes to click, which explains what is wrong.
"""

from __future__ import annotations

import os

from lore.base import files
from lore.mcp import recording
from lore.mcp.front import Opening

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from lore.core.context import Context


def run(arguments: list[str]) -> int | None:
    """Serve one client and return the exit status, or None if the command line is not plainly right."""
    options = parse(arguments)
    if options is None:
        return None
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        return None
    _refuse_a_projects_store(cwd)
    tools = options.get("--tools", "lore")
    answers = recording.answers(tools)
    if not answers:
        return None
    opening = Opening(answers)
    if opening.serve():
        _hand_over(opening, cwd, options.get("--engine", ""), options.get("--folder"), tools)
    return 0


def parse(arguments: list[str]) -> dict[str, str] | None:
    """Return the value of each option by its name, or None if the command line is not plainly right."""
    options = {}
    rest = iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if not equals:
            value = next(rest, "")
        if name not in ("--engine", "--folder", "--tools") or not value:
            return None
        options[name] = value
    if options.get("--tools", "lore") not in recording.TOOL_SETS:
        return None
    if "--folder" in options and not os.path.isdir(os.path.expanduser(options["--folder"])):
        return None
    return options


def serve_with_sdk(ctx: Context, opening: Opening, engine: str, folder: Path | None, tools: str) -> None:
    """Serve the rest of a session, until the client closes stdin."""
    from lore.mcp import sdk_session, server

    engine = engine or ctx.env.get("LORE_ENGINE", "")
    sdk_session.take_over(server.build_for_stdio(ctx.env, ctx.cwd, engine, folder, tools), opening)


def _hand_over(opening: Opening, cwd: str, engine: str, folder: str | None, tools: str) -> None:
    """Load the rest of lore. The folders are not checked again: hours may have passed, and a worktree may be gone."""
    from pathlib import Path

    from lore.cli.run_command import shell_context

    with shell_context(for_agent=True, cwd=Path(cwd)) as ctx:
        fixed_folder = None if folder is None else (ctx.cwd / ctx.settings.expand_home(folder)).resolve()
        serve_with_sdk(ctx, opening, engine, fixed_folder, tools)


def _refuse_a_projects_store(cwd: str) -> None:
    """Raise now, and not at the first call, if the store came with the project. A private store never did."""
    root = files.store_root(os.environ)
    if os.name != "nt" and os.path.exists(root) and os.stat(root).st_mode & 0o077:
        from pathlib import Path

        from lore.admin import guarded_environment

        guarded_environment.guarded(Path(root), os.environ, Path(cwd))
