"""Facts as they are read, and drafts as a person or a model composes them."""

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Self

from msgspec import Struct

from lore.base.clocks import MAX_TIME
from lore.base.secrets.scrub import scrub, secrets_in
from lore.base.text import clean, excerpt, is_invisible, one_line
from lore.core.model.ops import MAX_FACT_CHARS, ItemId, OpOrigin, Rank, Value, statement
from lore.errors import EmptyText, InvalidName, InvalidValue, TooLarge

# In the order in which they usually earn a place in memory, which ranks the review queue.
KINDS = ("rule", "hazard", "decision", "preference", "environment", "reference", "note")
MAX_TAGS = 10
AS_TYPED = "as-typed"  # the tag of a fact that a person kept from the scrubber; no draft can set it as a tag
MAX_NAME_CHARS = 64
# Secrets can shrink a lot, so the limit on a fact applies after scrubbing. This one bounds the work.
_MAX_RAW_CHARS = 10_000


class StoredFact(Struct, frozen=True):
    item: ItemId
    value: Value
    rank: Rank
    at: int
    machine: str
    origin: OpOrigin
    proposer: OpOrigin | None

    @property
    def text(self) -> str:
        return self.value.statement


class FactDraft(Struct, frozen=True):
    """A field left as None keeps what the fact had."""

    text: str
    kind: str | None = None
    tags: Sequence[str] | None = None
    topic: str | None = None
    expires: int | None = None
    path: str | None = None
    as_typed: bool = False  # only a person may ask for this
    spared: Sequence[str] = ()  # what a person kept in the text that this one rewords

    @classmethod
    def from_value(cls, value: Value, text: str | None = None) -> Self:
        text = value.text if text is None else text
        return cls(text, value.kind, value.tags, value.topic, value.expires, value.path)

    def to_value(self, base: Value | None) -> Value:
        """The value to store: cleaned, scrubbed and within the limits."""
        base = base or Value("-")
        spared = {*self.spared, *kept_as_typed(base)}
        if self.as_typed:
            spared.update(secrets_in(clean(self.text[:_MAX_RAW_CHARS])))
        text = clean_and_scrub(self.text, "A fact", spared=spared)
        path = clean_and_scrub(base.path if self.path is None else self.path, "A path")
        require_text(text)
        _limit(statement(path, text), "A fact")
        tags = tuple(tag for tag in (base.tags if self.tags is None else parse_tags(self.tags)) if tag != AS_TYPED)
        if spared and spared.intersection(secrets_in(text)):
            tags = tuple(sorted([*tags, AS_TYPED]))
        topic = base.topic if self.topic is None else self.topic and parse_label(self.topic, "topic")
        kind = base.kind if self.kind is None else parse_label(self.kind, "kind")
        return Value(text, kind, tags, topic, base.expires if self.expires is None else self.expires, path)


def kept_as_typed(value: Value) -> list[str]:
    """Return the parts of a stored fact that look like secrets, if a person chose to keep them."""
    return secrets_in(value.text) if AS_TYPED in value.tags else []


def clean_and_scrub(text: str, what: str, limit: int = MAX_FACT_CHARS, *, spared: Collection[str] = ()) -> str:
    """The stored form of any text that a user gives."""
    if len(text) > _MAX_RAW_CHARS:
        _limit(text, what, limit)
    return _limit(scrub(clean(text), spared), what, limit)


def scrub_and_cut(text: str, limit: int = 300) -> str:
    """Return a model's own words for a note. They are scrubbed like anyone's, and before they are cut."""
    return one_line(clean_and_scrub(text[: limit + 2000], "A note", 10_000), limit)


def require_text(text: str) -> None:
    if all(char == " " or is_invisible(char) for char in text):
        raise EmptyText("The text is empty.")


def _limit(text: str, what: str, limit: int = MAX_FACT_CHARS) -> str:
    if len(text) > limit:
        raise TooLarge(f"{what} can have at most {limit:,} characters; this one has {len(text):,}.")
    return text


def parse_tags(tags: Sequence[str]) -> tuple[str, ...]:
    found = tuple(sorted({parse_label(tag, "tag") for tag in tags if tag}))
    if len(set(found) - {AS_TYPED}) > MAX_TAGS:
        raise TooLarge(f"There can be at most {MAX_TAGS} tags.", hint="Leave some out.")
    return found


def parse_label(text: str, what: str) -> str:
    name = clean_and_scrub(text, f"A {what}").lower()
    if len(name) > MAX_NAME_CHARS or not re.fullmatch(r"[^\s,\[\]<>\"'`\\]+", name) or any(map(is_invisible, name)):
        raise InvalidName(
            f"'{excerpt(name)}' cannot be a {what}.",
            hint=f"Use one word of up to {MAX_NAME_CHARS} characters, such as `db/engine`.",
        )
    return name


def parse_expiry(text: str, now: int) -> int:
    """`never`, a span such as `30d`, or an ISO 8601 date or time. Without a zone it is in UTC."""
    text = text.strip()
    if text.lower() in ("", "never"):
        return 0
    hint = "Give a date such as 2030-01-31, a span such as 12h, 30d or 8w, or `never`."
    if span := re.fullmatch(r"(\d{1,6}) ?([shdw])", text.lower()):
        expires = now + int(span[1]) * 1000 * {"s": 1, "h": 3600, "d": 86400, "w": 604800}[span[2]]
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise InvalidValue(f"'{excerpt(scrub(text))}' is not an expiry.", hint=hint) from None
        expires = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
    if not now < expires <= MAX_TIME:
        raise InvalidValue(f"The expiry {text} is {'in the past' if expires <= now else 'too far off'}.", hint=hint)
    return expires
