"""Which encoding a file or some bytes are in. Light: chardet is imported only for what is not plain UTF-8."""

from __future__ import annotations

import io

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import IO

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Windows-1252, Windows-1251 and Shift JIS. With more to choose from, chardet misreads short texts in these.
_LEGACY = ("cp1252", "cp1251", "cp932")
_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 64 << 10


def detect(data: bytes, *, legacy: bool = False) -> str:
    """Return the name of the codec for some bytes, as `detect_in_file` does."""
    return detect_in_file(io.BytesIO(data), legacy=legacy)


def detect_in_file(file: IO[bytes], *, legacy: bool = False) -> str:
    """Return the name of the codec for a file, which is never held whole and is left at any position.

    `legacy` also allows the encodings from before Unicode. It is for what a person saved: in a file that a program
    wrote, a byte that is not Unicode is damage. What fits no one encoding is called UTF-8, so that decoding it shows
    which bytes are wrong.
    """
    sample = _sample(file)
    if _is_utf8(sample):
        return "utf-8-sig" if sample.startswith("\ufeff".encode()) else "utf-8"
    import chardet

    allowed = _UNICODE + _LEGACY if legacy else _UNICODE
    result = chardet.detect(sample, include_encodings=allowed, no_match_encoding=None, compat_names=False)
    encoding = result["encoding"]
    # Nearly any bytes are valid in a legacy encoding, which would turn a mixed file's UTF-8 into garbage unnoticed.
    if encoding is None or (encoding in _LEGACY and _has_some_utf8(file)):
        return "utf-8"
    return encoding


def _sample(file: IO[bytes]) -> bytes:
    """Return the first lines that are not plain ASCII. The others would only outweigh them."""
    sample = bytearray()
    for line in _lines_beyond_ascii(file):
        sample += line
        if len(sample) >= _SAMPLE_BYTES:
            break
    return bytes(sample)


def _has_some_utf8(file: IO[bytes]) -> bool:
    """Return whether a whole line, or a whole string of JSON, is UTF-8 and not ASCII."""
    for line in _lines_beyond_ascii(file):
        if any(not part.isascii() and _is_utf8(part) for part in line.split(b'"')):
            return True
    return False


def _lines_beyond_ascii(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(_CHUNK_BYTES):
        if not _is_ascii(chunk):
            yield from (line for line in chunk.splitlines(keepends=True) if not _is_ascii(line))


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data  # with zeros, it may be UTF-16


def _is_utf8(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
