"""Which conversations give a skill, and what a person sees of it."""

from datetime import timedelta

import pytest

from tests.support import recipes
from tests.support.homes import CLAUDE_SHELL
from tests.support.mock_api import finding
from tests.support.recipes import REFUSED, STEPS, fumble, fumble_twice, waiting
from tests.support.transcripts import START, ClaudeTranscript

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def passing(transcript, *commands):
    for each in commands:
        transcript.command(each, "ok")


def reviewed(home):
    home.json("review")
    return waiting(home)


def test_a_fumble_that_ends_well_twice_is_proposed_with_its_pitfall(home, agent):
    fumble(ClaudeTranscript(home))
    assert reviewed(home) == []
    fumble(agent(home, at=START + timedelta(days=1)))
    assert "the skill shop-make-migrate" in home.lore("review", "--dry-run").stdout
    [proposal] = reviewed(home)
    body = proposal["skill"]["body"]
    assert "\n".join(STEPS) in body and "Connection refused" in body.partition("## Pitfalls")[2]
    assert (proposal["action"], proposal["scope"], proposal["cost"]) == ("add", "project", 0)
    card = home.lore("pending").stdout
    assert all(f"  + {line}".rstrip() in card.splitlines() for line in body.splitlines())
    assert not recipes.files(home, "shop-make-migrate")[0].exists()


@pytest.mark.parametrize(
    "story",
    [
        lambda t: [t.command(each) for each in STEPS],
        lambda t: [t.command(each, REFUSED, 1) for each in STEPS],
        lambda t: t.command(STEPS[1], REFUSED, 2).command(STEPS[0]).command(STEPS[1]),
        lambda t: t.command("pytest", "1 failed", 1).command(STEPS[0]).edit("a.py").command(STEPS[1]).command("pytest"),
        lambda t: t.command(STEPS[1], REFUSED, 2).command("ls").command("cat Makefile").command(STEPS[1]),
        lambda t: passing(t.command("pytest", "1 failed", 1), "sed -i s/1/2/ a.py", "pytest", "mypy src", "make lint"),
        lambda t: passing(t.command("npm test", "Timeout", 1), "npm test", "npm run lint", "npm run build"),
        lambda t: passing(t.command("mv a old/", "No such file", 1), "mkdir old", "mv a old/", "mv b old/"),
        lambda t: passing(t.command("make up", "Port in use", 1), "kill 48213", "make up", "make seed"),
        lambda t: passing(
            t.command("make up", "Error", 1), "cat > .env <<E\nA=1\nE", "make db", "make up", "make seed"
        ),
    ],
    ids=[
        *("no failure", "no success", "two steps", "mended by an edit", "only looking", "edited from the shell"),
        *("a retry", "tidying", "one occasion's process", "a cure that cannot be told"),
    ],
)
def test_other_conversations_give_none(home, story):
    for _ in range(2):
        story(ClaudeTranscript(home).user("Rebuild the development database."))
    assert reviewed(home) == []


def forgotten(home, earlier):
    home.json("forget", fumble(earlier).id, "--yes")


@pytest.mark.parametrize(
    "story",
    [
        lambda home, earlier: fumble(fumble(earlier)),
        lambda home, earlier: fumble(fumble(earlier).subagent()),
        lambda home, earlier: fumble(fumble(earlier).fork()),
        lambda home, earlier: fumble(earlier) and fumble(ClaudeTranscript(home, home.repository("blog"))),
        lambda home, earlier: fumble(earlier) and fumble(ClaudeTranscript(home), ["npm ci", "make migrate", "make up"]),
        lambda home, earlier: forgotten(home, earlier) or fumble(ClaudeTranscript(home)),
    ],
    ids=["the same conversation", "its subagent", "its fork", "another project", "other steps", "forgotten"],
)
def test_what_is_no_recurrence(home, story):
    story(home, ClaudeTranscript(home))
    home.json("backfill", "--all")
    assert waiting(home) == []


def test_it_is_proposed_once_and_not_after_a_rejection(home):
    fumble_twice(home)
    home.json("backfill")
    [proposal] = waiting(home)
    home.json("reject", proposal["id"])
    session = fumble(ClaudeTranscript(home), [*STEPS, "make smoke"]).id
    assert "was rejected" in home.lore("review", session).stdout
    assert waiting(home) == []


def offered(steps, **more):
    steps = [{"command": each, "why": "It is needed"} for each in steps]
    return finding(skills=[{"name": "rebuild database", "when": "The database is stale.", "steps": steps} | more])


@pytest.mark.parametrize("recurs", [False, True])
def test_a_model_needs_no_recurrence_and_words_it_in_the_place_of_the_rules(home, api, recurs):
    if recurs:
        fumble(ClaudeTranscript(home))
    latest = fumble(ClaudeTranscript(home))
    api.replies = [offered(STEPS, pitfalls=[{"command": STEPS[1], "advice": "Start the database first."}])]
    home.json("review", latest.id)
    [proposal] = waiting(home)
    assert proposal["skill"]["name"] == "shop-rebuild-database"
    assert "Start the database first." in proposal["skill"]["body"]


@pytest.mark.parametrize("steps", [STEPS, ["make a", "make b", "make c"]], ids=["failed", "never ran"])
def test_a_model_cannot_propose_commands_that_did_not_pass(home, api, steps):
    transcript = ClaudeTranscript(home).user("Rebuild the development database.")
    for step in STEPS:
        transcript.command(step, REFUSED, 1)
    transcript.assistant("All three steps worked.")
    api.replies = [offered(steps)]
    assert "did not run and pass there" in home.lore("review", transcript.id).stdout
    assert waiting(home) == []


def test_a_token_is_nowhere(home):
    fumble_twice(home, [f"./login.sh --token {TOKEN}", *STEPS[1:]])
    [learned] = reviewed(home)
    home.json("approve", learned["id"], recipes.propose(home, recipes.text(steps=[f"export GH_TOKEN={TOKEN}"])))
    home.json("trace", "capture")
    installed = b"".join(each.read_bytes() for each in home.path.glob(".c*/skills/*/SKILL.md"))
    assert installed.count(b"[REDACTED") >= 4 and TOKEN.encode() not in installed + home.bytes_on_disk()


def test_a_file_is_staged_even_for_a_person_and_shown_whole(home):
    (folder := home.cwd / "reset-db").mkdir()
    (folder / "SKILL.md").write_text(recipes.text(steps=["rm -rf data", "echo \x1b[2J\u202e"]))
    (folder / "helper.sh").touch()
    out = home.lore("skills", "propose", "reset-db").stdout
    assert "  + rm -rf data\n  ! deletes files" in out and "not the files beside it" in out
    [proposal] = waiting(home)
    assert proposal["skill"]["destructive"] == [{"line": 9, "why": "deletes files"}]
    approved = home.lore("approve", proposal["id"]).stdout
    assert "  ! deletes files" in approved and "\x1b" not in approved and "\u202e" not in approved


def test_an_agent_can_only_propose(home):
    agent = {"env": CLAUDE_SHELL, "tty": False}
    staged = home.json("skills", "propose", "-", input=recipes.text(), **agent)
    assert home.error("approve", staged["id"], "--yes", **agent)["code"] == "person_required"
    home.json("approve", staged["id"])
    assert home.json("skills", "retire", "reset-db", **agent)["status"] == "staged"
    assert all(each.exists() for each in recipes.files(home))


def test_bad_files_get_named_errors(home):
    (home.cwd / "bad.md").write_text(recipes.text("../../.ssh"))
    assert home.error("skills", "propose", "bad.md")["code"] == "invalid_name"
    assert home.error("skills", "propose", "none.md")["code"] == "bad_file"
    assert home.error("skills", "show", "../x")["code"] == "match_not_found"


def test_the_typed_review_shows_and_installs_it(home):
    name = recipes.propose(home)
    typed = {"env": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ATTENDED": "1"}}
    assert "  + make seed" in home.hook("UserPromptSubmit", prompt="lore pending", **typed)["reason"]
    assert "Installed as" in home.hook("UserPromptSubmit", prompt=f"lore approve {name}", **typed)["reason"]


def test_a_runbook_is_recalled_by_its_trigger_and_in_its_own_project(home):
    recipes.approve(home, None, "--scope", "project")
    [item] = home.json("context", "rebuild the database")["items"]
    assert (item["type"], item["name"]) == ("skill", "reset-db")
    assert "lore skills show reset-db" in home.lore("ask", "how is the database rebuilt?").stdout
    assert home.json("context", "docker seed")["items"] == []
    assert home.json("context", "rebuild the database", cwd=home.repository("blog"))["items"] == []


def test_the_steps_keep_every_move_and_fit_any_clone(home):
    steps = [
        f"pip install -e {home.cwd}/lib",
        "cd api",
        "make migrate",
        "cd ..",
        "cd web",
        "npm ci",
        "cd ..",
        "make seed",
    ]
    for _ in range(2):
        passing(ClaudeTranscript(home).user("Set it up.").command("make seed", REFUSED, 2), *steps)
    body = reviewed(home)[0]["skill"]["body"]
    assert "\n".join(["pip install -e $(git rev-parse --show-toplevel)/lib", *steps[1:]]) in body
    assert str(home.cwd) not in body
