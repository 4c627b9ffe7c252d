"""lore teardown"""

import click

from lore.admin.setup_and_teardown import SetupRun
from lore.cli import setup_flow, setup_questions, setup_summary
from lore.cli.options import prints_output
from lore.cli.run_command import CommandOutput
from lore.cli.setup_questions import NO, YES
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action


@click.command()
@setup_flow.options
@prints_output
def teardown(ctx: Context, agents: tuple[str, ...], yes: bool, diff: bool, dry_run: bool) -> CommandOutput:
    """Disconnect lore from your agents. Your memory stays.

    It undoes `lore setup`: it shows a summary for each agent, asks once, and puts their settings back as they were.
    Name an AGENT to disconnect only that one. To remove the program too, use `./task uninstall` in lore's checkout.

    \b
    Examples:
      lore teardown
      lore teardown codex --yes
    """
    if not dry_run:
        gate.require(ctx.actor, Action.CONFIGURE, "disconnect lore")
    run = SetupRun(ctx, agents, install=False)
    plans = setup_flow.show_plans(run, diffs=diff or dry_run)
    if dry_run:
        lines = [*setup_flow.read_only_lines(plans, diffs=True), setup_flow.unchanged_line(plans)]
        return CommandOutput(setup_summary.changes_json(plans), lines)
    answer = YES
    if not yes and any(plan.changes for plan in plans):
        setup_flow.require_terminal()
        answer = setup_questions.ask_once(ctx, plans, install=False)
    if answer == NO:
        return CommandOutput(setup_summary.changes_json(plans), [setup_flow.unchanged_line(plans)])
    results = setup_flow.apply(run, plans, answer)
    run.remove_empty_folders()
    changed = setup_flow.changed_agents(results)
    closing = setup_flow.unchanged_line(results)
    if changed:
        closing = f"Undid the setup of {changed}. Your memory and learned skills are kept."
    done = CommandOutput(setup_summary.changes_json(results), [closing])
    setup_flow.fail_if_read_only(results, done, diffs=diff)
    if changed:
        return done._replace(lines=[closing, f"Next: restart {changed}."])
    return done
