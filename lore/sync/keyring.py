"""Where this store's sync key comes from, and the keys that it had before."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lore.base import files, settings
from lore.core.caller import Caller
from lore.errors import InvalidValue, NoKey
from lore.wire.keys import SyncKey

VARIABLE = settings.variable(settings.SYNC_KEY)
_derive = lru_cache(maxsize=32)(SyncKey)  # stretching a passphrase is slow by design


class Keyring:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._path = root / "keys" / "sync.key"
        self._retired = root / "keys" / "retired.keys"
        self._env = env

    @classmethod
    def of(cls, caller: Caller) -> "Keyring":
        return cls(caller.root, caller.env)

    @property
    def overridden(self) -> bool:
        return VARIABLE in self._env

    def saved(self) -> str:
        return (files.read_text(self._path) or "").strip()

    def text(self) -> str:
        return self._env[VARIABLE].strip() if self.overridden else self.saved()

    def current(self) -> SyncKey | None:
        return _derive(text) if (text := self.text()) else None

    def require(self) -> SyncKey:
        if key := self.current():
            return key
        raise NoKey("This machine has no sync key.")

    def retired(self, kid: bytes) -> SyncKey | None:
        for text in filter(None, (files.read_text(self._retired) or "").splitlines()):
            with suppress(InvalidValue):  # it was retired for its typo
                if (key := _derive(text)).kid == kid:
                    return key
        return None

    def save(self, text: str) -> None:
        """Empty text turns sync off. The key before is retired, never destroyed: bundles may still need it."""
        if (before := self.saved()) and before != text:
            files.write(self._retired, [f"{files.read_text(self._retired) or ''}{before}\n".encode()])
        if text:
            files.write(self._path, [f"{text}\n".encode()])
        else:
            files.remove(self._path)
