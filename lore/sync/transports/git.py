"""A git repository as a remote: the folder layout on one branch, through the user's own git and credentials."""

import io
import re
import shutil
import subprocess
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from lore.base import backoff, files
from lore.base.text import clean, excerpt
from lore.errors import Damaged, Unreachable
from lore.wire import calls, envelope_header, envelope_store, folder_layout

BRANCH = "refs/heads/lore-sync"
_MAX_PUSH_ATTEMPTS = 8
_ALGORITHMS = {40: "sha1", 64: "sha256"}  # by the length of a commit's id
_TIMEOUTS_PER_COMMAND = 40
_GIT_OPTIONS = ("gc.autoDetach=false", "core.hooksPath=hooks", "http.lowSpeedLimit=1")
_URL_CREDENTIALS = re.compile(r"(?<=//)[^/\s]*@")
# These would point git at the repository that lore was started in.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|\w*OBJECT_DIR\w*|NAMESPACE|SHALLOW_FILE|QUARANTINE_PATH)"
)

FileChanges = dict[str, bytes | None]  # by path; None deletes


class GitRemote(envelope_store.EnvelopeStore):
    """Envelopes on a branch. Its bare, shallow copy is only a cache, with no state that the remote lacks."""

    def __init__(self, url: str, copy: Path, env: Mapping[str, str], timeout: int) -> None:
        self._url = url
        self._copy = copy
        self._ready_file = copy / "ready"  # it says that the copy is usable, and holds the id of its tip
        self._timeout = timeout
        self._last_put = "", b""  # the commit that it made, and the key that it pinned there
        self._env = {name: value for name, value in env.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}
        self._env["LC_ALL"] = "C"
        self._tip = ""
        self._refresh()

    def hello(self, call: calls.HelloCall) -> calls.Greeting:
        """Return the greeting. A commit's id fixes its files, so each tip is listed only once."""
        path = self._copy / "greeting"
        heading = f"{self._tip}\n".encode()
        with suppress(OSError, Damaged):
            kept = path.read_bytes()
            if kept.startswith(heading):
                return calls.decode(kept.removeprefix(heading), calls.Greeting)
        greeting = super().hello(call)
        with suppress(OSError):
            files.write(path, [heading, calls.encode(greeting)])
        return greeting

    def pinned_kid(self) -> bytes | None:
        if folder_layout.MARKER not in self._blob_ids:
            return None
        (marker,) = self._read_files([folder_layout.MARKER])
        return folder_layout.decode_marker(marker)

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[envelope_store.IndexEntry]:
        if lane is None:
            return iter(self._entries)
        first = bisect_left(self._entries, (lane, bytes([start])))
        return takewhile(lambda entry: entry[0] == lane, self._entries[first:])

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        paths = [folder_layout.envelope_path(lane, name) for name in names]
        envelopes = self._read_files(paths)
        removals: FileChanges = {}
        for path, name, sealed in zip(paths, names, envelopes, strict=True):
            if path in self._blob_ids and envelope_header.index_entry(sealed) != (lane, name):
                removals[path] = None
        if removals:
            # Once they are no longer listed, a machine that holds them sends them again.
            with suppress(Unreachable):  # this machine may only be allowed to fetch
                self._publish(removals, "Remove damaged envelopes")
        return iter(envelopes)

    def put(self, call: calls.PutCall) -> calls.Done:
        additions: FileChanges = {
            folder_layout.envelope_path(*envelope_header.index_entry(sealed)): sealed for sealed in call.envelopes
        }

        def check_key() -> None:
            # Listing the whole tree again for each page would make a long upload quadratic.
            if self._last_put != (self._tip, call.kid):
                self.check_key(call.kid)

        self._publish(additions | _marker_change(call.kid), "Add envelopes", check=check_key)
        self._last_put = self._tip, call.kid
        return calls.Done(len(additions))

    def delete(self, call: calls.DeleteCall) -> calls.Done:
        removals: FileChanges = {folder_layout.envelope_path(call.lane, name): None for name in call.names}
        self._publish(removals, "Remove erased envelopes")
        return calls.Done(len(call.names))

    def pin(self, call: calls.PinCall) -> calls.Done:
        self._publish(_marker_change(call.kid), "Name the key", check=lambda: self.check_key(call.kid))
        return calls.Done()

    def repin(self, call: calls.RepinCall) -> calls.Done:
        self._publish(
            _marker_change(call.kid),
            "Start with a new key",
            check=lambda: envelope_store.check_unchanged(self.index(), call),
            drop_history=True,
        )
        return calls.Done()

    def _refresh(self) -> None:
        """Bring the copy up to the remote's branch."""
        if not self._ready_file.exists():
            self._start_copy("sha1")
        refs = self._git("ls-remote", "--", self._url, BRANCH).decode("latin-1")
        branch = re.search(rf"^(\w+)\t{BRANCH}$", refs, re.MULTILINE)
        if branch is None:
            self._move_to("")
            return
        remote_tip = branch[1]
        if remote_tip != files.read_text(self._ready_file):
            try:
                self._fetch()
            except Unreachable:
                # A killed git leaves locks and half-written files behind. Or the copy has the other algorithm.
                self._start_copy(_hash_algorithm(remote_tip))
                self._fetch()
        self._move_to(files.read_text(self._ready_file) or "")

    def _start_copy(self, algorithm: str) -> None:
        self._env["GIT_DEFAULT_HASH"] = algorithm
        shutil.rmtree(self._copy, ignore_errors=True)
        files.make_folder(self._copy)
        self._git("init", "--quiet", "--bare", "--template=")
        files.write(self._ready_file, [])

    def _fetch(self) -> None:
        self._git("fetch", "--quiet", "--depth=1", "--no-tags", "--", self._url, f"+{BRANCH}:{BRANCH}")
        files.write(self._ready_file, [self._git("rev-parse", BRANCH).strip()])

    def _move_to(self, tip: str) -> None:
        self._tip = tip
        vars(self).pop("_blob_ids", None)
        vars(self).pop("_entries", None)

    @cached_property
    def _blob_ids(self) -> dict[str, bytes]:
        """The id of each file at the tip, by path."""
        blob_ids = {}
        listing = self._git("ls-tree", "-r", "-l", "-z", self._tip) if self._tip else b""
        for line in listing.split(b"\0")[:-1]:
            details, _, path = line.partition(b"\t")
            _mode, kind, blob_id, size = details.split()
            if kind == b"blob" and size.isdigit() and int(size) <= envelope_header.MAX_BYTES:
                blob_ids[path.decode("latin-1")] = blob_id
        return blob_ids

    @cached_property
    def _entries(self) -> list[envelope_store.IndexEntry]:
        entries = [folder_layout.parse_path(path) for path in self._blob_ids]
        return sorted(entry for entry in entries if entry)

    def _read_files(self, paths: list[str]) -> list[bytes]:
        """Return each file's content, which is empty for one that is not there."""
        request = b"".join(self._blob_ids[path] + b"\n" for path in paths if path in self._blob_ids)
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin=request))
        return [_next_blob(stream) if path in self._blob_ids else b"" for path in paths]

    def _publish(
        self, changes: FileChanges, message: str, *, check: Callable[[], None] | None = None, drop_history: bool = False
    ) -> None:
        """Commit and push, calling `check` before each attempt.

        Files never change, so after another machine's push the same changes simply go on top of it.
        """
        for attempt in range(1, _MAX_PUSH_ATTEMPTS + 1):
            if check:
                check()
            old_tip = self._tip
            options = ["--quiet", "--no-verify", "--no-signed"]
            if drop_history:
                commit = self._commit(changes, message, parent="")
                options.append(f"--force-with-lease={BRANCH}:{old_tip}")
            else:
                commit = self._commit(changes, message, parent=old_tip)
            try:
                self._git("push", *options, "--", self._url, f"{commit}:{BRANCH}")
            except Unreachable as error:
                if attempt == 1 and "hash algorithm" in error.message:
                    # An empty repository lists no id, so only this refusal tells which one it has.
                    self._start_copy("sha256" if _hash_algorithm(commit) == "sha1" else "sha1")
                    self._refresh()
                    continue
                time.sleep(backoff.delay(attempt, base=0.025, limit=0.4, jitter=1))
                self._refresh()
                if self._tip == old_tip or attempt == _MAX_PUSH_ATTEMPTS:
                    raise
            else:
                files.write(self._ready_file, [commit.encode()])
                self._move_to(commit)
                return

    def _commit(self, changes: FileChanges, message: str, *, parent: str) -> str:
        header = f"reset {BRANCH}\ncommit {BRANCH}\ncommitter lore <> {int(time.time())} +0000\n"
        script = [header.encode(), _data_command(message.encode())]
        if parent:
            script.append(f"from {parent}\n".encode())
        for path, content in changes.items():
            if content is None:
                script.append(f"D {path}\n".encode())
            else:
                script.append(f"M 100644 inline {path}\n".encode() + _data_command(content))
        self._git("fast-import", "--quiet", "--force", stdin=b"".join(script))
        return self._git("rev-parse", BRANCH).decode().strip()

    def _git(self, subcommand: str, *arguments: str, stdin: bytes = b"") -> bytes:
        command = ["git"]
        for option in (*_GIT_OPTIONS, f"http.lowSpeedTime={self._timeout}"):
            command += ["-c", option]
        command += ["--git-dir=.", subcommand, *arguments]
        timeout = _TIMEOUTS_PER_COMMAND * self._timeout
        try:
            result = subprocess.run(
                command, cwd=self._copy, env=self._env, input=stdin, capture_output=True, timeout=timeout
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"git {subcommand} took more than {timeout} seconds.") from None
        except OSError as error:
            raise Unreachable(f"Cannot run git: {error.strerror}.", hint="Install it.") from None
        if result.returncode:
            if subcommand not in ("ls-remote", "push"):
                files.remove(self._ready_file)  # the copy may be at fault, so the next run makes another
            raise _git_error(subcommand, result.stderr)
        return result.stdout


def _git_error(subcommand: str, stderr: bytes) -> Unreachable:
    text = stderr[:2000].decode(errors="replace")
    cause = clean(_URL_CREDENTIALS.sub("", text))
    hint = "Nothing is lost. Check that plain `git` can push there without asking for a password."
    if subcommand == "push" and re.search("No space left|quota exceeded", cause):
        hint = "Make room where the repository is. What is unsent stays here."
    return Unreachable(f"git {subcommand} failed: {excerpt(cause, 300).rstrip('.')}.", hint=hint)


def _marker_change(kid: bytes) -> FileChanges:
    return {folder_layout.MARKER: folder_layout.encode_marker(kid)}


def _hash_algorithm(commit: str) -> str:
    return _ALGORITHMS.get(len(commit), "sha1")


def _next_blob(stream: io.BytesIO) -> bytes:
    """Read one file from the output of `git cat-file --batch`."""
    _id, _kind, size = stream.readline().split()
    return stream.read(int(size) + 1).removesuffix(b"\n")


def _data_command(content: bytes) -> bytes:
    """Return the `data` command of `git fast-import`."""
    return b"data %d\n%b\n" % (len(content), content)
