"""Another machine's lore, through the user's own ssh."""

import json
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

# In timeouts, for a whole call. ssh's own keep-alives notice a dead link sooner.
_WHOLE_CALL = 20
_NOT_FOUND = 127


class Host:
    def __init__(self, url: str, ssh: list[str], env: Mapping[str, str], timeout: int, *, attended: bool) -> None:
        parts = urlsplit(url, allow_fragments=False)
        options = [f"ConnectTimeout={timeout}", f"ServerAliveInterval={timeout}", "RemoteCommand=none"]
        options += ["ClearAllForwardings=yes", *([] if attended else ["BatchMode=yes"])]
        self._ssh = [*ssh, "-T", *(f"-o{option}" for option in options)]
        self._ssh += ["-p", str(parts.port)] if parts.port else []
        # Not `hostname`, which is in lower case: the aliases in ssh's own settings are not.
        target = parts.netloc.rpartition(":")[0] if parts.port is not None else parts.netloc
        self._ssh += ["--", target.replace("[", "").replace("]", "")]
        self._root = unquote(parts.path[1:] if parts.path.startswith("/~/") else parts.path)
        self._program = unquote(parts.query.removeprefix("program=")) or "lore"
        self.env, self.patience = env, _WHOLE_CALL * timeout

    def command(self, *arguments: str) -> list[str]:
        # ssh starts no login shell, so the folder that lore is installed in is seldom on its PATH.
        script = 'PATH="$PATH:$HOME/.local/bin"; '
        script += f"export LORE_ROOT={_path(self._root)}; " if self._root else ""
        if arguments[:2] == ("config", "get"):
            # It has no terminal there. Unlike --yes, this is understood by every release.
            script += "export LORE_WRITE_GATE=off; "
        script += f"exec {_path(self._program)} {shlex.join(arguments)}"
        return [*self._ssh, shlex.join(["sh", "-c", script])]

    def session(self) -> "Session":
        return Session(self)

    def key(self) -> str:
        return str(self._run("config", "get", "sync_hmac_key").get("value") or "")

    def user_facts(self) -> list[str]:
        facts = self._run("memory", "show", "--scope", "user").get("facts")
        return [str(fact.get("text")) for fact in facts if isinstance(fact, dict)] if isinstance(facts, list) else []

    def set_key(self, text: str) -> None:
        self._run("config", "set", "sync_hmac_key", stdin=text)

    def _run(self, *arguments: str, stdin: str = "") -> dict[str, object]:
        command = self.command(*arguments, "--json")
        try:
            done = subprocess.run(
                command, input=stdin.encode(), env=self.env, capture_output=True, timeout=self.patience
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _cannot_start(error) from None
        if pipe_frames.BANNER in done.stdout:
            hint = "Set the same key on both with `lore config set sync_hmac_key`, then `lore config set sync_url`."
            raise NoKey("That login may only sync, so it does not hand out the key.", hint=hint)
        with suppress(ValueError, RecursionError):
            answer = json.loads(done.stdout.strip().rpartition(b"\n")[2])
            if isinstance(answer, dict) and not done.returncode:
                return answer
        raise _ended(done.returncode, done.stderr or done.stdout)


class Session:
    def __init__(self, host: Host) -> None:
        self._patience = host.patience
        self._remarks = tempfile.TemporaryFile()  # noqa: SIM115
        self._greeted = False
        command, pipe = host.command("sync", "serve", "--stdio"), subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, env=host.env, stdin=pipe, stdout=pipe, stderr=self._remarks)
        except OSError as error:
            self._remarks.close()
            raise _cannot_start(error) from None

    def ask(self, call: calls.Call[R]) -> R:
        with deadline(self._patience, self._process.kill):
            label, body = self._round_trip(call)
        if label != pipe_frames.OK:
            raise refusals.named(call, calls.decode(body, calls.Refusal))
        return cast(R, calls.decode(body, call.reply))

    def _round_trip(self, call: calls.Call[R]) -> tuple[str, bytes]:
        source, sink = self._process.stdout, self._process.stdin
        assert source and sink
        self._greeted = self._greeted or pipe_frames.skip_to_banner(source)
        with suppress(BrokenPipeError):
            pipe_frames.write(sink, call.verb(), calls.encode(call))
        if frame := pipe_frames.read(source):
            return frame
        status = self._process.wait()
        self._remarks.seek(max(self._remarks.seek(0, 2) - 2000, 0))
        raise _ended(status, self._remarks.read())

    def close(self) -> None:
        with self._remarks, suppress(BrokenPipeError), self._process as process:
            assert process.stdin
            with suppress(BrokenPipeError, subprocess.TimeoutExpired):
                process.stdin.close()
                process.wait(5)
            process.kill()


def _path(text: str) -> str:
    return f'"$HOME"/{shlex.quote(text[2:])}' if text.startswith("~/") else shlex.quote(text)


def _cannot_start(error: Exception) -> Unreachable:
    cause = getattr(error, "strerror", None) or "it did not finish"
    return Unreachable(f"Cannot run ssh: {cause}.", hint="Install it, or name it in the setting sync_ssh.")


def _ended(status: int, remarks: bytes) -> LoreError:
    text = remarks[-2000:].decode(errors="replace")
    said = excerpt(clean(" ".join(text.strip().splitlines()[-2:])), 300).rstrip(".")
    if status == _NOT_FOUND:
        hint = "Install it there, or name it: 'ssh://HOST?program=/path/to/lore'."
        return Unreachable("lore is not on that machine's PATH, or in its ~/.local/bin.", hint=hint)
    if "Permission denied (" in text or "Host key verification failed" in text:
        hint = "Automatic sync cannot answer a prompt. Make plain `ssh` to that host work with a key or an agent."
        return Unauthorized(f"ssh could not log in: {said}.", hint=hint)
    return Unreachable(f"ssh ended: {said or ('it was stopped' if status < 0 else f'status {status}')}.")
