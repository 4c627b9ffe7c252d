"""What each conversation has been told. Start handlers run at the same time, so each has a file of its own."""

from __future__ import annotations

import os
import time

from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.memory.snapshot import Memory

_KEPT_SECONDS = 14 * 86400


class Seen:
    def __init__(self, root: str, conversation: str) -> None:
        name = conversation if conversation.replace("-", "").isalnum() else conversation.encode(errors="replace").hex()
        self._sessions = os.path.join(root, files.SESSIONS)
        self._folder = os.path.join(self._sessions, name[-120:] or "unnamed")

    def load(self) -> Memory | None:
        """None if nothing is known to have been sent."""
        memory: Memory | None = None
        for name in self._parts():
            part = files.read_cache(os.path.join(self._folder, name))
            if isinstance(part, dict) and all(isinstance(texts, list) for texts in part.values()):
                memory = memory or {}
                for heading, texts in part.items():
                    memory.setdefault(heading, []).extend(texts)
        return memory

    def save_part(self, part: int, memory: Memory | None) -> None:
        if memory is None:
            self.forget(part)
        else:
            files.write_cache(os.path.join(self._folder, str(part)), memory)

    def save(self, memory: Memory) -> None:
        self.save_part(1, memory)
        for name in self._parts()[1:]:
            self.forget(int(name))

    def forget(self, part: int | None) -> None:
        """None stands for every part."""
        for name in [str(part)] if part else self._parts():
            self._remove(name)

    def beliefs(self) -> list[str] | None:
        """Their keys, or the start of them. None if nothing was noted."""
        noted = files.read_cache(os.path.join(self._folder, files.BELIEFS_TOLD))
        return list(map(str, noted)) if isinstance(noted, list) else None

    def save_beliefs(self, keys: list[str]) -> None:
        files.write_cache(os.path.join(self._folder, files.BELIEFS_TOLD), keys)

    def note_fork(self) -> None:
        files.write_cache(os.path.join(self._folder, "fork"), True)

    def is_fork(self) -> bool:
        return os.path.exists(os.path.join(self._folder, "fork"))

    def forget_beliefs(self) -> None:
        self._remove(files.BELIEFS_TOLD)

    def owe_more(self, owed: bool) -> None:
        """Note that a delivery was too large for one hook, so that it goes on even where changes are not sent."""
        if owed:
            files.write_cache(os.path.join(self._folder, "owed"), True)
        else:
            self._remove("owed")

    def is_owed_more(self) -> bool:
        return os.path.exists(os.path.join(self._folder, "owed"))

    def watch(self, mark: int, *, expecting: bool) -> bool:
        """Note where the transcript ends, and whether a block is on its way into it. False if that cannot be saved."""
        return files.write_cache(os.path.join(self._folder, "watch"), [mark, expecting])

    def watched(self) -> tuple[int, bool] | None:
        noted = files.read_cache(os.path.join(self._folder, "watch"))
        return (noted[0], noted[1]) if isinstance(noted, list) and list(map(type, noted)) == [int, bool] else None

    def prune(self) -> None:
        """At most once a day. A pruned conversation that is resumed is read back from its transcript."""
        marker, now = f"{self._sessions}.pruned", time.time()
        try:
            if os.path.exists(marker) and abs(now - os.path.getmtime(marker)) < 86400:
                return
            files.write_cache(marker, None)
            with os.scandir(self._sessions) as folders:
                old = [each.path for each in folders if abs(now - each.stat().st_mtime) > _KEPT_SECONDS]
        except OSError:
            return
        for folder in old:
            import shutil

            shutil.rmtree(folder, ignore_errors=True)

    def _remove(self, name: str) -> None:
        try:
            os.unlink(os.path.join(self._folder, name))
        except OSError:
            pass

    def _parts(self) -> list[str]:
        try:
            return sorted((name for name in os.listdir(self._folder) if name.isdecimal()), key=int)
        except OSError:
            return []
