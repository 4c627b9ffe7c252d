"""What each conversation has been told. Start handlers run at the same time, so each has a file of its own."""

from __future__ import annotations

import os
import time

from lore import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.recall.snapshot import Memory

_KEPT_SECONDS = 14 * 86400


class Seen:
    def __init__(self, root: str, conversation: str) -> None:
        name = conversation if conversation.replace("-", "").isalnum() else conversation.encode(errors="replace").hex()
        self._sessions = os.path.join(root, files.SESSIONS)
        self._folder = os.path.join(self._sessions, name[-120:] or "unnamed")
        self.unsure = False  # the history may hold more than is recorded here

    def load(self) -> Memory | None:
        """None if nothing is known to have been sent."""
        memory: Memory | None = None
        for name in self._parts():
            part = files.read_cache(os.path.join(self._folder, name))
            if isinstance(part, dict) and isinstance(part.get("memory"), dict):
                memory = memory or {}
                self.unsure |= bool(part.get("unsure"))
                for heading, texts in part["memory"].items():
                    memory.setdefault(heading, []).extend(texts)
        return memory

    def save_part(self, part: int, memory: Memory | None, *, unsure: bool = False) -> bool:
        path = os.path.join(self._folder, str(part))
        if memory is not None:
            return files.write_cache(path, {"memory": memory, "unsure": unsure})
        try:
            files.remove(path)
        except OSError:
            return False
        return True

    def save(self, memory: Memory | None) -> bool:
        """Returns whether it could be saved."""
        return self.save_part(1, memory) and all(
            self.save_part(int(name), None) for name in self._parts() if name != "1"
        )

    def prune(self) -> None:
        """At most once a day. A pruned conversation that is resumed is read back from its transcript."""
        marker, now = f"{self._sessions}.pruned", time.time()
        try:
            if os.path.exists(marker) and now - os.path.getmtime(marker) < 86400:
                return
            files.write_cache(marker, None)
            with os.scandir(self._sessions) as folders:
                old = [each.path for each in folders if now - each.stat().st_mtime > _KEPT_SECONDS]
        except OSError:
            return
        for folder in old:
            import shutil

            shutil.rmtree(folder, ignore_errors=True)

    def _parts(self) -> list[str]:
        try:
            return sorted((name for name in os.listdir(self._folder) if name.isdecimal()), key=int)
        except OSError:
            return []
