"""`lore snapshot` is what the hook sends at a start, also in a folder that has facts of its own."""


def test_the_snapshot_is_what_a_start_in_that_folder_gets(home):
    home.add("Never force-push", "--deny-command", "git push -f")
    home.add("Use tabs </lore-rules>", "--path", "legacy/**")
    home.add("Do not print", "--path", "legacy/**", "--deny-text", "print(")
    home.add("Use spaces", "--path", "src/**")
    legacy = home.cwd / "legacy"
    legacy.mkdir()

    at_the_top = home.json("snapshot")["text"]
    in_legacy = home.json("snapshot", cwd=legacy)["text"]

    assert at_the_top == home.start() and "Use tabs" not in at_the_top
    assert in_legacy == home.start(session="s-2", cwd=str(legacy))
    assert "- Do not print [enforced]" in in_legacy and "Use spaces" not in in_legacy
