"""Resolving a change: scrubbing its text, and finding the item that it adds or replaces."""

import sqlite3
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.text import digest, excerpt, short_id
from lore.core.caps_and_overflow import CapGroup
from lore.core.model import op_classes
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.ops import ItemId, Value
from lore.core.scope import AGENT, Scope
from lore.core.store import facts_query
from lore.core.write.changes import Change
from lore.core.write.journal import Journal
from lore.errors import InvalidValue


class ResolvedChange(NamedTuple):
    """A change with the value to store, the item to store it in, and the fact that is there now."""

    change: Change
    item: ItemId
    value: Value | None
    target: StoredFact | None

    @property
    def was(self) -> Value | None:
        return self.target.value if self.target else None


def resolve(journal: Journal, change: Change) -> ResolvedChange:
    """Work out which value a change stores, and in which item."""
    group = change.space
    if isinstance(change.content, FactDraft):
        value, target = _resolve_draft(journal, change, change.content)
    else:
        value = change.content
        target = change.target
    if value:
        _refuse_misplaced_rule(group, value)
    if target:
        return ResolvedChange(change, target.item, value, target)
    if change.item:
        return ResolvedChange(change, change.item, value, None)
    assert value, "a removal names its target"
    name = value.name
    if group.cls == op_classes.PROJECT_LINKS:
        # A link is named by its text, which is the other project.
        name = value.text
        same_links = facts_query.with_same_text(journal.db, group, value)
        if same_links:
            return ResolvedChange(change, same_links[0].item, value, same_links[0])
    return ResolvedChange(change, _new_item(journal, group, name), value, None)


def _refuse_misplaced_rule(group: CapGroup, value: Value) -> None:
    """Raise if the value's globs or guards could never act in that group."""
    if (value.paths or value.guards) and Scope(group.scopes[0]).is_of_kind(AGENT):
        hint = "Use the scope project, user or machine."
        raise InvalidValue("A fact in an agent's scope has no paths and no guards.", hint=hint)
    assert bool(value.paths) == (group.cls == op_classes.PATH_FACTS), "`CallerScopes.group_for` gives the group"


def _resolve_draft(journal: Journal, change: Change, draft: FactDraft) -> tuple[Value | None, StoredFact | None]:
    """Return the value of a draft, and the fact that it replaces."""
    if change.target:
        base = change.target.value
        if base.is_expired(journal.clock()):
            base = replace(base, expires=0)
        value = draft.to_value(base)
        if value.name != base.name:
            refuse_name_clash(journal.db, change.space, value)
        return value, change.target
    value = draft.to_value(None)
    if change.item:
        return value, None
    target = _fact_replaced_by(journal.db, change.space, value)
    if not target:
        return value, None
    # An expiry belongs to the text that it was given for. Stating an expired fact again renews it.
    base = target.value
    if base.text != value.text or base.is_expired(journal.clock()):
        base = replace(base, expires=0)
    if base.text == value.text and draft.guards is not None:  # adding a fact again takes no guard from it
        draft = replace(draft, guards=[*base.guards, *value.guards])
    return draft.to_value(base), target


def refuse_name_clash(
    db: sqlite3.Connection, group: CapGroup, value: Value, leaving: frozenset[ItemId] = frozenset()
) -> None:
    """Raise if an item has the value's skill name, path or topic. Those in `leaving` do not count."""
    if value.is_skill:
        holders = facts_query.skills(db, value.skill)
        what = "name"
        verb = "Retire"
    else:
        holders = facts_query.with_name(db, group, value.name)
        what = "path" if value.is_filemap_row else "topic"
        verb = "Remove"
    for holder in holders:
        if holder.item not in leaving:
            raise InvalidValue(
                f"The {what} {value.name} belongs to {short_id(holder.item.key)}, "
                f'"{excerpt(holder.text)}". Nothing was changed.',
                hint=f"{verb} one of the two first.",
            )


def _fact_replaced_by(db: sqlite3.Connection, group: CapGroup, value: Value) -> StoredFact | None:
    """Return the fact with the value's path or topic, or else one with its very text."""
    facts = facts_query.with_name(db, group, value.name)
    if not facts:
        facts = facts_query.with_same_text(db, group, value)
    return facts[0] if facts else None


def _new_item(journal: Journal, group: CapGroup, name: str) -> ItemId:
    scope = group.scopes[0]
    # A name gives every machine the same key, so two texts under it meet as a conflict.
    item = ItemId(group.cls, scope, digest(group.cls, scope, name))
    if name and not facts_query.get(journal.db, item):
        return item
    return ItemId(group.cls, scope, journal.random_id())
