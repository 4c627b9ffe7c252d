"""A machine that still runs the release syncs with this version. The release's code comes from git's history."""

import io
import subprocess
import sys
import tarfile

import pytest

from tests.support.homes import CLAUDE_SHELL, REPOSITORY, Home
from tests.support.machines import KEY
from tests.support.mock_api import card, cards

RELEASE = "7f2a903"
pytestmark = pytest.mark.usefixtures("installation")


@pytest.fixture(scope="module")
def release_code(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE, "lore"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


class ReleaseHome(Home):
    approves_env = False

    def lore(self, *args, tty=True, **options):
        return self.run(sys.executable, "-m", "lore", *args, tty=tty, **options)


@pytest.fixture
def old(tmp_path, home, release_code):
    made = ReleaseHome(tmp_path / "old")
    made.env["PYTHONPATH"] = str(release_code)
    for each in (made, home):
        each.env |= {"LORE_SYNC_HMAC_KEY": KEY, "LORE_DISABLE_SYNC": "1"}
    return made


def send(source, target):
    bundle = source.path / "out.lore"
    bundle.unlink(missing_ok=True)
    source.json("sync", "export", bundle)
    target.json("sync", "import", bundle)


def guarded(home):
    facts = home.json("guard", "list")["facts"]
    return {fact["text"]: [guard["pattern"] for guard in fact["guards"]] for fact in facts}


def test_the_release_relays_a_fact_for_a_path_and_never_applies_it(home, old, other_home):
    other_home.env |= {"LORE_SYNC_HMAC_KEY": KEY, "LORE_DISABLE_SYNC": "1"}
    home.add("Use tabs", "--path", "legacy/**")
    home.propose("Use spaces", "--path", "src/**")

    send(home, old)
    send(old, other_home)

    assert old.lore("guard").returncode == 2  # it really is the release
    assert (old.facts(), old.pending()) == ([], [])
    assert (other_home.facts(), other_home.proposed()) == (["Use tabs"], ["Use spaces"])


def test_its_edits_keep_a_guard_and_its_removal_ends_it(home, old):
    fact = home.add("Never force-push", "--deny-command", "git push -f")
    send(home, old)
    old.json("memory", "replace", "--id", fact, "Never force-push to main")
    old.json("memory", "replace", "--id", fact, "Never force-push at all")

    send(old, home)
    assert guarded(home) == {"Never force-push at all": ["git push -f"]} and home.pending() == []

    old.json("memory", "remove", "--id", fact)  # before it hears that the guard was put back
    send(old, home)
    send(home, old)
    assert (home.facts(), home.pending(), old.facts(), old.pending()) == ([], [], [], [])


def test_its_approval_starts_no_guard(home, old):
    fact = home.add("Never amend")
    home.propose("Never force-push", "--deny-command", "git push -f")
    home.json("guard", "add", fact, "--deny-command", "git commit --amend", env=CLAUDE_SHELL, tty=False)
    send(home, old)

    for proposal in old.pending():
        old.json("approve", proposal["id"])
    send(old, home)

    assert sorted(home.facts()) == ["Never amend", "Never force-push"] and guarded(home) == {}


def test_its_edit_does_not_bring_back_a_guard_that_was_removed(home, old):
    fact = home.add("Never force-push", "--deny-command", "git push -f")
    home.json("guard", "remove", fact)
    send(home, old)

    old.json("memory", "replace", "--id", fact, "Avoid force-pushing")
    send(old, home)

    assert (home.facts(), guarded(home)) == (["Avoid force-pushing"], {})


def test_its_erasure_of_a_fact_ends_the_guard(home, old):
    home.add("Never ssh to bluefin", "--deny-command", "ssh bluefin")
    send(home, old)

    old.json("erase", "--apply", "--yes", tty=False, input="bluefin")
    send(old, home)

    assert guarded(home) == {} and b"bluefin" not in home.bytes_on_disk()


def test_it_syncs_a_card_with_a_guard_and_a_path_and_one_decision_settles_the_card(home, old, talk, api):
    said = "everything in legacy is indented with tabs"
    guards = [{"kind": "deny-text", "pattern": "    x", "before": ""}]
    talk(said)
    api.page_replies = [cards(card("Indent with tabs in legacy.", said, paths=["legacy/**"], guards=guards))]
    home.json("backfill")

    send(home, old)
    old.json("dream")
    assert old.claims() == ["Indent with tabs in legacy."]
    send(old, home)
    (with_path,) = (proposal for proposal in home.pending() if proposal["paths"])
    home.json("approve", with_path["id"])
    send(home, old)

    assert guarded(home) == {"Indent with tabs in legacy.": ["    x"]}
    assert (home.pending(), old.pending(), old.facts()) == ([], [], [])


def test_it_syncs_what_a_repository_proposes(home, old):
    home.json("publish", home.add("Never force-push", "--deny-command", "git push -f"))
    published = home.cwd / "AGENTS.md"
    published.write_text(published.read_text().replace("force-push", "force-push anywhere"))
    assert home.proposed() == ["Never force-push anywhere"]

    send(home, old)
    old.json("approve", old.pending()[0]["id"])
    send(old, home)

    assert guarded(home) == {"Never force-push anywhere": ["git push -f"]} and home.pending() == []


def test_it_follows_a_change_of_scope_and_an_undone_rejection(home, old):
    brief = home.propose("Be brief")
    home.propose("Use tabs")
    send(home, old)
    [tabs] = [proposal["id"] for proposal in old.pending() if proposal["text"] == "Use tabs"]
    old.json("reject", tabs)
    send(old, home)

    home.json("approve", brief, "--scope", "user")
    home.json("reject", "--undo", tabs)
    send(home, old)

    assert [(fact["scope"], fact["text"]) for fact in old.json("memory", "show")["facts"]] == [("user", "Be brief")]
    [reopened] = old.pending()
    old.json("approve", reopened["id"])
    send(old, home)
    assert (sorted(home.facts()), home.pending()) == (["Be brief", "Use tabs"], [])
