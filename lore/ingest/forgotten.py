"""What must not come back from transcripts that are still on disk. In a file of its own, to outlast index.db."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lore import files
from lore.errors import BadFile, NewerFormat
from lore.model.sources import Project, Thread
from lore.scrub import blanked

FILE = "forgotten.json"
_FORMAT = 1
_ANCHOR = 2


class Forgotten:
    """Change it only while holding the index's lock."""

    def __init__(self, root: Path) -> None:
        self._path = root / FILE
        text = files.read_text(self._path)
        try:
            saved: Any = json.loads(text) if text is not None else {"format": _FORMAT}
            if saved["format"] > _FORMAT:
                raise NewerFormat(f"{self._path} was written by a newer lore.")
            self._conversations = {(str(engine), str(session)) for engine, session in saved.get("conversations", [])}
            self._projects = [
                (Project(list(ids), str(folder), bool(is_repository)), int(at))
                for ids, folder, is_repository, at in saved.get("projects", [])
            ]
            self._secrets = [
                (str(start), int(size), str(salt), str(digest))
                for start, size, salt, digest in saved.get("secrets", [])
            ]
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            hint = "Restore it from a backup. If you delete it, what you forgot or erased can be indexed again."
            raise BadFile(f"{self._path} is damaged, so nothing is indexed.", hint=hint) from error

    def covers(self, thread: Thread) -> bool:
        return thread.conversation in self._conversations or any(
            thread.first_at <= at and project.holds(thread) for project, at in self._projects
        )

    def add_conversations(self, conversations: Iterable[tuple[str, str]]) -> None:
        self._conversations |= set(conversations)
        self._save()

    def add_project(self, project: Project, until: int) -> None:
        self._projects.append((project._replace(ids=sorted(project.ids)), until))
        self._save()

    def add_secret(self, secret: str) -> None:
        """Enough to know it again: its first two characters, its length and a salted hash."""
        if self.without_secrets(secret) == secret:
            salt = os.urandom(16).hex()
            self._secrets.append((secret[:_ANCHOR], len(secret), salt, _digest(salt, secret)))
            self._save()

    def without_secrets(self, text: str) -> str:
        for start, size, salt, digest in self._secrets:
            at = text.find(start)
            while at >= 0:
                if _digest(salt, candidate := text[at : at + size]) == digest:
                    text = blanked(text, [candidate])
                    break
                at = text.find(start, at + 1)
        return text

    def _save(self) -> None:
        saved = {
            "format": _FORMAT,
            "conversations": sorted(self._conversations),
            "projects": [[*project, at] for project, at in self._projects],
            "secrets": self._secrets,
        }
        files.write(self._path, [json.dumps(saved).encode(), b"\n"])


def _digest(salt: str, text: str) -> str:
    return hashlib.blake2b(f"{salt}{text}".encode(), digest_size=16).hexdigest()
