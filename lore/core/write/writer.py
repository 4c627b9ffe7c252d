"""The write path for facts: scrub, gate, cap, sign."""

from collections.abc import Callable, Sequence

from msgspec.structs import asdict, replace

from lore.base import sqlite
from lore.base.secrets.value_kinds import MARKER
from lore.base.text import short_id
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Action, Actor
from lore.core.model import blank_secrets, op_classes
from lore.core.model.facts import FactDraft, StoredFact, clean_and_scrub
from lore.core.model.guards import parse_guards
from lore.core.model.merge_and_conflicts import change_mark, proposal_gist
from lore.core.model.ops import MAX_NUMBER, Del, OpOrigin, Propose, Put, Rank, Reject
from lore.core.scope import Scope
from lore.core.store import facts_query
from lore.core.write import check_caps, resolve_change
from lore.core.write.changes import Change, WriteResult, WriteStatus
from lore.core.write.journal import HOLDS_ERASED, Journal
from lore.core.write.resolve_change import ResolvedChange
from lore.errors import CapExceeded, InvalidValue


class Writer:
    """The way in for a change to a fact, a file-map row, a link between projects or a skill."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.db = journal.db

    def submit(
        self, plan: Callable[[], Sequence[Change]], by: Actor, action: Action = Action.WRITE
    ) -> list[WriteResult]:
        """Apply or stage changes, all or none. `plan` runs under the write lock, so what it reads cannot go stale."""
        with self.journal.transaction():
            changes = plan()
            if len(changes) > 1:
                # Staged one by one, half of a move could be approved, and the fact lost.
                gate.require(by, action, "change several facts as one, as a move does")
            if not gate.allows(by, action):
                return [self.stage(change, by) for change in changes]
            try:
                return self.apply(changes, by, self.journal.random_id())
            except check_caps.NoRoom as refusal:
                error = self._keep_as_proposal(changes, refusal, by)
        raise error

    def apply(self, changes: Sequence[Change], by: Actor, batch: str, *, capped: bool = True) -> list[WriteResult]:
        """Write changes for an actor that has passed the gate. Inside a transaction.

        One undo reverts one batch.
        """
        check = check_caps.CapCheck(self.db, self.journal.clock())
        results = []
        renamed = []
        with sqlite.savepoint(self.db):
            for change in changes:
                edit = self._resolve(change)
                check.expect(change.space, edit.was, edit.value)
                results.append(self._write(edit, by, batch))
                old_name = edit.was.name if edit.was else ""
                if edit.value and edit.value.name != old_name:
                    renamed.append((change.space, edit.value, edit.item))
            if capped:
                for group, value, item in renamed:
                    resolve_change.refuse_name_clash(self.db, group, value, frozenset([item]))
                check.verify()
        return results

    def stage(self, change: Change, by: Actor) -> WriteResult:
        """Write a change as a proposal. Inside a transaction."""
        return self._stage(self._resolve(change), by)

    def _resolve(self, change: Change) -> ResolvedChange:
        """Resolve a change. Erased secrets are blanked first, since a key can come from the text."""
        edit = resolve_change.resolve(self.journal, change)
        if not edit.value or edit.item.cls == op_classes.PROJECT_LINKS:
            return edit
        blanked = blank_secrets.in_value(edit.value, self.journal.erased_and_forgotten.secrets)
        if blanked is None:
            raise InvalidValue(HOLDS_ERASED, hint="Give it another name.")
        if blanked == edit.value:
            return edit
        content = FactDraft.from_value(blanked) if isinstance(change.content, FactDraft) else blanked
        edit = resolve_change.resolve(self.journal, replace(change, content=content))
        return edit._replace(change=change)

    def withdraw_proposals(self, group: CapGroup, gist: str, by: Actor, except_ids: Sequence[str] = ()) -> None:
        """Take the proposals with this gist out of the queue, and hold nothing against their text."""
        for op in facts_query.proposals_with_gist(self.db, group, gist):
            if op.id not in except_ids:
                self.journal.write(op.item, Reject(origin=origin_of(by)), [op.id])

    def _write(self, edit: ResolvedChange, by: Actor, batch: str) -> WriteResult:
        change = edit.change
        state = facts_query.item_state(self.db, edit.item)
        if edit.value == state.value and not change.settles and change.rank is None:
            return _result("unchanged", edit.item.key, edit)
        self._withdraw_pointless(edit, by)
        removal = Del(origin=origin_of(by), proposer=change.proposer, batch=batch, undoes=change.undoes)
        note = self._remove_duplicates(edit, removal)
        body: Put | Del = removal
        if edit.value:
            last_rank = self._last_rank(edit)
            rank = change.rank or state.rank or last_rank
            knows_guards = bool(edit.value.guards) or state.has_had_guards
            body = Put(value=edit.value, rank=rank, knows_guards=knows_guards, **asdict(removal))
        self.journal.write(edit.item, body, [*state.seen_version_ids, *change.settles])
        return _result("applied", edit.item.key, edit, note)

    def _remove_duplicates(self, edit: ResolvedChange, removal: Del) -> str:
        """Remove the scope's other facts with the old text. Return a note if one stays."""
        # An undo names every item that it restores; a duplicate that it finds is a fact in its own right.
        if not edit.was or edit.change.undoes:
            return ""
        note = ""
        for duplicate in facts_query.with_same_text(self.db, edit.change.space, edit.was):
            if duplicate.item.scope != edit.item.scope:
                note = "A linked project has the old text too; that stays."
            elif self._has_unseen_guards(duplicate, edit):
                note = f"{short_id(duplicate.item.key)} has the old text too, with other guards; that stays."
            elif duplicate.item != edit.item:
                state = facts_query.item_state(self.db, duplicate.item)
                self.journal.write(duplicate.item, removal, state.seen_version_ids)
        return note

    def _has_unseen_guards(self, duplicate: StoredFact, edit: ResolvedChange) -> bool:
        """Return whether a guard acts through the duplicate that the edited fact neither had nor gets."""
        seen = {guard for value in (edit.was, edit.value) if value for guard in value.guards}
        return not seen.issuperset(duplicate.value.guards) and not duplicate.value.is_expired(self.journal.clock())

    def _last_rank(self, edit: ResolvedChange) -> Rank:
        """Return a rank after every fact of the group."""
        highest = facts_query.highest_rank(self.db, edit.change.space)
        number = max(self.journal.clock(), highest + 1)
        return min(number, MAX_NUMBER), edit.item.key

    def _withdraw_pointless(self, edit: ResolvedChange, by: Actor) -> None:
        """Withdraw the proposals that ask for this write, or for the fact that it ends.

        They would otherwise come back later.
        """
        gists = {
            proposal_gist(edit.value, edit.was),
            proposal_gist(edit.value, None),
            proposal_gist(edit.was, None),
        }
        for gist in sorted(gists):
            self.withdraw_proposals(edit.change.space, gist, by, except_ids=edit.change.settles)
        state = facts_query.item_state(self.db, edit.item)
        fulfilled = [op.id for op in state.live if isinstance(op.body, Propose) and op.body.value == state.value]
        if fulfilled:
            self.journal.write(edit.item, Reject(origin=origin_of(by)), fulfilled)

    def _stage(self, edit: ResolvedChange, by: Actor, *, over_cap: bool = False) -> WriteResult:
        change = edit.change
        if edit.value == edit.was:
            return _result("unchanged", edit.item.key, edit)
        if not over_cap:
            known = self._equal_fact(edit)
            if known and edit.value and not change.item and not set(edit.value.guards) <= set(known.value.guards):
                guarded = replace(known.value, guards=parse_guards([*known.value.guards, *edit.value.guards]))
                return self.stage(replace(change, content=guarded, target=known), by)
            if known:
                return _result("unchanged", known.item.key, edit)
            if facts_query.is_rejected(self.db, change.space, change_mark(edit.value, edit.was)):
                return _result("rejected", "", edit)
        waiting_id = self._id_of_equal_proposal(edit, over_cap=over_cap)
        if waiting_id:
            return _result("staged", waiting_id, edit)
        proposal = Propose(
            value=edit.value,
            was=edit.was,
            why=clean_and_scrub(change.why, "A reason"),
            evidence=clean_and_scrub(change.evidence, "A quote"),
            origin=origin_of(by),
            over_cap=over_cap,
            belief=change.belief,
        )
        op = self.journal.write(edit.item, proposal)
        return _result("staged", op.id, edit)

    def _equal_fact(self, edit: ResolvedChange) -> StoredFact | None:
        """Return an unexpired fact that already says what this would add, if there is one."""
        if not edit.value or edit.was:
            return None
        for fact in facts_query.with_same_words(self.db, edit.change.space, edit.value):
            if not fact.value.is_expired(self.journal.clock()):
                return fact
        return None

    def _id_of_equal_proposal(self, edit: ResolvedChange, *, over_cap: bool) -> str:
        """Return the id of an unexpired proposal that already asks for this, if there is one."""
        gist = proposal_gist(edit.value, edit.was)
        for op in facts_query.proposals_with_gist(self.db, edit.change.space, gist):
            proposal = op.body
            if not isinstance(proposal, Propose) or proposal.was != edit.was:
                continue
            if proposal.value and proposal.value.is_expired(self.journal.clock()):
                continue
            if edit.value and edit.value.guards and proposal.value and proposal.value.guards != edit.value.guards:
                continue
            if not over_cap or (proposal.over_cap and proposal.value == edit.value):
                return op.id
        return ""

    def _keep_as_proposal(self, changes: Sequence[Change], refusal: check_caps.NoRoom, by: Actor) -> CapExceeded:
        """Stage a text that does not fit, and return the error that says so.

        Nothing is staged if the text is safe elsewhere, as in a move or an undo.
        """
        if len(changes) > 1 or changes[0].undoes:
            return refusal.to_error()
        edit = self._resolve(changes[0])
        if edit.target and edit.value == edit.was:
            return refusal.to_error(check_caps.overflow_id(edit.target), kept=True)
        staged = self._stage(edit, by, over_cap=True)
        return refusal.to_error(staged.id, kept=True)


def origin_of(by: Actor) -> OpOrigin:
    """Return what an op records of its actor."""
    engine = clean_and_scrub(by.engine[:400], "An engine")  # an import names its file here
    session = clean_and_scrub(by.session[:128], "A session id")
    return OpOrigin(by.role, by.via, engine, session)


def _result(status: WriteStatus, identifier: str, edit: ResolvedChange, note: str = "") -> WriteResult:
    group = edit.change.space
    subject = edit.value or edit.was
    text = subject.statement if subject else ""
    notes = [note]
    if isinstance(edit.change.content, FactDraft):
        notes.append(_note_on_secrets(edit.change.content, text))
    if status == "applied" and edit.item.scope != group.scopes[0]:
        project = Scope(edit.item.scope).name
        notes.append(f"It belongs to the linked project {project}, and changed there too.")
    return WriteResult(
        status=status,
        id=identifier,
        text=text,
        space=group.name,
        note=" ".join(filter(None, notes)),
        removal=edit.value is None,
        value=edit.value,
        was=edit.was,
    )


def _note_on_secrets(draft: FactDraft, stored: str) -> str:
    """Return a sentence if the stored text lacks a secret that the draft had."""
    given = f"{draft.path}{draft.text}"
    if stored.count(MARKER) > given.count(MARKER):
        return f"A secret in the text was replaced with {MARKER}."
    if stored.count("…") > given.count("…"):
        return "A short secret that was erased is left out of the text."
    return ""
