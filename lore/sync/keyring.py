"""Where this store's sync key comes from, and the keys that it had before."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lore.base import files, settings
from lore.core.caller import Caller
from lore.errors import InvalidValue, NoKey
from lore.wire.keys import SyncKey

KEY_VARIABLE = settings.variable_name(settings.SYNC_KEY)
_derive_key = lru_cache(maxsize=32)(SyncKey)  # stretching a passphrase is slow by design


class Keyring:
    """The current sync key and the retired ones. The files are read at each call."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._key_path = root / "keys" / "sync.key"
        self._retired_path = root / "keys" / "retired.keys"
        self._env = env

    @classmethod
    def of(cls, caller: Caller) -> "Keyring":
        return cls(caller.root, caller.env)

    @property
    def is_overridden(self) -> bool:
        """Whether the variable takes the place of the saved key."""
        return KEY_VARIABLE in self._env

    def saved_text(self) -> str:
        return (files.read_text(self._key_path) or "").strip()

    def current_text(self) -> str:
        """Return the current key as it was typed, or empty text if sync is off."""
        if self.is_overridden:
            return self._env[KEY_VARIABLE].strip()
        return self.saved_text()

    def current(self) -> SyncKey | None:
        key_text = self.current_text()
        if not key_text:
            return None
        return _derive_key(key_text)

    def require(self) -> SyncKey:
        """Return the current key. Raise if there is none."""
        key = self.current()
        if key is None:
            raise NoKey("This machine has no sync key.")
        return key

    def find_retired(self, kid: bytes) -> SyncKey | None:
        """Return the retired key with this id, if this machine ever had it."""
        for key_text in self._read_retired().splitlines():
            if not key_text:
                continue
            with suppress(InvalidValue):  # it was retired for its typo
                key = _derive_key(key_text)
                if key.kid == kid:
                    return key
        return None

    def save(self, text: str) -> None:
        """Save a key. Empty text turns sync off. The key before is retired, never destroyed: bundles may need it."""
        previous = self.saved_text()
        if previous and previous != text:
            files.write(self._retired_path, [f"{self._read_retired()}{previous}\n".encode()])
        if text:
            files.write(self._key_path, [f"{text}\n".encode()])
        else:
            files.remove(self._key_path)

    def _read_retired(self) -> str:
        return files.read_text(self._retired_path) or ""
