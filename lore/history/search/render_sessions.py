"""A conversation, a timeline and a fix, as lines and as JSON."""

import re
from collections.abc import Iterator

from lore.base.text import Line, counted, one_line, short
from lore.core.model.conversations import Entry, timestamp
from lore.history.fixes.find_fix import Found, Occurrence, is_mere_retry
from lore.history.fixes.from_beliefs import FixBelief
from lore.history.search.render_hits import (
    Json,
    call_line,
    heading,
    labelled,
    local,
    paragraphs,
    spot_json,
    thread_json,
    ways_back,
)
from lore.history.search.session_and_timeline import Moment, Reading

_MAX_STEPS = 12
_MAX_CLAIM = 1500


def entry_json(entry: Entry) -> Json:
    return {"role": entry.role, "text": entry.text, "file": entry.file or None, "at": timestamp(entry.at)}


def reading_json(reading: Reading) -> Json:
    return thread_json(reading.thread) | {
        "resume": reading.resume or None,
        "continues": reading.thread.continues or None,
        "summary": reading.summary or None,
        "offset": reading.offset,
        "total": reading.total,
        "entries": [
            {"entry": reference, **entry_json(entry), "exit_status": entry.status}
            for reference, entry in reading.entries
        ],
    }


def reading_lines(reading: Reading, grep: str | None, trunc: int) -> Iterator[Line]:
    thread = reading.thread
    yield "  ".join(
        filter(None, [thread.engine, thread.session, thread.project, thread.machine and f"on {thread.machine}"])
    )
    yield f"{local(thread.first_at)} to {local(reading.last_at)}"
    if thread.continues:
        yield f"It was forked from {thread.continues}, which has the earlier part."
    if reading.summary:
        yield f"summary, by a model and unchecked: {reading.summary}"
    if reading.resume:
        yield f"resume: {reading.resume}"
    for reference, entry in reading.entries:
        yield from entry_lines(reference, entry._replace(text=_cut(entry.text, grep, trunc)))
    if not reading.entries:
        yield "No entry matches." if grep is not None and not reading.total else "There are no more entries."


def entry_lines(reference: str, entry: Entry) -> Iterator[Line]:
    status = "" if entry.status is None else f"exit {entry.status}"
    who = f"subagent {entry.role}" if "." in reference else entry.role
    yield "  ".join(filter(None, [f"[{reference}] {who}", entry.file, status]))
    # Indented, so that no stored line can pass for one of these headings.
    yield from ((f"    {line}".expandtabs(4).rstrip(), []) for line in entry.text.splitlines())


def _cut(text: str, grep: str | None, trunc: int) -> str:
    if not trunc or len(text) <= trunc:
        return text
    found = re.search(r"\s+".join(map(re.escape, grep.split())), text, re.IGNORECASE) if grep else None
    start = min(max(found.start() - trunc // 2, 0) if found else 0, len(text) - trunc)
    return f"{'…' if start else ''}{text[start : start + trunc]}… ({len(text):,} characters; --trunc 0 shows all)"


def moment_json(moment: Moment) -> Json:
    return spot_json(moment.spot) | {"text": moment.snippet.text, "edits": moment.edits, "reads": moment.reads}


def moment_lines(moment: Moment, *, with_project: bool) -> Iterator[Line]:
    yield heading(moment.spot, with_project=with_project)
    yield labelled("  ", moment.snippet)
    if touches := [counted(count, what) for count, what in ((moment.edits, "edit"), (moment.reads, "read")) if count]:
        yield f"  {moment.spot.entry.file}: {', '.join(touches)}"
    yield next(ways_back(moment.spot))


def fixes_json(found: Found) -> Json:
    return {
        "fixes": list(map(occurrence_json, found.mended)),
        "beliefs": list(map(_fix_belief_json, found.beliefs)),
        "unfixed": list(map(occurrence_json, found.unmended)),
    }


def fixes_lines(found: Found, *, with_project: bool) -> list[Line]:
    """Return the fixes, or, if there is none, the failures that stayed open."""
    groups = [occurrence_lines(fix, with_project=with_project) for fix in found.mended]
    groups += [fix_belief_lines(fix, with_project=with_project) for fix in found.beliefs]
    return paragraphs(groups or [occurrence_lines(failure, with_project=with_project) for failure in found.unmended])


def _fix_belief_json(fix: FixBelief) -> Json:
    return {
        "id": short(fix.belief.key),
        "claim": fix.belief.text,
        "trust": fix.belief.trust,
        "error": fix.error.quote,
        "at": timestamp(fix.error.at),
        "engine": fix.error.engine,
        "session_id": fix.error.session,
        "project": fix.project,
    }


def fix_belief_lines(fix: FixBelief, *, with_project: bool) -> Iterator[Line]:
    parts = [local(fix.error.at), fix.error.engine, fix.error.session]
    if with_project:
        parts.append(fix.project)
    yield "  ".join([*parts, "(that conversation is not on this machine)"])
    yield f"  belief: {one_line(fix.belief.text, _MAX_CLAIM)}"
    yield f"  read:   lore belief show {short(fix.belief.key)}"


def occurrence_json(found: Occurrence) -> Json:
    command = found.call.text if found.call and found.call.role == "command" else None
    shape = spot_json(found.spot) | {"error": found.error.text, "command": command}
    if repair := found.repair:
        shape |= {"tried": list(map(entry_json, repair.tried)), "steps": list(map(entry_json, repair.steps))}
        shape |= {"worked": repair.worked.text, "times": found.times}
    return shape


def occurrence_lines(found: Occurrence, *, with_project: bool) -> Iterator[Line]:
    yield heading(found.spot, with_project=with_project) + (f"  ({found.times} times)" if found.times > 1 else "")
    if found.call:
        yield f"  failed: {call_line(found.call, found.spot.entry.status or None)}"
    yield labelled("          " if found.call else "  failed: ", found.error)
    if repair := found.repair:
        yield from _step_lines("tried:", repair.tried)
        yield from ["          which was not enough"] if repair.tried else []
        yield from _step_lines("then:", repair.steps)
        idle = "  (with nothing done in between)" if is_mere_retry(found.call, repair) else ""
        yield f"  worked: {call_line(repair.worked)}{idle}"
    else:
        yield "  lore saw no later run of it pass."
    yield from ways_back(found.spot)


def _step_lines(label: str, steps: list[Entry]) -> Iterator[str]:
    if left_out := steps[:-_MAX_STEPS]:
        yield f"  {label:<7} {counted(len(left_out), 'earlier step')}, and"
    for step in steps[-_MAX_STEPS:]:
        yield f"  {label:<7} {call_line(step)}" + (f"  {one_line(step.text, 80)}" if step.role == "edit" else "")
