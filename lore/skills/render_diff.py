"""A change to a skill as a person reviews it: the body or the diff, what is destructive, and an experiment."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from lore.base.text import pluralize, short_id
from lore.core.model.ops import Value
from lore.memory.render_facts import utc_time
from lore.skills import dangerous_lines
from lore.skills.experiment_reports import Comparison, Evaluation, ExperimentReport

_CONTEXT_LINES = 3
_OUTPUT_LINES = 8
_ADVICE = "This is advice, and no approval."


def diff_lines(was: Value | None, value: Value | None) -> list[str]:
    """Show what changes in a skill's text, or the whole text if nothing does.

    Every line has a prefix, so that none can pass for lore's own. A marked line is shown even if it is unchanged.
    """
    rows = _signed_rows(was, value)
    shows_all = was == value
    near_change: set[int] = set()
    for index, (sign, _) in enumerate(rows):
        if sign != " ":
            near_change.update(range(index - _CONTEXT_LINES, index + _CONTEXT_LINES + 1))
    lines = []
    hidden = 0
    for index, (sign, text) in enumerate(rows):
        if shows_all or index in near_change:
            lines += _gap_lines(hidden)
            lines.append(f"  {sign} {text.expandtabs(4)}".rstrip())
            hidden = 0
        else:
            hidden += 1
    return lines + _gap_lines(hidden)


def _signed_rows(was: Value | None, value: Value | None) -> list[tuple[str, str]]:
    """Return the lines of both texts, each with its sign. A destructive line is followed by ! and the reason."""
    old = _body_lines(was)
    new = _body_lines(value)
    warnings = dict(dangerous_lines.find(value.body)) if value else {}
    rows: list[tuple[str, str]] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        sign = " "
        if tag != "equal":
            sign = "+"
            rows += [("-", line) for line in old[old_start:old_end]]
        for number, line in enumerate(new[new_start:new_end], new_start + 1):
            rows.append((sign, line))
            if number in warnings:
                rows.append(("!", warnings[number]))
    return rows


def _body_lines(value: Value | None) -> list[str]:
    if value is None:
        return []
    return value.body.removesuffix("\n").split("\n")


def _gap_lines(hidden: int) -> list[str]:
    if not hidden:
        return []
    return [f"  … {pluralize(hidden, 'unchanged line')}"]


def diff_text(was: Value | None, value: Value | None) -> str:
    """Return the diff as one text, without its indent."""
    return "\n".join(line[2:] for line in diff_lines(was, value))


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    """Show an experiment on a card: its summary, and the cases whose result changed."""
    report = evaluation.report
    if evaluation.stale:
        yield f"  experiment: stale. A text has changed since the run of {utc_time(report.at)}; evaluate it again."
        return
    yield f"  experiment: {_summary(report)}"
    for comparison in report.cases:
        if comparison.current.result != comparison.pending.result:
            yield f"  {_case_line(comparison)}"


def report_lines(report: ExperimentReport) -> Iterator[str]:
    """Show every case of an experiment, with the end of the output of each run that did not pass."""
    for comparison in report.cases:
        yield _case_line(comparison)
        for side, trial in (("current", comparison.current), ("pending", comparison.pending)):
            if trial.result == "passed":
                continue
            yield f"    {side}, after {trial.seconds:g} s: {trial.why}"
            for line in trial.output.splitlines()[-_OUTPUT_LINES:]:
                yield f"      {line}".expandtabs(4)
    yield f"Result: {_summary(report)}"


def _summary(report: ExperimentReport) -> str:
    text = f"{report.verdict}. Passed: {_pass_counts(report.cases)}"
    held_out = [comparison for comparison in report.cases if comparison.held_out]
    if held_out:
        counts = _pass_counts(held_out)
        if report.seen_before:
            counts += f", already tried on {pluralize(report.seen_before, 'other text')}"
        text += f" (held out: {counts})"
    return f"{text}. Suite {short_id(report.suite)}, {utc_time(report.at)}. {_ADVICE}"


def _pass_counts(cases: list[Comparison]) -> str:
    with_change = sum(comparison.pending.result == "passed" for comparison in cases)
    without = sum(comparison.current.result == "passed" for comparison in cases)
    return f"{with_change} of {len(cases)} with the change, {without} without"


def _case_line(comparison: Comparison) -> str:
    name = comparison.case
    if comparison.held_out:
        name += " (held out)"
    return f"  {name}: {comparison.current.result} → {comparison.pending.result}"
