"""A second process that reads and scrubs new transcripts while the first stores them. It writes no file.

It is only a short cut: whatever it does not deliver, the indexer reads itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from lore.agents import transcript_lines
from lore.base import second_process
from lore.history.indexing.find_transcripts import Transcript
from lore.history.indexing.parse_transcript import ReadChunk, TranscriptParser
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.indexing.what_is_kept import TextCleaner

_BLOCKS_AHEAD = 256


class ReadAhead:
    """What the second process delivers. Its transcripts have to be asked for in the order in which they were given."""

    def __init__(self, transcripts: list[Transcript], chunks: Iterator[ReadChunk | None]) -> None:
        self._sources = {transcript.source for transcript in transcripts}
        self._chunks = chunks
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
        chunk = next(self._chunks, None)
        self._is_mid_transcript = chunk is not None and not chunk.is_last
        return chunk


@contextmanager
def running(transcripts: list[Transcript], cleaner: TextCleaner, policy: IndexPolicy) -> Iterator[ReadAhead]:
    """Start the process, and end it afterwards."""
    produce = partial(_parse_all, transcripts, cleaner, policy)
    with second_process.running(produce, blocks_ahead=_BLOCKS_AHEAD) as chunks:
        yield ReadAhead(transcripts, chunks)


def _parse_all(transcripts: list[Transcript], cleaner: TextCleaner, policy: IndexPolicy) -> Iterator[ReadChunk | None]:
    """Yield each transcript's chunks, and None in the place of what cannot be read."""
    for transcript in transcripts:
        decode = transcript_lines.bulk_decoder(transcript.reader.keys)
        parser = TranscriptParser(transcript, "{}", decode, cleaner, policy)
        try:
            with transcript.reader.open_records(transcript.path) as lines:
                yield from parser.read_chunks(lines)
        except OSError:
            yield None
