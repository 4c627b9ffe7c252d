"""Limiting how often a caller may ask. Each process counts for itself."""

import threading
import time
from collections.abc import Callable, Hashable

from lore.errors import RateLimited

_BURST_SECONDS = 10


class RateLimiter:
    """A limit on each caller's requests a second, which allows a burst of ten seconds' worth."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._cost = 1 / per_second
        self._clock = clock
        self._paid_until: dict[Hashable, float] = {}
        self._lock = threading.Lock()

    def spend(self, caller: Hashable) -> None:
        """Count one request. Raises RateLimited if the caller has made too many."""
        with self._lock:
            now = self._clock()
            owed = max(self._paid_until.get(caller, now), now)
            if owed - now >= _BURST_SECONDS:
                raise RateLimited("Too many requests.")
            self._paid_until[caller] = owed + self._cost
