"""What the records of Gemini CLI and OpenCode become, in the cases that a short real run does not reach."""

import json
import sqlite3
from contextlib import closing

from tests.support.transcripts import GeminiTranscript, OpenCode2Transcript, OpenCodeTranscript


def test_gemini_keeps_each_thing_once_and_nothing_that_the_client_added(home):
    talk = GeminiTranscript(home).user("<session_context>\nshop/\n</session_context>")
    talk.user("fix it", "<lore-memory>\n- injectedfact\n</lore-memory>")
    talk.tool("glob", {"pattern": "*.py"}, "a.py", said="Looking.")
    talk.message("user", [{"text": "see @a.py"}, {"text": "\n--- Content from referenced files ---"}, {"text": "body"}])
    talk.user("I ran the following shell command:\n```sh\nls\n```\n\nThis produced the following result:\n```\nb\n```")
    talk.message("info", "lore: 1 proposal awaits review.")
    home.json("index")
    talk.user("<state_snapshot>So far.</state_snapshot>").message("gemini", [{"text": "Got it."}]).user("see @a.py")
    talk.line({"$patch": {"removeIds": []}}).user("go on")
    (talk.path.parents[1] / "logs.json").write_text("[]")

    assert home.entries(talk.id) == [
        *(("user", "fix it"), ("assistant", "Looking."), ("tool", "glob pattern=*.py"), ("output", "a.py")),
        *(("user", "see @a.py"), ("command", "ls"), ("output", "b"), ("summary", "So far."), ("user", "go on")),
    ]
    assert home.json("index")["unread_files"] == []


def test_geminis_older_form_is_read_while_it_is_rewritten_and_after_it_is_converted(home):
    talk = GeminiTranscript(home).user("zebra")
    header, message = map(json.loads, talk.path.read_text().splitlines())
    old, aside = talk.path.with_suffix(".json"), talk.path.rename(home.path / "aside")
    whole = json.dumps(header | {"messages": [message]}, indent=2)

    old.write_text(whole[:-9])
    assert "not a whole conversation" in home.lore("index", "status").stdout + home.lore("doctor").stdout
    old.write_text(whole)
    assert home.entries(talk.id) == [("user", "zebra")]
    aside.rename(talk.path)
    talk.user("okapi")
    assert home.entries(talk.id) == [("user", "zebra"), ("user", "okapi")]


def test_opencode_is_read_as_it_grows_forks_and_is_reverted_and_its_files_are_left_alone(home):
    talk = OpenCodeTranscript(home)
    talk.message("user", {"type": "text", "text": "zebra"}, {"type": "text", "text": "a file", "synthetic": True})
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** End Patch"
    talk.tool("apply_patch", {"patchText": patch}, "Done.").assistant("Half of it", time={})
    before = {path: path.read_bytes() for path in talk.path.parent.iterdir()}

    assert home.entries(talk.id) == [("user", "zebra"), ("edit", "new")]
    assert {path: path.read_bytes() for path in talk.path.parent.iterdir()} == before

    with closing(sqlite3.connect(talk.path)) as running:  # so that the rest stays in the log
        running.execute("SELECT * FROM session").fetchall()
        ended = json.dumps({"role": "assistant", "summary": True, "time": {"completed": 1}})
        talk.sql("UPDATE message SET data = ?, time_updated = time_updated + 1 WHERE id = ?", ended, talk.last)
        fork = talk.fork().user("okapi")
        assert home.entries(talk.id)[2:] == [("summary", "Half of it")]
        assert (home.found("zebra"), home.found("okapi")) == ([talk.id], [fork.id])

    fork.sql("DELETE FROM message WHERE id = ?", fork.last)
    fork.user("giraffe")
    assert (home.found("okapi"), home.found("giraffe")) == ([], [fork.id])


def test_a_damaged_row_or_database_of_opencodes_is_named_and_costs_nothing_that_was_read(home):
    talk = OpenCodeTranscript(home).user("lost")
    talk.sql("UPDATE part SET data = '{'")
    talk.user("zebra")
    assert home.json("index")["skipped"] == 1

    talk.path.write_bytes(b"junk" * 500)

    assert [(hit["session_id"], hit["resume"]) for hit in home.hits("zebra")] == [(talk.id, None)]
    assert f"{talk.path} is not indexed. It cannot be read: file is not a database" in home.lore("doctor").stdout


def test_every_channels_database_of_opencodes_is_read(home):
    talks = [OpenCodeTranscript(home, database=name).user("zebra") for name in ("opencode.db", "opencode-beta.db")]

    assert sorted(home.found("zebra")) == sorted(talk.id for talk in talks)


def test_opencode_2_is_read_as_it_grows(home):
    talk = OpenCode2Transcript(home).user("fix it").message("synthetic", text="a file").message("idle")
    talk.tool("shell", {"command": "make"}, "boom", "Exited with code 2", metadata={"exit": 2})
    talk.tool("edit", {"path": "a.py", "oldString": "old", "newString": "new"}, "Edited.")
    talk.tool("read", {"path": "b.py"}, status="error", error={"message": "no such file"})
    talk.message("shell", command="ls", status="exited", exit=0, output={"output": "a.py"})
    talk.message("compaction", status="completed", summary="So far.")
    talk.message("assistant", content=[], error={"type": "provider", "message": "quota"})
    talk.sql("INSERT INTO session_part VALUES (?, 0, 'text', ?)", talk.last, json.dumps({"text": "Kept apart."}))
    talk.assistant("Half", time={})
    expected = [
        *(("user", "fix it"), ("command", "make"), ("error", "boom"), ("edit", "new"), ("read", "b.py")),
        *(("error", "no such file"), ("command", "ls"), ("output", "a.py"), ("summary", "So far.")),
        *(("assistant", "Kept apart."), ("error", "quota")),
    ]
    assert home.entries(talk.id) == expected

    ended = json.dumps({"time": {"completed": 1}, "content": [{"type": "text", "text": "Whole."}]})
    talk.sql("UPDATE session_message SET data = ?, time_updated = time_updated + 1 WHERE id = ?", ended, talk.last)

    assert home.entries(talk.id) == [*expected, ("assistant", "Whole.")]
    assert home.json("index", "status")["troubled_files"] == []


def test_what_opencode_2_migrated_or_forked_is_stored_once(home):
    earlier = OpenCodeTranscript(home).user("zebra")
    home.json("index")
    talk = OpenCode2Transcript(home, earlier=earlier).user("zebra", name=earlier.last).user("okapi")
    fork = OpenCode2Transcript(home, talk.at + 5000, forked_from=talk.id)
    copies = "SELECT id || 'x', ?, type, seq, time_created, time_updated, data FROM session_message"
    fork.user("giraffe").sql(f"INSERT INTO session_message {copies} WHERE session_id = ?", fork.id, talk.id)
    OpenCode2Transcript(home, talk.at, parent=talk.id).user("Find the tests")

    assert home.entries(talk.id) == [("user", "zebra"), ("user", "okapi"), ("assistant", "Find the tests")]
    assert home.entries(fork.id) == [("user", "giraffe")]
    assert home.json("session", fork.id)["continues"] == talk.id


def test_opencodes_conversations_of_an_unknown_form_are_named(home):
    files = home.path / ".local/share/opencode/storage/session"
    files.mkdir(parents=True)
    assert f"{files} is not indexed" in home.lore("index", "status").stdout

    talk = OpenCode2Transcript(home).message("hologram").user("zebra")
    talk.sql("CREATE TABLE session_v3 (id)")

    assert home.found("zebra") == [talk.id]
    for said in (home.lore("index", "status").stdout, home.lore("doctor").stdout):
        assert f"{talk.path} is not indexed. It cannot be read: it has tables of a form" in said
        assert f"{talk.id}: skipped 1 record" in said and str(files) not in said
