"""What an import did, or would do."""

from collections import Counter

from lore.transfer.formats.records import Trouble, Unplaced

MAX_LISTED = 100


class Report:
    def __init__(self, form: str, batch: str) -> None:
        self.format = form
        self.batch = batch  # by which its proposals are approved as one
        self.counts = Counter[str]()
        self.proposed: list[tuple[str, str]] = []  # the first ones, each with its scope
        self.troubles: list[Trouble] = []  # likewise
        self.unplaced: list[Unplaced] = []
        self.remarks: dict[str, None] = {}

    def note(self, trouble: Trouble) -> None:
        kind = "damaged" if trouble.damaged else "left_out"
        self.counts[kind] += 1
        self.troubles += [trouble] if self.counts[kind] <= MAX_LISTED else []
