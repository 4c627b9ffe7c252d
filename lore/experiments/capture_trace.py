"""Keeping a trace of a conversation, and starting a suite from one."""

import os
import re
import shlex
from pathlib import Path

from lore.base import files, project_id
from lore.base.model_names import LOGINS
from lore.base.text import short
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import id_prefix, only
from lore.core.gate import Act
from lore.core.model.conversations import Thread
from lore.errors import InvalidValue, MatchNotFound
from lore.experiments import suite
from lore.experiments.suite import Case
from lore.history.db import entries
from lore.history.fixes import command_kinds
from lore.history.search import find_conversation, search
from lore.history.search.search import Where
from lore.learning.by_rules import commands
from lore.learning.by_rules.commands import Run
from lore.learning.conversation_part import Part
from lore.skills import traces
from lore.skills.traces import Trace

_MAX_PROMPT = 20_000


def capture(ctx: Context, session: str | None) -> tuple[str, Trace, int]:
    """Of one conversation; or else the caller's own, or this project's latest. Also says how many old ones went."""
    with search.opened(ctx, Where(everywhere=session is not None)) as shelf:
        known = find_conversation.mains(shelf.every if session is not None else shelf.threads.values())
        wanted = find_conversation.conversation_named(known, session) if session is not None else None
        chosen = [each for each in known if wanted in (None, each.conversation)]
        thread = max(chosen, key=lambda each: (each.session == ctx.actor.session, each.last_at), default=None)
        if not thread or not (whole := list(entries.of_thread(shelf.db, thread.id, since=shelf.filter.since))):
            hint = "Name one; `lore timeline --all` shows the ids."
            raise MatchNotFound("There is no conversation here to trace.", hint=hint)
    events, is_here = traces.bounded(whole), not thread.machine and os.path.isdir(thread.cwd)
    commit = project_id.commit_at(Path(thread.cwd), ctx.env, whole[0].at) if is_here else ""
    trace = Trace(thread.engine, thread.session, thread.project, thread.cwd, commit, events, len(whole) - len(events))
    name, evicted = traces.cabinet(ctx.root).add(trace)
    return name, trace, evicted


def every(ctx: Context) -> dict[str, Trace]:
    return traces.cabinet(ctx.root).every()


def find(ctx: Context, name: str | None) -> tuple[str, Trace]:
    """With no name, the latest."""
    known, prefix = list(every(ctx).items()), "" if name is None else id_prefix(name)
    found = [each for each in known if each[0].startswith(prefix)] if prefix else known[:1]
    hint = "`lore trace show` lists them, and `lore trace capture` keeps one."
    what = f"trace has the id {prefix}" if prefix else "trace is kept"
    return only(found, what, lambda each: (each[0], each[1].session), hint=hint)


def remove(ctx: Context, name: str) -> str:
    gate.require(ctx.actor, Act.CONFIGURE, "remove a trace")
    name, trace = find(ctx, name)
    traces.cabinet(ctx.root).discard(lambda each: each == trace)
    return name


def start_suite(ctx: Context, name: str | None, folder: Path) -> tuple[Path, Case]:
    name, trace = find(ctx, name)
    if (path := folder / suite.FILE).exists() or folder.is_file():
        raise InvalidValue(
            f"{folder if folder.is_file() else path} exists, and is left as it is.", hint="Name a new folder."
        )
    case = _case(ctx, trace)
    runner = trace.engine if trace.engine in LOGINS else ""
    files.write(path, [suite.start(runner, case, f"the trace {short(name)}").encode()])
    return path, case


def _case(ctx: Context, trace: Trace) -> Case:
    prompt, check = _first_trouble(trace)
    top = str(project_id.locate(Path(trace.cwd), ctx.env).top) if os.path.isdir(trace.cwd) else trace.cwd
    # The conversation may have entered the checkout through a link, and so have two names for it.
    cwd = Path(trace.cwd)
    entered = next((str(each) for each in (cwd, *cwd.parents) if top and os.path.realpath(each) == top), top)
    if entered != top:
        names = re.compile("|".join(map(re.escape, sorted((entered, top), key=len, reverse=True))))
        check, prompt = (names.sub(lambda _: top, text) for text in (check, prompt))
    if check and trace.cwd != entered:
        check = f"cd {shlex.quote(os.path.relpath(trace.cwd, entered))} && {check}"
    # Nothing in the case may reach the person's own checkout: no path, and no remote for a `git push`.
    if top:
        check, prompt = commands.portable(check, top), prompt.replace(top, ".")
        if top in check or (command_kinds.TOP in check and not trace.commit):
            check = ""
    clone = f"git clone -q --no-checkout {shlex.quote(top)} ."
    setup = f"{clone} && git checkout -q {trace.commit} && git remote remove origin" if trace.commit else ""
    return Case(f"trace-{short(trace.session)}", check, prompt, setup=setup)


def _first_trouble(trace: Trace) -> tuple[str, str]:
    """The task that first went wrong, and the last command that was run for it."""
    thread = Thread(trace.engine, trace.session, "", trace.project, trace.cwd, trace.cwd)
    part = Part(thread, [each.entry for each in trace.events], [], headless=False)
    prompt, steps = "", list[Run]()
    for event in commands.timeline(part, part.entries):
        if isinstance(event, Run):
            if event.is_a_step:
                steps.append(event)
        elif event.role == "user" and not any(each.failed for each in steps):
            prompt, steps = event.text, []
        elif event.role == "user" and steps[-1].passed:
            break
    return prompt[:_MAX_PROMPT], steps[-1].text if steps else ""
