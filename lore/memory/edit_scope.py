"""Editing a whole scope as a file, and applying the difference as one change."""

from typing import NamedTuple

from lore.base.text import clean, excerpt
from lore.core.context import Context
from lore.core.find_by_name import groups_to_search
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.store import facts_query
from lore.core.write import check_caps
from lore.core.write.changes import Change, WriteResult
from lore.errors import CapExceeded, InvalidValue, LoreError, PersonRequired, Stale
from lore.memory import edit_facts, scope_file
from lore.memory.scope_file import Entry


class ScopeDifference(NamedTuple):
    """How an edited file differs from the facts that it was made from."""

    entries: list[Entry]  # all that the file has
    removed: list[str]  # ids
    reworded: list[Entry]
    added: list[Entry]


class ChangedMeanwhile(Stale):
    """Facts that the person changed have also changed elsewhere. `merged_text` is the file to go on with."""

    merged_text: str


class ScopeEdit:
    """One scope, as it was when its file was made. Only what the person changes in that file is ever written."""

    def __init__(self, ctx: Context, scope: str) -> None:
        if ctx.actor.role != "person":
            hint = "To propose a change, use `lore memory add`, `lore memory replace` or `lore memory remove`."
            raise PersonRequired("Only a person at a terminal can edit a whole scope.", hint=hint)
        self._ctx = ctx
        self._scope = scope
        listings = [edit_facts.listing(ctx, group) for group in groups_to_search(ctx, scope)]
        self._facts = scope_file.facts_by_id(listings)
        self.text = scope_file.render(scope_file.title_of(listings[0], ctx.scopes.location.project), listings)

    def difference(self, text: str) -> ScopeDifference:
        """Compare an edited file with the facts. Raises for a line that cannot be stored."""
        entries = self._with_lost_ids(scope_file.parse(text, self._facts))
        present = {entry.id for entry in entries}
        removed = [fact_id for fact_id in self._facts if fact_id not in present]
        reworded = [entry for entry in entries if entry.id and entry.text != clean(self._facts[entry.id].text)]
        added = [entry for entry in entries if not entry.id]
        for entry in reworded + added:
            self._check_text(entry, present)
        return ScopeDifference(entries, removed, reworded, added)

    def _with_lost_ids(self, entries: list[Entry]) -> list[Entry]:
        """Give a line its id back if only the id was deleted, so that the fact keeps its guards and its record."""
        present = {entry.id for entry in entries}
        missing = {clean(fact.text): fact_id for fact_id, fact in self._facts.items() if fact_id not in present}
        return [entry._replace(id=entry.id or missing.pop(entry.text, "")) for entry in entries]

    def _check_text(self, entry: Entry, present: set[str]) -> None:
        old_value = self._facts[entry.id].value if entry.id else None
        try:
            value = FactDraft(entry.text).to_value(old_value)
        except LoreError as error:
            error.message = f"{entry.place}: {error.message}"
            raise
        if not old_value:
            return
        # Facts with one text count as one, so a later change to either would take the other along.
        for other_id, other in self._facts.items():
            is_twin = other.text == value.text and other.value.paths == value.paths
            if is_twin and other_id != entry.id and other_id in present:
                hint = "Keep each text with its own id, or delete one of the two lines."
                raise InvalidValue(f"{entry.place} has the text of the fact {other_id}.", hint=hint)

    def apply(self, text: str) -> list[WriteResult]:
        """Write the file's difference, all or none, as one change that one undo takes back."""
        difference = self.difference(text)
        if not (difference.removed or difference.reworded or difference.added):
            return []
        writer = self._ctx.store.writer()
        with writer.journal.transaction():
            self._refuse_if_changed_meanwhile(text, difference)
            try:
                return writer.apply(self._changes(difference), self._ctx.actor, writer.journal.random_id())
            except check_caps.NoRoom as refusal:
                error = refusal.to_error()
                hint = "Shorten or delete some lines, or raise the cap with `lore config set`."
                raise CapExceeded(error.message, hint=hint, **error.details) from None

    def _current(self, fact_id: str) -> StoredFact | None:
        return facts_query.get(self._ctx.store.db(), self._facts[fact_id].item)

    def _refuse_if_changed_meanwhile(self, text: str, difference: ScopeDifference) -> None:
        """Raise if a fact that the person changed has also changed elsewhere. The next try starts from that version."""
        wanted_texts: dict[str, str | None] = dict.fromkeys(difference.removed)
        wanted_texts |= {entry.id: entry.text for entry in difference.reworded}
        changed = {}
        for fact_id, wanted_text in wanted_texts.items():
            current = self._current(fact_id)
            is_as_opened = current and current.value == self._facts[fact_id].value
            is_as_wanted = (current.text if current else None) == wanted_text
            if not is_as_opened and not is_as_wanted:
                changed[fact_id] = current
        if not changed:
            return
        sentences = []
        for fact_id, current in changed.items():
            if current:
                self._facts[fact_id] = current
                sentences.append(f'{fact_id} changed while you were editing, and reads "{excerpt(current.text, 200)}".')
            else:
                del self._facts[fact_id]
                sentences.append(f"{fact_id} was removed while you were editing.")
        error = ChangedMeanwhile(" ".join(sentences), hint="The end of the file now shows that, with your own wording.")
        error.merged_text = scope_file.with_current_versions(text, difference.entries, changed)
        raise error

    def _changes(self, difference: ScopeDifference) -> list[Change]:
        """Return the removals first, since a later line may take over a removed fact's text."""
        scopes = self._ctx.scopes
        drafts: dict[str, FactDraft | None] = dict.fromkeys(difference.removed)
        for entry in difference.reworded:
            # The expiry is named, or rewording an expired fact would renew it.
            drafts[entry.id] = FactDraft(entry.text, expires=self._facts[entry.id].value.expires)
        changes = []
        for fact_id, draft in drafts.items():
            fact = self._current(fact_id)
            if fact:
                changes.append(Change(scopes.group_holding(fact.item.cls, fact.item.scope), draft, fact))
        group = scopes.resolve_group(self._scope)
        return changes + [Change(group, FactDraft(entry.text)) for entry in difference.added]
