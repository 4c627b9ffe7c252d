"""A transcript as records, from where the last run stopped, whether it is plain, packed or in UTF-16."""

import codecs
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from typing import Any, BinaryIO, TypedDict

MAX_LINE = 64 << 20
# Decoded, a value of three bytes can take seventy, so a line's length alone does not bound its memory.
MAX_VALUES = 1_000_000
_CHUNK = 1 << 20
_EDGE = 2048
_GLANCE = 1 << 15
_TIME = b'"timestamp":'
# Small, since this much input can unpack to 32,768 times its size.
_PACKED_CHUNK = 1024
# Up to and with the next bracket or comma outside strings, each of which begins a value.
_TO_NEXT_VALUE = r"""(?s)(?:[^"\[{,]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:[\[{,]|\Z)"""


class TooManyValues(ValueError):
    pass


class TranscriptLines:
    """`offset` and `checksum` cover the lines that were handed out."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.offset = 0
        self.checksum = 0
        self.has_unfinished_line = False

    def resume(self, offset: int, checksum: int, edges: int | None) -> bool:
        """Go to `offset`. False if what is before it has changed; given `edges`, only its two ends are compared."""
        if edges is not None and self._stream.seekable():
            self.offset, self.checksum = offset, checksum
            self._stream.seek(offset)
            return edges == self.edges_checksum()
        while self.offset < offset and (chunk := self._stream.read(min(_CHUNK, offset - self.offset))):
            self._passed(chunk)
        return (self.offset, self.checksum) == (offset, checksum)

    def line_at(self, offset: int) -> bytes:
        """Return the line that begins at `offset`. Only for a source that has not been read from."""
        self.resume(offset, 0, 0)
        return self._stream.readline(MAX_LINE)

    def edges_checksum(self) -> int:
        if not self._stream.seekable():
            return 0
        here, size, checksum = self._stream.tell(), min(_EDGE, self.offset), 0
        for start in (0, self.offset - size):
            self._stream.seek(start)
            checksum = zlib.crc32(self._stream.read(size), checksum)
        self._stream.seek(here)
        return checksum

    def __iter__(self) -> Iterator[bytes | None]:
        """None for a line past the limit. A last line that is still being written waits for the next run."""
        while line := self._stream.readline(MAX_LINE + 1):
            if line.endswith(b"\n") or (len(line) <= MAX_LINE and _is_whole(line)):
                self._passed(line)
                yield line
            elif len(line) > MAX_LINE:
                while line:
                    self._passed(line)
                    line = b"" if line.endswith(b"\n") else self._stream.readline(_CHUNK)
                yield None
            else:
                self.has_unfinished_line = bool(line.strip())
                return

    def _passed(self, data: bytes) -> None:
        self.offset += len(data)
        self.checksum = zlib.crc32(data, self.checksum)


@contextmanager
def open_file(path: str) -> Iterator[TranscriptLines]:
    """A file that cannot be unpacked raises OSError."""
    with open(path, "rb", buffering=1 << 17) as file:
        if path.endswith(".zst"):
            yield TranscriptLines(io.BufferedReader(_Chunks(_unpacked(file)), _CHUNK))
        elif (encoding := _encoding(file)).startswith("utf-8"):
            yield TranscriptLines(file)
        else:
            text = codecs.iterdecode(iter(partial(file.read, _CHUNK), b""), encoding, "replace")
            yield TranscriptLines(io.BufferedReader(_Chunks(map(str.encode, text)), _CHUNK))


def from_records(records: Iterable[object]) -> TranscriptLines:
    return TranscriptLines(io.BufferedReader(_Chunks(f"{json.dumps(each)}\n".encode() for each in records), _CHUNK))


def _encoding(file: BinaryIO) -> str:
    start = file.read(4)
    file.seek(0)
    # A crash can leave zeros at the start of a file, which would pass for UTF-32.
    return json.detect_encoding(start) if start.strip(b"\0") else "utf-8"


def _unpacked(file: BinaryIO) -> Iterator[bytes]:
    import zstandard

    frame = None
    try:
        for packed in iter(partial(file.read, _PACKED_CHUNK), b""):
            while packed:
                frame = frame or zstandard.ZstdDecompressor().decompressobj()
                yield frame.decompress(packed)
                frame, packed = (None, frame.unused_data) if frame.eof else (frame, b"")
    except zstandard.ZstdError as error:
        raise OSError(str(error)) from error
    if frame:
        raise OSError("it ends too early")


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(decode(line), dict)
    except TooManyValues:
        return True  # it is skipped, however it ends
    except (ValueError, RecursionError):
        return False


def require_few_values(text: str | bytes) -> None:
    """Raise TooManyValues for JSON that would take far more memory than it has bytes."""
    if len(text) <= MAX_VALUES:
        return
    pattern: Any = _TO_NEXT_VALUE if isinstance(text, str) else _TO_NEXT_VALUE.encode()
    if next(islice(re.finditer(pattern, text), MAX_VALUES, None), None):
        raise TooManyValues(f"more than {MAX_VALUES:,} values")


def loads(text: str) -> Any:
    """Decode JSON that a record holds as a string, within the limit of a record."""
    require_few_values(text)
    return json.loads(text, strict=False)


def decode(line: bytes) -> Any:
    """Lenient: a stray byte or a lone surrogate costs one character, not the record."""
    require_few_values(line)
    return json.loads(line.decode(errors="replace").lstrip("\ufeff\0"), strict=False)


@cache
def bulk_decoder(keys: tuple[str, ...]) -> Callable[[bytes], Any]:
    """As `decode`, for only these keys, if any are given. Several times as fast, but slow to load."""
    import msgspec

    fast = msgspec.json.Decoder(_shape(keys)).decode

    def either(line: bytes) -> Any:
        require_few_values(line)
        try:
            return fast(line)
        except (msgspec.DecodeError, ValueError):
            return decode(line)

    return either


def _shape(keys: Iterable[str]) -> Any:
    """`a.b` is the key b in the object under a."""
    inner: dict[str, list[str]] = {}
    for name, _, rest in (key.partition(".") for key in filter(None, keys)):
        inner.setdefault(name, []).append(rest)
    fields = {name: _shape(rests) for name, rests in inner.items()}
    return TypedDict("shape", fields, total=False) if fields else Any  # type: ignore[operator]


def time_span(path: str) -> tuple[bytes, bytes]:
    """The first and the last timestamp in a file, as they are written there."""
    try:
        with open(path, "rb") as file:
            head = file.read(_GLANCE)
            file.seek(max(os.fstat(file.fileno()).st_size - _GLANCE, 0))
            first, last = head.partition(_TIME)[2], file.read(_GLANCE).rpartition(_TIME)[2]
    except OSError:
        return b"", b""
    return first[:32].lstrip(b' "').partition(b'"')[0], last[:32].lstrip(b' "').partition(b'"')[0]
