"""A question, the form of its answer, and the ways in which asking fails."""

import json
import re
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import msgspec

from lore.base.secrets.scrub import scrub
from lore.base.text import clean, one_line
from lore.errors import ModelFailed

T = TypeVar("T")
MAX_ANSWER_BYTES = 4 << 20
# busy: the same may work soon. setup: nothing will until a person acts. The others are about this one question.
FailureKind = Literal["busy", "setup", "too_long", "refused", "malformed"]
OUTAGES = ("busy", "setup")


class Question(NamedTuple):
    instructions: str
    material: str  # JSON. Whatever users wrote is in here, and only here.
    schema: dict[str, Any]


class Provider(Protocol):
    def ask(self, question: Question) -> str:
        """Return the answer's text, or raise a failure."""


class ProviderFailure(ModelFailed):
    """One model's failure to answer. Its kind says whether to try again."""

    def __init__(self, kind: FailureKind, message: str, *, hint: str = "", wait: float = 0, sent: bool = True) -> None:
        super().__init__(one_line(scrub(clean(message[:5000])), 400), hint=hint)
        self.kind = kind
        self.wait = wait  # seconds, as the other side asked
        self.sent = sent  # whether the request left this machine


def build(instructions: str, material: object, form: type) -> Question:
    """Return a question about some material, whose answer is to have the type `form`."""
    text = json.dumps(material, ensure_ascii=False, separators=(",", ":"))
    # The clients would paste a skill for $name and a file for @path, and could take a tag for their own.
    escaped = re.sub(r"[$@<]", lambda sign: f"\\u{ord(sign[0]):04x}", text)
    return Question(instructions, escaped, schema_of(form))


def schema_of(form: type) -> dict[str, Any]:
    """Return a type's JSON schema in the subset that every provider enforces.

    That has no references, all properties required, and no others allowed.
    """
    (root,), definitions = msgspec.json.schema_components([form], ref_template="{name}")

    def strict(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            schema = definitions[schema["$ref"]]
        kept: dict[str, Any] = {name: schema[name] for name in ("type", "enum", "description") if name in schema}
        if "items" in schema:
            kept["items"] = strict(schema["items"])
        if "properties" in schema:
            properties = {name: strict(field) for name, field in schema["properties"].items()}
            kept |= {"properties": properties, "required": list(properties), "additionalProperties": False}
        return kept

    return strict(root)


def parse_answer(text: str, form: type[T]) -> T:
    """Return the answer as a `form`.

    A server that does not enforce the schema may put thinking before the object, or a code fence around it.
    """
    if text.lstrip().startswith("<think>"):
        text = text.rpartition("</think>")[2]
    decoder = json.JSONDecoder(strict=False, object_hook=_without_nulls)
    try:
        answer, _ = decoder.raw_decode(text, max(text.find("{"), 0))
        return msgspec.convert(answer, form, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ProviderFailure("malformed", f"The answer is not in the form that was asked for: {error}.") from None


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop the nulls, which a model that is not held to the schema writes for what it would leave out."""
    return {name: value for name, value in fields.items() if value is not None}
