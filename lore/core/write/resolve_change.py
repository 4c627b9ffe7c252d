"""From a change as it was asked for to an edit: its text scrubbed, and its item known."""

import sqlite3
from typing import NamedTuple

from msgspec.structs import replace

from lore.base.text import digest, excerpt, short
from lore.core.model.facts import Draft, Fact
from lore.core.model.ops import Item, Value
from lore.core.scopes_and_caps import Space
from lore.core.store import facts_apply
from lore.core.write.changes import Change
from lore.core.write.journal import Journal
from lore.errors import InvalidValue


class Edit(NamedTuple):
    change: Change
    item: Item
    value: Value | None
    target: Fact | None

    @property
    def was(self) -> Value | None:
        return self.target.value if self.target else None


def resolve(journal: Journal, change: Change) -> Edit:
    db, space, content, target = journal.db, change.space, change.content, change.target
    if not isinstance(content, Draft):
        value = content
    elif target:
        expired = target.value.expired(journal.clock())
        value = content.over(replace(target.value, expires=0) if expired else target.value)
        if value.name != target.value.name:
            refuse_clash(db, space, value)
    else:
        value = content.over(None)
        if not change.item and (target := _replaced(db, space, value)):
            # An expiry belongs to the text that it was given for. Stating an expired fact again renews it.
            lasts = target.value.text == value.text and not target.value.expired(journal.clock())
            value = content.over(target.value if lasts else replace(target.value, expires=0))
    if item := target.item if target else change.item:
        return Edit(change, item, value, target)
    assert value, "a removal names its target"
    if twin := next(iter(facts_apply.twins(db, space, value)), None) if space.cls == "project" else None:
        return Edit(change, twin.item, value, twin)
    return Edit(change, _new_item(journal, space, value.text if space.cls == "project" else value.name), value, None)


def refuse_clash(db: sqlite3.Connection, space: Space, value: Value, leaving: frozenset[Item] = frozenset()) -> None:
    for holder in facts_apply.skills(db, value.skill) if value.skill else facts_apply.named(db, space, value.name):
        if holder.item not in leaving:
            what = "name" if value.skill else "path" if value.path else "topic"
            raise InvalidValue(
                f"The {what} {value.name} belongs to {short(holder.item.key)}, "
                f'"{excerpt(holder.text)}". Nothing was changed.',
                hint=f"{'Retire' if value.skill else 'Remove'} one of the two first.",
            )


def _replaced(db: sqlite3.Connection, space: Space, value: Value) -> Fact | None:
    """The fact that a new text stands in for: the one with its path or topic, else one with that very text."""
    return next(iter(facts_apply.named(db, space, value.name) or facts_apply.twins(db, space, value)), None)


def _new_item(journal: Journal, space: Space, name: str) -> Item:
    # A name gives every machine the same key, so two texts under it meet as a conflict.
    item = Item(space.cls, space.scopes[0], digest(space.cls, space.scopes[0], name))
    return item if name and not facts_apply.fact(journal.db, item) else item._replace(key=journal.random_id())
