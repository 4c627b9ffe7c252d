"""Beliefs that an agent keeps as titled notes, and may rewrite or put away. None of this touches a fact."""

from collections import deque
from typing import NamedTuple

from lore.base.text import clean
from lore.beliefs import edit_beliefs
from lore.core.context import Context
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import clean_and_scrub, require_text
from lore.core.scope import Scope
from lore.core.store import beliefs_query
from lore.core.store.beliefs_query import BeliefFilter
from lore.core.write import write_beliefs
from lore.errors import InvalidValue

_AFTER_TITLE = " — "
_SEARCHED_FOR_TYPE = 400  # of the best matches
# A note's type is any word. These are the ones that lore has a kind for.
_KINDS = {"decision": "decision", "architecture": "decision", "bugfix": "fix", "config": "environment"}


class Note(NamedTuple):
    title: str
    content: str
    type: str = ""  # kept as the belief's first tag
    topic: str = ""

    def to_draft(self) -> BeliefDraft:
        require_text(clean(self.content))
        title = clean(self.title).replace(_AFTER_TITLE, " - ")
        text = _AFTER_TITLE.join(filter(None, (title, self.content)))
        label = as_label(self.type)
        tags = [label] if label else []
        return BeliefDraft(text, _KINDS.get(label, "note"), tags=tags, topic=as_label(self.topic))


def as_label(words: str) -> str:
    """Return the words as one, which can be a tag or a topic."""
    return "-".join(words.lower().split())


def note_of(ctx: Context, belief: StoredBelief) -> Note:
    """Return any belief as a note. One that was not saved as a note has no title, and its kind is its type."""
    tags = beliefs_query.current_version(ctx.store.db(), belief).claim.tags
    title, separator, content = belief.text.partition(_AFTER_TITLE)
    note_type = tags[0] if tags else belief.kind
    if not separator:
        return Note("", belief.text, note_type, belief.topic)
    return Note(title, content, note_type, belief.topic)


def save(ctx: Context, scope: str, note: Note, *, instead_of: StoredBelief | None = None) -> StoredBelief:
    """Save a note, and return its belief. It supersedes the agents' notes on its topic in that scope."""
    if instead_of:
        _require_changeable(instead_of)
    draft = note.to_draft()
    belief = edit_beliefs.add(ctx, scope, draft).belief
    if belief.status not in ("active", "superseded") or not _is_agents_own(belief):
        return belief
    claim = draft.to_claim()
    journal = ctx.store.journal()
    with journal.transaction():
        stored = beliefs_query.current_version(journal.db, belief).claim
        has_other_labels = (stored.tags, stored.topic) != (claim.tags, claim.topic)
        # After a merge, the belief that stands for this text has another.
        if stored.text == claim.text and (has_other_labels or belief.status == "superseded"):
            belief = write_beliefs.revise(journal, belief, claim, ctx.actor)
        earlier = {instead_of.key: instead_of} if instead_of else {}
        if belief.topic:
            for other in beliefs_query.all_in_scope(journal.db, belief.scope):
                if other.topic == belief.topic and other.status == "active" and _is_agents_own(other):
                    earlier[other.key] = other
        earlier.pop(belief.key, None)
        for other in earlier.values():
            write_beliefs.set_status(journal, other, "superseded", ctx.actor, successor=belief.key)
    return belief


def latest_version(ctx: Context, identifier: str) -> StoredBelief:
    """Return the belief with this id or, if that was rewritten, the belief that took its place."""
    belief = edit_beliefs.find(ctx, identifier)
    seen = {belief.key}
    while belief.status in ("superseded", "merged") and belief.successor and belief.successor not in seen:
        seen.add(belief.successor)
        if not beliefs_query.by_key_prefix(ctx.store.db(), belief.successor):  # a fact took its place
            break
        belief = edit_beliefs.find(ctx, belief.successor)
    return belief


def find(ctx: Context, query: str, scope: str, note_type: str, limit: int) -> list[StoredBelief]:
    """Return the beliefs that match best, or without a query the latest. An empty scope or type lets all through."""
    scopes = edit_beliefs.readable_scopes(ctx, everywhere=False, scope=scope or None)
    if not query:
        return edit_beliefs.list_latest(ctx, scopes, BeliefFilter(), limit)
    words = clean_and_scrub(query, "A query", 10_000)
    matches = edit_beliefs.search(ctx, words, scopes, BeliefFilter(), _SEARCHED_FOR_TYPE if note_type else limit)
    beliefs = [match.candidate.belief for match in matches if match.candidate.belief]
    if note_type:
        beliefs = [belief for belief in beliefs if note_of(ctx, belief).type == as_label(note_type)]
    return beliefs[:limit]


def around(ctx: Context, belief: StoredBelief, before: int, after: int) -> list[StoredBelief]:
    """Return a belief amid the active ones of its scope that were stored just before and after it."""
    earlier: deque[StoredBelief] = deque(maxlen=before)
    later: list[StoredBelief] = []
    for other in beliefs_query.all_in_scope(ctx.store.db(), belief.scope):
        if other.status != "active" or other.key == belief.key:
            continue
        if other.number < belief.number:
            earlier.append(other)
        elif len(later) < after:
            later.append(other)
        else:
            break
    return [*earlier, belief, *later]


def put_away(ctx: Context, belief: StoredBelief) -> None:
    """Archive a note. The person can restore it."""
    if belief.status == "archived":
        return
    _require_changeable(belief)
    edit_beliefs.set_status(ctx, belief.key, "archived", "An agent deleted it.")


def scope_to_keep(ctx: Context, belief: StoredBelief) -> str:
    """Return the name under which a new version of a belief is saved. One of another project is refused."""
    if belief.scope not in ctx.scopes.belief_scopes():
        raise InvalidValue("That belongs to another project.", hint="Change it from there.")
    return Scope(belief.scope).kind


def _is_agents_own(belief: StoredBelief) -> bool:
    return belief.trust == "agent" and not belief.stated


def _require_changeable(belief: StoredBelief) -> None:
    if belief.status == "promoted":
        hint = "Ask the user to change it with `lore memory`."
        raise InvalidValue("The user has approved that as a fact, so it stays as it is.", hint=hint)
    if not _is_agents_own(belief):
        hint = "Save what you found as a new note. The user can use `lore belief`."
        raise InvalidValue("That rests on more than an agent's word, so it stays as it is.", hint=hint)
    if belief.status != "active":
        raise InvalidValue(f"That is {belief.status}.", hint="Save a new note instead.")
