"""A skill, a conversation that works it out, and conversations that use it."""

from datetime import UTC, datetime

from tests.support.transcripts import ClaudeTranscript

STEPS = ["docker compose up -d db", "make migrate", "make seed"]
REFUSED = "psql: error: connection to server at localhost, port 5432 failed: Connection refused"
NO_RULE = "make: *** No rule to make target 'migrate'.  Stop."


def text(name="reset-db", steps=STEPS, when="Use when the development database has to be rebuilt."):
    commands = "\n".join(steps)
    return f"---\nname: {name}\ndescription: {when}\n---\n\n## Steps\n\n```sh\n{commands}\n```\n"


def propose(home, body=None, *args, **options):
    (path := home.path / "draft.md").write_text(body or text())
    return home.json("skills", "propose", path, *args, **options)["id"]


def approve(home, body=None, *args):
    home.json("approve", propose(home, body, *args))


def files(home, name="reset-db"):
    return [home.path / agent / "skills" / name / "SKILL.md" for agent in (".claude", ".codex")]


def waiting(home):
    return [each for each in home.pending("--all") if each["skill"]]


def fumble(transcript, steps=STEPS):
    transcript.user("Rebuild the development database.").command(steps[1], REFUSED, 2)
    for step in steps:
        transcript.command(step, "ok")
    return transcript.assistant("The database is ready.")


def fumble_twice(home, steps=STEPS):
    """Return the later of two conversations that work the same recipe out."""
    fumble(ClaudeTranscript(home), steps)
    return fumble(ClaudeTranscript(home), steps)


def load(home, agent=ClaudeTranscript, name="reset-db", cwd=None):
    """As each client records it."""
    transcript, (claude, codex) = agent(home, cwd, at=datetime.now(UTC)), files(home, name)
    transcript.user("Rebuild the database.")
    if agent is ClaudeTranscript:
        transcript.tool("Skill", {"skill": name}, f"Launching skill: {name}")
        block = {"type": "text", "text": f"Base directory for this skill: {claude.parent}\n\n## Steps"}
        return transcript.user([block], isMeta=True)
    return transcript.seen_by_model("user", f"<skill>\n<name>{name}</name>\n<path>{codex}</path>\n---\n</skill>")


def fail(transcript):
    return transcript.command(STEPS[0], "ok").command(STEPS[1], NO_RULE, 2)
