"""The token for each hub. A token is only ever sent to the address that it was given for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lore.base import credentials, settings
from lore.base.remote_address import Address

TOKEN_VARIABLE = settings.variable_name(settings.SYNC_TOKEN)


class HubTokens:
    """The saved tokens, and the one that the environment may give."""

    def __init__(self, root: Path, env: Mapping[str, str], remotes: Sequence[Address]) -> None:
        self._saved = credentials.Credentials(root / "keys" / "tokens.json", renew_command="lore sync login")
        self._env = env
        # The variable, like the setting of that name, stands for this hub's token.
        self.first_hub = next((address for address in remotes if address.kind == "http"), None)

    def is_overridden(self, address: Address | None) -> bool:
        """Return whether the variable takes the place of this hub's saved token."""
        return TOKEN_VARIABLE in self._env and address == self.first_hub

    def get(self, address: Address | None) -> str:
        """Return a hub's token, or empty text if there is none."""
        if self.is_overridden(address):
            token = self._env[TOKEN_VARIABLE]
            return validate_token(token) if token.strip() else ""
        if address is None:
            return ""
        return self._saved.get(address.url)

    def is_hub(self, address: Address) -> bool:
        """Return whether this is a hub with a token. A peer has the same kind of address, but needs no token."""
        return address.kind == "http" and bool(self.get(address))

    def save(self, address: Address, token: str) -> None:
        """Save a hub's token. Empty text forgets it."""
        self._saved.save(address.url, token)


def validate_token(token: str) -> str:
    """Return a token as it is to be saved. Raise if it cannot be one."""
    return credentials.validate_token(token, "Give the one line that `lore-hub token create` printed.")
