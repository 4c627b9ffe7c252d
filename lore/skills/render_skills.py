"""Skills with their record and their files, and traces, as text."""

from collections.abc import Iterator

from lore.base.text import OutputLine, one_line, pluralize, short_id
from lore.core.model.ops import Use
from lore.core.scope import Scope
from lore.core.write import reverse_write
from lore.history.search import render_sessions
from lore.history.search.render_hits import columns
from lore.memory.render_facts import author_name, utc_time
from lore.skills import render_diff
from lore.skills.edit_skills import SkillRecord
from lore.skills.skill_shapes import version_id
from lore.skills.trace_files import Trace

_SHOWN_USES = 10


def skill_lines(skill: SkillRecord) -> Iterator[str]:
    yield _heading(skill)
    yield f"  {one_line(skill.value.text, 110)}"
    yield from _problem_lines(skill)


def _heading(skill: SkillRecord) -> str:
    parts = [skill.value.skill, Scope(skill.item.scope).name, version_id(skill.value) or ""]
    if skill.retired:
        parts.append("retired")
    uses = skill.count_uses()
    if uses:
        successes = skill.count_uses("success")
        failures = skill.count_uses("failure")
        parts.append(f"{pluralize(uses, 'use')}: {successes} worked, {failures} failed")
    else:
        parts.append("not used yet")
    return columns(parts)


def problems(skill: SkillRecord) -> list[str]:
    """Say what is wrong with a skill's files, and which other versions it hides."""
    sentences = []
    for installation in skill.copies:
        is_rightly_absent = skill.retired and installation.copy.state == "absent"
        if installation.problem and not is_rightly_absent:
            sentences.append(installation.problem)
    for hidden in skill.hidden:
        sentences.append(f"It hides the version {version_id(hidden.value)} that was approved for {hidden.item.scope}.")
    return sentences


def _problem_lines(skill: SkillRecord) -> list[str]:
    return [f"  ! {sentence}" for sentence in problems(skill)]


def detail_lines(skill: SkillRecord) -> Iterator[str]:
    """Show a skill with its files, its whole text, its versions and its latest uses."""
    yield _heading(skill)
    yield from _problem_lines(skill)
    for installation in skill.copies:
        if not installation.problem:
            yield f"  installed: {installation.copy.file}"
    yield ""
    yield from render_diff.diff_lines(skill.value, skill.value)
    yield ""
    yield "Versions:"
    for op in reversed(skill.history):
        version = version_id(op.value) or "retired"
        author = author_name(reverse_write.write_body(op).origin)
        yield f"  {version:<8}  {utc_time(op.frame.at)}  by {author} on {op.frame.by}"
    if skill.uses:
        yield "Record:"
    for use in reversed(skill.uses[-_SHOWN_USES:]):
        yield from _use_lines(use)
    if len(skill.uses) > _SHOWN_USES:
        yield f"  And {len(skill.uses) - _SHOWN_USES:,} earlier. --json has all."


def _use_lines(use: Use) -> Iterator[str]:
    parts = [short_id(use.version), utc_time(use.at), use.verdict or "no outcome"]
    if use.commit:
        parts.append(f"at {short_id(use.commit)}")
    source = f"reported by {author_name(use.origin)}"
    if use.origin.actor == "job":
        source = f"{use.origin.engine} {short_id(use.origin.session)}"
    if use.verdict and not use.is_evidence:
        source += ", which does not count"
    yield "  " + columns([*parts, source])
    if use.command and use.verdict == "failure":
        yield f"      $ {one_line(use.command)}"
    if use.evidence:
        yield f"      {use.evidence}"


def trace_line(name: str, trace: Trace) -> str:
    parts = [short_id(name), utc_time(trace.events[0].at), trace.engine, short_id(trace.session), trace.project]
    if trace.commit:
        parts.append(f"at {short_id(trace.commit)}")
    size = pluralize(len(trace.events), "event")
    if trace.left_out:
        size += f", {trace.left_out:,} left out"
    return columns([*parts, size])


def trace_lines(name: str, trace: Trace) -> Iterator[OutputLine]:
    yield trace_line(name, trace)
    for event in trace.events:
        yield from render_sessions.entry_lines(str(event.n), event.entry)
