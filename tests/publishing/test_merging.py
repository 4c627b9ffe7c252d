"""Two branches that each publish a fact."""

from tests.support.repositories import commit_all, tree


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
