"""What git knows of a checkout's instruction files: their earlier versions, other branches, and who wrote a line.

It only reads, and never fetches.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lore.base import project_id
from lore.base.text import clean, excerpt
from lore.errors import LoreError
from lore.publishing.exact_file import MAX_BYTES, ExactFile

_MAX_COMMITS = 5000  # of the branch itself, that are searched
_MAX_CHANGES = 200  # commits that touch the files
_MAX_BRANCHES = 30
_MAX_TOTAL_BYTES = 32 << 20
_TIMEOUT_SECONDS = 20
_IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply")
_RAW_CHANGE = re.compile(r":\d+ \d+ ([0-9a-f]+) ([0-9a-f]+) \w+\0([^\0]+)\0")
_BLAME_HEADER = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)(?: \d+)?")


class Commit(NamedTuple):
    """A commit, or with no id the edits that are not committed."""

    id: str = ""
    author: str = ""
    is_merge: bool = False
    seconds: int = 0  # when it was committed, since 1970. Only `blame` gives that.
    is_oldest_held: bool = False  # in a shallow clone, where it stands for all before it

    def __str__(self) -> str:
        if not self.id:
            return "an edit that is not committed"
        named = f"commit {self.id[:10]} by {excerpt(clean(self.author), 80)}"
        if self.is_oldest_held:
            return f"{named}, or an earlier one that this shallow clone lacks"
        return named


class FileChange(NamedTuple):
    """What one commit did to one file."""

    commit: Commit
    before: ExactFile
    after: ExactFile


class GitHistory:
    """The history of one checkout. Outside a repository, and before a first commit, it is empty."""

    def __init__(self, top: Path, env: Mapping[str, str]) -> None:
        self.top = top
        self._env = {name: value for name, value in env.items() if not name.endswith("_PATHSPECS")}
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"):
            self._env.pop(name, None)
        self._env |= {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}

    @cached_property
    def git_folder(self) -> Path | None:
        folder = self._text("rev-parse", "--absolute-git-dir").rstrip("\n")
        return Path(folder) if folder else None

    def state_files(self) -> list[str]:
        """Return the paths of which one changes when another commit is checked out, or a merge begins or ends."""
        if not self.git_folder:
            return []
        return [str(self.git_folder / name) for name in ("HEAD", "logs/HEAD", "reftable/tables.list", *_IN_PROGRESS)]

    def is_between_commits(self) -> bool:
        """Return whether a merge, a rebase or the like is under way, so that the files say nothing final."""
        folder = self.git_folder
        return folder is not None and any((folder / name).exists() for name in _IN_PROGRESS)

    def unmerged(self) -> set[str]:
        listing = self._text("ls-files", "--unmerged", "-z")
        return {entry.partition("\t")[2] for entry in listing.split("\0") if entry}

    def ignored(self, names: Iterable[str]) -> list[str]:
        asked = b"".join(os.fsencode(name) + b"\0" for name in names)
        return os.fsdecode(self._run("check-ignore", "-z", "--stdin", given=asked)).split("\0")[:-1]

    def contains(self, commit_id: str) -> bool:
        """Return whether the commit is in the history of what is checked out."""
        return self._text("merge-base", commit_id, "HEAD").strip() == commit_id

    def on_other_branches(self, name: str, after_commit: str = "") -> list[ExactFile]:
        """Return a file's versions on the latest branches that are not merged into this one, fetched ones too."""
        options = ["--no-merged=HEAD", "--sort=-committerdate", f"--count={_MAX_BRANCHES}", "--format=%(objectname)"]
        if after_commit:
            options.append(f"--contains={after_commit}")
        tips = self._text("for-each-ref", *options, "refs/heads", "refs/remotes").split()
        return self._versions(name, tips)

    def as_committed(self, name: str) -> list[ExactFile]:
        """Return a file's version in the commit that is checked out, if that has one."""
        return self._versions(name, ["HEAD"])

    def worktrees(self) -> list[Path]:
        lines = self._text("worktree", "list", "--porcelain").split("\n")
        return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]

    def _versions(self, name: str, tips: Sequence[str]) -> list[ExactFile]:
        contents = self._contents([f"{tip}:{name}" for tip in tips])
        versions = []
        for data in dict.fromkeys(contents.values()):
            with suppress(LoreError):
                versions.append(ExactFile(name, data))
        return versions

    def changes(self, pathspecs: Sequence[str]) -> list[FileChange]:
        """Return the changes to these files, the latest first. Edits that are not committed come before all."""
        raw = ("--raw", "-z", "--no-renames", "--no-abbrev", "--diff-filter=MDT")
        uncommitted = self._text("diff-index", *raw, "HEAD", "--", *pathspecs)
        listed = _raw_changes(Commit(), uncommitted)
        oldest = self._text("rev-list", "--first-parent", f"--skip={_MAX_COMMITS}", "-1", "HEAD", "--").strip()
        revisions = ["HEAD", f"^{oldest}"] if oldest else ["HEAD"]
        walk = ("--full-history", "--date-order", "-m", f"-{_MAX_CHANGES}", "--no-show-signature", "--no-follow")
        log = self._text("log", *walk, *raw, "--format=%x00%x00%H %P%x00%aN%x00", *revisions, "--", *pathspecs)
        for commit, entries in _split_log(log):
            listed += _raw_changes(commit, entries)
        contents = self._contents([blob for _, before, after, _ in listed for blob in (before, after)])
        changes = []
        for commit, before, after, name in listed:
            with suppress(LoreError, OSError, KeyError):  # a version that cannot be read shows nothing
                if not commit.id:
                    after_file = ExactFile.read(self.top, name)
                else:
                    after_file = ExactFile(name, contents[after] if after.strip("0") else None)
                changes.append(FileChange(commit, ExactFile(name, contents[before]), after_file))
        return changes

    def blame(self, name: str) -> dict[int, Commit]:
        """Return the commit that wrote each line, by its number. A line that is not committed is left out."""
        is_shallow = self._text("rev-parse", "--is-shallow-repository").strip() == "true"
        commits = {}
        commit = Commit()
        number = 0
        for line in self._text("blame", "--line-porcelain", "--no-textconv", "--", name).split("\n"):
            header = _BLAME_HEADER.fullmatch(line)
            if header:
                commit = Commit(header[1])
                number = int(header[2])
            elif line.startswith("author "):
                commit = commit._replace(author=line.removeprefix("author "))
            elif re.fullmatch(r"committer-time \d{1,18}", line):
                commit = commit._replace(seconds=int(line.split()[1]))
            elif line == "boundary":
                commit = commit._replace(is_oldest_held=is_shallow)
            elif line.startswith("\t") and commit.id.strip("0"):
                commits[number] = commit
        return commits

    def _contents(self, objects: Sequence[str]) -> dict[str, bytes]:
        """Return the content of each of these blobs that is held and is not too large."""
        asked = [name for name in dict.fromkeys(objects) if "\n" not in name and name.strip("0")]
        if not asked:
            return {}
        answers = self._run("cat-file", "--batch-check=%(objecttype) %(objectsize)", given=_one_per_line(asked))
        sizes = {}
        room = _MAX_TOTAL_BYTES
        for name, answer in zip(asked, answers.splitlines(), strict=False):
            kind, _, size = answer.partition(b" ")
            if kind == b"blob" and int(size) <= min(MAX_BYTES, room):
                sizes[name] = int(size)
                room -= int(size)
        output = self._run("cat-file", "--batch", given=_one_per_line(sizes))
        contents = {}
        position = 0
        for name in sizes if output else ():
            start = output.index(b"\n", position) + 1
            contents[name] = output[start : start + sizes[name]]
            position = start + sizes[name] + 1
        return contents

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments))

    def _run(self, *arguments: str, given: bytes = b"") -> bytes:
        """Return git's output, which is empty if it reports an error. Raises GitFailed if it does not finish."""
        if not (self.top / ".git").exists():
            return b""
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.top,
                env=self._env,
                input=given,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise project_id.GitFailed(error) from error
        return done.stdout if done.returncode == 0 else b""


def _one_per_line(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\n" for name in names)


def _raw_changes(commit: Commit, listing: str) -> list[tuple[Commit, str, str, str]]:
    """Return each file of a commit's listing: its blob before, its blob after, and its name."""
    return [(commit, before, after, name) for before, after, name in _RAW_CHANGE.findall(listing)]


def _split_log(log: str) -> Iterator[tuple[Commit, str]]:
    """Yield each commit of the log with the text that lists its files."""
    pieces = re.split(r"\0\0([0-9a-f]{40,64}) ([0-9a-f ]*)\0([^\0]*)\0", log)
    for start in range(1, len(pieces), 4):
        commit_id, parents, author, entries = pieces[start : start + 4]
        yield Commit(commit_id, author, is_merge=" " in parents), entries
