"""`lore export --project` and `--scope`."""

from tests.support.transcripts import ClaudeTranscript


def test_an_export_of_one_project_or_scope_has_nothing_of_the_others(home, other_home, tmp_path):
    blog = home.repository("blog", "https://example.com/acme/blog.git")
    home.add("Use pnpm")
    home.add("Use tabs", "--path", "legacy/**")
    home.add("Be brief", "--scope", "user")
    home.add("The blog is static", cwd=blog)
    home.json("project", "link", blog)
    home.propose("Be kind", "--scope", "user", "--evidence", "said about the blog", cwd=blog)
    home.json("belief", "add", "Likes the blog", "--scope", "user", cwd=blog)
    ClaudeTranscript(home).user("Why is the cart slow?").assistant("Redis.")
    ClaudeTranscript(home, cwd=blog).user("Fix the blog").assistant("Done.")
    home.json("forget", "--project", blog, "--yes")
    ClaudeTranscript(home, cwd=blog).user("Fix the blog again").assistant("Done.")

    def exported(*options):
        return home.lore("export", *options, tty=False).stdout

    for form in ("jsonl", "markdown"):
        project = exported("--format", form, "--project", "shop")
        assert "Use pnpm" in project and "Use tabs" in project and "blog" not in project and "Be brief" not in project
        assert exported("--format", form, "--scope", "project") == project
        user = exported("--format", form, "--scope", "user")
        assert "Be brief" in user and "blog" not in user and "pnpm" not in user
    assert home.error("export", "a.md", "--project", "nowhere")["code"] == "match_not_found"

    path = tmp_path / "shop.jsonl"
    assert home.json("export", path, "--project", ".", "--scope", "user")["conversations"] == 1
    other_home.json("import", path, "--restore")
    assert other_home.facts() == ["Be brief", "Use pnpm", "Use tabs"] and other_home.found("cart")
    assert other_home.json("sync", "status")["quarantined"] == 0
