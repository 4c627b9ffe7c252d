"""Statements become proposals, and observations beliefs. Nothing is imported twice, whatever became of it."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from lore.base.secrets.scrub import scrub
from lore.base.text import digest, fold, one_line
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act, Actor
from lore.core.model import beliefs, skill_file
from lore.core.model.beliefs import RULES, Guess
from lore.core.model.facts import MAX_TAGS, Draft, label, safe
from lore.core.model.merge import gist, mark
from lore.core.model.ops import MAX_CLAIM_CHARS, ZERO_KEY, Cite, Claim, Item, Reject, Value, values
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply, log
from lore.core.write import resolve_change, write_beliefs, write_skills
from lore.core.write.changes import Change
from lore.core.write.writer import origin
from lore.errors import InvalidName, TooLarge
from lore.history.indexing.forgotten import Forgotten
from lore.transfer.formats.records import Note, Observation, Statement
from lore.transfer.report import MAX_LISTED, Report

VIA = "import"
_MAX_NOTES = 50


class Memories:
    """With `apply`, each method runs inside a transaction."""

    def __init__(self, ctx: Context, report: Report, scope: str, *, apply: bool) -> None:
        self._ctx, self._report, self._scope, self._apply = ctx, report, scope, apply
        is_agent = ctx.actor.role == "agent"
        self._by = Actor("agent", VIA, ctx.actor.engine) if is_agent else Actor("job", VIA, report.format)
        self._blanked = Forgotten(ctx.root).without_secrets
        self._spaces: dict[tuple[str, str], Space] = {}
        self._seen: set[int] = set()  # in a dry run, which writes nothing to know them by

    def statement(self, record: Statement) -> None:
        ctx, journal = self._ctx, self._ctx.store.journal(create=self._apply)
        change = self._change(record)
        edit = resolve_change.resolve(journal, change)
        earlier = log.of_item(ctx.store.db(), edit.item)
        assert edit.value
        said, same = mark(edit.value), gist(edit.value, edit.was)
        if (
            any(op.frame.verb == "erase" or said in map(mark, values(op.body)) for op in earlier)
            or facts_apply.alike(ctx.store.db(), change.space, edit.value)
            or facts_apply.is_rejected(ctx.store.db(), change.space, mark(edit.value, edit.was))
            or facts_apply.proposals_like(ctx.store.db(), change.space, same)
            or self._was_seen(edit.item.scope, same)
        ):
            self._report.counts["known"] += 1
            return
        if record.rejected:
            gate.require(ctx.actor, Act.CONFIGURE, "import rejections")
        self._report.counts["rejections" if record.rejected else "proposed"] += 1
        self._report.counts["approvable"] += record.was_in_force
        if not record.rejected and len(self._report.proposed) < MAX_LISTED:
            self._report.proposed.append((edit.item.scope, edit.value.statement))
        if self._apply:
            staged = ctx.store.writer().stage(
                change, self._by._replace(session=self._report.batch if record.was_in_force else "")
            )
            if record.rejected:
                journal.write(edit.item, Reject(mark(edit.value, edit.was), origin=origin(self._by)), [staged.id])

    def _change(self, record: Statement) -> Change:
        scope, content = record.scope or self._scope, record.content
        why = one_line(f"From {record.where}. {record.why}", 1000)
        if isinstance(content, Value) and content.skill:
            value = skill_file.read(self._blanked(content.body))
            return write_skills.change(self._ctx.store.journal(create=self._apply), value.skill, value, scope, why)
        draft = Draft.of(content) if isinstance(content, Value) else content
        tags, topic = _labels(draft.tags or ())[:MAX_TAGS], "".join(_labels([draft.topic or ""]))
        draft = replace(draft, text=self._blanked(draft.text), tags=tags or None, topic=topic or None)
        cls = "filemap" if draft.path else "memory"
        if (cls, scope) not in self._spaces:
            self._spaces[cls, scope] = self._ctx.scopes.space_of(cls, scope)
        space = self._spaces[cls, scope]
        # The space that holds a linked project's scope writes to this project's.
        space = space if space.scopes[0] == scope else Space(space.name, cls, [scope], space.cap)
        item = Item(cls, scope, digest(VIA, cls, scope, fold(draft.over(None).text)))
        is_named = draft.path or draft.topic
        return Change(space, draft, item=None if is_named else item, why=why)

    def observation(self, record: Observation) -> None:
        scope, claim = record.scope or self._scope, self._claim(record)
        item = beliefs.belief_item(scope, claim)
        if log.of_item(self._ctx.store.db(), item, "live = 1") or self._was_seen(item.key):
            self._report.counts["known"] += 1
            return
        self._report.counts["beliefs"] += 1
        if not self._apply:
            return
        journal, notes = self._ctx.store.journal(), record.evidence[:_MAX_NOTES] or [Note("")]
        belief = write_beliefs.hold(
            journal, scope, claim, [self._cite(record, each) for each in notes], self._by
        ).belief
        for number, (verdict, note) in enumerate(record.outcomes[:_MAX_NOTES]):
            # As an agent's word, since lore did not see it happen.
            by = self._by._replace(role="agent", session=note.session or str(number))
            write_beliefs.report(journal, belief, verdict, self._short(note.text, 1000), by)
        for relation, other in record.links:
            write_beliefs.link(journal, scope, (item.key, relation, self._key(*other)), self._by)
        if record.status != "active":
            successor = self._key(*record.successor) if record.successor else ""
            status = "archived" if record.status == "superseded" and successor in ("", item.key) else record.status
            write_beliefs.set_status(
                journal, belief, status, self._by, successor=successor, reason="So it was when imported."
            )

    def _claim(self, record: Observation) -> Claim:
        text, kind = self._short(record.text, MAX_CLAIM_CHARS), "note" if record.kind in RULES else record.kind
        topic = "".join(_labels([record.topic]))
        return Guess(text, kind, _labels(record.tags)[:MAX_TAGS], topic, prior=record.confidence).claim()

    def _key(self, scope: str, text: str) -> str:
        return beliefs.belief_item(scope, self._claim(Observation("", scope, text.strip() or "-"))).key

    def _cite(self, record: Observation, note: Note) -> Cite:
        """Nothing of it was checked here, so it has the trust of an agent's own word."""
        at, quote = min(note.at or record.at or self._ctx.clock(), self._ctx.clock()), self._short(note.text, 1000)
        session = safe(note.session[:128], "A session id") or (quote and f"note-{digest(quote)[:8]}")
        return Cite(ZERO_KEY, "agent", at, quote, VIA, self._report.format, session)

    def _short(self, text: str, limit: int) -> str:
        """Scrubbed before it is cut."""
        return one_line(scrub(self._blanked(text[: limit + 5000])), limit)

    def _was_seen(self, *names: str) -> bool:
        was = hash(names) in self._seen
        if not self._apply:
            self._seen.add(hash(names))
        return was


def _labels(names: Sequence[str]) -> list[str]:
    """Those that can be made into one."""
    found = []
    for name in filter(None, names):
        with suppress(InvalidName, TooLarge):
            found.append(label("-".join(name.split()), "tag"))
    return found
