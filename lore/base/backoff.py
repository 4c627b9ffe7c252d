"""How long to wait before trying again: exponential back-off with jitter."""

import math
import random

_MAX_DOUBLINGS = 20


def delay(doublings: int, *, base: float, limit: float = math.inf, jitter: float) -> float:
    """Return `base` doubled so many times, up to `limit`, and then moved at random by up to the share `jitter`."""
    doubled = base * (1 << min(doublings, _MAX_DOUBLINGS))
    return min(doubled, limit) * random.uniform(1 - jitter, 1 + jitter)
