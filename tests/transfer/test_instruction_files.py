"""Importing a repository's instruction files: what fits, a second import, and undoing it."""

from tests.release.test_mixed_versions import old, release_code, send  # noqa: F401
from tests.support.repositories import commit_all
from tests.transfer.test_importing import write


def approve(home, *args):
    report = home.json("import", *args or ["."])
    home.json("approve", "--import", report["id"], "--yes")
    return report


def changes(report):
    return {(proposal["action"], proposal["text"], *proposal["paths"]) for proposal in report["proposals"]}


def test_a_repository_and_a_home_come_in_with_their_paths(home):
    tests = '---\npaths:\n  - "**/*.test.ts"\n---\n- Mock the network\n'
    files = {"CLAUDE.md": "@docs/style.md\n@gone.md", "docs/style.md": "- Kebab case", "api/AGENTS.md": "- Version it"}
    write(home.cwd, **files, **{".claude/rules/tests.md": tests})
    report = home.json("import", ".")
    assert changes(report) == {
        ("add", "Kebab case"),
        ("add", "Mock the network", "**/*.test.ts"),
        ("add", "Version it", "api/**"),
    }
    assert [problem["where"] for problem in report["problems"]] == ["@gone.md in CLAUDE.md"]
    assert home.json("import", "AGENTS.md", cwd=home.cwd / "api")["known"] == 1

    write(home.path / ".claude", **{"CLAUDE.md": "- Be brief", "rules/go/style.md": "---\npaths: '*.go'\n---\n- Tabs"})
    report = home.json("import", home.path / ".claude")
    assert changes(report) == {("add", "Be brief"), ("add", "Tabs", "*.go")}
    assert {proposal["scope"] for proposal in report["proposals"]} == {"user"}
    write(home.path, **{"CLAUDE.md": "- Be kind", "rules/chess.md": "- White moves first"})
    assert changes(home.json("import", home.path)) == {("add", "Be kind")}
    assert home.json("import", home.path / ".claude/rules/go/style.md")["known"] == 1


def test_it_says_what_fits_and_takes_bans_and_orders_first(home):
    lines = ["The shop began on a weekend.", "It sells tea.", "Always run the linter.", "NEVER seed production."]
    write(home.cwd, **{"CLAUDE.md": "".join(f"- {line}\n" for line in lines)})
    home.json("config", "set", "memory_cap", 55)
    assert "2 of 4 fit in the memory of example.com/acme/shop" in home.lore("import", ".", "--dry-run").stdout
    (cap,) = approve(home)["caps"]
    assert (cap["free"], cap["wanted"], cap["fit"]) == (55, 97, 2)
    assert home.facts() == lines[2:]


def test_a_second_import_follows_the_files_but_not_against_the_person(home):
    first = "- Deploy from the main branch\n- Use pnpm\n- Be brief\n- Prices are in cents\n"
    write(home.cwd, **{"AGENTS.md": first, "api/AGENTS.md": "- Version it"})
    approve(home)
    home.json("memory", "replace", "Be very brief", "--match", "brief")
    home.json("memory", "remove", "--match", "cents")
    second = first.replace("main", "release").replace("- Use pnpm", "- Tag it")
    write(home.cwd, **{"AGENTS.md": second})
    (home.cwd / "api/AGENTS.md").unlink()
    expected = {("replace", "Deploy from the release branch"), ("remove", "Use pnpm"), ("add", "Tag it")}
    assert changes(home.json("import", "AGENTS.md", "--dry-run")) == expected
    assert changes(approve(home)) == {*expected, ("remove", "Version it", "api/**")}
    assert home.facts() == ["Deploy from the release branch", "Be very brief", "Tag it"]

    write(home.cwd, **{"AGENTS.md": first})
    assert home.json("import", ".")["proposed"] == 3
    write(home.cwd, **{"AGENTS.md": second})
    assert home.json("import", ".")["withdrawn"] == 3 and home.pending() == []
    home.json("memory", "remove", "--match", "Deploy")
    assert home.json("import", ".")["proposed"] == 0


def test_a_published_fact_comes_in_as_it_was(home, other_home):
    home.add("Never write <b> or @ana", "--path", "*.html")
    home.json("publish", "--all")
    assert home.json("import", ".")["proposed"] == 0
    assert changes(other_home.json("import", home.cwd)) == {("add", "Never write <b> or @ana", "*.html")}


def test_an_import_is_undone_as_a_whole(home):
    home.add("Mine")
    write(home.cwd, **{"AGENTS.md": "- Use pnpm\n- Be brief\n- Tag it\n"})
    import_id = approve(home)["id"]
    everything = home.facts()
    home.json("memory", "undo", "--yes")
    assert home.facts() == ["Mine"]
    home.json("memory", "redo", "--yes")
    assert home.facts() == everything
    home.json("memory", "replace", "Use yarn", "--match", "pnpm")
    assert home.error("import", "--undo", import_id, tty=False)["code"] == "person_required"
    assert home.json("import", "--undo", import_id) == {"dry_run": False, "undone": 2, "withdrawn": 0, "kept": 1}
    assert home.facts() == ["Mine", "Use yarn"]

    again = home.json("import", ".")
    assert changes(again) == {("add", "Be brief"), ("add", "Tag it")}
    assert home.json("import", "--undo", again["id"])["withdrawn"] == 2 and home.pending() == []
    approve(home)
    home.json("memory", "undo", "--match", "Tag it", "--yes")
    assert home.facts() == ["Mine", "Use yarn", "Be brief"]


def test_what_the_release_imported_is_replaced_and_the_release_keeps_the_link(home, old, installation):  # noqa: F811
    text = "- Be brief\n\n## Common mistakes\n- Migrate production.\n- Skip the linter.\n"
    for machine in (old, home):
        write(machine.cwd, **{"CLAUDE.md": text})
    approve(old)
    send(old, home)
    home.json("config", "set", "memory_cap", 55)
    report = approve(home)
    assert (report["known"], report["replacements"], report["removals"], report["proposed"]) == (1, 1, 1, 2)
    assert home.facts() == ["Be brief", "Migrate production.", "Skip the linter."]  # the whole has no room yet

    send(home, old)
    old.json("approve", "--import", report["id"], "--yes")
    send(old, home)
    home.json("config", "set", "memory_cap", 500)
    assert home.facts() == old.facts() == ["Be brief", "Common mistakes: • Migrate production. • Skip the linter."]
    write(home.cwd, **{"CLAUDE.md": "- Be brief\n"})
    assert changes(home.json("import", ".")) == {("remove", home.facts()[1])}


def test_a_branch_or_a_worktree_that_never_had_a_line_does_not_remove_it(home):
    write(home.cwd, **{"AGENTS.md": "- Deploy from the main branch\n", ".gitignore": "*.local.md\n"})
    commit_all(home)
    approve(home)
    home.git("worktree", "add", "-q", "-b", "old", home.path / "old")
    later = "- Deploy from the release branch\n- Use pnpm\n"
    write(home.cwd, **{"AGENTS.md": later, "api/AGENTS.md": "- Version it", "CLAUDE.local.md": "- Be brief"})
    commit_all(home)
    approve(home)
    assert home.json("import", ".", cwd=home.path / "old")["proposed"] == 0

    home.git("sparse-checkout", "set", "web")
    assert not (home.cwd / "api").exists() and home.json("import", ".")["proposed"] == 0
    home.git("sparse-checkout", "disable")

    home.git("checkout", "-q", "-b", "unmerged")
    commit_all(home)
    home.git("checkout", "-q", "main")
    write(home.cwd, **{"AGENTS.md": later.replace("- Use pnpm\n", "")})
    (home.cwd / "CLAUDE.local.md").unlink()
    commit_all(home)
    assert changes(home.json("import", ".")) == {("remove", "Use pnpm"), ("remove", "Be brief")}


def test_a_fact_keeps_its_file_when_it_is_reworded_and_moved(home):
    write(home.cwd, **{"AGENTS.md": "- Be brief\n- Use tabs\n"})
    approve(home)
    home.json("memory", "replace", "Be very brief", "--match", "brief")
    home.json("memory", "replace", "Use tabs", "--match", "tabs", "--path", "*.mk")
    kept_private = home.add("Skip the slow tests")
    home.json("publish", kept_private)
    home.json("publish", "--remove", kept_private)
    home.git("remote", "set-url", "origin", "https://example.com/acme/store.git")
    home.json("project", "move", "example.com/acme/shop")

    assert home.json("import", ".")["proposed"] == 0
    outcomes = home.json("publish", "--all", "--dry-run")["facts"]
    assert [fact["text"] for fact in outcomes if fact["status"] == "skipped"] == ["Skip the slow tests"]
    write(home.cwd, **{"AGENTS.md": "- Use tabs\n"})
    assert changes(home.json("import", ".")) == {("remove", "Be very brief")}


def test_what_came_from_a_personal_file_is_published_only_by_name(home):
    write(home.cwd, **{"CLAUDE.local.md": "- Ask me before Sam reviews"})
    approve(home)
    (fact,) = home.json("publish", "--all")["facts"]
    assert "CLAUDE.local.md" in fact["why"] and not (home.cwd / "AGENTS.md").exists()
    home.json("publish", fact["id"])
    assert "Sam" in (home.cwd / "AGENTS.md").read_text()
