"""A search without click, whose import would take a quarter of its time.

Only a command line that is plainly right is read here. Any other goes to click, which explains what is wrong.
"""

from typing import Any

from lore.cli.run_command import CommandOutput, run_and_print
from lore.core.context import Context
from lore.core.model.conversations import ROLES
from lore.history.search import render_hits, search_index
from lore.history.search.search_index import SearchFilters

DEFAULT_LIMIT = 10
MAX_LIMIT = 400
_FLAGS = {"--all": "everywhere", "--explain": "explain", "--json": "as_json"}
_OPTIONS_WITH_VALUE = ("--project", "--agent", "--since", "--until", "--file")


def run(arguments: list[str]) -> int | None:
    """Search and return the exit status, or None if the command line is not plainly right."""
    options = parse(arguments)
    if not options:
        return None
    return 0 if run_and_print(run_search, with_shape=options["as_json"], **options) else 1


def parse(arguments: list[str]) -> dict[str, Any] | None:
    """Return the options of a search as click would, or None if the command line is not plainly right."""
    options: dict[str, Any] = {"words": (), "roles": (), "limit": DEFAULT_LIMIT}
    options |= dict.fromkeys(_FLAGS.values(), False)
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            options["words"] += tuple(rest)
        elif not word.startswith("-"):
            options["words"] += (word,)
        elif word in _FLAGS:
            options[_FLAGS[word]] = True
        elif not _set_option(options, word, next(rest, None)):
            return None
    if not options["words"]:
        return None
    return options


def _set_option(options: dict[str, Any], name: str, value: str | None) -> bool:
    """Set an option that takes a value, and return whether both were plainly right."""
    if value is None or value.startswith("-"):
        return False
    if name in _OPTIONS_WITH_VALUE:
        options[name.removeprefix("--")] = value
    elif name == "--role" and value in ROLES:
        options["roles"] += (value,)
    elif name == "--limit" and value.isdecimal() and len(value) < 9 and 1 <= int(value) <= MAX_LIMIT:
        options["limit"] = int(value)
    else:
        return False
    return True


def run_search(
    ctx: Context, words: tuple[str, ...], limit: int, explain: bool, with_shape: bool = True, **given: Any
) -> CommandOutput:
    filters = SearchFilters(**given)
    hits, remarks = search_index.search(ctx, " ".join(words), filters, limit)
    lines = render_hits.paragraphs(
        render_hits.hit_lines(hit, with_project=filters.everywhere, explain=explain) for hit in hits
    )
    shape = None
    if with_shape:
        from lore.history.search import hit_shapes

        shape = {"hits": [hit_shapes.hit_json(hit, explain=explain) for hit in hits]}
    return CommandOutput(shape, lines or ["Nothing found."], remarks)
