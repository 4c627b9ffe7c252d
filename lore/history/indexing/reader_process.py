"""A second process that reads and scrubs new transcripts while the first stores them. It writes no file.

It is only a short cut: whatever it does not deliver, the indexer reads itself.
"""

import gc
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from lore.agents import transcript_lines
from lore.history.indexing.abridge import Cleaner
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.parse import Intake, Stride
from lore.history.indexing.what_is_indexed import Policy

_CHUNK, _CHUNKS = 1 << 16, 256  # how far ahead it may get


class Ahead:
    """Its transcripts have to be asked for in the order in which they were given."""

    def __init__(self, transcripts: list[Transcript], pipe: IO[bytes]) -> None:
        self._sources = {each.source for each in transcripts}
        self._pipe = pipe
        self._is_within_one = False

    def has(self, transcript: Transcript) -> bool:
        return transcript.source in self._sources

    def strides(self) -> Iterator[Stride]:
        """Of the next transcript. Raises EOFError if it could not be read to its end."""
        while self._is_within_one:  # the rest of one that was excluded
            self._next()
        while stride := self._next():
            yield stride
            if stride.ended:
                return
        raise EOFError

    def _next(self) -> Stride | None:
        stride: Stride | None = None
        with suppress(EOFError, pickle.UnpicklingError):
            stride = pickle.load(self._pipe)
        self._is_within_one = stride is not None and not stride.ended
        return stride


@contextmanager
def started(transcripts: list[Transcript], cleaner: Cleaner, policy: Policy) -> Iterator[Ahead | None]:
    # -P keeps the current folder, which is someone's repository, out of the module path.
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Windows would open one for a child of the worker
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, creationflags=flags)
    except OSError:
        yield None
        return
    assert process.stdin and process.stdout
    try:
        with suppress(OSError), process.stdin:  # it has ended already
            pickle.dump((transcripts, cleaner, policy), process.stdin)
        yield Ahead(transcripts, process.stdout)
    finally:
        process.kill()
        process.stdout.close()
        process.wait()


def _produce(chunks: queue.Queue[bytes]) -> None:
    try:
        transcripts, cleaner, policy = pickle.load(sys.stdin.buffer)
        for stride in (stride for each in transcripts for stride in _strides(each, cleaner, policy)):
            data = pickle.dumps(stride)
            for start in range(0, len(data), _CHUNK):
                chunks.put(data[start : start + _CHUNK])
    finally:
        chunks.put(b"")


def _strides(transcript: Transcript, cleaner: Cleaner, policy: Policy) -> Iterator[Stride | None]:
    intake = Intake(transcript, "{}", transcript_lines.bulk_decoder(transcript.reader.keys), cleaner, policy)
    try:
        with transcript.reader.records(transcript.path) as source:
            yield from intake.strides(source)
    except OSError:
        yield None


def _serve() -> None:
    """Writing fails once the indexer is gone, however it ended, and that ends this process too."""
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.0005)
    chunks: queue.Queue[bytes] = queue.Queue(_CHUNKS)
    threading.Thread(target=_produce, args=(chunks,), daemon=True).start()
    for chunk in iter(chunks.get, b""):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
