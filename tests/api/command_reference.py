"""Writes the manual's reference of commands from their help texts."""

import inspect
import re
import textwrap

import click
from lore_hub.cli import hub

from lore.cli.command_table import SECTIONS, lore
from tests.support.interface import commands_and_groups

_OPTIONS_OF_ALL = {"--json", "--db"}  # the page's head describes these once
# The pages that explain each section's commands.
_GUIDES = {
    "Setting up": ["agents.md", "settings.md", "recovery.md"],
    "Facts, which agents are told": ["memory.md", "rules.md", "team.md"],
    "Deciding on proposals": ["review.md"],
    "Finding things": ["search.md", "beliefs.md"],
    "Browsing": ["browsing.md"],
    "Learning from conversations": ["learning.md", "skills.md"],
    "Beliefs, which nobody approved": ["beliefs.md"],
    "In and out": ["sync.md", "importing.md"],
    "Deleting for good": ["search.md", "security.md"],
    "For other programs": ["agents.md", "api.md"],
    "The hub": ["../hub/README.md"],
}


def reference():
    sections = {title: [f"lore {name}" for name in names] for title, names in SECTIONS.items()}
    sections["The hub"] = [f"lore-hub {name}" for name in hub.commands]
    commands = dict([*commands_and_groups(lore, "lore"), *commands_and_groups(hub, "lore-hub")])
    blocks = [_contents(sections)]
    for title, paths in sections.items():
        blocks.append(f"## {title}")
        for top_path in paths:
            for path, command in commands.items():
                if path == top_path:
                    blocks += [f"### {path}", *_entry(path, command)]
                elif path.startswith(f"{top_path} "):
                    blocks += [f"#### {path}", *_entry(path, command)]
    return "\n\n".join(blocks) + "\n"


def _contents(sections):
    lines = ["| For | Commands | Explained in |", "|---|---|---|"]
    for title, paths in sections.items():
        links = [f"[{path.split()[1]}](#{path.replace(' ', '-')})" for path in paths]
        guides = [f"[{page.removeprefix('../')}]({page})" for page in _GUIDES[title]]
        lines.append(f"| {title} | {', '.join(links)} | {', '.join(guides)} |")
    return "\n".join(lines)


def _entry(path, command):
    """Return the blocks that describe a command: its usage, its help and its options."""
    ctx = click.Context(command, info_name=path)
    blocks = []
    if not isinstance(command, click.Group):
        usage = " ".join([path, *command.collect_usage_pieces(ctx)])
        blocks.append(f"```text\n{usage}\n```")
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        if paragraph.startswith("\b\n"):
            examples = textwrap.dedent(paragraph.removeprefix("\b\n").removeprefix("Examples:\n"))
            blocks.append(f"```sh\n{examples}\n```")
        else:
            blocks.append(textwrap.fill(_escape(paragraph), 120, break_on_hyphens=False, break_long_words=False))
    rows = _option_rows(ctx)
    if rows:
        blocks.append("\n".join(["| Option | Meaning |", "|---|---|", *rows]))
    return blocks


def _option_rows(ctx):
    rows = []
    for option in ctx.command.params:
        if not isinstance(option, click.Option) or option.hidden or _OPTIONS_OF_ALL & set(option.opts):
            continue
        names, _ = option.get_help_record(ctx)
        cells = [f"`{names}`", " ".join([_escape(option.help or ""), *_option_notes(ctx, option)]).strip()]
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return rows


def _option_notes(ctx, option):
    """Return a sentence for each of an option's default, its range, and its being required."""
    notes = []
    default = option.get_default(ctx)
    if not option.is_flag and isinstance(default, str | int | float) and default != "":
        notes.append(f"Default: `{default}`.")
    if isinstance(option.type, click.IntRange):
        if option.type.max is None:
            notes.append(f"At least {option.type.min:,}.")
        else:
            notes.append(f"From {option.type.min:,} to {option.type.max:,}.")
    if option.required:
        notes.append("Required.")
    return notes


def _escape(text):
    """Escape what Markdown would take for markup, outside of code spans."""
    return re.sub(r"(`[^`]*`)|[*<~]", lambda match: match[1] or f"\\{match[0]}", text)
