"""A rough reading of shell commands. Nothing is ever run."""

import re
from collections.abc import Iterator

_BEFORE_A_PROGRAM = frozenset(
    ["env", "sudo", "exec", "command", "time", "timeout", "uvx", "npx", "do", "then", "if", "!"]
)
_RUNNERS = r"(?:uv|poetry|pipx) run|\S*python[\d.]* -m|bundle exec"


def programs(command: str) -> Iterator[list[str]]:
    """The first words of each program that a command runs, without what merely starts it."""
    for part in re.split(r"[;|\n(`]|(?<![<>])&", command):
        words = part.split(maxsplit=30)
        while words and (words[0] in _BEFORE_A_PROGRAM or "=" in words[0] or words[0][0] in "-0123456789"):
            del words[0]
        if re.fullmatch(_RUNNERS, " ".join(words[:2])[-100:]):
            del words[:2]
        if words and words[0] != "cd":
            yield [words[0].strip("\"')").rpartition("/")[2], *words[1:]]
