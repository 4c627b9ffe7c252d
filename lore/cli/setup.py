"""lore setup"""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lore.admin import offer_model, setup_and_teardown
from lore.admin.setup_and_teardown import AgentChanges, SetupRun
from lore.base.text import pluralize
from lore.cli import index, output, setup_flow, setup_questions, setup_summary, transfer
from lore.cli.options import prints_output, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.cli.setup_questions import CHOOSE, NO, WITH_MODEL, YES
from lore.core.context import Context
from lore.errors import LoreError, PersonRequired
from lore.history.indexing import index_news
from lore.mcp import recording
from lore.transfer import run_import

if TYPE_CHECKING:
    from lore.sync.detect_merge import MemoryMerge


def _confirm_merge(ctx: Context, merge: "MemoryMerge", *, asks: bool) -> None:
    """Raise unless the person agrees to merge two memories. The rest of setup goes on either way."""
    from lore.cli.sync.confirm_merge import merge_confirmer

    if asks:
        with suppress(click.Abort):
            merge_confirmer(ctx)(merge)
            return
    raise PersonRequired("It and this machine both have user facts, which were not merged.")


def _import_memories(ctx: Context, found: list[tuple[str, Path]], answer: str) -> list[str]:
    """Import the other memories on this machine, as far as the answer allows. Return a line for each that is left."""
    left = []
    for name, path in found:
        if answer == NO or (answer == CHOOSE and not click.confirm(f"Import {name} from {path}?", default=True)):
            left.append(f"Found {name}. `lore import {shlex.quote(str(path))}` brings it in, for your review.")
            continue
        try:
            output.print_lines(transfer.import_path(ctx, path, run_import.ImportOptions()).lines)
        except LoreError as error:
            left.append(f"{path} was not imported. {error}")
    return left


def _settle_model(ctx: Context, logins: str, *, is_allowed: bool) -> list[str]:
    """Let the agents' own logins read their history, asking first unless that `is_allowed`. Return what follows."""
    offer = offer_model.prepare(ctx, logins)
    if not is_allowed and not setup_questions.ask_about_model(ctx, offer):
        offer_model.decline(ctx)
        return []
    offer_model.accept(ctx, offer)
    how_to_stop = "`lore config set deriver_model none` stops that."
    if not offer.size.prompts:
        return [f"A model will read your new conversations. {how_to_stop}"]
    return [setup_questions.history_size(offer), f"It is being read in the background. {how_to_stop}"]


def _index_history(ctx: Context, remarks: list[str], *, whole: bool) -> index_news.IndexReport | None:
    """Index past conversations. If that fails, add the cause to `remarks` and return None."""
    try:
        report = setup_and_teardown.index_history(ctx, index.indexing_progress(), whole=whole)
    except LoreError as error:
        remarks.append(f"Past conversations were not indexed. {error}")
        return None
    if report.files:
        rest = "" if report.complete else " The rest is being indexed in the background."
        setup_flow.show([f"Indexed {pluralize(report.files, 'transcript')} for `lore search`.{rest}"])
    return report


def _ask_to_connect(ctx: Context, plans: list[AgentChanges], memories: list[tuple[str, Path]]) -> tuple[str, str]:
    """Ask setup's question. Return the answer, and the logins that it offered as models."""
    setup_flow.require_terminal()
    for name, path in memories:
        setup_flow.show([f"Import {name} from {path}", "  Its facts then wait for your review.", ""])
    logins = offer_model.undecided_logins(ctx, [plan.name for plan in plans if plan.changes])
    return setup_questions.ask_once(ctx, plans, install=True, logins=logins), logins


def _finish(
    ctx: Context,
    results: list[AgentChanges],
    memories: list[tuple[str, Path]],
    answer: str | None,
    logins: str,
    *,
    may_ask: bool,
) -> CommandOutput:
    """Once the agents are connected, index, import and settle the model. `answer` is None if nothing was asked."""
    remarks = setup_and_teardown.approve_variables(ctx, lambda merge: _confirm_merge(ctx, merge, asks=may_ask))
    recording.answers("lore")  # so that even the first conversation has its tools at once
    if may_ask and answer in (CHOOSE, None):
        logins = offer_model.undecided_logins(ctx)
    is_model_left_out = answer == YES
    report = _index_history(ctx, remarks, whole=bool(logins) and not is_model_left_out)
    # Imported facts come first, so that the model knows of them.
    imports = _import_memories(ctx, memories, answer or NO)
    lines = list(imports)
    if logins and is_model_left_out:
        lines.append("No model reads your conversations. To allow that later, run `lore setup` again.")
    elif logins and report is not None:
        lines += _settle_model(ctx, logins, is_allowed=answer == WITH_MODEL)
    done = CommandOutput(setup_summary.changes_json(results), lines, remarks)
    return done.with_keys(indexed=(report or index_news.IndexReport())._asdict(), imports=imports)


def _next_step(ctx: Context, connected: str) -> list[str]:
    if connected:
        return [f"Next: restart {connected}, and say what to remember. `lore approve` then shows the proposal."]
    if setup_and_teardown.is_any_connected(ctx):
        return ["Next: `lore doctor` checks that memory reaches your agents."]
    return []


@click.command()
@setup_flow.options
@prints_output
def setup(ctx: Context, agents: tuple[str, ...], yes: bool, diff: bool, dry_run: bool) -> CommandOutput:
    """Connect lore to your coding agents and editors.

    Run it after installing lore or a new agent; running it again is safe. It shows a summary for each agent, asks
    once, and indexes past conversations on this machine. Nothing goes to a model unless you choose that at the
    question; --yes does not. To check a connection, use `lore doctor`. To undo it, use `lore teardown`.

    AGENT is claude, codex, gemini, opencode, copilot, qwen, pi, hermes, openclaw, cursor, vscode, windsurf or
    claude-desktop. The default is every agent that is found.

    \b
    Examples:
      lore setup
      lore setup claude codex --yes
      lore setup --dry-run
    """
    run = SetupRun(ctx, agents, install=True)
    plans = setup_flow.show_plans(run, diffs=diff or dry_run)
    memories = list(run_import.find_importable(ctx))
    is_asked = not yes and not dry_run and any(plan.changes for plan in plans)
    answer = YES
    logins = ""
    if is_asked:
        answer, logins = _ask_to_connect(ctx, plans, memories)
    if dry_run or answer == NO:
        imports = _import_memories(ctx, memories, NO)
        lines = [*setup_flow.read_only_lines(plans, diffs=True)] if dry_run else []
        shown = CommandOutput(setup_summary.changes_json(plans), [*lines, *imports, setup_flow.unchanged_line(plans)])
        return shown.with_keys(indexed=index_news.IndexReport()._asdict(), imports=imports)
    results = setup_flow.apply(run, plans, answer)
    # --yes does not answer later questions: memories would merge, or a model get text, that the person has not seen.
    may_ask = not yes and has_terminal() and not wants_json()
    connected = setup_flow.changed_agents(results)
    setup_flow.show([f"Set up {connected}." if connected else setup_flow.unchanged_line(results)])
    done = _finish(ctx, results, memories, answer if is_asked else None, logins, may_ask=may_ask)
    setup_flow.fail_if_read_only(results, done, diffs=diff)
    return done._replace(lines=[*done.lines, *_next_step(ctx, connected)])
