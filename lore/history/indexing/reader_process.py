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
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.parse_transcript import ReadChunk, TranscriptParser
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.indexing.what_is_kept import TextCleaner

_BLOCK_BYTES = 1 << 16
_MAX_BLOCKS = 256  # how far ahead it may get


class ReadAhead:
    """What the second process delivers. Its transcripts have to be asked for in the order in which they were given."""

    def __init__(self, transcripts: list[Transcript], pipe: IO[bytes]) -> None:
        self._sources = {transcript.source for transcript in transcripts}
        self._pipe = pipe
        self._is_mid_transcript = False

    def has(self, transcript: Transcript) -> bool:
        return transcript.source in self._sources

    def read_chunks(self) -> Iterator[ReadChunk]:
        """Yield the chunks of the next transcript. Raise EOFError if it could not be read to its end."""
        while self._is_mid_transcript:  # the rest of one that was excluded
            self._receive()
        while True:
            chunk = self._receive()
            if chunk is None:
                raise EOFError
            yield chunk
            if chunk.is_last:
                return

    def _receive(self) -> ReadChunk | None:
        chunk: ReadChunk | None = None
        with suppress(EOFError, pickle.UnpicklingError):
            chunk = pickle.load(self._pipe)
        self._is_mid_transcript = chunk is not None and not chunk.is_last
        return chunk


@contextmanager
def running(transcripts: list[Transcript], cleaner: TextCleaner, policy: IndexPolicy) -> Iterator[ReadAhead | None]:
    """Start the process, and end it afterwards. Give None if it cannot be started."""
    # -P keeps the current folder, which is someone's repository, out of the module path.
    command = [sys.executable, "-P", "-m", __name__]
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Windows would open one for a child of the worker
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, creationflags=flags
        )
    except OSError:
        yield None
        return
    assert process.stdin and process.stdout
    try:
        with suppress(OSError), process.stdin:  # it has ended already
            pickle.dump((transcripts, cleaner, policy), process.stdin)
        yield ReadAhead(transcripts, process.stdout)
    finally:
        process.kill()
        process.stdout.close()
        process.wait()


def _produce(blocks: queue.Queue[bytes]) -> None:
    """Parse the transcripts that stdin names, and queue their pickled chunks. An empty block marks the end."""
    try:
        transcripts, cleaner, policy = pickle.load(sys.stdin.buffer)
        for transcript in transcripts:
            for chunk in _chunks(transcript, cleaner, policy):
                data = pickle.dumps(chunk)
                for start in range(0, len(data), _BLOCK_BYTES):
                    blocks.put(data[start : start + _BLOCK_BYTES])
    finally:
        blocks.put(b"")


def _chunks(transcript: Transcript, cleaner: TextCleaner, policy: IndexPolicy) -> Iterator[ReadChunk | None]:
    """Yield a transcript's chunks, and None in the place of what cannot be read."""
    decode = transcript_lines.bulk_decoder(transcript.reader.keys)
    parser = TranscriptParser(transcript, "{}", decode, cleaner, policy)
    try:
        with transcript.reader.open_records(transcript.path) as lines:
            yield from parser.read_chunks(lines)
    except OSError:
        yield None


def _serve() -> None:
    """Send the chunks to stdout. That fails once the indexer is gone, however it ended, and so ends this process."""
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.0005)
    blocks: queue.Queue[bytes] = queue.Queue(_MAX_BLOCKS)
    threading.Thread(target=_produce, args=(blocks,), daemon=True).start()
    for block in iter(blocks.get, b""):
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
