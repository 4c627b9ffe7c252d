"""lore skills"""

import signal
import sys
from pathlib import Path
from typing import Literal

import click

from lore.base import files
from lore.base.text import short
from lore.cli import output
from lore.cli.memory import reasoning, written
from lore.cli.options import Group, answering
from lore.cli.respond import Answer
from lore.core.context import Context
from lore.core.model.skill_file import MAX_FILE_BYTES
from lore.experiments import evaluate as experiments
from lore.experiments import render_experiment
from lore.learning.skills import report_outcome
from lore.review import render_queue
from lore.skills import edit_skills, render_diff, render_skills

_NONE = "No skill is in force. The reviewer proposes them, and `lore skills propose FILE` stages your own."
_version = click.option("--version", "version", metavar="ID", help="An earlier text; `lore skills show` lists them.")


@click.group(cls=Group)
def skills() -> None:
    """Show and change the skills that both agents get."""


@skills.command("list")
@click.option("--all", "everything", is_flag=True, help="Retired ones too.")
@answering
def list_(ctx: Context, everything: bool) -> Answer:
    """List the skills, each with its record."""
    every = edit_skills.every(ctx)
    shown = [each for each in every if everything or not each.retired]
    lines = [line for each in shown for line in render_skills.skill_lines(each)] or [_NONE]
    lines += [f"Retired: {len(every) - len(shown):,}. --all lists them."] if len(every) > len(shown) else []
    return Answer({"skills": list(map(render_skills.skill_json, shown))}, lines)


@skills.command()
@click.argument("name")
@_version
@answering
def show(ctx: Context, name: str, version: str | None) -> Answer:
    """Show a skill's text, files, versions and uses."""
    skill = edit_skills.named(ctx, name, version)
    return Answer(render_skills.detail_json(skill), list(render_skills.detail_lines(skill)))


@skills.command()
@click.argument("file")
@click.option("--scope", type=click.Choice(["user", "project"], case_sensitive=False), help="Whose a new one is.")
@reasoning
@answering
def propose(ctx: Context, file: str, scope: str | None, why: str, evidence: str) -> Answer:
    """Stage a skill that was written by hand.

    FILE is a SKILL.md, its folder, or - for stdin. If a skill has that name, this proposes an update.
    """
    piped = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if file == "-" and sys.stdin else b""
    source = files.decoded(piped, "stdin", MAX_FILE_BYTES) if file == "-" else ctx.cwd / file
    result = edit_skills.propose(ctx, source, scope, why, evidence)
    answer, shown = written(result), render_diff.diff(result.was, result.value) if result.status == "staged" else []
    return answer._replace(lines=[*shown, *answer.lines])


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
    counts = "" if use.counts else " An agent's own report does not count."
    line = f"Recorded a {verdict} of {use.skill}{f' at {short(use.commit)}' if use.commit else ''}.{counts}"
    return Answer(render_skills.use_json(use) | {"skill": use.skill}, [line, *staged])


@skills.command()
@click.argument("name")
@reasoning
@answering
def retire(ctx: Context, name: str, why: str, evidence: str) -> Answer:
    """Take a skill from the agents, and keep its text and record."""
    return written(*edit_skills.retire(ctx, name, why, evidence))


@skills.command()
@click.argument("name")
@_version
@answering
def restore(ctx: Context, name: str, version: str | None) -> Answer:
    """Bring back a retired skill, or an earlier text."""
    return written(*edit_skills.restore(ctx, name, version))


@skills.command()
@click.option("--overwrite", metavar="NAME", help="Replace this skill's file although it is damaged.")
@answering
def install(ctx: Context, overwrite: str | None) -> Answer:
    """Write the skills' files again from the log."""
    found = edit_skills.install(ctx, overwrite)
    placed = [(name, each) for name, copies in found.items() for each in copies if each.copy.state != "absent"]
    lines = [f"{name}: {each.trouble or each.copy.file}" for name, each in placed]
    shape = {"files": [{"name": name} | render_skills.placed_json(each) for name, each in placed]}
    return Answer(shape, lines or [_NONE], failed=any(each.copy.state == "broken" for _, each in placed))


@skills.command()
@click.argument("proposal", metavar="ID")
@click.option("--suite", default=".", metavar="FOLDER", help="The folder with the suite.toml; by default this one.")
@click.option("--runner", metavar="COMMAND", help="claude, codex or a shell command, in place of the suite's.")
@click.option("--yes", is_flag=True, help="Start without asking. It still needs your terminal.")
@answering
def evaluate(ctx: Context, proposal: str, suite: str, runner: str | None, yes: bool) -> Answer:
    """Try a pending skill and the current one on a suite.

    ID is the proposal's, or the skill's name. The run is not sandboxed. Its report is attached to the proposal, as
    advice.
    """
    experiment = experiments.plan(ctx, proposal, ctx.cwd / Path(suite), runner)
    if not yes:
        for line in (*render_queue.card(experiment.waiting), "", *render_experiment.experiment_lines(experiment)):
            output.remark(line)
        click.confirm("Run it?", abort=True, err=True)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # so that the case's processes are ended then too
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.default_int_handler)
    report = experiments.run(ctx, experiment, output.remark)
    name = short(experiment.waiting.entry.id)
    lines = [
        *render_diff.report_lines(report),
        f"It is attached to {name}, which still waits for `lore approve {name}`.",
    ]
    return Answer(render_diff.report_json(report) | {"id": name}, lines)
