"""Importing the ops of lore's own export. They enter the log only if someone vouches for them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from lore.base import sqlite
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model import op_classes
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.ops import BeliefStatus, Cite, Hold, Op, Propose
from lore.core.store import apply_ops, beliefs_in_force, beliefs_query, database, facts_query, log
from lore.core.write import keep_erased_out, receive
from lore.erasing import erased_elsewhere
from lore.history.db import index_database, purge_index
from lore.history.indexing import update_index
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.semantic import prune_vectors
from lore.sync.keyring import Keyring
from lore.transfer.formats.records import EvidenceNote, ExportedOp, Observation, Statement, WithheldHistory
from lore.transfer.import_report import ImportReport
from lore.transfer.write_in_batches import CHARS_PER_WEIGHT, SINGLE_WRITE_WEIGHT, BatchWriter
from lore.wire import plain_bundle

_NO_LIMIT = -1
_WHERE = "an export"
_STATUSES: dict[str, BeliefStatus] = {"active": "active", "superseded": "superseded", "retracted": "retracted"}
_UNPROVEN_REMARK = (
    "The export is not signed with this machine's sync key, so its facts and skills are only proposed, and its beliefs "
    "count as unchecked. If it is your own, --restore brings them back as they were."
)


class ExportRestorer:
    """What puts an export's ops into the log, if they are signed with the sync key or a person vouches for them.

    The others are replayed in a scratch store, and what they come to is imported like another tool's memory.
    """

    def __init__(self, ctx: Context, report: ImportReport, stack: ExitStack, *, vouched: bool, apply: bool) -> None:
        act = Action.OVERRULE if vouched else Action.CONFIGURE
        gate.require(ctx.actor, act, "restore an export")
        self._ctx = ctx
        self._report = report
        self._is_vouched_for = vouched
        self._apply = apply
        self._key = Keyring.of(ctx).current()
        self._forgotten_conversations = ForgottenFilter(ctx.root).conversations
        self._trusted = BatchWriter(ctx, self._restore, takes_lock=True)
        self._unproven = BatchWriter(ctx, self._replay, takes_lock=False)
        self._scratch = stack.enter_context(closing(database.open_temporary()))
        self._applier = apply_ops.OpApplier(self._scratch)
        stack.enter_context(sqlite.transaction(self._scratch))

    def add(self, record: ExportedOp) -> None:
        op = record.op
        db = self._ctx.store.db()
        is_known = log.seq_of(db, op.id) or log.is_erased(db, op)
        weight = 1 if isinstance(op.body, Hold | Cite) and not op.frame.drops else SINGLE_WRITE_WEIGHT
        weight += len(op.data) // CHARS_PER_WEIGHT
        if not self._is_vouched_for and not plain_bundle.is_valid_tag(record.tag, op, self._key):
            self._unproven.add(op, weight)
            if not is_known:
                self._report.add_remark(_UNPROVEN_REMARK)
        elif is_known:
            self._report.counts["known"] += 1
        else:
            self._report.counts["restored"] += 1
            if self._apply:
                self._trusted.add(op, weight)

    def _restore(self, page: list[Op]) -> None:
        receive.accept_trusted(self._ctx.store.journal(), page)

    def _replay(self, page: list[Op]) -> None:
        self._applier.append_all(page, [b""] * len(page), local=False)
        self._applier.flush()

    def apply_withheld(self, withheld: WithheldHistory) -> ForgottenFilter:
        """Forget here what the export says was forgotten, and drop the entries that it has blanked.

        Return the list as it then is. Only a person who vouches for the file can have it delete anything.
        """
        ctx = self._ctx
        forgotten = ForgottenFilter(ctx.root)
        if not (self._is_vouched_for and self._apply):
            return forgotten
        with update_index.open_for_writing(ctx) as db:
            forgotten.add_conversations(withheld.conversations)
            forgotten.add_blanked(withheld.blanked)
            for project, until in withheld.projects:
                forgotten.add_project(project, min(until, ctx.clock()))
            with sqlite.transaction(db):
                erased_elsewhere.drop_forgotten(ctx, db, forgotten)
                erased_elsewhere.drop_entries(ctx, db, forgotten, withheld.keys)
            is_purge_due = bool(sqlite.get_meta(db, index_database.PURGE_DUE))
        if is_purge_due:
            purge_index.run(ctx.root, ctx.clock(), lambda: prune_vectors.conversations(ctx))
        journal = ctx.store.journal()
        with journal.transaction():
            keep_erased_out.sweep(journal)
        return forgotten

    def flush(self) -> None:
        """Write the buffered ops to the log."""
        self._trusted.flush()

    def unproven_records(self) -> Iterator[Statement | Observation]:
        """Yield what the ops that nobody vouched for come to."""
        self._unproven.flush()
        while self._applier.apply_due_page():
            pass
        self._applier.flush()
        for cls, scope in facts_query.classes_and_scopes(self._scratch):
            if cls in (*op_classes.FACT_CLASSES, op_classes.SKILLS):
                yield from self._statements(cls, scope)
        for scope in beliefs_query.scopes(self._scratch):
            for belief in beliefs_query.all_in_scope(self._scratch, scope):
                if not self._rests_on_forgotten(belief):
                    yield self._observation(belief)

    def _rests_on_forgotten(self, belief: StoredBelief) -> bool:
        sources = beliefs_query.sources(self._scratch, belief)
        return bool(sources) and sources <= self._forgotten_conversations

    def _is_from_forgotten(self, body: Cite | Propose) -> bool:
        return keep_erased_out.quoted_conversation(body) in self._forgotten_conversations

    def _observation(self, belief: StoredBelief) -> Observation:
        db = self._scratch
        claim = beliefs_query.current_version(db, belief).claim
        cites = [cite for cite in beliefs_query.evidence(db, belief) if not self._is_from_forgotten(cite)]
        outcomes = [
            (outcome.verdict, EvidenceNote(outcome.note, outcome.origin.session, at))
            for at, outcome in beliefs_query.outcomes(db, belief)
        ]
        links = []
        for relation, key in beliefs_query.links_from(db, belief):
            target = self._scope_and_text(key)
            if target:
                links.append((relation, target))
        return Observation(
            _WHERE,
            belief.scope,
            claim.text,
            claim.kind,
            claim.tags,
            claim.topic,
            at=belief.said,
            evidence=[EvidenceNote(cite.quote, cite.session, cite.at) for cite in cites],
            outcomes=outcomes,
            status=_STATUSES.get(belief.state(self._ctx.clock()), "archived"),
            successor=self._scope_and_text(belief.successor),
            links=links,
        )

    def _scope_and_text(self, belief_key: str) -> tuple[str, str] | None:
        belief = beliefs_in_force.get(self._scratch, belief_key)
        if belief is None:
            return None
        return belief.scope, belief.text

    def _statements(self, cls: str, scope: str) -> Iterator[Statement]:
        """Yield what is in force in a scope, and the additions that were proposed or rejected there."""
        now = self._ctx.clock()
        group = CapGroup("", cls, [scope], None)
        for fact in facts_query.in_group(self._scratch, group):
            if not fact.value.is_expired(now):
                yield Statement(_WHERE, scope, fact.value)
        waiting = [(proposal, False) for _, proposal in facts_query.open_proposals(self._scratch, group, now)]
        rejected = [
            (proposal, True) for _, proposal, _ in facts_query.rejected_proposals(self._scratch, group, _NO_LIMIT)
        ]
        for proposal, is_rejected in waiting + rejected:
            if proposal.value and not proposal.was and not self._is_from_forgotten(proposal):
                yield Statement(_WHERE, scope, proposal.value, proposal.why, was_in_force=False, rejected=is_rejected)
