"""The programs that run another program, such as `sudo`, `xargs` and `sh -c`. Light."""

from __future__ import annotations

from lore.guards.match_command import program_name
from lore.guards.shell.steps import UNKNOWN

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash")
# Each with its options that take a value.
_WRAPPERS = {
    "builtin": "",
    "command": "",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "gtimeout": "-k -s --kill-after --signal",
    "nice": "-n --adjustment",
    "nohup": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir",
    "time": "-f -o --format --output",
    "timeout": "-k -s --kill-after --signal",
    "xargs": "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars",
}
_OPTIONS_THAT_RUN_NOTHING = {"command": ("-v", "-V", "-pv"), "sudo": ("-l", "--list", "-e", "-v")}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
# These may run their program no time at all, or not wait for it.
HIDE_THE_STATUS = ("xargs", "find", "setsid")


def inner_commands(words: list[str]) -> list[list[str]]:
    """Return the commands that a wrapper runs. Any other program runs none."""
    program = program_name(words[0])
    if program == "find":
        return _commands_of_find(words)
    if program not in _WRAPPERS:
        return []
    with_value = _WRAPPERS[program].split()
    position = 1
    while position < len(words) and (words[position].startswith("-") or _is_assignment(words[position])):
        word = words[position]
        if word in _OPTIONS_THAT_RUN_NOTHING.get(program, ()):
            return []
        ends_joined_options = word[1:].isalpha() and f"-{word[-1]}" in with_value and f"-{word[1]}" not in with_value
        if word in with_value or ends_joined_options:
            position += 1
        position += 1
    if program.endswith("timeout"):
        position += 1  # the duration
    if program == "time" and "{" in words[position : position + 1]:
        position += 1
    if position >= len(words):
        return []
    return [words[position:]]


def _is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


def _commands_of_find(words: list[str]) -> list[list[str]]:
    commands: list[list[str]] = []
    is_in_action = False
    for word in words:
        if is_in_action and word in (";", "+"):
            is_in_action = False
        elif is_in_action:
            commands[-1].append(word.replace("{}", UNKNOWN))
        elif word in _FIND_ACTIONS:
            commands.append([])
            is_in_action = True
    return [command for command in commands if command]


def inner_script(words: list[str], stdin: str) -> tuple[str, list[str]]:
    """Return the text that a shell or `eval` runs, and the shell's options. For any other program both are empty."""
    program = program_name(words[0])
    if program == "eval":
        return " ".join(words[1:]), []
    if program not in _SHELLS:
        return "", []
    position = 1
    letters: set[str] = set()
    while position < len(words) and words[position].startswith(("-", "+")):
        option = words[position]
        if not option.startswith("--"):
            letters.update(option)
            if option.endswith(("o", "O")):
                position += 1
        position += 1
    options = words[1:position]
    if "n" in letters:  # only checks the syntax
        return "", []
    if "c" in letters:
        return "".join(words[position : position + 1]), options
    if position >= len(words) or "s" in letters:
        return stdin, options
    return "", []
