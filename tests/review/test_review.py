import pexpect
import pytest

from tests.support.homes import CLAUDE_SHELL, PROGRAMS


class Review:
    def __init__(self, home, **env):
        env = home.env | {"TERM": "xterm"} | env
        self.child = pexpect.spawn(
            str(PROGRAMS / "lore"), ["approve"], cwd=home.cwd, env=env, encoding="utf-8", timeout=120
        )

    def press(self, key, after="quit"):
        self.child.expect_exact(after)
        shown = self.child.before
        assert self.child.waitnoecho(), "lore never began to read a key"
        self.child.send(key)
        return shown

    def quit(self):
        """Keys that are read together count as none, so on a busy machine it takes another try."""
        for seconds in (0.3, 1, 4, 16, 60):
            if self.child.expect([pexpect.EOF, pexpect.TIMEOUT], timeout=seconds) == 0:
                break
            self.child.send("q")
        self.finish()

    def finish(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0
        return self.child.before


def test_one_key_approves_rejects_edits_or_skips(home):
    home.add("Deploy from main")
    home.propose("Use pnpm", "--kind", "rule", "--why", "npm broke the lock file", "--evidence", "never use npm")
    home.json("memory", "replace", "Deploy from a tag", "--match", "main", env=CLAUDE_SHELL)
    for text in ("Use tabs", "Be brief"):
        home.propose(text)
    review = Review(home)

    card = review.press("y")
    assert all(part in card for part in ("+ Use pnpm", "npm broke", "never use npm", "from claude", "+11 characters"))
    assert "- Deploy from main" in review.press("n")
    review.press("e")
    review.child.expect_exact("> Use tabs")
    review.child.send("\x7f" * 4 + "spaces\r")
    review.press("s")

    assert "2 approved, 1 rejected, 1 still waiting" in review.finish()
    assert home.facts() == ["Deploy from main", "Use pnpm", "Use spaces"]


def test_one_key_undoes_a_rejection_changes_a_scope_and_counts_only_this_project(home):
    home.propose("Be brief")
    home.propose("Use tabs")
    home.propose("Use Hugo", cwd=home.repository("blog"))
    review = Review(home)

    assert "[1 of 2] for this project: example.com/acme/shop" in review.press("n")
    review.press("u")
    assert "+ Be brief" in review.press("m")
    review.press("u", after="back")
    assert "[1 of 2] for you, in every project" in review.press("y")
    review.press("s")

    closing = review.finish()
    assert "1 approved, 0 rejected, 1 still waiting here" in closing and "Other projects have 1 waiting" in closing
    assert [fact["scope"] for fact in home.json("memory", "show")["facts"]] == ["user"]


@pytest.mark.parametrize(("choose", "kept"), [(False, "b"), (True, "a")])
def test_at_the_cap_the_review_offers_a_swap(home, choose, kept):
    for letter in "ab":
        home.add(letter * 20)
    home.propose("c" * 20)
    review = Review(home, LORE_MEMORY_CAP="50")

    assert "19 over the cap" in review.press("y")
    assert "- " + "a" * 20 in review.press("c" if choose else "y", after="back")
    if choose:
        review.child.expect_exact("Numbers to give up")
        review.child.sendline("2")

    review.finish()
    assert sorted(home.facts()) == [kept * 20, "c" * 20]
    home.json("memory", "undo")
    assert home.facts() == ["a" * 20, "b" * 20]


@pytest.mark.parametrize(
    ("key", "facts"),
    [
        ("y", ["Install with npm", "Install with pnpm", "Install with pnpm on CI too"]),
        ("1", ["Install with pnpm", "Install with pnpm on CI too"]),
        ("2", ["Install with npm", "Install with pnpm"]),
    ],
)
def test_one_key_replaces_a_related_fact_and_y_only_approves(home, key, facts):
    home.add("Install with pnpm on CI too")
    home.add("Install with npm", "--scope", "user")
    home.propose("Install with pnpm")
    review = Review(home)

    card = review.press(key)
    assert "contradicts fact 1: Install with npm" in card and "replace fact 2" in card

    review.finish()
    assert sorted(home.facts()) == facts


def test_a_related_fact_that_changed_on_screen_is_not_replaced(home):
    fact = home.add("Install with npm")
    home.propose("Install with pnpm")
    review = Review(home)
    review.child.expect_exact("replace fact 1")
    home.json("memory", "replace", "Never push to main", "--id", fact)

    review.press("1")

    assert "changed while it was on screen" in review.finish()
    assert home.facts() == ["Never push to main"]


def test_keys_typed_ahead_approve_nothing_unseen(home):
    for text in ("Use pnpm", "Use tabs"):
        home.propose(text)
    review = Review(home)

    review.press("yy")
    review.quit()

    assert home.facts() == []


def test_approving_with_a_text_stores_that_text(home):
    home.json("approve", home.propose("use pnpm i guess"), "--text", "Use pnpm")

    assert (home.facts(), home.pending()) == (["Use pnpm"], [])


@pytest.mark.parametrize("meanwhile", [["replace", "Deploy from release"], ["remove"]])
def test_a_replacement_whose_target_has_changed_is_refused_and_never_becomes_an_add(home, meanwhile):
    fact = home.add("Deploy from main")
    proposal = home.json("memory", "replace", "Deploy from a tag", "--id", fact, env=CLAUDE_SHELL)["id"]
    home.json("memory", *meanwhile, "--id", fact)

    assert [each["reason"] for each in home.pending()] == ["stale"]
    assert home.error("approve", proposal)["code"] == "stale"
    assert home.facts() == meanwhile[1:]


def test_a_rejection_sticks_but_a_person_can_still_add_the_text(home):
    home.json("reject", home.propose("Don't use npm, use pnpm."))

    for text in ("DON’T use npm; use  pnpm!", "dont use `npm` - use pnpm"):
        answer = home.json("memory", "add", text, env=CLAUDE_SHELL)
        assert (answer["status"], answer["rejected_before"]) == ("unchanged", True)
    assert home.pending() == []
    assert home.json("memory", "add", "Don't use npm, use pnpm.")["status"] == "applied"


def test_several_ids_are_decided_all_or_none(home):
    first, second = home.propose("a" * 30), home.propose("b" * 30)

    assert home.error("approve", first, second, env={"LORE_MEMORY_CAP": "40"})["code"] == "cap_exceeded"
    assert home.facts() == []
    assert len(home.json("approve", first, second)["results"]) == 2


def test_the_queue_is_short_ranked_and_keeps_other_projects_apart(home):
    other = home.repository("blog", "https://example.com/acme/blog")
    home.propose("For the blog", cwd=other)
    for number in range(11):
        home.propose(f"Note {number}")
    home.propose("Never force-push", "--kind", "rule")

    listing = home.lore("pending").stdout

    assert listing.splitlines()[1].startswith("  + Never force-push")
    assert listing.count("  + ") == 10 and "2 more here and 1 in other projects" in listing
    assert "add to project memory of example.com/acme/blog" in home.lore("pending", "--all").stdout
    assert (len(home.pending()), len(home.pending("--all"))) == (12, 13)


def test_listing_the_queue_loads_no_library_that_it_has_no_use_for(home):
    home.propose("Never force-push")
    home.pending()

    done = home.run("lore", "pending", env={"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Never force-push" in done.stdout and "sqlite3" in loaded
    assert loaded & {"markdown_it", "filelock", "yaml", "cryptography"} == set()
