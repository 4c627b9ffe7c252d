"""A made-up project with something of everything, to look at."""

import uuid
from datetime import UTC, datetime, timedelta

from lore.admin.open_context import open_context
from lore.beliefs import edit_beliefs, graph_view
from lore.core.caller import wall_clock
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.facts import FactDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.learning.skills import report_outcome
from lore.memory import edit_facts
from lore.review import decide
from lore.skills import edit_skills
from tests.support import recipes
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

FACTS = [
    ("user", "Answer briefly, and in British English."),
    ("project", "Prices are stored as integer cents, never floats."),
    ("project", "Deploy from the main branch, on weekdays only."),
    ("project", "Stripe calls go through billing/client.py."),
    ("machine", "PostgreSQL listens on port 5433 here."),
    ("project", "Use pnpm for installs."),
]
BELIEFS = [
    "The cart tests need the Stripe mock from tests/stripe_mock.py",
    "billing/client.py retries a failed charge three times",
    "Refunds in billing/refunds.py call billing/client.py directly",
    "tests/stripe_mock.py ignores the retries of billing/client.py",
]
REASON = "The release train changed last week."


def fill(home):
    def opened(role, weeks_ago=0, session=""):
        actor = Actor(role, "cli", "claude" * (role == "agent"), session)
        return open_context(home.env, home.cwd, actor, clock=lambda: wall_clock() - weeks_ago * 7 * 86_400_000)

    for number, (scope, text) in enumerate(FACTS):
        with opened("agent", weeks := len(FACTS) - number) as agent, opened("person", weeks) as person:
            decide.approve(person, [edit_facts.add(agent, scope, FactDraft(text)).id])
            if number % 2:
                decide.reject(
                    person, [edit_facts.add(agent, scope, FactDraft(f"The work of week {number} is done.")).id]
                )
    now = datetime.now(UTC)
    older = CodexTranscript(home, at=now - timedelta(days=2)).user("Why did we drop the redis cache?")
    older.assistant("It served stale prices after a deploy, so the cart now reads them from PostgreSQL.")
    older.command("pytest", "ModuleNotFoundError: No module named 'stripe'", 1).command("pip install stripe").command(
        "pytest", "3 passed"
    )
    talk = (
        ClaudeTranscript(home, at=now - timedelta(hours=1))
        .user("Ship the cart fix.")
        .assistant("I will deploy from main.")
    )
    talk.user(quote := "No, we deploy from a release tag now.").assistant("Understood. I will tag v2.4.1 first.")
    talk.command("git tag v2.4.1")
    with opened("agent", session=talk.id) as agent:
        keys = [edit_beliefs.add(agent, "project", BeliefDraft(each)).belief.key for each in BELIEFS]
        graph_view.link(agent, keys[2], "depends_on", keys[1], remove=False)
        new = FactDraft("Deploy from a release tag, on weekdays only.", kind="rule")
        edit_facts.change(agent, edit_facts.FactSelector(match="Deploy from"), new, why=REASON, evidence=quote)
        edit_facts.add(agent, "project", FactDraft("Migrations must be reversible."))
        edit_facts.add(agent, "user", FactDraft("Answer briefly, and in American English."))
        staged = edit_skills.propose(agent, recipes.text(), None, "", "")
    with opened("person") as person:
        decide.approve(person, [staged.id])
        report_outcome.report(person, "reset-db", "success", "It rebuilt the database.")
        edit_skills.propose(person, recipes.text(steps=["docker compose down -v", *recipes.STEPS]), None, "", "")
    home.json("review", older.id)


def cite(home, quote, *, talk=None, days_ago=0, **fields):
    """Has the person say it, in a new conversation unless one is given, and returns that as evidence."""
    talk = talk or ClaudeTranscript(home, at=datetime.now(UTC) - timedelta(days=days_ago, hours=3))
    talk.user(quote).assistant("Understood.")
    at = int(talk.at.timestamp() * 1000)
    return Cite(
        **{"trust": "user", "speaker": "user", "entry": uuid.uuid4().hex[:16]} | fields,
        belief=ZERO_KEY,
        at=at,
        quote=quote,
        engine=talk.engine,
        session=talk.id,
    )


def learn(home, text, evidence, *, scope="project", proposed_in="project"):
    """Keeps a stated belief as the reviewer does, and proposes it unless `proposed_in` is None. Returns its key."""
    with open_context(home.env, home.cwd, Actor("job", "review")) as ctx, ctx.store.journal().transaction():
        claim = BeliefDraft(text, "rule").to_claim(stated=True, lasting=True)
        key = write_beliefs.hold(
            ctx.store.journal(), ctx.scopes.resolve_group(scope).scopes[0], claim, evidence, ctx.actor
        ).belief.key
        if proposed_in:
            change = Change(
                ctx.scopes.resolve_group(proposed_in), FactDraft(text, "rule"), evidence=evidence[0].quote, belief=key
            )
            ctx.store.writer().stage(change, ctx.actor)
    return key
