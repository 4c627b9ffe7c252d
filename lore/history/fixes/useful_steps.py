"""Which of the steps between a failure and a success changed something, and which would help another time."""

import re

from lore.base.language.shell_commands import words
from lore.core.model.conversations import ThreadEntry
from lore.history.fixes import command_kinds
from lore.history.fixes.repair_steps import Repair
from lore.history.fixes.same_command import acting_programs

_MAX_STEPS = 3  # With more, nobody can say which was the fix.
_FORCING = r"--no-verify|\bpush\b.* (?:-f|--force)\b"
# These find out whether something works, or record the work.
_CHECKING = r"""(?x)
    (?:\S+[ ]){0,2} (?:test|tests|lint|check|vet|clippy|typecheck|doc)(?:[ :]|$)
    | (?:pytest|jest|vitest|rspec|phpunit|mypy|pyright|tsc|golangci-lint|curl|go[ ](?:build|run))\b"""
_FORMATTING = r"(?:black|isort|prettier|gofmt|rustfmt|ruff|eslint)\b(?:.*[ ](?:-w|--write|--fix|format)\b)"
_LAUNCHER = r"\b(?:sudo|(?:uv|poetry) run|bundle exec|npx|python[\d.]* -m)\b"
# These make sense only on the occasion on which they were run.
_ONE_OCCASION = r"\bkill (?:-\w+ )?\d|\bgit (?:stash|checkout|switch|restore|reset|rebase|merge)\b|/tmp/"
_SETTINGS_FILE = r"""(?x) (?:^|/) (?:
    \.env[^/]* | \.[\w-]+rc(?:\.\w+)? | \.gitignore | \.tool-versions | go\.mod | requirements[^/]*\.txt | pom\.xml
    | (?:package|tsconfig[^/]*|composer)\.json | Gemfile | Dockerfile | Makefile | CMakeLists\.txt
    | [^/]*\.(?:toml|ya?ml|ini|cfg|conf|env|properties|gradle(?:\.kts)?|config\.\w+) )$"""


def has_change(call: ThreadEntry, repair: Repair) -> bool:
    """Return whether anything was changed, as against the command being tried again."""
    return any(map(_changes_something, repair.steps)) or _words(call) != _words(repair.worked)


def lasting_steps(error: ThreadEntry, repair: Repair) -> list[ThreadEntry]:
    """Return the steps that would fix the error again: commands, and edits of settings.

    An edit of the code fixes it once. Beside such an edit a command counts only if the error asked for it.
    """
    steps = [step for step in repair.steps if _changes_something(step)]
    commands = [step for step in steps if step.role == "command"]
    if any(re.search(_FORCING, command.text) for command in (*commands, repair.worked)):
        return []
    asked_for = [command for command in commands if _is_asked_for(command, error)]
    if asked_for:
        steps = asked_for
    distinct_steps = {(step.file, step.text) for step in steps}
    if len(distinct_steps) > _MAX_STEPS or not all(map(_can_be_repeated, steps)):
        return []
    return steps


def is_corrected_command(call: ThreadEntry, error: ThreadEntry, repair: Repair) -> bool:
    """Return whether the command itself was at fault, and nothing but a better form of it was needed."""
    if any(map(_changes_something, repair.steps)) or re.search(_FORCING, repair.worked.text):
        return False
    if not _can_be_repeated(repair.worked):
        return False
    before = _words(call)
    after = _words(repair.worked)
    # A word that the error does not name may have been dropped only to ask the same program something else.
    blamed = [word for word in before - after if _has_word(error.text, word)]
    if not acting_programs(repair.worked.text):
        return any(word.startswith("-") for word in blamed)  # to look at another file is no fix
    return before < after or bool(blamed)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


def _words(command: ThreadEntry) -> set[str]:
    """Return the words of what a command does, with its variables and what starts it."""
    own = {word for program in command_kinds.signature(command.text) for word in program}
    variables = {word for word in words(command.text) if re.match(r"[A-Z_]+=", word)}
    return own | variables | set(re.findall(_LAUNCHER, command.text))


def _changes_something(step: ThreadEntry) -> bool:
    if step.role == "edit":
        return True
    for program in acting_programs(step.text):
        line = " ".join(program.words)
        if re.match(_FORMATTING, line):
            return True
        if not re.match(_CHECKING, line) and not re.match(command_kinds.INCIDENTAL_COMMAND, line):
            return True
    return False


def _is_asked_for(command: ThreadEntry, error: ThreadEntry) -> bool:
    """Return whether the error's own text names the command, other than as an echo after `$ `."""
    acting = acting_programs(command.text)
    lines = [" ".join(program.words) for program in acting if len(program.words) > 1]
    return bool(lines) and all(re.search(rf"(?<!\$ ){re.escape(line)}", error.text) for line in lines)


def _can_be_repeated(step: ThreadEntry) -> bool:
    if step.role == "edit":
        return bool(step.text and re.search(_SETTINGS_FILE, step.file))
    return (
        "\n" not in step.text
        and not command_kinds.edits_the_project(step.text)
        and not re.search(_ONE_OCCASION, step.text)
    )
