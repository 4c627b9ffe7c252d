"""What a model is told of the facts, the earlier cards and the rejections, so that it can tell a repeat."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from lore.base.language import compare_statements
from lore.base.text import one_line
from lore.core.model.beliefs import EVENTS
from lore.core.model.confidence_and_decay import Belief
from lore.core.scopes_and_caps import Space
from lore.core.store import beliefs_in_force, beliefs_query, facts_apply
from lore.learning import propose_facts
from lore.learning.dream import merge_and_supersede

Source = tuple[str, str]  # a conversation's engine and session
IsShown = Callable[[str, Collection[Source]], bool]  # for a text in this scope, from these conversations
_MAX_CANDIDATES = 1000
_MAX_CHARS = 300


class Known(NamedTuple):
    kind: Literal["fact", "card", "rejection"]
    scope: str
    text: str
    key: str = ""  # of the fact or the belief. An agent's proposal has neither.
    conversations: int = 0


def _candidates(db: sqlite3.Connection, scope: str) -> list[Belief]:
    """Return the active beliefs that the person stated in a project or about themselves, the most repeated first."""
    scopes = list(dict.fromkeys([*merge_and_supersede.own_scopes(db, scope), "user"]))
    return [belief for belief in beliefs_query.stated(db, scopes, _MAX_CANDIDATES) if belief.kind not in EVENTS]


def everything(db: sqlite3.Connection, spaces: Sequence[Space], now: int, is_shown: IsShown) -> list[Known]:
    """Return all that a model may be told of these spaces. The first is the project's."""
    known: list[Known] = []
    for space in spaces:
        in_force = facts_apply.admitted(db, space, now)[0]
        known += [Known("fact", fact.item.scope, fact.text, fact.item.key) for fact in in_force]
    known = [fact for fact in known if is_shown(fact.scope, [])]
    for belief in _candidates(db, spaces[0].scopes[0]):
        known += _as_card(db, belief, is_shown)
    carded = {card.text for card in known}
    for space in spaces:
        known += [card for card in _agents_proposals(db, space, now, is_shown) if card.text not in carded]
        known += _rejections(db, space, is_shown)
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


def _as_card(db: sqlite3.Connection, belief: Belief, is_shown: IsShown) -> list[Known]:
    """Return the first wording that the model may see, if any. A belief has the wordings that were merged into it."""
    for key in beliefs_in_force.family(db, belief.key, belief.scope):
        wording = beliefs_in_force.get(db, key)
        if wording and is_shown(belief.scope, beliefs_query.own_sources(db, wording)):
            return [Known("card", belief.scope, wording.text, key, belief.witnesses)]
    return []


def _agents_proposals(db: sqlite3.Connection, space: Space, now: int, is_shown: IsShown) -> Iterator[Known]:
    for op, proposal in facts_apply.open_proposals(db, space, now):
        origin = proposal.origin
        is_an_agents = origin.actor == "agent" and origin.via != "import"
        if is_an_agents and proposal.value and is_shown(op.item.scope, [(origin.engine, origin.session)]):
            yield Known("card", op.item.scope, proposal.value.text)


def _rejections(db: sqlite3.Connection, space: Space, is_shown: IsShown) -> Iterator[Known]:
    for scope, proposal, reason in facts_apply.rejected(db, space, propose_facts.REJECTIONS):
        if belief := beliefs_in_force.get(db, proposal.belief):
            texts = [card.text for card in _as_card(db, belief, is_shown)]
        elif proposal.value and is_shown(scope, [(proposal.origin.engine, proposal.origin.session)]):
            texts = [proposal.value.statement]
        else:
            continue
        yield from (Known("rejection", scope, f"{text} ({reason})" if reason else text) for text in texts)
