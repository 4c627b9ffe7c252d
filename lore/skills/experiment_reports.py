"""What an experiment found. It is advice: nothing here can approve."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from lore.core.model.ops import Value, version
from lore.skills.json_folder import Cabinet

Result = Literal["passed", "failed", "stopped", "error"]
Verdict = Literal["better", "worse", "mixed", "same", "inconclusive"]
_MOST = 200


class Trial(Struct, frozen=True):
    result: Result
    why: str
    seconds: float
    output: str


class Comparison(Struct, frozen=True):
    case: str
    held_out: bool
    current: Trial
    pending: Trial


class Report(Struct, frozen=True):
    skill: str
    current: str  # the versions that ran; empty for a run without the skill
    pending: str
    suite: str  # its digest
    runner: str
    at: int
    cases: list[Comparison]
    seen_before: int  # how many other texts its held-out cases had met

    @property
    def verdict(self) -> Verdict:
        pairs = [(each.current.result, each.pending.result) for each in self.cases]
        if any("error" in pair for pair in pairs):
            return "inconclusive"
        gained = any(was != "passed" and now == "passed" for was, now in pairs)
        lost = any(was == "passed" and now != "passed" for was, now in pairs)
        if gained:
            return "mixed" if lost else "better"
        return "worse" if lost else "same"


class Evaluation(NamedTuple):
    report: Report
    stale: bool


def version_of(value: Value | None) -> str:
    return version(value.body) if value else ""


def about(reports: Iterable[Report], skill: str, current: Value | None, pending: Value | None) -> Evaluation | None:
    """The latest of these very texts. Failing that, the latest that shares one of them, which is stale."""
    was, now = version_of(current), version_of(pending)
    related = [each for each in reports if each.skill == skill and (each.current == was or each.pending == now)]
    found = (Evaluation(each, (each.current, each.pending) != (was, now)) for each in related)
    return min(found, key=lambda each: (each.stale, -each.report.at), default=None)


def cabinet(root: Path) -> Cabinet[Report]:
    return Cabinet(root / "experiments", Report, _MOST)
