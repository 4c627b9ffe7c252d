"""The lines of the instruction files that a card shows."""

from tests.learning.test_audit import put
from tests.support import surfaces


def lines_by_text(home, *args, **options):
    return {
        card["text"]: [(line["relation"], line["file"], line["line"]) for line in card["file_lines"]]
        for card in home.pending(*args, **options)
    }


def test_an_agents_card_shows_the_lines_that_it_contradicts_or_repeats_from_any_folder(home):
    put(home, "AGENTS.md", "# Tools\n\n- Install with npm.\n- Never force-push.\n\n# Pitfalls\n\n- Squash merges.\n")
    put(home, "legacy/AGENTS.md", "Indent with tabs.\n")
    proposal_id = home.propose("Install with pnpm.")
    home.propose("Do not force-push.", "--scope", "user")
    home.propose("Squash merges.")
    home.propose("Indent with spaces.")

    assert lines_by_text(home) == {
        "Install with pnpm.": [("contradicts", "AGENTS.md", 3)],
        "Do not force-push.": [("repeats", "AGENTS.md", 4)],
        "Squash merges.": [("resembles", "AGENTS.md", 8)],
        "Indent with spaces.": [],
    }
    assert lines_by_text(home, "--all", cwd=home.path)["Install with pnpm."] == [("contradicts", "AGENTS.md", 3)]
    shown = home.lore("pending").stdout
    assert "contradicts AGENTS.md:3: Install with npm." in shown
    assert "resembles AGENTS.md:8: Pitfalls: Squash merges." in shown
    with surfaces.tools(home) as tools:
        tools.answer = "skip"
        tools.call("review", proposal_id=proposal_id)
    assert "contradicts AGENTS.md:3" in tools.fields[0]["description"]

    home.git("remote", "set-url", "origin", "https://example.com/acme/other.git")
    assert lines_by_text(home, "--all", cwd=home.path)["Install with pnpm."] == []


def test_an_import_does_not_repeat_its_source_but_can_contradict_another_file(home):
    source = put(home, "AGENTS.md", "Install with npm.\n\nNever force-push.\n")
    put(home, "CLAUDE.md", "Install with pnpm.\n")

    home.json("import", source)

    assert lines_by_text(home) == {"Install with npm.": [("contradicts", "CLAUDE.md", 1)], "Never force-push.": []}
