"""`lore trace`: keeping a trace of a conversation, and starting a suite from one."""

import os
import re
import shlex
from pathlib import Path

from lore.base import files, project_id
from lore.base.model_names import AGENT_CLIS
from lore.base.text import short_id
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import parse_id_prefix, require_one
from lore.core.gate import Action
from lore.core.model.conversations import Thread, ThreadEntry
from lore.errors import InvalidValue, MatchNotFound
from lore.experiments import suite_file
from lore.experiments.suite_file import Case
from lore.history.db import entries
from lore.history.fixes import command_kinds
from lore.history.search import find_conversation, search_index
from lore.history.search.search_index import SearchFilters
from lore.learning.by_rules import command_runs
from lore.learning.by_rules.command_runs import CommandRun
from lore.learning.conversation_part import ConversationPart
from lore.skills import trace_files
from lore.skills.trace_files import Trace

_MAX_PROMPT_CHARS = 20_000


def capture(ctx: Context, session: str | None) -> tuple[str, Trace, int]:
    """Keep a trace of a conversation. Return its id, the trace, and how many old ones were deleted to make room."""
    thread, all_entries = _read_conversation(ctx, session)
    events = trace_files.events_that_fit(all_entries)
    commit = ""
    if not thread.machine and os.path.isdir(thread.cwd):
        commit = project_id.commit_at(Path(thread.cwd), ctx.env, all_entries[0].at)
    left_out = len(all_entries) - len(events)
    trace = Trace(thread.engine, thread.session, thread.project, thread.cwd, commit, events, left_out)
    trace_id, deleted = trace_files.folder(ctx.root).add(trace)
    return trace_id, trace, deleted


def _read_conversation(ctx: Context, session: str | None) -> tuple[Thread, list[ThreadEntry]]:
    """Read the conversation with this id or, without one, the caller's own, or else this project's latest."""
    with search_index.open_view(ctx, SearchFilters(everywhere=session is not None)) as view:
        if session is None:
            candidates = find_conversation.main_threads(view.threads.values())
        else:
            main_threads = find_conversation.main_threads(view.visible_threads)
            conversation = find_conversation.conversation_named(main_threads, session)
            candidates = [thread for thread in main_threads if thread.conversation == conversation]
        if candidates:
            chosen = max(candidates, key=lambda thread: (thread.session == ctx.actor.session, thread.last_at))
            all_entries = list(entries.of_thread(view.db, chosen.id, since=view.posting_filter.since))
            if all_entries:
                return chosen, all_entries
        hint = "Name one; `lore timeline --all` shows the ids."
        raise MatchNotFound("There is no conversation here to trace.", hint=hint)


def list_all(ctx: Context) -> dict[str, Trace]:
    """Return the traces by id, the latest first."""
    return trace_files.folder(ctx.root).read_all()


def find(ctx: Context, name: str | None) -> tuple[str, Trace]:
    """Return the trace whose id begins with `name` or, with no name, the latest, together with its id."""
    by_id = list_all(ctx)
    prefix = "" if name is None else parse_id_prefix(name)
    if prefix:
        matching_ids = [trace_id for trace_id in by_id if trace_id.startswith(prefix)]
        what = f"trace has the id {prefix}"
    else:
        matching_ids = list(by_id)[:1]
        what = "trace is kept"
    hint = "`lore trace show` lists them, and `lore trace capture` keeps one."
    chosen_id = require_one(matching_ids, what, lambda trace_id: (trace_id, by_id[trace_id].session), hint=hint)
    return chosen_id, by_id[chosen_id]


def remove(ctx: Context, name: str) -> str:
    """Delete a trace, and return its id."""
    gate.require(ctx.actor, Action.CONFIGURE, "remove a trace")
    trace_id, trace = find(ctx, name)
    trace_files.folder(ctx.root).delete_where(lambda stored: stored == trace)
    return trace_id


def start_suite(ctx: Context, name: str | None, folder: Path) -> tuple[Path, Case]:
    """Write a suite with one case that is made from a trace. Return the suite's file and that case."""
    trace_id, trace = find(ctx, name)
    path = folder / suite_file.FILE
    if folder.is_file():
        raise InvalidValue(f"{folder} exists, and is left as it is.", hint="Name a new folder.")
    if path.exists():
        raise InvalidValue(f"{path} exists, and is left as it is.", hint="Name a new folder.")
    case = _case_from(ctx, trace)
    runner = trace.engine if trace.engine in AGENT_CLIS else ""
    files.write(path, [suite_file.starter_text(runner, case, f"the trace {short_id(trace_id)}").encode()])
    return path, case


def _case_from(ctx: Context, trace: Trace) -> Case:
    prompt, check = _first_failed_task(trace)
    top = trace.cwd
    if os.path.isdir(trace.cwd):
        top = str(project_id.locate(Path(trace.cwd), ctx.env).top)
    # The conversation may have entered the checkout through a link, and so have two names for it.
    entered_as = _name_as_entered(top, Path(trace.cwd))
    if entered_as != top:
        longest_first = sorted((entered_as, top), key=len, reverse=True)
        either_name = re.compile("|".join(re.escape(name) for name in longest_first))
        check = either_name.sub(lambda _: top, check)
        prompt = either_name.sub(lambda _: top, prompt)
    if check and trace.cwd != entered_as:
        check = f"cd {shlex.quote(os.path.relpath(trace.cwd, entered_as))} && {check}"
    # Nothing in the case may reach the person's own checkout: no path, and no remote for a `git push`.
    if top:
        check = command_runs.portable(check, top)
        prompt = prompt.replace(top, ".")
        if top in check or (command_kinds.REPOSITORY_TOP in check and not trace.commit):
            check = ""
    setup = ""
    if trace.commit:
        clone = f"git clone -q --no-checkout {shlex.quote(top)} ."
        setup = f"{clone} && git checkout -q {trace.commit} && git remote remove origin"
    return Case(f"trace-{short_id(trace.session)}", check, prompt, setup=setup)


def _name_as_entered(top: str, cwd: Path) -> str:
    """Return the part of `cwd` that leads to the top of the checkout, which may be through a link."""
    for folder in (cwd, *cwd.parents):
        if os.path.realpath(folder) == top:
            return str(folder)
    return top


def _first_failed_task(trace: Trace) -> tuple[str, str]:
    """Return the prompt of the task that first went wrong, and the last command that was run for it."""
    thread = Thread(trace.engine, trace.session, "", trace.project, trace.cwd, trace.cwd)
    part = ConversationPart(thread, [event.entry for event in trace.events], [], headless=False)
    prompt = ""
    steps: list[CommandRun] = []
    for event in command_runs.timeline(part, part.entries):
        if isinstance(event, CommandRun):
            if event.is_a_step:
                steps.append(event)
        elif event.role == "user" and not any(step.failed for step in steps):
            prompt = event.text
            steps = []
        elif event.role == "user" and steps[-1].passed:
            break
    last_command = steps[-1].text if steps else ""
    return prompt[:_MAX_PROMPT_CHARS], last_command
