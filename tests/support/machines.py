"""A real store driven through the service, in this process, with its own clock."""

import os
import shutil
from pathlib import Path

from lore.admin.open_context import open_context
from lore.beliefs import edit_beliefs
from lore.core.find_by_name import FactSelector
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.facts import FactDraft
from lore.core.model.ops import ItemId, Put, Value
from lore.core.store import log
from lore.core.store.beliefs_query import BeliefFilter
from lore.learning.dream import run_dream
from lore.memory import edit_facts
from lore.review import decide, review_queue
from lore.sync import bundle_export, bundle_import, sync_remotes

PERSON = Actor("person", "cli")
AGENT = Actor("agent", "mcp", "codex", "x-1")
KEY = "lore1-aaaqeayeaudaocajbifqydiob4ibceqtcqkrmfyydenbwha5dypwgdon"
START = 1_800_000_000_000


class Machine:
    def __init__(self, path, **settings):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(self.path), "LORE_SYNC_HMAC_KEY": KEY, "LORE_MACHINE_ID": self.path.name}
        self.env |= {"LORE_DISABLE_SYNC": "1", "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        self.now = START
        self.ctx = None
        self.configure(**settings)

    def configure(self, **settings):
        self.close()
        self.env |= {f"LORE_{name.upper()}": str(value) for name, value in settings.items()}
        # Every machine stands in the same folder, and so in the same project.
        self.ctx = open_context(self.env, self.path.parent, PERSON, clock=self._tick)

    def _tick(self):
        self.now += 1
        return self.now

    def close(self):
        if self.ctx:
            self.ctx.close()

    def become_copy_of(self, path):
        self.close()
        shutil.rmtree(self.path)
        shutil.copytree(path, self.path)

    def add(self, text, scope="project", **labels):
        return edit_facts.add(self.ctx, scope, FactDraft(text, **labels))

    def replace(self, match, text, **labels):
        return edit_facts.change(self.ctx, FactSelector(match=match), FactDraft(text, **labels))

    def remove(self, match):
        return edit_facts.change(self.ctx, FactSelector(match=match), None)

    def as_agent(self, action, *args, **options):
        self.ctx.actor = AGENT
        try:
            return action(*args, **options)
        finally:
            self.ctx.actor = PERSON

    def propose(self, text, **options):
        return self.as_agent(self.add, text, **options)

    def approve(self, identifier, **options):
        return decide.approve(self.ctx, [identifier], **options)[0]

    def reject(self, identifier):
        return decide.reject(self.ctx, [identifier])[0]

    def facts(self, scope=None):
        return [fact.text for listing in edit_facts.show(self.ctx, scope) for fact in listing.facts]

    def pending(self):
        return [waiting.entry for waiting in review_queue.pending(self.ctx)]

    def reasons(self):
        return [entry.reason for entry in self.pending()]

    def observe(self, text, scope="project", **labels):
        return self.as_agent(edit_beliefs.add, self.ctx, scope, BeliefDraft(text, **labels)).belief

    def state(self, text, scope="project", **labels):
        return edit_beliefs.add(self.ctx, scope, BeliefDraft(text, **labels), as_stated=True).belief

    def belief(self, known):
        return edit_beliefs.find(self.ctx, known.key)

    def beliefs(self, *states):
        found = edit_beliefs.list_latest(
            self.ctx, self.ctx.scopes.belief_scopes(), BeliefFilter(states or ["active"]), 1000
        )
        return sorted(each.text for each in found)

    def dream(self):
        return [(note.verdict, note.text) for note in run_dream.dream(self.ctx).notes]

    def ops(self):
        return list(log.all_ops(self.ctx.store.db(), skip_damaged=False))

    def export(self, name="out.lore", **options):
        bundle_export.export_bundle(self.ctx, self.path / name, **options)
        return self.path / name

    def take(self, bundle):
        return bundle_import.import_bundle(self.ctx, bundle)[0]

    def sync(self):
        """Through its one remote."""
        (outcome,) = sync_remotes.run(self.ctx, self.ctx.settings.remotes)
        if outcome.error:
            raise outcome.error
        return outcome.counts

    def fill(self, count, scope="project:example.com/bulk"):
        """Facts of another project, written quickly."""
        journal = self.ctx.store.journal()
        with journal.transaction():
            for number in range(count):
                key = journal.random_id()
                journal.write(ItemId("memory", scope, key), Put(value=Value(f"Bulk {key}"), rank=(number, key)))

    def ids(self):
        return {op_id for (op_id,) in self.ctx.store.db().execute("SELECT id FROM ops")}

    def bytes_on_disk(self):
        return b"".join(path.read_bytes() for path in self.ctx.root.rglob("*") if path.is_file())


def sync(*machines):
    """Returns how many ops moved."""
    bundles = [machine.export() for machine in machines]
    return sum(
        machine.take(bundle).added for machine in machines for bundle in bundles if bundle.parent != machine.path
    )
