"""What was erased or forgotten, and must not come back. In a file of its own, to outlast both databases."""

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
            self._read(json.loads(text) if text is not None else {"format": _FORMAT})

    def _read(self, saved: Any) -> None:
        if saved["format"] > _FORMAT:
            raise NewerFormat(f"{self._path} was written by a newer lore.")
        self.conversations = {(str(engine), str(session)) for engine, session in saved.get("conversations", [])}
        self.projects = [
            (ProjectFilter(list(ids), str(folder), bool(is_repository)), int(at))
            for ids, folder, is_repository, at in saved.get("projects", [])
        ]
        # For a time of forgetting that proved to be ahead, the last true time before it.
        self.corrected_times = {int(at): int(true) for at, true in saved.get("set_back", [])}
        self.secrets = ErasedSecrets(
            Fingerprint(str(start), int(size), str(salt), str(hashed), name == "secrets_in_any_case")
            for name in ("secrets", "secrets_in_any_case")
            for start, size, salt, hashed in saved.get(name, [])
        )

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
        if new := set(conversations) - self.conversations:
            with self._changing():
                self.conversations |= new

    def add_project(self, project: ProjectFilter, until: int) -> None:
        forgotten = project._replace(ids=sorted(project.ids)), until
        with self._changing():
            if forgotten not in self.projects:
                self.projects.append(forgotten)

    def correct_future_times(self, now: int, seen_so_far: Callable[[], Iterable[int]]) -> None:
        """Have a project that was forgotten while the clock was ahead end at the last true time that the index saw."""
        if ahead := {at for _, at in self.projects if is_ahead(at, now) and at not in self.corrected_times}:
            true = max((at for at in seen_so_far() if at <= now), default=0)
            with self._changing():
                self.corrected_times |= dict.fromkeys(ahead, true)

    def add_secret(self, spellings: list[str]) -> None:
        """Keep a fingerprint of each spelling that has none yet."""
        with self._changing():
            known = self.secrets.fingerprints
            new = [one for one in fingerprints(spellings) if not _has_equal(known, one, spellings)]
            self.secrets = ErasedSecrets([*known, *new])

    def add_fingerprints(self, received: Iterable[Fingerprint]) -> None:
        if new := set(received).difference(self.secrets.fingerprints):
            with self._changing():
                self.secrets = ErasedSecrets([*self.secrets.fingerprints, *new])

    def add_blanked(self, entries: Iterable[BlankedEntry]) -> None:
        """Call it with the index's lock held."""
        if new := set(entries) - self.blanked:
            self.blanked.update(new)
            files.write(self._path.with_name(BLANKED_FILE), [json.dumps(sorted(self.blanked)).encode(), b"\n"])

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


def _has_equal(known: list[Fingerprint], new: Fingerprint, spellings: list[str]) -> bool:
    spelling = next(found for text in spellings for found in new.spellings_in(text))
    return any(one.any_case == new.any_case and spelling in one.spellings_in(spelling) for one in known)


def _version(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return digest(*ordered) if ordered else ""
