"""A rough reading of shell commands: enough to tell which programs one runs. Nothing is ever run."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_TOKEN = r"""(?sx) &&|\|\||\|&|[;|\n()`] | [0-9&]?(?:>>?|<)&?[0-9-]?(?!<) | & | <<-?<?
    | (?:"(?:\\.|[^"\\])*+"? | '[^']*+'? | \\. | [^\s;|&()`<>"'\\])++"""
_SEPARATORS = frozenset(["&&", "||", "|", "|&", ";", "\n", "&", "(", "`"])
_STARTERS = frozenset("env sudo exec command time timeout uvx npx do then else if ! {".split())  # noqa: SIM905
_RUNNERS = r"(?:uv|poetry|pipx) run|\S*python[\d.]* -m|bundle exec"
_REDIRECTION = r"[0-9&]?(?:>>?|<)&?[0-9-]?"
_MAX_CHARS = 20_000


class Program(NamedTuple):
    words: tuple[str, ...]  # without what merely starts it, and without its folder
    separator_before: str  # empty if there is none
    separator_after: str
    writes_file: bool
    here_document: str

    @property
    def name(self) -> str:
        return self.words[0]


@lru_cache(4096)
def programs(command: str) -> tuple[Program, ...]:
    """Return the programs that a command line runs, in order."""
    result: list[Program] = []
    pending_words: list[str] = []
    separator = ""
    writes_file = False
    here_document = ""
    tokens = _tokens(command[:_MAX_CHARS].replace("\\\n", " ").strip())
    for token in (*tokens, ""):
        if token.startswith("<<"):
            here_document = token
        elif re.fullmatch(_REDIRECTION, token):
            writes_file |= token in (">", ">>", "&>", "1>")
        elif token and token not in _SEPARATORS:
            if token != ")":
                pending_words.append(token.strip("\"'"))
        else:
            program_words = _without_starters(pending_words)
            pending_words = []
            if program_words:
                result.append(Program(program_words, separator, token, writes_file, here_document))
                separator = token
                writes_file = False
                here_document = ""
    return tuple(result)


def words(command: str) -> list[str]:
    """Return all the words of a command line, without their quotes."""
    return [re.sub(r"[\"'\\]", "", token) for token in re.findall(_TOKEN, command[:_MAX_CHARS])]


def _tokens(command: str) -> Iterator[str]:
    """Yield the tokens. A here-document is one, in the place of its operator. A redirection's file is left out."""
    pattern = re.compile(_TOKEN)
    position = 0
    while match := pattern.search(command, position):
        token = match[0]
        position = match.end()
        is_document = token in ("<<", "<<-")
        is_redirection = token[-1] in "<>" and token[0] in "<>&0123456789"
        if (is_document or is_redirection) and (target := pattern.search(command, position)):
            position = target.end()
            if is_document:
                body, command = _cut_here_document(command[position:], target[0].strip("\"'"))
                token = f"<<{body}"
                position = 0
        yield token


def _cut_here_document(command: str, delimiter: str) -> tuple[str, str]:
    """Return the here-document that begins on the next line, and the command without it."""
    line, _, later_lines = command.partition("\n")
    body, _, rest = f"\n{later_lines}\n".partition(f"\n{delimiter}\n")
    return body, f"{line}\n{rest}".rstrip()


def _without_starters(words: list[str]) -> tuple[str, ...]:
    """Return a program's name and arguments, without such as `sudo`, `uv run` and variables before them."""
    start = 0
    while start < len(words):
        word = words[start]
        two_words = " ".join(words[start : start + 2])
        if word in ("--with", "-u") or re.fullmatch(_RUNNERS, two_words[-100:]):
            start += 2
        elif not word or word in _STARTERS or "=" in word or word[0] in "-0123456789":
            start += 1
        else:
            return (word.rpartition("/")[2], *words[start + 1 :])
    return ()
