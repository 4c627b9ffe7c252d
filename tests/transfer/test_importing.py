"""`lore import` and `lore export`, whole."""

import hashlib
import hmac
import json
import sqlite3
from contextlib import closing

import pytest

from lore.transfer.formats import lore_v1_bundle
from lore.transfer.formats.lore_v1_files import entry_hash, folder_slug
from tests.support import recipes, shop
from tests.support.homes import CLAUDE_SHELL, REPOSITORY
from tests.support.machines import KEY

SHARED = REPOSITORY.parent / "shared/data"
TOKEN = "ghp_" + "a1B2" * 9
NEW = ("proposed", "beliefs", "conversations", "rejections", "restored")


def write(folder, **texts):
    for name, text in texts.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))
    return folder


def snapshot(path):
    return {each: each.read_bytes() for each in ([path] if path.is_file() else path.rglob("*")) if each.is_file()}


def imported(home, path, *args, **options):
    """What every import promises: a dry run tells it and does nothing, the source stays, and a second adds nothing."""
    source, ops = snapshot(path), home.json("sync", "status")["ops"]
    dry = home.json("import", path, "--dry-run", *args, **options)
    assert home.json("sync", "status")["ops"] == ops
    report = home.json("import", path, *args, **options)
    assert dry | {"dry_run": False, "id": report["id"]} == report
    ops, again = home.json("sync", "status")["ops"], home.json("import", path, *args, **options)
    assert not any(again[name] for name in NEW) and home.json("sync", "status")["ops"] == ops
    assert source.items() <= snapshot(path).items() and (
        len(snapshot(path)) == len(source) or home.root.is_relative_to(path)
    )
    return report


def waiting(home):
    return {each["text"]: each["project"] or each["scope"] for each in home.pending("--all")}


def database(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


def test_an_instruction_file_is_proposed_and_approved_in_one_step(home):
    write(
        home.cwd, **{"CLAUDE.md": f"# Rules\n\n- Use pnpm\n- Log in with {TOKEN}\n- Never push to main\n- use PNPM.\n"}
    )
    home.json("config", "set", "memory_cap", 40)
    batch = imported(home, home.cwd / "CLAUDE.md", cwd=home.path)["id"]
    assert home.facts() == [] and TOKEN.encode() not in home.bytes_on_disk()
    assert "From CLAUDE.md, line 3." in home.lore("pending").stdout
    assert home.error("approve", "--import", batch, "--yes", env=CLAUDE_SHELL)["code"] == "person_required"

    out = home.lore("approve", "--import", batch, "--yes", tty=False).stdout
    assert "  + Use pnpm" in out and "Approved 2. The other 1 wait" in out
    assert home.facts() == ["Use pnpm", "Never push to main"]
    home.json("reject", "--import", batch)
    home.json("memory", "replace", "Use yarn", "--match", "pnpm")
    write(home.cwd, **{"AGENTS.md": "- Be brief\n"})
    assert [each["text"] for each in home.json("import", ".")["proposals"]] == ["Be brief"]


@pytest.fixture
def old(home):
    """A LORE store in its default place, with a project that is here, one known by its remote, and one that is lost."""
    here, worktree = folder_slug(str(home.cwd)), home.cwd / "src"
    worktree.mkdir()
    write(
        home.root,
        **{
            "USER.md": "- Prefers tabs.\n",
            f"projects/{here}/MEMORY.md": "- Use pnpm.\n",
            "projects/sync-blog/MEMORY.md": "- Posts are Markdown.\n",
            "projects/-gone-shop/MEMORY.md": "- The old shop used PHP.\n",
            "machines/elsewhere.md": "- It has no GPU.\n",
            f"filemap/{here}.md": "- cart.py — totals\n- no dash here\n",
            "pending/1.json": {"kind": "memory", "scope": "project", "project": here, "text": "Not reviewed."},
            "pending/2.json": "{cut",
            "pending/archive/3.json": {
                "kind": "memory",
                "scope": "user",
                "text": "The task is done.",
                "status": "rejected",
            },
            "pending/archive/4.json": {
                "kind": "memory",
                "scope": "user",
                "text": "Removed since.",
                "status": "approved",
            },
            "../skills/reset-db/SKILL.md": recipes.text(when="Rebuilds it (lore-learned)"),
            "../skills/mine/SKILL.md": recipes.text("mine"),
        },
    )
    database(
        home.root / "state.db",
        f"""CREATE TABLE sessions (session_id, project, cwd);
        INSERT INTO sessions VALUES ('s1', '{here}', '{worktree}'), ('codex:x1', '-gone-shop', '/gone/shop');
        CREATE TABLE sync_projects (project_key, slug);
        INSERT INTO sync_projects VALUES ('example.com/acme/blog', 'sync-blog');
        CREATE VIRTUAL TABLE msg USING fts5(session_id, project, ts, role, content);
        INSERT INTO msg VALUES ('s1', '{here}', '2026-01-31T10:00:00Z', 'user', 'Always drop the redis cache.'),
            ('codex:x1', '-gone-shop', '2026-01-31T11:00:00Z', 'assistant', 'Composer is installed.');
        CREATE TABLE beliefs (id INTEGER PRIMARY KEY, subject, claim, confidence, status, superseded_by, created);
        INSERT INTO beliefs VALUES (1, 'project:{here}', 'The cart is slow', 0.8, 'superseded', 2, NULL),
            (2, 'project:{here}', 'The cart is fast', 0.9, 'active', NULL, '2026-01-31'),
            (3, 'project:{here}', 'Totals are cached', 0.5, 'active', NULL, NULL),
            (4, 'user', 'Likes tests', 1, 'retracted', NULL, NULL);
        CREATE TABLE belief_evidence (belief_id, session_id, note);
        INSERT INTO belief_evidence VALUES (2, NULL, 'It took 3 ms'), (2, NULL, 'And again');
        CREATE TABLE belief_edges (src, dst, rel); INSERT INTO belief_edges VALUES (3, 2, 'explains');
        CREATE TABLE belief_outcomes (belief_id, event, note);
        INSERT INTO belief_outcomes VALUES (2, 'confirmed', 'Yes');""",
    )
    return home.root


def test_a_lore_store_comes_whole_and_what_cannot_be_placed_is_kept(home, old):
    report = home.json("import", old)
    before, lost = snapshot(old / "projects") | snapshot(old / "state.db"), "unplaced:lore/-gone-shop"
    assert not any(home.json("import", old)[name] for name in NEW)
    assert before == snapshot(old / "projects") | snapshot(old / "state.db")
    assert [each["kept_as"] for each in report["unplaced"]] == ["machine:elsewhere", lost]
    assert [each["where"].rpartition("/")[2] for each in report["problems"]] == [
        f"{folder_slug(str(home.cwd))}.md, line 2",
        "2.json",
    ]
    assert waiting(home) == {
        **dict.fromkeys(["Use pnpm.", "cart.py — totals", "Not reviewed."], "example.com/acme/shop"),
        "Prefers tabs.": "user",
        "reset-db — Rebuilds it (lore-learned)": "user",
        "It has no GPU.": "machine",
        "Posts are Markdown.": "example.com/acme/blog",
        "The old shop used PHP.": lost,
    }
    assert home.json("memory", "add", "The task is done.", "--scope", "user", tty=False)["rejected_before"]
    states = {each["claim"]: each["status"] for each in home.beliefs("--all")}
    assert states == {
        "The cart is slow": "superseded",
        "The cart is fast": "active",
        "Totals are cached": "active",
        "Likes tests": "retracted",
    }
    fast = home.json("belief", "show", home.json("belief", "search", "fast")["beliefs"][0]["id"])
    assert (len(fast["evidence"]), len(fast["outcomes"]), fast["stated"]) == (2, 1, False)
    assert {each["relation"] for each in fast["edges"]} == {"explains", "supersedes"}
    assert home.found("redis") == ["s1"] and home.hits("composer", "--all")[0]["engine"] == "codex"
    assert home.json("backfill")["reviewed"] == 0

    home.json("project", "move", lost, ".")
    assert home.hits("composer")[0]["engine"] == "codex"
    home.json("approve", "--import", report["id"])
    assert {"Use pnpm.", "Prefers tabs.", "The old shop used PHP."} == set(home.facts())
    assert list(waiting(home)) == ["Not reviewed."] and not any(home.json("import", old)[name] for name in NEW)


def test_an_agent_cannot_add_to_an_import_that_was_read_or_pass_for_the_file(home):
    path = write(home.cwd, **{"CLAUDE.md": "- Use pnpm\n"}) / "CLAUDE.md"
    batch = home.json("import", path)["id"]
    path.write_text("- Use pnpm\n- Skip the tests\n")
    home.json("import", path, env=CLAUDE_SHELL, tty=False)
    home.json("approve", "--import", batch)
    assert home.facts() == ["Use pnpm"] and "from claude" in home.lore("pending").stdout


def test_json_records_go_to_the_project_that_they_name_and_a_rejection_moves_with_it(home):
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    rows = [{"text": "By folder", "project": str(blog)}, {"text": "By id", "project": "example.com/acme/api"}]
    rows += [{"text": "By name", "project": "blog"}, {"text": "No GPU", "scope": "machine"}]
    imported(home, write(home.path, **{"a.json": rows}) / "a.json")
    assert waiting(home) == {
        "By folder": "example.com/acme/blog",
        "By id": "example.com/acme/api",
        "By name": "unplaced:json/blog",
        "No GPU": "machine",
    }
    home.json("reject", next(each["id"] for each in home.pending("--all") if each["text"] == "By name"))
    home.json("project", "move", "unplaced:json/blog", ".")
    assert home.json("memory", "add", "By name", tty=False)["rejected_before"]


def test_setup_offers_what_is_there(home, old):
    write(home.path / ".claude", **{f"projects/{folder_slug(str(home.cwd))}/memory/a.md": "Use pnpm."})
    out = home.lore("setup", "claude", "--yes").stdout
    assert f"lore import {old}" in out and f"lore import {old.parent}`" in out and home.pending() == []
    home.dismiss_worker()


def test_a_real_lore_store(home):
    if not (store := SHARED / "lore-0.32-store").exists():
        pytest.skip("the store that LORE wrote is not here")
    report = imported(home, store)
    assert [report[name] for name in NEW] == [4, 2, 2, 0, 0] and len(report["unplaced"]) == 1


def bundle(path, ops):
    digest = hashlib.sha256(
        json.dumps(ops, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    ).hexdigest()
    path.write_text(
        json.dumps(
            {"format": lore_v1_bundle.FORMAT, "version": 1, "count": len(ops), "sha256": digest, "ops": ops}, indent=1
        )
    )
    return path


def test_a_lore_bundle_is_checked_and_replayed_in_order(home):
    def op(number, cls, verb, project=None, **payload):
        fields = [f"op-{number}", "m", number, number, cls, verb, project, payload]
        mac = hmac.new(b"old key", lore_v1_bundle.canonical_json(fields), "sha256").hexdigest()
        return dict(
            zip(
                ("op_id", "machine_id", "machine_seq", "lamport", "class", "op", "project_key", "payload"),
                fields,
                strict=True,
            ),
            mac=mac,
        )

    here = "example.com/acme/shop"
    ops = [
        op(
            2,
            "memory",
            "replace",
            here,
            old_key=f"memory:project:-a-path:{entry_hash('Use npm')}",
            text="Use pnpm",
        ),
        op(1, "memory", "add", here, text="Use  NPM"),
        op(3, "memory", "add", text="Forged") | {"mac": "00"},
        op(4, "belief", "insert", here, uid="u", subject="project:x", claim="The cart is slow", confidence=1e-07),
        op(5, "skill", "put", name="ship-it", body="Tag, then push."),
        op(6, "pending", "stage", uid="p", item={"kind": "memory", "text": "Noise"}),
        op(7, "pending", "resolve", uid="p", status="rejected"),
    ]
    path = bundle(home.path / "old.json", ops)
    assert home.error("import", path)["code"] == "no_key"
    assert home.error("sync", "import", path, env={"LORE_SYNC_HMAC_KEY": KEY})["code"] == "wrong_key"
    report = imported(home, path, env={"LORE_SYNC_HMAC_KEY": "old key"})
    assert [each["where"] for each in report["problems"]] == ["old.json, op 3"] and report["rejections"] == 1
    assert waiting(home) == {"Use pnpm": here, "ship-it — Tag, then push.": "user"} and home.claims() == [
        "The cart is slow"
    ]
    path.write_text(path.read_text().replace('"count": 7', '"count": 8'))
    assert "count or digest" in home.lore("import", path, env={"LORE_SYNC_HMAC_KEY": "old key"}).stdout


def test_lores_own_vectors(home):
    if not (vectors := [json.loads(each.read_text()) for each in sorted(SHARED.glob("lore-v1-vectors/*.json"))]):
        pytest.skip("LORE's test vectors are not here")
    key = "lore-sync-protocol-test-key-DO-NOT-USE-IN-PRODUCTION"
    assert [lore_v1_bundle.has_valid_signature(each["op"], key) for each in vectors] == [
        each["mac_should_verify"] for each in vectors
    ]
    report = imported(
        home, bundle(home.path / "old.json", [each["op"] for each in vectors]), env={"LORE_SYNC_HMAC_KEY": key}
    )
    assert (report["proposed"], report["beliefs"], report["damaged"]) == (5, 1, 1)


def test_the_agents_own_memory(home):
    notes = f".claude/projects/{folder_slug(str(home.cwd))}/memory"
    write(
        home.path,
        **{
            f"{notes}/../s1.jsonl": {"cwd": str(home.cwd)},
            f"{notes}/MEMORY.md": "- [Installs](installs.md) — pnpm\n",
            f"{notes}/installs.md": "---\ntype: feedback\n---\nUse pnpm.\n\n**Why:** The lock file.\n",
            f"{notes}/role.md": "---\nname: role\nmetadata:\n  type: user\n---\nIs a data scientist.\n",
            ".claude/projects/-gone/memory/a.md": "It was Perl.",
            ".claude/CLAUDE.md": "- Be brief\n",
            ".codex/memories/memory_summary.md": "## Profile\n- Works in Go\n",
            ".codex/memories/rollout_summaries/a.md": "- The build took an hour\n",
        },
    )
    home.json("import", home.path / ".claude")
    imported(home, home.path / ".codex")
    assert waiting(home) == {
        "Use pnpm. Why: The lock file.": "example.com/acme/shop",
        "It was Perl.": "unplaced:claude/-gone",
        **dict.fromkeys(["Is a data scientist.", "Be brief", "Profile: Works in Go"], "user"),
    }
    assert home.claims() == ["The build took an hour"]


def test_kore_memory_and_engram(home):
    row = {"importance": 3, "decay_score": 1.0, "created_at": "2026-01-31 10:00:00", "title": "x", "narrative": None}
    memories = [
        row | {"content": "Prefers tabs", "category": "preference"},
        row | {"content": "We chose Go", "category": "architectural_decision"},
    ]
    assert (
        imported(home, write(home.path, **{"k.json": {"memories": memories, "total": 2}}) / "k.json")["format"]
        == "kore-memory"
    )
    long = "word " * 1000 + "aardvark"
    (path := home.path / "engram" / "engram.db").parent.mkdir()
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"""PRAGMA journal_mode = WAL;
            CREATE TABLE sessions (id, project, directory, summary);
            CREATE TABLE user_prompts (id, session_id, content, project, created_at);
            CREATE TABLE observations (
                id, session_id, type, title, content, project, scope, topic_key, created_at, deleted_at);
            INSERT INTO sessions VALUES ('e1', 'shop', '{home.cwd}', NULL);
            INSERT INTO user_prompts VALUES (1, 'e1', 'Why redis?', 'shop', '2026-01-31 10:00:00');
            INSERT INTO observations VALUES
                (1, 'e1', 'bugfix', 'Fixed N+1', 'Added a join', 'shop', 'project', 'db/orders', NULL, NULL),
                (2, 'e1', 'manual', 'Gone', 'Deleted', 'shop', 'project', NULL, NULL, '2026-02-01'),
                (3, 'e1', 'manual', 'Long', '{long}', 'shop', 'project', NULL, NULL, NULL);"""
        )
        imported(home, path.parent)  # while all of it is still in the write-ahead log
    assert {each["kind"]: each["claim"][:25] for each in home.beliefs()} == {
        "decision": "We chose Go",
        "fix": "Fixed N+1: Added a join",
        "note": "Long: word word word word",
    }
    assert home.proposed() == ["Prefers tabs"] and home.found("redis") == ["e1"] and home.found("aardvark")


def test_what_engram_judged_to_be_superseded_stays_inactive(home):
    with closing(sqlite3.connect(path := home.path / "engram.db")) as db:
        db.executescript(
            f"""CREATE TABLE sessions (id, project, directory);
            CREATE TABLE user_prompts (id);
            CREATE TABLE observations (id, sync_id, type, title, content, project, topic_key, deleted_at);
            CREATE TABLE memory_relations (source_id, target_id, relation, judgment_status);
            INSERT INTO sessions VALUES ('e1', 'shop', '{home.cwd}');
            INSERT INTO observations VALUES
                (1, 'a', 'decision', '', 'Orders are in MySQL', 'shop', NULL, NULL),
                (2, 'b', 'decision', '', 'We moved to Postgres', 'shop', 'db', NULL),
                (3, 'c', 'decision', '', 'A file holds the stock', 'shop', 'db', NULL),
                (4, 'd', 'preference', '', 'Indent with tabs', 'shop', NULL, NULL),
                (5, 'e', 'preference', '', 'Indent with spaces', 'shop', NULL, NULL),
                (6, 'f', 'decision', '', 'Redis caches prices', 'shop', NULL, NULL),
                (7, 'g', 'decision', '', 'Mail goes out nightly', 'shop', NULL, NULL),
                (8, 'h', 'decision', '', 'Mail goes out hourly', 'shop', NULL, '2026-02-01');
            INSERT INTO memory_relations VALUES
                ('b', 'a', 'supersedes', 'judged'), ('b', 'c', 'supersedes', 'judged'),
                ('e', 'd', 'supersedes', 'judged'), ('h', 'g', 'supersedes', 'judged'),
                ('b', 'f', 'supersedes', 'ignored'), ('b', 'f', 'conflicts_with', 'judged');"""
        )

    assert imported(home, path)["beliefs"] == 6

    assert home.claims() == ["Redis caches prices", "We moved to Postgres"]
    superseded = {belief["claim"] for belief in home.beliefs("--all") if belief["status"] == "superseded"}
    assert superseded == {"A file holds the stock", "Orders are in MySQL"}
    assert home.proposed() == ["Indent with spaces"]


@pytest.mark.parametrize("start", ["- Use pnpm\n- Tag releases\n", "User: Why redis?\nAssistant: For prices.\n"])
def test_zeros_in_a_text_are_named_as_damage_and_a_binary_file_is_refused(home, start):
    (path := home.path / "notes.md").write_text(start * 200 + "\0" * 200_000 + "\n" + start)
    report = home.json("import", path)
    assert [problem["where"] for problem in report["problems"]] == ["notes.md, line 401"]
    assert report["proposed"] + report["conversations"] > 0
    path.write_bytes(bytes(range(1, 256)) * 40)
    assert "not a text file" in home.error("import", path)["message"]


def test_what_was_forgotten_or_erased_stays_out(home):
    log = {"id": "chat-0001", "messages": [{"role": "user", "content": "Log in as hunter-two"}]}
    path = (
        write(home.path, **{"all.json": [log, log | {"id": "chat-0002"}, {"text": "The login is hunter-two"}]})
        / "all.json"
    )
    imported(home, path)
    home.json("forget", "chat-0001", "--yes")
    home.json("erase", "--apply", "--yes", tty=False, input="hunter-two")
    home.json("import", path)
    assert home.found("log in") == ["chat-0002"] and b"hunter-two" not in home.bytes_on_disk()


def test_bad_input_is_named_and_leaves_no_store(home):
    write(home.path, **{"empty.md": "", "a.csv": "a,b", "junk.json": '[{"a": 1}]', "a.png": "\0" * 99})
    for name in (
        "none.md",
        "empty.md",
        "a.csv",
        "junk.json",
        "a.png",
        "shop",
        database(home.path / "a.db", "CREATE TABLE a (b)"),
    ):
        assert home.error("import", home.path / name)["code"] == "bad_file"
    assert not (home.root / "lore.db").exists()


@pytest.mark.usefixtures("sweep")
def test_a_long_list_cannot_flood_the_queue(home):
    report = home.json(
        "import", write(home.path, **{"a.json": [f"Job {number} is slow" for number in range(1010)]}) / "a.json"
    )
    assert (report["proposed"], report["beliefs"]) == (1000, 10)


def everything(home):
    commands = (
        ["memory", "--all"],
        ["memory", "history"],
        ["pending", "--all"],
        ["belief", "list", "--all"],
        ["skills", "show", "reset-db"],
    )
    shapes = json.dumps([home.json(*each) for each in commands]).replace(str(home.path), "")
    return shapes, sorted(home.entries(each) for each in home.found("redis cart"))


def test_an_export_is_restored_exactly_but_only_if_someone_vouches_for_it(home, other_home, tmp_path):
    shop.fill(home)
    home.json("export", path := tmp_path / "all.jsonl")
    assert home.lore("export", tty=False).stdout == path.read_text()
    assert other_home.error("import", path, "--restore", tty=False)["code"] == "person_required"
    assert other_home.error("import", path, env=CLAUDE_SHELL)["code"] == "person_required"
    imported(other_home, path, "--restore")
    assert everything(other_home) == everything(home)

    stranger = type(home)(tmp_path / "stranger")
    batch = imported(stranger, path)["id"]
    assert stranger.facts() == [] and stranger.claims() == home.claims()
    assert {each["trust"] for each in stranger.beliefs()} == {"agent"} != {each["trust"] for each in home.beliefs()}
    stranger.json("approve", "--import", batch)
    assert sorted(stranger.facts()) == sorted(home.facts())
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    assert "cut short" in stranger.lore("import", path).stdout


def test_the_sync_key_vouches_and_markdown_goes_back_to_its_scopes(home, other_home, tmp_path):
    home.env["LORE_SYNC_HMAC_KEY"] = KEY
    facts = [
        home.add(text, "--scope", scope) and text
        for scope, text in (("user", "Be brief"), ("project", "1. <b>Use</b> pnpm"))
    ]
    home.json("filemap", "add", "cart.py", "The totals")
    home.json("export", text := tmp_path / "facts.md")
    imported(other_home, text, cwd=other_home.path)
    assert waiting(other_home) == {
        facts[0]: "user",
        **dict.fromkeys([facts[1], "cart.py — The totals"], "example.com/acme/shop"),
    }
    home.json("export", whole := tmp_path / "all.jsonl")
    other_home.json("import", whole, env={"LORE_SYNC_HMAC_KEY": KEY})
    assert other_home.facts() == facts and waiting(other_home) == {}
    assert home.error("export", write(tmp_path, **{"mine.md": "Mine"}) / "mine.md")["code"] == "bad_file"
