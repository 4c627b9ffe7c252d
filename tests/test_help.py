"""The help texts stay short for a newcomer, say when to use each command, and name only what exists."""

import inspect
import re
import shlex

import click
import pytest
from lore_hub.cli import hub

from lore.cli.command_table import lore
from tests.support.interface import commands_and_groups

COMMANDS = {"lore": lore, "lore-hub": hub} | dict(
    [*commands_and_groups(lore, "lore"), *commands_and_groups(hub, "lore-hub")]
)
TOP_LEVEL = lore.list_commands(click.Context(lore))
# Commands that newcomers confuse. The help of each names these others.
NEIGHBOURS = {
    "search": ["fix", "timeline", "ask", "session"],
    "timeline": ["search"],
    "fix": ["search"],
    "ask": ["search", "context"],
    "context": ["search", "ask"],
    "consult": ["ask", "belief search"],
    "belief search": ["search", "consult"],
    "review": ["backfill", "approve"],
    "backfill": ["review", "pending"],
    "pending": ["approve", "review"],
    "approve": ["pending"],
    "memory add": ["belief add"],
    "memory remove": ["erase", "forget"],
    "observe": ["belief add", "memory add"],
    "belief add": ["observe", "memory add"],
    "forget": ["erase", "memory remove"],
    "erase": ["forget", "memory remove"],
    "status": ["doctor", "snapshot", "stats"],
    "doctor": ["status", "snapshot"],
    "snapshot": ["doctor", "export"],
    "stats": ["status"],
    "import": ["docs add", "sync import"],
    "docs": ["import"],
    "export": ["sync export"],
    "sync export": ["export"],
}


def paragraphs(command):
    return inspect.cleandoc(command.help).split("\n\n")


def options(command):
    return [
        parameter for parameter in command.get_params(click.Context(command)) if isinstance(parameter, click.Option)
    ]


def flags(command):
    return {flag for option in options(command) for flag in option.opts + option.secondary_opts}


def mentions(text):
    """Return the command lines that a text has in backticks."""
    return re.findall(r"`(lore(?:-hub)?(?: [^`]+)?)`", " ".join(text.split()))


def examples(command):
    """Return the words of each example's call of lore, without the shell around it."""
    blocks = [paragraph for paragraph in paragraphs(command) if paragraph.startswith("\b")]
    calls = re.findall(r"(?:^\s*|\| )(lore(?:-hub)?(?: .*)?)$", "\n".join(blocks), re.MULTILINE)
    return [shlex.split(call, comments=True) for call in calls]


def resolve(words):
    """Return the command that these words run, and its arguments. An unknown command raises KeyError."""
    path, *arguments = words
    while isinstance(COMMANDS[path], click.Group) and arguments and re.fullmatch(r"[a-z][a-z-]*", arguments[0]):
        path += f" {arguments.pop(0)}"
    command = COMMANDS[path]
    if isinstance(command, click.Group) and path.startswith("lore "):
        command = COMMANDS[f"{path} {command.list_commands(click.Context(command))[0]}"]
    return command, arguments


def listed(help_text):
    return re.findall(r"^  ([a-z]+)  ", help_text, re.MULTILINE)


def test_help_lists_at_most_twelve_commands_and_says_how_to_see_the_rest(home):
    text = home.lore("--help").stdout

    assert "setup" in listed(text)
    assert len(listed(text)) <= 12
    assert "`lore --help-all`" in text
    assert listed(home.lore("--help-all").stdout) == TOP_LEVEL


def test_a_command_that_help_leaves_out_is_still_completed_and_suggested(home):
    completing = {"_LORE_COMPLETE": "bash_complete", "COMP_WORDS": "lore ", "COMP_CWORD": "1"}

    assert home.run("lore", env=completing).stdout.split() == [f"plain,{name}" for name in TOP_LEVEL]
    assert "Did you mean 'timeline'?" in home.error("timelin")["message"]


@pytest.mark.parametrize("path", COMMANDS)
def test_a_help_says_what_the_command_does_and_when_to_use_another(path):
    summary, *rest = paragraphs(COMMANDS[path])

    assert len(summary) < 66
    assert rest, "Add a paragraph on when to use it."
    assert set(mentions(rest[0])) - {path}, "Name the command to use otherwise, or next."
    assert [option.name for option in options(COMMANDS[path]) if not option.help] == []


def test_commands_that_are_easily_confused_name_each_other():
    for name, neighbours in NEIGHBOURS.items():
        assert {f"lore {neighbour}" for neighbour in neighbours} <= set(mentions(COMMANDS[f"lore {name}"].help))


@pytest.mark.parametrize("path", COMMANDS)
def test_a_help_names_only_commands_and_flags_that_exist(path):
    command = COMMANDS[path]
    prose = [paragraph for paragraph in paragraphs(command) if not paragraph.startswith("\b")]
    text = " ".join(prose + [option.help or "" for option in options(command)])

    for mention in mentions(text):
        named, arguments = resolve(mention.split())
        assert {word for word in arguments if word.startswith("--")} <= flags(named), mention
    own_flags = re.findall(r"(?<![\w-])--[a-z][a-z-]*", re.sub(r"`lore[^`]*`|'[^' ]+ [^']*-[^']*'", "", text))
    assert set(own_flags) <= flags(command)
    for words in examples(command):
        named, arguments = resolve(words)
        named.make_context(path, arguments)  # raises for wrong usage, and runs nothing
