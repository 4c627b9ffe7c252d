"""Whether one command does again what another did."""

import os
from difflib import SequenceMatcher

from lore.base.language.shell_commands import Program, programs

# These change nothing, unless their output is sent to a file.
_LOOKING = frozenset(
    """ls cat head tail less grep rg find fd pwd echo which type wc tree stat file diff sed awk sort cut nl ps true date
    sleep printenv cd tee jq set""".split()  # noqa: SIM905
)
_LOOKING_VERBS = frozenset("status diff log show blame grep ls-files rev-parse branch list ls freeze ps logs".split())  # noqa: SIM905
_CHANGING_OPTIONS = frozenset(["-i", "-delete", "-exec", "-D", "-d"])
_PREPARING = frozenset(["source", ".", "export", "mkdir", "rm", "cp", "add", "install", "ci", "clean"])
_NOT_A_RUN = frozenset(["--help", "--version", "--dry-run", "--collect-only", "--co", "--list", "--no-run"])
_PERHAPS_NOT_A_RUN = frozenset(["-v", "-V", "-n", "-h"])
_FEWER_TESTS = frozenset(["-k", "-run", "-t", "-m", "--grep", "--deselect", "--ignore", "--skip"])
_ALIKE = 0.6


def doing(command: str) -> list[Program]:
    return [each for each in programs(command) if not _only_looks(each)]


def _only_looks(program: Program) -> bool:
    looks = program.name in _LOOKING or not _LOOKING_VERBS.isdisjoint(program.words[1:2])
    return looks and not program.writes and _CHANGING_OPTIONS.isdisjoint(program.words)


def rerun(failed: str, command: str, error: str, *, after_changes: bool) -> list[Program]:
    """The programs in a command that do again what the failed one did; none if any is missing."""
    if (here := _folder(command)) and (there := _folder(failed)) and here != there:
        return []
    before = doing(failed) or list(programs(failed)[:1])
    before = [each for each in before if _PREPARING.isdisjoint(each.words[:2])] or before
    found = [
        next((each for each in programs(command) if _covers(each, old, error, after_changes)), None) for old in before
    ]
    return [each for each in found if each] if all(found) else []


def _folder(command: str) -> str:
    return next((os.path.basename(each.words[-1].rstrip("/")) for each in programs(command) if each.name == "cd"), "")


def _covers(new: Program, old: Program, error: str, after_changes: bool) -> bool:
    (name, options, operands), (old_name, old_options, old_operands) = _parsed(new), _parsed(old)
    added, dropped = options - old_options, old_options - options
    if (name, new.script) != (old_name, old.script) or added & _NOT_A_RUN:
        return False
    # With nothing else changed, the new options are the fix, so they have to look like one.
    if not after_changes and (added & _PERHAPS_NOT_A_RUN or any(each.lstrip("-") not in error for each in dropped)):
        return False
    if "test" in " ".join(old.words[:3]) and name != "git":
        wider = all(any(was.startswith(each.removesuffix("...")) for was in old_operands) for each in operands)
        return wider and not added & _FEWER_TESTS and (bool(operands) or "test" in name)
    if set(old_operands) <= set(operands):
        return len(operands) == len(old_operands) or bool(added)  # the rest are the new options' values
    # A corrected name, version or port, after the same verb.
    return (
        len(operands) == len(old_operands) > 1
        and operands[0] == old_operands[0]
        and all(
            SequenceMatcher(None, a[:200], b[:200]).ratio() >= _ALIKE
            for a, b in zip(operands, old_operands, strict=True)
        )
    )


def _parsed(program: Program) -> tuple[str, set[str], list[str]]:
    """Its name, options and operands. A commit's message is no operand."""
    name, *words = [*program.name.replace("docker-", "docker ").split(" "), *program.words[1:]]
    if name in ("npm", "pnpm", "yarn", "bun") and words[:1] == ["run"]:
        del words[0]
    words = [each for before, each in zip(["", *words], words, strict=False) if before not in ("-m", "-am")]
    options = {each.partition("=")[0] for each in words if each.startswith("-")}
    operands = [each.removeprefix("./") for each in words if not each.startswith("-") and not each.isdecimal()]
    return name.rstrip("0123456789."), options, operands
