"""The token for each hub. One is only ever sent to the address that it was given for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lore.base import credentials, settings
from lore.base.remote_address import Address

VARIABLE = settings.variable(settings.SYNC_TOKEN)


class Tokens:
    def __init__(self, root: Path, env: Mapping[str, str], remotes: Sequence[Address]) -> None:
        self._saved = credentials.Credentials(root / "keys" / "tokens.json", renewal="lore sync login")
        self._env = env
        # The variable, like the setting of that name, stands for this one's token.
        self.first_hub = next((each for each in remotes if each.kind == "http"), None)

    def overridden(self, address: Address | None) -> bool:
        return VARIABLE in self._env and address == self.first_hub

    def get(self, address: Address | None) -> str:
        if self.overridden(address):
            return checked(self._env[VARIABLE]) if self._env[VARIABLE].strip() else ""
        return self._saved.get(address.url) if address else ""

    def is_hub(self, address: Address) -> bool:
        """A peer has the same kind of address, but needs no token."""
        return address.kind == "http" and bool(self.get(address))

    def save(self, address: Address, token: str) -> None:
        """Empty text forgets it."""
        self._saved.save(address.url, token)


def checked(token: str) -> str:
    return credentials.checked(token, "Give the one line that `lore-hub token create` printed.")
