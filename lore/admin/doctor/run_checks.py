"""Running every check of `lore doctor` in turn. The small checks are here too."""

import shlex
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from lore.admin import change_settings, guarded_environment, setup_and_teardown
from lore.admin.doctor import check_agents, check_databases, check_guards
from lore.admin.doctor.doctor_check import MAX_LISTED, DoctorCheck, failed, ok, warning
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
    """Run every check. One that raises is reported as failed, and the others still run."""
    checks: list[tuple[str, Callable[[Context], Iterator[DoctorCheck]]]] = [
        ("store", check_databases.check_store),  # first, since the others read it
        ("settings", _check_settings),
        ("settings", _check_variables),
        ("git", _check_store_is_untracked),
        ("project", _check_project),
        ("sync", _check_sync),
        ("index", check_databases.check_index),
        ("secrets", _check_secrets),
        ("review", _check_review),
        ("skills", _check_skills),
        ("hook", partial(_check_last_failure, name="hook", path=files.HOOK_FAILURE)),
        ("worker", partial(_check_last_failure, name="worker", path=files.WORKER_FAILURE)),
    ]
    for setup in setup_and_teardown.agent_setups(ctx):
        checks.append((setup.name, partial(check_agents.check, setup=setup)))
    checks.append(("guards", check_guards.check))
    results: list[DoctorCheck] = []
    for name, check in checks:
        try:
            results.extend(check(ctx))
        except (LoreError, OSError, sqlite3.Error) as error:
            fault = sqlite_errors.to_lore_error(error, str(ctx.root))
            results.append(failed(name, str(fault)))
            if name == "store" and isinstance(fault, Locked):  # every other check would wait for it in turn
                return results
    if not setup_and_teardown.agent_setups(ctx):
        results.append(warning("agents", f"{setup_and_teardown.NONE_FOUND} Install one, then run `lore setup`."))
    return results


def _check_settings(ctx: Context) -> Iterator[DoctorCheck]:
    values = {name: ctx.settings[name] for name in settings.SETTINGS}  # this raises for a bad one
    saved_names = ctx.settings.saved.keys()
    if saved_names:
        yield ok("settings", str(ctx.settings.path))
    else:
        yield ok("settings", "Nothing saved; defaults apply.")
    for name in sorted(saved_names & set(settings.SECRETS)):
        yield warning("settings", f"{name} is not read from that file. Move it: `lore config set {name}`.")
    unknown = sorted(saved_names - {*values, *settings.SECRETS})
    if unknown:
        yield warning("settings", f"These have no effect: {', '.join(unknown)}. `lore config show` lists the names.")
    if values["write_gate"] != "on":
        yield warning("settings", f"write_gate is {values['write_gate']}: an agent's shell writes facts unreviewed.")
    cap_warning = change_settings.cap_warning(ctx)
    if cap_warning:
        yield warning("settings", cap_warning)


def _check_variables(ctx: Context) -> Iterator[DoctorCheck]:
    ignored = guarded_environment.ignored_variables(ctx.root, ctx.inherited_env, ctx.cwd)
    lore_names = [name for name in ignored if name.startswith("LORE_")]
    other_names = [name for name in ignored if name not in lore_names]
    if lore_names:
        remedy = "Save your own with `lore config set`; in a container, run `lore sync bootstrap`."
        yield warning("settings", f"Hooks, agents and the worker ignore {', '.join(lore_names)}. {remedy}")
    if other_names:
        remedy = "If these values are your own, run `lore setup` again."
        yield warning("settings", f"Hooks, agents and the worker ignore {', '.join(other_names)}. {remedy}")


def _check_store_is_untracked(ctx: Context) -> Iterator[DoctorCheck]:
    """Check that git does not track the store. No ignore rule hides a file that it tracks already."""
    folder = ctx.root.resolve()
    if not folder.is_dir() or not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return
    with suppress(project_id.GitFailed):  # the project's check says so
        if project_id.run_git(folder, ctx.env, "ls-files", "--", "keys", "*.db", "*.db-wal"):
            command = shlex.join(["git", "-C", str(folder), "rm", "-r", "--cached", "."])
            remedy = f"Run `{command}`. If they were ever pushed, run `lore sync rotate` too."
            yield failed("git", f"A git repository tracks the store's keys or databases. {remedy}")


def _check_project(ctx: Context) -> Iterator[DoctorCheck]:
    if ctx.checkout.problem:
        yield warning("project", ctx.checkout.problem)
    else:
        yield ok("project", ctx.checkout.project)


def _check_sync(ctx: Context) -> Iterator[DoctorCheck]:
    keyring = Keyring.of(ctx)
    key = keyring.current()
    if key:
        yield ok("sync", f"Key {key.kid.hex()}")
        if not keys.is_generated(keyring.current_text()):
            yield warning("sync", "The key is a passphrase, which can be guessed. One from `lore sync init` cannot.")
    elif not ctx.settings.remotes:
        yield ok("sync", "Off. See `lore sync --help`.")
    for remote in sync_status.remote_statuses(ctx):
        if not key:
            yield failed("sync", f"{remote.url} is set up, but there is no key. Join it with `lore sync join`.")
        elif remote.failure:
            detail = f"Failing since {timestamp(remote.failure.since)}. {remote.failure.message}"
            if remote.failure.code in facts_in_force.NEEDS_A_PERSON:
                yield failed("sync", detail)
            else:
                yield warning("sync", detail)
        else:
            when = f"synced {timestamp(remote.synced_at)}" if remote.synced_at else "never synced"
            yield ok("sync", f"{remote.url}: {when}, {remote.unsent:,} unsent")


def _check_secrets(ctx: Context) -> Iterator[DoctorCheck]:
    notice = find_secrets.notice(ctx)
    if notice:
        yield warning("secrets", notice)


def _check_review(ctx: Context) -> Iterator[DoctorCheck]:
    status = learning_status.current(ctx)
    if ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]:
        yield ok("review", "Off.")
    elif status.cause:
        yield warning("review", status.cause)
    elif status.models:
        yield ok("review", f"By {status.models}; {status.queued:,} queued.")
    else:
        yield ok("review", learning_status.missing_model_advice(ctx))


def _check_skills(ctx: Context) -> Iterator[DoctorCheck]:
    if ctx.settings["disable_skills"]:
        return
    copies_by_skill = install_skills.inspect_all(ctx)
    problems = []
    for copies in copies_by_skill.values():
        problems += [copy.problem for copy in copies if copy.problem]
    for problem in problems[:MAX_LISTED]:
        yield warning("skills", problem)
    if copies_by_skill and not problems:
        folders = " and ".join(str(directory.folder) for directory in install_skills.directories(ctx))
        yield ok("skills", f"{pluralize(len(copies_by_skill), 'skill')} in {folders}")


def _check_last_failure(ctx: Context, name: str, path: str) -> Iterator[DoctorCheck]:
    """Report the failure that the hook or the worker recorded in this file, if that was recently."""
    failure = files.read_cache(ctx.root / path)
    if not isinstance(failure, dict) or not isinstance(failure.get("at"), int):
        return
    if abs(ctx.clock() - failure["at"]) < _RECENT_MS:
        yield warning(name, f"Last failed at {timestamp(failure['at'])}: {failure.get('cause')}")
