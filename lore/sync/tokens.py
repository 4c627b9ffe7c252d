"""The token for each hub. One is only ever sent to the address that it was given for."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from lore import config, files
from lore.errors import Damaged, InvalidValue
from lore.model.address import Address

VARIABLE = config.variable(config.SYNC_TOKEN)


class Tokens:
    def __init__(self, root: Path, env: Mapping[str, str], remotes: Sequence[Address]) -> None:
        self._path = root / "keys" / "tokens.json"
        self._env = env
        # The variable, like the setting of that name, stands for this one's token.
        self.first_hub = next((each for each in remotes if each.kind == "http"), None)

    def overridden(self, address: Address | None) -> bool:
        return VARIABLE in self._env and address == self.first_hub

    def get(self, address: Address | None) -> str:
        if self.overridden(address):
            return checked(self._env[VARIABLE]) if self._env[VARIABLE].strip() else ""
        return self._saved().get(address.url, "") if address else ""

    def is_hub(self, address: Address) -> bool:
        """A peer has the same kind of address, but needs no token."""
        return address.kind == "http" and bool(self.get(address))

    def save(self, address: Address, token: str) -> None:
        """Empty text forgets it."""
        before = self._saved()
        after = {url: each for url, each in (before | {address.url: token}).items() if each}
        if after != before:
            files.write(self._path, [json.dumps(after, indent=1).encode(), b"\n"])

    def _saved(self) -> dict[str, str]:
        try:
            return {url: checked(token) for url, token in json.loads(files.read_text(self._path) or "{}").items()}
        except (ValueError, AttributeError, RecursionError, InvalidValue):
            raise Damaged(f"{self._path} is damaged.", hint="Delete it, and run `lore sync login` again.") from None


def checked(token: str) -> str:
    if not re.fullmatch(r"[!-~]{1,256}", token.strip()):
        raise InvalidValue("That is not a token.", hint="Give the one line that `lore-hub token create` printed.")
    return token.strip()
