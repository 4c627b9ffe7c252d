"""Which models a role has, what they may be shown, and what is left of the day's budget."""

import os
import time
from collections.abc import Callable, Collection
from functools import cached_property

from lore.base import credentials, model_names, settings, sqlite
from lore.base.model_names import ModelName
from lore.base.text import pluralize
from lore.core.context import Context
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.conversations import Thread, is_under
from lore.core.scope import Scope
from lore.core.store import beliefs_query, checkouts, learning_progress
from lore.errors import BudgetSpent
from lore.history.db import entries, index_database, threads
from lore.history.indexing import what_is_indexed
from lore.history.indexing.what_is_indexed import IndexPolicy
from lore.llm.model_chain import ModelChain
from lore.llm.questions import Provider

Sources = Collection[tuple[str, str]]  # the conversations that something came from, each as engine and session

_KEY_HINT = "Give the key alone, on one line."


class DailyCallBudget:
    """Today's budget of model calls. A request that fails counts too, so that a failing model cannot run up a bill."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.limit: int = ctx.settings["model_calls_per_day"]

    @property
    def used(self) -> int:
        return learning_progress.model_calls_on(self._ctx.store.db(), self._today)

    @property
    def is_half_spent(self) -> bool:
        return self.used >= self.limit - self.limit // 2

    def spend(self) -> None:
        """Count one call, or raise BudgetSpent."""
        db = self._ctx.store.journal().db
        with sqlite.transaction(db):
            if self.used >= self.limit:
                raise BudgetSpent(f"Today's budget of {pluralize(self.limit, 'model call')} is spent.")
            learning_progress.count_model_call(db, self._today, 1)

    def refund(self) -> None:
        learning_progress.count_model_call(self._ctx.store.journal().db, self._today, -1)

    @property
    def _today(self) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(self._ctx.clock() // 1000))


class ModelRole:
    """The models for one job, and what they may be shown.

    The job is deriver, dreamer, ask or embedding. One that is given no models of its own has the deriver's.
    """

    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx = ctx
        self.models = model_names.parse(ctx.settings[f"{name}_model"] or ctx.settings["deriver_model"])
        self._providers: dict[ModelName, Provider] = {}
        self._is_private_cache: dict[Thread, bool] = {}

    def models_allowed_for(self, engines: Collection[str]) -> list[ModelName]:
        """Return the models that may be shown what came from these agents.

        Unless review_agents says otherwise, an agent's login sees only that agent's conversations.
        """
        allowed = self._ctx.settings["review_agents"]
        if not allowed:
            return [model for model in self.models if _may_read_by_default(model, engines)]
        if set(engines) <= set(allowed):
            return list(self.models)
        return []

    def reason_to_withhold(self, thread: Thread) -> str:
        """Return why no model may read a thread, or nothing if one may."""
        if self.is_private(thread):
            return "It touches something in review_exclude."
        if not self.models_allowed_for([thread.engine]):
            return f"No model may read {thread.engine} conversations; see review_agents."
        return ""

    def is_private(self, thread: Thread) -> bool:
        """Return whether a thread is excluded from review.

        It is also if one of its calls names an excluded path: whatever was said afterwards may come from there.
        """
        if thread not in self._is_private_cache:
            is_private = self._policy.excludes(thread) or self._touches_excluded_path(thread)
            self._is_private_cache[thread] = is_private
        return self._is_private_cache[thread]

    def is_excluded_file(self, path: str) -> bool:
        """Return whether a file, or what it links to, is in a folder that is excluded from review."""
        spellings = [path, os.path.realpath(path)]
        return any(is_under(spelling, folder) for spelling in spellings for folder in self._policy.excluded_paths)

    def may_see(self, model: ModelName, scope: str, sources: Sources) -> bool:
        """Return whether a model may see what is kept in a scope and came from these conversations."""
        is_allowed = model in self.models_allowed_for({engine for engine, _ in sources if engine})
        return is_allowed and not self._is_excluded(scope, sources)

    def may_see_belief(self, model: ModelName, belief: StoredBelief) -> bool:
        return self.may_see(model, belief.scope, beliefs_query.sources(self._ctx.store.db(), belief))

    def visibility_test(self, models: list[ModelName]) -> Callable[[str, Sources], bool]:
        """Return a test like `may_see`, for words that were said in each conversation. One agent's is enough."""

        def is_shown(scope: str, sources: Sources) -> bool:
            engines = [engine for engine, _ in sources] or [""]
            is_allowed = any(self._may_all_read(models, engine) for engine in engines)
            return is_allowed and not self._is_excluded(scope, sources)

        return is_shown

    def _may_all_read(self, models: list[ModelName], engine: str) -> bool:
        engines = {engine} - {""}  # what came from no agent has no engine
        return set(models) <= set(self.models_allowed_for(engines))

    def model_chain(self, models: list[ModelName]) -> ModelChain:
        """Return these models as a chain, in which each stands in for the one before, under today's budget."""
        for model in models:
            if model not in self._providers:
                self._providers[model] = _provider(self._ctx, model)
        providers = {str(model): self._providers[model] for model in models}
        return ModelChain(providers, DailyCallBudget(self._ctx))

    @cached_property
    def _policy(self) -> IndexPolicy:
        names = [*self._ctx.settings["review_exclude"], *self._ctx.settings["index_exclude"]]
        return what_is_indexed.policy_excluding(self._ctx, names)

    def _is_excluded(self, scope: str, sources: Sources) -> bool:
        if not self._policy.exclusions_key:
            return False
        project = Scope(scope).project or scope
        folders = [*checkouts.folders(self._ctx.store.db(), project), project.removeprefix("path:")]
        for folder in folders:
            if self._policy.excludes(Thread("", "", "", project, folder, cwd=folder)):
                return True
        return any(self._may_be_private(source) for source in sources)

    def _may_be_private(self, conversation: tuple[str, str]) -> bool:
        indexed = self._threads(conversation)
        if indexed:
            return any(map(self.is_private, indexed))
        # Of a conversation that the index does not have, nobody can tell which folders it touched.
        _, session = conversation
        return bool(session) and self._excludes_folders

    @property
    def _excludes_folders(self) -> bool:
        return any(map(what_is_indexed.is_path, self._ctx.settings["review_exclude"]))

    def _threads(self, conversation: tuple[str, str]) -> list[Thread]:
        with index_database.reading(self._ctx.root) as index:
            return threads.of_conversation(index, conversation)

    def _touches_excluded_path(self, thread: Thread) -> bool:
        """Return whether any call in a thread's conversation names a path in review_exclude."""
        if not self._excludes_folders:
            return False
        members = self._threads(thread.conversation)
        with index_database.reading(self._ctx.root) as index:
            for member in members:
                for entry in entries.of_thread(index, member.id):
                    # A file's name is stored relative to the checkout.
                    relative_to = member.folder if entry.file else member.cwd
                    if self._policy.excludes_entry(entry, relative_to):
                        return True
        return False


def _may_read_by_default(model: ModelName, engines: Collection[str]) -> bool:
    return model.provider not in model_names.AGENT_CLIS or set(engines) <= {model.provider}


def _provider(ctx: Context, model: ModelName) -> Provider:
    if model.provider in model_names.AGENT_CLIS:
        from lore.llm import agent_clis

        return agent_clis.BY_NAME[model.provider](model.name, ctx.env, ctx.settings["model_timeout"])
    from lore.llm import http_apis

    api = http_apis.AnthropicApi if model.provider == "anthropic" else http_apis.OpenAIApi
    url = ctx.settings[f"{api.name}_url"]
    key = api_key(ctx, f"{api.name}_api_key")
    return api(model.name, url, key, ctx.settings["model_timeout"])


def api_key(ctx: Context, name: str) -> str:
    """Return an API key from the environment, or else the one that is saved for the address that is set."""
    from_environment = ctx.env.get(settings.variable_name(name))
    if from_environment is None:
        url = ctx.settings[settings.API_KEYS[name]]
        return _saved_keys(ctx, name).get(url)
    if not from_environment.strip():
        return ""
    return credentials.validate_token(from_environment, _KEY_HINT)


def save_api_key(ctx: Context, name: str, key: str | None) -> str:
    """Save an API key, or delete it if `key` is None. Return the address that it belongs to."""
    url: str = ctx.settings[settings.API_KEYS[name]]
    checked_key = "" if key is None else credentials.validate_token(key, _KEY_HINT)
    _saved_keys(ctx, name).save(url, checked_key)
    return url


def _saved_keys(ctx: Context, name: str) -> credentials.Credentials:
    return credentials.Credentials(ctx.root / "keys" / "models.json", renew_command=f"lore config set {name}")
