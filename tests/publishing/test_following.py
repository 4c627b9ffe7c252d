"""What a repository proposes: its guards, and the changes to published and imported lines."""

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.publishing import follow_repository
from tests.support.repositories import commit_all, edit, write

RULES = ".lore-rules.toml"
FACT = "Never force-push to a shared branch"
REWORDED = "Never force-push to any shared branch"


@pytest.fixture
def fact(home):
    """A guarded fact that is published and committed. The branch `old` never had it."""
    write(home, {"AGENTS.md": "# Shop\n"})
    commit_all(home)
    home.git("branch", "old")
    made = home.add(FACT, "--deny-command", "git push -f")
    home.json("publish", made)
    return made, commit_all(home, "author")


def queue(home):
    return [
        (card["action"], card["text"], [guard["pattern"] for guard in card.get("guards", [])])
        for card in home.pending()
    ]


def is_stopped(home):
    return not home.json("guard", "check", "--command", "git push -f")["allowed"]


def test_a_teammate_is_offered_the_guard_once_with_its_commit(home, fact, teammate):
    commit_all(home, "later")
    other = teammate()

    [card] = other.pending()
    assert (card["text"], card["guards"][0]["pattern"]) == (FACT, "git push -f")
    assert f"commit {fact[1]} by author" in card["why"]
    assert other.pending() == [card] and not is_stopped(other)

    other.json("approve", card["id"])
    assert is_stopped(other) and other.pending() == []


@pytest.mark.parametrize("answer", ["reject", "no guard", "own words", "drop the guard", "drop the fact"])
def test_an_answer_is_final(fact, teammate, answer):
    other = teammate()
    [card] = other.pending()
    if answer == "reject":
        other.json("reject", card["id"])
    else:
        options = {"no guard": ["--no-guard"], "own words": ["--text", "No forcing"]}.get(answer, [])
        own = other.json("approve", card["id"], *options)["id"]
    if answer == "drop the guard":
        other.json("guard", "remove", own)
    if answer == "drop the fact":
        other.json("memory", "remove", "--id", own)
    commit_all(other)

    assert other.pending() == []
    assert is_stopped(other) == (answer == "own words")
    if answer == "no guard":  # the team's guard is not theirs to drop by accident
        assert other.json("publish", "--all")["files"] == []


def test_a_changed_guard_takes_the_place_of_the_offer_and_later_of_the_guard(home, fact, teammate):
    other = teammate()
    other.add(FACT)
    assert queue(other) == [("replace", FACT, ["git push -f"])]

    edit(other, RULES, '"git push -f"', '"git push -f", "git push --force"')
    assert queue(other) == [("replace", FACT, ["git push -f", "git push --force"])]
    other.json("approve", other.pending()[0]["id"])
    commit_all(other)

    edit(other, RULES, '"git push -f", ', "")
    commit = commit_all(other)
    assert queue(other) == [("replace", FACT, ["git push --force"])]
    assert commit in other.pending()[0]["why"] and is_stopped(other)


def test_the_worker_notices_and_then_runs_no_git_until_something_changes(fact, teammate):
    other = teammate("--depth=1")

    def work():
        with open_context(other.env, other.root, Actor("job", "worker")) as ctx:
            follow_repository.follow_all(ctx, other.cwd)

    other.root.mkdir(parents=True)
    work()
    work()
    log = other.path / "git-calls"
    other.env["GIT_TRACE_SETUP"] = str(log)
    other.approve_env()
    work()

    assert not log.exists() or str(other.cwd) not in log.read_text()
    [card] = other.pending("--all", cwd=other.path)
    assert "shallow clone" in card["why"]


def test_a_repository_cannot_flood_the_queue_or_slip_in_a_bad_guard(home):
    texts = [f"Never run tool{number}" for number in range(40)]
    rules = [f'"{text}" = {{ deny-command = ["{text.split()[-1]}"] }}' for text in texts]
    bad = ['"Bad" = { deny-command = ["a; b"] }', '"Unsaid" = { deny-command = ["ls"] }', '"Bad" = ' + "[" * 5000]
    write(home, {"AGENTS.md": "".join(f"- {text}\n" for text in ["Bad", *texts]), RULES: "\n".join(bad + rules)})

    assert "30 more" in home.lore("pending").stderr
    assert home.proposed() == sorted(texts[:10])
    home.json("reject", home.pending()[0]["id"])
    assert len(home.pending()) == 10


def test_a_removed_line_is_a_proposal_and_a_branch_that_never_had_it_is_none(home, fact):
    home.git("checkout", "-q", "old")
    assert home.pending() == [] and home.json("publish", "--check")["ok"]

    home.git("checkout", "-q", "main")
    home.git("rm", "-q", "AGENTS.md")
    commit = commit_all(home, "remover")
    [card] = home.pending()
    assert (card["action"], card["text"]) == ("remove", FACT)
    assert f"commit {commit} by remover" in card["why"]
    assert is_stopped(home) and home.lore("publish", "--check").returncode == 1

    home.git("checkout", "-q", "old")
    assert home.pending() == [card]
    home.git("checkout", "-q", "main")
    home.git("revert", "--no-edit", "HEAD")
    assert home.pending() == []


def test_a_reworded_line_is_one_replacement_that_keeps_the_guard(home, fact):
    edit(home, "AGENTS.md", FACT, REWORDED)
    assert "not committed" in home.pending()[0]["why"]
    home.git("checkout", "AGENTS.md")
    assert home.pending() == []

    edit(home, "AGENTS.md", FACT, REWORDED)
    edit(home, RULES, FACT, REWORDED)
    assert queue(home) == [("replace", REWORDED, ["git push -f"])]
    commit = commit_all(home)
    [card] = home.pending()
    assert commit in card["why"] and home.facts() == [FACT]

    home.json("approve", card["id"])
    assert (home.facts(), home.pending()) == ([REWORDED], [])
    assert is_stopped(home) and home.json("publish", "--check")["ok"]


def test_only_naming_a_fact_writes_it_over_someones_change(home, fact):
    published = (home.cwd / "AGENTS.md").read_text()
    edit(home, "AGENTS.md", FACT, REWORDED)
    commit_all(home)
    assert len(home.pending()) == 1

    assert [outcome["status"] for outcome in home.json("publish", "--all")["facts"]] == ["skipped"]
    home.json("publish", fact[0])

    assert ((home.cwd / "AGENTS.md").read_text(), home.pending()) == (published, [])


def test_a_line_that_was_reworded_in_an_amended_commit_is_still_noticed(home, fact):
    edit(home, "AGENTS.md", FACT, REWORDED)
    home.git("commit", "-qa", "--amend", "--no-edit")
    assert queue(home) == [("replace", REWORDED, ["git push -f"])]

    commit_all(home)
    assert queue(home) == [("replace", REWORDED, ["git push -f"])]


def test_a_moved_line_a_dropped_commit_and_ones_own_removal_propose_nothing(home, fact):
    edit(home, "AGENTS.md", f"- {FACT}\n", "")
    write(home, {"CLAUDE.md": f"# Shop\n\n## Git\n\n* Rebase often\n* {FACT}\n"})
    commit_all(home)
    assert home.pending() == []

    home.git("reset", "-q", "--hard", "old")
    assert home.pending() == []

    home.git("reset", "-q", "--hard", fact[1])
    home.json("publish", fact[0], "--remove")
    commit_all(home)
    assert home.pending() == [] and home.json("publish", "--check")["ok"]


def test_a_line_lost_in_resolving_a_merge_is_noticed_once_that_is_over(home, fact):
    home.git("checkout", "-q", "old")
    write(home, {"AGENTS.md": "# Shop\nOther words\n"})
    commit_all(home)
    assert home.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "merge", "main").returncode == 1
    home.git("checkout", "--ours", "AGENTS.md")
    assert home.pending() == []
    assert "unmerged" in home.error("publish", fact[0])["message"]

    commit_all(home)

    assert [card["action"] for card in home.pending()] == ["remove"]


def test_an_imported_line_is_followed_too(home):
    sections = ["## Tests\n\nRun the whole suite before you push.\n", "## Style\n\nIndent with tabs.\n"]
    write(home, {"api/AGENTS.md": "\n".join(sections)})
    commit_all(home)
    home.json("import", ".")
    home.json("approve", "--import", home.pending()[0]["origin"]["session"], "--yes")
    assert home.json("publish", "--all")["files"] == []

    write(home, {"api/AGENTS.md": sections[0].replace("whole", "quick")})
    commit_all(home)

    assert sorted(queue(home)) == [
        ("remove", "Style: Indent with tabs.", []),
        ("replace", "Tests: Run the quick suite before you push.", []),
    ]
    home.json("import", ".")
    assert len(home.pending()) == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [(None, ["replace"]), ("Ours\n", ["remove"]), ("@AGENTS.md\n", [])],
    ids=["reworded", "removed", "no longer needed"],
)
def test_a_change_to_one_of_two_copies_counts_if_an_agent_would_notice(home, content, expected):
    write(home, {"CLAUDE.md": "Ours\n"})
    home.json("publish", home.add(FACT))
    commit_all(home)
    edit(home, "CLAUDE.md", FACT, REWORDED)
    if content:
        write(home, {"CLAUDE.md": content})
    commit_all(home)

    assert [card["action"] for card in home.pending()] == expected
    assert home.lore("publish", "--check").returncode == len(expected)


def test_a_line_that_is_put_back_on_a_branch_is_not_proposed_for_removal_elsewhere(home):
    commit_all(home)
    fact = home.add("Never force-push")
    home.json("publish", fact)
    commit_all(home)
    home.git("checkout", "-q", "-b", "from-before")
    commit_all(home)
    home.git("checkout", "-q", "main")
    home.git("revert", "--no-edit", "HEAD")
    assert home.proposed() == ["Never force-push"]

    home.git("checkout", "-q", "-b", "again")
    home.json("publish", fact)
    commit_all(home)
    assert home.pending() == []
    home.git("checkout", "-q", "main")
    assert home.pending() == []
