"""Choosing the transport for an address (HTTP, ssh, git or a folder), and connecting through it."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.base import files
from lore.base.remote_address import Address
from lore.base.settings import Settings
from lore.base.text import digest
from lore.errors import InvalidValue
from lore.wire.calls import Remote

if TYPE_CHECKING:
    from lore.sync.transports.ssh import Host

# With nobody to answer, ssh and git have to fail rather than ask.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_ASKPASS": "",
}


class Dialer(NamedTuple):
    """What connects to remotes, under one caller's settings and variables."""

    root: Path
    env: Mapping[str, str]
    settings: Settings
    attended: bool  # a person can answer a prompt

    @contextmanager
    def connect(self, address: Address, token: str = "", *, has_synced: bool = False) -> Iterator[Remote]:
        """Yield the remote at an address. `has_synced` says that it has answered before."""
        timeout = self.settings["sync_timeout"]
        if address.kind == "http":
            from lore.sync.transports.http import Http

            self.require_safe(address)
            with closing(Http(address, token, timeout)) as http:
                yield http
        elif address.kind == "ssh":
            with closing(self.host(address).session()) as session:
                yield session
        elif address.kind == "git":
            from lore.sync.transports.git import Git

            url = self.settings.expanded(address.url[len("git+") :])
            yield Git(url, self.git_copy(address), self._environment(), timeout)
        else:
            from lore.sync.transports.folder import Folder

            folder = Folder(Path(self.settings.expanded(address.url)), known=has_synced)
            with folder.naming_placeholders():
                yield folder

    def git_copy(self, address: Address) -> Path:
        """Return where the local copy of a git remote is kept."""
        return self.root / files.GIT_COPIES / digest(address.url)

    def host(self, address: Address) -> "Host":
        from lore.sync.transports.ssh import Host

        program = shlex.split(self.settings["sync_ssh"])
        return Host(address.url, program, self._environment(), self.settings["sync_timeout"], attended=self.attended)

    def require_safe(self, address: Address) -> None:
        """Raise for plain HTTP to another machine, unless the settings allow it."""
        if address.url.startswith("http:") and not address.is_loopback and not self.settings["sync_allow_http"]:
            raise InvalidValue(
                f"{address} is plain HTTP, which would show the token to the network.",
                hint="Use https:// or ssh://. On a network that you trust, run `lore config set sync_allow_http 1`.",
            )

    def _environment(self) -> dict[str, str]:
        # ssh can be set to pass variables on, and ours hold the key.
        env = {name: value for name, value in self.env.items() if not name.startswith("LORE_")}
        if not self.attended:
            env |= _NO_PROMPTS
        return env
