"""A command, setting, error code or tool without documentation fails here."""

import os
import re

import pytest
from lore_hub.cli import hub

from lore.agents.agent_setup import TOOLS
from lore.base import settings
from tests.api import command_reference, json_reference
from tests.support.homes import REPOSITORY
from tests.support.interface import commands, error_codes

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("[hp]*/*.md")]


def page(name):
    return (REPOSITORY / "docs" / name).read_text("utf-8")


def anchors(path):
    """Return the anchors that GitHub gives the headings of a page."""
    headings = re.findall(r"^#+ (.+)$", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_commands_are_exactly_those_whose_json_the_manual_gives():
    documented = re.findall(r"^\| `(lore(?:-hub)?(?: [a-z-]+)+)", page("json.md"), re.MULTILINE)

    every = [*commands(), *commands(hub, "lore-hub")]
    assert sorted(documented) == sorted(path for path, _ in every)
    for path, command in every:
        assert path == "lore tui" or any("--json" in parameter.opts for parameter in command.params)


def test_every_setting_error_code_and_tool_is_in_the_manual():
    for name, words in (
        ("settings.md", [*settings.SETTINGS, *settings.SECRETS]),
        ("errors.md", error_codes()),
        ("mcp-tools.md", TOOLS),
    ):
        assert [word for word in words if f"| `{word}` |" not in page(name)] == []


def test_every_json_key_is_in_the_manual():
    rows = (REPOSITORY / "tests/release/json_keys.txt").read_text("utf-8").splitlines()
    keys = {key for row in rows for key in row.partition("->")[2].split()} - {"*"}
    assert sorted(key for key in keys if f"`{key}`" not in page("json.md")) == []


@pytest.mark.parametrize(
    ("name", "generate"), [("commands.md", command_reference.reference), ("json.md", json_reference.reference)]
)
def test_a_generated_reference_is_what_the_code_gives(name, generate):
    by_hand, marker, generated = page(name).partition(" -->\n\n")
    assert marker
    if os.environ.get("RECORD"):
        generated = generate()
        (REPOSITORY / "docs" / name).write_text(by_hand + marker + generated, "utf-8")
    assert generated == generate(), f"docs/{name} is stale. Run this test with RECORD=1."


def test_every_json_shape_is_in_the_reference():
    assert json_reference.undocumented() == [], "Give it a heading in tests/api/json_reference.py."


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(REPOSITORY)))
def test_links_lead_somewhere(path):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", path.read_text("utf-8"))):
        linked = path.parent / target if target else path
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


@pytest.mark.parametrize("name", ["architecture.md", "contributing.md"])
def test_the_files_that_a_page_names_exist(name):
    named = re.findall(r"`((?:\w+/)+(?:\w+\.\w+)?)`", page(name))
    assert len(named) > 20
    assert [path for path in named if not any((REPOSITORY / top / path).exists() for top in (".", "lore"))] == []
