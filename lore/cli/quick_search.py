"""A search without click, whose import would take a quarter of its time.

Only a command line that is plainly right is read here. Any other goes to click, which explains what is wrong.
"""

from typing import Any

from lore.cli.answers import Answer
from lore.model.sources import ROLES
from lore.present import conversations as present
from lore.service import searching
from lore.service.context import Context
from lore.service.searching import Where

LIMIT, MAX_LIMIT = 10, 400
_FLAGS = {"--all": "everywhere", "--explain": "explain", "--json": "as_json"}
_VALUES = ("--project", "--agent", "--since", "--until", "--file")


def parse(arguments: list[str]) -> dict[str, Any] | None:
    options: dict[str, Any] = {"words": (), "roles": (), "limit": LIMIT} | dict.fromkeys(_FLAGS.values(), False)
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            options["words"] += tuple(rest)
        elif not word.startswith("-"):
            options["words"] += (word,)
        elif word in _FLAGS:
            options[_FLAGS[word]] = True
        elif (value := next(rest, "-")).startswith("-"):
            return None
        elif word in _VALUES:
            options[word.removeprefix("--")] = value
        elif word == "--role" and value in ROLES:
            options["roles"] += (value,)
        elif word == "--limit" and value.isdecimal() and len(value) < 9 and 1 <= int(value) <= MAX_LIMIT:
            options["limit"] = int(value)
        else:
            return None
    return options if options["words"] else None


def answer(ctx: Context, words: tuple[str, ...], limit: int, explain: bool, **given: Any) -> Answer:
    where = Where(**given)
    hits, remarks = searching.search(ctx, " ".join(words), where, limit)
    lines = present.paragraphs(present.hit_lines(hit, with_project=where.everywhere, explain=explain) for hit in hits)
    shape = {"hits": [present.hit_json(hit, explain=explain) for hit in hits]}
    return Answer(shape, lines or ["Nothing found."], remarks)
