"""lore setup and teardown"""

import difflib
import importlib.util
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from lore.admin import offer_model, setup_and_teardown
from lore.admin.setup_and_teardown import FileEdit, SetupOffer
from lore.agents import registry
from lore.base.secrets.scrub import scrub
from lore.base.text import pluralize
from lore.cli import index, output, transfer
from lore.cli.options import combine_options, prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.core.context import Context
from lore.core.gate import ASK_THE_USER
from lore.errors import LoreError, PersonRequired
from lore.history.indexing import update_index

if TYPE_CHECKING:
    from lore.sync.detect_merge import MemoryMerge

_setup_options = combine_options(
    click.argument(
        "agents",
        metavar="[AGENT]...",
        nargs=-1,
        type=click.Choice([agent.name for agent in registry.with_setup()], case_sensitive=False),
    ),
    click.option("--yes", is_flag=True, help="Accept every change without asking."),
    click.option("--dry-run", is_flag=True, help="Show the changes and make none."),
)
_BRIEF_DIFF_LINES = 14
_QUESTION = "  Apply? [Y]es, [n]o, yes to [a]ll, show the whole [d]iff"


def _diff_lines(edit: FileEdit) -> list[str]:
    """Return only the changed lines, scrubbed: settings files hold other programs' credentials."""
    before = (edit.before or "").splitlines()
    after = (edit.after or "").splitlines()
    changed = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]  # without the names of the files
    return [f"  {line[0]} {scrub(line[1:])}" for line in changed if not line.startswith("@@")]


def _edit_verb(edit: FileEdit) -> str:
    if edit.before is None:
        return "create"
    if edit.after is None:
        return "delete"
    return "change"


def _offer_lines(offer: SetupOffer, *, whole: bool) -> Iterator[str]:
    """Show what would change for an agent.

    Unless `whole`, each diff is cut short, and that of a Markdown or JavaScript file is left out.
    """
    if offer.edits:
        yield f"{offer.agent}: {offer.title}"
    for edit in offer.edits:
        diff = _diff_lines(edit)
        yield f"  {_edit_verb(edit)} {edit.path}"
        if whole:
            yield from diff
        elif edit.path.suffix not in (".md", ".js"):
            yield from diff[:_BRIEF_DIFF_LINES]
            if len(diff) > _BRIEF_DIFF_LINES:
                yield f"    and {pluralize(len(diff) - _BRIEF_DIFF_LINES, 'more line')}"
    if offer.note and offer.edits:
        yield f"  {offer.note}"
    elif offer.note:
        yield f"{offer.agent}: {offer.note}"


def _change_agents(ctx: Context, agents: tuple[str, ...], *, install: bool, yes: bool, dry_run: bool) -> CommandOutput:
    """Connect or disconnect agents. Show each change, and ask about it unless the person has agreed to all."""
    changes: list[dict[str, object]] = []
    notes = []

    def consent(offer: SetupOffer) -> bool:
        nonlocal yes
        if not wants_json():
            output.print_lines(_offer_lines(offer, whole=dry_run))
        if offer.note:
            notes.append(offer.note)
        if not offer.edits:
            return False
        reply = "y" if yes or dry_run else _ask(offer)
        if reply == "a":
            yes = True
        accepted = reply != "n"
        files = [{"path": str(edit.path), "diff": "\n".join(_diff_lines(edit))} for edit in offer.edits]
        changes.append(
            {"agent": offer.agent, "title": offer.title, "files": files, "applied": accepted and not dry_run}
        )
        return accepted

    setup_and_teardown.run(ctx, agents, consent, install=install, dry_run=dry_run)
    applied = sum(bool(change["applied"]) for change in changes)
    made = pluralize(applied, "change")
    if not changes:
        closing = "Nothing to change."
    elif not applied:
        closing = "Nothing was changed."
    elif install:
        closing = f"Made {made}. Restart your agents; `lore doctor` checks that memory reaches them."
    else:
        closing = f"Made {made}. Your memory and learned skills are kept."
    return CommandOutput({"changes": changes, "notes": notes}, [closing])


def _ask(offer: SetupOffer) -> str:
    """Ask whether to make a change, and return y, n, or a for all."""
    if not has_terminal() or wants_json():
        hint = f"{ASK_THE_USER} --dry-run shows the changes."
        raise PersonRequired("There is no terminal to ask in, so nothing was changed.", hint=hint)
    while True:
        reply = str(click.prompt(_QUESTION, "y", show_default=False)).lower()[:1]
        if reply in ("y", "n", "a"):
            return reply
        if reply == "d":
            output.print_lines(_offer_lines(offer, whole=True))


def _confirm_merge(ctx: Context, merge: "MemoryMerge", *, asks: bool) -> None:
    """Raise unless the person agrees to merge two memories. The rest of setup goes on either way."""
    from lore.cli.sync.confirm_merge import merge_confirmer

    if asks:
        with suppress(click.Abort):
            merge_confirmer(ctx)(merge)
            return
    raise PersonRequired("It and this machine both have user facts, which were not merged.")


def _compile_the_server() -> None:
    """Import the MCP server once if it has no bytecode yet.

    uv installs none, and on a busy machine the first start would take longer than Codex waits for it.
    """
    sdk = importlib.util.find_spec("mcp")
    if sdk and sdk.cached and not os.path.exists(sdk.cached):
        importlib.import_module("lore.mcp.server")


def _offer_a_model(ctx: Context, logins: str) -> list[str]:
    """Ask whether the agents' own logins may read their history, and return what happens next."""
    offer = offer_model.prepare(ctx, logins)
    per_day = ctx.settings["model_calls_per_day"]
    history = f"{pluralize(offer.size.prompts, 'prompt')}, which will take {pluralize(offer.size.requests, 'request')}"
    output.print_lines(
        [
            "lore finds what you keep having to say by having a model read your prompts. Without one it learns little.",
            f"  Recommended: your own login ({logins}), for its own agent's conversations only, which its provider has",
            "  seen already. It gets your prompts, scrubbed, and more of a recent conversation that fixed a failure.",
            f"  Your history has {history}. lore makes at most {per_day:,} a day.",
        ]
    )
    if not click.confirm("  Allow that?", default=True):
        offer_model.decline(ctx)
        return []
    offer_model.accept(ctx, offer)
    if not offer.size.prompts:
        return []
    return ["Your history is being read in the background. `lore approve` has the cards as they come."]


@click.command()
@_setup_options
@prints_output
def setup(ctx: Context, agents: tuple[str, ...], yes: bool, dry_run: bool) -> CommandOutput:
    """Connect lore to your coding agents and editors.

    It shows each change and asks. Running it again is safe. AGENT is claude, codex, gemini, opencode, cursor, vscode,
    windsurf or claude-desktop; by default, those that it finds.
    Then it indexes their past conversations, on this machine only. Nothing goes to a model unless you say so.
    """
    connected = _change_agents(ctx, agents, install=True, yes=yes, dry_run=dry_run)
    # --yes does not answer these questions: memories would merge, or a model get text, that the person has not seen.
    asks = not yes and not dry_run and has_terminal() and not wants_json()
    remarks = []
    logins = ""
    report = update_index.IndexReport()
    if not dry_run:
        remarks = setup_and_teardown.approve_variables(ctx, lambda merge: _confirm_merge(ctx, merge, asks=asks))
        _compile_the_server()
        if asks:
            logins = offer_model.undecided_logins(ctx)
        try:
            report = setup_and_teardown.index_history(ctx, index.indexing_progress(), whole=bool(logins))
        except LoreError as error:
            return connected._replace(remarks=[*remarks, f"Past conversations were not indexed. {error}"])
    lines = list(connected.lines)
    if report.files:
        indexed = f"Indexed {pluralize(report.files, 'transcript')}; try `lore search`."
        if not report.complete:
            indexed += " The rest is being indexed in the background."
        lines.append(indexed)
    # Imported facts come first, so that the model knows of them.
    imports = transfer.offer_imports(ctx, asks=asks)
    lines += imports
    if logins:
        lines += _offer_a_model(ctx, logins)
    return CommandOutput(connected.shape, lines, remarks).with_keys(indexed=report._asdict(), imports=imports)


@click.command()
@_setup_options
@prints_output
def teardown(ctx: Context, agents: tuple[str, ...], yes: bool, dry_run: bool) -> CommandOutput:
    """Undo what setup did. Your memory stays."""
    return _change_agents(ctx, agents, install=False, yes=yes, dry_run=dry_run)
