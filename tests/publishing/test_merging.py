"""Two branches that each publish a fact."""

import re

from tests.support.repositories import commit_all, tree, write


def test_branches_that_know_of_each_other_merge_cleanly(home):
    def publish_on(branch, number):
        home.git("checkout", "-q", "-B", branch, "main")
        home.json("publish", home.add(f"Never run tool{number}", "--deny-command", f"tool{number}"))
        commit_all(home)

    commit_all(home)
    home.json("publish", home.add("Never force-push", "--deny-command", "git push -f"))
    commit_all(home)
    for number in (0, 2, 4):  # the list has two places at first, so chance alone would fail
        publish_on("one", number)
        publish_on("two", number + 1)
        home.git("checkout", "-q", "main")
        home.git("merge", "-q", "--no-edit", "one")
        home.git("merge", "-q", "--no-edit", "two")

    assert [data.count(b"Never ") for data in tree(home).values()] == [7, 7]
    assert home.json("publish", "--check")["ok"] and home.pending() == []


def test_two_first_facts_are_warned_of_and_keeping_both_sides_resolves_them(home):
    write(home, {"AGENTS.md": "# Shop\n"})
    commit_all(home)
    notes = []
    for branch in ("one", "two"):
        home.git("checkout", "-q", "-b", branch, "main")
        notes.append(home.json("publish", home.add(f"Never run {branch}", "--deny-command", branch))["notes"])
        commit_all(home)
    assert notes[0] == [] and "will conflict" in notes[1][0]

    assert home.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "merge", "one").returncode == 1
    write(home, {name: re.sub(rb"(?m)^[<=>]{7}.*\n", b"", data) for name, data in tree(home).items()})
    commit_all(home)
    check = home.json("publish", "--check")
    assert check["ok"] and check["lines"] == 2 and home.pending() == []
