"""An item's state as a pure function of its live ops (protocol/README.md, "State")."""

from collections.abc import Iterable

from lore.base.text import comparison_key, digest
from lore.core.model.ops import Erase, ItemId, Op, Propose, Put, PutOrDel, Rank, Reject, Value


class ItemState:
    def __init__(self, item: ItemId, live: Iterable[Op]) -> None:
        self.item = item
        self.live = sorted(live, key=_recency, reverse=True)
        self.versions = [op for op in self.live if isinstance(op.body, PutOrDel | Erase)]
        hidden = any(op.value is None for op in self.versions)
        self.shown = self.versions[0] if self.versions and not hidden else None
        self.value = self.shown.value if self.shown else None

    @property
    def rank(self) -> Rank | None:
        return min((op.body.rank for op in self.versions if isinstance(op.body, Put)), default=None)

    @property
    def seen_version_ids(self) -> list[str]:
        """What a write drops: the versions that a person is shown, and tombstones. Never an unseen conflict."""
        return [op.id for op in self.versions if op.value in (None, self.value)]

    @property
    def conflicting_versions(self) -> list[Op]:
        """One version for each value that is not in force, newest first."""
        by_value: dict[Value | None, Op] = {}
        for op in self.versions:
            by_value.setdefault(op.value, op)
        return [op for value, op in by_value.items() if value != self.value]

    @property
    def proposals(self) -> list[tuple[Op, Propose]]:
        """Those that would still change something."""
        return [(op, op.body) for op in self.live if isinstance(op.body, Propose) and op.body.value != self.value]

    @property
    def rejection_marks(self) -> set[str]:
        return {op.body.mark for op in self.live if isinstance(op.body, Reject) and op.body.mark}

    @property
    def disputes(self) -> list[Op]:
        """Rejections of a proposal that a live version approved."""
        rejections = [op for op in self.live if isinstance(op.body, Reject) and op.body.mark]
        approved = {dropped for op in self.versions if isinstance(op.body, PutOrDel) for dropped in op.frame.drops}
        return [op for op in rejections if approved.intersection(op.frame.drops)]

    @property
    def conflict_id(self) -> str | None:
        """A new version changes this id, so nobody settles what they did not see."""
        if not self.conflicting_versions and not self.disputes:
            return None
        return digest("conflict", *self.item, *sorted(op.id for op in self.versions))

    @property
    def is_erased(self) -> bool:
        return any(isinstance(op.body, Erase) for op in self.versions)

    @property
    def is_wholly_erased(self) -> bool:
        """Whether a live erasure was meant for every op of the item."""
        return any(isinstance(op.body, Erase) and not op.body.partial for op in self.versions)


def superseded_ids(held: list[Op], applied: list[Op]) -> set[str]:
    """Return the ids of those held ops of an item that no longer count.

    An op and its stand-ins count as one: what drops any of them supersedes them all.
    """
    dropped: set[str] = set()
    for op in applied:
        if not (isinstance(op.body, Erase) and op.body.partial):
            dropped |= set(op.frame.drops) - set(op.frame.stands_for)
    over = {_original(op) for op in held if dropped.intersection([op.id, *op.frame.stands_for])}
    return {op.id for op in held if _original(op) in over}


def _original(op: Op) -> str:
    return op.frame.stands_for[0] if op.frame.stands_for else op.id


def _recency(op: Op) -> tuple[int, str]:
    return op.frame.at, op.id


def latest_put(ops: Iterable[Op]) -> Put | None:
    puts = [(_recency(op), op.body) for op in ops if isinstance(op.body, Put)]
    return max(puts, key=lambda pair: pair[0])[1] if puts else None


def action_name(value: Value | None, was: Value | None) -> str:
    return "remove" if value is None else "replace" if was else "add"


def change_mark(value: Value | None, was: Value | None = None) -> str:
    """Names a change, whatever its case, spacing and punctuation. A rejection holds against this."""
    subject = value or was
    # In a command every character matters.
    named = "" if not subject else subject.wording if subject.skill else comparison_key(subject.statement)
    return digest(action_name(value, was), named)


def proposal_gist(value: Value | None, was: Value | None) -> str:
    """Proposals with one gist are the same proposal, made twice."""
    return digest(change_mark(value, was), was.wording if was else "")
