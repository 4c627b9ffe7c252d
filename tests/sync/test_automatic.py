"""Once paired, nobody types a sync command."""

import json
import os
import shlex
import sys
import threading

import filelock
import pytest

from lore import worker
from lore.base import wake_worker
from lore.sync import sync_remotes, sync_status
from lore.sync.transports.folder import FolderRemote
from lore.wire import calls
from tests.support.homes import context
from tests.support.machines import KEY
from tests.support.servers import wait_for
from tests.support.wires import Impostor, Link


def pair(home, cleanup, **settings):
    home.env |= {f"LORE_{name.upper()}": str(value) for name, value in {"sync_hmac_key": KEY, **settings}.items()}
    cleanup.callback(home.dismiss_worker)


def remote_state(home):
    return home.json("sync", "status")["remotes"][0]


def test_a_write_is_pushed_and_reaches_a_running_conversation_at_its_next_prompt(home, other_home, hub_remote, cleanup):
    for each in (home, other_home):
        pair(each, cleanup, **hub_remote, sync_pull_secs=1)
    home.add("Use pnpm")
    wait_for(lambda: remote_state(home)["synced_at"])

    other_home.start()
    wait_for(other_home.facts)
    assert "Use pnpm" in other_home.prompt()

    home.add("Deploy from main")
    assert "Deploy from main" in wait_for(other_home.prompt)


@pytest.mark.usefixtures("own_server")
def test_no_hook_and_no_write_waits_for_the_network(home, tmp_path, cleanup):
    shelf, answering, asked = FolderRemote(tmp_path / "shelf", has_synced=False), threading.Event(), threading.Event()

    def answer(call):
        asked.set()
        answering.wait()
        return shelf.ask(call)

    pair(home, cleanup, sync_url=cleanup.enter_context(Impostor(answer)).url, sync_timeout=600, sync_pull_secs=1)
    cleanup.callback(answering.set)
    (home.cwd / "lore").mkdir()
    (home.cwd / "lore" / "__init__.py").write_text("raise SystemExit")

    home.start()
    assert asked.wait(90)
    for number in range(3):
        home.add(f"Fact {number}")
        assert f"Fact {number}" in home.prompt()

    answering.set()
    wait_for(lambda: sum(each.count for each in shelf.ask(calls.HelloCall()).lanes.values()) == 3)


def test_the_worker_retries_a_push_by_itself_and_then_exits(home, hub, cleanup):
    link = cleanup.enter_context(Link(hub.port))
    pair(home, cleanup, sync_url=link.url, sync_token=hub.token())
    link.reset(0)
    home.propose("Use pnpm")
    wait_for(lambda: remote_state(home)["failure"])
    assert "failing" not in home.hook("SessionStart")["systemMessage"]  # being offline for a while is normal

    link.reset()

    wait_for(lambda: remote_state(home)["unsent"] == 0)
    with filelock.FileLock(home.root / worker.LOCK, timeout=90):
        assert remote_state(home)["failure"] is None


def test_back_off_doubles_up_to_five_minutes_and_holds_up_no_other_remote(laptop, tmp_path):
    laptop.configure(sync_url=f"{tmp_path}/unmounted/lore,{tmp_path}/shared", disable_sync=0)
    delays = []
    for attempt in range(1, 11):
        laptop.add(f"Fact {attempt}")
        delays.append(sync_remotes.run_due(laptop.ctx))
        laptop.add(f"Another {attempt}")
        sync_remotes.run_due(laptop.ctx)
        failing, working = sync_status.status(laptop.ctx).remotes
        assert (failing.failure.attempts, working.unsent) == (attempt, 0)
        laptop.now = failing.failure.retry_at

    assert all(0.7 <= delay / min(2**number, 300) <= 1.25 for number, delay in enumerate(delays, 1))


def test_a_failure_that_needs_a_person_is_told_at_the_next_start(home, hub, cleanup):
    pair(home, cleanup, sync_url=hub.url, sync_token="revoked")
    home.add("Use pnpm")
    wait_for(lambda: remote_state(home)["failure"])

    answer = home.hook("SessionStart")

    assert "Sync is failing (unauthorized)" in answer["systemMessage"] and "Use pnpm" in context(answer)


def test_a_bad_sync_setting_costs_neither_a_write_nor_memory(home):
    home.env["LORE_SYNC_URL"] = "nonsense"
    home.add("Use pnpm")

    answer = home.hook("SessionStart")

    assert "sync_url is failing" in home.lore("status").stdout
    assert "Sync is failing (invalid_value)" in answer["systemMessage"] and "Use pnpm" in context(answer)


@pytest.mark.parametrize("setting", [{"LORE_DISABLE_SYNC": "1"}, {"LORE_SYNC_URL": ""}], ids=["disabled", "no-remote"])
def test_nothing_starts_when_sync_is_off(home, folder_remote, cleanup, setting):
    pair(home, cleanup, **folder_remote)
    home.env |= setting

    home.add("Use pnpm")
    home.start()
    home.prompt()

    assert not (home.root / wake_worker.REQUEST_FILE).exists()


@pytest.mark.usefixtures("own_server")
def test_a_prompt_asks_for_a_pull_only_when_one_is_due(home, folder_remote, cleanup):
    pair(home, cleanup, **folder_remote)
    home.start()
    stamp = home.root / wake_worker.REQUEST_FILE
    first = stamp.read_text()

    home.prompt()
    assert stamp.read_text() == first
    os.utime(stamp, (0, 0))
    home.prompt()
    assert stamp.read_text() != first


@pytest.mark.usefixtures("own_server")
def test_the_worker_has_a_session_of_its_own_and_outlives_the_hooks_process_group(home, cleanup):
    told = home.path / "session"
    script = f"import os; open({str(told)!r}, 'w').write(f'{{os.getsid(0)}} {{os.getppid()}}')"
    home.propose("Use pnpm")
    home.json("config", "set", "notify_command", shlex.join([sys.executable, "-c", script]))
    cleanup.callback(home.dismiss_worker)
    event = json.dumps({"hook_event_name": "SessionEnd", "session_id": "s-1", "transcript_path": "s-1.jsonl"})

    home.run("sh", "-c", "lore-hook --engine claude; kill -KILL 0", input=event, start_new_session=True)

    session, worker_id = wait_for(lambda: told.exists() and told.read_text()).split()
    assert session == worker_id
