import time
from datetime import UTC, datetime, timedelta

import pytest

from lore.model.gate import Actor
from lore.service import catching_up
from lore.service.context import Context, wall_clock
from tests.support.transcripts import ClaudeTranscript


@pytest.fixture
def talk(home):
    """Begins a conversation that fell silent some hours ago, each after the one before."""
    times = (datetime.now(UTC) - timedelta(hours=20, minutes=-10 * number) for number in range(100))

    def begin(*prompts, agent=ClaudeTranscript, cwd=None):
        transcript = agent(home, cwd, at=next(times))
        for prompt in prompts:
            transcript.user(prompt).assistant("Done.")
        return transcript

    return begin


@pytest.fixture
def at_noon(home):
    """A time zone in which it is about noon, so that no day's budget ends during the test."""
    home.env["TZ"] = f"NOON{datetime.now(UTC).hour - 12:+d}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", home.env["TZ"])
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def worker(home, at_noon):
    """Does the worker's reviewing in this process, so many minutes from now. Returns when it would next look."""

    def run(minutes=0):
        def clock():
            return wall_clock() + minutes * 60_000

        home.json("index")
        with Context(home.env, home.path, Actor("job", "worker"), clock=clock) as ctx:
            while (delay := catching_up.catch_up(ctx, 60)) == 0:
                pass
        return delay

    return run
