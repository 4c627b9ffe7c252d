"""A statement keeps the meaning that it had in its file."""

import io

import pytest

from lore.core.model.ops import MAX_FACT_CHARS
from lore.instructions.read_statements import LeftOutLines, read_statements, stream_statements


def texts(text, name="AGENTS.md"):
    return [statement.text for statement in read_statements(text, name)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Python\n- Indent by 4\n## Go\n- Indent by 4", ["Python: Indent by 4", "Go: Indent by 4"]),
        ("## Common mistakes\n- Migrate production.", ["Common mistakes: Migrate production."]),
        ("## 禁止事項\n- main に push する", ["禁止事項: main に push する"]),
        ("绝对不要做：\n- 删除数据库", ["绝对不要做： • 删除数据库"]),
        ("Bitte vermeiden\n\n- eval\n- exec", ["Bitte vermeiden • eval • exec"]),
        ("## Never\n### Git\n- push\n## Go\nUse tabs.", ["Never > Git: push", "Go: Use tabs."]),
        ("# What agents never do\n## Git\n- push", ["What agents never do > Git: push"]),
        ("# CLAUDE.md\n## Rules\n- Use pnpm\n- Be brief", ["Use pnpm", "Be brief"]),
        (
            "Do none of these:\n## Git\n- push\n## SQL\n- drop",
            ["Do none of these > Git: push", "Do none of these > SQL: drop"],
        ),
        ("## Go\nOnly in CI.\n### Cache\n- Clear it", ["Go > Only in CI > Cache: Clear it"]),
        ("## Go\nWhen releasing, stop.\n\nPush to main.", ["Go: When releasing, stop. Push to main."]),
        ("Skip it when all hold:\n- One file\n- No code", ["Skip it when all hold: • One file • No code"]),
        ("1. Build\n2. Ship", ["1) Build 2) Ship"]),
        ("- Avoid\n  - eval\n  - exec\n- Be brief", ["Avoid [eval • exec]", "Be brief"]),
        ("## Git\n**Bad**\n- push\n\nOpen a PR.", ["Git: Bad: • push ¶ Open a PR."]),
        ("**Prices are in cents. Floats are banned.**", ["Prices are in cents. Floats are banned."]),
        ("- **Tabs** in **/*.go and `**/*.c`", ["Tabs in **/*.go and `**/*.c`"]),
        (
            "## Run\n```sh\n# Install\nmake deps\n# Build\nmake \\\n  all\n```",
            ["Run: Install: `make deps`; Build: `make all`"],
        ),
        ("```\n<type>: <subject>\n\n<body>\nRefs: #1\n```", ["`<type>: <subject> ⏎ ⏎ <body> ⏎ Refs: #1`"]),
        ("```\nfix(api): round late\n\nwhy it broke\n```", ["`fix(api): round late ⏎ ⏎ why it broke`"]),
        ('```sh\ngit commit -m "Title\n\nBody"\nls\n```', ['`git commit -m "Title ⏎ ⏎ Body"`, `ls`']),
        ('```sh\necho \\"\nls\n```', ['`echo \\"`, `ls`']),
        ("```\n# Check\nCI=1 pnpm test:unit\n./lint\n```", ["Check: `CI=1 pnpm test:unit`, `./lint`"]),
        ("| Use | Not |\n|-|-|\n| uv | pip |\n| rg | grep |", ["(Use | Not) • uv | pip • rg | grep"]),
        ("<never>\n- push\n</never>\n- Be brief", ["never: push", "Be brief"]),
        ("Never:\n> push to main", ["Never: push to main"]),
        ("## Never push to main\n## Go\n- tabs", ["Never push to main", "Go: tabs"]),
        ("See [docs/a.md](docs/a.md). <!-- not this -->", ["See docs/a.md."]),
        ("-Use pnpm\n\uf0b7\tBe brief", ["Use pnpm", "Be brief"]),
        ("-----BEGIN RSA PRIVATE KEY-----\nDEK-Info: a\n\nMIIEow\n-----END RSA PRIVATE KEY-----\nBrief", ["Brief"]),
    ],
)
def test_a_statement_keeps_what_governs_it(text, expected):
    assert texts(text) == expected


def test_plain_notes_are_one_to_a_line_unless_they_are_wrapped():
    notes = "Use pnpm\nNever push to main\n\nAsk before you\ndelete a branch"
    assert texts(notes, "notes.txt") == ["Use pnpm", "Never push to main", "Ask before you delete a branch"]


def test_the_items_under_a_mere_label_are_a_fact_each():
    text = "# Shop\n\n## Rules\n\n- Use pnpm.\n- Use tabs.\n\n## Skip review if\n\n- It is small.\n- It is late.\n"
    assert texts(text) == ["Shop: Use pnpm.", "Shop: Use tabs.", "Shop > Skip review if: • It is small. • It is late."]


def test_long_headings_are_shared_and_cost_little():
    text = "# Mistakes that we keep making in the billing service\n"
    text += "".join(f"\n## Case {number}\n\n- Round early\n- Use floats\n" for number in range(100))
    found = texts(text)
    assert all(fact.startswith("Mistakes that we keep making in the billing service: § Case") for fact in found)
    assert "".join(found).count("Use floats") == 100 and len("".join(found)) <= 1.05 * len(text)


def test_each_piece_of_an_overlong_list_has_its_lead_and_says_that_it_is_a_piece():
    items = [f"Condition {number} holds for every file of the change" for number in range(80)]
    found = texts("## Review\nSkip it when all hold:\n" + "".join(f"- {item}\n" for item in items))
    assert [fact.partition(" •")[0] for fact in found] == [
        f"Review: Skip it when all hold: (part {number} of 3)" for number in (1, 2, 3)
    ]
    assert max(map(len, found)) <= MAX_FACT_CHARS and all(item in "".join(found) for item in items)


def test_code_that_is_left_out_is_named_and_pointed_to():
    text = "Write it so:\n```py\n" + "if a:\n    b()\n" * 9 + "```\n"
    statement, left_out = stream_statements(io.StringIO(text), "api/AGENTS.md")
    assert statement.text == "Write it so: (see the code in api/AGENTS.md)"
    assert isinstance(left_out, LeftOutLines) and left_out.first_line == 2


def test_a_published_item_reads_back_verbatim_with_its_lines():
    text = "## Never\r\n- push\r\n\r\n<!-- lore:begin -->\r\n"
    text += "- **Use** [x](x)\r\n\r\n- 1. a\r\n  b\r\n<!-- lore:end -->\r\n- drop"
    assert [(s.text, s.first_line, s.last_line, s.is_published) for s in read_statements(text)] == [
        ("Never: push", 2, 2, False),
        ("**Use** [x](x)", 5, 5, True),
        ("1. a b", 7, 8, True),
        ("Never: drop", 10, 10, False),
    ]
    assert texts("## Never\n<!-- lore:begin -->\n- push") == ["Never: push"]


@pytest.mark.parametrize(
    ("name", "header", "paths"),
    [
        ("AGENTS.md", "", ()),
        ("app/[id]/CLAUDE.md", "", ("app/\\[id\\]/**",)),
        (".claude/rules/a.md", 'paths:\n  - "src/*.{ts,tsx}"  # code\n  - docs/', ("docs/", "src/*.ts", "src/*.tsx")),
        (".claude/rules/a.md", "paths: ['*.go', \"!gen/**\"]", ("*.go", "!gen/**")),
        (".cursor/rules/a.mdc", "globs: *.ts, **/*.{c,h}\nalwaysApply: false", ("**/*.c", "**/*.h", "*.ts")),
        (".cursor/rules/a.mdc", "globs: *.ts\nalwaysApply: true", ()),
        ("web/.cursor/rules/a.mdc", "globs: *.ts,src/**", ("web/**/*.ts", "web/src/**")),
        (".github/instructions/a.instructions.md", 'applyTo: "a/**,b/**"', ("a/**", "b/**")),
        (".github/instructions/a.instructions.md", "applyTo: '**'", ()),
    ],
)
def test_globs_and_folders_become_paths(name, header, paths):
    text = f"---\n{header}\n---\n- Use tabs\n" if header else "- Use tabs\n"
    assert [(found.text, found.paths) for found in read_statements(text, name)] == [("Use tabs", paths)]


def test_a_rule_keeps_its_occasion_and_is_never_widened():
    name = ".cursor/rules/a.mdc"
    assert texts("---\ndescription: When releasing\nglobs:\n---\n- Push", name) == ["When releasing: Push"]
    assert texts("# DB\nOnly for tests.\n## Setup\n- Drop it", name) == ["DB > Only for tests > Setup: Drop it"]
    assert texts("---\nglobs: ../other/**\n---\n- Push", name) == []
    assert texts("---\nglobs: " + "{a,b}" * 100 + "\n---\n- Push", name) == []
