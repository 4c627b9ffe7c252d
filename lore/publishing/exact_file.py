"""Reading and writing a checkout's text files so that every byte which is not edited stays as it is."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lore.base import files, text_encoding
from lore.errors import BadFile, TooLarge

MAX_BYTES = 1 << 20
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MERGE_MARKER = re.compile(r"(?:<{7}|>{7})(?: \S.*)?")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


class ExactFile:
    """A file's lines, each with its own end. Edit `lines`, and pass it to `write_all`."""

    def __init__(self, name: str, data: bytes | None) -> None:
        """`name` is the file's path from the checkout's top, after any symlink. Without `data` it is absent."""
        self.name = name
        self.original = data
        self.is_deleted = False
        self.encoding = _encoding_of(data or b"")
        try:
            text = (data or b"").decode(self.encoding, "surrogateescape")
        except UnicodeDecodeError:
            raise BadFile(f"{name} is not a text file.", hint="Save it as UTF-8.") from None
        self._byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
        self.original_lines: Sequence[str] = _LINE.findall(text.removeprefix("\ufeff"))
        self.lines: list[str] = list(self.original_lines)

    @classmethod
    def read(cls, top: Path, name: str) -> "ExactFile":
        """Read a file of the checkout, through any symlink that stays inside."""
        real_name = resolve_inside(top, name)
        path = top / real_name
        if not path.exists() and not path.is_symlink():
            return cls(real_name, None)
        if not path.is_file():
            raise BadFile(f"{name} is not a plain file.")
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TooLarge(f"{name} is larger than 1 MiB.", hint="Check that it is the right file.")
        return cls(real_name, data)

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @property
    def bare_lines(self) -> list[str]:
        """The lines without their ends."""
        return [line.rstrip("\r\n") for line in self.lines]

    @property
    def is_changed(self) -> bool:
        return self.lines != self.original_lines

    @property
    def line_end(self) -> str:
        """The line end that the file mostly has."""
        ends = Counter(line[len(line.rstrip("\r\n")) :] for line in self.original_lines)
        del ends[""]
        return max(ends, key=ends.__getitem__, default="\n")

    def insert(self, position: int, new_lines: Sequence[str]) -> None:
        """Insert lines that have no ends. A file that lacks its last line end still does afterwards."""
        ended = [line + self.line_end for line in new_lines]
        if ended and self.lines and position == len(self.lines) and not self.lines[-1].endswith(("\r", "\n")):
            self.lines[-1] += self.line_end
            ended[-1] = new_lines[-1]
        self.lines[position:position] = ended

    def delete(self, start: int, end: int) -> None:
        """Delete lines. It undoes `insert`."""
        lacks_last_end = end == len(self.lines) and not self.lines[-1].endswith(("\r", "\n"))
        del self.lines[start:end]
        if lacks_last_end and self.lines:
            self.lines[-1] = self.lines[-1].rstrip("\r\n")

    def to_bytes(self) -> bytes:
        """Return the new content in the file's encoding, or raise if that cannot be done without loss."""
        if self._encode("".join(self.original_lines)) != (self.original or b""):
            raise BadFile(f"{self.name} is in {self.encoding}, and would not stay as it is.", hint="Save it as UTF-8.")
        return self._encode(self.text)

    def _encode(self, text: str) -> bytes:
        try:
            return (self._byte_order_mark + text).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            message = f"{self.name} is in {self.encoding}, which cannot hold {error.object[error.start]!r}."
            raise BadFile(message, hint="Save it as UTF-8.") from None


def _encoding_of(data: bytes) -> str:
    """Return a codec that leaves a byte-order mark in the text."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    return text_encoding.detect(data, legacy=True)


def is_merge_marker(line: str) -> bool:
    return bool(_MERGE_MARKER.fullmatch(line.rstrip()))


def resolve_inside(top: Path, name: str) -> str:
    """Return a path from the checkout's top with its symlinks followed, or raise if it leads out."""
    real_path = Path(os.path.realpath(top / name))
    if real_path.is_relative_to(top):
        inside = real_path.relative_to(top)
        if ".git" not in map(str.lower, inside.parts):
            return inside.as_posix()
    raise BadFile(f"{name} leads out of the checkout's files.", hint="Name a file inside it, with --file.")


def write_all(top: Path, changed: Sequence[ExactFile]) -> None:
    """Write all of the files, or none. One that was saved by someone else meanwhile is not overwritten."""
    contents = [None if file.is_deleted else file.to_bytes() for file in changed]
    for file in changed:
        if ExactFile.read(top, file.name).original != file.original:
            raise BadFile(f"{file.name} changed just now. Nothing was written.", hint="Run the command again.")
        if file.original is not None and not os.access(top / file.name, os.W_OK):
            raise BadFile(f"{file.name} is read-only. Nothing was written.")
    written = []
    try:
        for file, content in zip(changed, contents, strict=True):
            _write(top / file.name, content)
            written.append(file)
    except OSError as error:
        for file in written:
            _write(top / file.name, file.original)
        raise BadFile(f"{error.filename} cannot be written: {error.strerror}. Nothing was changed.") from None


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        files.remove(path)
        return
    is_new = not path.exists()
    if is_new:  # so that it gets the person's usual mode, and not the store's
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    try:
        files.write(path, [content])
    except OSError:
        if is_new:
            files.remove(path)
        raise
