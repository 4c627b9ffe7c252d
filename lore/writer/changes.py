"""What is asked of the writer, and what it answers."""

from typing import Literal

from msgspec import Struct

from lore.model.facts import Draft, Fact
from lore.model.ops import Item, Origin, Rank
from lore.model.place import Space

Status = Literal["applied", "staged", "unchanged", "rejected"]


class Change(Struct, frozen=True):
    """No draft is a removal. With neither target nor item, the writer finds the fact that the draft replaces."""

    space: Space
    draft: Draft | None
    target: Fact | None = None
    item: Item | None = None
    rank: Rank | None = None
    settles: tuple[str, ...] = ()  # further ops to drop: a proposal, or a conflict's versions
    proposer: Origin | None = None
    undoes: str = ""
    why: str = ""
    evidence: str = ""


class Result(Struct, frozen=True):
    status: Status
    id: str  # the fact's key once applied, the proposal's id while staged
    text: str
    space: str
    note: str = ""
    removal: bool = False
