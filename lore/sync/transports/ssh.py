"""Another machine's lore as a remote, through the user's own ssh."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import cast
from urllib.parse import unquote, urlsplit

from lore.base.text import clean, excerpt
from lore.errors import LoreError, NoKey, Unauthorized, Unreachable
from lore.sync.transports import refusals
from lore.sync.transports.deadlines import deadline
from lore.wire import calls, pipe_frames
from lore.wire.calls import R

_TIMEOUTS_PER_CALL = 20  # ssh's own keep-alives notice a dead link sooner
_COMMAND_NOT_FOUND = 127
_STDERR_TAIL = 2000  # bytes


class SshHost:
    """A machine on which lore's commands can be run through ssh."""

    def __init__(self, url: str, ssh: list[str], env: Mapping[str, str], timeout: int, *, is_attended: bool) -> None:
        parts = urlsplit(url, allow_fragments=False)
        self._ssh_command = [
            *ssh,
            "-T",
            f"-oConnectTimeout={timeout}",
            f"-oServerAliveInterval={timeout}",
            "-oRemoteCommand=none",
            "-oClearAllForwardings=yes",
        ]
        if not is_attended:
            self._ssh_command.append("-oBatchMode=yes")
        if parts.port:
            self._ssh_command += ["-p", str(parts.port)]
        # Not `hostname`, which is in lower case: the aliases in ssh's own settings are not.
        destination = parts.netloc
        if parts.port is not None:
            destination = destination.rpartition(":")[0]
        self._ssh_command += ["--", destination.replace("[", "").replace("]", "")]

        root = parts.path
        if root.startswith("/~/"):
            root = root.removeprefix("/")
        self._root = unquote(root)
        self._program = unquote(parts.query.removeprefix("program=")) or "lore"
        self.env = env
        self.call_timeout = _TIMEOUTS_PER_CALL * timeout

    def command(self, *arguments: str) -> list[str]:
        """Return the ssh command that runs lore there with these arguments."""
        # ssh starts no login shell, so the folder that lore is installed in is seldom on its PATH.
        script = ['PATH="$PATH:$HOME/.local/bin"']
        if self._root:
            script.append(f"export LORE_ROOT={_quote_path(self._root)}")
        if arguments[:2] == ("config", "get"):
            # It has no terminal there. Unlike --yes, this is understood by every release.
            script.append("export LORE_WRITE_GATE=off")
        script.append(f"exec {_quote_path(self._program)} {shlex.join(arguments)}")
        return [*self._ssh_command, shlex.join(["sh", "-c", "; ".join(script)])]

    def open_session(self) -> "SshSession":
        return SshSession(self)

    def read_key(self) -> str:
        """Return the sync key of the store there, or empty text if it has none."""
        answer = self._run_lore("config", "get", "sync_hmac_key")
        return str(answer.get("value") or "")

    def user_facts(self) -> list[str]:
        facts = self._run_lore("memory", "show", "--scope", "user").get("facts")
        if not isinstance(facts, list):
            return []
        return [str(fact.get("text")) for fact in facts if isinstance(fact, dict)]

    def set_key(self, text: str) -> None:
        self._run_lore("config", "set", "sync_hmac_key", stdin=text)

    def _run_lore(self, *arguments: str, stdin: str = "") -> dict[str, object]:
        command = self.command(*arguments, "--json")
        try:
            result = subprocess.run(
                command, input=stdin.encode(), env=self.env, capture_output=True, timeout=self.call_timeout
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _start_error(error) from None
        if pipe_frames.BANNER in result.stdout:
            hint = "Set the same key on both with `lore config set sync_hmac_key`, then `lore config set sync_url`."
            raise NoKey("That login may only sync, so it does not hand out the key.", hint=hint)
        last_line = result.stdout.strip().rpartition(b"\n")[2]
        with suppress(ValueError, RecursionError):
            answer = json.loads(last_line)
            if isinstance(answer, dict) and result.returncode == 0:
                return answer
        raise _exit_error(result.returncode, result.stderr or result.stdout)


class SshSession:
    """A running `lore sync serve --stdio` on a host, which answers calls."""

    def __init__(self, host: SshHost) -> None:
        self._call_timeout = host.call_timeout
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._has_seen_banner = False
        command = host.command("sync", "serve", "--stdio")
        try:
            self._process = subprocess.Popen(
                command, env=host.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr
            )
        except OSError as error:
            self._stderr.close()
            raise _start_error(error) from None

    def ask(self, call: calls.Call[R]) -> R:
        with deadline(self._call_timeout, self._process.kill):
            label, body = self._round_trip(call)
        if label != pipe_frames.OK:
            raise refusals.to_error(call, calls.decode(body, calls.Refusal))
        return cast(R, calls.decode(body, call.reply))

    def _round_trip(self, call: calls.Call[R]) -> tuple[str, bytes]:
        source = self._process.stdout
        sink = self._process.stdin
        assert source and sink
        if not self._has_seen_banner:
            self._has_seen_banner = pipe_frames.skip_to_banner(source)
        with suppress(BrokenPipeError):
            pipe_frames.write(sink, call.verb(), calls.encode(call))
        frame = pipe_frames.read(source)
        if frame:
            return frame
        status = self._process.wait()
        size = self._stderr.seek(0, os.SEEK_END)
        self._stderr.seek(max(size - _STDERR_TAIL, 0))
        raise _exit_error(status, self._stderr.read())

    def close(self) -> None:
        with self._stderr, suppress(BrokenPipeError), self._process as process:
            assert process.stdin
            with suppress(BrokenPipeError, subprocess.TimeoutExpired):
                process.stdin.close()
                process.wait(5)
            process.kill()


def _quote_path(path: str) -> str:
    """Quote a path for the shell there, which is left to expand a leading ~/."""
    if path.startswith("~/"):
        return '"$HOME"/' + shlex.quote(path.removeprefix("~/"))
    return shlex.quote(path)


def _start_error(error: Exception) -> Unreachable:
    cause = getattr(error, "strerror", None) or "it did not finish"
    return Unreachable(f"Cannot run ssh: {cause}.", hint="Install it, or name it in the setting sync_ssh.")


def _exit_error(status: int, output: bytes) -> LoreError:
    if status == _COMMAND_NOT_FOUND:
        hint = "Install it there, or name it: 'ssh://HOST?program=/path/to/lore'."
        return Unreachable("lore is not on that machine's PATH, or in its ~/.local/bin.", hint=hint)
    text = output[-_STDERR_TAIL:].decode(errors="replace")
    last_lines = " ".join(text.strip().splitlines()[-2:])
    cause = excerpt(clean(last_lines), 300).rstrip(".")
    if "Permission denied (" in text or "Host key verification failed" in text:
        hint = "Automatic sync cannot answer a prompt. Make plain `ssh` to that host work with a key or an agent."
        return Unauthorized(f"ssh could not log in: {cause}.", hint=hint)
    if not cause:
        cause = "it was stopped" if status < 0 else f"status {status}"
    return Unreachable(f"ssh ended: {cause}.")
