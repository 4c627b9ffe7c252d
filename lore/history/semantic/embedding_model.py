"""The embedding model: which one the setting names, and what it may be shown."""

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from lore.base import sqlite
from lore.core import gate
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.scope import Scope
from lore.core.store import beliefs_in_force
from lore.errors import MissingExtra, ModelFailed
from lore.history import what_models_may_see
from lore.history.db.texts_to_embed import NoteToEmbed
from lore.history.indexing import what_is_indexed
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.history.semantic import vector_store
from lore.llm import model_files

_DEFAULT_REPOSITORY = "ibm-granite/granite-embedding-107m-multilingual"
_EXTRA_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_QUERY_TIMEOUT = 10  # seconds


class _Model(Protocol):
    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> list[list[float]]: ...


def require_extra() -> None:
    """Raise MissingExtra unless the packages of the extra `semantic` are installed."""
    model_files.require_packages(_EXTRA_PACKAGES, feature="Search by meaning", setting="embedding_model")


def huggingface_repository(setting: str) -> str:
    """Return the repository on Hugging Face that a value of embedding_model names, if it names one."""
    return model_files.repository_named(setting, default=_DEFAULT_REPOSITORY)


class Embedder:
    """The model that the setting names. Only `download` downloads, and only `embed` loads or sends anything."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.source: str = ctx.settings["embedding_model"]
        self.repository = huggingface_repository(self.source)
        self._role: what_models_may_see.ModelRole | None = None  # only a remote model has one
        self.folder: Path | None = None
        if self.source.startswith("openai:"):
            self._role = what_models_may_see.ModelRole(ctx, "embedding")
        elif not self.repository:
            self.folder = Path(ctx.settings.expand_home(self.source))

    @property
    def is_remote(self) -> bool:
        return self._role is not None

    def find_model(self, db: sqlite3.Connection) -> bool:
        """Return whether the model is at hand, and note its folder. Once downloaded, it stays at that version."""
        if self.repository and sqlite.get_meta(db, vector_store.REPOSITORY) == self.repository:
            known = Path(sqlite.get_meta(db, vector_store.FOLDER))
            self.folder = known if model_files.is_complete(known) else None
        return self.is_remote or self.folder is not None

    def made_stored_vectors(self, db: sqlite3.Connection) -> bool:
        """Return whether the stored vectors are this model's."""
        return self.find_model(db) and sqlite.get_meta(db, vector_store.MODEL) == self.identity

    def download(self) -> None:
        """Download the model from Hugging Face, and note its folder."""
        self.folder = model_files.download(self.repository, as_weights=self.repository == _DEFAULT_REPOSITORY)

    @cached_property
    def identity(self) -> str:
        """What tells this model from any other, and from another version of itself."""
        if self.folder is None:
            return f"{self.source} {self._ctx.settings['openai_url']}"
        if self.repository:
            version = f"{self.repository} {self.folder.name}"  # the folder is named for the commit
        else:
            version = f"{self.folder} {model_files.change_stamp(self.folder)}"
        return version + model_files.read_pooling(self.folder).identity_suffix

    def embed(self, texts: Sequence[str], baseline: bytes = b"", *, as_query: bool = False) -> list[bytes]:
        """Return a packed vector for each text. They have to fit the model's earlier vectors, if those are given."""
        try:
            from lore.history.semantic import similarity

            if not texts:
                return []
            numbers = self._model(for_query=as_query).embed(texts, as_query=as_query)
            return similarity.pack(numbers, baseline)
        except ImportError as error:
            hint = "Install lore's `semantic` extra again."
            raise MissingExtra(f"A package for search by meaning does not load: {error}.", hint=hint) from None
        except ModelFailed as error:
            hint = "`lore index` tries again." if error.hint == ModelFailed.hint else error.hint
            raise ModelFailed(error.message, hint=hint) from None

    def _model(self, *, for_query: bool) -> _Model:
        if self.folder:
            from lore.llm import local_encoder

            return local_encoder.load_cached(self.folder, self.identity)
        from lore.llm import http_apis

        settings = self._ctx.settings
        key = what_models_may_see.api_key(self._ctx, "openai_api_key")
        timeout = settings["model_timeout"]
        if for_query:  # someone is waiting
            timeout = min(timeout, _QUERY_TIMEOUT)
        name = self.source.removeprefix("openai:")
        return http_apis.EmbeddingsApi(name, settings["openai_url"], key, timeout)

    @property
    def visibility_key(self) -> str:
        """A value that changes whenever what the model may see does."""
        names = ["index_exclude", "disable_beliefs"]
        if self.is_remote:
            names += ["review_exclude", "review_agents"]
        return ascii([self._ctx.settings[name] for name in names])

    @cached_property
    def policy(self) -> IndexPolicy:
        return what_is_indexed.current_policy(self._ctx)

    def may_see_thread(self, thread: Thread) -> bool:
        if self._role:
            return not self._role.reason_to_withhold(thread)
        return not self.policy.excludes(thread)

    def may_see_note(self, note: NoteToEmbed) -> bool:
        if note.is_belief and self._ctx.settings["disable_beliefs"]:
            return False
        role = self._role
        if role is None:
            return True
        if not note.is_belief:
            return role.may_see(role.models[0], note.scope, ())
        belief = beliefs_in_force.get(self._ctx.store.db(), note.key)
        return belief is not None and role.may_see_belief(role.models[0], belief)

    def may_see_query(self) -> bool:
        """Return whether a query may be sent. It counts as said in this folder, and in an agent's conversation."""
        role = self._role
        if role is None:
            return True
        if gate.missing_project(self._ctx.actor) and self._has_exclusions():
            return False  # it may have been said in one of those projects
        project = self._ctx.scopes.location.project
        cwd = str(self._ctx.cwd)
        if role.is_private(Thread("", "", "", project, folder=cwd, cwd=cwd)):
            return False
        actor = self._ctx.actor
        said_in = []
        # Not every client tells its agent's shell which conversation it is in.
        if actor.session or actor.role == "agent":
            said_in.append((actor.engine, actor.session))
        return role.may_see(role.models[0], Scope.of_project(project), said_in)

    def _has_exclusions(self) -> bool:
        return bool(self._ctx.settings["review_exclude"] or self._ctx.settings["index_exclude"])
