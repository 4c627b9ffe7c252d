"""Writing and reading a hook's command line, for a POSIX shell or for PowerShell."""

import re
import shlex
import shutil
from collections.abc import Sequence

_CALL = "& "  # without this operator, PowerShell takes a quoted path for a string and prints it
_QUOTE = "['\u2018\u2019\u201a\u201b]"  # any of these ends a string in PowerShell, unless it is doubled
_PLAIN_WORD = re.compile(r"(--)?[A-Za-z0-9]+")
_POWERSHELL_WORD = re.compile(r"'((?:[^']|'')*)'|([^\s';]+)")
POSIX_SILENT = " 2>/dev/null || true"


def join(words: Sequence[str], *, powershell: bool, never_fails: bool = False, silent: bool = False) -> str:
    """Return the line that runs a program.

    With `never_fails` it ends with status 0 even if the program was deleted. `silent` also hides the complaint of a
    POSIX shell.
    """
    if powershell:
        line = _CALL + " ".join(map(_quote_for_powershell, words))
        return f"{line}; exit 0" if never_fails or silent else line
    line = shlex.join(words)
    if silent:
        return line + POSIX_SILENT
    return f"{line} || true" if never_fails else line


def split(line: str) -> list[str]:
    """Return the words of a line for either shell."""
    if not line.startswith(_CALL):
        return shlex.split(line)
    words = _POWERSHELL_WORD.findall(line.removeprefix(_CALL))
    return [plain or re.sub(f"({_QUOTE})\\1", r"\1", quoted) for quoted, plain in words]


def in_shell(line: str) -> list[str]:
    """Return the arguments that run a line in the shell for which it was written."""
    if line.startswith(_CALL):
        return [shutil.which("pwsh") or "powershell", "-NoProfile", "-NonInteractive", "-Command", line]
    return ["sh", "-c", line]


def _quote_for_powershell(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    return "'" + re.sub(_QUOTE, r"\g<0>\g<0>", word) + "'"
