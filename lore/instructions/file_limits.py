"""Where an instruction file applies: the globs of its folder and its front matter, and the occasion that it names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lore.base.front_matter import leading_block
from lore.core.model.globs import parse_globs
from lore.core.model.ops import MAX_PATTERN_CHARS, MAX_PATTERNS
from lore.errors import InvalidValue, TooLarge

MAIN_FILES = ("AGENTS.md", "AGENTS.override.md", "AGENTS.local.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md")
# For each kind of file, its path below the folder that it governs. The first that matches counts.
_KINDS = {
    "claude-rule": r"\.claude/rules/.+\.md",
    "cursor-rule": r"\.cursor/rules/.+\.mdc?",
    "copilot-rule": r"\.github/instructions/.+\.instructions\.md",
    "main": r"\.claude/CLAUDE\.md|\.github/copilot-instructions\.md|\.cursorrules|"
    + "|".join(map(re.escape, MAIN_FILES)),
}
_GLOB_KEYS = ("paths", "globs", "applyTo")
_EVERY_FILE = ("*", "**", "**/*", "**/**", "*.*", "**/*.*")
_FIELD = re.compile(r"(?m)^([\w-]+) *:(.*(?:\n(?:[ \t#\]].*|- .*|(?=\n)))*)")
# Commas and spaces inside braces or brackets do not end a glob.
_ONE_GLOB = re.compile(r"(?:\{(?:[^{}\n]|\{[^{}\n]*\})*+\}|[^,\n\"'])+")
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")


class FileLimits(NamedTuple):
    """What limits every statement of a file."""

    globs: tuple[str, ...] = ()  # as a fact stores them; none if it is for every file
    occasion: str = ""  # the description by which an agent decides whether to load it
    is_manual: bool = False  # an agent loads it only when a person asks
    fault: str = ""  # why its globs cannot be kept


def kind_and_folder(name: str) -> tuple[str, str]:
    """Return the kind of instruction file at a path from the checkout's top, and the folder that it governs.

    The kind is `main`, `claude-rule`, `cursor-rule` or `copilot-rule`. Both are empty for any other file.
    """
    for kind, pattern in _KINDS.items():
        match = re.fullmatch(rf"(?:(.*?)/)??(?:{pattern})", name, re.IGNORECASE)
        if match:
            return kind, match[1] or ""
    return "", ""


def read_limits(text: str, name: str, outer_globs: Sequence[str] = ()) -> FileLimits:
    """Return a file's limits. `outer_globs` are those of the file that includes it."""
    kind, folder = kind_and_folder(name)
    fields = _read_fields(text)
    is_always_on = fields.get("alwaysApply", "").strip(" \n\"'").lower() == "true"
    try:
        typed = [] if is_always_on else _typed_globs(fields)
        globs = parse_globs(_from_the_top(typed, folder) or outer_globs)
    except (InvalidValue, TooLarge) as error:
        return FileLimits(fault=f"Its facts could not be limited to its files. {error.message}")
    is_on_request = kind == "copilot-rule" or (name.endswith(".mdc") and bool(fields))
    if typed or is_always_on or not is_on_request:
        return FileLimits(globs)
    occasion = " ".join(fields.get("description", "").split()).lstrip(">|-").strip(" \"'")
    return FileLimits(globs, occasion, is_manual=not occasion)


def _read_fields(text: str) -> dict[str, str]:
    """Return the front matter's values as typed. A YAML parser would refuse `globs: *.ts`, which Cursor writes."""
    return dict(_FIELD.findall(leading_block(text)))


def _typed_globs(fields: dict[str, str]) -> list[str]:
    globs = []
    for key in _GLOB_KEYS:
        value = re.sub(r"(?m)(?:^|\s)#.*", "", fields.get(key, "")).strip()
        if value.startswith("[") and value.endswith("]"):
            value = value[1:-1]
        value = re.sub(r"(?m)^[ \t]*(?:- |[>|]-?$)", "", value)
        for glob in map(str.strip, _ONE_GLOB.findall(value)):
            if glob not in ("", "null", "~"):
                globs += _expand_braces(glob)
    return globs


def _expand_braces(glob: str) -> list[str]:
    finished: list[str] = []
    waiting = [glob]
    while waiting:
        if len(waiting) + len(finished) > 4 * MAX_PATTERNS:
            raise TooLarge(f"A fact can have at most {MAX_PATTERNS} globs.")
        glob = waiting.pop()
        if len(glob) > 4 * MAX_PATTERN_CHARS:
            raise TooLarge(f"A glob can have at most {MAX_PATTERN_CHARS} characters.")
        braces = _INNERMOST_BRACES.search(glob)
        if not braces:
            finished.append(glob)
            continue
        for choice in braces[1].split(","):
            waiting.append(glob[: braces.start()] + choice.strip() + glob[braces.end() :])
    return finished


def _from_the_top(globs: list[str], folder: str) -> list[str]:
    """Return globs that were written for a folder as globs from the checkout's top."""
    exceptions = [glob for glob in globs if glob.startswith("!")]
    included = [glob for glob in globs if not glob.startswith("!")]
    if not included or any(glob in _EVERY_FILE for glob in included):
        included = ["**"] if folder or exceptions else []
    if not folder:
        return included + exceptions
    anchored = [_below(folder, glob) for glob in included]
    return anchored + ["!" + _below(folder, glob[1:]) for glob in exceptions]


def _below(folder: str, glob: str) -> str:
    if glob.startswith(f"{folder}/"):
        return glob
    if glob != "**" and "/" not in glob.rstrip("/"):
        glob = f"**/{glob}"
    escaped = re.sub(r"([\[\]*?{}]|^[!#])", r"\\\1", folder)
    return f"{escaped}/{glob.removeprefix('./').lstrip('/')}"
