"""From a change as it was asked for to an edit: its text scrubbed, and its item known."""

import sqlite3
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.text import digest, excerpt, short_id
from lore.core.caps_and_overflow import CapGroup
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.ops import ItemId, Value
from lore.core.store import facts_query
from lore.core.write.changes import Change
from lore.core.write.journal import Journal
from lore.errors import InvalidValue


class ResolvedChange(NamedTuple):
    change: Change
    item: ItemId
    value: Value | None
    target: StoredFact | None

    @property
    def was(self) -> Value | None:
        return self.target.value if self.target else None


def resolve(journal: Journal, change: Change) -> ResolvedChange:
    db, space, content, target = journal.db, change.space, change.content, change.target
    if not isinstance(content, FactDraft):
        value = content
    elif target:
        expired = target.value.is_expired(journal.clock())
        value = content.to_value(replace(target.value, expires=0) if expired else target.value)
        if value.name != target.value.name:
            refuse_name_clash(db, space, value)
    else:
        value = content.to_value(None)
        if not change.item and (target := _replaced(db, space, value)):
            # An expiry belongs to the text that it was given for. Stating an expired fact again renews it.
            lasts = target.value.text == value.text and not target.value.is_expired(journal.clock())
            value = content.to_value(target.value if lasts else replace(target.value, expires=0))
    if item := target.item if target else change.item:
        return ResolvedChange(change, item, value, target)
    assert value, "a removal names its target"
    if twin := next(iter(facts_query.with_same_text(db, space, value)), None) if space.cls == "project" else None:
        return ResolvedChange(change, twin.item, value, twin)
    return ResolvedChange(
        change, _new_item(journal, space, value.text if space.cls == "project" else value.name), value, None
    )


def refuse_name_clash(
    db: sqlite3.Connection, space: CapGroup, value: Value, leaving: frozenset[ItemId] = frozenset()
) -> None:
    for holder in facts_query.skills(db, value.skill) if value.skill else facts_query.with_name(db, space, value.name):
        if holder.item not in leaving:
            what = "name" if value.skill else "path" if value.path else "topic"
            raise InvalidValue(
                f"The {what} {value.name} belongs to {short_id(holder.item.key)}, "
                f'"{excerpt(holder.text)}". Nothing was changed.',
                hint=f"{'Retire' if value.skill else 'Remove'} one of the two first.",
            )


def _replaced(db: sqlite3.Connection, space: CapGroup, value: Value) -> StoredFact | None:
    """The fact that a new text stands in for: the one with its path or topic, else one with that very text."""
    return next(
        iter(facts_query.with_name(db, space, value.name) or facts_query.with_same_text(db, space, value)), None
    )


def _new_item(journal: Journal, space: CapGroup, name: str) -> ItemId:
    # A name gives every machine the same key, so two texts under it meet as a conflict.
    item = ItemId(space.cls, space.scopes[0], digest(space.cls, space.scopes[0], name))
    return item if name and not facts_query.get(journal.db, item) else item._replace(key=journal.random_id())
