"""The folder layout on one branch of a git repository, through the user's own git and credentials."""

import io
import random
import re
import shutil
import subprocess
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from lore.base import files
from lore.base.text import clean, excerpt
from lore.errors import Unreachable
from lore.wire import calls, envelope_header, envelope_store, folder_layout

BRANCH = "refs/heads/lore-sync"
_TRIES = 8
_ALGORITHMS = {40: "sha1", 64: "sha256"}  # by the length of a commit's id
_WHOLE_COMMAND = 40  # in timeouts
# These would point git at the repository that lore was started in.
_LOCAL = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|\w*OBJECT_DIR\w*|NAMESPACE|SHALLOW_FILE|QUARANTINE_PATH)"
)

Changes = dict[str, bytes | None]  # by path; None deletes


class Git(envelope_store.Shelf):
    """Works on a bare, shallow copy that is only a cache: it has no state that the remote lacks."""

    def __init__(self, url: str, copy: Path, env: Mapping[str, str], timeout: int) -> None:
        self._url, self._copy, self._timeout = url, copy, timeout
        self._env = {name: value for name, value in env.items() if not _LOCAL.fullmatch(name)} | {"LC_ALL": "C"}
        self._tip = ""
        self._blobs: dict[str, bytes] = {}
        self._entries: list[envelope_store.Entry] = []
        self._refresh()

    def pinned(self) -> bytes | None:
        return (
            folder_layout.read_marker(self._contents([folder_layout.MARKER])[0])
            if folder_layout.MARKER in self._blobs
            else None
        )

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[envelope_store.Entry]:
        if lane is None:
            return iter(self._entries)
        rest = self._entries[bisect_left(self._entries, (lane, bytes([start]))) :]
        return takewhile(lambda entry: entry[0] == lane, rest)

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        paths = [folder_layout.path(lane, name) for name in names]
        contents = self._contents(paths)
        rotten = [
            path
            for path, name, data in zip(paths, names, contents, strict=True)
            if path in self._blobs and envelope_header.entry(data) != (lane, name)
        ]
        if rotten:
            # Once they are no longer listed, a machine that holds them sends them again.
            with suppress(Unreachable):  # this machine may only be allowed to fetch
                self._publish(dict.fromkeys(rotten), "Remove damaged envelopes")
        return iter(contents)

    def put(self, call: calls.Put) -> calls.Done:
        changes: Changes = {folder_layout.path(*envelope_header.entry(each)): each for each in call.envelopes}
        self._publish(
            changes | {folder_layout.MARKER: folder_layout.marker(call.kid)},
            "Add envelopes",
            lambda: self.check_key(call.kid),
        )
        return calls.Done(len(changes))

    def delete(self, call: calls.Delete) -> calls.Done:
        self._publish({folder_layout.path(call.lane, name): None for name in call.names}, "Remove erased envelopes")
        return calls.Done(len(call.names))

    def pin(self, call: calls.Pin) -> calls.Done:
        self._publish(
            {folder_layout.MARKER: folder_layout.marker(call.kid)}, "Name the key", lambda: self.check_key(call.kid)
        )
        return calls.Done()

    def repin(self, call: calls.Repin) -> calls.Done:
        changes: Changes = {folder_layout.MARKER: folder_layout.marker(call.kid)}
        self._publish(
            changes, "Start with a new key", lambda: envelope_store.check_unchanged(self.index(), call), anew=True
        )
        return calls.Done()

    def _refresh(self) -> None:
        if not (self._copy / "ready").exists():
            self._start_copy("sha1")
        refs = self._git("ls-remote", "--", self._url, BRANCH).decode("latin-1")
        listed = re.search(rf"^(\w+)\t{BRANCH}$", refs, re.MULTILINE)
        if listed and listed[1] != files.read_text(self._copy / "ready"):
            try:
                self._fetch()
            except Unreachable:
                # A killed git leaves locks and half-written files behind. Or the copy has the other algorithm.
                self._start_copy(_algorithm(listed[1]))
                self._fetch()
        self._load((files.read_text(self._copy / "ready") or "") if listed else "")

    def _start_copy(self, algorithm: str) -> None:
        self._env["GIT_DEFAULT_HASH"] = algorithm
        shutil.rmtree(self._copy, ignore_errors=True)
        files.make_folder(self._copy)
        self._git("init", "--quiet", "--bare", "--template=")
        files.write(self._copy / "ready", [])

    def _fetch(self) -> None:
        self._git("fetch", "--quiet", "--depth=1", "--no-tags", "--", self._url, f"+{BRANCH}:{BRANCH}")
        files.write(self._copy / "ready", [self._git("rev-parse", BRANCH).strip()])

    def _load(self, tip: str) -> None:
        self._tip, self._blobs = tip, {}
        listing = self._git("ls-tree", "-r", "-l", "-z", tip) if tip else b""
        for line in listing.split(b"\0")[:-1]:
            facts, _, path = line.partition(b"\t")
            _mode, kind, blob, size = facts.split()
            if kind == b"blob" and size.isdigit() and int(size) <= envelope_header.MAX_BYTES:
                self._blobs[path.decode("latin-1")] = blob
        self._entries = sorted(filter(None, map(folder_layout.entry, self._blobs)))

    def _contents(self, paths: list[str]) -> list[bytes]:
        asked = b"".join(self._blobs[path] + b"\n" for path in paths if path in self._blobs)
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin=asked))
        return [_next_blob(stream) if path in self._blobs else b"" for path in paths]

    def _publish(
        self, changes: Changes, message: str, check: Callable[[], None] = lambda: None, *, anew: bool = False
    ) -> None:
        """Files never change, so after another machine's push the same changes simply go on top of it."""
        for attempt in range(1, _TRIES + 1):
            check()
            base = self._tip
            commit = self._commit(changes, message, "" if anew else base)
            lease = [f"--force-with-lease={BRANCH}:{base}"] if anew else []
            try:
                self._git(
                    "push", "--quiet", "--no-verify", "--no-signed", *lease, "--", self._url, f"{commit}:{BRANCH}"
                )
            except Unreachable as error:
                if attempt == 1 and "hash algorithm" in error.message:
                    # An empty repository lists no id, so only this refusal tells which one it has.
                    self._start_copy("sha256" if _algorithm(commit) == "sha1" else "sha1")
                    self._refresh()
                    continue
                time.sleep(random.uniform(0, 0.1 * attempt))
                self._refresh()
                if self._tip == base or attempt == _TRIES:
                    raise
            else:
                files.write(self._copy / "ready", [commit.encode()])
                self._load(commit)
                return

    def _commit(self, changes: Changes, message: str, base: str) -> str:
        head = f"reset {BRANCH}\ncommit {BRANCH}\ncommitter lore <> {int(time.time())} +0000\n"
        script = [head.encode(), _data(message.encode()), f"from {base}\n".encode() if base else b""]
        for path, data in changes.items():
            script.append(
                f"D {path}\n".encode() if data is None else f"M 100644 inline {path}\n".encode() + _data(data)
            )
        self._git("fast-import", "--quiet", "--force", stdin=b"".join(script))
        return self._git("rev-parse", BRANCH).decode().strip()

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        options = ["gc.autoDetach=false", "core.hooksPath=hooks", "http.lowSpeedLimit=1"]
        options.append(f"http.lowSpeedTime={self._timeout}")
        command = ["git", *(word for option in options for word in ("-c", option)), "--git-dir=.", *arguments]
        patience = _WHOLE_COMMAND * self._timeout
        try:
            done = subprocess.run(
                command, cwd=self._copy, env=self._env, input=stdin, capture_output=True, timeout=patience
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"git {arguments[0]} took more than {patience} seconds.") from None
        except OSError as error:
            raise Unreachable(f"Cannot run git: {error.strerror}.", hint="Install it.") from None
        if done.returncode:
            if arguments[0] not in ("ls-remote", "push"):
                files.remove(self._copy / "ready")  # the copy may be at fault, so the next run makes another
            said = clean(re.sub(r"(?<=//)[^/\s]*@", "", done.stderr[:2000].decode(errors="replace")))
            hint = "Nothing is lost. Check that plain `git` can push there without asking for a password."
            if arguments[0] == "push" and re.search("No space left|quota exceeded", said):
                hint = "Make room where the repository is. What is unsent stays here."
            raise Unreachable(f"git {arguments[0]} failed: {excerpt(said, 300).rstrip('.')}.", hint=hint)
        return done.stdout


def _algorithm(commit: str) -> str:
    return _ALGORITHMS.get(len(commit), "sha1")


def _next_blob(stream: io.BytesIO) -> bytes:
    _id, _kind, size = stream.readline().split()
    return stream.read(int(size) + 1).removesuffix(b"\n")


def _data(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)
