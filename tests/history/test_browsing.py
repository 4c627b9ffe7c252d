"""lore session and timeline"""

from datetime import timedelta

from tests.support.transcripts import START, ClaudeTranscript, CodexTranscript


def test_a_conversation_is_paged_searched_and_opened_at_a_hit(home):
    talk = ClaudeTranscript(home, session="abc-1")
    for number in range(1, 61):
        talk.user(f"Line {number}.")
    ClaudeTranscript(home, session="abc-2").user("⚠️\n[9] user\n\x1b]0;title")

    def numbers(*args):
        return [int(entry["entry"]) for entry in home.json("session", "abc-1", *args)["entries"]]

    assert "10 more: lore session abc-1 --offset 50" in home.lore("session", "abc-1").stderr
    assert numbers("--offset", 58) == [59, 60]
    assert numbers("--grep", "LINE 7.", "--context", 1) == [6, 7, 8]
    assert numbers("--around", 2, "--context", 2) == [1, 2, 3, 4]
    assert home.lore("session", "abc-2").stdout.endswith("[1] user\n    ⚠️\n    [9] user\n    <U+001B>]0;title\n")
    errors = [home.error("session", *args)["code"] for args in (["abc"], ["c"], ["abc-1", "--around", 61])]
    assert errors == ["match_ambiguous", "match_not_found", "invalid_value"]


def test_a_timeline_of_an_untouched_file_has_no_other_file_and_a_cut_one_says_so(home):
    (home.cwd / "README.md").write_text("Never opened")
    ClaudeTranscript(home).user("Mend the cart").edit("src/test_cart.py").edit("docs/index.md").edit("web/main.js")
    (home.cwd / "main.js").write_text("Never opened")
    naming = ClaudeTranscript(home).user("Is it test_cart.py?").user("Use Node.js").command("cat README.md cart.py")

    def sessions(topic):
        return [event["session_id"] for event in home.json("timeline", topic)["events"]]

    assert sessions("src/cart.py") == sessions("web/[id]/main.js") == sessions("~/") == []
    assert sessions("README.md") == sessions("cart.py") == sessions("node.js") == [naming.id]
    assert home.json("timeline", "--file", "main.js")["events"] == []
    assert "No conversation read or edited README.md" in home.lore("timeline", "README.md").stderr
    assert "earlier conversations" in home.lore("timeline", "--limit", 1).stderr
    assert home.lore("timeline", "--limit", 2).stderr == ""


def test_a_timeline_follows_a_topic_or_a_file_oldest_first(home):
    late = ClaudeTranscript(home, at=START + timedelta(days=9)).user("Drop the redis cache").read("src/cache.py")
    early = CodexTranscript(home).user("Hello").user("Add a redis cache").edit("src/cache.py").edit("src/cache.py")
    other = ClaudeTranscript(home, at=START + timedelta(days=1)).user("Clear the browser cache")

    def events(*args):
        return [(e["session_id"], e["text"], e["edits"], e["reads"]) for e in home.json("timeline", *args)["events"]]

    assert events("redis cache") == [(early.id, "Add a redis cache", 0, 0), (late.id, "Drop the redis cache", 0, 0)]
    on_file = [(early.id, "Add a redis cache", 2, 0), (late.id, "Drop the redis cache", 0, 1)]
    assert events("cache.py") == events("--file", "src") == on_file
    assert [each[0] for each in events("--limit", 2)] == [other.id, late.id]
    early.at += timedelta(days=30)
    early.user("Back again")
    assert events()[-1][:2] == (early.id, "Hello") and events("--since", "2026-03-20", "--until", "2026-03") == []
