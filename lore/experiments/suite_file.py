"""A suite of cases: a folder with a suite.toml, read whole before a run, so that nothing can change it in between."""

import hashlib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from lore.base import files
from lore.base.text import excerpt
from lore.errors import InvalidSuite, TooLarge

FILE = "suite.toml"
MAX_CASES = 64
MAX_FILES = 2000
MAX_BYTES = 32 << 20
_MAX_TOML_BYTES = 1 << 20
_Seconds = Annotated[float, Meta(gt=0, le=3600)]
_Text = Annotated[str, Meta(max_length=30_000, pattern=r"^[^\x00]*$")]


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    """A [[case]] of suite.toml."""

    name: Annotated[str, Meta(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]*$")]
    check: _Text
    prompt: _Text = ""
    files: str = ""
    setup: _Text = ""
    timeout: _Seconds | None = None
    held_out: bool = False


class SuiteConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """All that suite.toml says."""

    case: Annotated[list[Case], Meta(min_length=1, max_length=MAX_CASES)]
    runner: _Text = ""
    model: _Text = ""
    timeout: _Seconds = 300


class Suite(NamedTuple):
    """A suite's folder, frozen in memory."""

    path: Path
    config: SuiteConfig
    contents: dict[str, tuple[bytes, bool] | None]  # each file and whether it can be run; None for a folder

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self.contents)).hexdigest()

    def unpack(self, into: Path, part: str = ".") -> None:
        """Write the suite's files, or those of one of its folders, into a new folder."""
        into.mkdir()
        for name, content in self.contents.items():
            if PurePosixPath(part) not in PurePosixPath(name).parents:
                continue
            path = into / PurePosixPath(name).relative_to(part)
            if content is None:
                path.mkdir()
            else:
                data, is_executable = content
                path.write_bytes(data)
                path.chmod(0o700 if is_executable else 0o600)


def freeze(path: Path) -> Suite:
    """Read and check a whole suite. `path` is its folder or its file."""
    if path.is_dir():
        path = path / FILE
    if not path.is_file():
        raise InvalidSuite(f"There is no suite at {path}.", hint="`lore trace suite FOLDER` starts one.")
    config = _read_config(path)
    contents = dict(_read_contents(path.parent))
    folders = {name for name, content in contents.items() if content is None}
    case_names = set()
    for case in config.case:
        if case.name in case_names:
            raise InvalidSuite(f"{path} has two cases named '{case.name}'.", hint="Give each its own name.")
        case_names.add(case.name)
        if not case.check.strip():
            raise InvalidSuite(f"The case '{case.name}' has no check.", hint="Give a command that fails if it failed.")
        if case.files and str(PurePosixPath(case.files)) not in folders:
            message = f"The case '{case.name}' names '{excerpt(case.files)}', which is no folder in the suite."
            raise InvalidSuite(message)
    return Suite(path, config, contents)


def _read_config(path: Path) -> SuiteConfig:
    saved = files.read_text(path, limit=_MAX_TOML_BYTES, legacy=True) or ""
    text = "\n".join(line.rstrip("\r") for line in saved.split("\n"))
    try:
        return msgspec.convert(_normalize_keys(tomllib.loads(text)), SuiteConfig, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = excerpt(str(error), 300).replace("`$.", "`")
        raise InvalidSuite(f"{path} cannot be read: {cause}.") from None


def _normalize_keys(value: object) -> object:
    """Return the same data with keys in lower case, and underscores for hyphens."""
    if isinstance(value, dict):
        return {key.lower().replace("-", "_"): _normalize_keys(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_normalize_keys(member) for member in value]
    return value


def _read_contents(top: Path) -> Iterator[tuple[str, tuple[bytes, bool] | None]]:
    total_bytes = 0
    count = 0
    folders = [top]
    for folder in folders:  # which grows on the way
        for path in sorted(folder.iterdir()):
            name = path.relative_to(top).as_posix()
            count += 1
            if name == ".git":
                continue
            if path.is_symlink() or not (path.is_dir() or path.is_file()) or not name.isprintable():
                hint = "Give the suite a folder of its own, with copies in place of links."
                raise InvalidSuite(f"{path} is not a plain file or folder, so it cannot be frozen.", hint=hint)
            if path.is_file():
                total_bytes += path.stat().st_size
            if count > MAX_FILES or total_bytes > MAX_BYTES:
                raise TooLarge(
                    f"A suite can have {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB; {top} has more.",
                    hint="Give the suite a folder of its own, and fetch what is large in a case's `setup`.",
                )
            if path.is_dir():
                folders.append(path)
                yield name, None
            else:
                yield name, (path.read_bytes(), os.access(path, os.X_OK))


def starter_text(runner: str, case: Case, source: str) -> str:
    """Return the text of a suite.toml with one case."""
    import tomlkit

    fields = {name: value for name, value in msgspec.structs.asdict(case).items() if value or name == "check"}
    return f"""# Started from {source}. Read it first: its commands are not sandboxed.
# claude, codex, or a shell command, which gets the prompt on stdin and the skill's path in $LORE_EVAL_SKILL.
{tomlkit.dumps({"runner": runner})}timeout = 300

# Each case runs in a fresh folder: `setup`, then the runner, then `check`, which has to exit with 0.
# `files = "FOLDER"` copies a folder of this suite there first. `held_out = true` withholds the case's output.
[[case]]
{tomlkit.dumps(fields)}"""
