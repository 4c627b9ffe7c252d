"""The record of what each conversation has been sent. Light: the hook imports it.

The handlers of a start run at the same time, so each part of memory has a file of its own.
"""

from __future__ import annotations

import os
import time

from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeGuard

    from lore.memory.snapshot import Memory

_DAY = 86400  # seconds
_KEPT_SECONDS = 14 * _DAY
_MAX_FOLDER_NAME = 120
_POLL_SECONDS = 0.01
# Files in a conversation's folder, beside the parts, which are named by their numbers.
PATHS_FOLDER = "paths"  # of told_paths.py
_FORK = "fork"
_INCOMPLETE = "owed"
_CHECKPOINT = "watch"
_PINNED = "pinned"


def conversation_folder(root: str, conversation: str) -> str:
    """Return the folder of the cache that holds what the hook knows of a conversation."""
    name = conversation
    if not name.replace("-", "").isalnum():
        name = name.encode(errors="replace").hex()
    return os.path.join(root, files.SESSIONS_CACHE, name[-_MAX_FOLDER_NAME:] or "unnamed")


def _is_memory(value: object) -> TypeGuard[Memory]:
    return isinstance(value, dict) and all(isinstance(texts, list) for texts in value.values())


class SentState:
    """What one conversation has been sent, as files in a folder of the cache."""

    def __init__(self, root: str, conversation: str) -> None:
        self._all_conversations = os.path.join(root, files.SESSIONS_CACHE)
        self._folder = conversation_folder(root, conversation)

    def load(self) -> Memory | None:
        """Return the facts of all parts, or None if nothing is known to have been sent."""
        memory: Memory | None = None
        for name in self._part_files():
            part = files.read_cache(self._path(name))
            if not _is_memory(part):
                continue
            if memory is None:
                memory = {}
            for heading, texts in part.items():
                memory.setdefault(heading, []).extend(texts)
        return memory

    def save(self, memory: Memory) -> None:
        """Record that the conversation has been sent exactly this, in place of all parts."""
        self.save_part(1, memory)
        for name in self._part_files()[1:]:
            self.forget_part(int(name))

    def save_part(self, part: int, facts: Memory) -> None:
        files.write_cache(self._path(str(part)), facts)

    def forget_part(self, part: int | None) -> None:
        """Forget what one part held or, given None, every part."""
        if part:
            self._remove(str(part))
            return
        for name in self._part_files():
            self._remove(name)

    def pinned(self) -> Memory | None:
        """Return the facts that a start put before the history, if the client keeps them there."""
        memory = files.read_cache(self._path(_PINNED))
        return memory if _is_memory(memory) else None

    def pin(self, memory: Memory | None, *, yield_for: float = 0) -> bool:
        """Record what stands before the history, unless that is recorded already. Return whether this call did.

        For `yield_for` seconds it lets another process go first.
        """
        path = self._path(_PINNED)
        draft = f"{path}-{os.getpid()}"
        if os.path.exists(path) or not files.write_cache(draft, memory):
            return False
        deadline = time.monotonic() + yield_for
        while time.monotonic() < deadline and not os.path.exists(path):
            time.sleep(_POLL_SECONDS)
        try:
            os.link(draft, path)
        except FileExistsError:
            return False
        except OSError:  # this file system has no links
            return not os.path.exists(path) and files.write_cache(path, memory)
        finally:
            self._remove(os.path.basename(draft))
        return True

    def forget_pinned(self) -> None:
        self._remove(_PINNED)

    def beliefs(self) -> list[str] | None:
        """Return the keys of the beliefs that were sent, or the start of each. None if nothing was recorded."""
        keys = files.read_cache(self._path(files.BELIEFS_SHOWN))
        if not isinstance(keys, list):
            return None
        return list(map(str, keys))

    def save_beliefs(self, keys: list[str]) -> None:
        files.write_cache(self._path(files.BELIEFS_SHOWN), keys)

    def forget_beliefs(self) -> None:
        self._remove(files.BELIEFS_SHOWN)

    def has_paths(self) -> bool:
        """Return whether any fact for a path may have been sent."""
        return os.path.exists(self._path(PATHS_FOLDER))

    def forget_paths(self) -> None:
        try:
            names = os.listdir(self._path(PATHS_FOLDER))
        except OSError:
            return
        for name in names:
            self._remove(os.path.join(PATHS_FOLDER, name))

    def note_fork(self) -> None:
        files.write_cache(self._path(_FORK), True)

    def is_fork(self) -> bool:
        return os.path.exists(self._path(_FORK))

    def set_incomplete(self, is_incomplete: bool) -> None:
        """Record whether a delivery was too large for one hook, so that it goes on even where changes are not sent."""
        if is_incomplete:
            files.write_cache(self._path(_INCOMPLETE), True)
        else:
            self._remove(_INCOMPLETE)

    def is_incomplete(self) -> bool:
        return os.path.exists(self._path(_INCOMPLETE))

    def save_checkpoint(self, position: int, *, expects_block: bool) -> bool:
        """Record where the transcript ends, and whether a block is on its way into it. Return False if that fails."""
        return files.write_cache(self._path(_CHECKPOINT), [position, expects_block])

    def checkpoint(self) -> tuple[int, bool] | None:
        """Return what `save_checkpoint` recorded. Once there is one, every prompt checks the transcript."""
        saved = files.read_cache(self._path(_CHECKPOINT))
        if not isinstance(saved, list) or list(map(type, saved)) != [int, bool]:
            return None
        return saved[0], saved[1]

    def prune(self) -> None:
        """Delete the records of all old conversations, at most once a day.

        If such a conversation is resumed, what it was sent is read back from its transcript.
        """
        marker = f"{self._all_conversations}.pruned"
        now = time.time()
        try:
            if os.path.exists(marker) and abs(now - os.path.getmtime(marker)) < _DAY:
                return
            files.write_cache(marker, None)
            with os.scandir(self._all_conversations) as folders:
                old_folders = [folder.path for folder in folders if abs(now - folder.stat().st_mtime) > _KEPT_SECONDS]
        except OSError:
            return
        for old_folder in old_folders:
            import shutil

            shutil.rmtree(old_folder, ignore_errors=True)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _remove(self, name: str) -> None:
        try:
            os.unlink(self._path(name))
        except OSError:
            pass

    def _part_files(self) -> list[str]:
        try:
            return sorted(filter(str.isdecimal, os.listdir(self._folder)), key=int)
        except OSError:
            return []
