"""Bringing machines in, choosing what they sync, and shutting a lost one out, as a person types it."""

import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from lore.base import sqlite
from lore.sync.exchange import SyncCounts
from tests.support.homes import CLAUDE_SHELL, Home
from tests.support.machines import KEY
from tests.support.wires import Impostor, Link


@pytest.fixture(autouse=True)
def by_hand(home, other_home):
    for each in (home, other_home):
        each.env["LORE_DISABLE_SYNC"] = "1"


def piped(*lines):
    return {"tty": False, "input": "".join(f"{line}\r\n" for line in lines)}


@pytest.fixture
def first(home, hub):
    home.add("Use pnpm")
    home.key = home.json("sync", "init", hub.url, **piped(hub.token()))["key"]
    return home


def test_one_command_on_each_side_pairs_and_merges(first, other_home, hub):
    other_home.add("Deploy from main")
    code = first.lore("sync", "invite").stdout.strip()

    joined = other_home.json("sync", "join", code)

    assert (joined["pulled"], joined["pushed"], first.json("sync")["pulled"]) == (1, 1, 1)
    assert first.facts() == other_home.facts() == ["Use pnpm", "Deploy from main"]
    assert len(hub.json("token", "list")["tokens"]) == 2
    assert first.key.encode() not in b"".join(path.read_bytes() for path in hub.log.parent.iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) for path in (other_home.root / "keys").iterdir()} == {0o600}
    assert "lorehub_" not in other_home.lore("config", "show").stdout
    assert other_home.error("sync", "join", code)["code"] == "unauthorized"
    assert other_home.error("sync", "join", code[:12] + code[13:])["code"] == "invalid_value"


def test_a_container_joins_from_variables_alone_and_saves_no_secret(first, other_home):
    other_home.env |= dict(line.split("=", 1) for line in first.lore("sync", "invite", "--env").stdout.splitlines())

    assert other_home.json("sync", "bootstrap", tty=False)["pulled"] == 1

    assert other_home.facts() == ["Use pnpm"]
    assert not any(
        other_home.env[f"LORE_SYNC_{name}"].encode() in other_home.bytes_on_disk() for name in ("TOKEN", "HMAC_KEY")
    )


def test_a_read_only_machine_fetches_and_says_what_it_holds_back(first, other_home):
    other_home.json("sync", "join", first.json("sync", "invite", "--read-only")["code"])
    other_home.add("Stays here")

    assert other_home.json("sync")["remotes"][0]["held_back"] == 1

    (remote,) = other_home.json("sync", "status")["remotes"]
    assert (remote["read_only"], remote["unsent"], first.json("sync")["pulled"]) == (True, 1, 0)
    assert other_home.error("sync", "invite")["code"] == "unauthorized"
    erased = other_home.lore("erase", "--apply", "--yes", **piped("pnpm"))
    assert erased.returncode == 1 and "on a machine that can write" in erased.stderr


def test_a_hub_can_be_joined_with_a_token_and_the_key_and_a_mistake_saves_nothing(first, other_home, hub):
    for given, code in (
        (["junk", first.key], "unauthorized"),
        ([hub.token()], "no_key"),
        ([hub.token(), KEY], "wrong_key"),
    ):
        assert other_home.error("sync", "join", hub.url, **piped(*given))["code"] == code
    assert other_home.error("sync")["code"] == "no_remote" and not (other_home.root / "keys").exists()

    assert other_home.json("sync", "join", f"{hub.url}/", **piped(hub.token(), first.key))["pulled"] == 1

    other_home.json("sync", "leave", "127.0.0.1")
    assert other_home.json("sync", "status")["remotes"] == [] and b"lorehub_" not in other_home.bytes_on_disk()


def test_a_join_that_would_cut_off_a_working_remote_is_refused_and_keeps_its_code(first, other_home, folder_remote):
    other_home.json("sync", "init", folder_remote["sync_url"])
    code = first.json("sync", "invite")["code"]

    assert folder_remote["sync_url"] in other_home.error("sync", "join", code)["message"]
    assert "LORE_SYNC_HMAC_KEY" in other_home.error("sync", "join", code, env={"LORE_SYNC_HMAC_KEY": KEY})["message"]

    assert other_home.json("sync", "join", code, "--force")["pulled"] == 1


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [("HMAC_KEY", "", "no_key"), ("HMAC_KEY", KEY, "wrong_key"), ("TOKEN", "old", "unauthorized")],
    ids=["no-key", "old-key", "old-token"],
)
def test_in_a_container_an_error_names_the_variable(first, other_home, hub, name, value, code):
    env = {"LORE_SYNC_URL": hub.url, "LORE_SYNC_TOKEN": hub.token(), "LORE_SYNC_HMAC_KEY": first.key}

    error = other_home.error("sync", env=env | {f"LORE_SYNC_{name}": value})

    assert error["code"] == code and f"LORE_SYNC_{name}" in error["hint"]


def test_a_secret_in_the_wrong_place_is_not_echoed(home):
    token = "lorehub_" + "3f" * 32
    for command in (["erase", "Zebra-Horse"], ["sync", "join", token], ["sync", "init", "/x", token]):
        done = home.lore(*command)
        assert done.returncode and "Zebra" not in done.stderr and "3f3f" not in done.stderr


def test_a_saved_token_goes_only_to_its_own_hub(home, hub):
    home.json("sync", "init")
    assert home.error("sync", "login", "some-token")["code"] == "no_remote"
    home.json("config", "set", "LORE_SYNC_URL", hub.url)
    assert home.error("sync")["code"] == "unauthorized"
    home.json("sync", "login", token := hub.token())
    home.json("sync")

    with Impostor(lambda call: (404, {}, [])) as stranger:
        home.lore("sync", env={"LORE_SYNC_URL": stranger.url})
        home.lore("sync", env={"LORE_SYNC_URL": f"{hub.url},{stranger.url}", "LORE_SYNC_TOKEN": token})

    assert len(stranger.headers) == 2 and token not in str(stranger.headers)


@pytest.mark.parametrize("kind", ["folder", "git"])
def test_a_folder_or_a_repository_is_started_once_and_then_joined_with_the_key(request, home, other_home, kind):
    url = request.getfixturevalue(f"{kind}_remote")["sync_url"]
    assert other_home.error("sync", "join", url)["code"] == "no_key"

    key = home.json("sync", "init", url)["key"]  # with nothing in memory yet

    assert other_home.error("sync", "init", url, **piped())["code"] == "no_key"
    other_home.json("sync", "join", url, **piped(key))
    home.add("Use pnpm")
    assert (home.json("sync")["pushed"], other_home.json("sync")["pulled"]) == (1, 1)
    assert "sync join" in home.error("sync", "invite")["hint"]


def test_a_peer_and_a_bundle_are_joined_with_the_key(home, other_home, peer, tmp_path):
    other_home.add("Use pnpm")
    other_home.json("sync", "export", tmp_path / "memory.lore")

    assert home.json("sync", "join", peer.url, **piped(KEY))["pulled"] == 1
    assert Home(tmp_path / "third").json("sync", "join", tmp_path / "memory.lore", **piped(KEY))["added"] == 1


@pytest.mark.parametrize("has_key", ["there", "here", "neither"])
def test_ssh_pairs_in_one_command_whichever_side_has_the_key(home, other_home, sshd, has_key):
    if holder := {"there": other_home, "here": home}.get(has_key):
        holder.json("config", "set", "sync_hmac_key", KEY)
    home.add("Use pnpm")
    other_home.add("Deploy from main")

    joined = home.json("sync", "join", sshd.url, env={"LORE_SYNC_SSH": sshd.ssh})

    assert "key" not in joined and joined["kid"] == other_home.json("sync", "status")["kid"]
    assert home.facts() == other_home.facts() == ["Use pnpm", "Deploy from main"]


def test_an_agent_may_sync_but_not_pair_or_read_a_secret(first, hub):
    for command in (
        "sync invite",
        "sync invite --env",
        f"sync join {hub.url}",
        "sync login token",
        f"sync leave {hub.url}",
        "sync rotate --apply --yes",
        "sync exclude",
        "sync seed --apply",
        "sync serve --stdio",
        "config get sync_token",
        "config set sync_url /tmp",
    ):
        assert first.error(*command.split(), env=CLAUDE_SHELL)["code"] == "person_required", command
    assert first.json("sync", env=CLAUDE_SHELL)["pushed"] == 0


def test_status_makes_no_network_call_and_shows_what_is_unsent_and_failing(home, hub):
    with Link(hub.port) as link:
        home.json("sync", "init", link.url, **piped(hub.token()))
        home.add("Use pnpm")
        link.reset(0)
        assert home.error("sync")["code"] == "unreachable"
        link.reset()

        said = home.lore("sync", "status").stdout

        assert link.bytes == 0 and "1 unsent" in said and "Failing since" in said
        assert "Failing since" in home.lore("doctor").stdout and "is failing" in home.lore("status").stdout
        home.json("sync")
        assert "Failing" not in home.lore("sync", "status").stdout


def test_rotation_shuts_a_lost_machine_out_of_every_remote(first, other_home, hub, folder_remote, git_remote, tmp_path):
    other_home.json("sync", "join", first.json("sync", "invite")["code"])
    for url in (folder_remote["sync_url"], git_remote["sync_url"]):
        for each in (first, other_home):
            each.json("sync", "join", url)
    other_home.add("Written before the loss")
    other_home.json("sync")
    assert not first.json("sync", "rotate")["applied"]
    assert first.error("sync", "rotate", "--apply", tty=False)["code"] == "person_required"

    rotated = first.json("sync", "rotate", "--apply")

    assert rotated["key"] != first.key and (rotated["revoked"], rotated["pushed"]) == (1, 3)
    assert first.run("git", "rev-list", "--count", "--all", cwd=tmp_path / "memory.git").stdout == "2\n"
    assert (first.facts(), first.proposed()) == (["Use pnpm"], ["Written before the loss"])
    first.json("approve", first.pending()[0]["id"])
    other_home.add("Written by the thief")
    answer = other_home.lore("sync")
    assert answer.stderr.count("error (unauthorized)") == 1 and answer.stderr.count("error (wrong_key)") == 2
    assert first.json("sync")["pulled"] == 0 and first.facts() == ["Use pnpm", "Written before the loss"]

    other_home.json("sync", "join", first.json("sync", "invite")["code"])
    other_home.json("sync")
    first.json("sync")
    assert other_home.pending() == first.pending() == []
    assert first.facts() == other_home.facts() == ["Use pnpm", "Written before the loss", "Written by the thief"]


def test_rotation_will_not_drop_what_only_a_remote_holds(first, other_home, hub):
    other_home.json("sync", "join", first.json("sync", "invite")["code"])
    other_home.json("filemap", "add", "src/", "The code")
    other_home.json("sync")
    without_map = {"LORE_SYNC_CLASSES": "memory"}

    assert "does not sync" in first.error("sync", "rotate", "--apply", env=without_map)["message"]
    hub.stop()
    assert first.error("sync", "rotate", "--apply")["code"] == "unreachable"
    assert first.json("config", "get", "sync_hmac_key")["value"] == first.key


def test_a_hub_restored_from_before_a_rotation_is_repinned_and_its_news_wait_for_review(first, other_home, hub):
    other_home.json("sync", "join", first.json("sync", "invite")["code"])
    hub.stop()
    backup = shutil.copy(hub.db, first.path)
    hub.start()
    first.json("sync", "rotate", "--apply")
    hub.stop()
    shutil.copy(backup, hub.db)
    hub.start()
    other_home.add("Written by the thief")
    other_home.json("sync")
    assert "--repin" in first.error("sync")["hint"]
    assert first.error("sync", "join", hub.url)["code"] == "wrong_key"

    assert first.json("sync", "rotate", "--repin", "--apply")["revoked"] == 1

    assert first.facts() == ["Use pnpm"]
    assert [(each["reason"], each["text"]) for each in first.pending()] == [("unverified", "Written by the thief")]
    assert other_home.error("sync")["code"] == "unauthorized"


@pytest.mark.parametrize(
    "setting",
    [
        {"sync_classes": "memory"},
        {"sync_exclude_projects": "example.com/bulk"},
        {"sync_projects": "https://x.example/y.git"},
    ],
    ids=["classes", "excluded", "only"],
)
def test_what_is_not_chosen_is_neither_sent_nor_fetched(laptop, desktop, hub, setting):
    with Link(hub.port) as link:
        for each in (laptop, desktop):
            each.configure(sync_url=link.url, sync_token=hub.token())
            each.add(f"From {each.path.name}", "user")
            each.propose(f"Also from {each.path.name}") if "sync_classes" in setting else each.fill(1)
        desktop.sync()
        laptop.configure(**setting)

        assert laptop.sync() == SyncCounts(pulled=1, pushed=1)
        link.reset()
        assert (laptop.sync(), link.requests) == (SyncCounts(), 1)

        laptop.configure(**dict.fromkeys(setting, ""))
        assert laptop.sync() == SyncCounts(pulled=1, pushed=1)


def test_an_excluded_project_stays_excluded_when_it_gets_a_remote(home, folder_remote):
    private = home.repository("private, really")
    home.json("sync", "init", folder_remote["sync_url"])
    home.json("sync", "exclude", cwd=private)
    home.add("Before it had a remote", cwd=private)
    home.git("remote", "add", "origin", "https://example.com/me/private.git", cwd=private)
    home.add("After", cwd=private)

    assert home.json("sync")["pushed"] == 0

    home.json("sync", "include", cwd=private)
    assert home.json("sync")["pushed"] == 3


@pytest.mark.parametrize(("choose", "pushed"), [("sync exclude", 0), ("config set sync_projects .", 1)])
def test_a_choice_made_before_a_first_commit_or_fact_holds_after_it(home, folder_remote, choose, pushed):
    fresh = home.repository("fresh")
    home.json(*choose.split(), cwd=fresh)
    home.commit(fresh)
    home.add("Use pnpm", cwd=fresh)

    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == pushed


def test_an_excluded_checkout_that_is_moved_and_gets_a_remote_stays_excluded(home, folder_remote):
    home.commit(private := home.repository("private"))
    home.json("sync", "exclude", cwd=private)
    moved = private.rename(home.path / "moved")
    home.git("remote", "add", "origin", "https://example.com/me/private.git", cwd=moved)
    home.add("Use pnpm", cwd=moved)

    assert home.json("sync", "init", folder_remote["sync_url"])["pushed"] == 0


def test_erase_deletes_on_the_remotes_at_once_and_says_what_git_keeps(first, git_remote):
    first.add("The door code is 4711-0815")
    first.json("sync", "join", git_remote["sync_url"])
    first.json("sync")

    done = first.lore("erase", "--apply", "--yes", **piped("4711-0815"))

    assert done.stdout.count("1 erased there") == 2 and "keeps the sealed copy" in done.stderr


def test_erase_reaches_a_secret_that_only_the_hub_holds_and_passes_it_to_no_remote(
    first, other_home, git_remote, tmp_path
):
    other_home.json("sync", "join", first.json("sync", "invite")["code"])
    first.json("sync", "join", git_remote["sync_url"])
    other_home.add("The door code is 4711-0815")
    other_home.json("sync")

    erased = first.json("erase", "--apply", "--yes", **piped("4711-0815"))

    assert [(each["pushed"], each["deleted"]) for each in erased["remotes"]] == [(4, 1), (4, 0)]
    other_home.json("sync")
    assert b"4711-0815" not in first.bytes_on_disk() + other_home.bytes_on_disk()


def test_seed_proposes_lores_facts_once_and_changes_none_of_its_files(home):
    slug = "".join(char if char.isalnum() else "-" for char in str(home.cwd))
    written = {
        "USER.md": f"\ufeff# Me\r\n- Be brief\r\n- {'x' * 3000}\r\n",
        f"projects/{slug}/MEMORY.md": "- Use pnpm\n",
        f"filemap/{slug}.md": "- src/ — The code\n",
        "projects/-some-other-folder/MEMORY.md": "- Not ours\n",
    }
    for name, text in written.items():
        (home.root / name).parent.mkdir(parents=True, exist_ok=True)
        (home.root / name).write_bytes(text.encode())
    assert home.json("sync", "seed")["proposed"] == 3 and home.pending() == []

    seeded = home.json("sync", "seed", "--apply")

    assert [each["where"] for each in seeded["skipped"]] == ["USER.md, line 3", "projects/-some-other-folder/MEMORY.md"]
    assert sorted(each["text"] for each in home.pending()) == ["Be brief", "Use pnpm", "src/ — The code"]
    home.json("approve", *(each["id"] for each in home.pending()))
    home.json("memory", "remove", "--match", "pnpm")
    assert home.json("sync", "seed", "--apply")["proposed"] == 0
    assert {name: (home.root / name).read_bytes().decode() for name in written} == written


def test_seed_brings_back_no_fact_that_release_1_seeded(home):
    home.json("memory", "add", "--scope", "user", "Use tabs")
    (home.root / "USER.md").write_text("- Be brief\n- Write in English\n")
    with closing(sqlite3.connect(home.root / "lore.db")) as db, db:
        # This is all that is left of "Be brief" once it is erased.
        sqlite.set_meta(db, "seeded:3341e25657f58f7ddd6a708b349ea567", "1")

    seeded = home.json("sync", "seed", "--apply")

    assert (seeded["proposed"], seeded["known"]) == (1, 1)
    assert [proposal["text"] for proposal in home.pending()] == ["Write in English"]


def test_seed_and_import_do_not_propose_each_others_facts_again(home):
    home.root.mkdir(parents=True, exist_ok=True)
    (home.root / "USER.md").write_text("- Be brief\n")
    home.json("sync", "seed", "--apply")
    home.json("approve", *(proposal["id"] for proposal in home.pending()))
    home.json("memory", "remove", "--scope", "user", "--match", "brief")

    assert home.json("import", str(home.root))["proposed"] == 0


def test_seed_places_a_project_when_it_is_run_there_although_lores_database_is_damaged(home):
    slug = "".join(char if char.isalnum() else "-" for char in str(home.cwd))
    (home.root / "projects" / slug).mkdir(parents=True)
    (home.root / "projects" / slug / "MEMORY.md").write_text("- Use pnpm\n")
    (home.root / "state.db").write_text("This is no database. " * 100)

    seeded = home.json("sync", "seed", "--apply")

    assert (seeded["proposed"], seeded["skipped"]) == (1, [])
