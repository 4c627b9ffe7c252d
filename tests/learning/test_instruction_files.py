"""What the audit reports of the instruction files, and what the reviewer does with what they say."""

import json
import os
import shutil
import time

from tests.learning.test_audit import put
from tests.learning.test_fact_record import say_now
from tests.support.mock_api import card, cards

RULE = "Never force-push."


def findings(home):
    return [(found["file"], found["line"], found["why"]) for found in home.json("audit")["lines"]]


def repeats(home):
    lines = home.json("audit")["lines"]
    return [
        (found["line"], found["times"], found["conversations"]) for found in lines if found["problem"] == "repeated"
    ]


def commit_all(home, *options):
    home.git("add", "-A")
    home.git("commit", "-qm", "Change", *options)


def commit_long_ago(home, text):
    put(home, "AGENTS.md", text)
    commit_all(home, "--date", "2020-01-01T00:00:00")


def known_lines(request):
    return [text for name, text in request.material["known"].items() if name.startswith("i")]


def test_the_audit_names_each_line_with_something_that_is_gone_and_changes_nothing(home):
    put(home, "web/package.json", json.dumps({"scripts": {"seed": "x", "lint": "x"}}))
    put(home, "Makefile", "check:\n\ttrue\n")
    put(home, "justfile", "fmt:\n  true\n")
    put(home, "web/src/app.ts")
    gone = [put(home, name) for name in ("tools/ship.sh", "web/src/old.ts")]
    commit_all(home)
    for path in gone:
        path.unlink()
    put(home, "web/package.json", json.dumps({"scripts": {"lint": "x"}}))
    put(home, "web/CLAUDE.md", "Routes are in `src/old.ts`.\n")
    text = (
        "# Shop\r\n\r\n- Lint with `pnpm lint`\r\n- Release with\r\n  `tools/ship.sh --prod`\r\n"
        "- Read [the guide](docs/guide.md)\r\n\r\n```sh\r\npnpm seed\r\nmake check && make docs\r\njust ci\r\n```\r\n"
    )
    (home.cwd / "AGENTS.md").write_bytes(text.encode())
    commit_all(home)

    assert findings(home) == [
        ("AGENTS.md", 4, "tools/ship.sh is gone."),
        ("AGENTS.md", 6, "There is no docs/guide.md."),
        ("AGENTS.md", 9, "No package.json has the script seed."),
        ("AGENTS.md", 10, "No Makefile has the target docs."),
        ("AGENTS.md", 11, "No justfile has the recipe ci."),
        ("web/CLAUDE.md", 1, "src/old.ts is gone."),
    ]
    assert "AGENTS.md:4: tools/ship.sh is gone.\n" in home.lore("audit").stdout.replace("\r", "")
    assert (home.cwd / "AGENTS.md").read_bytes() == text.encode() and home.pending() == []


def test_examples_generated_files_and_what_must_be_absent_are_no_findings(home):
    put(home, "package.json", json.dumps({"scripts": {"test": "x"}, "devDependencies": {"vitest": "1"}}))
    put(home, "packages/api/src/main.ts")
    put(home, "tests/test_cart.py")
    put(home, ".claude/commands/ship.md")
    gone = [put(home, name) for name in ("dist/out.js", "tests/old.py", "NOTES.md")]
    commit_all(home)
    for path in gone:
        path.unlink()
    put(home, ".gitignore", "dist/\n")
    lines = [
        "The bundle is `dist/out.js`",
        "Start at `src/main.ts`",
        "One test: `pytest tests/test_one.py`",
        "Name it like `tests/test_orders.py`",
        "Tests are `tests/<name>.py` and `tests/*.spec.ts`",
        "Settings are in `.claude/settings.json`",
        "Never create `NOTES.md`",
        "`tests/old.py` was removed",
        "Rebase on `origin/main`, and see [Go](https://example.com/a.md) or [below](#below)",
        "Run `pnpm vitest`, `pnpm install` and `bun run index.ts`, and make sure that it passes",
        "<!-- `tests/old.py` -->",
    ]
    put(home, "AGENTS.md", "".join(f"- {line}\n" for line in lines))
    put(home, "CLAUDE.md").write_bytes(b"\0\1\2" * 100)
    commit_all(home)

    assert findings(home) == []
    done = home.lore("audit", tty=False)
    assert done.returncode == 0 and "CLAUDE.md was not checked" in done.stderr


def test_lines_contradict_each_other_or_a_fact_unless_one_is_an_exception(home):
    put(
        home,
        "AGENTS.md",
        "- Install with pnpm.\n- Indent with spaces.\n- Never run migrations against production.\n- Deploy from main.\n"
        "- If a tool fails twice, stop. Do not retry the call.\n- Retry the call.\n- Emit links.\n"
        "- Nothing is lost, so do not emit links, labels, tables or colours.\n"
        "- Never use sudo.\n- In containers, use sudo.\n\n"
        "## Common mistakes\n\n- Run migrations against production.\n\n"
        "## Go\n\n- Indent with tabs.\n\n## Plan\n\n- Phase 1: ship it\n- Phase 2: ship it\n",
    )
    put(home, "CLAUDE.md", "Be brief.\n\nInstall with npm.\n")
    put(home, "legacy/AGENTS.md", "Install with yarn.\n")
    put(home, ".claude/rules/make.md", "---\npaths: '*.mk'\n---\nIndent with tabs.\n")
    home.add("Deploy from develop.")
    home.add("Install with bun.", "--path", "edge/**")

    by_fact, by_line = home.json("audit")["lines"]

    assert (by_fact["file"], by_fact["line"]) == ("AGENTS.md", 4)
    assert by_fact["why"] == f"It contradicts the fact {by_fact['fact']}: Deploy from develop."
    assert [by_line[key] for key in ("file", "line", "other_file", "other_line")] == ["CLAUDE.md", 3, "AGENTS.md", 1]


def test_the_worker_proposes_nothing_that_a_file_says_and_the_audit_counts_it_until_it_is_forgotten(home, talk, worker):
    commit_long_ago(home, f"# Git\n\n- Keep commits small.\n- {RULE}\n\n# Common mistakes\n\n- Always squash merges.\n")
    first = talk(RULE, "Always squash merges.")
    second = talk("I told you, don't force-push, zebra. Again: don't force-push", "never force-push!")
    worker()

    assert home.proposed() == ["Always squash merges."]
    assert repeats(home) == [(4, 3, 2)]
    assert "AGENTS.md:4 says so already" in home.lore("review", "--log").stdout
    assert "lore memory add 'RULE' --deny-command" in home.json("audit")["lines"][0]["advice"]

    home.json("forget", second.id)
    assert repeats(home) == [(4, 1, 1)] and b"Again: don't" not in home.bytes_on_disk()
    home.json("forget", first.id)
    assert repeats(home) == []


def test_what_was_said_before_a_line_was_written_is_no_repeat(home, talk):
    talk(RULE)
    home.json("backfill")
    home.json("approve", home.pending()[0]["id"])
    path = put(home, "AGENTS.md", f"- {RULE}\n")
    assert repeats(home) == []

    two_days_ago = time.time() - 2 * 86_400
    os.utime(path, (two_days_ago, two_days_ago))
    (found,) = home.json("audit")["lines"]
    assert f"lore guard add {found['fact']} " in found["advice"]

    commit_all(home)
    assert repeats(home) == []


def test_a_rule_is_proposed_if_it_corrects_a_fact_or_its_line_or_the_checkout_is_gone(home, talk, worker):
    commit_long_ago(home, f"- {RULE}\n- Always install with pnpm.\n- Never skip the linter.\n")
    home.add("Always install with npm.")
    talk(RULE)
    say_now(home, "Always install with pnpm.")
    worker(60)
    assert home.proposed() == ["Always install with pnpm."]

    commit_long_ago(home, "- Never skip the linter.\n")
    talk(RULE)
    worker()
    assert RULE in home.proposed()

    talk("Never skip the linter.")
    home.json("index")
    shutil.rmtree(home.cwd)
    home.cwd = home.path
    worker()
    assert "Never skip the linter." in home.proposed("--all")


def test_a_model_is_told_the_likeliest_lines_and_its_repeats_and_reversals_are_kept(home, talk, api):
    filler = "".join(f"- Always keep widget{number} in its own module.\n" for number in range(400))
    commit_long_ago(home, f"- Rewrite no pushed history.\n- Ask before every commit.\n{filler}")
    talk("why did you rewrite the pushed history?", "stop asking me, just commit")
    repeat = card("", "rewrite the pushed history", repeats="Rewrite no")
    api.page_replies = [cards(repeat, card("Just commit when done.", "just commit", reverses="Ask before"))]

    home.json("backfill")

    sent = known_lines(api.requests[0])
    assert sent[0] == "Rewrite no pushed history." and sum(map(len, sent)) <= 24_000 / 12
    assert repeats(home) == [(1, 1, 1)] and home.claims() == ["Just commit when done."]
    (proposal,) = home.pending()
    contradicted = {"file": "AGENTS.md", "line": 2, "text": "Ask before every commit.", "relation": "contradicts"}
    assert proposal["file_lines"] == [contradicted]

    commit_long_ago(home, "Nothing.\n")
    home.json("dream")
    assert home.proposed() == ["Just commit when done."]


def test_a_model_gets_no_secret_no_private_file_and_nothing_from_an_excluded_folder(home, talk, api):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    put(home, "AGENTS.md", f"- Always deploy with {token}\n- Always deploy to bluefin\n- Never deploy on Fridays.\n")
    put(home, "CLAUDE.local.md", "Always deploy from my laptop.\n")
    put(home, "secret/AGENTS.md", "Always deploy the prototype.\n")
    put(home, "../outside.md", "Always deploy elsewhere.\n")
    (home.cwd / "GEMINI.md").symlink_to(home.cwd.parent / "outside.md")
    home.add("Never deploy on Fridays.")
    home.add("The host is bluefin")
    home.json("erase", "--apply", "--yes", tty=False, input="bluefin")
    home.json("config", "set", "review_exclude", home.cwd / "secret")
    talk("please deploy")
    api.page_replies = [cards()]

    home.json("backfill")

    sent = known_lines(api.requests[0])
    assert sorted(text[:17] for text in sent) == ["Always deploy to ", "Always deploy wit"]
    assert token not in str(sent) and "bluefin" not in str(sent)
