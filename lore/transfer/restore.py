"""The ops of lore's own export. They enter the log only if someone vouches for them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from lore.base import sqlite
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.ops import SKILLS, Op, Status
from lore.core.scopes_and_caps import Space
from lore.core.store import apply_ops, beliefs_in_force, beliefs_query, database, facts_apply, log
from lore.core.write import keep_erased_out, receive
from lore.erasing import keep_out_of_index
from lore.history.db import index_database
from lore.history.indexing import update_index
from lore.history.indexing.forgotten import Forgotten
from lore.history.semantic import prune
from lore.sync.keyring import Keyring
from lore.transfer.formats.records import Logged, Note, Observation, Statement, Withheld
from lore.transfer.report import Report
from lore.wire import plain_bundle

_AT_ONCE = 2000
_WHERE = "an export"
_STATUSES: dict[str, Status] = {"active": "active", "superseded": "superseded", "retracted": "retracted"}
_UNPROVEN = (
    "The export is not signed with this machine's sync key, so its facts and skills are only proposed, and its beliefs "
    "count as unchecked. If it is your own, --restore brings them back as they were."
)


class Restoring:
    def __init__(self, ctx: Context, report: Report, stack: ExitStack, *, vouched: bool, apply: bool) -> None:
        gate.require(ctx.actor, Act.OVERRULE if vouched else Act.CONFIGURE, "restore an export")
        self._ctx, self._report, self._vouched, self._apply = ctx, report, vouched, apply
        self._key = Keyring.of(ctx).current()
        self._forgotten = Forgotten(ctx.root).conversations
        self._waiting: list[Op] = []
        self._scratch = stack.enter_context(closing(database.scratch()))
        self._applier = apply_ops.Applier(self._scratch)
        stack.enter_context(sqlite.transaction(self._scratch))

    def take(self, record: Logged) -> None:
        op = record.op
        is_known = log.get(self._ctx.store.db(), op.id) or log.is_erased(self._ctx.store.db(), op)
        if not self._vouched and not plain_bundle.proves(record.tag, op, self._key):
            self._applier.append(op, b"", local=False)
            if not is_known:
                self._report.add_remark(_UNPROVEN)
        elif is_known:
            self._report.counts["known"] += 1
        else:
            self._report.counts["restored"] += 1
            if self._apply:
                self._waiting.append(op)
            if len(self._waiting) >= _AT_ONCE:
                self.flush()

    def keep_out(self, withheld: Withheld) -> Forgotten:
        """Forget here what the export says was forgotten, and drop the entries that it has blanked.

        Returns the list as it then is. Only a person who vouches for the file can have it delete anything.
        """
        ctx = self._ctx
        forgotten = Forgotten(ctx.root)
        if not (self._vouched and self._apply):
            return forgotten
        with update_index.writing(ctx) as db:
            forgotten.add_conversations(withheld.conversations)
            forgotten.add_blanked(withheld.blanked)
            for project, until in withheld.projects:
                forgotten.add_project(project, min(until, ctx.clock()))
            with sqlite.transaction(db):
                keep_out_of_index.drop_forgotten(ctx, db, forgotten)
                keep_out_of_index.drop_entries(ctx, db, forgotten, withheld.keys)
            if sqlite.get_meta(db, index_database.PURGE_DUE):
                prune.conversations(ctx)
                index_database.purge(db, ctx.clock())
        with (journal := ctx.store.journal()).transaction():
            keep_erased_out.run(journal)
        return forgotten

    def flush(self) -> None:
        if self._waiting:
            receive.trusted(self._ctx.store.journal(), self._waiting)
            self._waiting = []

    def unproven(self) -> Iterator[Statement | Observation]:
        """What the ops that nobody vouched for come to."""
        while self._applier.release():
            pass
        self._applier.flush()
        yield from self._statements()
        for scope in beliefs_query.scopes(self._scratch):
            beliefs = beliefs_query.each_of(self._scratch, scope)
            yield from (self._observation(belief) for belief in beliefs if not self._rests_on_forgotten(belief))

    def _rests_on_forgotten(self, belief: Belief) -> bool:
        sources = beliefs_query.sources(self._scratch, belief)
        return bool(sources) and sources <= self._forgotten

    def _observation(self, belief: Belief) -> Observation:
        db, claim = self._scratch, beliefs_query.version(self._scratch, belief).claim
        successor = beliefs_in_force.get(db, belief.successor)
        links = [(relation, beliefs_in_force.get(db, key)) for relation, key in beliefs_query.links_from(db, belief)]
        quoted = [
            cite for cite in beliefs_query.evidence(db, belief) if keep_erased_out.source(cite) not in self._forgotten
        ]
        return Observation(
            *(_WHERE, belief.scope, claim.text, claim.kind, claim.tags, claim.topic, belief.said),
            evidence=[Note(cite.quote, cite.session, cite.at) for cite in quoted],
            outcomes=[
                (each.verdict, Note(each.note, each.origin.session, at))
                for at, each in beliefs_query.outcomes(db, belief)
            ],
            status=_STATUSES.get(belief.state(self._ctx.clock()), "archived"),
            successor=(successor.scope, successor.text) if successor else None,
            links=[(relation, (other.scope, other.text)) for relation, other in links if other],
        )

    def _statements(self) -> Iterator[Statement]:
        now = self._ctx.clock()
        for cls, scope in (
            each for each in facts_apply.scopes(self._scratch) if each[0] in ("memory", "filemap", SKILLS)
        ):
            space = Space("", cls, [scope], None)
            yield from (
                Statement(_WHERE, scope, each.value)
                for each in facts_apply.facts(self._scratch, space)
                if not each.value.expired(now)
            )
            waiting = [(body, False) for _, body in facts_apply.open_proposals(self._scratch, space, now)]
            rejected = [(body, True) for _, body, _ in facts_apply.rejected(self._scratch, space, -1)]
            for body, was_rejected in waiting + rejected:
                if body.value and not body.was and keep_erased_out.source(body) not in self._forgotten:
                    yield Statement(_WHERE, scope, body.value, body.why, was_in_force=False, rejected=was_rejected)
