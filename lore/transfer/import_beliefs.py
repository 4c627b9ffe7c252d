"""Importing observations as beliefs. Nothing is imported twice, whatever became of it."""

import itertools
from typing import NamedTuple

from lore.base.secrets.scrub import scrub
from lore.base.text import clean, digest, one_line
from lore.core.context import Context
from lore.core.model import beliefs
from lore.core.model.beliefs import RULE_KINDS, BeliefDraft
from lore.core.model.facts import clean_and_scrub
from lore.core.model.ops import MAX_CLAIM_CHARS, Cite, Claim, ItemId
from lore.core.store import log
from lore.core.write import write_beliefs
from lore.core.write.journal import Journal
from lore.core.write.write_beliefs import NewBelief
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.instructions.imported_facts import VIA
from lore.transfer.formats.records import EvidenceNote, ImportProblem, Observation
from lore.transfer.import_memories import REFUSALS, importing_actor, to_label, to_tags
from lore.transfer.import_report import ImportReport
from lore.transfer.write_in_batches import CHARS_PER_WEIGHT, SINGLE_WRITE_WEIGHT, BatchWriter

_MAX_NOTES = 50  # of evidence, and of outcomes, for one belief
_MAX_NOTE_CHARS = 1000
_SHORT_TEXT_CHARS = MAX_CLAIM_CHARS // 10  # it fits in a claim even if each secret in it grows into a marker
_NO_NOTES = (EvidenceNote(""),)


class _Prepared(NamedTuple):
    """An observation, and what it comes to once it is scrubbed."""

    record: Observation
    belief: NewBelief


class BeliefImporter:
    """What writes an import's beliefs, each with its evidence, outcomes, links and status. Call `flush` at the end."""

    def __init__(self, ctx: Context, report: ImportReport, default_scope: str, *, apply: bool) -> None:
        self._ctx = ctx
        self._report = report
        self._default_scope = default_scope
        self._actor = importing_actor(ctx, report)
        self._without_secrets = ForgottenFilter(ctx.root).without_secrets
        self._batches = BatchWriter(ctx, self._write if apply else self._count, takes_lock=apply)
        self._seen_hashes: set[int] = set()  # in a dry run, which writes nothing to know them by

    def add(self, record: Observation) -> None:
        """Scrub an observation, which needs no lock, and add it to the next batch."""
        try:
            claim = self._to_claim(record)
            item = beliefs.belief_item(record.scope or self._default_scope, claim)
            cites = [self._to_cite(item, record, note) for note in record.evidence[:_MAX_NOTES] or _NO_NOTES]
        except REFUSALS as error:
            self._report.add_problem(ImportProblem(record.where, error.message))
            return
        belief = write_beliefs.new_belief(item, claim, cites)
        self._batches.add(_Prepared(record, belief), _weight(record, belief))

    def flush(self) -> None:
        self._batches.flush()

    def _count(self, batch: list[_Prepared]) -> None:
        keys = [belief.item.key for _, belief in batch]
        known = log.keys_with_live_ops(self._ctx.store.db(), keys)
        for key in keys:
            is_known = key in known or hash(key) in self._seen_hashes
            self._report.counts["known" if is_known else "beliefs"] += 1
            self._seen_hashes.add(hash(key))

    def _write(self, batch: list[_Prepared]) -> None:
        journal = self._ctx.store.journal()

        def is_plain(prepared: _Prepared) -> bool:
            return not _has_history(prepared.record) and write_beliefs.has_nothing_kept_out(journal, prepared.belief)

        with journal.transaction():
            for are_plain, run in itertools.groupby(batch, is_plain):
                if are_plain:
                    self._write_together(journal, [belief for _, belief in run])
                else:
                    for record, belief in run:
                        self._write_alone(journal, record, belief)

    def _write_together(self, journal: Journal, new_beliefs: list[NewBelief]) -> None:
        written = write_beliefs.hold_all_unknown(journal, new_beliefs, self._actor)
        self._report.counts["beliefs"] += written
        self._report.counts["known"] += len(new_beliefs) - written

    def _write_alone(self, journal: Journal, record: Observation, belief: NewBelief) -> None:
        if log.keys_with_live_ops(journal.db, [belief.item.key]):
            self._report.counts["known"] += 1
            return
        self._report.counts["beliefs"] += 1
        try:
            self._write_with_history(journal, record, belief)
        except REFUSALS as error:
            self._report.add_problem(ImportProblem(record.where, error.message))

    def _write_with_history(self, journal: Journal, record: Observation, new: NewBelief) -> None:
        item = new.item
        scope = item.scope
        belief = write_beliefs.hold(journal, scope, new.claim, list(new.evidence.values()), self._actor).belief
        for number, (verdict, note) in enumerate(record.outcomes[:_MAX_NOTES]):
            # As an agent's word, since lore did not see it happen.
            reporter = self._actor._replace(role="agent", session=note.session or str(number))
            write_beliefs.report_outcome(
                journal, belief, verdict, self._scrub_and_cut(note.text, _MAX_NOTE_CHARS), reporter
            )
        for relation, target in record.links:
            link = (item.key, relation, self._belief_key(*target))
            write_beliefs.set_link(journal, scope, link, self._actor)
        if record.status != "active":
            successor = self._belief_key(*record.successor) if record.successor else ""
            status = record.status
            if status == "superseded" and successor in ("", item.key):
                status = "archived"
            write_beliefs.set_status(
                journal, belief, status, self._actor, successor=successor, reason="So it was when imported."
            )

    def _to_claim(self, record: Observation) -> Claim:
        text = record.text
        if len(text) <= _SHORT_TEXT_CHARS and clean(text) == text == self._without_secrets(text):
            claim = _claim_with_text(record, text)
            if claim.text == text:  # it was scrubbed as it stands, and holds no secret
                return claim
        return _claim_with_text(record, self._scrub_and_cut(text, MAX_CLAIM_CHARS))

    def _belief_key(self, scope: str, text: str) -> str:
        claim = self._to_claim(Observation("", scope, text.strip() or "-"))
        return beliefs.belief_item(scope, claim).key

    def _to_cite(self, belief: ItemId, record: Observation, note: EvidenceNote) -> Cite:
        """Return a note as evidence. Nothing of it was checked here, so it has the trust of an agent's own word."""
        now = self._ctx.clock()
        at = min(note.at or record.at or now, now)
        quote = self._scrub_and_cut(note.text, _MAX_NOTE_CHARS)
        session = clean_and_scrub(note.session[:128], "A session id") if note.session else ""
        if quote and not session:
            session = f"note-{digest(quote)[:8]}"
        return Cite(belief.key, "agent", at, quote, VIA, self._report.format, session)

    def _scrub_and_cut(self, text: str, limit: int) -> str:
        """Return text on one line within a limit. It is scrubbed first, since a secret cut in two would be missed."""
        if not text:
            return ""
        return one_line(scrub(self._without_secrets(text[: limit + 5000])), limit)


def _claim_with_text(record: Observation, text: str) -> Claim:
    kind = "note" if record.kind in RULE_KINDS else record.kind
    return BeliefDraft(text, kind, to_tags(record.tags), to_label(record.topic), prior=record.confidence).to_claim()


def _has_history(record: Observation) -> bool:
    return bool(record.outcomes or record.links) or record.status != "active"


def _weight(record: Observation, belief: NewBelief) -> int:
    """Return about how much work a belief is, and how much memory it takes until it is written."""
    op_count = 1 + len(belief.evidence)
    if _has_history(record):
        op_count = SINGLE_WRITE_WEIGHT * (op_count + 1 + len(record.outcomes) + len(record.links))
    # Its own words are indexed, which is far slower than storing them.
    chars = 4 * len(record.text) + sum(len(note.text) for note in record.evidence)
    return op_count + chars // CHARS_PER_WEIGHT
