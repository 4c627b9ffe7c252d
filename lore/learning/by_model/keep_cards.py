"""Keeps the cards that a model wrote for a page of prompts: new ones, repeats and reversals.

A card is a stated belief, and its quotes are that belief's evidence. `propose_facts` decides which are proposed.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.language import compare_statements
from lore.base.language.find_quote import Unfounded
from lore.base.text import short_id
from lore.core.model import facts
from lore.core.model.beliefs import BY_HISTORY
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.conversations import timestamp
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Claim
from lore.core.scope import USER
from lore.core.store import beliefs_in_force, beliefs_query, learning_progress
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning import card_rules, keep_findings, withdraw_old_cards
from lore.learning.by_model import check_cards
from lore.learning.by_model.cards_prompt import OfferedCard
from lore.learning.by_model.check_cards import LocatedQuote
from lore.learning.by_model.known_facts import KnownItem
from lore.learning.dream import merge_and_supersede
from lore.learning.learning_run import LearningRun
from lore.learning.user_prompt import UserPrompt


class ReviewedPage(NamedTuple):
    """A page as the model had it, and where its cards go."""

    prompts: Sequence[UserPrompt]
    known: Mapping[str, KnownItem]
    scope: str
    personal_scope: str  # the user's, unless this project's words have to stay in it
    heeds_dates: bool

    def scope_for(self, known_scope: str) -> str:
        """Return where a repeat goes of something that is known in that scope."""
        if known_scope == USER:
            return self.personal_scope
        return self.scope


class CardKeeper:
    """Keeps one card, whose quotes were found."""

    def __init__(self, run: LearningRun, page: ReviewedPage, card: OfferedCard, quotes: Sequence[LocatedQuote]) -> None:
        self._run = run
        self._db = run.db
        self._page = page
        self._card = card
        self._quotes = quotes
        self._evidence = [quote.evidence for quote in quotes]

    def keep(self) -> None:
        """Keep what holds of the card. A reversal rests on the quotes alone, so it holds even if the text does not."""
        repeated = self._page.known.get(self._card.repeats)
        taken_back = self._page.known.get(self._card.reverses)
        belief = None
        try:
            if repeated and repeated != taken_back:
                belief = self._keep_repeat(repeated)
            elif self._card.text.strip() or not taken_back:
                belief = self._keep_new(self._card, self._scope_for_new(taken_back))
        except Unfounded as why:
            self._note_drop(self._card.text or self._quotes[0].sentences, str(why))
        if taken_back and taken_back.kind == "fact":
            self._reverse_fact(taken_back, belief)
        elif taken_back and taken_back.kind == "card":
            self._reverse_card(taken_back, belief)
        elif taken_back and taken_back.kind == "line" and belief:
            self._contradict_line(taken_back, belief)
        if belief:
            _, changed = beliefs_query.pop_unsettled(self._db, belief.key)
            if changed:
                merge_and_supersede.settle(self._run, changed, heeds_dates=self._page.heeds_dates)

    @cached_property
    def _rules(self) -> card_rules.CardRules:
        """The card's globs and guards that hold. The others are logged, and the card is kept without them."""
        rules, dropped = check_cards.checked_rules(self._card, self._quotes, self._page.prompts)
        for what, why in dropped:
            self._note_drop(what, why)
        return rules

    def _scope_for_new(self, taken_back: KnownItem | None) -> str:
        """Return where a new card goes. One that reverses a fact of the project is to take that fact's place."""
        replaces_project_fact = taken_back is not None and taken_back.kind == "fact" and taken_back.scope != USER
        if self._card.personal and not replaces_project_fact:
            return self._page.personal_scope
        return self._page.scope

    def _keep_new(self, card: OfferedCard, scope: str, known_text: str = "") -> StoredBelief:
        claim, doubt = check_cards.checked_claim(card, self._quotes, self._page.prompts, known_text)
        belief = self._hold(scope, claim)
        if doubt:
            self._run.note("demoted", claim.text, f"{doubt} It is no card unless you say it again.", belief.key)
        return belief

    def _keep_as_new(self, repeated: KnownItem, scope: str) -> StoredBelief:
        """Make a new card in the words of something known that cannot take the quotes itself."""
        return self._keep_new(replace(self._card, text=repeated.text), scope, repeated.text)

    def _note_drop(self, text: str, why: str) -> None:
        other_sessions = {quote.prompt.thread.session for quote in self._quotes} - {self._run.by.session}
        sentences = [facts.scrub_and_cut(why)]
        sentences += map(learning_progress.also_quotes_note, sorted(other_sessions))
        self._run.note("dropped", facts.scrub_and_cut(text), " ".join(sentences))

    def _keep_repeat(self, repeated: KnownItem) -> StoredBelief | None:
        if repeated.kind == "rejection":
            raise Unfounded("You rejected it before.")
        if repeated.kind == "fact":
            return self._cite_fact(repeated)
        if repeated.kind == "line":
            keep_findings.keep_repeat_of_line(
                self._run, self._page.scope, repeated.text, repeated.place, self._evidence
            )
            return None
        scope = self._page.scope_for(repeated.scope)
        wording = beliefs_in_force.get(self._db, repeated.key)
        if not wording or (wording.scope == USER and scope != USER):
            return self._keep_as_new(repeated, scope)
        belief = self._reword(wording) or self._cite_card(wording)
        return self._strengthen(belief, lasting=self._card.lasting)

    def _strengthen(self, belief: StoredBelief, *, lasting: bool) -> StoredBelief:
        """Return the belief as a card, as one that the person insists on, or with a guard, if this saying makes it so.

        It gains no paths: to say a rule again about one file does not limit it to that file.
        """
        before = beliefs_query.current_version(self._db, belief).claim
        prior = before.prior or check_cards.prior(self._card)
        after = replace(before, lasting=before.lasting or lasting, prior=prior)
        known_rules = card_rules.of_belief(self._db, belief)
        if not known_rules.guards:
            guards = card_rules.guards_within(self._rules.guards, self._rules.paths, known_rules.paths)
            after = replace(after, guards=guards)
        if after == before or belief.status != "active":
            return belief
        if after.guards != before.guards:
            write_beliefs.withdraw_proposals(self._run.journal, belief, self._run.by)  # to be proposed with them
        return write_beliefs.revise(self._run.journal, belief, after, self._run.by)

    def _cite_card(self, wording: StoredBelief) -> StoredBelief:
        """Add the quotes to one wording of a card, and return the belief that stands for it."""
        added = write_beliefs.add_evidence(self._run.journal, wording, self._evidence)
        belief = beliefs_in_force.get_after_merges(self._db, wording.key) or wording
        if added:
            self._run.note("reinforced", belief.text, "You said it again.", belief.key)
        return belief

    def _reword(self, wording: StoredBelief) -> StoredBelief | None:
        """Keep the card in the model's new words and return it, if the model gave any and they hold."""
        text = self._card.text.strip()
        if not text or wording.status != "active":
            return None
        if compare_statements.compare(text, wording.text) == "same":
            return None
        try:
            claim, doubt = check_cards.checked_claim(self._card, self._quotes, self._page.prompts, wording.text)
        except Unfounded as why:
            doubt = str(why)
        if doubt:
            self._note_drop(text, f"{doubt} The earlier wording stays.")
            return None
        earlier = beliefs_query.current_version(self._db, wording).claim
        lasting = claim.lasting or earlier.lasting
        claim = replace(claim, lasting=lasting, prior=claim.prior or earlier.prior)
        belief = self._hold(wording.scope, claim)
        if belief.status != "active" or belief.key == wording.key:
            return None
        return self._merge(wording, into=belief)

    def _cite_fact(self, repeated: KnownItem) -> StoredBelief | None:
        """Keep the quotes with a belief that the fact stands for."""
        fact = self._unchanged_fact(repeated)
        scope = self._page.scope_for(repeated.scope)
        if not fact:
            return self._keep_as_new(repeated, scope)
        keep_findings.keep_repeat_of_fact(self._run, scope, fact, self._evidence)
        return None

    def _reverse_card(self, taken_back: KnownItem, replacement: StoredBelief | None) -> None:
        earlier = beliefs_in_force.get_after_merges(self._db, taken_back.key)
        if not earlier or earlier.status != "active":
            return
        if replacement:
            pair = merge_and_supersede.both_active(self._db, replacement.key, earlier.key)
            if pair and replacement.key != earlier.key:
                merge_and_supersede.resolve(self._run, *pair, "corrects")
            return
        last = self._last_typed()
        if last and self._said_at(last) >= self._run.last_said(earlier):
            self._run.retire(earlier, "superseded", _taken_back_on(last))

    def _contradict_line(self, line: KnownItem, belief: StoredBelief) -> None:
        """Link the new card to a line of an instruction file, so that the card shows that line."""
        edge = (belief.key, "contradicts", line.key)
        if write_beliefs.set_link(self._run.journal, belief.scope, edge, self._run.by):
            self._run.note("linked", belief.text, f"It contradicts {line.place}.", belief.key)

    def _reverse_fact(self, taken_back: KnownItem, replacement: StoredBelief | None) -> None:
        """Link the new card to the fact that it contradicts. If there is no new card, propose the fact's removal."""
        fact = self._unchanged_fact(taken_back)
        if not fact:
            return
        if replacement:
            self._run.link(replacement, "contradicts", fact.item.key)
            return
        last = self._last_typed()
        is_about_the_user = fact.item.scope == USER
        quote_must_stay_here = is_about_the_user and self._page.personal_scope != USER
        if not last or quote_must_stay_here:
            return
        if self._page.heeds_dates and self._said_at(last) < self._run.fact_last_said(fact):
            return
        group = self._run.fact_group(USER if is_about_the_user else self._page.scope, fact.value.paths)
        removal = Change(group, None, fact, why=_taken_back_on(last), evidence=last.evidence.quote)
        engine, session = last.prompt.thread.conversation
        result = self._run.writer.stage(removal, self._run.by._replace(engine=engine, session=session))
        if result.status == "staged":
            self._run.note("proposed", f"to remove: {fact.text}", removal.why, result.id)

    def _hold(self, scope: str, claim: Claim) -> StoredBelief:
        """Write the belief, and let it take the place of what the rules made of the same words."""
        run = self._run
        claim = replace(claim, paths=self._rules.paths, guards=self._rules.guards)
        held = write_beliefs.hold(run.journal, scope, claim, self._evidence, run.by)
        belief = held.belief
        if self._was_withdrawn_by_upgrade(belief):
            belief = write_beliefs.revise(run.journal, belief, claim, run.by)
        belief = self._strengthen(belief, lasting=claim.lasting)
        if held.is_new:
            why = "" if claim.lasting else "It is no card yet."
            run.note("kept", claim.text, why, belief.key)
        elif held.new_evidence:
            run.note("reinforced", claim.text, "You said it again.", belief.key)
        if belief.status == "active" and claim.lasting:
            for rough in self._made_by_rules(belief):
                self._merge(rough, into=belief)
        return belief

    def _was_withdrawn_by_upgrade(self, belief: StoredBelief) -> bool:
        if belief.status != "superseded":
            return False
        version = beliefs_query.current_version(self._db, belief)
        return version.origin.via == withdraw_old_cards.UPGRADE_ACTOR.via

    def _made_by_rules(self, belief: StoredBelief) -> list[StoredBelief]:
        """Return the other stated beliefs made from this card's quotes, unless by a pass over the prompts."""
        by_key: dict[str, StoredBelief] = {}
        for cite in self._evidence:
            for other in beliefs_query.citing(self._db, cite.session, cite.entry):
                is_rival = other.stated and other.status == "active" and other.key != belief.key
                if not is_rival or not keep_findings.is_made_from(other, cite.quote):
                    continue
                if beliefs_query.current_version(self._db, other).origin.via != BY_HISTORY:
                    by_key[other.key] = other
        return list(by_key.values())

    def _merge(self, belief: StoredBelief, *, into: StoredBelief) -> StoredBelief:
        if belief.scope == into.scope:
            self._run.merge(belief, into=into)
        else:
            self._run.retire(belief, "superseded", f"It says the same as {short_id(into.key)}.", into.key)
        return beliefs_in_force.get(self._db, into.key) or into

    def _unchanged_fact(self, known: KnownItem) -> StoredFact | None:
        """Return the fact that the model was told of, unless it has changed since the request."""
        for fact in self._run.facts(self._page.scope):
            if fact.item.key == known.key and fact.text == known.text:
                return fact
        return None

    def _last_typed(self) -> LocatedQuote | None:
        """Return the latest quote that no program may have written. Only such a one takes anything back."""
        typed = [quote for quote in self._quotes if not quote.prompt.headless]
        return max(typed, key=self._said_at, default=None)

    def _said_at(self, quote: LocatedQuote) -> int:
        return self._run.time_for_ordering(quote.prompt.entry.at)


def _taken_back_on(quote: LocatedQuote) -> str:
    day = timestamp(quote.prompt.entry.at)[:10]
    return f"You took it back on {day}."
