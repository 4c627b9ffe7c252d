"""Turning the paths of a tool call into paths from the checkout's top. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.guards import match_glob

MAX_PATH_CHARS = 4096
_MAX_LISTED = 50_000  # names read from folders for one call
_MAX_RESOLVED = 100_000  # names in the paths whose links are followed for one call
_MAX_FILE_BYTES = 16 << 20


class CheckoutPaths:
    """The files of one checkout. With `use_disk` off only the paths' text counts, as for a call in the past."""

    def __init__(self, top: str, *, use_disk: bool = True) -> None:
        self._use_disk = use_disk
        self._tops = [os.path.normpath(top)]
        if use_disk:
            self._tops.append(os.path.realpath(top))
        self._names_left = _MAX_LISTED
        self._resolutions_left = _MAX_RESOLVED
        self._known: dict[tuple[str, bool], list[str]] = {}

    def relative(self, path: str, *, follow_link: bool = True) -> list[str]:
        """Return an absolute path from the top: as it is written, and where its symbolic links lead.

        The list is empty for a path outside the checkout. The top itself is "".
        """
        if (path, follow_link) not in self._known:
            spellings = map(self._below_top, self._spellings(path, follow_link))
            self._known[path, follow_link] = [inside for inside in dict.fromkeys(spellings) if inside is not None]
        return self._known[path, follow_link]

    def _spellings(self, path: str, follow_link: bool) -> list[str]:
        if len(path) > MAX_PATH_CHARS:
            return []
        self._resolutions_left -= path.count(os.sep)
        if not self._use_disk or self._resolutions_left < 0:
            return [os.path.normpath(path)]
        folder, name = os.path.split(path)
        try:
            spellings = [os.path.normpath(os.path.join(os.path.realpath(folder), name))]
            if follow_link:
                spellings.append(os.path.realpath(path))
        except (OSError, ValueError, RecursionError):
            return []
        if ".." not in path:  # which, after a link, leads elsewhere than it seems to
            spellings.insert(0, os.path.normpath(path))
        return spellings

    def _below_top(self, path: str) -> str | None:
        for top in self._tops:
            prefix = os.path.normcase(os.path.join(top, ""))
            if os.path.normcase(path + os.sep).startswith(prefix):
                return path[len(prefix) :].replace(os.sep, "/")
        return None

    def exists(self, path: str) -> bool:
        return self._use_disk and os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return self._use_disk and os.path.isdir(path)

    def files_in(self, folder: str) -> list[str]:
        """Return the files below an absolute folder, relative to it. Links are not followed."""
        files = []
        pending = [""]
        while pending:
            below = pending.pop()
            for entry in self._list(os.path.join(folder, below)):
                if not entry.is_dir(follow_symlinks=False):
                    files.append(below + entry.name)
                elif entry.name != ".git":
                    pending.append(f"{below}{entry.name}/")
        return files

    def expand(self, path: str) -> list[str]:
        """Return the files that the shell finds for an absolute path with wildcards, or else that path."""
        if not _has_wildcard(path) or len(path) > MAX_PATH_CHARS or self.exists(path):
            return [path]
        slashed = path.replace(os.sep, "/")
        start = slashed.rfind("/", 0, min(slashed.index(char) for char in "*?[" if char in slashed)) + 1
        found = [slashed[:start]]
        for part in slashed[start:].split("/"):
            if _has_wildcard(part):
                found = [match for folder in found for match in self._matching(folder, part)]
            else:
                found = [os.path.join(folder, part) for folder in found]
        return list(filter(self.exists, found)) or [path]

    def _matching(self, folder: str, pattern: str) -> list[str]:
        entries = [entry for entry in self._list(folder) if pattern[0] == "." or entry.name[0] != "."]
        return [entry.path for entry in entries if match_glob.name_matches(pattern, entry.name)]

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        if not self._use_disk or self._names_left <= 0:
            return []
        try:
            entries = list(os.scandir(folder))
        except (OSError, ValueError):
            return []
        self._names_left -= len(entries)
        return entries

    def read(self, path: str) -> str:
        """Return what a file holds now. Anything but a readable regular file holds nothing."""
        if not self._use_disk or not os.path.isfile(path):
            return ""
        try:
            with open(path, "rb") as file:
                return file.read(_MAX_FILE_BYTES).decode(errors="replace")
        except OSError:
            return ""


def _has_wildcard(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path
