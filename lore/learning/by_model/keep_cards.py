"""Keeping the cards that a model wrote for a page of prompts: new ones, repeats and reversals.

A card is a stated belief, and its quotes are that belief's evidence. `promoting` decides which are proposed.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.language import compare_statements
from lore.base.language.find_quote import Unfounded
from lore.base.text import short
from lore.core.model import facts
from lore.core.model.beliefs import BY_HISTORY, Guess
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.conversations import timestamp
from lore.core.model.facts import Fact
from lore.core.model.ops import Claim
from lore.core.store import beliefs_in_force, beliefs_query, learning_progress
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning import withdraw_old_cards
from lore.learning.by_model import check_cards
from lore.learning.by_model.cards_prompt import Card
from lore.learning.by_model.check_cards import Said
from lore.learning.by_model.known_facts import Known
from lore.learning.dream import merge_and_supersede
from lore.learning.run_log import Ledger
from lore.learning.user_prompt import Prompt


class Reading(NamedTuple):
    """A page as the model had it, and where its cards go."""

    prompts: Sequence[Prompt]
    known: Mapping[str, Known]
    scope: str
    personal_scope: str  # the user's, unless this project's words have to stay in it
    heeds_dates: bool

    def scope_for(self, wanted: str) -> str:
        return self.personal_scope if wanted == "user" else self.scope


class CardKeeper:
    """Keeps one card, whose quotes were found."""

    def __init__(self, ledger: Ledger, reading: Reading, card: Card, said: Sequence[Said]) -> None:
        self._ledger = ledger
        self._db = ledger.db
        self._reading = reading
        self._card = card
        self._said = said
        self._evidence = [quote.evidence for quote in said]

    def keep(self) -> None:
        """Keep what holds of the card. A reversal rests on the quotes alone, so it holds even if the text does not."""
        repeated = self._reading.known.get(self._card.repeats)
        reversed_ = self._reading.known.get(self._card.reverses)
        belief = None
        try:
            if repeated and repeated != reversed_:
                belief = self._repeat(repeated)
            elif self._card.text.strip() or not reversed_:
                belief = self._new(self._card, self._scope(reversed_))
        except Unfounded as why:
            self._note_drop(self._card.text or self._said[0].sentences, str(why))
        if reversed_:
            self._reverse(reversed_, belief)
        if belief and (changed := beliefs_query.next_unsettled(self._db, belief.key)[1]):
            merge_and_supersede.settle(self._ledger, changed, heeds_dates=self._reading.heeds_dates)

    def _scope(self, reversed_: Known | None) -> str:
        """Return where a new card goes. One that reverses a fact of the project is to take that fact's place."""
        replaces_here = reversed_ is not None and reversed_.kind == "fact" and reversed_.scope != "user"
        return self._reading.personal_scope if self._card.personal and not replaces_here else self._reading.scope

    def _new(self, card: Card, scope: str, known_text: str = "") -> Belief:
        claim, doubt = check_cards.claim(card, self._said, self._reading.prompts, known_text)
        belief = self._hold(scope, claim)
        if doubt:
            self._ledger.note("demoted", claim.text, f"{doubt} It is no card unless you say it again.", belief.key)
        return belief

    def _note_drop(self, text: str, why: str) -> None:
        others = {quote.prompt.thread.session for quote in self._said} - {self._ledger.by.session}
        sentences = [facts.scrub_and_cut(why), *map(learning_progress.also_from, sorted(others))]
        self._ledger.note("dropped", facts.scrub_and_cut(text), " ".join(sentences))

    def _repeat(self, repeated: Known) -> Belief | None:
        if repeated.kind == "rejection":
            raise Unfounded("You rejected it before.")
        if repeated.kind == "fact":
            return self._cite_fact(repeated)
        scope = self._reading.scope_for(repeated.scope)
        wording = beliefs_in_force.get(self._db, repeated.key)
        if not wording or (wording.scope == "user" and scope != "user"):
            return self._new(replace(self._card, text=repeated.text), scope, repeated.text)
        belief = self._reworded(wording) or self._cite(wording)
        return self._strengthen(belief, lasting=self._card.lasting)

    def _strengthen(self, belief: Belief, *, lasting: bool) -> Belief:
        """Return the belief as a card, or as one that the person insists on, if this saying of it makes it so."""
        before = beliefs_query.version(self._db, belief).claim
        after = replace(before, lasting=before.lasting or lasting, prior=before.prior or check_cards.prior(self._card))
        if after == before or belief.status != "active":
            return belief
        return write_beliefs.revise(self._ledger.journal, belief, after, self._ledger.by)

    def _cite(self, wording: Belief) -> Belief:
        """Add the quotes to one wording of a card, and return the belief that stands for it."""
        added = write_beliefs.add_evidence(self._ledger.journal, wording, self._evidence)
        belief = beliefs_in_force.standing_for(self._db, wording.key) or wording
        if added:
            self._ledger.note("reinforced", belief.text, "You said it again.", belief.key)
        return belief

    def _reworded(self, wording: Belief) -> Belief | None:
        """Return the card in the model's new words, if it gave any and they hold."""
        text = self._card.text.strip()
        if not text or compare_statements.compare(text, wording.text) == "same" or wording.status != "active":
            return None
        try:
            claim, doubt = check_cards.claim(self._card, self._said, self._reading.prompts, wording.text)
        except Unfounded as why:
            doubt = str(why)
        if doubt:
            self._note_drop(text, f"{doubt} The earlier wording stays.")
            return None
        earlier = beliefs_query.version(self._db, wording).claim
        claim = replace(claim, lasting=claim.lasting or earlier.lasting, prior=claim.prior or earlier.prior)
        belief = self._hold(wording.scope, claim)
        if belief.status != "active" or belief.key == wording.key:
            return None
        return self._merge(wording, into=belief)

    def _cite_fact(self, repeated: Known) -> Belief | None:
        """Keep the quotes with a belief that the fact stands for."""
        fact = self._fact(repeated)
        scope = self._reading.scope_for(repeated.scope)
        if not fact:  # it has changed since the request
            return self._new(replace(self._card, text=repeated.text), scope, repeated.text)
        kind = fact.value.kind if fact.value.kind in facts.KINDS else "note"
        claim = Guess(fact.text, kind).claim(stated=True, lasting=True)
        held = write_beliefs.hold_as_fact(self._ledger.journal, scope, claim, self._evidence, fact, self._ledger.by)
        if held.evidence:
            self._ledger.note(
                "reinforced", fact.text, f"You said the fact {short(fact.item.key)} again.", held.belief.key
            )
        return None

    def _reverse(self, reversed_: Known, belief: Belief | None) -> None:
        if reversed_.kind == "fact" and (fact := self._fact(reversed_)):
            self._reverse_fact(fact, belief)
        earlier = beliefs_in_force.standing_for(self._db, reversed_.key) if reversed_.kind == "card" else None
        if not earlier or earlier.status != "active":
            return
        if (
            belief
            and (pair := merge_and_supersede.both_active(self._db, belief.key, earlier.key))
            and belief.key != earlier.key
        ):
            merge_and_supersede.resolve(self._ledger, *pair, "corrects")
        elif not belief and (last := self._last_typed()) and self._said_at(last) >= self._ledger.last_said(earlier):
            self._ledger.retire(earlier, "superseded", f"You took it back on {_day(last)}.")

    def _reverse_fact(self, fact: Fact, belief: Belief | None) -> None:
        if belief:
            self._ledger.link(belief, "contradicts", fact.item.key)
            return
        last = self._last_typed()
        must_stay_here = fact.item.scope == "user" and self._reading.personal_scope != "user"
        if not last or must_stay_here:
            return
        if self._reading.heeds_dates and self._said_at(last) < self._ledger.said_at(fact):
            return
        space = self._ledger.space("user" if fact.item.scope == "user" else self._reading.scope)
        removal = Change(space, None, fact, why=f"You took it back on {_day(last)}.", evidence=last.evidence.quote)
        engine, session = last.prompt.thread.conversation
        result = self._ledger.writer.stage(removal, self._ledger.by._replace(engine=engine, session=session))
        if result.status == "staged":
            self._ledger.note("proposed", f"to remove: {fact.text}", removal.why, result.id)

    def _hold(self, scope: str, claim: Claim) -> Belief:
        """Write the belief, and let it take the place of what the rules made of the same words."""
        ledger = self._ledger
        held = write_beliefs.hold(ledger.journal, scope, claim, self._evidence, ledger.by)
        belief = held.belief
        if (
            belief.status == "superseded"
            and beliefs_query.version(self._db, belief).origin.via == withdraw_old_cards.UPGRADE.via
        ):
            belief = write_beliefs.revise(ledger.journal, belief, claim, ledger.by)
        belief = self._strengthen(belief, lasting=claim.lasting)
        if held.is_new:
            ledger.note("kept", claim.text, "" if claim.lasting else "It is no card yet.", belief.key)
        elif held.evidence:
            ledger.note("reinforced", claim.text, "You said it again.", belief.key)
        if belief.status == "active" and claim.lasting:
            for rough in self._made_by_rules(belief):
                self._merge(rough, into=belief)
        return belief

    def _made_by_rules(self, belief: Belief) -> list[Belief]:
        found: dict[str, Belief] = {}
        for cite in self._evidence:
            quoted = compare_statements.read(cite.quote).words
            for other in beliefs_query.citing(self._db, cite.session, cite.entry):
                is_rival = other.stated and other.status == "active" and other.key != belief.key
                is_alike = compare_statements.overlap(compare_statements.read(other.text).words, quoted) >= 0.5
                if is_rival and is_alike and beliefs_query.version(self._db, other).origin.via != BY_HISTORY:
                    found[other.key] = other
        return list(found.values())

    def _merge(self, belief: Belief, *, into: Belief) -> Belief:
        if belief.scope == into.scope:
            why = f"It says the same as {short(into.key)}, which has its evidence now."
            self._ledger.retire(belief, "merged", why, into.key)
        else:
            self._ledger.retire(belief, "superseded", f"It says the same as {short(into.key)}.", into.key)
        return beliefs_in_force.get(self._db, into.key) or into

    def _fact(self, item: Known) -> Fact | None:
        same = (fact for fact in self._ledger.facts(self._reading.scope) if fact.item.key == item.key)
        return next((fact for fact in same if fact.text == item.text), None)

    def _last_typed(self) -> Said | None:
        """Return the latest quote that no program may have written. Only such a one takes anything back."""
        typed = [quote for quote in self._said if not quote.prompt.headless]
        return max(typed, key=self._said_at, default=None)

    def _said_at(self, quote: Said) -> int:
        return self._ledger.trusted(quote.prompt.entry.at)


def _day(said: Said) -> str:
    return timestamp(said.prompt.entry.at)[:10]
