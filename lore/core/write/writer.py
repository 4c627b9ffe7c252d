"""The write path for facts: scrub, gate, cap, sign."""

from collections.abc import Callable, Sequence

from msgspec.structs import asdict, replace

from lore.base import sqlite
from lore.base.secrets.value_kinds import MARKER
from lore.core import gate
from lore.core.caps_and_overflow import CapGroup
from lore.core.gate import Action, Actor
from lore.core.model import blank_secrets
from lore.core.model.facts import FactDraft, clean_and_scrub
from lore.core.model.merge_and_conflicts import change_mark, proposal_gist
from lore.core.model.ops import MAX_NUMBER, OpOrigin, Propose, Put, Reject, Removal
from lore.core.store import facts_query
from lore.core.write import check_caps, resolve_change
from lore.core.write.changes import Change, WriteResult, WriteStatus
from lore.core.write.journal import HOLDS_ERASED, Journal
from lore.core.write.resolve_change import ResolvedChange
from lore.errors import CapExceeded, InvalidValue


class Writer:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.db = journal.db

    def submit(self, plan: Callable[[], Sequence[Change]], by: Actor, act: Action = Action.WRITE) -> list[WriteResult]:
        """Apply or stage changes, all or none. `plan` runs under the write lock, so what it reads cannot go stale."""
        with self.journal.transaction():
            changes = plan()
            if len(changes) > 1:
                # Staged one by one, half of a move could be approved, and the fact lost.
                gate.require(by, act, "change several facts as one, as a move does")
            if not gate.allows(by, act):
                return [self.stage(change, by) for change in changes]
            try:
                return self.apply(changes, by, self.journal.random_id())
            except check_caps.NoRoom as refusal:
                error = self._keep(changes, refusal, by)
        raise error

    def apply(self, changes: Sequence[Change], by: Actor, batch: str, *, capped: bool = True) -> list[WriteResult]:
        """Inside a transaction, for an actor that has passed the gate. One undo reverts one batch."""
        check = check_caps.CapCheck(self.db, self.journal.clock())
        results, renamed = [], []
        with sqlite.savepoint(self.db):
            for change in changes:
                edit = self._resolve(change)
                check.expect(change.space, edit.was, edit.value)
                results.append(self._write(edit, by, batch))
                if edit.value and edit.value.name != (edit.was.name if edit.was else ""):
                    renamed.append((change.space, edit.value, frozenset([edit.item])))
            if capped:
                for claim in renamed:
                    resolve_change.refuse_name_clash(self.db, *claim)
                check.verify()
        return results

    def stage(self, change: Change, by: Actor) -> WriteResult:
        """Inside a transaction."""
        return self._stage(self._resolve(change), by)

    def _resolve(self, change: Change) -> ResolvedChange:
        """Return the edit for a change. Erased secrets are blanked first, since a key can come from the text."""
        edit = resolve_change.resolve(self.journal, change)
        if not edit.value or edit.item.cls == blank_secrets.LINKS:
            return edit
        kept = blank_secrets.in_value(edit.value, self.journal.erased_and_forgotten.secrets)
        if kept is None:
            raise InvalidValue(HOLDS_ERASED, hint="Give it another name.")
        if kept == edit.value:
            return edit
        content = FactDraft.from_value(kept) if isinstance(change.content, FactDraft) else kept
        return resolve_change.resolve(self.journal, replace(change, content=content))._replace(change=change)

    def withdraw_proposals(self, space: CapGroup, same: str, by: Actor, but: Sequence[str] = ()) -> None:
        for op in facts_query.proposals_with_gist(self.db, space, same):
            if op.id not in but:
                self.journal.write(op.item, Reject(origin=origin_of(by)), [op.id])

    def _write(self, edit: ResolvedChange, by: Actor, batch: str) -> WriteResult:
        change, item, value, was = edit.change, edit.item, edit.value, edit.was
        now = facts_query.item_state(self.db, item)
        if value == now.value and not change.settles and change.rank is None:
            return _result("unchanged", item.key, edit)
        self._withdraw_pointless(edit, by)
        removal = Removal(origin=origin_of(by), proposer=change.proposer, batch=batch, undoes=change.undoes)
        # An undo names every item that it restores; a twin that it finds is a fact in its own right.
        twins = facts_query.with_same_text(self.db, change.space, was) if was and not change.undoes else []
        for twin in twins:
            if twin.item != item and twin.item.scope == item.scope:
                self.journal.write(twin.item, removal, facts_query.item_state(self.db, twin.item).seen_version_ids)
        body: Put | Removal = removal
        if value:
            last = min(max(self.journal.clock(), facts_query.highest_rank(self.db, change.space) + 1), MAX_NUMBER)
            body = Put(value=value, rank=change.rank or now.rank or (last, item.key), **asdict(removal))
        self.journal.write(item, body, [*now.seen_version_ids, *change.settles])
        linked = any(twin.item.scope != item.scope for twin in twins)
        return _result(
            "applied", item.key, edit, "A linked project has the old text too; that stays." if linked else ""
        )

    def _withdraw_pointless(self, edit: ResolvedChange, by: Actor) -> None:
        """Proposals that ask for this write, or for the fact that it ends, would otherwise come back later."""
        gists = {proposal_gist(edit.value, edit.was), proposal_gist(edit.value, None), proposal_gist(edit.was, None)}
        for same in sorted(gists):
            self.withdraw_proposals(edit.change.space, same, by, but=edit.change.settles)
        now = facts_query.item_state(self.db, edit.item)
        if moot := [op.id for op in now.live if isinstance(op.body, Propose) and op.body.value == now.value]:
            self.journal.write(edit.item, Reject(origin=origin_of(by)), moot)

    def _stage(self, edit: ResolvedChange, by: Actor, *, over_cap: bool = False) -> WriteResult:
        space, value, was = edit.change.space, edit.value, edit.was
        if value == was:
            return _result("unchanged", edit.item.key, edit)
        if not over_cap:
            for known in facts_query.with_same_words(self.db, space, value) if value and not was else []:
                if not known.value.is_expired(self.journal.clock()):
                    return _result("unchanged", known.item.key, edit)
            if facts_query.is_rejected(self.db, space, change_mark(value, was)):
                return _result("rejected", "", edit)
        for op in facts_query.proposals_with_gist(self.db, space, proposal_gist(value, was)):
            waiting = op.body
            if (
                isinstance(waiting, Propose)
                and waiting.was == was
                and not (waiting.value and waiting.value.is_expired(self.journal.clock()))
                and (not over_cap or (waiting.over_cap and waiting.value == value))
            ):
                return _result("staged", op.id, edit)
        why, evidence = clean_and_scrub(edit.change.why, "A reason"), clean_and_scrub(edit.change.evidence, "A quote")
        op = self.journal.write(
            edit.item, Propose(value, was, origin_of(by), why, evidence, over_cap, edit.change.belief)
        )
        return _result("staged", op.id, edit)

    def _keep(self, changes: Sequence[Change], refusal: check_caps.NoRoom, by: Actor) -> CapExceeded:
        """A text that does not fit waits as a proposal, unless it is safe elsewhere, as in a move or an undo."""
        if len(changes) > 1 or changes[0].undoes:
            return refusal.to_error()
        edit = self._resolve(changes[0])
        if edit.target and edit.value == edit.was:
            return refusal.to_error(check_caps.overflow_id(edit.target), kept=True)
        return refusal.to_error(self._stage(edit, by, over_cap=True).id, kept=True)


def origin_of(by: Actor) -> OpOrigin:
    return OpOrigin(
        by.role, by.via, clean_and_scrub(by.engine[:64], "An engine"), clean_and_scrub(by.session[:128], "A session id")
    )


def _result(status: WriteStatus, identifier: str, edit: ResolvedChange, note: str = "") -> WriteResult:
    subject, draft, space = edit.value or edit.was, edit.change.content, edit.change.space
    text, notes = subject.statement if subject else "", [note]
    if isinstance(draft, FactDraft) and text.count(MARKER) > f"{draft.path}{draft.text}".count(MARKER):
        notes.append(f"A secret in the text was replaced with {MARKER}.")
    elif isinstance(draft, FactDraft) and text.count("…") > f"{draft.path}{draft.text}".count("…"):
        notes.append("A short secret that was erased is left out of the text.")
    if status == "applied" and edit.item.scope != space.scopes[0]:
        notes.append(f"It belongs to the linked project {edit.item.scope.partition(':')[2]}, and changed there too.")
    note = " ".join(filter(None, notes))
    return WriteResult(status, identifier, text, space.name, note, edit.value is None, edit.value, edit.was)
