"""A command, setting, error code or tool without documentation fails here."""

import os
import re

import pytest
from lore_hub.cli import hub

from lore.agents.agent_setup import TOOLS
from lore.base import settings
from tests.api import json_reference
from tests.support.homes import REPOSITORY
from tests.support.interface import commands, error_codes

PAGES = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("[hp]*/*.md")]


def page(name):
    return (REPOSITORY / "docs" / name).read_text("utf-8")


def test_the_commands_are_exactly_those_in_the_manual_and_have_help_and_json():
    documented = re.findall(r"^\| `(lore(?:-hub)?(?: [a-z-]+)+)", page("commands.md"), re.MULTILINE)

    every = [*commands(), *commands(hub, "lore-hub")]
    assert sorted(documented) == sorted(path for path, _ in every)
    for path, command in every:
        assert command.help
        assert path == "lore tui" or any("--json" in parameter.opts for parameter in command.params)


def test_every_setting_error_code_and_tool_is_in_the_manual():
    for name, words in (
        ("settings.md", [*settings.SETTINGS, *settings.SECRETS]),
        ("errors.md", error_codes()),
        ("agents.md", TOOLS),
    ):
        assert [word for word in words if f"| `{word}` |" not in page(name)] == []


def test_every_json_key_is_in_the_manual():
    rows = (REPOSITORY / "tests/release/json_keys.txt").read_text("utf-8").splitlines()
    keys = {key for row in rows for key in row.partition("->")[2].split()} - {"*"}
    assert sorted(key for key in keys if f"`{key}`" not in page("commands.md")) == []


def test_the_reference_of_json_shapes_is_what_the_structs_give():
    by_hand, marker, generated = page("commands.md").partition(" -->\n\n")
    assert marker
    if os.environ.get("RECORD"):
        generated = json_reference.reference()
        (REPOSITORY / "docs/commands.md").write_text(by_hand + marker + generated, "utf-8")
    assert generated == json_reference.reference(), "A shape has changed. If that is meant, run with RECORD=1."


def test_every_json_shape_is_in_the_reference():
    assert json_reference.undocumented() == [], "Give it a heading in tests/api/json_reference.py."


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(REPOSITORY)))
def test_links_lead_somewhere(path):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", path.read_text("utf-8"))):
        linked = path.parent / target if target else path
        assert linked.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower()


@pytest.mark.parametrize("name", ["architecture.md", "contributing.md"])
def test_the_files_that_a_page_names_exist(name):
    named = re.findall(r"`((?:\w+/)+(?:\w+\.\w+)?)`", page(name))
    assert len(named) > 20
    assert [path for path in named if not any((REPOSITORY / top / path).exists() for top in (".", "lore"))] == []
