"""Running `lore setup` and `lore teardown`: offering each agent's steps in turn, and writing the accepted ones."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.admin.approve_variables import approve_unless_merging, approve_without_sync
from lore.agents import registry
from lore.agents.agent_setup import AgentSetup, SetupStep
from lore.agents.config_files import edit_config
from lore.base import files, settings, wake_worker
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.conversations import Progress
from lore.errors import AgentFailed, BadFile, LoreError, NoAgent, Stale
from lore.history.indexing import update_index

if TYPE_CHECKING:
    from lore.sync.detect_merge import ConfirmMerge

AGENTS = [agent.name for agent in registry.with_setup()]
NONE_FOUND = "Found no agent or editor that lore can connect to."
# How long setup spends on indexing.
_QUICK_INDEX_SECONDS = 10
_WHOLE_INDEX_SECONDS = 900


class FileEdit(NamedTuple):
    """A file's text before and after a step. None is no file."""

    path: Path
    before: str | None
    after: str | None


class SetupOffer(NamedTuple):
    """A step as the person sees it. One without edits is only a remark."""

    agent: str  # its title
    title: str
    edits: list[FileEdit]
    note: str


Consent = Callable[[SetupOffer], bool]  # shows an offer, and returns whether the person accepts it


def agent_setups(ctx: Context, names: Sequence[str] = ()) -> list[AgentSetup]:
    """Return the setups of the agents that are named, or else of those that are on this machine."""
    return _setups_in(ctx.env, names)


def _setups_in(env: Mapping[str, str], names: Sequence[str]) -> list[AgentSetup]:
    setups = [agent.setup(env) for agent in registry.with_setup()]
    if names:
        return [setup for setup in setups if setup.name in names]
    return [setup for setup in setups if setup.is_present()]


def run(ctx: Context, names: Sequence[str], consent: Consent, *, install: bool, dry_run: bool) -> None:
    """Offer each change of setup or of teardown in turn. A dry run makes the same offers and writes nothing."""
    if install:
        _run_setup(ctx, names, consent, dry_run=dry_run)
    else:
        _run_teardown(ctx, names, consent, dry_run=dry_run)


def _run_setup(ctx: Context, names: Sequence[str], consent: Consent, *, dry_run: bool) -> None:
    env = ctx.inherited_env  # an agent that sets itself up knows best where its own files are
    if not _setups_in(env, names):
        raise NoAgent(NONE_FOUND)
    for setup in _editable_setups(env, names, consent, install=True):
        steps = _setup_steps(ctx, setup, is_named=bool(names))
        _offer_steps(setup, steps, consent, dry_run=dry_run)


def _run_teardown(ctx: Context, names: Sequence[str], consent: Consent, *, dry_run: bool) -> None:
    if not dry_run:
        gate.require(ctx.actor, Action.CONFIGURE, "disconnect lore")
    created_by_setup: list[str] = []
    for setup in _editable_setups(ctx.inherited_env, names, consent, install=False):
        _offer_steps(setup, _teardown_steps(setup), consent, dry_run=dry_run)
        if not dry_run and setup.installed_root() is None and setup.receipt.keys() <= {"created"}:
            files.remove(setup.receipt_file)
            created_by_setup += setup.receipt.get("created", [])
    for path in sorted(created_by_setup, reverse=True):
        with suppress(OSError):  # only a folder goes, and only an empty one
            Path(path).rmdir()


def _editable_setups(
    env: Mapping[str, str], names: Sequence[str], consent: Consent, *, install: bool
) -> Iterator[AgentSetup]:
    """Yield the setups whose files can all be edited, and then name the others. If none can, raise the first error."""
    setups = _setups_in(env, names)
    errors: dict[str, BadFile] = {}
    for setup in setups:
        try:
            _require_editable(setup, install=install)
        except BadFile as error:
            errors[setup.title] = error
        else:
            yield setup.agent.setup(env)
    if errors and len(errors) == len(setups):
        raise next(iter(errors.values()))
    for title, fault in errors.items():
        consent(SetupOffer(title, "", [], f"{title} was left as it is. {fault}"))


def _require_editable(setup: AgentSetup, *, install: bool) -> None:
    """Work out every edit, so that a file that cannot be edited is found before the agent's first change.

    That also changes the receipt in memory, so the run itself needs a new setup object.
    """
    try:
        edit_config.load(setup.receipt_file)
        for step in setup.setup() if install else setup.teardown():
            _plan_edits(step, {})
    except OSError as error:
        raise BadFile(
            f"{error.filename} cannot be read: {error.strerror}.", hint="Mend that, then try again."
        ) from error


def approve_variables(ctx: Context, confirm: "ConfirmMerge") -> list[str]:
    """Let the connected agents' hooks and the worker use this environment. Return remarks for the person."""
    if not is_any_connected(ctx):
        return []
    # A machine that has remotes of its own is no fresh container.
    replaces_remotes = "sync_url" in ctx.settings.saved and ctx.settings.source("sync_url") == "environment"
    if replaces_remotes:
        return approve_without_sync(ctx)
    return approve_unless_merging(ctx, confirm)


def index_history(ctx: Context, progress: Progress, *, whole: bool) -> update_index.IndexReport:
    """Index the history that is on disk, once an agent is connected. Unless `whole`, the worker finishes a long one."""
    if not is_any_connected(ctx):
        return update_index.IndexReport()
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


def _setup_steps(ctx: Context, setup: AgentSetup, *, is_named: bool) -> Iterator[SetupStep]:
    """Yield an agent's steps. One that uses another store is switched only if the person named it."""
    if not is_named:
        store = setup.installed_root()
        if store not in (None, setup.root):
            how = f"`lore setup {setup.name}` switches it to {ctx.root}."
            yield SetupStep.remark(f"It uses the store {store}, and is left so. {how}")
            return
    if setup.has_hook_variables and gate.allows(ctx.actor, Action.CONFIGURE):
        yield _carry_over_step(ctx, setup)
    yield from setup.setup()
    if setup.is_connected():
        with suppress(AgentFailed):  # the step that asks for trust has said so
            yield SetupStep.remark(setup.find_obstacle(ctx.cwd))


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


def _offer_steps(setup: AgentSetup, steps: Iterator[SetupStep], consent: Consent, *, dry_run: bool) -> None:
    """Show each step that changes or says something, and write those that the person accepts."""
    unwritten: dict[Path, str | None] = {}  # in a dry run, what the files would hold by now
    for step in steps:
        receipt_before = dict(setup.receipt)
        edits = _plan_edits(step, unwritten)
        offer = SetupOffer(setup.title, step.title, edits, step.note)
        if not edits:
            if step.note:
                consent(offer)
        elif not consent(offer):
            setup.receipt = receipt_before
            if step.essential:
                return
        elif dry_run:
            unwritten |= {edit.path: edit.after for edit in edits}
        else:
            _write_edits(setup, edits)


def _plan_edits(step: SetupStep, unwritten: dict[Path, str | None]) -> list[FileEdit]:
    edits = []
    for path, rewrite in step.rewrites.items():
        before = unwritten[path] if path in unwritten else files.read_text(path, legacy=True)
        after = rewrite(before)
        if after != before:
            edits.append(FileEdit(path, before, after))
    return edits


def _write_edits(setup: AgentSetup, edits: list[FileEdit]) -> None:
    """Write a step's files, each in the encoding that it has. Nothing is written unless all of them can be encoded."""
    encoded = {}
    for path, before, after in edits:
        if files.read_text(path, legacy=True) != before:
            message = f"{path} changed while the question was open, so it was left alone."
            raise Stale(message, hint="Run this again.")
        if after is not None:
            encoded[path] = files.encode_like(path, after)
    # The receipt goes first, so that an interrupted setup can still be undone.
    created = _save_receipt(setup, edits)
    for path, _, after in edits:
        if after is None:
            files.remove(path)
            with suppress(OSError):
                path.parent.rmdir()
                path.parent.parent.rmdir()
        elif str(path) in created and after.strip() in ("", "{}") and not path.is_symlink():
            files.remove(path)
        else:
            files.write(path, [encoded[path]])


def _save_receipt(setup: AgentSetup, edits: list[FileEdit]) -> set[str]:
    """Add the files and folders that these edits create to the receipt, and save it. Return all that setup created."""
    created = set(setup.receipt.get("created", []))
    created.update(str(edit.path) for edit in edits if edit.before is None)
    created.update(str(folder) for folder in (setup.home, *setup.home.parents) if not folder.exists())
    setup.receipt["created"] = sorted(created)
    files.write(setup.receipt_file, [json.dumps(setup.receipt, indent=2).encode()])
    return created
