"""The Python API and what it returns (docs/api.md). The modules of this package are private."""

from lore.api.client import Lore
from lore.api.results import (
    Belief,
    BeliefInFull,
    Conversation,
    Evidence,
    Fact,
    FactRecord,
    Guard,
    Hit,
    Hits,
    Item,
    Origin,
    Proposal,
    Recall,
    Replay,
    ReplayExample,
    Skill,
    SkillChange,
)
from lore.beliefs.belief_shapes import Edge, Neighbour
from lore.errors import LoreError
from lore.history.search.session_shapes import Entry
from lore.memory.fact_shapes import Written
from lore.review.queue_shapes import EvidenceCheck, Quote, RelatedFact, RelatedLine, Repetition

__all__ = [
    "Belief",
    "BeliefInFull",
    "Conversation",
    "Edge",
    "Entry",
    "Evidence",
    "EvidenceCheck",
    "Fact",
    "FactRecord",
    "Guard",
    "Hit",
    "Hits",
    "Item",
    "Lore",
    "LoreError",
    "Neighbour",
    "Origin",
    "Proposal",
    "Quote",
    "Recall",
    "RelatedFact",
    "RelatedLine",
    "Repetition",
    "Replay",
    "ReplayExample",
    "Skill",
    "SkillChange",
    "Written",
]
