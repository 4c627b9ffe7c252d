"""A store inside a repository of dotfiles."""

import pytest

from tests.support.transcripts import ClaudeTranscript


def staged(home):
    home.git("add", "-A", ".claude", cwd=home.path)
    return home.run("git", "ls-files", ".claude/lore", cwd=home.path).stdout.split()


@pytest.fixture
def filled(home):
    home.git("init", "-q", cwd=home.path)
    ClaudeTranscript(home).user("Deploy the shop").assistant("Done.")
    home.add("Use pnpm")
    for command in ("sync init", "index", "config set user_cap 5000"):
        home.json(*command.split())
    assert {"lore.db", "index.db", "sync.key", "store.key"} <= {path.name for path in home.root.rglob("*")}


def test_git_stages_nothing_of_the_store(home, filled):
    assert staged(home) == []


@pytest.mark.parametrize("use", [lambda home: home.start(), lambda home: home.json("status")], ids=["hook", "command"])
def test_an_earlier_store_is_hidden_at_its_first_use_and_its_own_rules_still_hold(home, filled, use):
    (home.root / ".gitignore").write_text("!config.toml")

    use(home)

    assert staged(home) == [".claude/lore/config.toml"]


def test_doctor_says_how_to_take_out_what_git_tracks_already(home, filled):
    def failures():
        return [line for line in home.lore("doctor").stdout.splitlines() if line.startswith("FAIL  git")]

    home.git("add", "-f", ".claude/lore", cwd=home.path)
    (failure,) = failures()

    assert home.run("sh", "-c", failure.split("`")[1]).returncode == 0
    assert failures() == [] and staged(home) == [] and home.facts() == ["Use pnpm"]
