"""The calls over a pair of pipes, as ssh gives them (protocol/exchange.md, "Pipes")."""

from typing import IO

from lore.errors import Damaged, LoreError
from lore.wire import calls

# A shell's start-up files may print first.
BANNER = b"\0lore/2\n"
OK = "ok"
REFUSED = "refused"
_MAX_BYTES_BEFORE_BANNER = 64 << 10


def write(pipe: IO[bytes], label: str, body: bytes) -> None:
    payload = label.encode() + b"\n" + body
    pipe.write(len(payload).to_bytes(4) + payload)
    pipe.flush()


def read(pipe: IO[bytes]) -> tuple[str, bytes] | None:
    """Return the next frame's label and body. None at the end of the pipe, also in mid-frame."""
    prefix = pipe.read(4)
    if len(prefix) < 4:
        return None
    length = int.from_bytes(prefix)
    calls.check_size(length)
    payload = pipe.read(length)
    if len(payload) < length:
        return None
    label, _, body = payload.partition(b"\n")
    return label.decode(errors="replace"), body


def skip_to_banner(pipe: IO[bytes]) -> bool:
    """Read up to and with the banner. Return False if the pipe ends first."""
    skipped = 0
    while line := pipe.readline(_MAX_BYTES_BEFORE_BANNER):
        if line.endswith(BANNER):
            return True
        skipped += len(line)
        if skipped > _MAX_BYTES_BEFORE_BANNER:
            raise Damaged("The other side prints text, and does not answer.", hint="Check its shell's start-up files.")
    return False


def serve(remote: calls.Remote, source: IO[bytes], sink: IO[bytes]) -> None:
    """Answer the calls that come from `source` until it ends."""
    sink.write(BANNER)
    sink.flush()
    while frame := read(source):
        verb, body = frame
        try:
            reply = remote.ask(calls.decode(body, calls.call_type(verb)))
            write(sink, OK, calls.encode(reply))
        except LoreError as error:
            write(sink, REFUSED, calls.encode(calls.refusal_for(error)))
