"""The lines on stdin and stdout, each of which is one message. Light: it imports nothing of the SDK."""

import io
import sys

MAX_MESSAGE = 4 << 20  # bytes, as over HTTP


def read_line() -> bytes:
    """Return the next line, or only its start if it is longer than MAX_MESSAGE. Empty once the client has left."""
    return sys.stdin.buffer.readline(MAX_MESSAGE + 1)


def peek_lines() -> list[bytes]:
    """Wait for input, and return the first lines that have arrived, leaving them to be read."""
    stdin = sys.stdin.buffer
    assert isinstance(stdin, io.BufferedReader)
    return stdin.peek().splitlines()


def write_line(line: str) -> None:
    """Send a line that has its line break already."""
    sys.stdout.buffer.write(line.encode())
    sys.stdout.buffer.flush()
