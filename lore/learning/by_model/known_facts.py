"""What a model is told of the facts, the earlier cards and the rejections, so that it can tell a repeat."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from lore.base.language import compare_statements
from lore.base.text import one_line
from lore.core.caps_and_overflow import CapGroup
from lore.core.model.beliefs import EVENT_KINDS
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.scope import USER
from lore.core.store import beliefs_in_force, beliefs_query, facts_query
from lore.learning import propose_facts
from lore.learning.dream import merge_and_supersede

ConversationName = tuple[str, str]  # a conversation's engine and session
IsShown = Callable[[str, Collection[ConversationName]], bool]  # for a text in this scope, from these conversations
_MAX_CARDS = 1000
_MAX_CHARS = 300
_MAX_LINE_CHARS = 200  # its start is enough to know it by, and more lines fit


class KnownItem(NamedTuple):
    kind: Literal["fact", "card", "rejection", "line"]
    scope: str
    text: str
    key: str = ""  # of the fact, the belief or the line. An agent's proposal has none.
    conversations: int = 0
    paths: tuple[str, ...] = ()
    place: str = ""  # of a line of an instruction file

    @property
    def text_with_paths(self) -> str:
        if self.paths:
            return f"{self.text} (for {', '.join(self.paths)})"
        return self.text


def all_known(db: sqlite3.Connection, groups: Sequence[CapGroup], now: int, is_shown: IsShown) -> list[KnownItem]:
    """Return all that a model may be told of these cap groups. The first is the project's."""
    known: list[KnownItem] = []
    for group in groups:
        for fact in facts_query.split_by_cap(db, group, now)[0]:
            if is_shown(fact.item.scope, []):
                known.append(KnownItem("fact", fact.item.scope, fact.text, fact.item.key, paths=fact.value.paths))
    for belief in _stated_beliefs(db, groups[0].scopes[0]):
        card = _as_card(db, belief, is_shown)
        if card:
            known.append(card)
    known_texts = {item.text for item in known}
    for group in groups:
        proposed = _agents_proposals(db, group, now, is_shown)
        known += [card for card in proposed if card.text not in known_texts]
        known += _rejections(db, group, is_shown)
    return known


def for_page(known: Sequence[KnownItem], page_text: str, chars: int) -> dict[str, KnownItem]:
    """Return those that are sent with a page of that size, under their ids. If not all fit, the likeliest repeats."""
    page_words = compare_statements.parse(page_text).words

    def likelihood(item: KnownItem) -> float:
        words = compare_statements.parse(item.text).words
        return len(words & page_words) / max(len(words), 1) + 0.1 * min(item.conversations, 5)

    chosen: dict[str, KnownItem] = {}
    for kind, room in (("fact", chars // 4), ("card", chars // 3), ("rejection", chars // 8)):
        ranked = sorted((item for item in known if item.kind == kind), key=likelihood, reverse=True)
        for number, item in enumerate(ranked, 1):
            room -= len(shown_text(item))
            if room < 0:
                break
            chosen[f"{kind[0]}{number}"] = item
    return chosen


def shown_text(item: KnownItem) -> str:
    if item.kind == "line":
        return one_line(item.text_with_paths, _MAX_LINE_CHARS)
    return one_line(item.text_with_paths, _MAX_CHARS)


def _stated_beliefs(db: sqlite3.Connection, scope: str) -> list[StoredBelief]:
    """Return the active beliefs that the person stated in a project or about themselves, the most repeated first."""
    scopes = list(dict.fromkeys([*merge_and_supersede.own_scopes(db, scope), USER]))
    stated = beliefs_query.stated(db, scopes, _MAX_CARDS)
    return [belief for belief in stated if belief.kind not in EVENT_KINDS]


def _as_card(db: sqlite3.Connection, belief: StoredBelief, is_shown: IsShown) -> KnownItem | None:
    """Return the first wording that the model may see, if any. A belief has the wordings that were merged into it."""
    for key in beliefs_in_force.merged_keys(db, belief.key, belief.scope):
        wording = beliefs_in_force.get(db, key)
        if wording and is_shown(belief.scope, beliefs_query.own_sources(db, wording)):
            return KnownItem("card", belief.scope, wording.text, key, belief.witnesses)
    return None


def _agents_proposals(db: sqlite3.Connection, group: CapGroup, now: int, is_shown: IsShown) -> Iterator[KnownItem]:
    for op, proposal in facts_query.open_proposals(db, group, now):
        origin = proposal.origin
        is_from_an_agent = origin.actor == "agent" and origin.via != "import"
        conversation = (origin.engine, origin.session)
        if is_from_an_agent and proposal.value and is_shown(op.item.scope, [conversation]):
            yield KnownItem("card", op.item.scope, proposal.value.text)


def _rejections(db: sqlite3.Connection, group: CapGroup, is_shown: IsShown) -> Iterator[KnownItem]:
    for scope, proposal, reason in facts_query.rejected_proposals(db, group, propose_facts.MAX_REJECTIONS):
        if proposal.value and proposal.was and proposal.value.text == proposal.was.text:
            continue  # to reject a guard or a label says nothing against the fact
        belief = beliefs_in_force.get(db, proposal.belief)
        if belief:
            card = _as_card(db, belief, is_shown)
            if not card:
                continue
            text = card.text
        elif proposal.value and is_shown(scope, [(proposal.origin.engine, proposal.origin.session)]):
            text = proposal.value.statement
        else:
            continue
        if reason:
            text = f"{text} ({reason})"
        yield KnownItem("rejection", scope, text)
