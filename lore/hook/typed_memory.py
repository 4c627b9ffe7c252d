"""`lore memory add TEXT`, typed as a whole prompt.

A prompt is not a shell line: people leave the text unquoted, and it has apostrophes, backslashes and other programs'
options. So only lore's own options, before the text or after a quoted one, are read as anything but text.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from lore.core.context import Context
from lore.core.find_by_name import MEMORY_SCOPES
from lore.core.model.facts import FactDraft, parse_expiry
from lore.core.model.guard_kinds import DENY_COMMAND, DENY_EDIT, DENY_TEXT, REQUIRE
from lore.core.model.ops import Guard
from lore.core.scope import Scope
from lore.errors import EmptyText, InvalidValue
from lore.memory import edit_facts, render_facts

_DENYING_KINDS = (DENY_COMMAND, DENY_EDIT, DENY_TEXT)  # each is also the name of its option
_OPTION_NAMES = ("scope", "kind", "tag", "topic", "expires", "path", *_DENYING_KINDS, REQUIRE, "before")
# A single quote between two letters is an apostrophe. Phones and some terminals make quotes curly.
_QUOTED = r"""(?:"(?:\\"|[^"])*+"|'(?:[^']|(?<=\w)'(?=\w))*+'|“[^”]*+”)(?!\S)"""
_OPTION = rf"--({'|'.join(_OPTION_NAMES)})(?:=|\s+)((?>{_QUOTED}|\S+))\s*+"
_OPTIONS = rf"(?:{_OPTION})*+"
# In lower case and with no other subject, as in "lore memory add keeps failing".
_VERB_ABOUT_THE_COMMAND = r"""(?x) (?: (?:still|just|always|never|now|often|sometimes|also) [ ] )?
    (?: (?:is|was|has|does|did|could)(?:n['’]?t)? | won['’]?t | can['’]?t | cannot | keeps | kept | seems | seemed
      | fails | failed | hangs | hung | crashes | crashed | broke | stopped | works | worked | gives | gave | says
      | said | prints | printed | returns | returned | throws | threw | ignores | ignored | refuses | refused
      | takes | took
    ) (?![\w'’-])"""
_USAGE = 'Type `lore memory add TEXT`, or with options `lore memory add --scope user "TEXT"`.'


class TypedFact(NamedTuple):
    text: str
    options: dict[str, list[str]]  # the values of each, by its name without dashes


def is_about_the_command(arguments: str) -> bool:
    """Return whether the words after `lore memory add` are a question, a pasted log or a remark on the command."""
    _, rest = _split_leading_options(arguments)
    if re.fullmatch(_QUOTED + r"\s*+" + _OPTIONS, rest):
        return False
    goes_on_as_a_sentence = re.match(_VERB_ABOUT_THE_COMMAND, arguments)
    return rest.endswith(("?", "？")) or "\n" in rest or bool(goes_on_as_a_sentence)


def add(ctx: Context, arguments: str) -> list[str]:
    """Add the fact, and return the lines to show. If no person sent the prompt, the gate makes it a proposal."""
    text, options = parse(arguments)
    last = {name: values[-1] for name, values in options.items()}
    expires = parse_expiry(last["expires"], ctx.clock()) if "expires" in last else None
    tags = None
    if "tag" in options:
        tags = [tag.strip() for tag in ",".join(options["tag"]).split(",")]
    draft = FactDraft(
        text, last.get("kind"), tags, last.get("topic"), expires, paths=options.get("path"), guards=_guards(options)
    )
    result = edit_facts.add(ctx, _scope(last.get("scope", "project")), draft)
    lines = render_facts.result_lines(result)
    if result.status == "applied":
        lines.append("Agents are told with the next prompt. `lore memory undo`, in a terminal, takes it back.")
    return lines


def parse(arguments: str) -> TypedFact:
    """Return the text and the options. Raises where a word could be either."""
    options, rest = _split_leading_options(arguments)
    if not rest:
        raise EmptyText("There is no text to add.", hint=_USAGE)
    quoted = re.match(_QUOTED, rest)
    if quoted:
        after_text = rest[quoted.end() :].strip()
        if re.fullmatch(_OPTIONS, after_text):
            return TypedFact(_unquoted(quoted[0]), _values_by_name(f"{options} {after_text}"))
        _refuse_unknown_option(after_text)
    _refuse_unknown_option(rest)
    trailing = re.search(rf"(?<!\S)(?:{_OPTION})++$", rest)
    if trailing:
        raise InvalidValue(
            f"Nothing was stored, since `{trailing[0]}` could be an option or part of the text: {rest}",
            hint="Put the text in quotes.",
        )
    return TypedFact(rest, _values_by_name(options))


def _split_leading_options(arguments: str) -> tuple[str, str]:
    options = re.match(_OPTIONS, arguments)
    assert options, "the pattern also matches no option"
    return options[0], arguments[options.end() :]


def _refuse_unknown_option(words: str) -> None:
    option = re.match(r"--\w[\w-]*|-h$", words)
    if option:
        known = ", ".join(f"--{name}" for name in _OPTION_NAMES)
        raise InvalidValue(
            f"Nothing was stored, since lore cannot read {option[0]} here: {words}",
            hint=f"If it is part of the text, put the text in quotes. The options, each with a value, are {known}.",
        )


def _values_by_name(options: str) -> dict[str, list[str]]:
    values = defaultdict(list)
    for name, value in re.findall(_OPTION, options):
        values[name].append(_unquoted(value))
    return dict(values)


def _unquoted(word: str) -> str:
    if not re.fullmatch(_QUOTED, word):
        return word
    if word.startswith('"'):
        return word[1:-1].replace('\\"', '"')
    return word[1:-1]


def _scope(name: str) -> str:
    if name.lower() in MEMORY_SCOPES:
        return name.lower()
    if name.startswith(Scope.of_agent("")):
        return name
    raise InvalidValue(f"'{name}' is not a scope.", hint="Use project, user, machine or agent:NAME.")


def _guards(options: dict[str, list[str]]) -> list[Guard] | None:
    if (REQUIRE in options) != ("before" in options):
        raise InvalidValue(
            "--require and --before go together.", hint="Type --require 'make test' --before 'git push'."
        )
    guards = [Guard(kind, pattern) for kind in _DENYING_KINDS for pattern in options.get(kind, [])]
    for required in options.get(REQUIRE, []):
        guards += [Guard(REQUIRE, required, later) for later in options["before"]]
    return guards or None
