import gc
import os
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import settings

from lore.admin.open_context import open_context
from lore.core.caller import wall_clock
from lore.core.gate import Actor
from lore.learning import review_schedule
from tests.support import clients, servers, surfaces
from tests.support.agent_installs import AgentInstalls
from tests.support.forker import Forkers
from tests.support.homes import PROGRAMS, Home
from tests.support.machines import Machine
from tests.support.mock_api import MockApi
from tests.support.mock_model import MockModel
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # as lore's own programs do

# `--quick` leaves out every test that uses one of these fixtures.
SLOW_FIXTURES = {
    "model",  # which only the real clients talk to
    "api",  # a model's server
    "other_home",  # a second installation
    "browser",
    "start",
    "serve",
    "postgres",
    "sshd",
    "own_server",
    "installation",
    "sweep",
}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out clients, browsers, servers, installs and sweeps")
    parser.addoption("--agents", action="store_true", help="run only the tests that install further agents")
    parser.addoption("--require-programs", action="store_true", help="fail a test that lacks an outside program")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if config.getoption("--quick") and SLOW_FIXTURES.intersection(item.fixturenames):
            return False
        return ("agent_installs" in item.fixturenames) == config.getoption("--agents")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--require-programs") and clients.MISSING in str(report.longrepr):
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@pytest.fixture(scope="session", autouse=True)
def forkers():
    with closing(Forkers()) as Home.forkers:
        yield


@pytest.fixture(scope="session")
def agent_installs():
    """A test that uses it runs only with `--agents`."""
    return AgentInstalls()


@pytest.fixture
def own_server():
    """Says that a test starts a server itself, such as `lore mcp`, the worker or tmux."""


@pytest.fixture
def installation():
    """Says that a test installs packages, type-checks a program or loads a real embedding model."""


@pytest.fixture
def sweep():
    """Says that a test tries many schedules, orders, kills or kinds of damage, or input of a great size."""


@pytest.fixture
def home(tmp_path):
    clients.program("git")
    return Home(tmp_path / "home")


@pytest.fixture
def other_home(tmp_path):
    return Home(tmp_path / "other", "git@example.com:acme/shop.git")


@pytest.fixture(params=[ClaudeTranscript, CodexTranscript], ids=["claude", "codex"])
def agent(request):
    """Writes the transcripts of each client in turn."""
    return request.param


@pytest.fixture
def machine(tmp_path):
    made = []

    def make(name, **settings):
        made.append(Machine(tmp_path / name, **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def laptop(machine):
    return machine("laptop")


@pytest.fixture
def desktop(machine):
    return machine("desktop")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(cleanup):
    def started(server):
        cleanup.callback(lambda: server.process.returncode is None and server.stop(kill=True))
        return server.start()

    return started


@pytest.fixture
def hub(tmp_path, start):
    return start(servers.Hub(tmp_path / "hub"))


@pytest.fixture(scope="session")
def postgres():
    if not servers.find("initdb"):
        pytest.skip(f"{clients.MISSING}: initdb")
    cluster = servers.PostgreSQL()
    yield cluster
    cluster.close()


@pytest.fixture
def sshd(tmp_path, other_home, cleanup):
    """It leads to `other_home`, where lore is installed as `./task install` leaves it."""
    if not servers.find("sshd"):
        pytest.skip(f"{clients.MISSING}: sshd")
    (other_home.path / ".local/bin").mkdir(parents=True)
    (other_home.path / ".local/bin/lore").symlink_to(PROGRAMS / "lore")
    server = servers.Sshd(tmp_path / "sshd", other_home)
    cleanup.callback(server.close)
    return server


@pytest.fixture
def model():
    server = MockModel()
    yield server
    server.close()


@pytest.fixture
def api(home):
    """It is the home's deriver."""
    server = MockApi()
    home.env |= {"LORE_DERIVER_MODEL": "openai:small", "LORE_OPENAI_URL": f"{server.url}/v1"}
    home.env["LORE_ANTHROPIC_URL"] = server.url
    yield server
    if home.root.is_dir():
        home.dismiss_worker()
    server.close()


@pytest.fixture(params=[clients.Claude, clients.Codex], ids=["claude", "codex"])
def client(request, home, model):
    yield request.param(home, model)
    if home.root.is_dir():
        home.dismiss_worker()


@pytest.fixture
def serve(home, cleanup):
    def started(*arguments, **options):
        cleanup.callback((served := surfaces.Served(home, *arguments, **options)).close)
        return served

    return started


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture(scope="module")
def browser():
    with surfaces.chromium() as made:
        yield made


@pytest.fixture
def own_environment(home, monkeypatch):
    """For lore in this process."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home.cwd)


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
        with open_context(home.env, home.path, Actor("job", "worker"), clock=clock) as ctx:
            while (delay := review_schedule.catch_up(ctx, 60)) == 0:
                pass
        return delay

    return run
