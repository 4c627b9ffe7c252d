"""Keeping the cards that a model wrote for a page of prompts: new ones, repeats and reversals.

A card is a stated belief, and its quotes are that belief's evidence. `promoting` decides which are proposed.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lore.derive import card_checks
from lore.derive.card_checks import Said
from lore.derive.history import Card
from lore.derive.prompts import Prompt
from lore.derive.quotes import Unfounded
from lore.model import facts, likeness, paraphrase
from lore.model.beliefs import Guess
from lore.model.facts import Fact
from lore.model.ops import Claim
from lore.model.sources import timestamp
from lore.model.standing import Belief
from lore.model.text import short
from lore.store.beliefs import records, view
from lore.tend import known, old_rules, settling
from lore.tend.known import Known
from lore.tend.ledger import Ledger
from lore.writer import beliefs
from lore.writer.changes import Change

VIA = "history"  # in the origin of the beliefs that are written here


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
        """Raises Unfounded, before anything is written, if the card's text does not rest on its quotes."""
        repeated = self._reading.known.get(self._card.repeats)
        reversed_ = self._reading.known.get(self._card.reverses)
        if repeated == reversed_:
            repeated = None
        if repeated and repeated.kind == "rejection":
            self._ledger.note("dropped", repeated.text, "You rejected it before.")
            return
        belief = None
        if repeated:
            belief = self._repeat(repeated)
        elif self._card.text.strip():
            belief = self._new(self._card)
        elif not reversed_:
            raise Unfounded("It has no text, and repeats nothing that is known.")
        if reversed_:
            self._reverse(reversed_, belief)
        if belief and (changed := records.next_unsettled(self._db, belief.key)[1]):
            settling.settle(self._ledger, changed, heeds_dates=self._reading.heeds_dates)

    def _new(self, card: Card, scope: str = "") -> Belief:
        claim = self._checked(card)
        scope = scope or self._reading.scope_for("user" if card.personal else self._reading.scope)
        twin = self._unseen_twin(claim.text)
        belief = self._hold(twin.scope if twin else scope, claim)
        if not twin or twin.key == belief.key or belief.status != "active":
            return belief
        if claim.lasting and not records.version(self._db, twin).claim.lasting:
            return self._merge(twin, into=belief)
        return self._merge(belief, into=twin)

    def _repeat(self, repeated: Known) -> Belief | None:
        if repeated.kind == "fact":
            return self._cite_fact(repeated)
        scope = self._reading.scope_for(repeated.scope)
        wording = view.get(self._db, repeated.key)
        if not wording or (wording.scope == "user" and scope != "user"):
            return self._new(replace(self._card, text=repeated.text), scope)
        belief = self._reworded(wording) or self._cite(wording)
        return self._strengthen(belief, lasting=self._card.lasting)

    def _strengthen(self, belief: Belief, *, lasting: bool) -> Belief:
        """Return the belief as a card, or as one that the person insists on, if this saying of it makes it so."""
        before = records.version(self._db, belief).claim
        after = replace(before, lasting=before.lasting or lasting, prior=before.prior or card_checks.prior(self._card))
        if after == before or belief.status != "active":
            return belief
        return beliefs.revise(self._ledger.journal, belief, after, self._ledger.by)

    def _cite(self, wording: Belief) -> Belief:
        """Add the quotes to one wording of a card, and return the belief that stands for it."""
        added = beliefs.add_evidence(self._ledger.journal, wording, self._evidence)
        belief = view.standing_for(self._db, wording.key) or wording
        if added:
            self._ledger.note("reinforced", belief.text, "You said it again.", belief.key)
        return belief

    def _reworded(self, wording: Belief) -> Belief | None:
        """Return the card in the model's new words, if it gave any and they hold."""
        text = self._card.text.strip()
        if not text or likeness.compare(text, wording.text) == "same" or wording.status != "active":
            return None
        try:
            claim, doubt = card_checks.claim(self._card, self._said, self._reading.prompts, wording.text)
        except Unfounded as why:
            doubt = str(why)
        if doubt:
            self._ledger.note("dropped", facts.scrub_and_cut(text), f"{doubt} The earlier wording stays.")
            return None
        earlier = records.version(self._db, wording).claim
        claim = replace(claim, lasting=claim.lasting or earlier.lasting, prior=claim.prior or earlier.prior)
        belief = self._hold(wording.scope, claim)
        if belief.status != "active" or belief.key == wording.key:
            return None
        return self._merge(wording, into=belief)

    def _cite_fact(self, repeated: Known) -> Belief | None:
        """Keep the quotes with a belief that the fact stands for."""
        fact = self._fact(repeated)
        if not fact:
            return self._new(replace(self._card, text=repeated.text))  # it has changed since the request
        kind = fact.value.kind if fact.value.kind in facts.KINDS else "note"
        claim = Guess(fact.text, kind).claim(stated=True, lasting=True)
        scope = self._reading.scope_for(fact.item.scope)
        held = beliefs.hold_as_fact(self._ledger.journal, scope, claim, self._evidence, fact, self._ledger.by)
        if held.evidence:
            self._ledger.note(
                "reinforced", fact.text, f"You said the fact {short(fact.item.key)} again.", held.belief.key
            )
        return None

    def _reverse(self, reversed_: Known, belief: Belief | None) -> None:
        if reversed_.kind == "fact" and (fact := self._fact(reversed_)):
            self._reverse_fact(fact, belief)
        earlier = view.standing_for(self._db, reversed_.key) if reversed_.kind == "card" else None
        if not earlier or earlier.status != "active":
            return
        if belief and (pair := settling.both_active(self._db, belief.key, earlier.key)) and belief.key != earlier.key:
            settling.resolve(self._ledger, *pair, "corrects")
        elif not belief and (last := self._last_typed()) and last.prompt.entry.at >= earlier.said:
            self._ledger.retire(earlier, "superseded", f"You took it back on {_day(last)}.")

    def _reverse_fact(self, fact: Fact, belief: Belief | None) -> None:
        if belief:
            self._ledger.link(belief, "contradicts", fact.item.key)
            return
        last = self._last_typed()
        must_stay_here = fact.item.scope == "user" and self._reading.personal_scope != "user"
        if not last or must_stay_here:
            return
        if self._reading.heeds_dates and last.prompt.entry.at < self._ledger.said_at(fact):
            return
        space = self._ledger.space("user" if fact.item.scope == "user" else self._reading.scope)
        removal = Change(space, None, fact, why=f"You took it back on {_day(last)}.", evidence=last.evidence.quote)
        engine, session = last.prompt.thread.conversation
        result = self._ledger.writer.stage(removal, self._ledger.by._replace(engine=engine, session=session))
        if result.status == "staged":
            self._ledger.note("proposed", f"to remove: {fact.text}", removal.why, result.id)

    def _checked(self, card: Card) -> Claim:
        claim, doubt = card_checks.claim(card, self._said, self._reading.prompts)
        if doubt:
            self._ledger.note("demoted", claim.text, f"{doubt} It is no card unless you say it again.")
        return claim

    def _hold(self, scope: str, claim: Claim) -> Belief:
        """Write the belief, and let it take the place of what the rules made of the same words."""
        ledger = self._ledger
        held = beliefs.hold(ledger.journal, scope, claim, self._evidence, ledger.by)
        belief = held.belief
        if belief.status == "superseded" and records.version(self._db, belief).origin.via == old_rules.UPGRADE.via:
            belief = beliefs.revise(ledger.journal, belief, claim, ledger.by)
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
            quoted = likeness.read(cite.quote).words
            for other in records.citing(self._db, cite.session, cite.entry):
                is_rival = other.stated and other.status == "active" and other.key != belief.key
                is_alike = likeness.overlap(likeness.read(other.text).words, quoted) >= 0.5
                if is_rival and is_alike and records.version(self._db, other).origin.via != VIA:
                    found[other.key] = other
        return list(found.values())

    def _merge(self, belief: Belief, *, into: Belief) -> Belief:
        if belief.scope == into.scope:
            why = f"It says the same as {short(into.key)}, which has its evidence now."
            self._ledger.retire(belief, "merged", why, into.key)
        else:
            self._ledger.retire(belief, "superseded", f"It says the same as {short(into.key)}.", into.key)
        return view.get(self._db, into.key) or into

    def _unseen_twin(self, text: str) -> Belief | None:
        """Return a card that says the same, and that the model was not shown, as with one from another agent's."""
        shown = (view.standing_for(self._db, item.key) for item in self._reading.known.values())
        seen = {belief.key for belief in shown if belief}
        this_page = {prompt.thread.conversation for prompt in self._reading.prompts}
        for other in known.candidates(self._db, self._reading.scope):
            is_reachable = other.scope == self._reading.scope_for(other.scope)
            if other.key in seen or not is_reachable or not paraphrase.says_the_same(text, other.text):
                continue
            if not records.sources(self._db, other) <= this_page:  # or the model has told the two apart
                return other
        return None

    def _fact(self, item: Known) -> Fact | None:
        same = (fact for fact in self._ledger.facts(self._reading.scope) if fact.item.key == item.key)
        return next((fact for fact in same if fact.text == item.text), None)

    def _last_typed(self) -> Said | None:
        """Return the latest quote that no program may have written. Only such a one takes anything back."""
        typed = [quote for quote in self._said if not quote.prompt.headless]
        return max(typed, key=lambda quote: quote.prompt.entry.at, default=None)


def _day(said: Said) -> str:
    return timestamp(said.prompt.entry.at)[:10]
