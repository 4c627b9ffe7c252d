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
    from lore.sync.transports.ssh import SshHost

# With nobody to answer, ssh and git have to fail rather than ask.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_ASKPASS": "",
}


class Connector(NamedTuple):
    """What connects to remotes, under one caller's settings and variables."""

    root: Path
    env: Mapping[str, str]
    settings: Settings
    is_attended: bool  # a person can answer a prompt

    @contextmanager
    def connect(self, address: Address, token: str = "", *, has_synced: bool = False) -> Iterator[Remote]:
        """Yield the remote at an address. `has_synced` says that it has answered before."""
        timeout = self.settings["sync_timeout"]
        if address.kind == "http":
            from lore.sync.transports.http import HttpRemote

            self.require_safe(address)
            with closing(HttpRemote(address, token, timeout)) as http:
                yield http
        elif address.kind == "ssh":
            with closing(self.ssh_host(address).open_session()) as session:
                yield session
        elif address.kind == "git":
            from lore.sync.transports.git import GitRemote

            url = self.settings.expand_home(address.url[len("git+") :])
            yield GitRemote(url, self.git_copy_path(address), self._environment(), timeout)
        else:
            from lore.sync.transports.folder import FolderRemote

            folder = FolderRemote(Path(self.settings.expand_home(address.url)), has_synced=has_synced)
            with folder.explaining_placeholders():
                yield folder

    def git_copy_path(self, address: Address) -> Path:
        """Return where the local copy of a git remote is kept."""
        return self.root / files.GIT_COPIES / digest(address.url)

    def ssh_host(self, address: Address) -> "SshHost":
        from lore.sync.transports.ssh import SshHost

        program = shlex.split(self.settings["sync_ssh"])
        timeout = self.settings["sync_timeout"]
        return SshHost(address.url, program, self._environment(), timeout, is_attended=self.is_attended)

    def require_safe(self, address: Address) -> None:
        """Raise for plain HTTP to another machine, unless the settings allow it."""
        is_exposed = address.url.startswith("http:") and not address.is_loopback
        if is_exposed and not self.settings["sync_allow_http"]:
            raise InvalidValue(
                f"{address} is plain HTTP, which would show the token to the network.",
                hint="Use https:// or ssh://. On a network that you trust, run `lore config set sync_allow_http 1`.",
            )

    def _environment(self) -> dict[str, str]:
        # ssh can be set to pass variables on, and ours hold the key.
        env = {name: value for name, value in self.env.items() if not name.startswith("LORE_")}
        if not self.is_attended:
            env |= _NO_PROMPTS
        return env
