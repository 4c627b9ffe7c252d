"""What is to be erased or forgotten, and what came of it. Each step in data_owners.py is given one of these jobs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lore.core.model.conversations import Progress, ProjectFilter
from lore.core.model.ops import ItemId, Value
from lore.errors import LoreError


class AffectedItem(NamedTuple):
    """An item of the log that holds the secret."""

    item: ItemId
    op_count: int  # how many of its ops hold the secret
    kept: Value | None  # the fact that is in force afterwards


@dataclass
class ErasureReport:
    """Where a secret is or, once it is erased, where it was."""

    affected_items: list[AffectedItem] = field(default_factory=list)
    pages: list[ItemId] = field(default_factory=list)  # of conversations in the log
    conversations: set[tuple[str, str]] = field(default_factory=set)
    outside_log: int = 0  # unverified or damaged rows
    in_names: bool = False  # it is part of a project's id or a machine's name, which every op there repeats
    reaches_remotes: bool = True  # whether the erasure reaches all that could have been sent
    index_error: LoreError | None = None
    files: list[Path] = field(default_factory=list)  # traces, reports of experiments, and installed skills

    def add(self, later: "ErasureReport") -> None:
        """Add what a later search found. Only the later attempt on the index says whether that failed."""
        by_item = {affected.item: affected for affected in self.affected_items}
        for affected in later.affected_items:
            total = affected.op_count
            if affected.item in by_item:
                total += by_item[affected.item].op_count
            by_item[affected.item] = AffectedItem(affected.item, total, affected.kept)
        self.affected_items = list(by_item.values())
        self.pages += later.pages
        self.conversations |= later.conversations
        self.outside_log += later.outside_log
        self.in_names |= later.in_names
        self.reaches_remotes &= later.reaches_remotes
        self.index_error = later.index_error
        self.files += later.files


class EraseJob(NamedTuple):
    """A secret to find or to erase. Each step adds to the report."""

    spellings: list[str]  # the first is the one that a fact would have
    after: int  # a place in the log, up to which the secret has been erased already
    report: ErasureReport


class ForgetPlan(NamedTuple):
    """The conversations to forget, and their project if all of it was asked for."""

    conversations: set[tuple[str, str]]
    project: ProjectFilter | None
    at: int


@dataclass
class ForgetJob:
    """A plan that is being carried out, with the counts that its steps fill in."""

    plan: ForgetPlan
    progress: Progress  # hears of any wait for the index
    erased_beliefs: int = 0  # that had no other evidence
    synced: int = 0  # how many of the conversations other machines will forget too
