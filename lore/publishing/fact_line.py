"""A fact as one Markdown list item: its text, escaped so that it stays text, and the files that it is for."""

import re
from typing import NamedTuple

from lore.base.text import clean, digest
from lore.core.model.ops import Value

_MAX_ITEM_CHARS = 16_000  # no fact is this long, with all its globs and escapes
_LIMIT_START = "(only for files matching "
_LIMIT = re.compile(r" \(only for files matching ((?:`[^`]+`, )*`[^`]+`)(?:, except ((?:`[^`]+`, )*`[^`]+`))?\)$")
_CODE_SPAN = r"(?<!`)(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`)"
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
# In order: what would be an escape, an include, a tag, a comment, an image, and the limit to some files.
_INLINE_SYNTAX = re.compile(
    rf"{_CODE_SPAN}|\\(?={_PUNCTUATION})|(?<![A-Za-z0-9])@(?=\S)|<(?=[A-Za-z/?])|(?<=<)!|!(?=\[)"
    r"|\((?=only for files matching )"
)
# Matches up to the character that would begin a heading, a quote, a list, a rule, a fence or a link's definition.
_BLOCK_SYNTAX = re.compile(r"(?=#+(?: |$)|>|[-+*](?: |$)|[-*_ ]+$|~~~|```[^`]*$|\[[^\]]*\]:)|\d+(?=[.)](?: |$))")
_ESCAPE = re.compile(rf"\\(?P<escaped>{_PUNCTUATION})|{_CODE_SPAN}")
_PLAIN_NAME = r"[^/*?\[\]{}\\!]+"
_ONE_FOLDER = re.compile(rf"(?=.*/.)/?((?:{_PLAIN_NAME}/)+)(?:\*\*(?:/\*)?)?")


class Wording(NamedTuple):
    """What a fact or a line says, and for which files."""

    text: str
    paths: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, paths: tuple[str, ...]) -> "Wording":
        """Return a wording in which a folder has one spelling, so that `/api/` and `api/**` are equal."""
        folder = only_folder(paths)
        if folder:
            return cls(text, (f"{folder}/**",))
        return cls(text, paths)

    @classmethod
    def of_value(cls, value: Value) -> "Wording":
        return cls.of(value.text, value.paths)

    @property
    def mark(self) -> str:
        """A short hash that stands for it in lore's notes."""
        return digest(self.text, *self.paths)[:16]


def only_folder(paths: tuple[str, ...]) -> str:
    """Return the folder if the globs mean all of one folder, and else an empty string."""
    if len(paths) != 1:
        return ""
    match = _ONE_FOLDER.fullmatch(paths[0])
    return match[1].rstrip("/") if match else ""


def format_item(wording: Wording, file_paths: tuple[str, ...] = ()) -> str:
    """Return what follows the bullet. `file_paths` are the globs that the file has anyway."""
    text = _INLINE_SYNTAX.sub(_escape, wording.text)
    start = _BLOCK_SYNTAX.match(text)
    if start:
        text = f"{start[0]}\\{text[start.end() :]}"
    if wording.paths == file_paths or not wording.paths:
        return text
    limit = ", ".join(f"`{glob}`" for glob in wording.paths if not glob.startswith("!"))
    exceptions = ", ".join(f"`{glob[1:]}`" for glob in wording.paths if glob.startswith("!"))
    if exceptions:
        limit += f", except {exceptions}"
    return f"{text} {_LIMIT_START}{limit})"


def parse_item(item: str, file_paths: tuple[str, ...] = ()) -> Wording:
    """Return what a list item says. It undoes `format_item`."""
    if len(item) > _MAX_ITEM_CHARS:
        return Wording.of(item, file_paths)
    text = clean(item)
    paths = file_paths
    limit = _LIMIT.search(text)
    if limit:
        text = text[: limit.start()]
        exceptions = [f"!{glob}" for glob in _globs_in(limit[2] or "")]
        paths = (*_globs_in(limit[1]), *exceptions)
    return Wording.of(_ESCAPE.sub(_unescape, text), paths)


def _globs_in(listing: str) -> list[str]:
    return sorted(re.findall(r"`([^`]+)`", listing))


def _escape(match: re.Match[str]) -> str:
    if match["ticks"]:
        return match[0]
    return f"\\{match[0]}"


def _unescape(match: re.Match[str]) -> str:
    return match["escaped"] or match[0]
