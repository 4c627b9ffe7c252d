"""Which model embeds, and what it may be shown."""

import importlib.util
import sqlite3
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from lore.base import sqlite
from lore.core import gate
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store import beliefs_in_force
from lore.errors import MissingExtra, ModelFailed
from lore.history import what_models_may_see
from lore.history.indexing import update_index
from lore.history.indexing.what_is_indexed import Policy
from lore.history.semantic import vectors
from lore.history.semantic.texts import Note
from lore.llm import model_files

_DEFAULT = "ibm-granite/granite-embedding-107m-multilingual"
_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_QUERY_SECONDS = 10


class _Model(Protocol):
    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> list[list[float]]: ...


def require_extra() -> None:
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        hint = "Add the `semantic` extra, as `./task install --semantic` does, or unset embedding_model."
        raise MissingExtra(f"Search by meaning needs the package {missing[0]}.", hint=hint)


def repository(source: str) -> str:
    """On Hugging Face, if the setting names one."""
    return _DEFAULT if source == "local" else source.removeprefix("hf:") if source.startswith("hf:") else ""


class Embedder:
    """The model that the setting names. Only `fetch` downloads, and only `embed` loads or sends anything."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.source: str = ctx.settings["embedding_model"]
        self.repository = repository(self.source)
        self._role = what_models_may_see.Role(ctx, "embedding") if self.source.startswith("openai:") else None
        self.folder = None if self._role or self.repository else Path(ctx.settings.expanded(self.source))

    @property
    def is_remote(self) -> bool:
        return self._role is not None

    def locate(self, db: sqlite3.Connection) -> bool:
        """Whether it is at hand. A model that was downloaded once stays at that version."""
        if self.repository and sqlite.get_meta(db, vectors.SOURCE) == self.repository:
            known = Path(sqlite.get_meta(db, vectors.FOLDER))
            self.folder = known if model_files.is_complete(known) else None
        return self.is_remote or self.folder is not None

    def made(self, db: sqlite3.Connection) -> bool:
        """Whether the stored vectors are its own."""
        return self.locate(db) and sqlite.get_meta(db, vectors.MODEL) == self.identity

    def fetch(self) -> None:
        self.folder = model_files.fetch(self.repository)

    @cached_property
    def identity(self) -> str:
        if self.folder and self.repository:
            # The folder is named for the commit.
            return f"{self.repository} {self.folder.name}{model_files.pooling(self.folder).mark}"
        if self.folder:
            return f"{self.folder} {model_files.stamp(self.folder)}{model_files.pooling(self.folder).mark}"
        return f"{self.source} {self._ctx.settings['openai_url']}"

    def embed(self, texts: Sequence[str], usual: bytes = b"", *, as_query: bool = False) -> list[bytes]:
        try:
            from lore.history.semantic import similarity

            return similarity.pack(self._model(as_query).embed(texts, as_query=as_query), usual) if texts else []
        except ImportError as error:
            hint = "Install lore's `semantic` extra again."
            raise MissingExtra(f"A package for search by meaning does not load: {error}.", hint=hint) from None
        except ModelFailed as error:
            hint = "`lore index` tries again." if error.hint == ModelFailed.hint else error.hint
            raise ModelFailed(error.message, hint=hint) from None

    def _model(self, is_awaited: bool) -> _Model:
        if self.folder:
            from lore.llm import local_encoder

            return local_encoder.loaded(self.folder, self.identity)
        from lore.llm import http_apis

        settings, key = self._ctx.settings, what_models_may_see.api_key(self._ctx, "openai_api_key")
        timeout = min(settings["model_timeout"], _QUERY_SECONDS) if is_awaited else settings["model_timeout"]
        return http_apis.Embeddings(self.source.removeprefix("openai:"), settings["openai_url"], key, timeout)

    @property
    def rules(self) -> str:
        """It changes when what the model may see does."""
        names = ["index_exclude", "disable_beliefs", *(["review_exclude", "review_agents"] if self._role else [])]
        return ascii([self._ctx.settings[name] for name in names])

    @cached_property
    def policy(self) -> Policy:
        return update_index.policy(self._ctx)

    def may_see_thread(self, thread: Thread) -> bool:
        return not (self._role.withholds(thread) if self._role else self.policy.excludes(thread))

    def may_see_note(self, note: Note) -> bool:
        if note.is_belief and self._ctx.settings["disable_beliefs"]:
            return False
        if not (role := self._role):
            return True
        if not note.is_belief:
            return role.may_see(role.models[0], note.scope, ())
        return (belief := beliefs_in_force.get(self._ctx.store.db(), note.key)) is not None and role.may_see_belief(
            role.models[0], belief
        )

    def may_see_query(self) -> bool:
        """A query is something said in this folder, and perhaps in an agent's conversation."""
        if not (role := self._role):
            return True
        if gate.missing_project(self._ctx.actor) and self._has_exclusions():
            return False  # it may have been said in one of those projects
        actor, project, cwd = self._ctx.actor, self._ctx.scopes.place.project, str(self._ctx.cwd)
        # Not every client tells its agent's shell which conversation it is in.
        said_in = [(actor.engine, actor.session)] if actor.session or actor.role == "agent" else []
        is_private = role.is_private(Thread("", "", "", project, cwd, cwd))
        return not is_private and role.may_see(role.models[0], f"project:{project}", said_in)

    def _has_exclusions(self) -> bool:
        return bool(self._ctx.settings["review_exclude"] or self._ctx.settings["index_exclude"])
