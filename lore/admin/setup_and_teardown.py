"""Running `lore setup` and `lore teardown`: planning each agent's changes, and making those that are accepted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.admin import setup_edits
from lore.admin.approve_variables import approve_unless_merging, approve_without_sync
from lore.admin.setup_edits import FileEdit
from lore.agents import registry
from lore.agents.agent_setup import AgentSetup, SetupStep
from lore.agents.config_files import edit_config
from lore.base import files, settings, wake_worker
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import Progress
from lore.errors import AgentFailed, BadFile, LoreError, NoAgent
from lore.history.indexing import index_news, update_index

if TYPE_CHECKING:
    from lore.sync.detect_merge import ConfirmMerge

AGENTS = [agent.name for agent in registry.with_setup()]
NONE_FOUND = "Found no agent or editor that lore can connect to."
# How long setup spends on indexing.
_QUICK_INDEX_SECONDS = 10
_WHOLE_INDEX_SECONDS = 900


class SetupChange(NamedTuple):
    """A step that edits files, as the person sees it."""

    title: str
    edits: list[FileEdit]
    applied: bool = False


@dataclass
class AgentChanges:
    """What setup or teardown would do for one agent, or has done."""

    name: str
    title: str
    changes: list[SetupChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    read_only: dict[Path, FileEdit] = field(default_factory=dict)  # all that the person has to change in each file
    error: BadFile | None = None  # why the agent is left as it is

    def leave_to_person(self, edit: FileEdit) -> None:
        """Add an edit of a read-only file to the earlier ones of that file."""
        first = self.read_only.get(edit.path, edit)
        self.read_only[edit.path] = first._replace(after=edit.after)


Consent = Callable[[SetupChange], bool]  # returns whether the person accepts a change


def accept_all(change: SetupChange) -> bool:
    return True


def agent_setups(ctx: Context, names: Sequence[str] = ()) -> list[AgentSetup]:
    """Return the setups of the agents that are named, or else of those that are on this machine."""
    return _setups_in(ctx.env, names)


def _setups_in(env: Mapping[str, str], names: Sequence[str]) -> list[AgentSetup]:
    setups = [agent.setup(env) for agent in registry.with_setup()]
    if names:
        return [setup for setup in setups if setup.name in names]
    return [setup for setup in setups if setup.is_present()]


class SetupRun:
    """One run of setup, or without `install` of teardown, for the agents that are named or else all that are found."""

    def __init__(self, ctx: Context, names: Sequence[str], *, install: bool) -> None:
        self.ctx = ctx
        self.names = names
        self.install = install
        self._env = ctx.inherited_env  # an agent that sets itself up knows best where its own files are
        self._created_by_setup: list[str] = []

    def plan(self) -> list[AgentChanges]:
        """Return what would change, and write nothing. If no agent's files can be edited, raise the first error."""
        setups = _setups_in(self._env, self.names)
        if self.install and not setups:
            raise NoAgent(NONE_FOUND)
        plans = [self._plan_agent(setup) for setup in setups]
        errors = [plan.error for plan in plans if plan.error]
        if errors and len(errors) == len(plans):
            raise errors[0]
        return plans

    def apply(self, plan: AgentChanges, consent: Consent) -> AgentChanges:
        """Make an agent's changes, and return what was done.

        They are worked out anew: an agent rewrites its own files at any time, and a step may need the one before it.
        """
        if plan.error or (self.install and not plan.changes):
            return plan
        (setup,) = _setups_in(self._env, [plan.name])
        done = self._take_steps(setup, consent)
        if not self.install:
            self._remove_spent_receipt(setup)
        return done

    def remove_empty_folders(self) -> None:
        """Remove the folders that setup made, where teardown has emptied them. Agents may share one."""
        for path in sorted(self._created_by_setup, reverse=True):
            with suppress(OSError):  # only a folder goes, and only an empty one
                Path(path).rmdir()

    def _plan_agent(self, setup: AgentSetup) -> AgentChanges:
        try:
            edit_config.load(setup.receipt_file)
            return self._take_steps(setup, None)
        except BadFile as bad_file:
            error = bad_file
        except OSError as os_error:
            message = f"{os_error.filename} cannot be read: {os_error.strerror}."
            error = BadFile(message, hint="Mend that, then try again.")
        return AgentChanges(setup.name, setup.title, notes=[f"{setup.title} was left as it is. {error}"], error=error)

    def _take_steps(self, setup: AgentSetup, consent: Consent | None) -> AgentChanges:
        """Go through an agent's steps, and write those that get consent. With no `consent`, only plan them."""
        agent = AgentChanges(setup.name, setup.title)
        if self.install and not self.names and setup.installed_root() not in (None, setup.root):
            how = f"`lore setup {setup.name}` switches it to {self.ctx.root}."
            agent.notes.append(f"It uses the store {setup.installed_root()}, and is left so. {how}")
            return agent
        unwritten: dict[Path, str | None] = {}
        for step in _setup_steps(self.ctx, setup) if self.install else _teardown_steps(setup):
            was_declined = _take_step(setup, step, agent, unwritten, consent)
            if was_declined and step.essential:
                return agent
        changes_await = consent is None and agent.changes  # they may remove the obstacle
        if self.install and not changes_await:
            agent.notes += _obstacles(setup, self.ctx.cwd)
        return agent

    def _remove_spent_receipt(self, setup: AgentSetup) -> None:
        if setup.installed_root() or setup.has_settings_to_restore() or setup_edits.is_read_only(setup.receipt_file):
            return
        files.remove(setup.receipt_file)
        self._created_by_setup += setup.receipt.get("created", [])


def _take_step(
    setup: AgentSetup, step: SetupStep, agent: AgentChanges, unwritten: dict[Path, str | None], consent: Consent | None
) -> bool:
    """Plan or write one step, and add it to `agent`. Return whether the person declined it."""
    receipt_before = deepcopy(setup.receipt)
    edits = setup_edits.plan(step, unwritten)
    if step.note:
        agent.notes.append(step.note)
    refused = [edit for edit in edits if edit.path in agent.read_only or setup_edits.is_read_only(edit.path)]
    change = SetupChange(step.title, [edit for edit in edits if edit not in refused])
    if change.edits and consent:
        if not consent(change):
            setup.receipt = receipt_before
            agent.changes.append(change)
            return True
        refused += setup_edits.write(setup, change.edits)
        change = SetupChange(step.title, [edit for edit in edits if edit not in refused], applied=True)
    if change.edits:
        agent.changes.append(change)
    if refused:
        setup.receipt = receipt_before | setup.receipt  # a later teardown still needs what this one could not restore
    for edit in refused:
        agent.leave_to_person(edit)
    for edit in refused if consent else edits:
        unwritten[edit.path] = edit.after
    return False


def _obstacles(setup: AgentSetup, cwd: Path) -> list[str]:
    """Return why a connected agent would still get no memory, if it would not."""
    with suppress(AgentFailed):  # the step that asks for trust has said so
        obstacle = setup.is_connected() and setup.find_obstacle(cwd)
        if obstacle:
            return [obstacle]
    return []


def approve_variables(ctx: Context, confirm: "ConfirmMerge") -> list[str]:
    """Let the connected agents' hooks and the worker use this environment. Return remarks for the person."""
    if not is_any_connected(ctx):
        return []
    # A machine that has remotes of its own is no fresh container.
    replaces_remotes = "sync_url" in ctx.settings.saved and ctx.settings.source("sync_url") == "environment"
    if replaces_remotes:
        return approve_without_sync(ctx)
    return approve_unless_merging(ctx, confirm)


def index_history(ctx: Context, progress: Progress, *, whole: bool) -> index_news.IndexReport:
    """Index the history that is on disk, once an agent is connected. Unless `whole`, the worker finishes a long one."""
    if not is_any_connected(ctx):
        return index_news.IndexReport()
    ctx.reload_settings()
    seconds = _WHOLE_INDEX_SECONDS if whole else _QUICK_INDEX_SECONDS
    report = update_index.run_for(ctx, seconds, progress)
    if not report.complete:
        wake_worker.wake(str(ctx.root), ctx.env)
    return report


def is_any_connected(ctx: Context) -> bool:
    for setup in agent_setups(ctx):
        with suppress(BadFile, OSError):  # setup and doctor name such a file
            if setup.is_connected():
                return True
    return False


def _setup_steps(ctx: Context, setup: AgentSetup) -> Iterator[SetupStep]:
    if setup.has_hook_variables and gate.allows(ctx.actor, Action.CONFIGURE):
        yield _carry_over_step(ctx, setup)
    yield from setup.setup()


def _teardown_steps(setup: AgentSetup) -> Iterator[SetupStep]:
    yield from setup.teardown()
    plugin = setup.plugin()
    if plugin:
        marketplace = plugin.parents[1].name
        how = f"To end that, run `{setup.name} plugin remove lore@{marketplace}`."
        yield SetupStep.remark(f"The lore plugin is still on, and still gives it memory. {how}")


def _carry_over_step(ctx: Context, setup: AgentSetup) -> SetupStep:
    """Return the step that saves an agent's LORE_* variables as settings, since no other program sees them.

    The sync key is no setting, and stays where it is.
    """
    variables = setup.hook_variables()
    # LORE's own hub speaks another protocol, so its address is of no use.
    left_out = {"sync_url", *ctx.settings.saved}
    if not gate.allows(ctx.actor, Action.LOOSEN):
        left_out.add("write_gate")
    values = {}
    for name in settings.SETTINGS:
        variable = settings.variable_name(name)
        if variable in variables and name not in left_out:
            with suppress(LoreError):
                values[name] = settings.parse(name, variables[variable], name)
    rewrite = edit_config.make_rewrite(ctx.settings.path, lambda data: data.update(values))
    return SetupStep("Carry its LORE_* values over into lore's own settings", {ctx.settings.path: rewrite})
