"""What an import did, or would do, as text and as JSON."""

import shlex
from collections.abc import Iterator

from lore.base.secrets.scrub import scrub
from lore.base.text import one_line, pluralize
from lore.core.model.merge_and_conflicts import action_name
from lore.core.scope import Scope
from lore.memory.fact_shapes import project_of, scope_name
from lore.review.fit_import import CapUse, ProposedChange, fit_lines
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
_JSON_COUNTS = (*_NEW_NOUNS, "messages", *_SKIPPED_PHRASES, "left_out", "replacements", "removals", "withdrawn")
_MAX_SHOWN = 20
_SIGNS = {"add": "+", "replace": "~", "remove": "-"}


def report_json(report: ImportReport, *, applied: bool) -> dict[str, object]:
    return {
        "format": report.format,
        "id": report.batch or None,
        "dry_run": not applied,
        **{name: report.counts[name] for name in _JSON_COUNTS},
        "proposals": [_proposal_json(scope, change) for scope, change in report.proposed],
        "caps": [_cap_json(use) for use in report.caps],
        "unplaced": [
            {"name": unplaced.name, "kept_as": _project_or_scope(unplaced.scope), "why": unplaced.why}
            for unplaced in report.unplaced
        ],
        "problems": [
            {"where": problem.where, "why": scrub(problem.why), "damaged": problem.damaged}
            for problem in report.problems
        ],
    }


def _proposal_json(scope: str, change: ProposedChange) -> dict[str, object]:
    subject = change.value or change.was
    assert subject
    return {
        "scope": scope_name(scope) or None,
        "project": project_of(scope),
        "action": action_name(change.value, change.was),
        "text": subject.statement,
        "paths": list(subject.paths),
    }


def _cap_json(use: CapUse) -> dict[str, object]:
    return {
        "scope": scope_name(use.group.scopes[0]) or None,
        "project": project_of(use.group.scopes[0]),
        "paths": use.group.glob_set.splitlines(),
        "free": max(use.free, 0),
        "wanted": use.wanted,
        "proposed": use.proposals,
        "fit": use.fitting,
    }


def _proposal_line(scope: str, change: ProposedChange) -> str:
    subject = change.value or change.was
    assert subject
    sign = _SIGNS[action_name(change.value, change.was)]
    place = ", ".join([_project_or_scope(scope), *subject.paths])
    return f"  {sign} {one_line(subject.statement, 100)}  ({one_line(place, 100)})"


def report_lines(report: ImportReport, *, applied: bool) -> Iterator[str]:
    for scope, change in report.proposed[:_MAX_SHOWN]:
        yield _proposal_line(scope, change)
    yield from _more_lines(report.counts["proposed"])
    yield from _problem_lines(report, "Damaged", damaged=True)
    yield from _more_lines(report.counts["damaged"])
    yield from _problem_lines(report, "Left out", damaged=False)
    yield from _more_lines(report.counts["left_out"])
    for unplaced in report.unplaced:
        yield _unplaced_line(unplaced)
    yield _summary_line(report, applied=applied)
    yield from fit_lines(report.caps)
    if applied and report.approvable:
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
    changes = [pluralize(counts[f"{noun}s"], noun) for noun in ("replacement", "removal") if counts[f"{noun}s"]]
    if changes:
        parts[0] += f", with {' and '.join(changes)}"
    if counts["withdrawn"]:
        parts.append(f"{counts['withdrawn']:,} outdated by this import left the queue")
    parts += [f"{counts[name]:,} {phrase}" for name, phrase in _SKIPPED_PHRASES.items() if counts[name]]
    verb = "imported" if applied else "would import"
    return f"{report.format}: {verb} {'; '.join(parts)}."
