"""Matching one program and its arguments against a guard's pattern (docs/guard-reference.md). Light."""

from __future__ import annotations

from lore.guards.command_text import with_tilde
from lore.guards.match_glob import stars_match

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# For these, `-name` is one option and not four.
_ONE_DASH_PROGRAMS = ("find", "go", "java", "gcc", "clang", "terraform", "tofu", "ffmpeg", "openssl", "xcodebuild")
_MAX_JOINED_OPTIONS = 4  # a longer word in a pattern, such as `-delete`, is one option
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_GIT_COMMANDS_WITH_MESSAGE = ("commit", "tag", "merge", "stash", "notes")

# These run a project's own tool, and exit as it does. Of their own arguments, only options without a value are known.
_RUNNERS = (
    *("uv run", "uvx", "poetry run", "pipenv run", "pdm run", "hatch run", "python -m", "python3 -m"),
    *("npx", "bunx", "npm exec", "pnpm exec", "pnpm", "yarn", "bundle exec", "mise exec", "bash", "sh"),
)
_MAX_RUNNERS = 2  # as in `uv run python -m pytest`
_OPTIONS_THAT_CHECK_NOTHING = ("--help", "--version", "--dry-run", "--collect-only")


class CommandPattern:
    """A program, the plain words that its arguments have in order, and the options that they have anywhere."""

    def __init__(self, pattern: str) -> None:
        program, *arguments = _split_pattern(with_tilde(pattern)) or [""]
        self._program = program_name(program)
        self._options = [word for word in arguments if _is_option(word)]
        self._plain_words = [word for word in arguments if not _is_option(word)]
        self._git_command = ""
        if self._program == "git" and arguments and not _is_option(arguments[0]) and "*" not in arguments[0]:
            self._git_command = arguments[0]

    def matches(self, words: Sequence[str]) -> bool:
        """Return whether a program with its arguments, as the shell passes them, fits the pattern."""
        if not words or not stars_match(self._program, program_name(words[0])):
            return False
        arguments = words[1:]
        if self._git_command:
            start = git_command_position(words)
            if self._git_command not in words[start : start + 1]:
                return False  # `git stash push` is no `git push`
            if self._git_command in _GIT_COMMANDS_WITH_MESSAGE:
                arguments = _without_messages(arguments)
        remaining = iter(_with_values(arguments))
        for wanted in self._plain_words:
            if not any(stars_match(wanted, word) for word in remaining):
                return False
        return all(self._has_option(option, arguments) for option in self._options)

    def is_run_by(self, words: Sequence[str]) -> bool:
        """Return whether these words do what a required command is for, also behind a runner such as `uv run`.

        A denied command is not looked for there, since the rule is often to use the runner.
        """
        if any(option in words and option not in self._options for option in _OPTIONS_THAT_CHECK_NOTHING):
            return False
        for _ in range(_MAX_RUNNERS + 1):
            if self.matches(words):
                return True
            words = _behind_runner(words)
        return False

    def _has_option(self, option: str, arguments: Sequence[str]) -> bool:
        for position, word in enumerate(arguments):
            if not word.startswith("-"):
                continue
            if stars_match(option, word) or stars_match(option, word.partition("=")[0]):
                return True
            if "=" in option and stars_match(option, "=".join(arguments[position : position + 2])):
                return True
        letters = option[1:]
        if self._program in _ONE_DASH_PROGRAMS or not letters.isalpha() or len(letters) > _MAX_JOINED_OPTIONS:
            return False
        joined = "".join(word for word in arguments if word.startswith("-") and word[1:].isalnum())
        return all(letter in joined for letter in letters)


def _behind_runner(words: Sequence[str]) -> Sequence[str]:
    """Return the command that a runner runs. Any other program runs none."""
    for length in (2, 1):
        if len(words) > length and " ".join([program_name(words[0]), *words[1:length]]) in _RUNNERS:
            start = length
            while start < len(words) and words[start].startswith("--"):
                start += 1
            return words[start:]
    return ()


def program_name(word: str) -> str:
    return word.rpartition("/")[2].removesuffix(".exe")


def git_command_position(words: Sequence[str]) -> int:
    """Return where git's command stands, after git's own options."""
    position = 1
    while position < len(words) and words[position].startswith("-"):
        if words[position] in _GIT_OPTIONS_WITH_VALUE:
            position += 1
        position += 1
    return position


def _without_messages(arguments: Sequence[str]) -> list[str]:
    """Leave out each message that looks like an option, as in `git commit -m --amend` and `git commit -m"init"`."""
    kept = []
    previous = ""
    for word in arguments:
        if previous not in ("-m", "-am", "--message") or not _is_option(word):
            kept.append("-m" if word.startswith("-m") else word)
        previous = word
    return kept


def _with_values(arguments: Sequence[str]) -> list[str]:
    """Follow each `--option=value` with its value, so that it reads like `--option value`."""
    words = []
    for word in arguments:
        words.append(word)
        if word.startswith("--") and "=" in word and not word.startswith("--message="):
            words.append(word.partition("=")[2])
    return words


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _split_pattern(pattern: str) -> list[str]:
    if not any(char in pattern for char in "'\"\\"):
        return pattern.split()
    import shlex

    try:
        return shlex.split(pattern)
    except ValueError:  # only from another machine: such a pattern is refused when it is written
        return []
