"""Reading a transcript line by line, from where the last run stopped, whether it is plain, compressed or in UTF-16."""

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

from lore.base import text_encoding

MAX_LINE = 64 << 20
# Decoded, a value of three bytes can take seventy, so a line's length alone does not bound its memory.
MAX_VALUES = 1_000_000
_CHUNK = 1 << 20
_EDGE_BYTES = 2048
_ENCODING_BYTES = 64
_TIME_SEARCH_BYTES = 1 << 15
_TIME_KEY = b'"timestamp":'
# Small, since this much input can unpack to 32,768 times its size.
_COMPRESSED_CHUNK = 1024
# Up to and with the next bracket or comma outside strings, each of which begins a value.
_TO_NEXT_VALUE = r"""(?s)(?:[^"\[{,]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:[\[{,]|\Z)"""


class TooManyValues(ValueError):
    pass


class TranscriptLines:
    """The lines of one transcript. `offset` and `checksum` cover those that were handed out."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.offset = 0
        self.checksum = 0
        self.has_unfinished_line = False

    def resume(self, offset: int, checksum: int, edges: int | None) -> bool:
        """Go to `offset`, and return False if what is before it has changed.

        Given `edges`, an earlier `edges_checksum`, only the two ends of that part are compared.
        """
        if edges is not None and self._stream.seekable():
            self.offset = offset
            self.checksum = checksum
            self._stream.seek(offset)
            return edges == self.edges_checksum()
        while self.offset < offset:
            chunk = self._stream.read(min(_CHUNK, offset - self.offset))
            if not chunk:
                break
            self._count_as_read(chunk)
        return self.offset == offset and self.checksum == checksum

    def line_at(self, offset: int) -> bytes:
        """Return the line that begins at `offset`. Only for a source that has not been read from."""
        self.resume(offset, 0, 0)
        return self._stream.readline(MAX_LINE)

    def edges_checksum(self) -> int:
        """Return a checksum of the start and the end of what has been read. It is 0 for a stream that cannot seek."""
        if not self._stream.seekable():
            return 0
        position = self._stream.tell()
        size = min(_EDGE_BYTES, self.offset)
        checksum = 0
        for start in (0, self.offset - size):
            self._stream.seek(start)
            checksum = zlib.crc32(self._stream.read(size), checksum)
        self._stream.seek(position)
        return checksum

    def __iter__(self) -> Iterator[bytes | None]:
        """Yield each line, or None for one past the limit. A last line that is still being written has to wait."""
        while line := self._stream.readline(MAX_LINE + 1):
            if line.endswith(b"\n") or (len(line) <= MAX_LINE and _is_whole_record(line)):
                self._count_as_read(line)
                yield line
            elif len(line) > MAX_LINE:
                self._skip_long_line(line)
                yield None
            else:
                self.has_unfinished_line = bool(line.strip())
                return

    def _skip_long_line(self, piece: bytes) -> None:
        """Read on to the end of the line that begins with this piece."""
        while piece:
            self._count_as_read(piece)
            if piece.endswith(b"\n"):
                return
            piece = self._stream.readline(_CHUNK)

    def _count_as_read(self, data: bytes) -> None:
        self.offset += len(data)
        self.checksum = zlib.crc32(data, self.checksum)


@contextmanager
def open_file(path: str) -> Iterator[TranscriptLines]:
    """Open a file of JSON Lines. One that cannot be decompressed raises OSError."""
    with open(path, "rb", buffering=1 << 17) as file:
        if path.endswith(".zst"):
            yield _from_chunks(_decompress(file))
            return
        encoding = text_encoding.detect(file.read(_ENCODING_BYTES))
        file.seek(0)
        if encoding.startswith("utf-8"):
            yield TranscriptLines(file)
        else:
            texts = codecs.iterdecode(iter(partial(file.read, _CHUNK), b""), encoding, "replace")
            yield _from_chunks(map(str.encode, texts))


def read_whole(path: str) -> str:
    """Return the text of a transcript that has to be read at once. Raises OSError if it is too large for that."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_LINE:
            raise OSError(f"it is larger than {MAX_LINE >> 20} MiB")
        data = file.read()
    encoding = text_encoding.detect(data[:_ENCODING_BYTES])
    return io.TextIOWrapper(io.BytesIO(data), encoding, "replace").read().lstrip("\ufeff")


def from_records(records: Iterable[object]) -> TranscriptLines:
    """Return these records as if they were a file of JSON Lines."""
    return _from_chunks(f"{json.dumps(record)}\n".encode() for record in records)


def _from_chunks(chunks: Iterable[bytes]) -> TranscriptLines:
    return TranscriptLines(io.BufferedReader(_ChunkStream(chunks), _CHUNK))


def _decompress(file: BinaryIO) -> Iterator[bytes]:
    """Yield the contents of a zstd file, which may have several frames."""
    import zstandard

    frame = None
    try:
        for compressed in iter(partial(file.read, _COMPRESSED_CHUNK), b""):
            while compressed:
                if frame is None:
                    frame = zstandard.ZstdDecompressor().decompressobj()
                yield frame.decompress(compressed)
                if not frame.eof:
                    break
                compressed = frame.unused_data
                frame = None
    except zstandard.ZstdError as error:
        raise OSError(str(error)) from error
    if frame:
        raise OSError("it ends too early")


class _ChunkStream(io.RawIOBase):
    """A stream that reads from chunks of bytes."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


def _is_whole_record(line: bytes) -> bool:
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
    values_past_limit = islice(re.finditer(pattern, text), MAX_VALUES, None)
    if next(values_past_limit, None):
        raise TooManyValues(f"more than {MAX_VALUES:,} values")


def loads(text: str) -> Any:
    """Decode JSON that a record holds as a string, within the limit of a record."""
    require_few_values(text)
    return json.loads(text, strict=False)


def decode(line: bytes) -> Any:
    """Decode a record leniently: a stray byte or a lone surrogate costs one character, not the record."""
    require_few_values(line)
    return json.loads(line.decode(errors="replace").lstrip("\ufeff\0"), strict=False)


@cache
def bulk_decoder(keys: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Return a function like `decode` for only these keys, if any. It is several times as fast, but slow to load."""
    import msgspec

    decode_fast = msgspec.json.Decoder(_type_with_keys(keys)).decode

    def decode_line(line: bytes) -> Any:
        require_few_values(line)
        try:
            return decode_fast(line)
        except (msgspec.DecodeError, ValueError):
            return decode(line)

    return decode_line


def _type_with_keys(keys: Iterable[str]) -> Any:
    """Return a TypedDict of these keys, where `a.b` is the key b in the object under a. Without keys, return Any."""
    inner_keys: dict[str, list[str]] = {}
    for key in filter(None, keys):
        name, _, rest = key.partition(".")
        inner_keys.setdefault(name, []).append(rest)
    if not inner_keys:
        return Any
    fields = {name: _type_with_keys(rests) for name, rests in inner_keys.items()}
    return TypedDict("shape", fields, total=False)  # type: ignore[operator]


def time_span(path: str) -> tuple[bytes, bytes]:
    """Return the first and the last timestamp in a file, as they are written there."""
    try:
        with open(path, "rb") as file:
            head = file.read(_TIME_SEARCH_BYTES)
            file.seek(max(os.fstat(file.fileno()).st_size - _TIME_SEARCH_BYTES, 0))
            tail = file.read(_TIME_SEARCH_BYTES)
    except OSError:
        return b"", b""
    return _leading_string(head.partition(_TIME_KEY)[2]), _leading_string(tail.rpartition(_TIME_KEY)[2])


def _leading_string(data: bytes) -> bytes:
    return data[:32].lstrip(b' "').partition(b'"')[0]
