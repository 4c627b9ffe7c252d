"""A guard is tried on the indexed history before anyone approves it."""

from lore.admin.open_context import open_context
from lore.core.gate import Actor, ScopeGrant
from lore.core.model.ops import Guard, Value
from lore.guards import render_replay
from lore.guards.replay import replay
from lore.history.db import index_database
from tests.support.machines import PERSON
from tests.support.transcripts import ClaudeTranscript

FORCE = Value("Never force-push", guards=(Guard("deny-command", "git push -f"),))


def counts(home, *arguments):
    facts = home.json("guard", "replay", *arguments)["facts"]
    return [(guard["stopped"], guard["total"], guard["unit"]) for fact in facts for guard in fact["guards"]]


def two_projects(home):
    ClaudeTranscript(home).user("Ship it").command("git push -uf origin x").command("echo git push -f").command("ls")
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    ClaudeTranscript(home, blog).user("Publish").command("git push -f")
    home.lore("index")
    return blog


def test_a_fact_and_a_proposal_are_tried_on_the_history_of_their_scope(home):
    two_projects(home)
    home.add("Never force-push", "--deny-command", "git push -f")
    home.propose("No force anywhere", "--scope", "user", "--deny-command", "git push -f")
    (proposal,) = home.pending()

    assert counts(home) == [(1, 3, "commands")]
    assert counts(home, proposal["id"]) == [(2, 4, "commands")]
    shown = home.lore("guard", "replay").stdout
    assert "would have stopped 1 of 3 commands" in shown
    assert "2026-03-04  git push -uf origin x" in shown


def test_each_kind_of_guard_is_replayed(home):
    talk = ClaudeTranscript(home).user("Fix it").edit("db/1.sql").edit("src/a.js", "console.log(1)")
    talk.command("make test", code=1).command("git push").command("make test").command("git push")
    talk.user("Again").edit("test/a.js", "console.log(2)").command("cd db && rm 2.sql").command("git push")
    home.add(
        "Work cleanly",
        *("--path", "src/**", "--deny-edit", "db/**", "--deny-text", "console.log("),
        *("--require", "make test", "--before", "git push", "--require", "make test", "--before", "finish"),
    )

    assert counts(home) == [
        (2, 9, "commands and edits"),
        (1, 9, "commands and edits"),
        (2, 6, "commands"),
        (1, 2, "turns"),
    ]


def test_a_replay_sees_only_what_is_granted_and_not_excluded(home):
    blog = two_projects(home)
    with open_context(home.env, home.cwd, PERSON) as ctx:
        scope = ctx.scopes.cap_groups()["project"].scopes[0]
    token = Actor("agent", "rest", grant=ScopeGrant(scopes=frozenset({"user", scope})))

    with open_context(home.env, home.cwd, token) as ctx:
        assert replay(ctx, FORCE, "user")[0].total == 3
    with open_context(home.env | {"LORE_INDEX_EXCLUDE": str(blog)}, home.cwd, PERSON) as ctx:
        assert replay(ctx, FORCE, "user")[0].total == 3


def test_a_replay_needs_no_index_and_no_lock_and_says_when_it_stops_early(home):
    with open_context(home.env, home.cwd, PERSON) as ctx:
        assert render_replay.lines(replay(ctx, FORCE, "user")[0]) == ["no indexed commands to try it on"]
        two_projects(home)
        with index_database.writing(ctx.root):
            assert replay(ctx, FORCE, "user")[0].stopped == 2
            (latest,) = replay(ctx, FORCE, "user", max_entries=1)

    assert latest.stopped == 1
    assert "latest" in latest.note
