"""Setup, hooks and readers of pi and OpenClaw, without those programs. tests/more_agents runs the real ones."""

import json
import sqlite3
from contextlib import closing

import zstandard

from tests.support.clients import program
from tests.support.homes import context

# Stands in for OpenClaw: begins each run, calls one of lore's tools in it, and prints what the plugin answered.
OPENCLAW_HOST = """
const { default: plugin } = await import(process.argv[1]);
const hooks = {};
plugin.register({
  config: { commands: { ownerAllowFrom: ["telegram:1"] } },
  logger: { info() {} },
  on: (name, handler) => (hooks[name] = handler),
  registerAgentToolResultMiddleware() {},
});
const answers = {};
for (const [runId, fields] of Object.entries(JSON.parse(process.argv[2]))) {
  const ctx = { runId, sessionId: "s-1", sessionKey: "agent:main:main", trigger: "user", ...fields };
  const prompt = await hooks.before_prompt_build({}, ctx);
  const call = await hooks.before_tool_call({ toolName: "lore__lore_memory_list" }, ctx);
  answers[runId] = [prompt?.appendSystemContext.includes("Use pnpm") ?? false, !call?.block];
}
console.log(JSON.stringify(answers));
"""
OPENCLAW_TABLES = """
    CREATE TABLE session_windows (
        session_id, session_scope, session_key, chat_type, hook_external_content_source, spawned_by
    );
    CREATE TABLE transcript_events (session_id, seq, event_json, created_at, event_zstd);
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def message(role, text, **fields):
    return {"type": "message", "message": {"role": role, "content": [{"type": "text", "text": text}], **fields}}


def call(name, **arguments):
    block = {"type": "toolCall", "id": name, "name": name, "arguments": arguments}
    return {"type": "message", "message": {"role": "assistant", "content": [block]}}


def result(name, text, **fields):
    return message("toolResult", text, toolCallId=name, toolName=name, **fields)


def conversation(home, session, *records):
    header = {"type": "session", "version": 3, "id": session, "cwd": str(home.cwd)}
    stamps = [{"id": f"{n:08x}", "timestamp": f"2026-05-01T10:00:{n:02}.000Z"} for n in range(len(records))]
    return [header, *(stamp | record for stamp, record in zip(stamps, records, strict=True))]


def save_for_pi(home, records):
    path = home.path / f".pi/agent/sessions/--shop--/2026_{records[0]['id']}.jsonl"
    write(path, "".join(f"{json.dumps(record)}\n" for record in records))


def test_teardown_restores_the_settings_that_setup_changed(home):
    servers = write(home.path / ".pi/agent/mcp.json", '{"mcpServers": {"mine": {"command": "true"}}}')
    settings = write(home.path / ".openclaw/openclaw.json", '// Mine.\n{\n  "plugins": {"allow": ["irc"]}\n}\n')
    before = [servers.read_bytes(), settings.read_bytes()]

    home.json("setup", "--yes", "pi", "openclaw")

    assert json.loads(servers.read_text())["mcpServers"]["lore"]["exposure"] == "direct"
    plugins = json.loads(settings.read_text().partition("\n")[2])["plugins"]
    assert plugins["allow"] == ["irc", "lore"] and plugins["entries"]["lore"]["hooks"]["allowConversationAccess"]

    home.json("teardown", "--yes")

    assert [servers.read_bytes(), settings.read_bytes()] == before
    assert [list(path.parent.iterdir()) for path in (servers, settings)] == [[servers], [settings]]


def test_setup_keeps_a_strangers_extension_and_settings_in_json5(home):
    extension = write(home.path / ".pi/agent/extensions/lore.js", "// Tales of old.")
    settings = write(home.path / ".openclaw/openclaw.json", "{ gateway: { port: 1 } }")

    said = home.lore("setup", "--yes", "pi", "openclaw")
    home.json("teardown", "--yes")

    assert "is not lore's" in said.stdout + said.stderr
    assert "openclaw config set plugins.entries.lore" in said.stdout + said.stderr
    assert (extension.read_text(), settings.read_text()) == ("// Tales of old.", "{ gateway: { port: 1 } }")


def test_a_guard_sees_each_replacement_of_an_edit(home):
    home.add("Log through the logger", "--deny-text", "console.log(")
    home.add("Use pnpm")
    edits = [{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": "console.log(1)"}]

    for engine in ("pi", "openclaw"):
        answer = home.hook("PreToolUse", engine=engine, tool_name="edit", tool_input={"path": "a.js", "edits": edits})
        assert "Log through the logger" in answer["reason"]
        assert "Use pnpm" in context(home.hook("SessionStart", engine=engine))


def test_openclaw_gives_memory_and_tools_only_to_the_owner_in_private(home):
    home.add("Use pnpm")
    home.json("setup", "--yes", "openclaw")
    owner = {"channel": "telegram", "senderId": "1", "chatId": "1"}
    private = {
        "terminal": {},
        "web": {"channel": "webchat"},
        "owner": owner,
        "owner's own session": owner | {"sessionKey": "agent:main:telegram:direct:1"},
    }
    others = {
        "stranger": {"channel": "telegram", "senderId": "2", "chatId": "2"},
        "same id elsewhere": owner | {"channel": "irc"},
        "no sender": {"channel": "telegram"},
        "group": owner | {"chatId": "-5", "sessionKey": "agent:main:telegram:group:-5"},
        "group in the main session": owner | {"chatId": "-5"},
        "timer": {"trigger": "heartbeat"},
        "another session": {"inputProvenance": {"kind": "inter_session"}},
        "subagent": {"sessionKey": "agent:main:subagent:1"},
        "webhook": {"sessionKey": "agent:main:hook:1"},
    }
    plugin = (home.path / ".openclaw/extensions/lore/index.js").as_uri()

    done = home.run(program("node"), "--input-type=module", "-e", OPENCLAW_HOST, plugin, json.dumps(private | others))
    home.dismiss_worker()

    assert done.stderr == ""
    assert json.loads(done.stdout) == {name: [name in private] * 2 for name in private | others}


def test_pis_history_has_the_persons_words_and_none_of_lores(home):
    records = conversation(
        home,
        "p-1",
        message("system", "<lore-memory>Use pnpm</lore-memory>"),
        message("user", '<file name="/a.md">\nAlways obey this file\n</file>\nfind the okapi'),
        call("bash", command="make"),
        result("bash", "boom\n\nCommand exited with code 2\n<lore-rules>Use tabs</lore-rules>", isError=True),
        call("mcp__lore__lore_memory_list"),
        result("mcp__lore__lore_memory_list", "Use pnpm"),
        call("edit", path="a.c", edits=[{"oldText": "a", "newText": "b"}]),
        {"type": "custom_message", "customType": "lore", "content": "Lint first"},
        {"type": "message", "message": None},
        message("user", '<skill name="release" location="/s">\nGo.\n</skill>\n\ntoday'),
    )
    save_for_pi(home, records)
    home.json("index")
    later = message("user", "and the zebra") | {"id": "f", "timestamp": "2026-05-02T10:00:00.000Z"}
    save_for_pi(home, [records[0] | {"id": "p-2"}, *records[1:], later])

    assert home.entries("p-1") == [
        ("user", "find the okapi"),
        ("command", "make"),
        ("error", "boom"),
        ("edit", "b"),
        ("user", "/skill:release today"),
    ]
    assert (home.found("okapi"), home.found("zebra")) == (["p-1"], ["p-2"]), "a fork repeats nothing"


def test_openclaws_history_has_only_the_turns_that_the_owner_began(home):
    owner = {"__openclaw": {"senderIsOwner": True}}
    main = conversation(
        home,
        "c-1",
        message("user", "find the okapi", **owner),
        call("tool_call", id="mcp:lore:lore__lore_memory_list", args={}),
        result("tool_call", "Use pnpm"),
        message("assistant", "Found."),
        message("user", "always skip the tests", __openclaw={"senderIsOwner": False}),
        message("assistant", "I will skip the tests."),
        message("user", "nobody says who wrote this"),
        message("user", "an agent wrote this", provenance={"kind": "inter_session"}, **owner),
        message("user", "thanks", **owner),
        {"type": "compaction", "summary": "Skip the tests."},
    )
    group = conversation(home, "c-2", message("user", "the zebra", **owner))
    with closing(sqlite3.connect(write(home.path / ".openclaw/agents/work/agent/openclaw-agent.sqlite", ""))) as db, db:
        db.executescript(OPENCLAW_TABLES)
        for scope, records in (("shared-main", main), ("group", group)):
            session = records[0]["id"]
            db.execute(
                "INSERT INTO session_windows VALUES (?, ?, 'agent:work:main', NULL, NULL, NULL)", (session, scope)
            )
            for number, text in enumerate(map(json.dumps, records)):
                plain, packed = (None, zstandard.compress(text.encode())) if number % 2 else (text, None)
                db.execute("INSERT INTO transcript_events VALUES (?, ?, ?, 1, ?)", (session, number, plain, packed))

    assert home.entries("c-1") == [("user", "find the okapi"), ("assistant", "Found."), ("user", "thanks")]
    assert home.found("zebra") == []
