"""Stored facts, drafts of facts, and the limits on their text, labels and expiry."""

import re
from collections.abc import Collection, Sequence
from typing import Self

from msgspec import Struct

from lore.base import parse_dates
from lore.base.clocks import MAX_TIME
from lore.base.secrets.scrub import scrub, secrets_in
from lore.base.text import clean, excerpt, is_invisible, one_line
from lore.core.model.globs import parse_globs
from lore.core.model.guards import parse_guards
from lore.core.model.ops import MAX_FACT_CHARS, Guard, ItemId, OpOrigin, Rank, Value, statement
from lore.errors import EmptyText, InvalidName, InvalidValue, TooLarge

# In the order in which they usually earn a place in memory, which ranks the review queue.
KINDS = ("rule", "hazard", "decision", "preference", "environment", "reference", "note")
MAX_TAGS = 10
AS_TYPED = "as-typed"  # the tag of a fact that a person kept from the scrubber; no draft can set it as a tag
MAX_NAME_CHARS = 64
# Secrets can shrink a lot, so the limit on a fact applies after scrubbing. This one bounds the work.
_MAX_RAW_CHARS = 10_000


class StoredFact(Struct, frozen=True):
    """The version of an item that is shown: a fact, a file-map row, a link or a skill."""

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
    """A fact as a person or a model composes it. A field left as None keeps what the fact had."""

    text: str
    kind: str | None = None
    tags: Sequence[str] | None = None
    topic: str | None = None
    expires: int | None = None
    path: str | None = None
    as_typed: bool = False  # only a person may ask for this
    spared: Sequence[str] = ()  # what a person kept in the text that this one rewords
    paths: Sequence[str] | None = None
    guards: Sequence[Guard] | None = None

    @classmethod
    def from_value(cls, value: Value, text: str | None = None) -> Self:
        """Return a draft of a stored value, perhaps with another text."""
        if text is None:
            text = value.text
        labels = value.kind, value.tags, value.topic, value.expires
        return cls(text, *labels, value.path, paths=value.paths, guards=value.guards)

    def to_value(self, base: Value | None) -> Value:
        """Return the value to store: cleaned, scrubbed and within the limits.

        `base` is what the fact had before, if anything.
        """
        base = base or Value("-")
        spared = {*self.spared, *kept_as_typed(base)}
        if self.as_typed:
            spared.update(secrets_in(clean(self.text[:_MAX_RAW_CHARS])))
        text = clean_and_scrub(self.text, "A fact", spared=spared)
        path = base.path if self.path is None else self.path
        path = clean_and_scrub(path, "A path")
        require_text(text)
        _require_length(statement(path, text), "A fact")
        tags = base.tags if self.tags is None else parse_tags(self.tags)
        tags = tuple(tag for tag in tags if tag != AS_TYPED)
        if spared and spared.intersection(secrets_in(text)):
            tags = tuple(sorted([*tags, AS_TYPED]))
        topic = base.topic if self.topic is None else ""
        if self.topic:
            topic = parse_label(self.topic, "topic")
        kind = base.kind if self.kind is None else parse_label(self.kind, "kind")
        expires = base.expires if self.expires is None else self.expires
        paths = base.paths if self.paths is None else parse_globs(self.paths)
        guards = base.guards if self.guards is None else parse_guards(self.guards)
        if path and (paths or guards):
            raise InvalidValue("A row of the file map has no globs and no guards.", hint="Add those to a fact.")
        return Value(text, kind, tags, topic, expires, path, paths=paths, guards=guards)


def kept_as_typed(value: Value) -> list[str]:
    """Return the parts of a stored fact that look like secrets, if a person chose to keep them."""
    return secrets_in(value.text) if AS_TYPED in value.tags else []


def clean_and_scrub(text: str, what: str, limit: int = MAX_FACT_CHARS, *, spared: Collection[str] = ()) -> str:
    """Return the stored form of any text that a user gives.

    `what` names the text in the error if it is too long. The secrets in `spared` are left in it.
    """
    if len(text) > _MAX_RAW_CHARS:
        _require_length(text, what, limit)
    return _require_length(scrub(clean(text), spared), what, limit)


def scrub_and_cut(text: str, limit: int = 300) -> str:
    """Return a model's own words for a note. They are scrubbed like anyone's, and before they are cut."""
    return one_line(clean_and_scrub(text[: limit + 2000], "A note", 10_000), limit)


def require_text(text: str) -> None:
    if all(char == " " or is_invisible(char) for char in text):
        raise EmptyText("The text is empty.")


def _require_length(text: str, what: str, limit: int = MAX_FACT_CHARS) -> str:
    if len(text) > limit:
        raise TooLarge(f"{what} can have at most {limit:,} characters; this one has {len(text):,}.")
    return text


def parse_tags(tags: Sequence[str]) -> tuple[str, ...]:
    if not tags:
        return ()
    labels = tuple(sorted({parse_label(tag, "tag") for tag in tags if tag}))
    if len(set(labels) - {AS_TYPED}) > MAX_TAGS:
        raise TooLarge(f"There can be at most {MAX_TAGS} tags.", hint="Leave some out.")
    return labels


def parse_label(text: str, what: str) -> str:
    """Return a kind, tag or topic in lower case, or raise if it is not one word."""
    name = clean_and_scrub(text, f"A {what}").lower()
    is_one_word = re.fullmatch(r"[^\s,\[\]<>\"'`\\]+", name)
    if len(name) > MAX_NAME_CHARS or not is_one_word or any(map(is_invisible, name)):
        raise InvalidName(
            f"'{excerpt(name)}' cannot be a {what}.",
            hint=f"Use one word of up to {MAX_NAME_CHARS} characters, such as `db/engine`.",
        )
    return name


def parse_expiry(text: str, now: int) -> int:
    """Return the time that an expiry names, or 0 for `never`.

    It is a span such as `30d`, or an ISO 8601 date or time. Without a zone it is in UTC.
    """
    text = text.strip()
    if text.lower() in ("", "never"):
        return 0
    hint = "Give a date such as 2030-01-31, a span such as 12h, 30d or 8w, or `never`."
    try:
        expires = parse_dates.future(text, now)
    except ValueError:
        raise InvalidValue(f"'{excerpt(scrub(text))}' is not an expiry.", hint=hint) from None
    if expires <= now:
        raise InvalidValue(f"The expiry {text} is in the past.", hint=hint)
    if expires > MAX_TIME:
        raise InvalidValue(f"The expiry {text} is too far off.", hint=hint)
    return expires
