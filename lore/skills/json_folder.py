"""A bounded folder of JSON files that stay on this machine, each named by its hash."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from lore.base import files

T = TypeVar("T")


class Cabinet(Generic[T]):
    def __init__(self, folder: Path, form: type[T], most: int) -> None:
        self._folder = folder
        self._form = form
        self._most = most

    def add(self, document: T) -> tuple[str, int]:
        """Its id, and how many of the oldest made room."""
        data = msgspec.json.encode(document)
        name = hashlib.sha256(data).hexdigest()
        files.write(self._folder / f"{name}.json", [data])
        oldest = [each for each in self._paths() if each.stem != name][self._most - 1 :]
        for path in oldest:
            files.remove(path)
        return name, len(oldest)

    def every(self) -> dict[str, T]:
        """The latest first. A file that was changed is no longer what its name says, and is left out."""
        found = {}
        for path in self._paths():
            try:
                if hashlib.sha256(data := path.read_bytes()).hexdigest() == path.stem:
                    found[path.stem] = msgspec.json.decode(data, type=self._form)
            except (FileNotFoundError, msgspec.DecodeError):
                continue
        return found

    def discard(self, is_doomed: Callable[[T], bool]) -> None:
        for name, document in self.every().items():
            if is_doomed(document):
                files.remove(self._folder / f"{name}.json")

    def holding(self, texts: Iterable[str]) -> list[Path]:
        forms = [json.dumps(text, ensure_ascii=False)[1:-1].encode() for text in texts]
        return [path for path in self._folder.glob("*") if any(map(path.read_bytes().__contains__, forms))]

    def _paths(self) -> list[Path]:
        stamps = {path: files.stamp(str(path)) or [] for path in self._folder.glob("*.json") if path.is_file()}
        return sorted(stamps, key=lambda path: stamps[path][2:], reverse=True)
