"""Skills with their record and their files, and traces."""

from collections.abc import Iterator

from lore.base.text import Line, counted, one_line, short
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Op, Use, version
from lore.core.write import reverse_write
from lore.history.search import render_sessions
from lore.memory.render_facts import Json, place_json, when, who
from lore.skills import render_diff
from lore.skills.edit_skills import Skill
from lore.skills.install import Placed
from lore.skills.traces import Trace

_USES = 10


def skill_json(skill: Skill) -> Json:
    return {
        "name": skill.value.skill,
        "trigger": skill.value.text,
        **place_json(skill.item.scope),
        "version": short(version(skill.value.body)),
        "retired": skill.retired,
        "uses": skill.tally(),
        "successes": skill.tally("success"),
        "failures": skill.tally("failure"),
        "files": list(map(placed_json, skill.copies)),
    }


def placed_json(placed: Placed) -> Json:
    return {"agent": placed.reader or None, "path": str(placed.copy.file), "state": placed.copy.state}


def detail_json(skill: Skill) -> Json:
    history = [
        {"version": _version(op) or None, "at": timestamp(op.frame.at), "machine": op.frame.by} for op in skill.history
    ]
    return skill_json(skill) | {
        "body": skill.value.body,
        "destructive": render_diff.hazards_json(skill.value),
        "history": history,
        "record": list(map(use_json, skill.uses)),
    }


def use_json(use: Use) -> Json:
    return {
        "version": short(use.version),
        "at": timestamp(use.at),
        "outcome": use.verdict or None,
        "counts": use.counts,
        "commit": use.commit or None,
        "command": use.command or None,
        "evidence": use.evidence or None,
        "engine": use.origin.engine or None,
        "session_id": use.origin.session or None,
    }


def _version(op: Op) -> str:
    return short(version(op.value.body)) if op.value else ""


def skill_lines(skill: Skill) -> Iterator[str]:
    record = f"{counted(skill.tally(), 'use')}: {skill.tally('success')} worked, {skill.tally('failure')} failed"
    labels = [skill.item.scope.partition(":")[2], short(version(skill.value.body)), "retired" if skill.retired else ""]
    yield "  ".join(filter(None, [skill.value.skill, *labels, record if skill.tally() else "not used yet"]))
    yield f"  {one_line(skill.value.text, 110)}"
    yield from (f"  ! {each}" for each in troubles(skill))


def troubles(skill: Skill) -> list[str]:
    copies = (each for each in skill.copies if not (skill.retired and each.copy.state == "absent"))
    hidden = (
        f"It hides the version {short(version(each.value.body))} that was approved for {each.item.scope}."
        for each in skill.hidden
    )
    return [*filter(None, (each.trouble for each in copies)), *hidden]


def detail_lines(skill: Skill) -> Iterator[str]:
    heading, _, *marks = skill_lines(skill)
    yield from (heading, *marks)
    yield from (f"  installed: {each.copy.file}" for each in skill.copies if not each.trouble)
    yield from ("", *render_diff.diff(skill.value, skill.value), "", "Versions:")
    for op in reversed(skill.history):
        what = _version(op) or "retired"
        yield f"  {what:<8}  {when(op.frame.at)}  by {who(reverse_write.body(op).origin)} on {op.frame.by}"
    yield from ["Record:"] if skill.uses else []
    for use in reversed(skill.uses[-_USES:]):
        yield from use_lines(use)
    yield from [f"  And {len(skill.uses) - _USES:,} earlier. --json has all."] if len(skill.uses) > _USES else []


def use_lines(use: Use) -> Iterator[str]:
    origin = use.origin
    source = f"{origin.engine} {short(origin.session)}" if origin.actor == "job" else f"reported by {who(origin)}"
    source += ", which does not count" if use.verdict and not use.counts else ""
    parts = [short(use.version), when(use.at), use.verdict or "no outcome", use.commit and f"at {short(use.commit)}"]
    yield "  " + "  ".join(filter(None, [*parts, source]))
    yield from [f"      $ {one_line(use.command)}"] if use.command and use.verdict == "failure" else []
    yield from [f"      {use.evidence}"] if use.evidence else []


def trace_json(name: str, trace: Trace) -> Json:
    return {
        "id": short(name),
        "engine": trace.engine,
        "session_id": trace.session,
        "project": trace.project,
        "commit": trace.commit or None,
        "at": timestamp(trace.events[0].at),
        "kept": len(trace.events),
        "left_out": trace.left_out,
    }


def events_json(trace: Trace) -> list[Json]:
    return [
        {"entry": str(each.n), **render_sessions.entry_json(each.entry), "exit_status": each.status}
        for each in trace.events
    ]


def trace_line(name: str, trace: Trace) -> str:
    size = counted(len(trace.events), "event") + (f", {trace.left_out:,} left out" if trace.left_out else "")
    commit = trace.commit and f"at {short(trace.commit)}"
    parts = [short(name), when(trace.events[0].at), trace.engine, short(trace.session), trace.project, commit, size]
    return "  ".join(filter(None, parts))


def trace_lines(name: str, trace: Trace) -> Iterator[Line]:
    yield trace_line(name, trace)
    for each in trace.events:
        yield from render_sessions.entry_lines(str(each.n), each.entry)
