"""What can be told from a command's text without parsing it. Light: the hook imports it."""

from __future__ import annotations

import os

_EDITING_PROGRAMS = frozenset(("tee", "rm", "unlink", "mv", "cp", "truncate", "apply_patch", "applypatch"))
IN_PLACE_EDITORS = frozenset(("sed", "gsed", "perl"))
_HARMLESS_REDIRECTS = (">&1", ">&2", ">/dev/null", "> /dev/null")
_WITHOUT_QUOTING = str.maketrans("", "", "'\"\\")
_SEPARATORS = ";&|()<>`{}=$"
_SPLIT_INTO_NAMES = str.maketrans(dict.fromkeys(_SEPARATORS + "'\",:", " "))
_SPLIT_INTO_PIECES = str.maketrans(dict.fromkeys(_SEPARATORS + "/", " ") | _WITHOUT_QUOTING)


class CommandText:
    """A command as a set of pieces. A `may_...` that says no is right; one that says yes calls for the parser."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._text = with_tilde(command).replace("\\\n", "").translate(_SPLIT_INTO_PIECES)
        self._pieces = {*self._text.split(), *self._text.replace(".exe", " ").split()}
        self._option_letters = set("".join(piece for piece in self._pieces if piece.startswith("-")))

    def may_run(self, pattern: str) -> bool:
        """Return whether all the words of a command's pattern are somewhere in the text."""
        for word in pattern.split():
            if word.isalnum() and word not in self._pieces:
                return False  # as for most patterns, and much sooner
        return all(map(self._has_piece, _pieces_of(pattern)))

    def _has_piece(self, piece: str) -> bool:
        if piece in self._pieces:
            return True
        if "*" in piece:
            return all(part in self._text for part in piece.split("*"))
        return piece.startswith("-") and piece[1:].isalpha() and self._option_letters.issuperset(piece)

    def may_edit(self) -> bool:
        """Return whether the text has a redirection, or the name of a program that edits files."""
        if not self._pieces.isdisjoint(_EDITING_PROGRAMS):
            return True
        if "i" in self._option_letters and not self._pieces.isdisjoint(IN_PLACE_EDITORS):
            return True
        return self._command.count(">") > sum(map(self._command.count, _HARMLESS_REDIRECTS))

    def may_write(self, text: str) -> bool:
        """Return whether the command may put this text into a file."""
        return with_tilde(text).translate(_SPLIT_INTO_PIECES) in self._text and self.may_edit()


def longest_piece(pattern: str) -> str:
    """Return a text that a command has if it matches the pattern, unless quotes stand within a word."""
    whole = [piece for piece in _pieces_of(pattern) if piece.startswith("--") or not piece.startswith("-")]
    return max((part for piece in whole for part in piece.split("*")), key=len, default="")


def names_in(command: str) -> list[str]:
    """Return the words that could be paths, in order."""
    return with_tilde(command).translate(_SPLIT_INTO_NAMES).split()


def with_tilde(text: str) -> str:
    """Return a command or a pattern with one spelling of the home folder."""
    return text.replace("$HOME", "~").replace("${HOME}", "~")


def with_home(word: str) -> str:
    """Return a path with the home folder in the place of a leading `~`."""
    if word == "~" or word.startswith("~/"):
        return os.path.expanduser("~") + word[1:]
    return word


def _pieces_of(pattern: str) -> list[str]:
    program, _, arguments = with_tilde(pattern).partition(" ")
    return f"{program.rpartition('/')[2]} {arguments}".translate(_SPLIT_INTO_PIECES).split()
