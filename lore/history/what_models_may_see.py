"""Which models a role has, what they may be shown, and what is left of the day's budget."""

import time
from collections.abc import Callable, Collection
from functools import cached_property

from lore.base import credentials, model_names, settings, sqlite
from lore.base.model_names import Model
from lore.base.text import counted
from lore.core.context import Context
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.conversations import Thread
from lore.core.store import beliefs_query, checkouts, learning_progress
from lore.errors import BudgetSpent
from lore.history.db import entries, index_database, threads
from lore.history.indexing import update_index
from lore.history.indexing.what_is_indexed import Policy
from lore.llm.fallback import Roster
from lore.llm.questions import Provider

_KEY_HINT = "Give the key alone, on one line."


class Budget:
    """Every request counts, also one that fails, so that a failing model cannot run up a bill."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.limit: int = ctx.settings["model_calls_per_day"]

    @property
    def used(self) -> int:
        return learning_progress.calls(self._ctx.store.db(), self._today)

    @property
    def is_half_spent(self) -> bool:
        return self.used >= self.limit - self.limit // 2

    def spend(self) -> None:
        with sqlite.transaction(db := self._ctx.store.journal().db):
            if self.used >= self.limit:
                raise BudgetSpent(f"Today's budget of {counted(self.limit, 'model call')} is spent.")
            learning_progress.count_call(db, self._today, 1)

    def refund(self) -> None:
        learning_progress.count_call(self._ctx.store.journal().db, self._today, -1)

    @property
    def _today(self) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(self._ctx.clock() // 1000))


class Role:
    """deriver, dreamer or ask. The last two have the deriver's models unless they are given their own."""

    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx = ctx
        self.models = model_names.parse(ctx.settings[f"{name}_model"] or ctx.settings["deriver_model"])
        self._providers: dict[Model, Provider] = {}
        self._private: dict[Thread, bool] = {}

    def reading(self, engines: Collection[str]) -> list[Model]:
        """Those that may be shown what came from these agents. Unless told, a login sees only its own agent's."""
        if allowed := self._ctx.settings["review_agents"]:
            return list(self.models) if set(engines) <= set(allowed) else []
        return [
            each for each in self.models if each.provider not in model_names.LOGINS or set(engines) <= {each.provider}
        ]

    def withholds(self, thread: Thread) -> str:
        """Why no model may read it, if none may."""
        if self.is_private(thread):
            return "It touches something in review_exclude."
        if not self.reading([thread.engine]):
            return f"No model may read {thread.engine} conversations; see review_agents."
        return ""

    def is_private(self, thread: Thread) -> bool:
        """Also if one of its calls names an excluded path: whatever was said afterwards may come from there."""
        if thread not in self._private:
            self._private[thread] = self._excluded.excludes(thread) or self._strays(thread)
        return self._private[thread]

    def may_see(self, model: Model, scope: str, sources: Collection[tuple[str, str]]) -> bool:
        """For what is kept in a scope, and came from these conversations."""
        is_allowed = model in self.reading({engine for engine, _ in sources if engine})
        return is_allowed and not self._is_excluded(scope, sources)

    def may_see_belief(self, model: Model, belief: Belief) -> bool:
        return self.may_see(model, belief.scope, beliefs_query.sources(self._ctx.store.db(), belief))

    def shows_to(self, chosen: list[Model]) -> Callable[[str, Collection[tuple[str, str]]], bool]:
        """Return a test like `may_see`, for words that were said in each conversation. One agent's is enough."""

        def is_shown(scope: str, sources: Collection[tuple[str, str]]) -> bool:
            engines = [{engine} - {""} for engine, _ in sources] or [set()]
            is_allowed = any(set(chosen) <= set(self.reading(engine)) for engine in engines)
            return is_allowed and not self._is_excluded(scope, sources)

        return is_shown

    def roster(self, chosen: list[Model]) -> Roster:
        for model in chosen:
            if model not in self._providers:
                self._providers[model] = _provider(self._ctx, model)
        return Roster({str(model): self._providers[model] for model in chosen}, Budget(self._ctx))

    @cached_property
    def _excluded(self) -> Policy:
        settings = self._ctx.settings
        return update_index.excluding(self._ctx, [*settings["review_exclude"], *settings["index_exclude"]])

    def _is_excluded(self, scope: str, sources: Collection[tuple[str, str]]) -> bool:
        if not self._excluded.exclusions:
            return False
        project = scope.removeprefix("project:")
        folders = [*checkouts.folders(self._ctx.store.db(), project), project.removeprefix("path:")]
        if any(self._excluded.excludes(Thread("", "", "", project, each, each)) for each in folders):
            return True
        return any(self._may_be_private(source) for source in sources)

    def _may_be_private(self, conversation: tuple[str, str]) -> bool:
        """Of a conversation that the index does not have, nobody can tell which folders it touched."""
        if family := self._threads(conversation):
            return any(map(self.is_private, family))
        return bool(conversation[1]) and self._excludes_folders

    @property
    def _excludes_folders(self) -> bool:
        return any(map(update_index.is_path, self._ctx.settings["review_exclude"]))

    def _threads(self, conversation: tuple[str, str]) -> list[Thread]:
        with index_database.reading(self._ctx.root) as index:
            return threads.of_conversation(index, conversation)

    def _strays(self, thread: Thread) -> bool:
        if not self._excludes_folders:
            return False
        family = self._threads(thread.conversation)
        with index_database.reading(self._ctx.root) as index:
            said = ((one, each) for one in family for each in entries.of_thread(index, one.id))
            return any(self._excluded.bars(each, one.folder if each.file else one.cwd) for one, each in said)


def _provider(ctx: Context, model: Model) -> Provider:
    if model.provider in model_names.LOGINS:
        from lore.llm import agent_clis

        return agent_clis.BY_NAME[model.provider](model.name, ctx.env, ctx.settings["model_timeout"])
    from lore.llm import http_apis

    api = http_apis.Anthropic if model.provider == "anthropic" else http_apis.OpenAI
    url, key = ctx.settings[f"{api.name}_url"], api_key(ctx, f"{api.name}_api_key")
    return api(model.name, url, key, ctx.settings["model_timeout"])


def api_key(ctx: Context, name: str) -> str:
    if (given := ctx.env.get(settings.variable(name))) is not None:
        return given.strip() and credentials.checked(given, _KEY_HINT)
    return _keys(ctx, name).get(ctx.settings[settings.API_KEYS[name]])


def save_api_key(ctx: Context, name: str, key: str | None) -> str:
    """Returns the address that it belongs to."""
    url: str = ctx.settings[settings.API_KEYS[name]]
    _keys(ctx, name).save(url, "" if key is None else credentials.checked(key, _KEY_HINT))
    return url


def _keys(ctx: Context, name: str) -> credentials.Credentials:
    return credentials.Credentials(ctx.root / "keys" / "models.json", renewal=f"lore config set {name}")
