import shlex

import pexpect
import pytest
from freezegun import freeze_time

from lore.admin.open_context import open_context
from lore.core.find_by_name import FactSelector
from lore.core.model.facts import FactDraft
from lore.errors import Stale
from lore.memory import edit_facts, history_and_undo
from tests.support.homes import CLAUDE_SHELL
from tests.support.machines import PERSON

SMALL = {"LORE_MEMORY_CAP": "60"}


def test_a_fact_has_an_id_labels_and_provenance(home):
    labels = ["--kind", "Rule", "--tag", "js,tools", "--topic", "js/installer", "--expires", "2999-01-31"]
    added = home.json("memory", "add", "Use  pnpm,\nnever npm", *labels)

    (fact,) = home.json("memory", "show")["facts"]
    provenance = fact.pop("provenance")
    assert added["status"] == "applied"
    assert fact == {
        "id": added["id"],
        "scope": "project",
        "project": "example.com/acme/shop",
        "text": "Use pnpm, never npm",
        "kind": "rule",
        "tags": ["js", "tools"],
        "topic": "js/installer",
        "expires": "2999-01-31T00:00:00Z",
        "paths": [],
        "guards": [],
    }
    assert (provenance["actor"], provenance["via"]) == ("person", "cli")
    assert "22 of 8,800 characters" in home.lore("memory").stdout


def test_reading_an_empty_home_leaves_nothing_on_disk(home):
    for command in (
        "memory show",
        "pending",
        "status",
        "statusline",
        "motd",
        "snapshot",
        "sync status",
        "project list",
        "config",
    ):
        assert home.json(*command.split())

    assert not home.root.exists()


def test_the_same_text_again_is_unchanged_and_a_topic_replaces(home):
    first = home.add("Use Postgres 15", "--topic", "db/engine", "--kind", "decision")

    assert home.json("memory", "add", "Use Postgres 15")["status"] == "unchanged"
    assert home.add("Use Postgres 17", "--topic", "db/engine") == first
    assert [(fact["text"], fact["kind"]) for fact in home.json("memory", "show")["facts"]] == [
        ("Use Postgres 17", "decision")
    ]


def test_either_of_two_facts_can_be_removed_when_one_is_a_prefix_of_the_other(home):
    home.add("Use pnpm")
    longer = home.add("Use pnpm workspaces")

    assert home.error("memory", "remove", "--match", "pnpm")["code"] == "match_ambiguous"
    home.json("memory", "remove", "--match", "use PNPM")
    assert home.facts() == ["Use pnpm workspaces"]
    home.json("memory", "remove", "--id", longer[:5])
    assert home.facts() == []


def test_a_text_past_the_cap_is_kept_and_the_error_gives_the_command_that_swaps_it_in(home):
    cap = {"LORE_MEMORY_CAP": "150"}
    home.add("o" * 127, env=cap)

    error = home.error("memory", "add", "n" * 120, env=cap)

    assert (error["code"], error["over_by"]) == ("cap_exceeded", 103)
    assert "103 characters over" in error["message"]
    assert [(each["reason"], each["text"]) for each in home.pending(env=cap)] == [("over_cap", "n" * 120)]
    assert home.error("approve", error["id"], env=cap)["code"] == "cap_exceeded"
    home.json(*shlex.split(error["hint"].partition("run: lore ")[2]), env=cap)
    assert (home.facts(env=cap), home.pending(env=cap)) == (["n" * 120], [])


def test_a_longer_text_cannot_push_out_another_fact(home):
    home.add("a" * 20, env=SMALL)
    home.add("b" * 20, env=SMALL)

    assert home.error("memory", "replace", "c" * 40, "--match", "aaa", env=SMALL)["code"] == "cap_exceeded"
    assert home.facts(env=SMALL) == ["a" * 20, "b" * 20]


def test_a_lower_cap_deletes_nothing_and_removal_still_works(home):
    texts = [letter * 25 for letter in "abc"]
    for text in texts:
        home.add(text)

    assert home.facts(env=SMALL) == texts[:2]
    assert [(each["reason"], each["text"]) for each in home.pending(env=SMALL)] == [("over_cap", texts[2])]
    home.json("memory", "remove", "--match", "aaa", env=SMALL)
    assert (home.facts(env=SMALL), home.pending(env=SMALL)) == (texts[1:], [])


def test_a_fact_moves_between_scopes_and_projects_and_undo_walks_back(home):
    other = home.repository("blog", "https://example.com/acme/blog")
    home.add("Use tabs")
    home.json("memory", "replace", "Use spaces", "--match", "tabs")
    home.json("memory", "move", "--match", "spaces", "--to-scope", "user")
    assert home.facts(cwd=other) == ["Use spaces"]
    assert "add --scope user" in home.error("memory", "remove", "--match", "spaces")["hint"]
    home.json("memory", "move", "--scope", "user", "--match", "spaces", "--to", other)
    assert (home.facts(), home.facts(cwd=other)) == ([], ["Use spaces"])

    states = []
    for _ in range(4):
        home.json("memory", "undo")
        states.append([(fact["scope"], fact["text"]) for fact in home.json("memory", "show")["facts"]])

    assert states == [[("user", "Use spaces")], [("project", "Use spaces")], [("project", "Use tabs")], []]
    assert home.error("memory", "undo")["code"] == "match_not_found"


def test_a_move_that_does_not_fit_changes_nothing(home):
    fact = home.add("x" * 100, "--scope", "user")

    assert home.error("memory", "move", "--id", fact, "--to", "project", env=SMALL)["code"] == "cap_exceeded"
    assert (home.facts(env=SMALL), home.pending()) == (["x" * 100], [])


def test_history_and_undo_still_find_a_removed_fact(home):
    fact = home.json("approve", home.propose("Use tabs"))["id"]
    home.json("memory", "replace", "Use spaces", "--id", fact)
    home.json("memory", "remove", "--id", fact)
    home.add("Something else")

    events = home.json("memory", "history", "--match", "tabs")["history"]
    assert [(each["action"], each["was"], each["text"]) for each in events] == [
        ("remove", "Use spaces", None),
        ("replace", "Use tabs", "Use spaces"),
        ("add", None, "Use tabs"),
    ]
    assert events[-1]["provenance"]["proposed_by"]["engine"] == "claude"
    home.json("memory", "undo", "--id", fact)
    assert home.facts() == ["Use spaces", "Something else"]


def test_an_expired_fact_is_out_of_force_costs_nothing_and_can_be_stated_again(machine):
    laptop = machine("laptop", memory_cap=20)
    laptop.add("Code freeze", expires=laptop.now + 1000)
    laptop.now += 2000
    assert laptop.facts() == []

    laptop.remove(laptop.add("Another fact").text)
    laptop.add("Code freeze")

    assert (laptop.facts(), laptop.pending()) == (["Code freeze"], [])


def test_replacing_an_expired_fact_says_that_the_new_text_has_no_expiry(home):
    with freeze_time("2020-01-01"), open_context(home.env, home.cwd, PERSON) as ctx:
        edit_facts.add(ctx, "project", FactDraft("Code freeze", expires=ctx.clock() + 1000))

    assert "has no expiry" in home.lore("memory", "replace", "No freeze", "--match", "freeze").stderr


@pytest.mark.parametrize(("answer", "left"), [("", ["Use tabs"]), ("y", [])])
def test_undo_shows_what_it_would_take_back_and_asks(home, answer, left):
    (home.cwd / "notes.md").write_text("- Deploy from main\n")
    home.json("import", "notes.md")
    home.add("Use tabs")

    with pexpect.spawn("lore", ["memory", "undo"], env=home.env, cwd=home.cwd, encoding="utf-8", timeout=120) as child:
        child.expect("Take it back")
        assert "In project memory" in child.before and "- Use tabs" in child.before and home.facts() == ["Use tabs"]
        child.sendline(answer)
        child.expect(pexpect.EOF)

    assert home.facts() == left


def test_undo_takes_back_nothing_but_what_was_shown(laptop):
    def plan():
        return history_and_undo.plan_undo(laptop.ctx, FactSelector())

    laptop.add("Use tabs")
    shown = plan()
    laptop.add("Use pnpm")

    with pytest.raises(Stale):
        history_and_undo.take_back(laptop.ctx, plan, shown)
    assert laptop.facts() == ["Use tabs", "Use pnpm"]


def test_redo_walks_forward_again_through_what_undo_took_back(home):
    def step(command):
        home.lore("memory", command, "--yes")
        return [(fact["scope"], fact["text"]) for fact in home.json("memory", "show")["facts"]]

    home.json("memory", "replace", "Use spaces", "--id", home.add("Use tabs"))
    home.json("memory", "move", "--match", "spaces", "--to", "user")
    tabs, spaces, moved = [("project", "Use tabs")], [("project", "Use spaces")], [("user", "Use spaces")]

    assert list(map(step, ["undo"] * 3 + ["redo"] * 3)) == [spaces, tabs, [], tabs, spaces, moved]
    assert home.error("memory", "redo")["code"] == "match_not_found"
    assert list(map(step, ["undo", "undo", "redo", "undo"])) == [spaces, tabs, spaces, tabs]
    assert home.json("memory", "redo", env=CLAUDE_SHELL)["status"] == "staged"


def test_another_hosts_facts_are_listed_but_not_in_force(home):
    fact = home.add("CUDA is in /opt/cuda", "--scope", "machine", env={"LORE_MACHINE_ID": "tower"})

    shown = home.json("memory", "show", "--all")
    assert (shown["facts"], [each["id"] for each in shown["inactive"]]) == ([], [fact])
    assert "CUDA" not in home.start()
    home.json("memory", "move", "--id", fact, "--to-scope", "machine")
    assert "CUDA" in home.start()


def test_the_file_map_is_keyed_by_a_path_from_the_top_of_the_checkout(home):
    (home.cwd / "src").mkdir()
    (home.cwd / "src" / "cart.py").touch()
    home.json("filemap", "add", "cart.py", "Totals", cwd=home.cwd / "src")
    home.json("filemap", "add", home.cwd / "src" / "cart.py", "Totals and tax")
    home.json("filemap", "add", "src/cart.py.bak", "Old")
    home.json("filemap", "replace", "src/cart.py", "Totals, tax and coupons")
    home.json("filemap", "remove", "src/cart.py.bak")

    assert [(row["path"], row["purpose"]) for row in home.json("filemap", "show")["files"]] == [
        ("src/cart.py", "Totals, tax and coupons")
    ]
    assert "## File map\n- src/cart.py — Totals, tax and coupons\n" in home.start()
    assert home.error("filemap", "remove", "cart")["code"] == "match_not_found"
    assert home.error("filemap", "add", "b.py", "x" * 50, env={"LORE_FILEMAP_CAP": "60"})["code"] == "cap_exceeded"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["memory", "add", " \t\u200b"], "empty_text"),
        (["memory", "add", "x" * 2001], "too_large"),
        (["memory", "add", "x", "--tag", "two words"], "invalid_name"),
        (["memory", "add", "x", "--expires", "01/02/2030"], "invalid_value"),
        (["memory", "add", "x", "--expires", "2001-01-01"], "invalid_value"),
        (["memory", "add", "x", "--scpoe", "user"], "usage"),
        (["memory", "remove"], "usage"),
        (["memory", "remove", "--match", ""], "empty_text"),
        (["memory", "remove", "--id", "%"], "invalid_name"),
        (["memory", "replace", "x", "--match", "nothing"], "match_not_found"),
        (["filemap", "add", "", "x"], "empty_text"),
        (["approve", "abc"], "match_not_found"),
        (["config", "set", "user_cap", "-5"], "usage"),
        (["config", "set", "user_cap", "many"], "invalid_value"),
        (["config", "get", "colour"], "invalid_name"),
        (["project", "link", "nowhere"], "match_not_found"),
        (["sync", "export", "out.lore"], "no_key"),
        (["sync", "import", "absent.lore"], "bad_file"),
        (["sync", "import", "."], "bad_file"),
        (["frobnicate"], "usage"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_bad_input_gets_a_named_error(home, arguments, code):
    assert home.error(*arguments)["code"] == code


@pytest.mark.parametrize(
    "text", ["--no-verify is banned", "- a bullet", "x" * 2000, "Größe 缓存 👩‍💻 'a' \"b\" %s"], ids=range(4)
)
def test_unusual_text_is_stored_as_given(home, text):
    home.add(text)

    assert home.facts() == [text]


def test_stored_text_cannot_act_on_the_terminal_and_review_shows_invisible_characters(home):
    home.propose("safe\x1b[2K\rtext\u202e\U000e0041 \udcff", "--why", "because\x1b]0;title\x07")

    listing = home.lore("pending").stdout

    assert "+ safe␛[2K text<U+202E><U+E0041> �\n" in listing
    assert "\x1b" not in listing and "\x07" not in listing


def test_a_secret_reaches_no_file_bundle_or_answer(home, tmp_path):
    token = "ghp_" + "a1B2" * 9
    done = home.lore("memory", "add", f"CI logs in with {token}")
    home.json("filemap", "add", f"https://bob:{token}@example.com/x", f"token={token}")
    home.json("reject", home.propose(f"Try {token}", "--why", token, "--evidence", token), "--reason", token)
    home.json("sync", "export", tmp_path / "all.jsonl", "--plain")

    assert "A secret in the text was replaced" in done.stdout
    assert "CI logs in with [REDACTED]" in home.start()
    assert token.encode() not in home.bytes_on_disk() + (tmp_path / "all.jsonl").read_bytes()
    assert token not in home.lore("memory", "remove", "--match", f"no {token}", env=CLAUDE_SHELL).stderr


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["aprove"], "Did you mean 'approve'?"),
        (["memory", "list"], "Its commands are show, add,"),
        (["memory", "remove", "pnpm"], "either --id or --match"),
        (["memory", "remove", "--match", "Use", "pnpm"], "one argument too many"),
    ],
)
def test_a_near_miss_is_told_what_to_type(home, words, advice):
    done = home.lore(*words)

    assert done.returncode == 2 and advice in done.stderr
