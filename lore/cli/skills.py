"""lore skills"""

import signal
import sys
from pathlib import Path
from typing import Literal

import click
from msgspec import to_builtins

from lore.base import files
from lore.base.text import short
from lore.cli import output
from lore.cli.memory import reasoning, written
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.model.skill_file import MAX_FILE_BYTES
from lore.experiments import evaluate, render_experiment
from lore.learning.skills import report_outcome
from lore.review import render_queue
from lore.skills import edit_skills, render_diff, render_skills, skill_shapes

_NO_SKILLS = "No skill is in force. The reviewer proposes them, and `lore skills propose FILE` stages your own."
_version_option = click.option(
    "--version", "version", metavar="ID", help="An earlier text; `lore skills show` lists them."
)


@click.group(cls=Group)
def skills() -> None:
    """Show and change the skills that both agents get."""


@skills.command("list")
@click.option("--all", "everything", is_flag=True, help="Retired ones too.")
@answering
def list_skills(ctx: Context, everything: bool) -> Answer:
    """List the skills, each with its record."""
    all_skills = edit_skills.every(ctx)
    shown = [skill for skill in all_skills if everything or not skill.retired]
    lines = [line for skill in shown for line in render_skills.skill_lines(skill)]
    if not shown:
        lines.append(_NO_SKILLS)
    if len(all_skills) > len(shown):
        lines.append(f"Retired: {len(all_skills) - len(shown):,}. --all lists them.")
    return Answer({"skills": [skill_shapes.skill_json(skill) for skill in shown]}, lines)


@skills.command()
@click.argument("name")
@_version_option
@answering
def show(ctx: Context, name: str, version: str | None) -> Answer:
    """Show a skill's text, files, versions and uses."""
    skill = edit_skills.named(ctx, name, version)
    return Answer(skill_shapes.skill_detail_json(skill), list(render_skills.detail_lines(skill)))


@skills.command()
@click.argument("file")
@click.option("--scope", type=click.Choice(["user", "project"], case_sensitive=False), help="Whose a new one is.")
@reasoning
@answering
def propose(ctx: Context, file: str, scope: str | None, why: str, evidence: str) -> Answer:
    """Stage a skill that was written by hand.

    FILE is a SKILL.md, its folder, or - for stdin. If a skill has that name, this proposes an update.
    """
    source = _read_stdin() if file == "-" else ctx.cwd / file
    result = edit_skills.propose(ctx, source, scope, why, evidence)
    proposed = written(result)
    if result.status != "staged":
        return proposed
    return proposed._replace(lines=[*render_diff.diff(result.was, result.value), *proposed.lines])


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    return files.decoded(data, "stdin", MAX_FILE_BYTES)


@skills.command()
@click.argument("name")
@click.argument("verdict", type=click.Choice(["success", "failure"], case_sensitive=False))
@click.option("--note", default="", help="What happened.")
@answering
def outcome(ctx: Context, name: str, verdict: Literal["success", "failure"], note: str) -> Answer:
    """Record that a skill worked or failed.

    An agent's own report is kept, but does not count.
    """
    use, staged = report_outcome.report(ctx, name, verdict, note)
    line = f"Recorded a {verdict} of {use.skill}"
    if use.commit:
        line += f" at {short(use.commit)}"
    line += "."
    if not use.counts:
        line += " An agent's own report does not count."
    return Answer(skill_shapes.use_json(use), [line, *staged]).with_keys(skill=use.skill)


@skills.command()
@click.argument("name")
@reasoning
@answering
def retire(ctx: Context, name: str, why: str, evidence: str) -> Answer:
    """Take a skill from the agents, and keep its text and record."""
    return written(*edit_skills.retire(ctx, name, why, evidence))


@skills.command()
@click.argument("name")
@_version_option
@answering
def restore(ctx: Context, name: str, version: str | None) -> Answer:
    """Bring back a retired skill, or an earlier text."""
    return written(*edit_skills.restore(ctx, name, version))


@skills.command()
@click.option("--overwrite", metavar="NAME", help="Replace this skill's file although it is damaged.")
@answering
def install(ctx: Context, overwrite: str | None) -> Answer:
    """Write the skills' files again from the log."""
    shapes = []
    lines = []
    failed = False
    for name, copies in edit_skills.install(ctx, overwrite).items():
        for placed in copies:
            if placed.copy.state == "absent":
                continue
            shapes.append({"name": name, **to_builtins(skill_shapes.skill_file_json(placed))})
            lines.append(f"{name}: {placed.trouble or placed.copy.file}")
            if placed.copy.state == "broken":
                failed = True
    return Answer({"files": shapes}, lines or [_NO_SKILLS], failed=failed)


@skills.command("evaluate")
@click.argument("proposal", metavar="ID")
@click.option("--suite", default=".", metavar="FOLDER", help="The folder with the suite.toml; by default this one.")
@click.option("--runner", metavar="COMMAND", help="claude, codex or a shell command, in place of the suite's.")
@click.option("--yes", is_flag=True, help="Start without asking. It still needs your terminal.")
@answering
def evaluate_skill(ctx: Context, proposal: str, suite: str, runner: str | None, yes: bool) -> Answer:
    """Try a pending skill and the current one on a suite.

    ID is the proposal's, or the skill's name. The run is not sandboxed. Its report is attached to the proposal, as
    advice.
    """
    experiment = evaluate.plan(ctx, proposal, ctx.cwd / Path(suite), runner)
    if not yes:
        description = [*render_queue.card(experiment.waiting), "", *render_experiment.experiment_lines(experiment)]
        for line in description:
            output.remark(line)
        click.confirm("Run it?", abort=True, err=True)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # so that the case's processes are ended then too
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.default_int_handler)
    report = evaluate.run(ctx, experiment, output.remark)
    proposal_id = short(experiment.waiting.entry.id)
    lines = [
        *render_diff.report_lines(report),
        f"It is attached to {proposal_id}, which still waits for `lore approve {proposal_id}`.",
    ]
    return Answer(skill_shapes.report_json(report), lines).with_keys(id=proposal_id)
