from lore.base import backoff


def test_the_delay_doubles_up_to_its_limit():
    assert [backoff.delay(count, base=1, limit=5, jitter=0) for count in (0, 1, 2, 3, 10**9)] == [1, 2, 4, 5, 5]


def test_jitter_spreads_the_delays_also_at_the_limit():
    delays = {backoff.delay(9, base=1, limit=4, jitter=0.25) for _ in range(100)}
    assert len(delays) > 1
    assert all(3 <= delay <= 5 for delay in delays)
