"""Importing statements as proposals, and observations as beliefs. Nothing is imported twice, whatever became of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec.structs import replace

from lore.base.secrets.scrub import scrub
from lore.base.text import comparison_key, digest, one_line
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.gate import Action, Actor
from lore.core.model import beliefs, op_classes, skill_file
from lore.core.model.beliefs import RULE_KINDS, BeliefDraft
from lore.core.model.facts import MAX_TAGS, FactDraft, clean_and_scrub, parse_label
from lore.core.model.merge_and_conflicts import change_mark, proposal_gist
from lore.core.model.ops import MAX_CLAIM_CHARS, ZERO_KEY, Cite, Claim, ItemId, Reject, Value, values_in
from lore.core.store import facts_query, log
from lore.core.write import resolve_change, write_beliefs, write_skills
from lore.core.write.changes import Change
from lore.core.write.resolve_change import ResolvedChange
from lore.core.write.writer import origin_of
from lore.errors import EmptyText, InvalidName, InvalidSkill, InvalidValue, TooLarge
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.transfer.formats.records import EvidenceNote, Observation, Statement
from lore.transfer.import_report import ImportReport

VIA = "import"
# These refuse one record, and need not stop an import.
REFUSALS = (EmptyText, TooLarge, InvalidName, InvalidValue, InvalidSkill)
_MAX_NOTES = 50  # of evidence, and of outcomes, for one belief
_MAX_NOTE_CHARS = 1000


class MemoryImporter:
    """What writes an import's proposals and beliefs. Add them inside a `transaction`."""

    def __init__(self, ctx: Context, report: ImportReport, default_scope: str, *, apply: bool) -> None:
        self._ctx = ctx
        self._report = report
        self._default_scope = default_scope
        self._apply = apply
        if ctx.actor.role == "agent":
            self._actor = Actor("agent", VIA, ctx.actor.engine)
        else:
            self._actor = Actor("job", VIA, report.format)
        self._without_secrets = ForgottenFilter(ctx.root).without_secrets
        self._cap_groups: dict[tuple[str, str], CapGroup] = {}  # by class and scope
        self._seen_hashes: set[int] = set()  # in a dry run, which writes nothing to know them by

    def transaction(self) -> AbstractContextManager[object]:
        """Return a transaction on the store, which this creates. A dry run needs none."""
        if not self._apply:
            return nullcontext()
        return self._ctx.store.journal().transaction()

    def add_statement(self, record: Statement) -> None:
        """Propose a statement, or record that it was rejected, unless it is known."""
        journal = self._ctx.store.journal(create=self._apply)
        change = self._to_change(record)
        edit = resolve_change.resolve(journal, change)
        assert edit.value
        if self._is_known(change, edit):
            self._report.counts["known"] += 1
            return
        if record.rejected:
            gate.require(self._ctx.actor, Action.CONFIGURE, "import rejections")
            self._report.counts["rejections"] += 1
        else:
            self._report.add_proposal(edit.item.scope, edit.value.statement)
        batch = ""
        if record.was_in_force:
            self._report.counts["approvable"] += 1
            batch = self._report.batch
        if not self._apply:
            return
        staged = self._ctx.store.writer().stage(change, self._actor._replace(session=batch))
        if record.rejected:
            rejection = Reject(change_mark(edit.value, edit.was), origin=origin_of(self._actor))
            journal.write(edit.item, rejection, [staged.id])

    def _is_known(self, change: Change, edit: ResolvedChange) -> bool:
        """Return whether the item ever said this or was erased, or the same is in force, rejected or proposed."""
        assert edit.value
        db = self._ctx.store.db()
        value_mark = change_mark(edit.value)
        for op in log.of_item(db, edit.item):
            if op.frame.verb == "erase" or any(change_mark(value) == value_mark for value in values_in(op.body)):
                return True
        change_gist = proposal_gist(edit.value, edit.was)
        return bool(
            facts_query.with_same_words(db, change.space, edit.value)
            or facts_query.is_rejected(db, change.space, change_mark(edit.value, edit.was))
            or facts_query.proposals_with_gist(db, change.space, change_gist)
            or self._is_repeat_in_dry_run(edit.item.scope, change_gist)
        )

    def _to_change(self, record: Statement) -> Change:
        scope = record.scope or self._default_scope
        why = one_line(f"From {record.where}. {record.why}", 1000)
        content = record.content
        if isinstance(content, Value):
            if content.is_skill:
                skill = skill_file.parse(self._without_secrets(content.body))
                journal = self._ctx.store.journal(create=self._apply)
                return write_skills.plan_change(journal, skill.skill, skill, scope, why)
            content = FactDraft.from_value(content)
        draft = replace(
            content,
            text=self._without_secrets(content.text),
            tags=_to_tags(content.tags or ()) or None,
            topic=_to_label(content.topic or "") or None,
        )
        value = draft.to_value(None)
        cls = op_classes.MEMORY
        if value.is_filemap_row:
            cls = op_classes.FILEMAP
        elif value.paths:
            cls = op_classes.PATH_FACTS
        group = self._cap_group(cls, scope)
        # Keyed by its text, so that a second import finds what became of it.
        item = ItemId(cls, scope, digest(VIA, cls, scope, comparison_key(value.text), *value.paths))
        if draft.path or draft.topic:  # these name an item already
            return Change(group, draft, why=why)
        return Change(group, draft, item=item, why=why)

    def _cap_group(self, cls: str, scope: str) -> CapGroup:
        if (cls, scope) not in self._cap_groups:
            group = self._ctx.scopes.group_holding(cls, scope)
            if group.scopes[0] != scope:
                # The group that holds a linked project's scope would write to this project's.
                group = CapGroup(group.name, cls, [scope], group.cap)
            self._cap_groups[cls, scope] = group
        return self._cap_groups[cls, scope]

    def add_observation(self, record: Observation) -> None:
        """Write an observation as a belief, with its evidence, outcomes, links and status, unless it is known."""
        scope = record.scope or self._default_scope
        claim = self._to_claim(record)
        item = beliefs.belief_item(scope, claim)
        if log.of_item(self._ctx.store.db(), item, "live = 1") or self._is_repeat_in_dry_run(item.key):
            self._report.counts["known"] += 1
            return
        self._report.counts["beliefs"] += 1
        if not self._apply:
            return

        journal = self._ctx.store.journal()
        notes = record.evidence[:_MAX_NOTES] or [EvidenceNote("")]
        cites = [self._to_cite(record, note) for note in notes]
        belief = write_beliefs.hold(journal, scope, claim, cites, self._actor).belief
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
        text = self._scrub_and_cut(record.text, MAX_CLAIM_CHARS)
        kind = "note" if record.kind in RULE_KINDS else record.kind
        return BeliefDraft(
            text, kind, _to_tags(record.tags), _to_label(record.topic), prior=record.confidence
        ).to_claim()

    def _belief_key(self, scope: str, text: str) -> str:
        claim = self._to_claim(Observation("", scope, text.strip() or "-"))
        return beliefs.belief_item(scope, claim).key

    def _to_cite(self, record: Observation, note: EvidenceNote) -> Cite:
        """Return a note as evidence. Nothing of it was checked here, so it has the trust of an agent's own word."""
        now = self._ctx.clock()
        at = min(note.at or record.at or now, now)
        quote = self._scrub_and_cut(note.text, _MAX_NOTE_CHARS)
        session = clean_and_scrub(note.session[:128], "A session id")
        if quote and not session:
            session = f"note-{digest(quote)[:8]}"
        return Cite(ZERO_KEY, "agent", at, quote, VIA, self._report.format, session)

    def _scrub_and_cut(self, text: str, limit: int) -> str:
        """Return text on one line within a limit. It is scrubbed first, since a secret cut in two would be missed."""
        return one_line(scrub(self._without_secrets(text[: limit + 5000])), limit)

    def _is_repeat_in_dry_run(self, *identity: str) -> bool:
        if self._apply:
            return False
        is_repeat = hash(identity) in self._seen_hashes
        self._seen_hashes.add(hash(identity))
        return is_repeat


def _to_tags(names: Sequence[str]) -> list[str]:
    """Return as tags the names that can be made into one."""
    labels = [_to_label(name) for name in names]
    return [tag for tag in labels if tag][:MAX_TAGS]


def _to_label(name: str) -> str:
    """Return a name as a tag or a topic, or empty text if it cannot be one."""
    if name:
        with suppress(InvalidName, TooLarge):
            return parse_label("-".join(name.split()), "tag")
    return ""
