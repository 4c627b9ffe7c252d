import os
from contextlib import contextmanager

import pytest

from lore.admin.open_context import open_context
from lore.base import files, wake_worker
from lore.core.caller import wall_clock
from lore.core.gate import Actor
from lore.history.indexing import update_index
from lore.history.search import search_index
from lore.history.semantic import embed, similarity
from tests.support import encoders
from tests.support.mock_api import Request
from tests.support.transcripts import ClaudeTranscript

PERSON = Actor("person", "cli")


class Store:
    """A home, used in this process, since each new one would have to import numpy."""

    def __init__(self, home, api):
        self.home, self.api = home, api

    @contextmanager
    def opened(self, actor=PERSON, cwd=None, days=0):
        # A recent request keeps a search from waking the worker.
        files.write_cache(os.path.join(self.home.root, wake_worker.REQUEST_FILE), "test")
        with open_context(
            self.home.env, cwd or self.home.cwd, actor, clock=lambda: wall_clock() + days * 86_400_000
        ) as ctx:
            yield ctx

    def say(self, text, cwd=None, **options):
        return ClaudeTranscript(self.home, cwd, **options).user(text)

    def index(self, **options):
        with self.opened(**options) as ctx:
            update_index.run(ctx)
            assert embed.run(ctx)

    def search(self, text, actor=PERSON, cwd=None, days=0, **filters):
        with self.opened(actor, cwd, days) as ctx:
            hits, self.remarks = search_index.search(ctx, text, search_index.SearchFilters(**filters), 10)
        return hits

    def found(self, text, **options):
        return [hit.location.thread.session for hit in self.search(text, **options)]

    @property
    def sent(self):
        return [text for request in self.api.requests for text in request.body.get("input", ())]

    def has_vector_of(self, text):
        answer = encoders.embeddings(Request("", {}, {"input": [text]})).body
        return similarity.pack([answer["data"][0]["embedding"]])[0] in self.home.bytes_on_disk()


@pytest.fixture
def store(home, api):
    """Its model is the stand-in."""
    del home.env["LORE_DERIVER_MODEL"]
    home.env["LORE_EMBEDDING_MODEL"] = "openai:words"
    api.replies = [encoders.embeddings]
    files.make_folder(home.root)
    return Store(home, api)
