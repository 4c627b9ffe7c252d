"""Running every check in turn, and the small ones."""

import shlex
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from lore.admin import change_settings, guarded_environment, setup_and_teardown
from lore.admin.doctor import check_agents, check_databases
from lore.admin.doctor.doctor_check import MAX_LISTED, CheckStatus, DoctorCheck
from lore.base import files, project_id, settings, sqlite_errors
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.model.conversations import timestamp
from lore.core.store import facts_in_force
from lore.erasing import find_secrets
from lore.errors import Locked, LoreError
from lore.learning import learning_status
from lore.skills import install_skills
from lore.sync import sync_status
from lore.sync.keyring import Keyring
from lore.wire import keys

_RECENT_MS = 7 * 86_400_000


def run_all(ctx: Context) -> list[DoctorCheck]:
    probes: list[tuple[str, Callable[[Context], Iterator[DoctorCheck]]]] = [
        ("store", check_databases.check_store),  # first, since the others read it
        ("settings", _settings),
        ("settings", _variables),
        ("git", _tracked),
        ("project", _project),
        ("sync", _sync),
        ("index", check_databases.check_index),
        ("secrets", _secrets),
        ("review", _review),
        ("skills", _skills),
        ("hook", partial(_last_failure, name="hook", path=files.HOOK_FAILURE)),
        ("worker", partial(_last_failure, name="worker", path=files.WORKER_FAILURE)),
        *((agent.name, partial(check_agents.check, agent=agent)) for agent in setup_and_teardown.agent_setups(ctx)),
    ]
    checks: list[DoctorCheck] = []
    for name, probe in probes:
        try:
            checks.extend(probe(ctx))
        except (LoreError, OSError, sqlite3.Error) as error:
            checks.append(DoctorCheck(name, "failed", str(fault := sqlite_errors.to_lore_error(error, str(ctx.root)))))
            if name == "store" and isinstance(fault, Locked):  # every other check would wait for it in turn
                return checks
    if not setup_and_teardown.agent_setups(ctx):
        checks.append(
            DoctorCheck("agents", "warning", f"{setup_and_teardown.NONE_FOUND} Install one, then run `lore setup`.")
        )
    return checks


def _settings(ctx: Context) -> Iterator[DoctorCheck]:
    values = {name: ctx.settings[name] for name in settings.SETTINGS}
    yield DoctorCheck(
        "settings", "ok", str(ctx.settings.path) if ctx.settings.saved else "Nothing saved; defaults apply."
    )
    for name in sorted(ctx.settings.saved.keys() & set(settings.SECRETS)):
        yield DoctorCheck(
            "settings", "warning", f"{name} is not read from that file. Move it: `lore config set {name}`."
        )
    if unknown := sorted(ctx.settings.saved.keys() - {*values, *settings.SECRETS}):
        yield DoctorCheck(
            "settings", "warning", f"These have no effect: {', '.join(unknown)}. `lore config show` lists the names."
        )
    if values["write_gate"] != "on":
        yield DoctorCheck(
            "settings", "warning", f"write_gate is {values['write_gate']}: an agent's shell writes facts unreviewed."
        )
    if warning := change_settings.cap_warning(ctx):
        yield DoctorCheck("settings", "warning", warning)


def _variables(ctx: Context) -> Iterator[DoctorCheck]:
    names = guarded_environment.ignored_variables(ctx.root, ctx.inherited_env, ctx.cwd)
    own = [name for name in names if name.startswith("LORE_")]
    others = [name for name in names if name not in own]
    if own:
        how = "Save your own with `lore config set`; in a container, run `lore sync bootstrap`."
        yield DoctorCheck("settings", "warning", f"Hooks, agents and the worker ignore {', '.join(own)}. {how}")
    if others:
        how = "If these values are your own, run `lore setup` again."
        yield DoctorCheck("settings", "warning", f"Hooks, agents and the worker ignore {', '.join(others)}. {how}")


def _tracked(ctx: Context) -> Iterator[DoctorCheck]:
    """No rule of git's hides a file that it tracks already."""
    folder = ctx.root.resolve()
    if not folder.is_dir() or not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return
    with suppress(project_id.GitFailed):  # the project's check says so
        if project_id.run_git(folder, ctx.env, "ls-files", "--", "keys", "*.db", "*.db-wal"):
            command = shlex.join(["git", "-C", str(folder), "rm", "-r", "--cached", "."])
            how = f"Run `{command}`. If they were ever pushed, run `lore sync rotate` too."
            yield DoctorCheck("git", "failed", f"A git repository tracks the store's keys or databases. {how}")


def _project(ctx: Context) -> Iterator[DoctorCheck]:
    problem = ctx.checkout.problem
    yield DoctorCheck("project", "warning" if problem else "ok", problem or ctx.checkout.project)


def _sync(ctx: Context) -> Iterator[DoctorCheck]:
    ring = Keyring.of(ctx)
    key = ring.current()
    if key or not ctx.settings.remotes:
        yield DoctorCheck("sync", "ok", f"Key {key.kid.hex()}" if key else "Off. See `lore sync --help`.")
    if key and not keys.is_generated(ring.current_text()):
        yield DoctorCheck(
            "sync", "warning", "The key is a passphrase, which can be guessed. One from `lore sync init` cannot."
        )
    for remote in sync_status.remote_statuses(ctx):
        if not key:
            yield DoctorCheck(
                "sync", "failed", f"{remote.url} is set up, but there is no key. Join it with `lore sync join`."
            )
        elif failure := remote.failure:
            status: CheckStatus = "failed" if failure.code in facts_in_force.NEEDS_A_PERSON else "warning"
            yield DoctorCheck("sync", status, f"Failing since {timestamp(failure.since)}. {failure.message}")
        else:
            when = f"synced {timestamp(remote.synced_at)}" if remote.synced_at else "never synced"
            yield DoctorCheck("sync", "ok", f"{remote.url}: {when}, {remote.unsent:,} unsent")


def _secrets(ctx: Context) -> Iterator[DoctorCheck]:
    if offer := find_secrets.notice(ctx):
        yield DoctorCheck("secrets", "warning", offer)


def _review(ctx: Context) -> Iterator[DoctorCheck]:
    found = learning_status.current(ctx)
    if ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]:
        yield DoctorCheck("review", "ok", "Off.")
    elif found.cause:
        yield DoctorCheck("review", "warning", found.cause)
    elif found.models:
        yield DoctorCheck("review", "ok", f"By {found.models}; {found.queued:,} queued.")
    else:
        yield DoctorCheck("review", "ok", learning_status.missing_model_advice(ctx))


def _skills(ctx: Context) -> Iterator[DoctorCheck]:
    found = {} if ctx.settings["disable_skills"] else install_skills.inspect_all(ctx)
    troubles = [each.problem for copies in found.values() for each in copies if each.problem]
    yield from (DoctorCheck("skills", "warning", each) for each in troubles[:MAX_LISTED])
    if found and not troubles:
        folders = " and ".join(str(each.folder) for each in install_skills.directories(ctx))
        yield DoctorCheck("skills", "ok", f"{pluralize(len(found), 'skill')} in {folders}")


def _last_failure(ctx: Context, name: str, path: str) -> Iterator[DoctorCheck]:
    failure = files.read_cache(ctx.root / path)
    if (
        isinstance(failure, dict)
        and isinstance(failure.get("at"), int)
        and abs(ctx.clock() - failure["at"]) < _RECENT_MS
    ):
        yield DoctorCheck(name, "warning", f"Last failed at {timestamp(failure['at'])}: {failure.get('cause')}")
