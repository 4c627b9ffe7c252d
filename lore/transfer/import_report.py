"""What an import did, or would do."""

from collections import Counter

from lore.review.fit_import import CapUse, ProposedChange
from lore.transfer.formats.records import ImportProblem, UnplacedScope

_MAX_LISTED = 100


class ImportReport:
    """An import's counts, with the first `max_listed` of its proposals and of each kind of problem. None lists all."""

    def __init__(self, format_name: str, batch: str, max_listed: int | None = _MAX_LISTED) -> None:
        self.format = format_name
        self.batch = batch  # by which its proposals are approved as one
        self.counts = Counter[str]()
        self.proposed: list[tuple[str, ProposedChange]] = []  # each with its scope
        self.approvable: list[ProposedChange] = []  # all that `approve --import` would take
        self.caps: list[CapUse] = []
        self.problems: list[ImportProblem] = []
        self.unplaced: list[UnplacedScope] = []
        self.remarks: list[str] = []
        self._max_listed = max_listed

    def add_proposal(self, scope: str, change: ProposedChange) -> None:
        if self._count("proposed"):
            self.proposed.append((scope, change))
        if change.was:
            self.counts["replacements" if change.value else "removals"] += 1

    def add_problem(self, problem: ImportProblem) -> None:
        if self._count("damaged" if problem.damaged else "left_out"):
            self.problems.append(problem)

    def add_remark(self, remark: str) -> None:
        """Add a remark, unless it was made before."""
        if remark not in self.remarks:
            self.remarks.append(remark)

    def _count(self, kind: str) -> bool:
        """Count one more of a kind, and return whether it is still to be listed."""
        self.counts[kind] += 1
        return self._max_listed is None or self.counts[kind] <= self._max_listed
