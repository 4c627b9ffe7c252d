"""What is asked of the writer, and what it answers."""

from typing import Literal

from msgspec import Struct

from lore.core.caps_and_overflow import CapGroup
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.ops import ItemId, OpOrigin, Rank, Value

WriteStatus = Literal["applied", "staged", "unchanged", "rejected"]


class Change(Struct, frozen=True):
    """A request to add, replace or remove one value.

    With neither target nor item, a draft replaces the fact that has its path, topic or text, if
    there is one.
    """

    space: CapGroup
    # A draft is scrubbed. A value is stored as it is, so it must come from the store or from lore. None removes.
    content: FactDraft | Value | None
    target: StoredFact | None = None
    item: ItemId | None = None
    rank: Rank | None = None
    settles: tuple[str, ...] = ()  # further ops to drop: a proposal, or a conflict's versions
    proposer: OpOrigin | None = None
    undoes: str = ""
    why: str = ""
    evidence: str = ""
    belief: str = ""


class WriteResult(Struct, frozen=True):
    """What became of one change."""

    status: WriteStatus
    id: str  # the fact's key once applied, the proposal's id while staged
    text: str
    space: str
    note: str = ""
    removal: bool = False
    value: Value | None = None
    was: Value | None = None

    @property
    def is_skill(self) -> bool:
        return bool(self.skill)

    @property
    def skill(self) -> str:
        """The skill's name, if the result is about one."""
        subject = self.value or self.was
        return subject.skill if subject else ""
