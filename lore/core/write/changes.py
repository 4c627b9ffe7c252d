"""What is asked of the writer, and what it answers."""

from typing import Literal

from msgspec import Struct

from lore.core.model.facts import Draft, Fact
from lore.core.model.ops import Item, Origin, Rank, Value
from lore.core.scopes_and_caps import Space

Status = Literal["applied", "staged", "unchanged", "rejected"]


class Change(Struct, frozen=True):
    """With neither target nor item, a draft replaces the fact that has its path, topic or text, if there is one."""

    space: Space
    # A draft is scrubbed. A value is stored as it is, so it must come from the store or from lore. None removes.
    content: Draft | Value | None
    target: Fact | None = None
    item: Item | None = None
    rank: Rank | None = None
    settles: tuple[str, ...] = ()  # further ops to drop: a proposal, or a conflict's versions
    proposer: Origin | None = None
    undoes: str = ""
    why: str = ""
    evidence: str = ""
    belief: str = ""


class Result(Struct, frozen=True):
    status: Status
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
        """Its name, if the result is about one."""
        subject = self.value or self.was
        return subject.skill if subject else ""
