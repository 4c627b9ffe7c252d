"""A skill's whole life, with the real clients."""

from tests.support import clients
from tests.support.recipes import waiting

SCRIPTS = {
    "install.sh": "touch deps",
    "configure.sh": "test -f deps && touch settings",
    "build.sh": "test -f settings || { echo 'Error: the settings are missing' >&2; exit 1; }; touch built",
}
STEPS = [f"./{name}" for name in SCRIPTS]


def write(home, scripts):
    for name, line in scripts.items():
        (home.cwd / name).write_text(f"#!/bin/sh\n{line}\n")
        (home.cwd / name).chmod(0o755)
    home.git("add", *scripts)
    home.commit()


def test_from_a_transcript_through_failures_and_an_experiment_to_a_better_version(home, model, cleanup):
    claude, codex = clients.Claude(home, model), clients.Codex(home, model)
    cleanup.callback(home.dismiss_worker)
    write(home, SCRIPTS)
    claude.connect_without_tools()
    codex.drop_tools()

    model.script = {"Build the shop": list(map(claude.shell, [STEPS[2], *STEPS]))}
    for _ in range(2):
        assert waiting(home) == []
        home.git("clean", "-fq")
        claude.ask("Build the shop from scratch.", "--allowedTools", "Bash")
        home.json("review")
    [learned] = waiting(home)
    name = learned["skill"]["name"]
    assert "\n".join(STEPS) in learned["skill"]["body"] and "settings are missing" in learned["skill"]["body"]
    home.json("approve", learned["id"])
    assert f"{name}: Use in shop to run: ./build.sh" in claude.ask("Which skills are there?")
    assert f"/{name}/SKILL.md" in codex.ask("Which skills are there?")

    # The project changes, so that the skill's second step needs another before it.
    moved = "test -f keys || { echo 'Error: there are no keys' >&2; exit 1; }; touch settings"
    write(home, {"keygen.sh": "touch keys", "configure.sh": moved})
    better = [STEPS[0], "./keygen.sh", *STEPS[1:]]
    model.script = {"Build it": [{"name": "Skill", "input": {"skill": name}}, *map(claude.shell, STEPS[:2])]}
    claude.ask("Build it for the release.", "--allowedTools", "Bash,Skill")
    home.json("review")
    assert waiting(home) == []
    model.script = {"Build it": list(map(codex.shell, [*STEPS[:2], *better[1:]]))}
    model.script[f"<name>{name}"] = model.script["Build it"]
    codex.ask(f"Build it with ${name}", "-s", "danger-full-access")
    home.json("review")
    head = home.run("git", "rev-parse", "HEAD").stdout.strip()
    record = home.json("skills", "show", name)["record"]
    assert [(each["engine"], each["outcome"], each["commit"]) for each in record] == [
        ("claude", "failure", head),
        ("codex", "failure", head),
    ]
    [update] = waiting(home)
    assert "+ ./keygen.sh" in update["skill"]["diff"]

    home.json("trace", "capture", codex.session)
    home.json("trace", "suite", suite := home.path / "suite")
    for client in (claude, codex):
        # The mock follows the text that it is given.
        model.script = {"\n".join(steps): list(map(client.shell, steps)) for steps in (better, STEPS)}
        report = home.json("skills", "evaluate", update["id"], "--suite", suite, "--runner", client.name, "--yes")
        assert report["verdict"] == "better", report
    assert waiting(home)[0]["skill"]["evaluation"]["verdict"] == "better"
    files = [home.path / folder / "skills" / name / "SKILL.md" for folder in (".claude", ".agents")]
    assert not any("keygen" in each.read_text() for each in files)

    home.json("approve", update["id"])
    assert all("\n".join(better) in each.read_text() for each in files)
    assert waiting(home) == []
