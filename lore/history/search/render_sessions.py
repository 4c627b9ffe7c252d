"""A conversation, a timeline and a fix, as text."""

import re
from collections.abc import Iterator

from lore.base.text import OutputLine, one_line, pluralize, short_id
from lore.core.model.conversations import ThreadEntry
from lore.history.fixes.find_fix import FixResults, Occurrence, is_mere_retry
from lore.history.fixes.from_beliefs import FixBelief
from lore.history.fixes.repair_steps import Repair
from lore.history.search.render_hits import (
    call_line,
    columns,
    heading,
    local_time,
    paragraphs,
    read_and_resume_lines,
    read_line,
    snippet_line,
)
from lore.history.search.session_and_timeline import SessionPage, TimelineItem

_MAX_STEPS = 12
_MAX_CLAIM_CHARS = 1500


def conversation_lines(page: SessionPage, grep: str | None, trunc: int) -> Iterator[OutputLine]:
    """Show a page of a conversation. Each entry is cut to `trunc` characters around `grep`, unless `trunc` is 0."""
    yield from _page_heading(page)
    for reference, entry in page.entries:
        yield from entry_lines(reference, entry._replace(text=_truncate(entry.text, grep, trunc)))
    if page.entries:
        return
    if grep is not None and not page.total:
        yield "No entry matches."
    else:
        yield "There are no more entries."


def _page_heading(page: SessionPage) -> Iterator[str]:
    thread = page.thread
    parts = [thread.engine, thread.session, thread.project]
    if thread.machine:
        parts.append(f"on {thread.machine}")
    yield columns(parts)
    yield f"{local_time(thread.first_at)} to {local_time(page.last_at)}"
    if thread.continues:
        yield f"It was forked from {thread.continues}, which has the earlier part."
    if page.summary:
        yield f"summary, by a model and unchecked: {page.summary}"
    if thread.is_from_project_file:
        yield "It is from a file in the project, which someone else may have written."
    if page.resume_command:
        yield f"resume: {page.resume_command}"


def entry_lines(reference: str, entry: ThreadEntry) -> Iterator[OutputLine]:
    speaker = entry.role
    if "." in reference:
        speaker = f"subagent {speaker}"
    parts = [f"[{reference}] {speaker}", entry.file]
    if entry.status is not None:
        parts.append(f"exit {entry.status}")
    yield columns(parts)
    for line in entry.text.splitlines():
        # Indented, so that no stored line can pass for one of these headings.
        yield f"    {line}".expandtabs(4).rstrip(), []


def _truncate(text: str, grep: str | None, length: int) -> str:
    if not length or len(text) <= length:
        return text
    centred = _match_position(text, grep) - length // 2
    start = min(max(centred, 0), len(text) - length)
    shown = text[start : start + length]
    if start:
        shown = f"…{shown}"
    return f"{shown}… ({len(text):,} characters; --trunc 0 shows all)"


def _match_position(text: str, grep: str | None) -> int:
    """Return where the words of `grep` begin in the text, or 0."""
    if not grep:
        return 0
    pattern = r"\s+".join(re.escape(word) for word in grep.split())
    match = re.search(pattern, text, re.IGNORECASE)
    return match.start() if match else 0


def timeline_lines(item: TimelineItem, *, with_project: bool) -> Iterator[OutputLine]:
    """Show one conversation of a timeline."""
    yield heading(item.location, with_project=with_project)
    yield snippet_line("  ", item.snippet)
    accesses = []
    if item.edits:
        accesses.append(pluralize(item.edits, "edit"))
    if item.reads:
        accesses.append(pluralize(item.reads, "read"))
    if accesses:
        yield f"  {item.location.entry.file}: {', '.join(accesses)}"
    yield read_line(item.location)


def fixes_lines(fixes: FixResults, *, with_project: bool) -> list[OutputLine]:
    """Return the fixes, or, if there is none, the failures that stayed open."""
    groups = [failure_lines(fix, with_project=with_project) for fix in fixes.fixed]
    groups += [_fix_belief_lines(fix, with_project=with_project) for fix in fixes.beliefs]
    if not groups:
        groups = [failure_lines(failure, with_project=with_project) for failure in fixes.unfixed]
    return paragraphs(groups)


def _fix_belief_lines(fix: FixBelief, *, with_project: bool) -> Iterator[OutputLine]:
    parts = [local_time(fix.error.at), fix.error.engine, fix.error.session]
    if with_project:
        parts.append(fix.project)
    yield "  ".join([*parts, "(that conversation is not on this machine)"])
    yield f"  belief: {one_line(fix.belief.text, _MAX_CLAIM_CHARS)}"
    yield f"  read:   lore belief show {short_id(fix.belief.key)}"


def failure_lines(failure: Occurrence, *, with_project: bool) -> Iterator[OutputLine]:
    """Show a failure, and what was done until its command passed."""
    title = heading(failure.location, with_project=with_project)
    if failure.times > 1:
        title += f"  ({failure.times} times)"
    yield title
    if failure.call:
        yield f"  failed: {call_line(failure.call, failure.location.entry.status or None)}"
        yield snippet_line("          ", failure.error)
    else:
        yield snippet_line("  failed: ", failure.error)
    if failure.repair:
        yield from _repair_lines(failure.call, failure.repair)
    else:
        yield "  lore saw no later run of it pass."
    yield from read_and_resume_lines(failure.location)


def _repair_lines(failed_call: ThreadEntry | None, repair: Repair) -> Iterator[str]:
    if repair.tried:
        yield from _step_lines("tried:", repair.tried)
        yield "          which was not enough"
    yield from _step_lines("then:", repair.steps)
    worked = f"  worked: {call_line(repair.worked)}"
    if is_mere_retry(failed_call, repair):
        worked += "  (with nothing done in between)"
    yield worked


def _step_lines(label: str, steps: list[ThreadEntry]) -> Iterator[str]:
    if len(steps) > _MAX_STEPS:
        yield f"  {label:<7} {pluralize(len(steps) - _MAX_STEPS, 'earlier step')}, and"
    for step in steps[-_MAX_STEPS:]:
        line = f"  {label:<7} {call_line(step)}"
        if step.role == "edit":
            line += f"  {one_line(step.text, 80)}"
        yield line
