"""What `lore setup` and `lore teardown` both do: show the plans, apply them, and report what is left."""

from collections.abc import Sequence

import click

from lore.admin.setup_and_teardown import AgentChanges, Consent, SetupRun, accept_all
from lore.agents import registry
from lore.base.text import pluralize
from lore.cli import output, setup_questions, setup_summary
from lore.cli.options import combine_options, wants_json
from lore.cli.run_command import CommandOutput, has_terminal
from lore.cli.setup_questions import CHOOSE
from lore.cli.setup_summary import join_names
from lore.core.gate import ASK_THE_USER
from lore.errors import PersonRequired, Unwritable

options = combine_options(
    click.argument(
        "agents",
        metavar="[AGENT]...",
        nargs=-1,
        type=click.Choice([agent.name for agent in registry.with_setup()], case_sensitive=False),
    ),
    click.option("--yes", is_flag=True, help="Make the changes without asking."),
    click.option("--diff", is_flag=True, help="Show every line that changes, in place of the summary."),
    click.option("--dry-run", is_flag=True, help="Show every line that would change, and change nothing."),
)


def show(lines: Sequence[str]) -> None:
    """Print lines at once, unless the output is JSON."""
    if not wants_json():
        output.print_lines(lines)


def show_plans(run: SetupRun, *, diffs: bool) -> list[AgentChanges]:
    plans = run.plan()
    for plan in plans:
        show(list(setup_summary.summary_lines(plan, diffs=diffs)))
    return plans


def require_terminal() -> None:
    if not has_terminal() or wants_json():
        hint = f"{ASK_THE_USER} --dry-run shows the changes."
        raise PersonRequired("There is no terminal to ask in, so nothing was changed.", hint=hint)


def apply(run: SetupRun, plans: list[AgentChanges], answer: str) -> list[AgentChanges]:
    """Make the changes that the answer allows, and show any note that the summary did not have."""
    results = []
    for plan in plans:
        consent: Consent | None = accept_all
        if answer == CHOOSE and plan.changes:
            consent = setup_questions.ask_about_agent(plan)
        if consent is None:
            results.append(AgentChanges(plan.name, plan.title, plan.changes))
            continue
        done = run.apply(plan, consent)
        show([f"{done.title}: {note}" for note in done.notes if note not in plan.notes])
        results.append(done)
    return results


def changed_agents(results: list[AgentChanges]) -> str:
    return join_names([agent.title for agent in results if any(change.applied for change in agent.changes)])


def unchanged_line(results: list[AgentChanges]) -> str:
    if any(agent.changes or agent.read_only for agent in results):
        return "Nothing was changed."
    return "Nothing to change."


def read_only_lines(results: list[AgentChanges], *, diffs: bool) -> list[str]:
    edits = [edit for agent in results for edit in agent.read_only.values()]
    return list(setup_summary.by_hand_lines(edits, diffs=diffs))


def fail_if_read_only(results: list[AgentChanges], done: CommandOutput, *, diffs: bool) -> None:
    """Once all else is done, show what is left to change in read-only files, and raise."""
    paths = [str(path) for agent in results for path in agent.read_only]
    if not paths:
        return
    show([*map(str, done.lines), *read_only_lines(results, diffs=diffs)])
    for remark in done.remarks:
        output.print_remark(remark)
    message = f"{paths[0]} is read-only."
    if paths[1:]:
        message = f"{paths[0]} and {pluralize(len(paths) - 1, 'other file')} are read-only."
    hint = "Make the changes that are shown yourself, or allow writing there and run this again."
    raise Unwritable(message, hint=hint, **output.struct_to_dict(done.shape))
