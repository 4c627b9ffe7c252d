"""Running every check in turn, and the small ones."""

import shlex
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from lore.admin import change_settings, guarded_environment, setup
from lore.admin.doctor import agents, storage
from lore.admin.doctor.result import LISTED, Check, Status
from lore.base import files, project_id, settings, sqlite_errors
from lore.base.text import counted
from lore.core.context import Context
from lore.core.model.conversations import timestamp
from lore.core.store import facts_in_force
from lore.erasing import find_secrets
from lore.errors import Locked, LoreError
from lore.learning import learning_status
from lore.skills import install
from lore.sync import sync_status
from lore.sync.keyring import Keyring
from lore.wire import keys

_RECENT_MS = 7 * 86_400_000


def examine(ctx: Context) -> list[Check]:
    probes: list[tuple[str, Callable[[Context], Iterator[Check]]]] = [
        ("store", storage.check_store),  # first, since the others read it
        ("settings", _settings),
        ("settings", _variables),
        ("git", _tracked),
        ("project", _project),
        ("sync", _sync),
        ("index", storage.check_index),
        ("secrets", _secrets),
        ("review", _review),
        ("skills", _skills),
        ("hook", partial(_last_failure, name="hook", path=files.HOOK_FAILURE)),
        ("worker", partial(_last_failure, name="worker", path=files.WORKER_FAILURE)),
        *((agent.name, partial(agents.check, agent=agent)) for agent in setup.agents(ctx)),
    ]
    checks: list[Check] = []
    for name, probe in probes:
        try:
            checks.extend(probe(ctx))
        except (LoreError, OSError, sqlite3.Error) as error:
            checks.append(Check(name, "failed", str(fault := sqlite_errors.named(error, str(ctx.root)))))
            if name == "store" and isinstance(fault, Locked):  # every other check would wait for it in turn
                return checks
    if not setup.agents(ctx):
        checks.append(Check("agents", "warning", f"{setup.NONE_FOUND} Install one, then run `lore setup`."))
    return checks


def _settings(ctx: Context) -> Iterator[Check]:
    values = {name: ctx.settings[name] for name in settings.SETTINGS}
    yield Check("settings", "ok", str(ctx.settings.path) if ctx.settings.saved else "Nothing saved; defaults apply.")
    for name in sorted(ctx.settings.saved.keys() & set(settings.SECRETS)):
        yield Check("settings", "warning", f"{name} is not read from that file. Move it: `lore config set {name}`.")
    if unknown := sorted(ctx.settings.saved.keys() - {*values, *settings.SECRETS}):
        yield Check(
            "settings", "warning", f"These have no effect: {', '.join(unknown)}. `lore config show` lists the names."
        )
    if values["write_gate"] != "on":
        yield Check(
            "settings", "warning", f"write_gate is {values['write_gate']}: an agent's shell writes facts unreviewed."
        )
    if warning := change_settings.cap_warning(ctx):
        yield Check("settings", "warning", warning)


def _variables(ctx: Context) -> Iterator[Check]:
    names = guarded_environment.not_taken(ctx.root, ctx.inherited_env, ctx.cwd)
    own = [name for name in names if name.startswith("LORE_")]
    others = [name for name in names if name not in own]
    if own:
        how = "Save your own with `lore config set`; in a container, run `lore sync bootstrap`."
        yield Check("settings", "warning", f"Hooks, agents and the worker ignore {', '.join(own)}. {how}")
    if others:
        how = "If these values are your own, run `lore setup` again."
        yield Check("settings", "warning", f"Hooks, agents and the worker ignore {', '.join(others)}. {how}")


def _tracked(ctx: Context) -> Iterator[Check]:
    """No rule of git's hides a file that it tracks already."""
    folder = ctx.root.resolve()
    if not folder.is_dir() or not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return
    with suppress(project_id.GitFailed):  # the project's check says so
        if project_id.git(folder, ctx.env, "ls-files", "--", "keys", "*.db", "*.db-wal"):
            command = shlex.join(["git", "-C", str(folder), "rm", "-r", "--cached", "."])
            how = f"Run `{command}`. If they were ever pushed, run `lore sync rotate` too."
            yield Check("git", "failed", f"A git repository tracks the store's keys or databases. {how}")


def _project(ctx: Context) -> Iterator[Check]:
    problem = ctx.checkout.problem
    yield Check("project", "warning" if problem else "ok", problem or ctx.checkout.project)


def _sync(ctx: Context) -> Iterator[Check]:
    ring = Keyring.of(ctx)
    key = ring.current()
    if key or not ctx.settings.remotes:
        yield Check("sync", "ok", f"Key {key.kid.hex()}" if key else "Off. See `lore sync --help`.")
    if key and not keys.is_generated(ring.text()):
        yield Check(
            "sync", "warning", "The key is a passphrase, which can be guessed. One from `lore sync init` cannot."
        )
    for remote in sync_status.remote_statuses(ctx):
        if not key:
            yield Check(
                "sync", "failed", f"{remote.url} is set up, but there is no key. Join it with `lore sync join`."
            )
        elif failure := remote.failure:
            status: Status = "failed" if failure.code in facts_in_force.NEEDS_A_PERSON else "warning"
            yield Check("sync", status, f"Failing since {timestamp(failure.since)}. {failure.message}")
        else:
            when = f"synced {timestamp(remote.synced_at)}" if remote.synced_at else "never synced"
            yield Check("sync", "ok", f"{remote.url}: {when}, {remote.unsent:,} unsent")


def _secrets(ctx: Context) -> Iterator[Check]:
    if offer := find_secrets.notice(ctx):
        yield Check("secrets", "warning", offer)


def _review(ctx: Context) -> Iterator[Check]:
    found = learning_status.standing(ctx)
    if ctx.settings["disable_review"] or ctx.settings["disable_beliefs"]:
        yield Check("review", "ok", "Off.")
    elif found.cause:
        yield Check("review", "warning", found.cause)
    elif found.models:
        yield Check("review", "ok", f"By {found.models}; {found.queued:,} queued.")
    else:
        yield Check("review", "ok", learning_status.missing_model(ctx))


def _skills(ctx: Context) -> Iterator[Check]:
    found = {} if ctx.settings["disable_skills"] else install.survey(ctx)
    troubles = [each.trouble for copies in found.values() for each in copies if each.trouble]
    yield from (Check("skills", "warning", each) for each in troubles[:LISTED])
    if found and not troubles:
        folders = " and ".join(str(each.folder) for each in install.shelves(ctx))
        yield Check("skills", "ok", f"{counted(len(found), 'skill')} in {folders}")


def _last_failure(ctx: Context, name: str, path: str) -> Iterator[Check]:
    failure = files.read_cache(ctx.root / path)
    if (
        isinstance(failure, dict)
        and isinstance(failure.get("at"), int)
        and abs(ctx.clock() - failure["at"]) < _RECENT_MS
    ):
        yield Check(name, "warning", f"Last failed at {timestamp(failure['at'])}: {failure.get('cause')}")
