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
_MAX_CHARS = 20_000


class Program(NamedTuple):
    words: tuple[str, ...]  # without what merely starts it, and without its folder
    before: str  # the separator, if any
    after: str
    writes: bool  # to a file
    script: str  # its here-document

    @property
    def name(self) -> str:
        return self.words[0]


@lru_cache(4096)
def programs(command: str) -> tuple[Program, ...]:
    found: list[Program] = []
    said: list[str] = []
    before, writes, script = "", False, ""
    tokens = _tokens(command[:_MAX_CHARS].replace("\\\n", " ").strip())
    for token in (*tokens, ""):
        if token.startswith("<<"):
            script = token
        elif re.fullmatch(r"[0-9&]?(?:>>?|<)&?[0-9-]?", token):
            writes |= token in (">", ">>", "&>", "1>")
        elif token and token not in _SEPARATORS:
            said += [token.strip("\"'")] if token != ")" else []
        elif own := _own_words(said):
            found.append(Program(own, before, token, writes, script))
            said, before, writes, script = [], token, False, ""
        else:
            said = []
    return tuple(found)


def words(command: str) -> list[str]:
    """All of them, without their quotes."""
    return [re.sub(r"[\"'\\]", "", each) for each in re.findall(_TOKEN, command[:_MAX_CHARS])]


def _tokens(command: str) -> Iterator[str]:
    """A here-document is one token, in the place of its operator. A redirection's file is left out."""
    pattern, at = re.compile(_TOKEN), 0
    while match := pattern.search(command, at):
        token, at = match[0], match.end()
        is_document, is_redirection = token in ("<<", "<<-"), token[-1] in "<>" and token[0] in "<>&0123456789"
        if (is_document or is_redirection) and (target := pattern.search(command, at)):
            at = target.end()
            if is_document:
                line, _, rest = command[at:].partition("\n")
                body, _, rest = f"\n{rest}\n".partition("\n" + target[0].strip("\"'") + "\n")
                token, command, at = f"<<{body}", f"{line}\n{rest}".rstrip(), 0
        yield token


def _own_words(words: list[str]) -> tuple[str, ...]:
    start = 0
    while start < len(words):
        word = words[start]
        if word in ("--with", "-u") or re.fullmatch(_RUNNERS, " ".join(words[start : start + 2])[-100:]):
            start += 2
        elif not word or word in _STARTERS or "=" in word or word[0] in "-0123456789":
            start += 1
        else:
            return (word.rpartition("/")[2], *words[start + 1 :])
    return ()
