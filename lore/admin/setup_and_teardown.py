"""Wiring lore into the coding agents, and taking it out again."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.admin import approve_variables as approving
from lore.agents.agent_setup import AgentSetup, SetupStep
from lore.agents.claude.setup import ClaudeSetup
from lore.agents.codex.setup import CodexSetup
from lore.agents.config_files import edit_config
from lore.agents.editors.setup import ClaudeDesktopSetup, CursorSetup, VSCodeSetup, WindsurfSetup
from lore.agents.gemini.setup import GeminiSetup
from lore.agents.opencode.setup import OpenCodeSetup
from lore.base import files, settings, wake_worker
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import Progress
from lore.errors import AgentFailed, LoreError, NoAgent, Stale
from lore.history.indexing import update_index

if TYPE_CHECKING:
    from lore.sync.detect_merge import ConfirmMerge

AGENTS: dict[str, type[AgentSetup]] = {
    each.name: each
    for each in (
        ClaudeSetup,
        CodexSetup,
        GeminiSetup,
        OpenCodeSetup,
        CursorSetup,
        VSCodeSetup,
        WindsurfSetup,
        ClaudeDesktopSetup,
    )
}
NONE_FOUND = "Found no agent or editor that lore can connect to."
_PRIME_SECONDS = 10
_WHOLE_SECONDS = 900


class FileEdit(NamedTuple):
    path: Path
    before: str | None
    after: str | None


class SetupOffer(NamedTuple):
    agent: str
    title: str
    edits: list[FileEdit]
    note: str


def agent_setups(ctx: Context, names: Sequence[str] = ()) -> list[AgentSetup]:
    return _agents(ctx.env, names)


def _agents(env: Mapping[str, str], names: Sequence[str]) -> list[AgentSetup]:
    every = [kind(env) for kind in AGENTS.values()]
    return [agent for agent in every if (agent.name in names if names else agent.is_present())]


def run(
    ctx: Context, names: Sequence[str], consent: Callable[[SetupOffer], bool], *, install: bool, dry_run: bool
) -> None:
    """Offer each change in turn. A dry run makes the same offers and writes nothing."""
    if not install and not dry_run:
        gate.require(ctx.actor, Action.CONFIGURE, "disconnect lore")
    env = ctx.inherited_env  # an agent that sets itself up knows best where its own files are
    if install and not _agents(env, names):
        raise NoAgent(NONE_FOUND)
    # Any file that cannot be edited should stop the run before the first change.
    for agent in _agents(env, names):
        for step in agent.setup() if install else agent.teardown():
            _edits(step, {})
    created: list[str] = []
    for agent in _agents(env, names):
        steps = _setup(ctx, agent, named=bool(names)) if install else _teardown(agent)
        _offer(agent, steps, consent, dry_run=dry_run)
        if not install and not dry_run and agent.installed_root() is None and agent.receipt.keys() <= {"created"}:
            files.remove(agent.receipt_file)
            created += agent.receipt.get("created", [])
    for path in sorted(created, reverse=True):
        with suppress(OSError):  # only a folder goes, and only an empty one
            Path(path).rmdir()


def approve_variables(ctx: Context, confirm: "ConfirmMerge") -> list[str]:
    """Let the connected agents' hooks and the worker use this environment. Returns remarks for the person."""
    if not any(agent.is_connected() for agent in agent_setups(ctx)):
        return []
    # A machine that has remotes of its own is no fresh container.
    replaces_remotes = "sync_url" in ctx.settings.saved and ctx.settings.source("sync_url") == "environment"
    if replaces_remotes:
        return approving.approve_variables(ctx, for_sync=False)
    return approving.approve_unless_merging(ctx, confirm)


def index_history(ctx: Context, progress: Progress, *, whole: bool) -> update_index.IndexReport:
    """Index the history that is on disk, once an agent is connected. Unless `whole`, the worker finishes a long one."""
    if not any(agent.is_connected() for agent in agent_setups(ctx)):
        return update_index.IndexReport()
    ctx.reload_settings()
    report = update_index.run_for(ctx, _WHOLE_SECONDS if whole else _PRIME_SECONDS, progress)
    if not report.complete:
        wake_worker.wake(str(ctx.root), ctx.env)
    return report


def _setup(ctx: Context, agent: AgentSetup, *, named: bool) -> Iterator[SetupStep]:
    if not named and (store := agent.installed_root()) not in (None, agent.root):
        yield SetupStep.remark(
            f"It uses the store {store}, and is left so. `lore setup {agent.name}` switches it to {ctx.root}."
        )
        return
    if isinstance(agent, ClaudeSetup) and gate.allows(ctx.actor, Action.CONFIGURE):
        yield _carry_over(ctx, agent)
    yield from agent.setup()
    if agent.is_connected():
        with suppress(AgentFailed):  # the step that asks for trust has said so
            yield SetupStep.remark(agent.obstacle(ctx.cwd))


def _teardown(agent: AgentSetup) -> Iterator[SetupStep]:
    yield from agent.teardown()
    if plugin := agent.plugin():
        command = f"{agent.name} plugin remove lore@{plugin.parents[1].name}"
        yield SetupStep.remark(f"The lore plugin is still on, and still gives it memory. To end that, run `{command}`.")


def _carry_over(ctx: Context, claude: ClaudeSetup) -> SetupStep:
    """Codex and the terminal never see Claude's variables. The sync key is no setting, and stays where it is."""
    variables, carried = claude.variables(), {}
    # LORE's own hub speaks another protocol, so its address is of no use.
    left_out = {"sync_url", *ctx.settings.saved}
    if not gate.allows(ctx.actor, Action.LOOSEN):
        left_out.add("write_gate")
    for name in settings.SETTINGS:
        if settings.variable_name(name) in variables and name not in left_out:
            with suppress(LoreError):
                carried[name] = settings.parse(name, variables[settings.variable_name(name)], name)
    edit = edit_config.make_rewrite(ctx.settings.path, lambda data: data.update(carried))
    return SetupStep("Carry its LORE_* values over into lore's own settings", {ctx.settings.path: edit})


def _offer(
    agent: AgentSetup, steps: Iterator[SetupStep], consent: Callable[[SetupOffer], bool], *, dry_run: bool
) -> None:
    unwritten: dict[Path, str | None] = {}
    for step in steps:
        receipt = dict(agent.receipt)
        edits = _edits(step, unwritten)
        if not edits:
            if step.note:
                consent(SetupOffer(agent.title, step.title, [], step.note))
        elif not consent(SetupOffer(agent.title, step.title, edits, step.note)):
            agent.receipt = receipt
            if step.essential:
                return
        elif dry_run:
            unwritten |= {edit.path: edit.after for edit in edits}
        else:
            _commit(agent, edits)


def _edits(step: SetupStep, unwritten: dict[Path, str | None]) -> list[FileEdit]:
    edits = []
    for path, rewrite in step.rewrites.items():
        before = unwritten[path] if path in unwritten else files.read_text(path)
        if (after := rewrite(before)) != before:
            edits.append(FileEdit(path, before, after))
    return edits


def _commit(agent: AgentSetup, edits: list[FileEdit]) -> None:
    for path, before, _ in edits:
        if files.read_text(path) != before:
            raise Stale(f"{path} changed while the question was open, so it was left alone.", hint="Run this again.")
    created = {*agent.receipt.get("created", []), *(str(edit.path) for edit in edits if edit.before is None)}
    created |= {str(folder) for folder in (agent.home, *agent.home.parents) if not folder.exists()}
    agent.receipt["created"] = sorted(created)
    # The receipt goes first, so that an interrupted setup can still be undone.
    files.write(agent.receipt_file, [json.dumps(agent.receipt, indent=2).encode()])
    for path, _, after in edits:
        if after is None:
            files.remove(path)
            with suppress(OSError):
                path.parent.rmdir()
                path.parent.parent.rmdir()
        elif str(path) in created and after.strip() in ("", "{}") and not path.is_symlink():
            files.remove(path)
        else:
            files.write(path, [after.encode()])
