"""Importing statements as proposals. Nothing is imported twice, whatever became of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec.structs import replace

from lore.base.text import comparison_key, digest, one_line
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.context import Context
from lore.core.gate import Action, Actor
from lore.core.model import op_classes, skill_file
from lore.core.model.facts import MAX_TAGS, FactDraft, StoredFact, parse_label
from lore.core.model.merge_and_conflicts import change_mark, proposal_gist
from lore.core.model.ops import ItemId, Op, Reject, Value, values_in
from lore.core.store import facts_query, log
from lore.core.write import resolve_change, write_skills
from lore.core.write.changes import Change
from lore.core.write.resolve_change import ResolvedChange
from lore.core.write.writer import origin_of
from lore.errors import EmptyText, InvalidName, InvalidSkill, InvalidValue, TooLarge
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.instructions.imported_facts import VIA, FileLink
from lore.review.fit_import import ProposedChange
from lore.transfer.formats.records import Statement
from lore.transfer.import_report import ImportReport

# These refuse one record, and need not stop an import.
REFUSALS = (EmptyText, TooLarge, InvalidName, InvalidValue, InvalidSkill)


def importing_actor(ctx: Context, report: ImportReport) -> Actor:
    """Return the actor in whose name an import writes."""
    if ctx.actor.role == "agent":
        return Actor("agent", VIA, ctx.actor.engine)
    return Actor("job", VIA, report.format)


class MemoryImporter:
    """What writes an import's proposals. Add them inside a `transaction`."""

    def __init__(self, ctx: Context, report: ImportReport, default_scope: str, *, apply: bool) -> None:
        self._ctx = ctx
        self._report = report
        self._default_scope = default_scope
        self._apply = apply
        self._actor = importing_actor(ctx, report)
        self._without_secrets = ForgottenFilter(ctx.root).without_secrets
        self._cap_groups: dict[tuple[str, str], CapGroup] = {}  # by class and scope
        self._seen_hashes: set[int] = set()  # in a dry run, which writes nothing to know them by

    def transaction(self) -> AbstractContextManager[object]:
        """Return a transaction on the store, which this creates. A dry run needs none."""
        if not self._apply:
            return nullcontext()
        return self._ctx.store.journal().transaction()

    def add_statement(self, record: Statement, *, is_back: bool = False) -> None:
        """Propose a statement, or record that it was rejected, unless it is known.

        One that `is_back` in its file is proposed even though it was a fact before.
        """
        journal = self._ctx.store.journal(create=self._apply)
        change = self._to_change(record)
        edit = resolve_change.resolve(journal, change)
        assert edit.value
        if is_back and facts_query.get(journal.db, edit.item):  # its item went on to hold the file's later wording
            edit = edit._replace(item=edit.item._replace(key=journal.random_id()))
            change = replace(change, item=edit.item)
        elif not is_back and self._was_in_item(edit, counts_withdrawn=not record.link):
            self._report.counts["known"] += 1
            return
        if not record.rejected:
            self._propose(change, edit, record.link, is_approvable=record.was_in_force)
        elif self._is_known(change, edit):
            self._report.counts["known"] += 1
        else:
            self._reject(change, edit)

    def _reject(self, change: Change, edit: ResolvedChange) -> None:
        gate.require(self._ctx.actor, Action.CONFIGURE, "import rejections")
        self._report.counts["rejections"] += 1
        if self._apply:
            staged = self._ctx.store.writer().stage(change, self._actor)
            rejection = Reject(change_mark(edit.value, edit.was), origin=origin_of(self._actor))
            self._ctx.store.journal().write(edit.item, rejection, [staged.id])

    def add_replacement(self, record: Statement, fact: StoredFact) -> None:
        """Propose a file's statement in the place of the fact that its earlier wording became."""
        addition = self._to_change(record)
        journal = self._ctx.store.journal(create=self._apply)
        as_addition = resolve_change.resolve(journal, addition)
        assert as_addition.value
        if facts_query.with_same_words(journal.db, addition.space, as_addition.value):
            assert record.link
            self.add_removal(fact, record.link, f"{record.where} now says what another fact does.")
            return
        change = replace(addition, target=fact, item=None)
        self._propose(change, resolve_change.resolve(journal, change), record.link)

    def add_removal(self, fact: StoredFact, link: FileLink, why: str) -> None:
        change = Change(self._cap_group(fact.item.cls, fact.item.scope), None, fact, why=why)
        self._propose(change, ResolvedChange(change, fact.item, None, fact), link)

    def withdraw(self, proposal: Op) -> None:
        """Take an earlier import's proposal out of the queue, and hold nothing against its text."""
        self._report.counts["withdrawn"] += 1
        if self._apply:
            self._ctx.store.journal().write(proposal.item, Reject(origin=origin_of(self._actor)), [proposal.id])

    def _propose(
        self, change: Change, edit: ResolvedChange, link: FileLink | None, *, is_approvable: bool = True
    ) -> None:
        if self._is_known(change, edit):
            self._report.counts["known"] += 1
            return
        proposed = ProposedChange(self._ctx.scopes.group_holding(*edit.item[:2]), edit.value, edit.was)
        self._report.add_proposal(edit.item.scope, proposed)
        actor = self._actor
        if link:
            agent = actor.engine if actor.role == "agent" else ""
            actor = actor._replace(engine=f"{agent} {link.to_engine()}".strip())
        if is_approvable:
            self._report.approvable.append(proposed)
            actor = actor._replace(session=self._report.batch)
        if self._apply:
            self._ctx.store.writer().stage(change, actor)

    def _was_in_item(self, edit: ResolvedChange, *, counts_withdrawn: bool) -> bool:
        """Return whether the item was erased or ever said this, perhaps only in a proposal that was withdrawn."""
        value_mark = change_mark(edit.value)
        history = log.of_item(self._ctx.store.db(), edit.item)
        withdrawals = [op for op in history if isinstance(op.body, Reject) and not op.body.mark]
        withdrawn = {op_id for op in withdrawals for op_id in op.frame.drops if not counts_withdrawn}
        for op in history:
            if op.frame.verb == "erase":
                return True
            if op.id not in withdrawn and any(change_mark(value) == value_mark for value in values_in(op.body)):
                return True
        return False

    def _is_known(self, change: Change, edit: ResolvedChange) -> bool:
        """Return whether the same is in force, rejected or proposed."""
        db = self._ctx.store.db()
        change_gist = proposal_gist(edit.value, edit.was)
        return bool(
            (edit.value and facts_query.with_same_words(db, change.space, edit.value))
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
            tags=to_tags(content.tags or ()) or None,
            topic=to_label(content.topic or "") or None,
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

    def _is_repeat_in_dry_run(self, *identity: str) -> bool:
        if self._apply:
            return False
        is_repeat = hash(identity) in self._seen_hashes
        self._seen_hashes.add(hash(identity))
        return is_repeat


def to_tags(names: Sequence[str]) -> list[str]:
    """Return as tags the names that can be made into one."""
    labels = [to_label(name) for name in names]
    return [tag for tag in labels if tag][:MAX_TAGS]


def to_label(name: str) -> str:
    """Return a name as a tag or a topic, or empty text if it cannot be one."""
    if name:
        with suppress(InvalidName, TooLarge):
            return parse_label("-".join(name.split()), "tag")
    return ""
