"""Merging an item's live ops into its state, and finding conflicts (protocol/README.md, "State")."""

from collections.abc import Iterable

from lore.base.text import comparison_key, digest
from lore.core.model.ops import Erase, ItemId, Op, Propose, Put, PutOrDel, Rank, Reject, Value

_VERSIONS = (PutOrDel, Erase)


class ItemState:
    """An item's state, as a pure function of its live ops."""

    def __init__(self, item: ItemId, live: Iterable[Op]) -> None:
        self.item = item
        self.live = sorted(live, key=_recency, reverse=True)
        self.versions = [op for op in self.live if isinstance(op.body, _VERSIONS)]
        self.shown: Op | None = None
        self.value: Value | None = None
        # A live removal or erasure hides the item. Otherwise the newest version is shown.
        if self.versions and all(op.value is not None for op in self.versions):
            self.shown = self.versions[0]
            self.value = self.shown.value

    @property
    def rank(self) -> Rank | None:
        ranks = [op.body.rank for op in self.versions if isinstance(op.body, Put)]
        return min(ranks) if ranks else None

    @property
    def has_had_guards(self) -> bool:
        return any(isinstance(op.body, Put) and op.body.knows_guards for op in self.versions)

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
        """The proposals that would still change something."""
        return [(op, op.body) for op in self.live if isinstance(op.body, Propose) and op.body.value != self.value]

    @property
    def rejection_marks(self) -> set[str]:
        return {op.body.mark for op in self.live if isinstance(op.body, Reject) and op.body.mark}

    @property
    def disputes(self) -> list[Op]:
        """Rejections of a proposal that a live version approved."""
        rejections = [op for op in self.live if isinstance(op.body, Reject) and op.body.mark]
        approved: set[str] = set()
        for op in self.versions:
            if isinstance(op.body, PutOrDel):
                approved.update(op.frame.drops)
        return [op for op in rejections if approved.intersection(op.frame.drops)]

    @property
    def conflict_id(self) -> str | None:
        """The id of its conflict, if any. A new version changes it, so nobody settles what they did not see."""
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
    superseded = set()
    for op in held:
        if dropped.intersection([op.id, *op.frame.stands_for]):
            superseded.add(_original_id(op))
    return {op.id for op in held if _original_id(op) in superseded}


def _original_id(op: Op) -> str:
    return op.frame.stands_for[0] if op.frame.stands_for else op.id


def _recency(op: Op) -> tuple[int, str]:
    return op.frame.at, op.id


def latest_put(ops: Iterable[Op]) -> Put | None:
    for op in sorted(ops, key=_recency, reverse=True):
        if isinstance(op.body, Put):
            return op.body
    return None


def action_name(value: Value | None, was: Value | None) -> str:
    if value is None:
        return "remove"
    if was:
        return "replace"
    return "add"


def change_mark(value: Value | None, was: Value | None = None) -> str:
    """Return a hash that names a change, whatever its case, spacing and punctuation.

    A rejection holds against this.
    """
    subject = value or was
    if subject is None:
        text = ""
    elif subject.is_skill:
        text = subject.wording  # in a command every character matters
    else:
        text = comparison_key(subject.statement)
    details = list(subject.paths) if subject else []
    if value and was and value.guards != was.guards:
        # Rejecting a guard says nothing against the text, or against another guard.
        details = ["guards", *value.patterns]
    return digest(action_name(value, was), text, *details)


def proposal_gist(value: Value | None, was: Value | None) -> str:
    """Return a hash that is equal for two proposals if they are the same proposal, made twice."""
    return digest(change_mark(value, was), was.wording if was else "")
