"""A SKILL.md: reading one into a value, and the commands in it."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from lore.base.secrets.scrub import scrub
from lore.base.text import clean, clean_lines, excerpt
from lore.core.model.ops import MAX_FACT_CHARS, MAX_SKILL_BYTES, Value, is_skill_name
from lore.errors import InvalidName, InvalidSkill, TooLarge

MAX_FILE_BYTES = 4 * MAX_SKILL_BYTES + 4  # as UTF-16, with CRLF
_MAX_DESCRIPTION = 1024
_MAX_FRONT_MATTER = 16 << 10  # YAML is slow to read
_FRONT_MATTER = r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)"
_TRIGGER_FIELDS = ("description", "when_to_use", "trigger")
_WARNING = r"(?i)\b(?:never|not|don't|avoid|instead of|if)\b[^.\n]*$"
# Sections whose commands are no steps, up to the next heading of the second level or below.
_ASIDES = re.compile(r"(?ims)^#{2,6} (?:troubleshoot|pitfall|roll ?back|undo|if |known |common ).*?(?=^#{2,6} |\Z)")
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console")


class SkillCommand(NamedTuple):
    text: str
    start: int  # its place in the body
    end: int
    fenced: bool  # rather than in the middle of a sentence


def parse(text: str) -> Value:
    """Return the value to store for a SKILL.md: cleaned, scrubbed and within the limits.

    What else the front matter has is kept.
    """
    _require_size(len(text), MAX_FILE_BYTES)
    text = scrub(clean_lines(text)).strip()
    match = re.match(_FRONT_MATTER, text, re.DOTALL)
    if not match:
        raise InvalidSkill("The skill has no front matter between two lines of `---`.")
    front, fields = _parse_front_matter(match[1] or "")
    instructions = text[match.end() :]
    body = f"---\n{front}---\n{instructions}\n"
    _require_size(len(body.encode()), MAX_SKILL_BYTES)
    name = require_name(_required_field(fields, "name"))
    if len(_required_field(fields, "description")) > _MAX_DESCRIPTION:
        message = f"A description can have at most {_MAX_DESCRIPTION:,} characters."
        raise TooLarge(message, hint="Shorten it.")
    if not instructions.strip():
        message = f"The skill {name} has nothing below its front matter."
        raise InvalidSkill(message, hint="Write its steps there.")
    return Value(_trigger(fields), skill=name, body=body)


def _trigger(fields: dict[str, object]) -> str:
    """Return the line that says when a skill applies."""
    parts = [fields.get(key) for key in _TRIGGER_FIELDS]
    trigger = " ".join(part for part in parts if isinstance(part, str))
    return excerpt(scrub(clean(trigger)), MAX_FACT_CHARS - 100)


def require_name(name: str) -> str:
    if not is_skill_name(name):
        raise InvalidName(
            f"'{excerpt(name)}' cannot be a skill's name.",
            hint="Use up to 64 lower-case letters, digits and single hyphens, such as `deploy-staging`; no path.",
        )
    return name


def _require_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"A skill can have at most {MAX_SKILL_BYTES >> 10} KiB.")


def _parse_front_matter(front: str) -> tuple[str, dict[str, object]]:
    """Return the front matter as it is to be stored, and its fields.

    This mends what people write but YAML or a client would not take: `Name:`, and a colon or a hash
    in a description.
    """
    import yaml

    if len(front) > _MAX_FRONT_MATTER:
        raise TooLarge(f"Front matter can have at most {_MAX_FRONT_MATTER >> 10} KiB.", hint="Move text below it.")
    front = re.sub(r"(?im)^(name|description)[^\S\n]*:[^\S\n]*(?=\S)", lambda key: f"{key[1].lower()}: ", front)
    front = re.sub(r"(?m)^(description: )([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", _quoted_if_needed, front)
    try:
        fields = yaml.load(front, yaml.BaseLoader)  # which makes nothing but strings, lists and mappings
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        place = getattr(error, "problem_mark", None)
        problem = "it cannot be read"
        if place:
            problem = f"line {place.line + 2}: {getattr(error, 'problem', '')}"
        raise InvalidSkill(f"The skill's front matter is not YAML; {problem}.") from None
    keys = re.findall(r"(?m)^[\"']?(name|description)[\"']?[ \t]*:", front)
    if not isinstance(fields, dict) or len(keys) > len(set(keys)):
        raise InvalidSkill("The skill's front matter has to have one name and one description.")
    return front, fields


def _quoted_if_needed(line: re.Match[str]) -> str:
    label, description = line.groups()
    if not re.search(r"^[\[{`@%*&!#]|:(?:\s|$)|\s#", description):
        return line[0]
    return label + json.dumps(" ".join(description.split()), ensure_ascii=False)


def _required_field(fields: dict[str, object], key: str) -> str:
    text = fields.get(key)
    if not isinstance(text, str) or not clean(text):
        raise InvalidSkill(f"The skill's front matter has no {key}, or one that is not text.")
    return clean(text)


def compose(name: str, description: str, instructions: str) -> Value:
    """Return the value of a new SKILL.md with these parts."""
    quoted = json.dumps(description, ensure_ascii=False)
    return parse(f"---\nname: {name}\ndescription: {quoted}\n---\n\n{instructions}")


def commands(body: str) -> list[SkillCommand]:
    """Return a skill's steps: the lines of its shell blocks or, without any, the commands in its sentences."""
    front = re.match(_FRONT_MATTER, body, re.DOTALL)
    start = front.end() if front else 0
    # Spaces take the place of an aside, so that every command keeps its offset.
    body = _ASIDES.sub(lambda aside: re.sub(".", " ", aside[0]), body)
    return list(_fenced_commands(body, start)) or list(_inline_commands(body, start))


def _inline_commands(body: str, start: int) -> Iterator[SkillCommand]:
    """Yield the code spans of several words or of a script, but for those that follow a warning."""
    for span in re.compile(r"`(\./[^`\n]+|[a-z][\w./-]* [^`\n]+)`").finditer(body, start):
        lead_in = body[max(span.start() - 80, 0) : span.start()]
        if not re.search(_WARNING, lead_in):
            yield SkillCommand(span[1], span.start(1), span.end(1), fenced=False)


def _fenced_commands(body: str, start: int) -> Iterator[SkillCommand]:
    fence = ""  # that opened the block which the line is in
    language = ""
    for line in re.compile(r"[ \t]*(\$ )?((?:\\\n|.)*)\n?").finditer(body, start):
        prompt, text = line.groups()
        if not fence:
            opening = re.fullmatch(r"(`{3,}+|~{3,}+) ?(\w*+)[^`]*", text.rstrip())
            if opening:
                fence = opening[1]
                language = opening[2].lower()
            continue
        text = re.sub(r"\s#\s[^\"'\n]*$", "", text).rstrip()  # without its comment
        is_output = language == "console" and not prompt
        if text.startswith(fence) and not text.strip(fence[0]):
            fence = ""
        elif text and language in _SHELLS and not text.startswith("#") and not is_output:
            yield SkillCommand(text, line.start(2), line.start(2) + len(text), fenced=True)
