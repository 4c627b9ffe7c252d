"""The calls over a pair of pipes, as ssh gives them (protocol/exchange.md, "Pipes")."""

from typing import IO

from lore.errors import Damaged, LoreError
from lore.wire import calls

# A shell's start-up files may print first.
BANNER = b"\0lore/2\n"
OK, REFUSED = "ok", "refused"
_MAX_CHATTER = 64 << 10


def write(pipe: IO[bytes], label: str, body: bytes) -> None:
    payload = label.encode() + b"\n" + body
    pipe.write(len(payload).to_bytes(4) + payload)
    pipe.flush()


def read(pipe: IO[bytes]) -> tuple[str, bytes] | None:
    """None at the end of the pipe, also in mid-frame."""
    if len(prefix := pipe.read(4)) < 4:
        return None
    calls.check_size(length := int.from_bytes(prefix))
    if len(payload := pipe.read(length)) < length:
        return None
    label, _, body = payload.partition(b"\n")
    return label.decode(errors="replace"), body


def skip_to_banner(pipe: IO[bytes]) -> bool:
    seen = 0
    while not (line := pipe.readline(_MAX_CHATTER)).endswith(BANNER):
        if not line:
            return False
        if (seen := seen + len(line)) > _MAX_CHATTER:
            raise Damaged("The other side prints text, and does not answer.", hint="Check its shell's start-up files.")
    return True


def serve(remote: calls.Remote, source: IO[bytes], sink: IO[bytes]) -> None:
    sink.write(BANNER)
    sink.flush()
    while frame := read(source):
        verb, body = frame
        try:
            reply = remote.ask(calls.decode(body, calls.named(verb)))
            write(sink, OK, calls.encode(reply))
        except LoreError as error:
            write(sink, REFUSED, calls.encode(calls.refusal(error)))
