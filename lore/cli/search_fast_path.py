"""A search without click, whose import would take a quarter of its time.

Only a command line that is plainly right is read here. Any other goes to click, which explains what is wrong.
"""

from typing import Any

from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.model.conversations import ROLES
from lore.history.search import render_hits, search
from lore.history.search.search import Where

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
    hits, remarks = search.search(ctx, " ".join(words), where, limit)
    lines = render_hits.paragraphs(
        render_hits.hit_lines(hit, with_project=where.everywhere, explain=explain) for hit in hits
    )
    shape = {"hits": [render_hits.hit_json(hit, explain=explain) for hit in hits]}
    return Answer(shape, lines or ["Nothing found."], remarks)
