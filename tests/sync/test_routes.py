"""What holds on every route, and what is particular to each."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lore.erasing import erase_secret
from lore.errors import BadFile, Damaged, InvalidValue, Unauthorized, Unreachable, WrongKey
from lore.sync import sync_remotes, sync_status
from lore.sync.exchange import SyncCounts
from lore.wire import envelope, envelope_header, folder_layout, keys
from tests.support.homes import PROGRAMS
from tests.support.machines import AGENT, KEY
from tests.support.servers import wait_for
from tests.support.wires import Impostor

DAY = 86_400_000
SECRET = "correct-horse-battery-staple"


def only(*kinds):
    return pytest.mark.parametrize("remote", kinds, indirect=True)


def sealed(machine):
    return [envelope.seal(op, keys.SyncKey(KEY)) for op in machine.ops()]


def bytes_in(*folders):
    return b"".join(path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file())


def test_a_removal_an_edit_a_wrong_clock_and_an_old_bundle_all_agree(remote, laptop, desktop, machine):
    third = machine("third", **remote)
    desktop.now -= DAY
    laptop.add("Use pnpm")
    laptop.add("Deploy from main")
    laptop.add("The disk is small", "machine")
    old = laptop.export()
    assert (laptop.sync().pushed, desktop.sync().pulled) == (2, 2)
    laptop.remove("pnpm")
    desktop.replace("Deploy", "Deploy from a tag")
    third.take(old)

    for each in (laptop, desktop, third, laptop):
        each.sync()

    assert [each.facts("project") for each in (laptop, desktop, third)] == [["Deploy from a tag"]] * 3
    assert [each.sync() for each in (laptop, desktop, third)] == [SyncCounts()] * 3
    assert desktop.facts("machine") == desktop.pending() == []


def test_a_wrong_key_is_told_before_any_upload_and_the_others_go_on(remote, laptop, desktop, machine):
    other = keys.generate()
    stranger = machine("stranger", **remote, sync_hmac_key=other)
    laptop.add("Use pnpm")
    laptop.sync()
    stranger.add("Use npm")

    with pytest.raises(WrongKey) as refusal:
        stranger.sync()

    assert all(keys.SyncKey(each).kid.hex() in refusal.value.message for each in (KEY, other))
    assert stranger.reasons() == ["unverified"]
    assert (desktop.sync(), desktop.facts()) == (SyncCounts(pulled=1), ["Use pnpm"])


def test_an_erased_secret_is_in_no_file_of_any_machine_or_remote(remote, laptop, desktop, machine, tmp_path):
    laptop.fill(30)
    laptop.approve(laptop.propose(f"The staging login is {SECRET}").id)
    laptop.fill(30)
    late = machine("late", **remote)
    for each in (laptop, desktop, late):
        each.sync()
    # A part of each ciphertext, since a database may split a row.
    traces = [
        each[100:132] for op, each in zip(laptop.ops(), sealed(laptop), strict=True) if SECRET.encode() in op.data
    ]
    is_peer = remote["sync_url"].startswith(("http", "ssh")) and "sync_token" not in remote
    assert len(traces) == 2 and SECRET.encode() in desktop.bytes_on_disk()
    assert is_peer or all(each in bytes_in(tmp_path) for each in traces)

    erase_secret.run(laptop.ctx, SECRET, apply=True)
    for each in (laptop, late, desktop, fresh := machine("fresh", **remote)):
        each.sync()

    # A git remote's history is out of reach, as `lore erase` says. The machines' copies of it are not.
    everything = bytes_in(*(each for each in tmp_path.iterdir() if each.name != "memory.git"))
    assert [each for each in (SECRET.encode(), *traces) if each in everything] == []
    assert fresh.facts() == desktop.facts() == ["The staging login is [REDACTED]"]
    assert fresh.sync() == SyncCounts() and sync_status.count_quarantined(fresh.ctx) == 0


@only("hub", "folder", "git")
def test_a_remote_holds_nothing_readable(remote, laptop, tmp_path):
    laptop.add("Prices are integer cents")
    laptop.sync()
    stored = bytes_in(*(tmp_path / name for name in ("hub", "shared folder", "memory.git")))
    if remote["sync_url"].startswith("git+"):
        command = ["git", "cat-file", "--batch-all-objects", "--batch"]
        stored = subprocess.run(command, cwd=tmp_path / "memory.git", capture_output=True, check=True).stdout

    assert sealed(laptop)[0] in stored
    assert [word for word in (b"integer", b"project:", KEY.encode()) if word in stored] == []


@only("folder")
def test_a_folder_that_another_machine_fills_just_now_is_not_taken_for_a_foreign_one(remote, machine, monkeypatch):
    first, second, listdir = machine("first", **remote), machine("second", **remote), os.listdir
    first.add("Use pnpm")

    def overtaken(path):
        if str(path) == remote["sync_url"]:
            monkeypatch.setattr(os, "listdir", listdir)
            first.sync()
        return listdir(path)

    monkeypatch.setattr(os, "listdir", overtaken)
    second.sync()

    assert second.facts() == ["Use pnpm"]


@pytest.mark.usefixtures("sweep")
@only("hub", "folder", "git")
def test_machines_that_push_at_the_same_moment_lose_nothing(remote, machine):
    def work(name):
        own = machine(name, **remote)
        for number in range(3):
            own.add(f"{name} {number}")
            own.sync()
        own.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))

    assert machine("reader", **remote).sync().pulled == 9


def test_several_remotes_pass_ops_on_and_one_that_fails_stops_no_other(laptop, desktop, machine, tmp_path):
    one, two, gone = tmp_path / "one", tmp_path / "two", tmp_path / "unmounted" / "lore"
    desktop.configure(sync_url=two)
    desktop.add("Use pnpm")
    desktop.sync()
    laptop.configure(sync_url=f"{gone},{one},{two}")
    laptop.add("Deploy from main")

    outcomes = sync_remotes.run(laptop.ctx, laptop.ctx.settings.remotes)

    assert [each.error and each.error.code for each in outcomes] == ["unreachable", None, None]
    assert machine("third", sync_url=one).sync().pulled == 2
    states = sync_status.status(laptop.ctx).remotes
    assert [(each.unsent, bool(each.failure)) for each in states] == [(2, True), (0, False), (0, False)]


@only("folder")
def test_a_folder_that_has_gone_is_not_made_again_but_an_emptied_one_is_refilled(remote, laptop):
    laptop.add("Use pnpm")
    laptop.sync()
    shutil.rmtree(remote["sync_url"])

    with pytest.raises(Unreachable):
        laptop.sync()
    os.mkdir(remote["sync_url"])
    assert laptop.sync() == SyncCounts(pushed=1, lost=1)


@only("folder")
@pytest.mark.parametrize("mended_by", ["the copy finishing", "its writer"])
def test_a_half_copied_file_is_fetched_once_it_is_whole(remote, laptop, desktop, mended_by):
    laptop.add("Use pnpm")
    laptop.sync()
    (whole,) = sealed(laptop)
    path = Path(
        remote["sync_url"], folder_layout.envelope_path(envelope_header.lane(whole), envelope_header.name(whole))
    )
    path.write_bytes(whole[:100])
    with pytest.raises(Damaged):
        desktop.sync()

    laptop.sync() if mended_by == "its writer" else path.write_bytes(whole)

    assert desktop.sync() == SyncCounts(pulled=1)


@only("folder")
def test_what_else_lands_in_the_folder_is_ignored_and_no_link_is_followed(remote, laptop, desktop, tmp_path):
    laptop.add("Use pnpm")
    laptop.sync()
    shared, victim = Path(remote["sync_url"]), tmp_path / "victim"
    (stored,) = shared.glob("*/*/*")
    shutil.copy(stored, f"{stored} (conflicted copy)")
    os.mkfifo(stored.with_name(stored.name[:2] + "0" * 62))
    (shared / ".DS_Store").write_text("x")
    (shared / "kid").write_bytes((shared / "kid").read_text().upper().replace("\n", "\r\n").encode("utf-16"))
    laptop.add("Deploy from main")
    link = shared / folder_layout.envelope_path(
        envelope_header.lane(sealed(laptop)[1]), envelope_header.name(sealed(laptop)[1])
    )
    link.parent.mkdir(exist_ok=True)
    victim.write_text("mine")
    link.symlink_to(victim)

    assert (laptop.sync(), desktop.sync(), victim.read_text()) == (SyncCounts(pushed=1), SyncCounts(pulled=2), "mine")


def test_a_folder_with_other_files_is_not_littered(laptop, tmp_path):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents" / "taxes.pdf").touch()
    laptop.configure(sync_url=tmp_path / "documents")
    laptop.add("Use pnpm")

    with pytest.raises(BadFile):
        laptop.sync()
    assert os.listdir(tmp_path / "documents") == ["taxes.pdf"]


@pytest.mark.usefixtures("own_server")
@only("folder")
def test_watch_takes_a_change_in_the_folder_without_being_asked(remote, laptop, home):
    env = home.env | {"LORE_SYNC_URL": remote["sync_url"], "LORE_SYNC_HMAC_KEY": KEY, "LORE_SYNC_PULL_SECS": "9999"}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [PROGRAMS / "lore", "sync", "watch"], env=env, cwd=home.cwd, stdout=pipe, stderr=pipe
    ) as watch:
        try:
            assert b"in sync" in watch.stderr.readline()
            laptop.add("Be brief", "user")
            laptop.sync()
            assert b"1 received" in watch.stderr.readline()
            assert wait_for(home.facts) == ["Be brief"]
        finally:
            watch.terminate()
        assert (watch.wait(), watch.stdout.read()) == (0, b"Stopped. 1 received, 0 sent.\n")


@only("git")
def test_git_keeps_to_its_branch_and_survives_a_rollback_and_a_broken_copy(remote, laptop, desktop, home, tmp_path):
    bare = tmp_path / "memory.git"
    home.commit()
    home.git("push", "-q", bare, "main")
    for text in ("Use pnpm", "Deploy from main"):
        laptop.add(text)
        laptop.sync()
    home.git("update-ref", "refs/heads/lore-sync", "lore-sync^", cwd=bare)
    desktop.sync()
    (next((desktop.ctx.root / "cache/git").iterdir()) / "shallow.lock").touch()

    assert (laptop.sync(), desktop.sync()) == (SyncCounts(pushed=1, lost=1), SyncCounts(pulled=1))
    assert home.run("git", "rev-list", "--count", "main", cwd=bare).stdout == "1\n"


def test_git_is_not_sent_what_another_remote_knows_to_be_erased(laptop, desktop, folder_remote, git_remote):
    for each in (laptop, desktop):
        each.configure(**folder_remote)
    laptop.add(SECRET)
    laptop.sync()
    desktop.sync()
    erase_secret.everywhere(laptop.ctx, SECRET, sync_remotes.no_progress)
    desktop.configure(sync_url=f"{git_remote['sync_url']},{folder_remote['sync_url']}")

    git, _ = sync_remotes.run(desktop.ctx, desktop.ctx.settings.remotes)

    assert git.counts == SyncCounts(pushed=4)


def test_a_password_in_a_git_url_is_never_shown(home, hub):
    home.json("sync", "init")
    home.env |= {"LORE_SYNC_URL": f"git+{hub.url.replace('//', '//me:hunter2@')}/memory.git", "LORE_DISABLE_SYNC": "1"}

    said = [home.lore(*command) for command in (["sync"], ["sync", "status"], ["config", "show"], ["doctor"])]

    assert "unreachable" in said[0].stderr
    assert all("/memory.git" in each.stdout + each.stderr and "hunter2" not in str(each) for each in said)


@only("peer", "ssh")
def test_a_peer_shares_its_own_memory_but_not_what_it_excludes(remote, laptop, other_home):
    other_home.add("Be brief", "--scope", "user")
    other_home.add("A private project's rule")
    other_home.json("sync", "exclude")
    laptop.fill(1, "project:example.com/acme/shop")
    laptop.add("Answer in English", "user")

    assert (laptop.sync(), laptop.sync()) == (SyncCounts(pulled=1, pushed=1, held_back=1), SyncCounts(held_back=1))
    assert sync_status.status(laptop.ctx).unsent == 1
    assert sorted(other_home.facts()) == ["A private project's rule", "Answer in English", "Be brief"]


@only("ssh")
def test_ssh_failures_name_their_cause(remote, laptop, sshd):
    laptop.configure(sync_url=f"{sshd.url}?program=/no such/lore")
    with pytest.raises(Unreachable, match="lore is not on"):
        laptop.sync()

    sshd.client_key.unlink()
    laptop.ctx.actor = AGENT
    with pytest.raises(Unauthorized, match="Permission denied"):
        laptop.sync()


@only("ssh")
def test_an_ssh_address_can_name_a_store_and_stays_text(remote, laptop, sshd, other_home):
    name = "a'b $(touch x); c"
    other_home.json("config", "set", "sync_hmac_key", KEY, env={"LORE_ROOT": str(other_home.path / name)})
    laptop.configure(sync_url=f"{sshd.url}/~/{name}")
    laptop.add("Be brief", "user")

    laptop.sync()

    assert other_home.facts(env={"LORE_ROOT": str(other_home.path / name)}) == ["Be brief"]
    assert other_home.facts() == [] and not (other_home.path / "x").exists()


@pytest.mark.parametrize(
    "url",
    [
        "hub.example.com",
        "relative/folder",
        "ssh://-oProxyCommand=x",
        "git+ext::sh -c x",
        "git+--upload-pack=x",
        "https://me:pw@hub.example.com",
        "https://example.com/me/memory.git",
        "http://127.0.0.1:99999",
        "ftp://example.com",
    ],
)
def test_an_address_that_cannot_be_meant_is_refused(laptop, url):
    laptop.configure(sync_url=url)

    with pytest.raises(InvalidValue, match="does not name a remote"):
        laptop.ctx.settings["sync_url"]


def test_a_loopback_hub_is_never_reached_through_a_proxy(home, hub):
    with Impostor(lambda call: (502, {}, [])) as proxy:
        env = {"LORE_SYNC_URL": hub.url, "LORE_SYNC_TOKEN": hub.token(), "LORE_SYNC_HMAC_KEY": KEY}
        home.json("sync", env=env | dict.fromkeys(("HTTP_PROXY", "ALL_PROXY", "http_proxy"), proxy.url))

    assert proxy.headers == []


def test_plain_http_beyond_loopback_needs_a_setting(laptop):
    laptop.configure(sync_url="http://127.0.0.1.example.invalid")
    with pytest.raises(InvalidValue, match="plain HTTP"):
        sync_remotes.connector_for(laptop.ctx).require_safe(*laptop.ctx.settings.remotes)

    laptop.configure(sync_allow_http=1)
    sync_remotes.connector_for(laptop.ctx).require_safe(*laptop.ctx.settings.remotes)
