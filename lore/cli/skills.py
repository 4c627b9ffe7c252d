"""lore skills"""

import signal
import sys
from typing import Literal

import click
from msgspec import to_builtins

from lore.base import files
from lore.base.text import short_id
from lore.cli import output
from lore.cli.fact_options import reason_options
from lore.cli.fact_output import write_output
from lore.cli.options import DefaultGroup, prints_output
from lore.cli.run_command import CommandOutput
from lore.core.context import Context
from lore.core.model.skill_file import MAX_FILE_BYTES
from lore.experiments import evaluate_skill, render_experiment
from lore.learning.skills import report_outcome
from lore.review import render_queue
from lore.skills import edit_skills, render_diff, render_skills, skill_shapes

_NO_SKILLS = "No skill is in force. The reviewer proposes them, and `lore skills propose FILE` stages your own."
_version_option = click.option(
    "--version", "version", metavar="ID", help="An earlier text; `lore skills show` lists them."
)


@click.group(cls=DefaultGroup)
def skills() -> None:
    """Show and change the step-by-step recipes that agents get.

    A skill is a procedure that an agent loads when a task calls for it. For a short statement that agents must always
    know, use `lore memory`.
    """


@skills.command("list")
@click.option("--all", "everything", is_flag=True, help="Retired ones too.")
@prints_output
def list_skills(ctx: Context, everything: bool) -> CommandOutput:
    """List the skills, each with how often it worked.

    To read one, use `lore skills show`. Proposed skills are in `lore pending`.
    """
    all_skills = edit_skills.list_all(ctx)
    shown = [skill for skill in all_skills if everything or not skill.retired]
    lines = [line for skill in shown for line in render_skills.skill_lines(skill)]
    if not shown:
        lines.append(_NO_SKILLS)
    if len(all_skills) > len(shown):
        lines.append(f"Retired: {len(all_skills) - len(shown):,}. --all lists them.")
    return CommandOutput({"skills": [skill_shapes.skill_json(skill) for skill in shown]}, lines)


@skills.command()
@click.argument("name")
@_version_option
@prints_output
def show(ctx: Context, name: str, version: str | None) -> CommandOutput:
    """Show a skill's text, files, versions and uses.

    Use it to read a skill, or to find an earlier version for `lore skills restore`.
    """
    skill = edit_skills.find(ctx, name, version)
    return CommandOutput(skill_shapes.skill_detail_json(skill), list(render_skills.detail_lines(skill)))


@skills.command()
@click.argument("file")
@click.option("--scope", type=click.Choice(["user", "project"], case_sensitive=False), help="Whose a new one is.")
@reason_options
@prints_output
def propose(ctx: Context, file: str, scope: str | None, why: str, evidence: str) -> CommandOutput:
    """Propose a skill that was written by hand.

    FILE is a SKILL.md, its folder, or - for stdin. If a skill has that name, this proposes an update. Agents get the
    skill after `lore approve`.
    """
    source = _read_stdin() if file == "-" else ctx.cwd / file
    result = edit_skills.propose(ctx, source, scope, why, evidence)
    proposed = write_output(result)
    if result.status != "staged":
        return proposed
    return proposed._replace(lines=[*render_diff.diff_lines(result.was, result.value), *proposed.lines])


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    return files.decode_text(data, "stdin", MAX_FILE_BYTES, legacy=True)


@skills.command()
@click.argument("name")
@click.argument("verdict", type=click.Choice(["success", "failure"], case_sensitive=False))
@click.option("--note", default="", help="What happened.")
@prints_output
def outcome(ctx: Context, name: str, verdict: Literal["success", "failure"], note: str) -> CommandOutput:
    """Record that a skill worked or failed.

    Use it after a skill was followed. An agent's own report is kept, but does not count. For a belief, use
    `lore outcome`.
    """
    use, staged = report_outcome.report(ctx, name, verdict, note)
    line = f"Recorded a {verdict} of {use.skill}"
    if use.commit:
        line += f" at {short_id(use.commit)}"
    line += "."
    if not use.is_evidence:
        line += " An agent's own report does not count."
    return CommandOutput(skill_shapes.use_json(use), [line, *staged]).with_keys(skill=use.skill)


@skills.command()
@click.argument("name")
@reason_options
@prints_output
def retire(ctx: Context, name: str, why: str, evidence: str) -> CommandOutput:
    """Take a skill from the agents, and keep its text and record.

    Use it for a skill that no longer helps. `lore skills restore` brings it back.
    """
    return write_output(*edit_skills.retire(ctx, name, why, evidence))


@skills.command()
@click.argument("name")
@_version_option
@prints_output
def restore(ctx: Context, name: str, version: str | None) -> CommandOutput:
    """Bring back a retired skill, or an earlier text.

    Use it to undo `lore skills retire`, or an update. If only the skill's file is missing, use `lore skills install`.
    """
    return write_output(*edit_skills.restore(ctx, name, version))


@skills.command()
@click.option("--overwrite", metavar="NAME", help="Replace this skill's file although it is damaged.")
@prints_output
def install(ctx: Context, overwrite: str | None) -> CommandOutput:
    """Write the approved skills' files again.

    lore does this by itself, so use it only when a file is missing or damaged. To add a new skill, use
    `lore skills propose`.
    """
    shapes = []
    lines = []
    failed = False
    for name, installations in edit_skills.install(ctx, overwrite).items():
        for installation in installations:
            if installation.copy.state == "absent":
                continue
            shapes.append({"name": name, **to_builtins(skill_shapes.skill_file_json(installation))})
            lines.append(f"{name}: {installation.problem or installation.copy.file}")
            if installation.copy.state == "broken":
                failed = True
    return CommandOutput({"files": shapes}, lines or [_NO_SKILLS], failed=failed)


@skills.command()
@click.argument("proposal", metavar="ID")
@click.option("--suite", default=".", metavar="FOLDER", help="The folder with the suite.toml; by default this one.")
@click.option("--runner", metavar="COMMAND", help="claude, codex or a shell command, in place of the suite's.")
@click.option("--yes", is_flag=True, help="Start without asking. It still needs your terminal.")
@prints_output
def evaluate(ctx: Context, proposal: str, suite: str, runner: str | None, yes: bool) -> CommandOutput:
    """Compare a proposed skill with the current one on test cases.

    Use it before you approve a change to a skill. `lore trace suite` starts a suite of cases.

    ID is the proposal's, or the skill's name. The run is not sandboxed. Its report is attached to the proposal, as
    advice.
    """
    experiment = evaluate_skill.plan(ctx, proposal, ctx.cwd / suite, runner)
    if not yes:
        description = [
            *render_queue.bare_card_lines(experiment.proposal),
            "",
            *render_experiment.experiment_lines(experiment),
        ]
        for line in description:
            output.print_remark(line)
        click.confirm("Run it?", abort=True, err=True)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # so that the case's processes are ended then too
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.default_int_handler)
    report = evaluate_skill.run(ctx, experiment, output.print_remark)
    proposal_id = short_id(experiment.proposal.entry.id)
    lines = [
        *render_diff.report_lines(report),
        f"It is attached to {proposal_id}, which still waits for `lore approve {proposal_id}`.",
    ]
    return CommandOutput(skill_shapes.report_json(report), lines).with_keys(id=proposal_id)
