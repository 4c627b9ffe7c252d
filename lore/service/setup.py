"""Wiring lore into the coding agents, and taking it out again."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lore import config, files
from lore.agents import documents
from lore.agents.claude import Claude
from lore.agents.codex import Codex
from lore.agents.documents import Data
from lore.agents.wiring import Agent, Step
from lore.errors import LoreError, NoAgent, Stale
from lore.model import gate
from lore.model.gate import Act
from lore.service.context import Context

AGENTS: dict[str, type[Agent]] = {"claude": Claude, "codex": Codex}
_RECEIPT = "setup.json"


class Edit(NamedTuple):
    path: Path
    before: str | None
    after: str | None


class Offer(NamedTuple):
    agent: str
    title: str
    edits: list[Edit]
    note: str


def agents(ctx: Context, names: Sequence[str] = (), receipt: Data | None = None) -> list[Agent]:
    every = [kind(ctx.env, {} if receipt is None else receipt) for kind in AGENTS.values()]
    return [agent for agent in every if (agent.name in names if names else agent.is_present())]


def run(ctx: Context, names: Sequence[str], consent: Callable[[Offer], bool], *, install: bool, dry_run: bool) -> None:
    """Offer each change in turn. A dry run makes the same offers and writes nothing."""
    if not dry_run:
        # Any file that cannot be edited should stop the run before the first change.
        for agent in agents(ctx, names):
            for step in agent.setup() if install else agent.teardown():
                _edits(step, {})
    receipt = documents.load(ctx.root / _RECEIPT)
    found = agents(ctx, names, receipt)
    if install and not found:
        raise NoAgent("Found neither Claude Code nor Codex on this machine.")
    unwritten: dict[Path, str | None] = {}
    for title, step in _steps(ctx, found, install=install):
        before = dict(receipt)
        edits = _edits(step, unwritten)
        if not (edits or step.note) or not consent(Offer(title, step.title, edits, step.note)) or not edits:
            receipt.clear()
            receipt.update(before)
        elif dry_run:
            unwritten |= {edit.path: edit.after for edit in edits}
        else:
            _commit(ctx, edits, receipt)


def _steps(ctx: Context, found: list[Agent], *, install: bool) -> Iterator[tuple[str, Step]]:
    for agent in found:
        if install and isinstance(agent, Claude) and gate.allows(ctx.actor, Act.CONFIGURE):
            yield "lore", _carry_over(ctx, agent)
        for step in agent.setup() if install else agent.teardown():
            yield agent.title, step


def _carry_over(ctx: Context, claude: Claude) -> Step:
    """Codex and the terminal never see Claude's variables. The sync key is no setting, and stays where it is."""
    variables, carried = claude.saved_variables(), {}
    for name in config.SETTINGS:
        if config.variable(name) in variables and name not in ctx.settings.saved:
            with suppress(LoreError):
                carried[name] = config.parse(name, variables[config.variable(name)], name)
    path = ctx.settings.path
    return Step(
        "Carry over the LORE_* values in Claude's settings",
        {path: documents.editing(path, lambda data: data.update(carried))},
    )


def _edits(step: Step, unwritten: dict[Path, str | None]) -> list[Edit]:
    edits = []
    for path, rewrite in step.rewrites.items():
        before = unwritten[path] if path in unwritten else files.read_text(path)
        if (after := rewrite(before)) != before:
            edits.append(Edit(path, before, after))
    return edits


def _commit(ctx: Context, edits: list[Edit], receipt: Data) -> None:
    for path, before, _ in edits:
        if files.read_text(path) != before:
            raise Stale(f"{path} changed while the question was open, so it was left alone.", hint="Run this again.")
    created = {*receipt.get("created", []), *(str(edit.path) for edit in edits if edit.before is None)}
    receipt["created"] = sorted(created)
    # The receipt goes first, so that an interrupted setup can still be undone.
    files.write(ctx.root / _RECEIPT, [json.dumps(receipt, indent=2).encode()])
    for path, _, after in edits:
        if after is not None and not (str(path) in created and after.strip() in ("", "{}")):
            files.write(path, [after.encode()])
            continue
        files.remove(path)
        if after is None:
            with suppress(OSError):
                path.parent.rmdir()
                path.parent.parent.rmdir()
