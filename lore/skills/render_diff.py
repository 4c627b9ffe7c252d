"""A change to a skill as a person reviews it: the body or the diff, what is destructive, and an experiment."""

from collections.abc import Iterator
from difflib import SequenceMatcher

import msgspec

from lore.base.text import counted, short
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Value
from lore.memory.render_facts import Json, when
from lore.skills import dangerous_lines
from lore.skills.experiment_reports import Comparison, Evaluation, Report

_CONTEXT = 3
_ADVICE = "This is advice, and no approval."


def _lines(value: Value | None) -> list[str]:
    return value.body.removesuffix("\n").split("\n") if value else []


def diff(was: Value | None, value: Value | None) -> list[str]:
    """Every line has a prefix, so that none can pass for lore's own. A marked line is shown even if it is unchanged."""
    old, new = _lines(was), _lines(value)
    marks = dict(dangerous_lines.find(value.body)) if value else {}
    rows: list[tuple[str, str]] = []
    for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        rows += [("-", line) for line in old[start:end] if tag != "equal"]
        for number in range(first, last):
            rows.append((" " if tag == "equal" else "+", new[number]))
            rows += [("!", marks[number + 1])] if number + 1 in marks else []
    changed = (index for index, (sign, _) in enumerate(rows) if sign != " ")
    shown = {near for index in changed for near in range(index - _CONTEXT, index + _CONTEXT + 1)}
    lines, hidden = [], 0
    for index, (sign, text) in enumerate(rows):
        if index in shown or was == value:
            lines += [*_gap(hidden), f"  {sign} {text.expandtabs(4)}".rstrip()]
        hidden = 0 if index in shown or was == value else hidden + 1
    return lines + _gap(hidden)


def diff_text(was: Value | None, value: Value | None) -> str:
    return "\n".join(line[2:] for line in diff(was, value))


def _gap(count: int) -> list[str]:
    return [f"  … {counted(count, 'unchanged line')}"] if count else []


def change_json(name: str, was: Value | None, value: Value | None, evaluation: Evaluation | None) -> Json:
    return {
        "name": name,
        "body": value and value.body,
        "was_body": was and was.body,
        "diff": diff_text(was, value),
        "destructive": hazards_json(value),
        "evaluation": evaluation and report_json(evaluation.report) | {"stale": evaluation.stale},
    }


def hazards_json(value: Value | None) -> list[Json]:
    return [each._asdict() for each in dangerous_lines.find(value.body)] if value else []


def report_json(report: Report) -> Json:
    return {
        "skill": report.skill,
        "verdict": report.verdict,
        "current_version": short(report.current) or None,
        "pending_version": short(report.pending) or None,
        "suite": report.suite,
        "runner": report.runner,
        "at": timestamp(report.at),
        "held_out_seen_before": report.seen_before,
        "cases": msgspec.to_builtins(report.cases),
    }


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    report = evaluation.report
    if evaluation.stale:
        yield f"  experiment: stale. A text has changed since the run of {when(report.at)}; evaluate it again."
    else:
        yield f"  experiment: {summary(report)}"
        yield from (f"  {_case(each)}" for each in report.cases if each.current.result != each.pending.result)


def summary(report: Report) -> str:
    def passes(cases: list[Comparison]) -> str:
        now, was = (sum(getattr(each, side).result == "passed" for each in cases) for side in ("pending", "current"))
        return f"{now} of {len(cases)} with the change, {was} without"

    text = f"{report.verdict}. Passed: {passes(report.cases)}"
    if held_out := [each for each in report.cases if each.held_out]:
        seen = f", already tried on {counted(report.seen_before, 'other text')}" if report.seen_before else ""
        text += f" (held out: {passes(held_out)}{seen})"
    return f"{text}. Suite {short(report.suite)}, {when(report.at)}. {_ADVICE}"


def _case(each: Comparison) -> str:
    return f"  {each.case}{' (held out)' if each.held_out else ''}: {each.current.result} → {each.pending.result}"


def report_lines(report: Report) -> Iterator[str]:
    for each in report.cases:
        yield _case(each)
        for side, trial in (("current", each.current), ("pending", each.pending)):
            if trial.result != "passed":
                yield f"    {side}, after {trial.seconds:g} s: {trial.why}"
                yield from (f"      {line}".expandtabs(4) for line in trial.output.splitlines()[-8:])
    yield f"Result: {summary(report)}"
