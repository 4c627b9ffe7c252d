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
MAX_CASES, MAX_FILES, MAX_BYTES = 64, 2000, 32 << 20
_MAX_TOML = 1 << 20
_Seconds = Annotated[float, Meta(gt=0, le=3600)]
_Text = Annotated[str, Meta(max_length=30_000, pattern=r"^[^\x00]*$")]


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]*$")]
    check: _Text
    prompt: _Text = ""
    files: str = ""
    setup: _Text = ""
    timeout: _Seconds | None = None
    held_out: bool = False


class Plan(Struct, frozen=True, forbid_unknown_fields=True):
    case: Annotated[list[Case], Meta(min_length=1, max_length=MAX_CASES)]
    runner: _Text = ""
    model: _Text = ""
    timeout: _Seconds = 300


class Suite(NamedTuple):
    path: Path
    plan: Plan
    contents: dict[str, tuple[bytes, bool] | None]  # each file and whether it can be run; None for a folder

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self.contents)).hexdigest()

    def unpack(self, into: Path, part: str = ".") -> None:
        into.mkdir()
        for name, content in self.contents.items():
            if PurePosixPath(part) in PurePosixPath(name).parents:
                path = into / PurePosixPath(name).relative_to(part)
                if content is None:
                    path.mkdir()
                else:
                    path.write_bytes(content[0])
                    path.chmod(0o700 if content[1] else 0o600)


def freeze(path: Path) -> Suite:
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InvalidSuite(f"There is no suite at {path}.", hint="`lore trace suite FOLDER` starts one.")
    plan, contents = _plan(path), dict(_contents(path.parent))
    for number, case in enumerate(plan.case):
        if case.name in [each.name for each in plan.case[:number]]:
            raise InvalidSuite(f"{path} has two cases named '{case.name}'.", hint="Give each its own name.")
        if not case.check.strip():
            raise InvalidSuite(f"The case '{case.name}' has no check.", hint="Give a command that fails if it failed.")
        if case.files and contents.get(str(PurePosixPath(case.files)), "missing") is not None:
            raise InvalidSuite(
                f"The case '{case.name}' names '{excerpt(case.files)}', which is no folder in the suite."
            )
    return Suite(path, plan, contents)


def _plan(path: Path) -> Plan:
    text = "\n".join(line.rstrip("\r") for line in (files.read_text(path, limit=_MAX_TOML) or "").split("\n"))
    try:
        return msgspec.convert(_lowered(tomllib.loads(text)), Plan, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InvalidSuite(f"{path} cannot be read: {excerpt(str(error), 300).replace('`$.', '`')}.") from None


def _lowered(value: object) -> object:
    if isinstance(value, dict):
        return {name.lower().replace("-", "_"): _lowered(each) for name, each in value.items()}
    return list(map(_lowered, value)) if isinstance(value, list) else value


def _contents(top: Path) -> Iterator[tuple[str, tuple[bytes, bool] | None]]:
    left, count, folders = MAX_BYTES, 0, [top]
    for folder in folders:
        for path in sorted(folder.iterdir()):
            name, count = path.relative_to(top).as_posix(), count + 1
            if name == ".git":
                continue
            if path.is_symlink() or not (path.is_dir() or path.is_file()) or not name.isprintable():
                hint = "Give the suite a folder of its own, with copies in place of links."
                raise InvalidSuite(f"{path} is not a plain file or folder, so it cannot be frozen.", hint=hint)
            left -= path.stat().st_size if path.is_file() else 0
            if count > MAX_FILES or left < 0:
                raise TooLarge(
                    f"A suite can have {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB; {top} has more.",
                    hint="Give the suite a folder of its own, and fetch what is large in a case's `setup`.",
                )
            if path.is_dir():
                folders.append(path)
                yield name, None
            else:
                yield name, (path.read_bytes(), os.access(path, os.X_OK))


def start(runner: str, case: Case, source: str) -> str:
    """The text of a suite with one case."""
    import tomlkit

    fields = {name: value for name, value in msgspec.structs.asdict(case).items() if value or name == "check"}
    return f"""# Started from {source}. Read it first: its commands are not sandboxed.
# claude, codex, or a shell command, which gets the prompt on stdin and the skill's path in $LORE_EVAL_SKILL.
{tomlkit.dumps({"runner": runner})}timeout = 300

# Each case runs in a fresh folder: `setup`, then the runner, then `check`, which has to exit with 0.
# `files = "FOLDER"` copies a folder of this suite there first. `held_out = true` withholds the case's output.
[[case]]
{tomlkit.dumps(fields)}"""
