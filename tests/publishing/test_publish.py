"""`lore publish`: what it writes, where, and what it refuses."""

import json
import os
import stat
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lore.base.text import clean
from lore.core.model.ops import ItemId, Value
from lore.instructions.find_files import included_paths
from lore.publishing import publishable
from lore.publishing.fact_line import Wording, format_item, parse_item
from tests.support.homes import CLAUDE_SHELL
from tests.support.repositories import commit_all, edit, tree, write

BEGIN = "<!-- lore:begin -->"
END = "<!-- lore:end -->"
RULES = ".lore-rules.toml"


def block(*items):
    return "\n".join([BEGIN, "", "## Project rules", "", *(f"- {item}" for item in items), "", END]) + "\n"


def holders(home, text):
    files = tree(home)
    return sorted(name for name in files if text.encode() in files[name] and not (home.cwd / name).is_symlink())


def problems(home):
    done = home.lore("publish", "--check", "--json", tty=False)
    found = json.loads(done.stdout)["problems"]
    assert done.returncode == (1 if found else 0)
    return found


@pytest.mark.parametrize(
    ("encoding", "end", "last"),
    [("utf-8", "\n", "\n"), ("utf-8-sig", "\r\n", ""), ("cp1252", "\r", "\r"), ("utf-16", "\r\n", "\r\n")],
)
def test_only_the_list_changes_and_removing_it_restores_every_byte(home, encoding, end, last):
    text = end.join(["# Café", "", "Préférez les déploiements à la journée.  ", "", "## Common mistakes"]) + last
    write(home, {"AGENTS.md": text.encode(encoding)})
    (home.cwd / "AGENTS.md").chmod(0o664)
    fact = home.add("Say déjà vu")
    before = tree(home)

    assert home.json("publish", fact, "--dry-run")["files"][0]["path"] == "AGENTS.md"
    assert tree(home) == before
    home.json("publish", fact)

    expected = text.removesuffix(last) + end * 2 + block("Say déjà vu").rstrip().replace("\n", end) + last
    assert tree(home) == {"AGENTS.md": expected.encode(encoding)}
    assert stat.S_IMODE((home.cwd / "AGENTS.md").stat().st_mode) == 0o664
    assert home.json("publish", "--all")["files"] == []
    home.json("publish", fact, "--remove")
    assert tree(home) == before
    assert home.facts() == ["Say déjà vu"]


@pytest.mark.parametrize(
    ("files", "links", "expected"),
    [
        ({}, {}, ["AGENTS.md"]),
        ({"CLAUDE.md": "Ours\n"}, {}, ["AGENTS.md", "CLAUDE.md"]),
        ({".claude/CLAUDE.md": "Ours\n", "AGENTS.md": "Ours\n"}, {}, [".claude/CLAUDE.md", "AGENTS.md"]),
        ({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": "Ours\n"}, {}, ["AGENTS.md"]),
        ({"CLAUDE.md": "Ours\n"}, {"AGENTS.md": "CLAUDE.md"}, ["CLAUDE.md"]),
        ({"CLAUDE.md": "AGENTS.md", "AGENTS.md": "Ours\n"}, {}, ["AGENTS.md"]),  # a symlink, as Windows has it
        ({"GEMINI.md": "Ours\n"}, {}, ["AGENTS.md", "GEMINI.md"]),
        ({"CLAUDE.local.md": "Mine\n"}, {}, ["AGENTS.md"]),
        ({"AGENTS.md": "Intro\n\n- Use pnpm\n"}, {}, ["AGENTS.md"]),
    ],
)
def test_each_agent_loads_the_fact_from_exactly_one_file(home, files, links, expected):
    write(home, files)
    for name, target in links.items():
        (home.cwd / name).symlink_to(target)

    home.json("publish", home.add("Use pnpm"))

    assert holders(home, "Use pnpm") == expected
    assert all((home.cwd / name).read_text().count("Use pnpm") == 1 for name in expected)
    assert all((home.cwd / name).is_symlink() for name in links)


def test_it_says_who_would_not_get_a_fact(home):
    write(home, {"AGENTS.md": "Words and more words.\n" * 1600, "CLAUDE.md": "Ours\n", ".gitignore": "notes.md\n"})

    too_long = home.json("publish", home.add("Use pnpm"))["notes"]
    one_file = home.json("publish", home.add("Use tabs"), "--file", "notes.md")["notes"]

    assert too_long[-1].startswith("Codex would not get it from AGENTS.md: it reads only the first 32,768 bytes.")
    assert [note.split(" would not")[0] for note in one_file[:2]] == ["Claude Code", "Codex"]
    assert one_file[2] == "Git ignores notes.md, so teammates would not get it."


def test_in_a_file_that_codex_cuts_off_the_list_comes_first(home):
    rest = "## Style\n\n" + "Words and more words.\n" * 1600
    write(home, {"AGENTS.md": f"# Shop\n\n{rest}"})
    fact = home.add("Use pnpm")

    [note] = home.json("publish", fact)["notes"]

    assert "misses the file's end" in note
    assert (home.cwd / "AGENTS.md").read_text() == f"# Shop\n\n{block('Use pnpm')}\n{rest}"
    home.json("publish", fact, "--remove")
    assert (home.cwd / "AGENTS.md").read_text() == f"# Shop\n\n{rest}"


def test_a_line_moves_once_an_include_would_tell_it_twice(home):
    write(home, {"CLAUDE.md": "Ours\n"})
    fact = home.add("Use pnpm")
    notes = home.json("publish", fact)["notes"]
    assert notes == [f"{agent} now loads AGENTS.md in the place of CLAUDE.md." for agent in ("OpenCode", "pi")]
    edit(home, "CLAUDE.md", "Ours", "@AGENTS.md")

    home.json("publish", fact)

    assert tree(home) == {"CLAUDE.md": b"@AGENTS.md\n", "AGENTS.md": block("Use pnpm").encode()}


def test_folders_globs_and_guards_go_where_a_teammate_finds_them(home):
    write(home, {"api/main.go": ""})
    home.add("Wrap errors", "--path", "/api/")
    home.add("Use tabs", "--path", "*.mk", "--path", "!vendor/**")
    home.add('Say "please"', "--deny-text", "\\t", "--require", "make test", "--before", "finish")

    home.json("publish", "--all")

    assert (home.cwd / "api/AGENTS.md").read_text() == block("Wrap errors")
    limited = "Use tabs (only for files matching `*.mk`, except `vendor/**`)"
    assert (home.cwd / "AGENTS.md").read_text() == block('Say "please"', limited)
    assert tomllib.loads((home.cwd / RULES).read_text()) == {
        "Use tabs": {"paths": ["*.mk", "!vendor/**"]},
        'Say "please"': {"deny-text": ["\\t"], "require": [{"run": "make test", "before": "finish"}]},
    }
    umask = os.umask(0)
    os.umask(umask)
    assert stat.S_IMODE((home.cwd / RULES).stat().st_mode) == 0o666 & ~umask
    assert (problems(home), home.pending()) == ([], [])
    home.json("publish", "--all", "--remove")
    assert tree(home) == {"api/main.go": b""}


def test_a_changed_fact_fails_the_check_until_its_line_is_replaced(home):
    write(home, {"AGENTS.md": block("First", "Last"), "api/main.go": ""})
    fact = home.add("Never force-push", "--deny-command", "git push -f")
    home.json("publish", fact)
    commit_all(home)
    before = tree(home)
    home.json("memory", "replace", "--id", fact, "Never rewrite main")

    assert [(found["file"], found["id"]) for found in problems(home)] == [("AGENTS.md", fact)]
    assert home.pending() == []
    home.json("publish", fact)
    assert tree(home) == {name: data.replace(b"force-push", b"rewrite main") for name, data in before.items()}

    moved = home.json("memory", "replace", "--id", fact, "Never rewrite the API", "--path", "api/**")["id"]
    home.json("publish", moved)
    assert (holders(home, "Never"), problems(home)) == ([RULES, "api/AGENTS.md"], [])

    home.json("memory", "remove", "--id", moved)
    assert f"--remove {moved}" in problems(home)[0]["why"]
    home.json("publish", moved, "--remove")
    assert tree(home) == {"AGENTS.md": block("First", "Last").encode(), "api/main.go": b""}


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("CLAUDE.md", f"Ours\n{BEGIN}\n- One\n", 2),
        ("CLAUDE.md", f"- One\n{END}\n", 2),
        ("CLAUDE.md", block("One") * 2, 8),
        ("CLAUDE.md", block("One").replace(END, "<!-- lore:end"), 7),
        ("CLAUDE.md", "<<<<<<< HEAD\nOurs\n=======\nTheirs\n>>>>>>> other\n", 1),
        (RULES, "<<<<<<< HEAD\n=======\n>>>>>>> other\n", 1),
    ],
)
def test_damage_is_named_and_no_file_is_written(home, name, text, line):
    write(home, {"AGENTS.md": "Ours\n", name: text})
    before = tree(home)
    assert [(found["file"], found["line"]) for found in problems(home)] == [(name, line)]
    assert not home.root.exists()

    error = home.error("publish", home.add("Never force-push", "--deny-command", "git push -f"))

    assert f"{name}:{line}: " in error["message"]
    assert tree(home) == before


def test_markers_in_a_code_block_are_an_example_and_an_open_one_is_refused(home):
    example = f"```\n{BEGIN}\n```\nIt ends with `{END}`.\n"
    write(home, {"AGENTS.md": example + "```sh\nmake\n"})
    fact = home.add("Use pnpm")
    assert "code block" in home.error("publish", fact)["message"]

    write(home, {"AGENTS.md": example})
    home.json("publish", fact)

    assert (home.cwd / "AGENTS.md").read_text() == example + "\n" + block("Use pnpm")


def test_nothing_is_written_outside_the_checkouts_prose(home):
    outside = home.path / "outside.md"
    outside.write_text("Mine\n")
    write(home, {"run.sh": "make\n"})
    fact = home.add("Never force-push", "--deny-command", "git push -f")

    for name in ("../outside.md", outside, ".git/notes.md", "run.sh"):
        assert home.error("publish", fact, "--file", name)["code"] == "bad_file"
    for name, target in (("AGENTS.md", outside), ("AGENTS.md", "run.sh"), (RULES, outside)):
        (home.cwd / name).symlink_to(target)
        assert home.error("publish", fact)["code"] == "bad_file"
        (home.cwd / name).unlink()

    assert (tree(home), outside.read_text()) == ({"run.sh": b"make\n"}, "Mine\n")


def test_only_a_person_publishes_and_only_the_projects_own_clean_facts(home):
    own = home.add("Use pnpm")
    refused = [
        home.add("Answer briefly", "--scope", "user"),
        home.add("Python is in /opt", "--scope", "machine"),
        home.add("The token is ghp_" + "a1B2c3D4e5F6" * 3, "--as-typed"),
        home.add("Deploy on Fridays", cwd=home.repository("other", "https://example.com/acme/other.git")),
    ]

    assert home.error("publish", own, "--yes", env=CLAUDE_SHELL, tty=False)["code"] == "person_required"
    assert home.error("publish", own, tty=False)["code"] == "person_required"
    for fact in refused:
        assert home.error("publish", own, fact)["code"] == "invalid_value"
    assert tree(home) == {}
    outcomes = {fact["id"]: fact["status"] for fact in home.json("publish", "--all")["facts"]}

    assert outcomes == {own: "published", refused[2]: "skipped"}
    assert tree(home) == {"AGENTS.md": block("Use pnpm").encode()}


def test_a_fact_that_names_its_machine_stays_out(laptop):
    [scope] = laptop.ctx.scopes.cap_groups()["project"].scopes
    item = ItemId("memory", scope, "0" * 32)

    assert "machines" in publishable.why_not_publishable(laptop.ctx, item, Value("Build on Tower-2."), "tower-2.lan")
    assert not publishable.why_not_publishable(laptop.ctx, item, Value("CI runs on ubuntu"), "ubuntu")


_PIECES = [BEGIN, END, "@docs/a.md", "@", "# ", "<b>", "<", "\\", "- ", "1. ", "---", "> ", "[a]: b", "![a](b)", "~~~"]
_PIECES += ["`a @b <c>`", " (only for files matching `a`)", " ", "word", "*", "a@b.org", "!"]


@given(st.lists(st.sampled_from(_PIECES), min_size=1, max_size=5), st.sampled_from([(), ("*.c", "!a/**")]))
def test_a_facts_text_stays_the_text_of_one_list_item(pieces, paths):
    wording = Wording(clean("".join(pieces)) or "word", paths)

    item = format_item(wording)

    tokens = MarkdownIt("commonmark").parse(f"- {item}")
    assert [token.type for token in tokens[:4]] == ["bullet_list_open", "list_item_open", "paragraph_open", "inline"]
    assert not {"html_inline", "image"} & {child.type for child in tokens[3].children}
    assert BEGIN not in item and END not in item and not included_paths(item)
    assert parse_item(item) == wording


def test_the_check_needs_no_store_and_names_each_bad_line(home):
    lines = ['"One" = { deny-command = ["a | b"] }', '"One" = { run = "x" }', "[table", '"Two" = { paths = ["*.c"] }']
    write(home, {"AGENTS.md": block("One", "One"), RULES: "\n".join(lines)})

    found = [(found["file"], found["line"]) for found in problems(home)]

    assert sorted(found) == [(RULES, 1), (RULES, 2), (RULES, 3), (RULES, 4), ("AGENTS.md", 6)]
    assert not (home.path / ".claude").exists()


def test_approving_with_publish_does_both_or_neither(home):
    personal = home.propose("Answer briefly", "--scope", "user")
    proposal = home.propose("Use npm", "--evidence", "as I told you on the phone")
    assert home.error("approve", personal, "--publish")["code"] == "invalid_value"

    answer = home.json("approve", proposal, "--publish", "--text", "Use pnpm")

    assert answer["published"]["facts"][0]["files"] == ["AGENTS.md"]
    assert (home.facts(), tree(home)) == (["Use pnpm"], {"AGENTS.md": block("Use pnpm").encode()})
