"""Whether the quote of an agent's proposal was really said, and by whom."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.skills.test_installing import carry
from tests.support.homes import CLAUDE_SHELL
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

TEXT, QUOTE = "Use pnpm", "don't use npm here"


def recent(home, cwd=None, *, minutes=5, **options):
    return ClaudeTranscript(home, cwd, at=datetime.now(UTC) - timedelta(minutes=minutes), **options)


def propose(home, session, quote=QUOTE, *args):
    env = CLAUDE_SHELL | {"CLAUDE_CODE_SESSION_ID": session}
    home.add(TEXT, "--evidence", quote, *args, env=env, tty=False)


def check(home):
    found = home.pending()[0]["evidence_check"]
    return found["result"], found["speaker"]


@pytest.mark.parametrize(
    ("say", "expected"),
    [
        (lambda talk: talk.user("Please, DON’T  use\n`npm` here."), ("own_words", "user")),
        (lambda talk: talk.user(QUOTE).assistant(QUOTE).user(f"```\n{QUOTE}\n```"), ("own_words", "user")),
        (lambda talk: talk.user(f"What is this?\n```\n{QUOTE}\n```"), ("other_words", "pasted")),
        (lambda talk: talk.user(QUOTE, entrypoint="sdk-cli"), ("other_words", "headless")),
        (lambda talk: talk.user("Hello").assistant(f"I {QUOTE}."), ("other_words", "agent")),
        (lambda talk: talk.user("Hello").subagent().user(QUOTE), ("other_words", "agent")),
        (lambda talk: talk.user("Hello").command("cat README", QUOTE), ("other_words", "tool")),
        (lambda talk: talk.user("don't use npm anywhere, or here"), ("not_found", None)),
        (lambda talk: talk.user("don't use npm. Here is why"), ("not_found", None)),
    ],
)
def test_it_says_whose_words_they_are(home, say, expected):
    say(talk := recent(home))
    propose(home, talk.id, f'"{QUOTE}."')

    assert check(home) == expected


def test_neither_the_call_that_proposed_it_nor_a_later_echo_is_a_find(home):
    talk = recent(home).user("Hello")
    talk.command(f'make && lore memory add "{TEXT}" --evidence "{QUOTE}"')
    talk.command(f"""curl -v localhost:7767/v1/facts -d '{{"evidence": "{QUOTE}"}}'""", f"> {QUOTE}")
    talk.tool("mcp__memory__lore_remember", {"text": TEXT, "evidence": QUOTE}, "Staged.")
    propose(home, talk.id)
    talk.at = datetime.now(UTC)
    talk.assistant(f"I proposed it, since you said: {QUOTE}")

    assert check(home) == ("not_found", None)
    assert "  ! not found in the conversation" in home.lore("pending").stdout


def test_the_card_shows_the_whole_sentence_so_that_no_never_is_cut_off(home):
    talk = recent(home).user("Thanks. You must never push to main on Fridays. Go on.")
    propose(home, talk.id, "push to main")

    listing = home.lore("pending").stdout

    assert "  evidence: You must never push to main on Fridays.\n    found in your own words\n" in listing
    assert home.pending()[0]["evidence"] == "push to main"


@pytest.mark.parametrize(
    "quote", ["本番には直接プッシュしない", "öffne nie die .env-Datei", "get_user_by_id", "a*b (c)"]
)
def test_any_script_and_any_sign_can_be_quoted(home, quote):
    propose(home, recent(home).user(f"OK, {quote}!").id, quote)

    assert check(home) == ("own_words", "user")


def test_a_fork_has_the_words_of_the_conversation_that_it_continues(home):
    talk = ClaudeTranscript(home).user(QUOTE)
    home.json("index", "now")
    propose(home, talk.fork().user("Go on").id)

    assert check(home) == ("own_words", "user")


@pytest.mark.parametrize("session", ["", "unknown", "before-clear"])
def test_without_a_usable_session_it_looks_in_the_projects_conversations_of_that_time(home, session):
    ClaudeTranscript(home, session="before-clear").user("Hello")
    recent(home, minutes=600).user(QUOTE)
    recent(home, home.repository("blog", "https://example.com/acme/blog")).user(QUOTE)
    talk = recent(home).user("Hello")
    propose(home, session)
    assert check(home) == ("not_found", None)

    talk.user(QUOTE)

    assert check(home) == ("own_words", "user")
    assert home.pending()[0]["evidence_check"]["session_id"] == talk.id


def test_a_conversation_that_is_not_here_cannot_be_checked(home, other_home):
    propose(home, recent(home).user(QUOTE).id)
    carry(home, other_home)
    CodexTranscript(other_home, at=datetime.now(UTC)).user("Hello")

    assert check(other_home) == ("unchecked", None)
    assert "not checked" in other_home.lore("pending").stdout


def test_a_damaged_index_does_not_stop_the_review(home):
    propose(home, recent(home).user(QUOTE).id)
    (home.root / "index.db").write_bytes(b"not a database" * 1000)

    assert check(home) == ("unchecked", None)
