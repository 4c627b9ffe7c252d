"""The list of what was erased or forgotten, and must not come back.

It is in a file of its own, to outlast both databases.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from lore.base import files
from lore.base.clocks import is_ahead
from lore.base.text import digest
from lore.core.model.conversations import ProjectFilter
from lore.core.model.secret_fingerprints import ErasedSecrets, Fingerprint, fingerprints
from lore.errors import BadFile, NewerFormat

FILE = "forgotten.json"
BLANKED_FILE = "blanked.json"  # it can be long, and only the index needs it
_LOCK = "forgotten.lock"
_FORMAT = 1

Conversation = tuple[str, str]  # its engine and session


class BlankedEntry(NamedTuple):
    """An entry that an export had with a secret blanked. Its key cannot name it: that depends on its text."""

    engine: str
    at: int
    role: str
    digest: str  # of its text and file, as they were exported


class ErasedAndForgotten:
    """The list as it was when this was made. Each addition reads it again, under a lock."""

    def __init__(self, root: Path) -> None:
        self._path = root / FILE
        self._load()

    def _load(self) -> None:
        text = files.read_text(self._path)
        with _reading(self._path):
            saved = {"format": _FORMAT} if text is None else json.loads(text)
            self._read(saved)

    def _read(self, saved: Any) -> None:
        if saved["format"] > _FORMAT:
            raise NewerFormat(f"{self._path} was written by a newer lore.")
        self.conversations = {(str(engine), str(session)) for engine, session in saved.get("conversations", [])}
        self.projects = [
            (ProjectFilter(list(ids), str(folder), bool(is_repository)), int(at))
            for ids, folder, is_repository, at in saved.get("projects", [])
        ]
        # For a time of forgetting that proved to be ahead, the last true time before it.
        self.corrected_times = {int(at): int(corrected) for at, corrected in saved.get("set_back", [])}
        exact = _read_fingerprints(saved.get("secrets", []), any_case=False)
        in_any_case = _read_fingerprints(saved.get("secrets_in_any_case", []), any_case=True)
        self.secrets = ErasedSecrets(exact + in_any_case)

    @cached_property
    def blanked(self) -> set[BlankedEntry]:
        path = self._path.with_name(BLANKED_FILE)
        with _reading(path):
            saved = json.loads(files.read_text(path) or "[]")
            return {BlankedEntry(str(engine), int(at), str(role), str(hashed)) for engine, at, role, hashed in saved}

    @property
    def secrets_version(self) -> str:
        """A name that changes when a secret is added. Empty while there is none."""
        return _version(known.salt for known in self.secrets.fingerprints)

    @property
    def version(self) -> str:
        """A name that changes when a secret or a conversation is added. Empty while there is neither."""
        return _version(filter(None, [self.secrets_version, *map(ascii, self.conversations)]))

    def add_conversations(self, conversations: Iterable[Conversation]) -> None:
        new = set(conversations) - self.conversations
        if new:
            with self._changing():
                self.conversations |= new

    def add_project(self, project: ProjectFilter, until: int) -> None:
        """Forget a project's conversations up to that time."""
        forgotten = project._replace(ids=sorted(project.ids)), until
        with self._changing():
            if forgotten not in self.projects:
                self.projects.append(forgotten)

    def correct_future_times(self, now: int, seen_so_far: Callable[[], Iterable[int]]) -> None:
        """Have a project that was forgotten while the clock was ahead end at the last true time that the index saw."""
        ahead = {at for _, at in self.projects if is_ahead(at, now) and at not in self.corrected_times}
        if ahead:
            corrected = max((at for at in seen_so_far() if at <= now), default=0)
            with self._changing():
                self.corrected_times |= dict.fromkeys(ahead, corrected)

    def add_secret(self, spellings: list[str]) -> None:
        """Keep a fingerprint of each spelling that has none yet."""
        with self._changing():
            known = self.secrets.fingerprints
            new = [candidate for candidate in fingerprints(spellings) if not _has_equal(known, candidate, spellings)]
            self.secrets = ErasedSecrets([*known, *new])

    def add_fingerprints(self, received: Iterable[Fingerprint]) -> None:
        new = set(received).difference(self.secrets.fingerprints)
        if new:
            with self._changing():
                self.secrets = ErasedSecrets([*self.secrets.fingerprints, *new])

    def add_blanked(self, entries: Iterable[BlankedEntry]) -> None:
        """Record entries that an export had with a secret blanked. Call it with the index's lock held."""
        new = set(entries) - self.blanked
        if new:
            self.blanked.update(new)
            data = json.dumps(sorted(self.blanked)).encode()
            files.write(self._path.with_name(BLANKED_FILE), [data, b"\n"])

    @contextmanager
    def _changing(self) -> Iterator[None]:
        import filelock  # a search reads the list, and has to start fast

        files.make_folder(self._path.parent)
        with filelock.FileLock(self._path.with_name(_LOCK), mode=0o600):
            self._load()
            yield
            self._save()

    def _save(self) -> None:
        saved = {
            "format": _FORMAT,
            "conversations": sorted(self.conversations),
            "projects": [[*project, at] for project, at in self.projects],
            "set_back": sorted(self.corrected_times.items()),
            "secrets": [known[:4] for known in self.secrets.fingerprints if not known.any_case],
            "secrets_in_any_case": [known[:4] for known in self.secrets.fingerprints if known.any_case],
        }
        files.write(self._path, [json.dumps(saved).encode(), b"\n"])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        hint = "Restore it from a backup. If you delete it, what you forgot or erased can come back."
        raise BadFile(f"{path} is damaged, so nothing is indexed or stored.", hint=hint) from error


def _read_fingerprints(rows: Any, *, any_case: bool) -> list[Fingerprint]:
    return [Fingerprint(str(start), int(size), str(salt), str(hashed), any_case) for start, size, salt, hashed in rows]


def _has_equal(known: list[Fingerprint], new: Fingerprint, spellings: list[str]) -> bool:
    """Return whether a known fingerprint is of the same spelling as the new one, whose salt differs."""
    spelling = next(part for text in spellings for part in new.spellings_in(text))
    comparable = [fingerprint for fingerprint in known if fingerprint.any_case == new.any_case]
    return any(spelling in fingerprint.spellings_in(spelling) for fingerprint in comparable)


def _version(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return digest(*ordered) if ordered else ""
