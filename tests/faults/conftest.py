import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from lore.admin.open_context import open_context
from lore.beliefs import edit_beliefs
from lore.core.gate import Actor
from lore.core.store.beliefs_query import BeliefFilter
from lore.history.db import entries, index_database, threads
from lore.memory import edit_facts
from lore.review import review_queue
from lore.sync import verify_log
from tests.support.clients import program
from tests.support.homes import CLAUDE_SHELL, Home
from tests.support.transcripts import ClaudeTranscript


class LivedIn(Home):
    def __init__(self, path):
        super().__init__(path)
        self.env["LORE_DISABLE_SYNC"] = "1"

    def save(self, name):
        shutil.copytree(self.path, self.path.with_name(name))

    def restore(self, name):
        if self.root.is_dir():
            self.dismiss_worker()
        shutil.rmtree(self.path)
        shutil.copytree(self.path.with_name(name), self.path)

    def opened(self):
        return open_context(self.env, self.cwd, Actor("person", "cli"))

    def contents(self):
        """All that a person could miss, from databases that have to be sound."""
        with self.opened() as ctx, index_database.reading(self.root) as index:
            assert [each.execute("PRAGMA quick_check").fetchall() for each in (ctx.store.db(), index)] == [
                [("ok",)]
            ] * 2
            beliefs = edit_beliefs.list_latest(ctx, ctx.scopes.belief_scopes(), BeliefFilter(["active"]), 10_000)
            said = (
                entry for thread in threads.without_documents(index) for entry in entries.of_thread(index, thread.id)
            )
            return sorted(
                [
                    *(f"fact: {fact.text}" for listing in edit_facts.show(ctx) for fact in listing.facts),
                    *(f"proposal: {each.entry.text}" for each in review_queue.pending(ctx)),
                    *(f"belief: {each.text}" for each in beliefs),
                    *(f"said: {each.text}" for each in said),
                ]
            )

    def mark(self):
        self.marked = self.contents()

    def state_matches_log(self):
        with self.opened() as ctx:
            return verify_log.verify(ctx.store.journal()).ok

    def talk(self, *prompts):
        transcript = ClaudeTranscript(self, at=datetime.now(UTC) - timedelta(hours=5))
        for prompt in prompts:
            transcript.user(prompt).assistant("Done.")
        return transcript


@pytest.fixture(scope="session")
def lived_in(tmp_path_factory):
    program("git")
    if os.geteuid() == 0:
        program("setpriv")
    home = LivedIn(tmp_path_factory.mktemp("faults") / "home")
    shutil.rmtree(home.cwd / ".git/hooks", ignore_errors=True)
    home.add("Use pnpm")
    home.add("Be brief", "--scope", "user")
    home.waiting = home.propose("Deploy from main")
    home.json("observe", "The cart rounds half up", env=CLAUDE_SHELL, tty=False)
    gone = home.talk("Where is the okapi?")
    home.json("index")
    gone.path.unlink()
    home.save("lived-in")
    return home


@pytest.fixture
def home(lived_in):
    """Two facts, a proposal, a belief, and a conversation whose transcript is gone."""
    env = dict(lived_in.env)
    lived_in.restore("lived-in")
    yield lived_in
    lived_in.env = env


@pytest.fixture(autouse=True)
def every_fault_test_is_a_sweep(sweep):
    pass
