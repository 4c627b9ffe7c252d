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
_MAX_FRONT = 16 << 10  # YAML is slow to read
_FRONT = r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)"
_TRIGGERS = ("description", "when_to_use", "trigger")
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
    """The value to store: cleaned, scrubbed and within the limits. What else the front matter has is kept."""
    _limit(len(text), MAX_FILE_BYTES)
    text = scrub(clean_lines(text)).strip()
    if not (found := re.match(_FRONT, text, re.DOTALL)):
        raise InvalidSkill("The skill has no front matter between two lines of `---`.")
    front, fields = _front_matter(found[1] or "")
    body = f"---\n{front}---\n{text[found.end() :]}\n"
    _limit(len(body.encode()), MAX_SKILL_BYTES)
    name, description = require_name(_field(fields, "name")), _field(fields, "description")
    if len(description) > _MAX_DESCRIPTION:
        raise TooLarge(f"A description can have at most {_MAX_DESCRIPTION:,} characters.", hint="Shorten it.")
    if not text[found.end() :].strip():
        raise InvalidSkill(f"The skill {name} has nothing below its front matter.", hint="Write its steps there.")
    trigger = " ".join(each for key in _TRIGGERS if isinstance(each := fields.get(key), str))
    return Value(excerpt(scrub(clean(trigger)), MAX_FACT_CHARS - 100), skill=name, body=body)


def require_name(name: str) -> str:
    if not is_skill_name(name):
        raise InvalidName(
            f"'{excerpt(name)}' cannot be a skill's name.",
            hint="Use up to 64 lower-case letters, digits and single hyphens, such as `deploy-staging`; no path.",
        )
    return name


def _limit(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"A skill can have at most {MAX_SKILL_BYTES >> 10} KiB.")


def _front_matter(front: str) -> tuple[str, dict[str, object]]:
    """Mends what people write but YAML or a client would not take: `Name:`, and a colon or a hash in a description."""
    import yaml

    if len(front) > _MAX_FRONT:
        raise TooLarge(f"Front matter can have at most {_MAX_FRONT >> 10} KiB.", hint="Move text below it.")
    front = re.sub(r"(?im)^(name|description)[^\S\n]*:[^\S\n]*(?=\S)", lambda key: f"{key[1].lower()}: ", front)
    front = re.sub(r"(?m)^(description: )([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", _quoted_if_needed, front)
    try:
        fields = yaml.load(front, yaml.BaseLoader)  # which makes nothing but strings, lists and mappings
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        place = getattr(error, "problem_mark", None)
        problem = f"line {place.line + 2}: {getattr(error, 'problem', '')}" if place else "it cannot be read"
        raise InvalidSkill(f"The skill's front matter is not YAML; {problem}.") from None
    keys = re.findall(r"(?m)^[\"']?(name|description)[\"']?[ \t]*:", front)
    if not isinstance(fields, dict) or len(keys) > len(set(keys)):
        raise InvalidSkill("The skill's front matter has to have one name and one description.")
    return front, fields


def _quoted_if_needed(found: re.Match[str]) -> str:
    is_plain = not re.search(r"^[\[{`@%*&!#]|:(?:\s|$)|\s#", found[2])
    return found[0] if is_plain else found[1] + json.dumps(" ".join(found[2].split()), ensure_ascii=False)


def _field(fields: dict[str, object], key: str) -> str:
    if not isinstance(text := fields.get(key), str) or not clean(text):
        raise InvalidSkill(f"The skill's front matter has no {key}, or one that is not text.")
    return clean(text)


def compose(name: str, description: str, instructions: str) -> Value:
    return parse(
        f"---\nname: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n\n{instructions}"
    )


def commands(body: str) -> list[SkillCommand]:
    """Its steps: the lines of its shell blocks or, without any, its code spans of several words or of a script."""
    front = re.match(_FRONT, body, re.DOTALL)
    start = front.end() if front else 0
    body = _ASIDES.sub(lambda found: re.sub(".", " ", found[0]), body)
    spans = re.compile(r"`(\./[^`\n]+|[a-z][\w./-]* [^`\n]+)`").finditer(body, start)
    told = (each for each in spans if not re.search(_WARNING, body[max(each.start() - 80, 0) : each.start()]))
    return list(_fenced(body, start)) or [SkillCommand(each[1], *each.span(1), False) for each in told]


def _fenced(body: str, start: int) -> Iterator[SkillCommand]:
    fence, language = "", ""
    for line in re.compile(r"[ \t]*(\$ )?((?:\\\n|.)*)\n?").finditer(body, start):
        text = line[2].rstrip() if not fence else re.sub(r"\s#\s[^\"'\n]*$", "", line[2]).rstrip()
        if not fence:
            if opening := re.fullmatch(r"(`{3,}+|~{3,}+) ?(\w*+)[^`]*", text):
                fence, language = opening[1], opening[2].lower()
        elif text.startswith(fence) and not text.strip(fence[0]):
            fence = ""
        elif text and language in _SHELLS and not text.startswith("#") and (line[1] or language != "console"):
            yield SkillCommand(text, line.start(2), line.start(2) + len(text), True)
