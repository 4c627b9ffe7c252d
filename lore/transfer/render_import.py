"""What an import did, or would do, as text and as JSON."""

import shlex
from collections.abc import Iterator

from lore.base.secrets.scrub import scrub
from lore.base.text import one_line, pluralize
from lore.core.scope import Scope
from lore.memory.fact_shapes import project_of, scope_name
from lore.transfer.formats.records import UnplacedScope
from lore.transfer.import_report import ImportReport

# What a sentence calls each count: of what is new, and of what was skipped.
_NEW_NOUNS = {
    "proposed": "proposal",
    "beliefs": "belief",
    "conversations": "conversation",
    "rejections": "past rejection",
    "restored": "op",
}
_SKIPPED_PHRASES = {"known": "known already", "excluded": "forgotten or excluded", "damaged": "damaged"}
_JSON_COUNTS = (*_NEW_NOUNS, "messages", *_SKIPPED_PHRASES, "left_out")
_MAX_SHOWN = 20


def report_json(report: ImportReport, *, applied: bool) -> dict[str, object]:
    return {
        "format": report.format,
        "id": report.batch or None,
        "dry_run": not applied,
        **{name: report.counts[name] for name in _JSON_COUNTS},
        "proposals": [
            {"scope": scope_name(scope) or None, "project": project_of(scope), "text": text}
            for scope, text in report.proposed
        ],
        "unplaced": [
            {"name": unplaced.name, "kept_as": _project_or_scope(unplaced.scope), "why": unplaced.why}
            for unplaced in report.unplaced
        ],
        "problems": [
            {"where": problem.where, "why": scrub(problem.why), "damaged": problem.damaged}
            for problem in report.problems
        ],
    }


def report_lines(report: ImportReport, *, applied: bool) -> Iterator[str]:
    for scope, text in report.proposed[:_MAX_SHOWN]:
        yield f"  + {one_line(text, 100)}  ({_project_or_scope(scope)})"
    yield from _more_lines(report.counts["proposed"])
    yield from _problem_lines(report, "Damaged", damaged=True)
    yield from _more_lines(report.counts["damaged"])
    yield from _problem_lines(report, "Left out", damaged=False)
    yield from _more_lines(report.counts["left_out"])
    for unplaced in report.unplaced:
        yield _unplaced_line(unplaced)
    yield _summary_line(report, applied=applied)
    if applied and report.counts["approvable"]:
        yield f"`lore approve --import {report.batch}` shows them and approves them as one."


def _project_or_scope(scope: str) -> str:
    return project_of(scope) or scope


def _more_lines(total: int) -> Iterator[str]:
    if total > _MAX_SHOWN:
        yield f"  and {total - _MAX_SHOWN:,} more"


def _problem_lines(report: ImportReport, label: str, *, damaged: bool) -> list[str]:
    problems = [problem for problem in report.problems if problem.damaged == damaged]
    return [f"{label}: {problem.where}: {scrub(problem.why)}" for problem in problems[:_MAX_SHOWN]]


def _unplaced_line(unplaced: UnplacedScope) -> str:
    line = f"Not placed: {unplaced.name}. {unplaced.why} It is kept as {_project_or_scope(unplaced.scope)}."
    project = Scope(unplaced.scope).project
    if project:
        line += f" Once you know its folder: lore project move {shlex.quote(project)} FOLDER"
    return line


def _summary_line(report: ImportReport, *, applied: bool) -> str:
    counts = report.counts
    new = [pluralize(counts[name], noun) for name, noun in _NEW_NOUNS.items() if counts[name]]
    parts = [", ".join(new) or "nothing new"]
    parts += [f"{counts[name]:,} {phrase}" for name, phrase in _SKIPPED_PHRASES.items() if counts[name]]
    verb = "imported" if applied else "would import"
    return f"{report.format}: {verb} {'; '.join(parts)}."
