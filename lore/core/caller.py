"""Who is calling, from which folder, and under which variables and settings. Nothing here opens the store."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from lore.base import files, project_id
from lore.base.settings import Settings
from lore.core.gate import Actor

EnvironmentGuard = Callable[["Caller"], Mapping[str, str]]


def wall_clock() -> int:
    """Return the time in milliseconds since 1970."""
    return time.time_ns() // 1_000_000


class Caller:
    """A caller's environment. Each part is worked out when it is first needed."""

    def __init__(
        self,
        env: Mapping[str, str],
        cwd: Path,
        actor: Actor,
        *,
        clock: Callable[[], int],
        guard: EnvironmentGuard,
    ) -> None:
        """Keep what the caller gave. `guard` picks the inherited variables that count."""
        self.inherited_env = env
        self.cwd = cwd
        self.actor = actor
        self.clock = clock
        self.root = Path(files.store_root(env))
        self._guard = guard

    @cached_property
    def env(self) -> Mapping[str, str]:
        """The variables that count for this caller, and that the programs which it runs are given."""
        return self._guard(self)

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.root, self.env)

    def reload_settings(self) -> None:
        vars(self).pop("env", None)  # what a variable tightens depends on what is saved
        self.settings = Settings(self.root, self.env)

    @cached_property
    def checkout(self) -> project_id.Checkout:
        return project_id.locate(self.cwd, self.env)
