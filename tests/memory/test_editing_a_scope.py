"""`lore memory edit`, with a script for an editor, and `lore memory remove` with several ids."""

import codecs
import re
import shlex
from pathlib import Path

import pexpect
import pytest

from lore.errors import InvalidValue
from lore.memory import scope_file
from tests.support.homes import CLAUDE_SHELL

REWORD = 'sed "s/Use npm/Use pnpm/" "$1" > "$1.new"; mv "$1.new" "$1"'
DELETE = 'grep -v "Deploy" "$1" > "$1.new"; mv "$1.new" "$1"'


def editor(home, *commands):
    """Return the environment in which these shell commands are the editor. The file is "$1"."""
    script = home.path / "my editor.sh"
    script.write_text("\n".join(commands))
    (home.path / "tmp").mkdir(exist_ok=True)
    return {"EDITOR": f"sh {shlex.quote(str(script))}", "TMPDIR": str(home.path / "tmp")}


def append(text):
    return f'printf "%s\\n" {shlex.quote(text)} >> "$1"'


def kept_files(home):
    return [path.read_text() for path in (home.path / "tmp").glob("*/*")]


def shown(home):
    facts = home.json("memory", "show")["facts"]
    return [(fact["id"], fact["text"], fact["kind"], fact["paths"], fact["guards"]) for fact in facts]


def test_an_edit_keeps_what_a_reworded_fact_had_and_one_undo_takes_all_of_it_back(home):
    home.add("Deploy on Fridays")
    home.add("# of workers is 4")
    rule = home.add("Use npm", "--kind", "rule", "--path", "web/**", "--deny-command", "yarn")
    before = shown(home)

    home.json("memory", "edit", env=editor(home, REWORD, DELETE, append("#12 isn't fixed,\n  so $HOME `stays`")))

    after = shown(home)
    assert [fact[1] for fact in after] == ["# of workers is 4", "#12 isn't fixed, so $HOME `stays`", "Use pnpm"]
    assert after[-1] == (rule, "Use pnpm", *before[-1][2:])
    assert kept_files(home) == []
    home.json("memory", "undo")
    assert shown(home) == before


@pytest.mark.parametrize(("bom", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
def test_a_file_saved_on_windows_reads_like_any_other(home, bom, encoding):
    fact = home.add("Use npm")
    saved = home.path / "saved"
    saved.write_bytes(bom + f"[{fact}] Use pnpm\r\n# a comment\r\nGrüße\r\n\tan alle\r\n".encode(encoding))

    home.json("memory", "edit", env=editor(home, f'cp {saved} "$1"'))

    assert home.facts() == ["Use pnpm", "Grüße an alle"]
    assert shown(home)[0][0] == fact


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (append("x" * 100), "over its cap"),
        (append("y" * 3000), "Line 10: A fact can have at most"),
        (append("[0123abcd] Made up"), "Line 10: no fact in this scope has the id 0123abcd"),
        ("exit 1", "Editing failed"),
    ],
    ids=["cap", "long", "id", "editor"],
)
def test_an_edit_that_fails_changes_nothing_and_keeps_the_typing(home, command, cause):
    home.add("Use npm")
    env = editor(home, REWORD, append("My new fact"), command) | {"LORE_MEMORY_CAP": "60"}

    done = home.lore("memory", "edit", "--json", env=env)

    assert done.returncode == 1 and cause in done.stdout
    assert (home.facts(), home.pending()) == (["Use npm"], [])
    kept = Path(re.search("kept in (.*)", done.stderr)[1]).read_text()
    assert "Use pnpm" in kept and "My new fact" in kept


def test_no_secret_stays_in_a_kept_file_or_in_the_editors_backup(home):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    typing = append(f"Deploy with {token}")

    home.json("memory", "edit", env=editor(home, typing, 'cp "$1" "$1~"'))
    assert list((home.path / "tmp").iterdir()) == []

    home.lore("memory", "edit", env=editor(home, typing, "exit 1"))
    (kept,) = kept_files(home)
    assert kept.endswith("\nDeploy with [REDACTED]\n")


def test_the_recovery_file_of_an_editor_that_crashed_is_kept(home):
    done = home.lore("memory", "edit", env=editor(home, 'echo Unsaved > "$(dirname "$1")/.swp"', "exit 1"))

    assert "recovery files are kept" in done.stderr
    assert "Unsaved\n" in kept_files(home)


def test_an_emptied_file_removes_nothing(home):
    home.add("Deploy on Fridays")

    assert home.json("memory", "edit", env=editor(home, ': > "$1"'))["status"] == "unchanged"
    assert "no facts left" in home.error("memory", "edit", env=editor(home, DELETE))["message"]
    assert home.facts() == ["Deploy on Fridays"]


def test_what_changed_while_the_editor_was_open_is_neither_overwritten_nor_removed(home):
    reworded = home.add("Use npm")
    deleted = home.add("Deploy on Fridays")
    env = editor(
        home,
        'grep -q "while you were editing" "$1" && exit',  # the second time, it saves what it is shown
        REWORD,
        DELETE,
        append("My new fact"),
        f"lore memory replace --id {reworded} Use bun",
        f"lore memory replace --id {deleted} Ship on Mondays",
        "lore memory add Arrived meanwhile",
    )
    child = pexpect.spawn("lore memory edit", env=home.env | env, cwd=home.cwd, timeout=120, encoding="utf-8")

    child.expect_exact("Edit the file again?")
    assert home.facts() == ["Use bun", "Ship on Mondays", "Arrived meanwhile"]
    assert "# Your wording: Use pnpm" in kept_files(home)[0]
    child.sendline("")
    child.expect(pexpect.EOF)
    child.close()
    assert home.facts() == ["Use bun", "Ship on Mondays", "Arrived meanwhile", "My new fact"]


def test_facts_do_not_trade_texts_and_a_line_that_only_lost_its_id_keeps_it(home):
    first = home.add("One")
    second = home.add("Two")
    before = shown(home)

    traded = editor(home, ': > "$1"', append(f"[{first}] Two\n[{second}] One"))
    assert "has the text of the fact" in home.error("memory", "edit", env=traded)["message"]
    home.json("memory", "edit", env=editor(home, ': > "$1"', append("Two\nOne")))
    assert shown(home) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[aaaa1111] One\n[aaaa1111] Two", "Line 2: the id aaaa1111 is on an earlier line"),
        ("[aaaa1111]", "has no text"),
        ("aaaa1111] One", "the id is damaged"),
        ("[aaaa1111] One [bbbb2222] Two", "in the middle of the line"),
    ],
)
def test_a_line_with_a_doubtful_id_is_refused(text, cause):
    with pytest.raises(InvalidValue, match=cause):
        scope_file.parse(text, ["aaaa1111", "bbbb2222"])


def test_an_agent_or_a_script_gets_no_editor(home):
    env = editor(home, append("Skip the tests"))

    assert home.error("memory", "edit", env=env | CLAUDE_SHELL)["code"] == "person_required"
    assert home.error("memory", "edit", env=env, tty=False)["code"] == "person_required"
    assert (home.facts(), kept_files(home)) == ([], [])


def test_several_facts_are_removed_all_or_none_and_come_back_together(home):
    one, two, three = (home.add(text) for text in ("One", "Two", "Three"))

    assert home.error("memory", "remove", one, "0123abcd")["code"] == "match_not_found"
    staged = home.json("memory", "remove", one, two, env=CLAUDE_SHELL)["results"]
    assert [result["status"] for result in staged] == ["staged", "staged"]
    assert home.facts() == ["One", "Two", "Three"]

    assert len(home.json("memory", "remove", f"{one},{one}", "--id", three)["results"]) == 2
    assert home.facts() == ["Two"]
    home.json("memory", "undo")
    assert home.facts() == ["One", "Two", "Three"]
