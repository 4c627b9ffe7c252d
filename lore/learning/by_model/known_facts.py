"""What a model is told of the facts, the earlier cards and the rejections, so that it can tell a repeat."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from lore.base.language import compare_statements
from lore.base.text import one_line
from lore.core.model.beliefs import EVENTS
from lore.core.model.confidence_and_decay import Belief
from lore.core.scope import USER
from lore.core.scopes_and_caps import Space
from lore.core.store import beliefs_in_force, beliefs_query, facts_apply
from lore.learning import propose_facts
from lore.learning.dream import merge_and_supersede

Source = tuple[str, str]  # a conversation's engine and session
IsShown = Callable[[str, Collection[Source]], bool]  # for a text in this scope, from these conversations
_MAX_CARDS = 1000
_MAX_CHARS = 300


class Known(NamedTuple):
    kind: Literal["fact", "card", "rejection"]
    scope: str
    text: str
    key: str = ""  # of the fact or the belief. An agent's proposal has neither.
    conversations: int = 0


def everything(db: sqlite3.Connection, groups: Sequence[Space], now: int, is_shown: IsShown) -> list[Known]:
    """Return all that a model may be told of these cap groups. The first is the project's."""
    known: list[Known] = []
    for group in groups:
        for fact in facts_apply.admitted(db, group, now)[0]:
            if is_shown(fact.item.scope, []):
                known.append(Known("fact", fact.item.scope, fact.text, fact.item.key))
    for belief in _stated_beliefs(db, groups[0].scopes[0]):
        card = _as_card(db, belief, is_shown)
        if card:
            known.append(card)
    known_texts = {item.text for item in known}
    for group in groups:
        known += [card for card in _agents_proposals(db, group, now, is_shown) if card.text not in known_texts]
        known += _rejections(db, group, is_shown)
    return known


def for_page(known: Sequence[Known], page_text: str, chars: int) -> dict[str, Known]:
    """Return those that are sent with a page of that size, under their ids. If not all fit, the likeliest repeats."""
    page_words = compare_statements.read(page_text).words

    def likelihood(item: Known) -> float:
        words = compare_statements.read(item.text).words
        return len(words & page_words) / max(len(words), 1) + 0.1 * min(item.conversations, 5)

    chosen: dict[str, Known] = {}
    for kind, room in (("fact", chars // 4), ("card", chars // 3), ("rejection", chars // 8)):
        ranked = sorted((item for item in known if item.kind == kind), key=likelihood, reverse=True)
        for number, item in enumerate(ranked, 1):
            room -= len(shown_text(item))
            if room < 0:
                break
            chosen[f"{kind[0]}{number}"] = item
    return chosen


def shown_text(item: Known) -> str:
    return one_line(item.text, _MAX_CHARS)


def _stated_beliefs(db: sqlite3.Connection, scope: str) -> list[Belief]:
    """Return the active beliefs that the person stated in a project or about themselves, the most repeated first."""
    scopes = list(dict.fromkeys([*merge_and_supersede.own_scopes(db, scope), USER]))
    return [belief for belief in beliefs_query.stated(db, scopes, _MAX_CARDS) if belief.kind not in EVENTS]


def _as_card(db: sqlite3.Connection, belief: Belief, is_shown: IsShown) -> Known | None:
    """Return the first wording that the model may see, if any. A belief has the wordings that were merged into it."""
    for key in beliefs_in_force.family(db, belief.key, belief.scope):
        wording = beliefs_in_force.get(db, key)
        if wording and is_shown(belief.scope, beliefs_query.own_sources(db, wording)):
            return Known("card", belief.scope, wording.text, key, belief.witnesses)
    return None


def _agents_proposals(db: sqlite3.Connection, group: Space, now: int, is_shown: IsShown) -> Iterator[Known]:
    for op, proposal in facts_apply.open_proposals(db, group, now):
        origin = proposal.origin
        is_from_an_agent = origin.actor == "agent" and origin.via != "import"
        if is_from_an_agent and proposal.value and is_shown(op.item.scope, [(origin.engine, origin.session)]):
            yield Known("card", op.item.scope, proposal.value.text)


def _rejections(db: sqlite3.Connection, group: Space, is_shown: IsShown) -> Iterator[Known]:
    for scope, proposal, reason in facts_apply.rejected(db, group, propose_facts.REJECTIONS):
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
        yield Known("rejection", scope, text)
