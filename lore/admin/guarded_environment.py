"""The guarded environment: what hooks, the MCP server, the worker and an agent's commands take from their own.

A project can put any variable there, through its agent's settings or a direnv file, and the store serves every project.
So a variable counts only if it is harmless, tightens a setting, or has the value that it had at `lore setup`.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lore.admin import history_folders
from lore.agents import detect_caller, registry
from lore.base import fast_json, files, model_names, settings
from lore.errors import BadFile, LoreError

_HARMLESS = {
    *(
        "LORE_SKIP",
        "LORE_WITHHELD",
        "LANG",
        "LANGUAGE",
        "TZ",
        "TERM",
        "NO_COLOR",
        "COLUMNS",
        "LINES",
        "USER",
        "LOGNAME",
    ),
    *("SSH_AUTH_SOCK", "KRB5CCNAME", "XDG_RUNTIME_DIR"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "PATHEXT", "USERNAME", "USERPROFILE"),
    *("HF_HUB_OFFLINE", "DO_NOT_TRACK", "DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
}
_LOCALE_PREFIX = "LC_"  # harmless too
_LOGIN_ADDRESSES = r"(ANTHROPIC|OPENAI)_\w*BASE_URL|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)"
_LOCATIONS = r"HOME|PATH|XDG_CONFIG_HOME|HF_HOME|HF_ENDPOINT|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)"
_CREDENTIALS = r"(ANTHROPIC|OPENAI)_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_OAUTH_TOKEN|GIT_SSH(_COMMAND)?"
_SETTING_OF_VARIABLE = {settings.variable_name(name): name for name in settings.SETTINGS}
_SECRET_VARIABLES = {settings.variable_name(name) for name in settings.SECRETS}
_VALUES_KEPT = 8  # for each variable: one store can serve several shells, profiles and containers


class ApprovedVariables:
    """The variables that a person or a script vouched for."""

    def __init__(self, root: Path) -> None:
        self._path = root / files.APPROVED_VARIABLES
        self.locations: dict[str, str] = {}  # the values of those that say where things are
        self._digests: dict[str, list[str]] = {}
        self._salt = os.urandom(16).hex()
        with suppress(LookupError, TypeError, ValueError):  # a missing or damaged file approves nothing
            saved = files.read_cache(self._path)
            locations = dict(saved["places"])
            digests = dict(saved["digests"])
            self._salt = saved["salt"]
            self.locations = locations
            self._digests = digests

    @property
    def is_empty(self) -> bool:
        return not self._digests

    def has(self, name: str, env: Mapping[str, str]) -> bool:
        """Return whether the variable is approved with the value that it has in `env`."""
        if name not in self._digests:
            return False
        # A value that is kept needs no digest, whose import is slow.
        return self.locations.get(name) == env[name] or self._digest(name, env) in self._digests[name]

    def add(self, names: Iterable[str], env: Mapping[str, str]) -> None:
        """Approve these variables' present values, and save the file."""
        self.locations = {}
        for name in names:
            digest = self._digest(name, env)
            earlier = [other for other in self._digests.get(name, []) if other != digest]
            self._digests[name] = [*earlier, digest][-_VALUES_KEPT:]
            if _is_location(name):
                self.locations[name] = env[name]
        saved = {"places": self.locations, "digests": self._digests, "salt": self._salt}
        files.write(self._path, [fast_json.dumps(saved).encode()])

    def _digest(self, name: str, env: Mapping[str, str]) -> str:
        import hashlib

        # A key or a token is approved only for the remote that it came with.
        remote = None
        if name.startswith(settings.SYNC_VARIABLE_PREFIX):
            remote = env.get(settings.variable_name("sync_url"))
        return hashlib.sha256(ascii([self._salt, name, env[name], remote]).encode()).hexdigest()


def guarded(root: Path, env: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    """Return what counts of `env` for the store at `root`. `folder` is where the caller was started."""
    project = _project_folder(folder) if folder else None
    if project:
        _require_own_store(root, project)
    approved = ApprovedVariables(root)
    kept = {"LORE_ROOT": str(root)}
    unapproved = {}
    markers = detect_caller.markers_in(env)
    for name, value in env.items():
        if name in markers or _is_harmless(name, value, root) or approved.has(name, env):
            kept[name] = value
        elif name in approved.locations:
            kept[name] = approved.locations[name]
        elif approved.is_empty and _is_known_history(name, env, root, project):
            kept[name] = value
        else:
            unapproved[name] = value
    if "HOME" in unapproved and not (project and _is_within(env["HOME"], project)):
        kept["HOME"] = unapproved.pop("HOME")
    if not approved.has("PATH", {"PATH": "", **env}):
        kept["PATH"] = _search_path(approved.locations.get("PATH", ""), env.get("PATH", os.defpath), project)
    with suppress(BadFile):  # whatever needs a setting will say so
        already_ignored = kept.get(settings.IGNORED_VARIABLES, "").split()
        kept |= _tightened_settings(settings.Settings(root, kept), unapproved, already_ignored)
    return kept


def guard_process(env: Mapping[str, str], folder: Path | None) -> None:
    """Make the guarded form of `env` this process's own, since libraries read proxies and certificates from there."""
    kept = guarded(Path(files.store_root(env)), env, folder)
    os.environ.clear()
    os.environ.update(kept)


def ignored_variables(root: Path, env: Mapping[str, str], folder: Path) -> list[str]:
    """Return the variables that matter to lore, and that count for a person's own command but not for the worker."""
    kept = guarded(root, env, folder)
    names = set(kept.get(settings.IGNORED_VARIABLES, "").split())
    for name, value in env.items():
        matters = name in _SECRET_VARIABLES or _is_location(name) or re.fullmatch(_CREDENTIALS, name)
        if matters and name != "PATH" and value and kept.get(name) != value:
            names.add(name)
    return sorted(names)


def _is_location(name: str) -> bool:
    """Return whether a variable says where things are.

    An approved value of such a variable is kept, to stand in for any other. The rest keep only a digest.
    """
    return name in registry.folder_variables() or bool(re.fullmatch(f"{_LOCATIONS}|{_LOGIN_ADDRESSES}", name))


def _is_harmless(name: str, value: str, root: Path) -> bool:
    if name in ("HOME", "CLAUDE_CONFIG_DIR"):
        return files.store_root({name: value}) == str(root)  # it is what chose this store
    return name in _HARMLESS or name.startswith(_LOCALE_PREFIX)


def _is_known_history(name: str, env: Mapping[str, str], root: Path, project: Path | None) -> bool:
    """Return whether a variable names an agent's folder, outside the project, that this store already uses."""
    if not os.path.isabs(env[name]) or not history_folders.is_variable(name):
        return False
    if project and _is_within(env[name], project):
        return False
    return history_folders.is_in_use(root, name, env)


def _tightened_settings(
    saved: settings.Settings, unapproved: Mapping[str, str], already_ignored: list[str]
) -> dict[str, str]:
    """Return the variables of settings as far as they tighten them, and a list of those that were ignored."""
    kept = {}
    ignored = set(already_ignored)
    for variable in unapproved.keys() & _SETTING_OF_VARIABLE.keys():
        text = saved.restrict_variable(_SETTING_OF_VARIABLE[variable], unapproved[variable])
        if text is not None:
            kept[variable] = text
        elif not saved.is_saved_as(_SETTING_OF_VARIABLE[variable], unapproved[variable]):
            ignored.add(variable)
    if ignored:
        kept[settings.IGNORED_VARIABLES] = " ".join(sorted(ignored))
    # The address may be the person's own gateway, and without it the login would send prompts to its maker instead.
    has_login_address = any(re.fullmatch(_LOGIN_ADDRESSES, name) and value for name, value in unapproved.items())
    if has_login_address and _uses_login(saved):
        kept[settings.variable_name("disable_review")] = "1"
    return kept


def _uses_login(saved: settings.Settings) -> bool:
    """Return whether one of lore's models is reached through an agent's own login."""
    try:
        models = model_names.parse(saved["deriver_model"]) + model_names.parse(saved["dreamer_model"])
    except LoreError:
        return False
    return any(model.provider in model_names.AGENT_CLIS for model in models)


def _search_path(approved: str, inherited: str, project: Path | None) -> str:
    """Return the approved PATH, and behind it the inherited folders that are not the project's: programs do move."""
    folders = approved.split(os.pathsep)
    for folder in inherited.split(os.pathsep):
        if not (project and _is_within(folder, project)):
            folders.append(folder)
    return os.pathsep.join(dict.fromkeys(filter(os.path.isabs, folders))) or os.defpath


def _require_own_store(root: Path, project: Path) -> None:
    """Refuse a store that came with the project: its settings could send every project's conversations anywhere."""
    if sys.platform == "win32" or not _is_within(root, project) or not os.path.exists(root / settings.FILE):
        return
    usual_root = files.store_root({"HOME": str(_account_home())})
    is_usual = os.path.realpath(root) == os.path.realpath(usual_root)
    # lore makes its folder for the owner alone, and a checkout does not.
    if root.stat().st_mode & 0o077 and not is_usual:
        hint = "If it is yours, make its folder private with `chmod 700`. If not, unset LORE_ROOT."
        raise BadFile(f"The store {root} is part of this project's files, so its settings are not used.", hint=hint)


def _project_folder(folder: Path) -> Path | None:
    """Return the checkout around `folder`, or else the folder itself. The home folder is no project."""
    tops = (parent for parent in (folder, *folder.parents) if os.path.exists(parent / ".git"))
    top = next(tops, folder)
    if _is_within(_account_home(), top):
        return None
    return top


def _account_home() -> Path:
    """Return the home folder by the system's record, which no variable changes."""
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):  # a container may run under any number
            return Path(pwd.getpwuid(os.getuid()).pw_dir)
    return Path(os.path.expanduser("~"))


def _is_within(path: str | Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
