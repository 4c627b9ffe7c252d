"""The reports of experiments, and their verdicts. They are advice: nothing here can approve."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from lore.core.model.ops import Value, skill_version
from lore.skills.json_folder import JsonFolder

TrialResult = Literal["passed", "failed", "stopped", "error"]
ExperimentVerdict = Literal["better", "worse", "mixed", "same", "inconclusive"]
_MAX_REPORTS = 200


class Trial(Struct, frozen=True):
    """One run of a case, with one text of the skill."""

    result: TrialResult
    why: str
    seconds: float
    output: str


class Comparison(Struct, frozen=True):
    """A case's two runs: with the current text, and with the pending one."""

    case: str
    held_out: bool
    current: Trial
    pending: Trial


class ExperimentReport(Struct, frozen=True):
    skill: str
    current: str  # the versions that ran; empty for a run without the skill
    pending: str
    suite: str  # its digest
    runner: str
    at: int
    cases: list[Comparison]
    seen_before: int  # how many other texts its held-out cases had met

    @property
    def verdict(self) -> ExperimentVerdict:
        pairs = [(case.current.result, case.pending.result) for case in self.cases]
        if any("error" in pair for pair in pairs):
            return "inconclusive"
        gained = any(current != "passed" and pending == "passed" for current, pending in pairs)
        lost = any(current == "passed" and pending != "passed" for current, pending in pairs)
        if gained and lost:
            return "mixed"
        if gained:
            return "better"
        if lost:
            return "worse"
        return "same"


class Evaluation(NamedTuple):
    """The report that is shown with a proposal."""

    report: ExperimentReport
    stale: bool  # one of the two texts has changed since


def version_of(value: Value | None) -> str:
    return skill_version(value.body) if value else ""


def find_evaluation(
    reports: Iterable[ExperimentReport], skill: str, current: Value | None, pending: Value | None
) -> Evaluation | None:
    """Return the latest report on these very texts or, failing that, the latest on one of them, which is stale."""
    current_version = version_of(current)
    pending_version = version_of(pending)
    candidates = []
    for report in reports:
        has_current = report.current == current_version
        has_pending = report.pending == pending_version
        if report.skill == skill and (has_current or has_pending):
            candidates.append(Evaluation(report, stale=not (has_current and has_pending)))
    return min(candidates, key=lambda candidate: (candidate.stale, -candidate.report.at), default=None)


def folder(root: Path) -> JsonFolder[ExperimentReport]:
    return JsonFolder(root / "experiments", ExperimentReport, _MAX_REPORTS)
