"""Settings: a process variable, else config.toml in the store, else the default."""

import os
import re
import shlex
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lore.base import files, model_names
from lore.base.text import excerpt
from lore.errors import BadFile, InvalidName, InvalidValue

if TYPE_CHECKING:
    from lore.base.remote_address import Address

FILE = "config.toml"
# Set and read like settings, but kept in files of their own.
SYNC_KEY = "sync_hmac_key"
SYNC_TOKEN = "sync_token"
API_KEYS = {"anthropic_api_key": "anthropic_url", "openai_api_key": "openai_url"}  # each with its address
SECRETS = (SYNC_KEY, SYNC_TOKEN, *API_KEYS)
SYNC_VARIABLE_PREFIX = "LORE_SYNC_"
IGNORED_VARIABLES = "LORE_WITHHELD"  # in a guarded environment, the names of the settings' variables that were ignored
SYNC_CLASSES = ("memory", "filemap", "pending", "beliefs", "skills")
OPT_IN_CLASS = "sessions"
_LORE_V1_CLASSES = ("transcripts", "tabsets", "worktrees", "skill_usage")
_MAX_CAP = 1_000_000


# Each parser returns a setting's value, or raises ValueError with what the text should be.


def _cap(text: str) -> int:
    digits = re.sub("[,_]", "", text)
    if not re.fullmatch(r"\d{1,7}|\d{1,3}([,_]\d{3}){1,2}", text) or int(digits) > _MAX_CAP:
        raise ValueError(f"a whole number of characters from 0 to {_MAX_CAP}")
    return int(digits)


def _switch(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("1 or 0")
    return text.lower() in ("1", "true", "yes", "on")


def _gate(text: str) -> str:
    if text.lower() == "advisory":
        return "advisory"
    try:
        return "on" if _switch(text) else "off"
    except ValueError:
        raise ValueError("on, advisory or off") from None


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.:@-]{1,128}", text):
        raise ValueError("one word of letters, digits, dots and dashes")
    return text


def _classes(text: str) -> str:
    names = text.lower().replace(",", " ").split()
    if not set(names) <= {*SYNC_CLASSES, OPT_IN_CLASS, *_LORE_V1_CLASSES}:
        raise ValueError(f"some of {','.join(SYNC_CLASSES)},{OPT_IN_CLASS}")
    return ",".join(names)


def _seconds(text: str) -> int:
    if not re.fullmatch(r"\d{1,5}", text) or not int(text):
        raise ValueError("a whole number of seconds from 1 to 99999")
    return int(text)


def _days(text: str) -> int:
    if not re.fullmatch(r"\d{1,5}", text):
        raise ValueError("a whole number of days, or 0 to keep everything")
    return int(text)


def _number(minimum: int, maximum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"\d{1,7}", text) or not minimum <= int(text) <= maximum:
            raise ValueError(f"a whole number from {minimum} to {maximum}")
        return int(text)

    return parse


def _names(text: str) -> list[str]:
    return [_word(entry).lower() for entry in _entries(text)]


def _folder(text: str) -> str:
    if not text.isprintable() or not (os.path.isabs(text) or text.startswith("~/")):
        raise ValueError("a folder's whole path")
    return text


def _folders(text: str) -> list[str]:
    return list(map(_folder, _entries(text)))


def _command(text: str) -> str:
    try:
        if text.isprintable() and shlex.split(text)[0]:
            return text
    except ValueError:
        pass
    raise ValueError("a program and its options, quoted as for a shell")


def _entries(text: str) -> list[str]:
    """Split a list, dropping repeats. Entries stand between commas, or on lines of their own if one has a comma."""
    separator = "\n" if "\n" in text else ","
    entries = [entry.strip() for entry in text.split(separator) if entry.strip()]
    return list(dict.fromkeys(entries))


def _local_model(text: str) -> str:
    if text.lower() in (model_names.NONE, "off"):
        return ""
    if text.lower() == "local":
        return "local"
    if re.fullmatch(r"hf:\w[\w.-]{0,95}/\w[\w.-]{0,95}", text):
        return text
    try:
        return _folder(text)
    except ValueError:
        raise ValueError("local, hf:OWNER/NAME, a folder's whole path or none") from None


def _embedding_model(text: str) -> str:
    if re.fullmatch(r"openai:[\w/][\w.:/@+-]{0,200}", text):
        return text
    try:
        return _local_model(text)
    except ValueError:
        raise ValueError("local, hf:OWNER/NAME, a folder's whole path, openai:MODEL or none") from None


def _remotes(text: str) -> list[str]:
    return list(dict.fromkeys(_address(entry).url for entry in _entries(text)))


def _address(text: str) -> "Address":
    from lore.base import remote_address  # here, since most commands need no address

    return remote_address.parse(text)


class VariableEffect(Enum):
    """What a setting's variable can do for a hook, the MCP server, the worker and an agent's commands."""

    NOTHING = auto()
    NOTHING_ANYWHERE = auto()  # not even for a person's own command
    RAISE = auto()  # turn a switch on
    LOWER = auto()  # lower a number, or turn a switch off
    ADD = auto()  # add to a list of what is left out
    NARROW = auto()  # take away from a list of what is let in
    ANYTHING = auto()  # it sends, deletes, runs and loosens nothing


class Setting(NamedTuple):
    default: object
    parse: Callable[[str], object]
    variable_effect: VariableEffect = VariableEffect.NOTHING


SETTINGS = {
    "user_cap": Setting(9000, _cap, VariableEffect.LOWER),
    "memory_cap": Setting(8800, _cap, VariableEffect.LOWER),
    "agent_cap": Setting(4400, _cap, VariableEffect.LOWER),
    "machine_cap": Setting(4400, _cap, VariableEffect.LOWER),
    "filemap_cap": Setting(4400, _cap, VariableEffect.LOWER),
    "path_cap": Setting(4400, _cap, VariableEffect.LOWER),
    "write_gate": Setting("on", _gate),
    "refresh_on_change": Setting(True, _switch, VariableEffect.ANYTHING),
    "disable_inject": Setting(False, _switch, VariableEffect.RAISE),
    "machine_id": Setting("", _word, VariableEffect.ANYTHING),
    "engine": Setting("", _word, VariableEffect.ANYTHING),
    "sync_classes": Setting(",".join(SYNC_CLASSES), _classes, VariableEffect.NARROW),
    "sync_url": Setting([], _remotes),
    "sync_projects": Setting([], _entries, VariableEffect.NARROW),
    "sync_exclude_projects": Setting([], _entries, VariableEffect.ADD),
    "sync_pull_secs": Setting(120, _seconds),
    "sync_timeout": Setting(15, _seconds),
    "sync_allow_http": Setting(False, _switch),
    "sync_ssh": Setting("ssh", _command),
    "disable_sync": Setting(False, _switch, VariableEffect.RAISE),
    "projects_dir": Setting("", _folder),
    "codex_sessions_dir": Setting("", _folder),
    "transcripts_dir": Setting("", _folder),
    "index_exclude": Setting([], _entries, VariableEffect.ADD),
    "index_retention_days": Setting(0, _days, VariableEffect.NOTHING_ANYWHERE),
    "disable_index": Setting(False, _switch, VariableEffect.RAISE),
    "disable_review": Setting(False, _switch, VariableEffect.RAISE),
    "disable_precompact": Setting(False, _switch, VariableEffect.RAISE),
    "disable_beliefs": Setting(False, _switch, VariableEffect.RAISE),
    "deriver_model": Setting("", model_names.normalize),
    "dreamer_model": Setting("", model_names.normalize),
    "ask_model": Setting("", model_names.normalize),
    "ask_expansion": Setting(False, _switch, VariableEffect.LOWER),
    "embedding_model": Setting("", _embedding_model),
    "rerank_model": Setting("", _local_model),
    "anthropic_url": Setting("https://api.anthropic.com", model_names.parse_endpoint),
    "openai_url": Setting("https://api.openai.com/v1", model_names.parse_endpoint),
    "model_calls_per_day": Setting(20, _number(0, 100_000), VariableEffect.LOWER),
    "model_timeout": Setting(180, _seconds),
    "review_agents": Setting([], _names),
    "review_exclude": Setting([], _entries, VariableEffect.ADD),
    "review_page_chars": Setting(24_000, _number(2000, 1_000_000)),
    "graph_context": Setting(False, _switch, VariableEffect.LOWER),
    "graph_context_cap": Setting(1200, _cap, VariableEffect.LOWER),
    "graph_context_hops": Setting(1, _number(0, 10), VariableEffect.LOWER),
    "notify_command": Setting("", _command),
    "skills_dir": Setting([], _folders),
    "disable_skills": Setting(False, _switch, VariableEffect.RAISE),
}
CAP_SETTINGS = {"user": "user_cap", "project": "memory_cap", "machine": "machine_cap", "filemap": "filemap_cap"}


class Settings:
    """A store's settings. Values are checked when read, so a bad one can still be corrected with `lore config set`."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.path = root / FILE
        self._env = env
        self.saved = self._read_saved()

    def __getitem__(self, name: str) -> Any:
        if self.source(name) == "environment":
            return parse(name, self._env[variable_name(name)], variable_name(name))
        is_unsaved_address = name in API_KEYS.values() and name not in self.saved
        if is_unsaved_address and variable_name(name) in self.ignored_variables:
            # The default is the provider's own server, which this person may never have meant to send anything.
            hint = f"The user can save the address with `lore config set {name}`."
            raise InvalidValue(f"{variable_name(name)} is ignored here, and no address is saved.", hint=hint)
        return self.saved_value(name)

    def saved_value(self, name: str) -> Any:
        """Return the value that holds where no variable overrides it."""
        value = self.saved.get(name, "")
        text = _one_per_line(value) if isinstance(value, list) else str(value)
        return parse(name, text, f"{name} in {self.path}")

    def source(self, name: str) -> str:
        """Return where a setting's value comes from: `environment`, `saved` or `default`."""
        is_set = variable_name(name) in self._env
        if is_set and SETTINGS[name].variable_effect is not VariableEffect.NOTHING_ANYWHERE:
            return "environment"
        return "saved" if name in self.saved else "default"

    @property
    def ignored_variables(self) -> list[str]:
        """The variables that would have changed a setting, had the environment not been a guarded one."""
        return self._env.get(IGNORED_VARIABLES, "").split()

    def restrict_variable(self, name: str, text: str) -> str | None:
        """Return a variable's text, cut down to what its `variable_effect` allows. None if that is nothing."""
        try:
            given: Any = parse(name, text, name)
            saved = self.saved_value(name)
        except InvalidValue:
            return None
        match SETTINGS[name].variable_effect:
            case VariableEffect.ANYTHING:
                return text
            case VariableEffect.RAISE if given >= saved:
                return text
            case VariableEffect.LOWER if given <= saved:
                return text
            case VariableEffect.ADD if given:
                return _one_per_line(list(dict.fromkeys([*saved, *given])))
            case VariableEffect.NARROW:
                return _one_per_line(_allowed_by_both(saved, given)) or None
        return None

    def is_saved_as(self, name: str, text: str) -> bool:
        try:
            return bool(parse(name, text, name) == self.saved_value(name))
        except InvalidValue:
            return False

    def folder(self, name: str) -> Path | None:
        if not self[name]:
            return None
        return Path(self.expand_home(self[name]))

    def expand_home(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            return files.home(self._env) + path[1:]
        return path

    @property
    def caps(self) -> dict[str, int]:
        """The cap in characters for each kind of group of facts."""
        names = CAP_SETTINGS | {"agent": "agent_cap", "paths": "path_cap"}
        return {group: self[name] for group, name in names.items()}

    @property
    def remotes(self) -> "list[Address]":
        return [_address(url) for url in self["sync_url"]]

    @property
    def saved_remotes(self) -> "list[Address]":
        return [_address(url) for url in self.saved_value("sync_url")]

    @property
    def syncs_automatically(self) -> bool:
        return not self["disable_sync"] and bool(self["sync_url"])

    def save(self, changes: Mapping[str, object]) -> None:
        """Write changes to the file. None removes a setting. Comments and unknown keys are kept."""
        import filelock
        import tomlkit

        files.make_folder(self.path.parent)
        with filelock.FileLock(f"{self.path}.lock", mode=0o600):
            document = tomlkit.parse(self._text())
            for name, value in changes.items():
                spellings = [key for key in document if _canonical_name(key) == name]
                for spelling in spellings:
                    if spelling != name or value is None:
                        del document[spelling]
                if value is not None:
                    document[name] = value
            files.write(self.path, [tomlkit.dumps(document).encode()])

    def _read_saved(self) -> dict[str, object]:
        text = self._text()
        # Importing the TOML parser would take a twentieth of a search, so what it made of this text is kept.
        cache = self.path.parent / files.SETTINGS_CACHE
        checksum = [len(text), zlib.crc32(text.encode(errors="replace"))]
        match files.read_cache(cache):
            # Never without a file: only that makes the guard refuse a store that came with a project.
            case {"checksum": cached_checksum, "saved": dict(saved)} if text and cached_checksum == checksum:
                return saved
        with suppress(OSError):
            files.remove(cache)  # it must not outlast a value that was taken out of the file
        if not text:
            return {}
        saved = self._parse_saved(text)
        if saved.keys() <= SETTINGS.keys():  # anything else may be a secret that was put in the wrong place
            with suppress(TypeError, ValueError):  # TOML has values that JSON lacks, such as dates
                files.write_cache(cache, {"checksum": checksum, "saved": saved})
        return saved

    def _parse_saved(self, text: str) -> dict[str, object]:
        import tomllib

        try:
            return {_canonical_name(name): value for name, value in tomllib.loads(text).items()}
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise BadFile(f"{self.path} is not valid TOML: {error}.", hint="Correct or remove that line.") from error

    def _text(self) -> str:
        text = files.read_text(self.path, legacy=True) or ""
        return "\n".join(line.rstrip("\r") for line in text.split("\n"))


def variable_name(name: str) -> str:
    return f"LORE_{name.upper()}"


def resolve_name(name: str) -> str:
    """Return a setting's own name, given that or its variable's."""
    if _canonical_name(name) not in (*SETTINGS, *SECRETS):
        raise InvalidName(f"There is no setting '{excerpt(name)}'.", hint="`lore config show` lists them.")
    return _canonical_name(name)


def parse(name: str, text: str, where: str) -> object:
    """Return the value that a text gives a setting. `where` names the text's source in an error."""
    setting = SETTINGS[name]
    if not text.strip():
        return setting.default
    try:
        if isinstance(setting.default, list):  # a final line break says how its entries are parted
            return setting.parse(text)
        return setting.parse(text.strip())
    except InvalidValue as error:
        raise InvalidValue(f"{where}: {error.message}", hint=error.hint) from None
    except ValueError as error:
        raise InvalidValue(f"{where} cannot be '{excerpt(text, 24)}'.", hint=f"Set it to {error}.") from None


def _canonical_name(name: str) -> str:
    return name.strip().lower().replace("-", "_").removeprefix("lore_")


def _one_per_line(entries: list[str]) -> str:
    return "".join(f"{entry}\n" for entry in entries)


def _allowed_by_both(saved: str | list[str], given: str | list[str]) -> list[str]:
    """Return what both let in. Classes come as one text, and no saved project means every project."""
    allowed = saved.split(",") if isinstance(saved, str) else saved
    wanted = given.split(",") if isinstance(given, str) else given
    return [entry for entry in wanted if entry in allowed or not allowed]
