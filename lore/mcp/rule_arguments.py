"""The arguments with which a model gives a proposal its globs and its guards."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from lore.core.model.ops import Guard

_KINDS = (
    "deny-command: stop a shell command. deny-edit: stop any change to some files. "
    "deny-text: stop an edit that adds a text, within the fact's paths. "
    "require: a command has to pass after the last edit."
)
_PATTERN = (
    "For deny-command and require, one program with the words that matter: 'git push --force' matches that option "
    "anywhere, and 'npm install' leaves 'npm view' alone. For deny-edit, a glob: 'db/migrations/**'. "
    "For deny-text, the exact text: 'console.log('. Never a regular expression."
)
_BEFORE = "Only for require: the command that has to wait, such as 'git push', or 'finish' for the end of a turn."
_GUARDS = (
    "Checks that refuse a tool call which would break the rule, once the user approves them. Most facts need none. "
    "Give one only if every call that it matches breaks the rule: none for style, for judgement, or for a rule with "
    "exceptions. Keep each narrow, and give one for each spelling, such as 'git push --force' and 'git push -f'."
)
_PATHS = (
    "Only if the fact holds for some files alone: their globs as in .gitignore, from the repository's top, "
    "such as 'legacy/**' or '*.sql'. Agents then get it when they touch such a file."
)


class GuardArgument(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["deny-command", "deny-edit", "deny-text", "require"] = Field(description=_KINDS)
    pattern: str = Field(description=_PATTERN)
    before: str | None = Field(default="", description=_BEFORE)


def _guard_schema() -> dict[str, object]:
    """Return a guard's schema spelled out, since not every model's API follows a reference."""
    schema = GuardArgument.model_json_schema()
    schema["properties"]["before"] = {"type": "string", "description": _BEFORE}
    return schema


Guards = Annotated[tuple[Annotated[GuardArgument, WithJsonSchema(_guard_schema())], ...], Field(description=_GUARDS)]
Paths = Annotated[tuple[str, ...], Field(description=_PATHS)]


def to_guards(given: Sequence[GuardArgument]) -> list[Guard]:
    return [Guard(guard.kind, guard.pattern, guard.before or "") for guard in given]
