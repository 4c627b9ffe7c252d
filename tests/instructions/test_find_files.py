"""Which files of a checkout are instruction files."""

import os

import pytest

from lore.instructions.find_files import find_files
from lore.instructions.sure_includes import sure_includes


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text, encoding="utf-8")


def test_every_kind_is_found_with_its_globs_and_the_rest_is_named(tmp_path):
    write(
        tmp_path,
        {
            ".gitignore": "build/\nCLAUDE.local.md\n",
            "AGENTS.md": "See @docs/style.md, @gone.md and @package.json. Ask @ana, not `@docs/code.md`.",
            "GEMINI.md": "See @docs/style.md, @gone.md and @package.json. Ask @ana, not `@docs/code.md`.",
            "CLAUDE.local.md": "Mine",
            "package.json": "{}",
            "docs/style.md": "Back to @../AGENTS.md",
            "docs/code.md": "An example",
            "docs/agents.md": "A page about agents",
            "api/AGENTS.md": "@notes.md",
            "api/notes.md": "Version routes",
            ".claude/rules/git/push.md": "Never force-push",
            ".cursor/rules/ts.mdc": "---\nglobs: *.ts\n---\nStrict",
            ".cursor/rules/manual.mdc": "---\nalwaysApply: false\n---\nOn request",
            ".cursorrules": "Old",
            ".github/copilot-instructions.md": "Copilot",
            ".github/instructions/py.instructions.md": "---\napplyTo: '**/*.py'\n---\nTyped",
            "build/AGENTS.md": "Built",
            "node_modules/left-pad/CLAUDE.md": "Theirs",
            "lib/.git/HEAD": "",
            "lib/AGENTS.md": "Another checkout",
        },
    )
    found = find_files(tmp_path)
    assert {file.name: file.globs for file in found.files} == {
        **dict.fromkeys(["AGENTS.md", "CLAUDE.local.md", "docs/style.md", ".claude/rules/git/push.md"], ()),
        **dict.fromkeys([".cursorrules", ".github/copilot-instructions.md"], ()),
        **dict.fromkeys(["api/AGENTS.md", "api/notes.md"], ("api/**",)),
        ".cursor/rules/ts.mdc": ("*.ts",),
        ".github/instructions/py.instructions.md": ("**/*.py",),
    }
    assert {file.name for file in found.left_out} == {
        *("GEMINI.md", "@gone.md in AGENTS.md", "@package.json in AGENTS.md", ".cursor/rules/manual.mdc"),
        *("build/", "node_modules/", "lib/"),
    }
    assert [file.name for file in find_files(tmp_path, tmp_path / "api").files] == ["api/AGENTS.md", "api/notes.md"]


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks and pipes")
def test_nothing_leads_out_of_the_checkout_and_a_symlink_counts_once(tmp_path):
    top = tmp_path / "shop"
    includes = f"@../private.md @~/private.md @{tmp_path}/private.md @out/private.md @.git/config"
    write(tmp_path, {"private.md": "Private", "shop/CLAUDE.md": includes, "shop/.git/config": "Private"})
    (top / "AGENTS.md").symlink_to("CLAUDE.md")
    (top / "GEMINI.md").symlink_to("../private.md")
    (top / "out").symlink_to(tmp_path)
    os.mkfifo(top / ".cursorrules")
    found = find_files(top)
    assert [(file.name, file.aliases) for file in found.files] == [("CLAUDE.md", ("AGENTS.md",))]
    assert sum("leads out" in file.why for file in found.left_out) == 6


def test_an_escaped_include_is_none():
    assert sure_includes("See @docs/a.md and \\@docs/b.md and `@docs/c.md`") == ["docs/a.md"]
