"""What the person keeps out of the index, or takes out of it, stays out."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.homes import CLAUDE_SHELL
from tests.support.machines import KEY
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

SECRET = "mulberry7tango"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def erase(home, secret, *options):
    return home.json("erase", "--yes", *options, tty=False, input=secret)


def lose_index(home):
    (home.root / "index.db").unlink()


def test_secrets_and_private_spans_are_never_stored(home, agent):
    talk = agent(home).user(f"Use {TOKEN} for <private>{SECRET}</private> please")
    talk.command(f"curl -H 'X: {TOKEN}'", f"DB_PASSWORD={SECRET}").edit(f"{TOKEN}.txt", f'password = "{SECRET}"')
    ClaudeTranscript(home).tool("mcp__db__connect", {"password": f"two {SECRET}"}, "ok")

    assert home.hits("please")[0]["text"] == "Use [REDACTED] for [private] please"
    assert not any(each in home.bytes_on_disk().lower() for each in (b"mulberry", b"a1b2c3d4"))


def test_an_excluded_project_is_not_read_and_what_it_had_is_hidden_until_it_is_included(home):
    before = ClaudeTranscript(home).user("zebra")
    home.json("index")
    clone = home.repository("clone", "git@example.com:acme/shop.git")

    assert "hidden, not deleted: 1 conversation" in home.lore("index", "exclude").stderr
    after = ClaudeTranscript(home, clone).user(f"zebra {SECRET}")
    before.user(SECRET)

    assert home.found("zebra", "--all") == [] and b"mulberry" not in home.bytes_on_disk()
    assert home.error("index", "include", env=CLAUDE_SHELL)["code"] == "person_required"
    assert home.json("index", "include")["excluded"] == []
    assert sorted(home.found(SECRET)) == sorted([before.id, after.id])


def test_an_excluded_path_keeps_out_conversations_in_it_and_calls_that_name_it(home):
    (home.cwd / "my vault").mkdir()
    home.json("index", "exclude", "my vault")
    ClaudeTranscript(home, home.cwd / "my vault/deep").user(SECRET)
    ClaudeTranscript(home).tool("Grep", {"path": f"{home.cwd}/my vault"}, SECRET).command(
        "sort<$HOME/shop/my\\ vault/a", SECRET
    )
    inside = f"file://{home.cwd}/my%20vault"
    CodexTranscript(home).item("CommandExecution", command="ls", cwd=inside, aggregated_output=SECRET, exit_code=0)
    talk = (
        ClaudeTranscript(home).edit("my vault/a", SECRET).command('cat "my vault/a"|wc', SECRET).edit("my vault2", "b")
    )

    assert home.entries(talk.id) == [("edit", "b")] and b"mulberry" not in home.bytes_on_disk()
    home.json("index", "include", "my vault")
    assert len(home.entries(talk.id)) == 4 and len(home.found(SECRET)) == 4


def test_a_retention_period_deletes_what_is_older_and_does_not_read_it_again(home):
    now = datetime.now(UTC)
    ClaudeTranscript(home, at=now - timedelta(days=40)).user(f"zebra {SECRET}")
    resumed = ClaudeTranscript(home, at=now - timedelta(days=40)).user(SECRET)
    resumed.at = now
    resumed.user("zebra")
    assert len(home.found(SECRET)) == 2

    home.json("config", "set", "index_retention_days", 30)

    assert home.found(SECRET) == [] and home.found("zebra") == [resumed.id]
    home.json("index")
    assert b"mulberry" not in home.bytes_on_disk()
    home.json("index", "--rebuild")
    assert home.entries(resumed.id) == [("user", "zebra")]


def test_a_forgotten_conversation_leaves_no_trace_and_never_comes_back(home, agent):
    talk, kept = agent(home).user(SECRET), agent(home).user("zebra")
    talk.subagent().assistant(SECRET)
    assert home.error("forget", talk.id, "--yes", env=CLAUDE_SHELL)["code"] == "person_required"
    assert home.error("forget", talk.id, tty=False)["code"] == "person_required"
    assert home.found(SECRET) == [talk.id]

    assert home.json("forget", talk.id[:13])["forgotten"] == [{"session_id": talk.id, "engine": agent.engine}]

    assert b"mulberry" not in home.bytes_on_disk()
    talk.user(f"{SECRET} again")
    if agent is ClaudeTranscript:
        talk.fork().user("okapi")
        assert len(home.found("okapi")) == 1
    for disturb in (lambda: None, lambda: home.json("index", "--rebuild"), lambda: lose_index(home)):
        disturb()
        assert home.found(f"{SECRET} zebra") == [kept.id] and b"mulberry" not in home.bytes_on_disk()


def test_forgetting_a_project_covers_all_so_far_even_while_it_is_excluded(home):
    ClaudeTranscript(home).user(SECRET)
    other = ClaudeTranscript(home, home.repository("blog")).user("zebra")
    home.json("index")
    home.json("index", "exclude")
    ClaudeTranscript(home).user(SECRET)
    assert home.error("forget", "--project", ".")["code"] == "person_required"

    assert len(home.json("forget", "--project", ".", "--yes")["forgotten"]) == 1

    home.json("index", "include")
    later = ClaudeTranscript(home, at=datetime.now(UTC)).user("zebra")
    assert sorted(home.found(f"zebra {SECRET}", "--all")) == sorted([other.id, later.id])
    assert b"mulberry" not in home.bytes_on_disk()


def test_a_slip_forgets_and_excludes_nothing(home):
    (home.cwd / "api").mkdir()
    talks = [ClaudeTranscript(home, each).user("zebra") for each in (home.cwd, home.repository("api"))]

    slips = (["--project", "api"], ["--project", "./api"], [talks[0].id[:7]])
    codes = [home.error("forget", "--yes", *each)["code"] for each in slips]

    assert codes == ["match_ambiguous", "invalid_value", "match_not_found"] and len(home.found("zebra", "--all")) == 2
    assert home.error("index", "exclude", "api")["code"] == "match_ambiguous"


def test_an_erased_secret_leaves_the_index_and_is_not_indexed_again(home):
    talk = ClaudeTranscript(home).user(f"The door code is {SECRET}").command("env", f"x{SECRET}x")
    assert erase(home, SECRET)["conversations"] == [{"session_id": talk.id, "engine": "claude"}]
    assert home.found(SECRET) == [talk.id]

    erase(home, SECRET, "--apply")

    assert b"lberry" not in home.bytes_on_disk()
    ClaudeTranscript(home).user(f"Still {SECRET}")
    for disturb in (lambda: None, lambda: home.json("index", "--rebuild"), lambda: lose_index(home)):
        disturb()
        assert [hit["text"] for hit in home.hits("door")] == ["The door code is [REDACTED]"]
        assert b"lberry" not in home.bytes_on_disk()


def test_nothing_is_indexed_while_the_list_of_what_is_forgotten_is_damaged(home):
    home.json("forget", ClaudeTranscript(home).user(SECRET).id)
    (home.root / "forgotten.json").write_text("{")
    lose_index(home)

    assert home.error("index")["code"] == "bad_file" and "forgotten.json" in home.lore("search", SECRET).stderr
    assert b"mulberry" not in home.bytes_on_disk()


@pytest.fixture
def pair(home, other_home, tmp_path):
    (tmp_path / "shared").mkdir()
    for each in (home, other_home):
        each.env |= {"LORE_SYNC_URL": str(tmp_path / "shared"), "LORE_SYNC_HMAC_KEY": KEY, "LORE_DISABLE_SYNC": "1"}
    other_home.env["LORE_SYNC_CLASSES"] = "memory,sessions"

    def sync():
        for each in (home, other_home, home):
            each.json("sync")

    return sync


def test_conversations_sync_only_once_that_is_chosen_and_earlier_ones_only_when_seeded(home, other_home, pair):
    earlier = ClaudeTranscript(home).user("zebra earlier")
    home.json("index")
    pair()
    assert other_home.found("zebra") == []

    home.env["LORE_SYNC_CLASSES"] = "memory,sessions"
    talk = ClaudeTranscript(home).user("zebra").command("make", "boom", 2)
    for number in range(30):
        talk.assistant(f"{number} " + "long text " * 1500)
    talk.subagent().assistant("okapi")
    pair()
    talk.user("one more")
    pair()

    (hit,) = other_home.hits("zebra")
    assert (hit["session_id"], hit["resume"], bool(hit["machine"])) == (talk.id, None, True)
    assert other_home.json("session", talk.id)["entries"] == home.json("session", talk.id)["entries"]
    home.json("index", "--rebuild")
    assert home.json("sync")["pushed"] == 0
    assert [home.json("sync", "seed", "--apply")["conversations"] for _ in range(2)] == [1, 0]
    pair()
    assert other_home.found("earlier") == [earlier.id]
    home.json("index", "--rebuild")
    assert home.json("sync")["pushed"] == 0
    assert home.json("sync", "export", home.path / "bundle")["ops"] == 0


def test_forgetting_and_erasing_reach_the_other_machine(home, other_home, pair):
    home.env["LORE_SYNC_CLASSES"] = "memory,sessions"
    doomed, leaky = ClaudeTranscript(home).user("marmalade"), ClaudeTranscript(home).user(f"The code is {SECRET}")
    pair()
    assert len(other_home.found(f"marmalade {SECRET}")) == 2

    other_home.json("forget", doomed.id)
    doomed.user("marmalade, unheard of there")
    erase(home, SECRET, "--apply")
    pair()
    pair()

    for each in (home, other_home):
        assert b"marmalad" not in each.bytes_on_disk() and b"lberry" not in each.bytes_on_disk()
        assert each.entries(leaky.id) == [("user", "The code is [REDACTED]")]


def test_a_project_that_does_not_sync_keeps_its_conversations_and_retention_holds_for_the_log(home, other_home, pair):
    home.env["LORE_SYNC_CLASSES"] = "memory,sessions"
    blog = home.repository("blog", "https://example.com/acme/blog")
    home.json("sync", "exclude", blog)
    ClaudeTranscript(home, blog).user("zebra")
    old = ClaudeTranscript(home).user("marmalade")
    old.at = datetime.now(UTC)
    old.user("zebra")
    pair()
    assert other_home.found("zebra", "--all") == [old.id]

    home.json("config", "set", "index_retention_days", 1)
    home.json("forget", "--project", blog, "--yes")
    pair()

    assert b"marmalad" not in home.bytes_on_disk() + other_home.bytes_on_disk()
    assert other_home.entries(old.id) == [("user", "zebra")]


def test_two_erasures_in_one_page_both_hold_and_a_rewrite_replaces_what_was_sent(home, other_home, pair):
    home.env["LORE_SYNC_CLASSES"] = "memory,sessions"
    leaky, edited = (
        ClaudeTranscript(home).user(f"{SECRET} and marmalade"),
        CodexTranscript(home).user("a quince").user("b"),
    )
    pair()

    offline = {"LORE_SYNC_URL": ""}
    home.json("erase", "--yes", "--apply", tty=False, input=SECRET, env=offline)
    other_home.json("erase", "--yes", "--apply", tty=False, input="marmalade", env=offline)
    edited.path.write_bytes(edited.path.read_bytes().replace(b" quince", b""))
    pair()
    pair()

    assert other_home.entries(leaky.id) == [("user", "[REDACTED] and …")]
    assert other_home.entries(edited.id) == home.entries(edited.id) == [("user", "a"), ("user", "b")]
    assert not any(each in other_home.bytes_on_disk() for each in (b"lberry", b"marmalad", b"quinc"))
    assert b"lberry" not in home.bytes_on_disk()


def test_a_lost_index_comes_back_from_the_log_and_a_copied_transcript_outranks_what_was_received(
    home, other_home, pair
):
    home.env["LORE_SYNC_CLASSES"] = "memory,sessions"
    deleted = ClaudeTranscript(home).user("zebra")
    sibling = ClaudeTranscript(home, home.path, session=deleted.id).user("okapi")
    pair()
    deleted.path.unlink()
    lose_index(home)
    pair()
    assert home.found("zebra") == other_home.found("zebra") == [deleted.id]

    shutil.copytree(sibling.path.parent, other_home.path / ".claude/projects/copy")
    other_home.json("index")
    home.json("config", "set", "index_retention_days", 1)
    pair()

    assert other_home.entries(deleted.id) == [("user", "okapi")]


def test_a_damaged_index_does_not_keep_an_erasure_from_the_remotes(home, other_home, pair):
    home.env["LORE_SYNC_CLASSES"] = "memory"
    home.add(f"The door code is {SECRET}")
    pair()
    (home.root / "index.db").write_bytes(b"junk" * 2000)

    assert home.error("erase", "--yes", "--apply", tty=False, input=SECRET)["code"] == "damaged"

    other_home.json("sync")
    assert other_home.facts() == ["The door code is [REDACTED]"]
