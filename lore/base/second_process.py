"""Running a generator in a second process, ahead of the one that uses its items.

It is only a short cut: what the second process does not deliver, the first has to compute itself. The generator's
function and items are pickled. `multiprocessing` is not used, since its child may import from the current folder.
"""

import gc
import itertools
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any, TypeVar

Item = TypeVar("Item")

_BLOCK_BYTES = 1 << 16
_ITEMS_PER_PAGE = 200


@contextmanager
def running(produce: Callable[[], Iterator[Item]], *, blocks_ahead: int) -> Iterator[Iterator[Item]]:
    """Start the process, give its items, and end it afterwards. They stop early if it fails, or cannot be started.

    It gets up to `blocks_ahead` blocks ahead. An item is one block, or one for every 64 KB.
    """
    # -P keeps the current folder, which is someone's repository, out of the module path.
    command = [sys.executable, "-P", "-m", __name__]
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Windows would open one for a child of the worker
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, creationflags=flags
        )
    except OSError:
        yield iter(())
        return
    assert process.stdin and process.stdout
    try:
        with suppress(OSError), process.stdin:  # it has ended already
            pickle.dump((produce, blocks_ahead), process.stdin)
        yield _receive(process.stdout)
    finally:
        process.kill()
        process.stdout.close()
        process.wait()


def computed_ahead(produce: Callable[[], Iterator[Item]]) -> Iterator[Item]:
    """Yield all of a generator's many small items. If the process fails, the rest and any error come from this one."""
    delivered = 0
    with running(partial(_in_pages, produce), blocks_ahead=64) as pages:
        for page in pages:
            if not page:
                return
            yield from page
            delivered += len(page)
    yield from itertools.islice(produce(), delivered, None)


def _in_pages(produce: Callable[[], Iterator[Item]]) -> Iterator[list[Item]]:
    """Yield the items in lists. An empty one marks the end."""
    items = produce()
    while page := list(itertools.islice(items, _ITEMS_PER_PAGE)):
        yield page
    yield []


def _receive(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _queue_items(produce: Callable[[], Iterator[object]], blocks: queue.Queue[bytes]) -> None:
    """Queue the pickled items. An empty block marks the end."""
    try:
        for item in produce():
            data = pickle.dumps(item)
            for start in range(0, len(data), _BLOCK_BYTES):
                blocks.put(data[start : start + _BLOCK_BYTES])
    finally:
        blocks.put(b"")


def _serve() -> None:
    """Send the items to stdout. That fails once the first process is gone, however it ended, and so ends this one."""
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.0005)
    produce, blocks_ahead = pickle.load(sys.stdin.buffer)
    blocks: queue.Queue[bytes] = queue.Queue(blocks_ahead)
    threading.Thread(target=_queue_items, args=(produce, blocks), daemon=True).start()
    for block in iter(blocks.get, b""):
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
