"""Uses, their outcomes, and what failures stage."""

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.learning.skills import learn_skills
from tests.skills.test_installing import carry
from tests.support import recipes
from tests.support.homes import CLAUDE_SHELL
from tests.support.recipes import NO_RULE, STEPS, fail, load, waiting


@pytest.fixture(autouse=True)
def installed(home):
    recipes.approve(home)


def record(home):
    home.json("backfill")
    return home.json("skills", "show", "reset-db")["record"]


def succeed(transcript):
    for step in STEPS:
        transcript.command(step, "ok")
    return transcript


def test_an_outcome_has_its_evidence_and_commit(home, agent):
    fail(load(home, agent))
    [use] = record(home)
    assert (use["outcome"], use["engine"]) == ("failure", agent.engine) and "No rule to make" in use["evidence"]
    assert use["commit"] == home.run("git", "rev-parse", "HEAD").stdout.strip()
    assert waiting(home) == []


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        (succeed, "success"),
        (lambda t: t.assistant("The skill worked perfectly."), None),
        (lambda t: t.command(STEPS[0]).user("Thanks. Now the docs."), None),
        (lambda t: t.command("npm test", "Error: no such script", 1), None),
        (lambda t: t.command(STEPS[1], recipes.REFUSED, 2), None),
        (lambda t: succeed(t).user("That skill is out of date."), "failure"),
        (lambda t: t.user("Tell me if the skill failed."), None),
        (lambda t: t.command(STEPS[0]).command("make migrate 2>&1 | tail", NO_RULE).command(STEPS[2]), "failure"),
        (lambda t: succeed(t).user("Add a table.").edit("m.sql").command(STEPS[1], "Error: near TABEL", 2), "success"),
        (lambda t: t.command(STEPS[0], "", 130), None),
        (
            lambda t: succeed(t.command(STEPS[0], "Cannot connect to the Docker daemon", 1).command("colima start")),
            "success",
        ),
        (lambda t: t.command(STEPS[2], "ok"), None),
        (lambda t: t.read("../pdf/SKILL.md").user("That skill is broken."), None),
    ],
    ids=[
        *("passed", "agent's word", "half", "other command", "skipped a step", "person's word", "no verdict", "piped"),
        *("later work", "interrupted", "machine not ready", "only the last step", "another skill"),
    ],
)
@pytest.mark.usefixtures("sweep")
def test_only_explicit_evidence_counts(home, story, outcome):
    story(load(home))
    assert [each["outcome"] for each in record(home)] == [outcome]


def test_a_conversation_counts_once_as_it_grows(home):
    transcript = load(home)
    assert [each["outcome"] for each in record(home)] == [None]
    fail(fail(transcript))
    assert [each["outcome"] for each in record(home)] == ["failure"] and waiting(home) == []


def test_reading_the_file_is_a_use_and_naming_it_is_not(home, agent):
    succeed(load(home, agent, "other").user("Is reset-db a skill?").command("ls ~/.codex/skills/reset-db/SKILL.md"))
    assert record(home) == []
    succeed(load(home, agent, "other").command("cat ~/.codex/skills/reset-db/SKILL.md", "---"))
    assert [each["outcome"] for each in record(home)] == ["success"]


def test_two_failures_stage_what_worked_instead(home):
    fail(load(home))
    fail(load(home)).command("make help").command("make -n db-migrate").command("make db-migrate", "ok").command(
        STEPS[2], "ok"
    )
    record(home)
    [update] = waiting(home)
    assert update["action"] == "replace" and "- make migrate\n+ make db-migrate" in update["skill"]["diff"]
    assert recipes.files(home)[0].read_text() == recipes.text()


def test_with_no_fix_they_stage_a_retirement_which_a_success_takes_back(home):
    fail(load(home))
    fail(load(home)).user("Forget the database. Clean up.").command("make clean")
    record(home)
    assert [each["action"] for each in waiting(home)] == ["remove"]
    succeed(load(home).assistant("Looking.").assistant("Going on."))
    record(home)
    assert waiting(home) == []


def test_an_agents_own_reports_stage_nothing_and_a_persons_do(home):
    for session in ("c-1", "c-2"):
        env = CLAUDE_SHELL | {"CLAUDE_CODE_SESSION_ID": session}
        assert not home.json("skills", "outcome", "reset-db", "failure", env=env, tty=False)["counts"]
    assert waiting(home) == []
    home.json("skills", "outcome", "reset-db", "failure", "--note", "The port changed.")
    assert "is staged" in home.lore("skills", "outcome", "reset-db", "failure").stdout
    home.json("approve", waiting(home)[0]["id"])
    home.json("skills", "restore", "reset-db")
    home.json("skills", "outcome", "reset-db", "failure")
    assert waiting(home) == []


def test_the_record_syncs(home, other_home):
    carry(home, other_home)
    for each in (home, other_home):
        each.json("skills", "outcome", "reset-db", "failure")
    carry(other_home, home)
    with open_context(home.env, home.path, Actor("job", "worker")) as ctx:
        learn_skills.catch_up(ctx)
    assert home.json("skills")["skills"][0]["failures"] == 2
    assert [each["action"] for each in waiting(home)] == ["remove"]


def test_forgetting_a_conversation_takes_its_use_and_its_trace(home):
    session = fail(load(home)).id
    assert record(home) and home.json("trace", "capture", session)
    home.json("forget", session, "--yes")
    assert record(home) == [] and b"No rule to make" not in home.bytes_on_disk()


def test_a_skill_as_people_write_them_gets_an_outcome(home):
    aside = "\n## Troubleshooting\n\n```sh\nmake unlock\n```\n"
    recipes.approve(home, recipes.text(steps=["make build  # takes a minute", "./deploy.sh <env>"]) + aside)
    load(home).command("make build").command("./deploy.sh staging")
    assert [each["outcome"] for each in record(home)] == ["success"]
