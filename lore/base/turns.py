"""Doing long work under a lock in short turns, so that other writers get the lock in between."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

MAX_STEPS = 200  # in one turn
TURN_SECONDS = 0.25
PAUSE_SECONDS = 0.11  # SQLite has no queue: a writer that waits tries again every 0.1 seconds

Step = TypeVar("Step")


class Turns:
    """The turns that one job takes at one lock."""

    def __init__(self, lock: Callable[[], AbstractContextManager[object]]) -> None:
        self._lock = lock
        self._paused_at = -math.inf
        self._released_at = -math.inf

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold the lock, after a pause if the turns since the last one have been long enough."""
        has_been_idle = time.monotonic() - self._released_at >= PAUSE_SECONDS
        if has_been_idle or self._is_time_up():
            self.pause()
        with self._lock():
            yield
        self._released_at = time.monotonic()

    @contextmanager
    def after_pause(self) -> Iterator[None]:
        """Take a turn that is long by itself. The block takes the lock."""
        self.pause()
        yield
        self._released_at = time.monotonic()

    def pause(self) -> None:
        """Leave the lock free until every waiting writer has had a try."""
        time.sleep(max(self._released_at + PAUSE_SECONDS - time.monotonic(), 0))
        self._paused_at = time.monotonic()

    def run(self, steps: Iterable[Step], do: Callable[[Step], object]) -> None:
        """Do each step under the lock. No step is split between turns."""
        remaining = deque(steps)
        while remaining:
            with self.take():
                for _ in range(min(MAX_STEPS, len(remaining))):
                    do(remaining.popleft())
                    if self._is_time_up():
                        break

    def _is_time_up(self) -> bool:
        return time.monotonic() - self._paused_at >= TURN_SECONDS
