"""A bounded folder of JSON files that stay on this machine, each named by its hash."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from lore.base import files

T = TypeVar("T")


class JsonFolder(Generic[T]):
    def __init__(self, folder: Path, document_type: type[T], max_files: int) -> None:
        self._folder = folder
        self._document_type = document_type
        self._max_files = max_files

    def add(self, document: T) -> tuple[str, int]:
        """Save a document. Return its id, and how many of the oldest were deleted to make room."""
        data = msgspec.json.encode(document)
        name = hashlib.sha256(data).hexdigest()
        files.write(self._folder / f"{name}.json", [data])
        others = [path for path in self._latest_first() if path.stem != name]
        surplus = others[self._max_files - 1 :]
        for path in surplus:
            files.remove(path)
        return name, len(surplus)

    def read_all(self) -> dict[str, T]:
        """Return the documents by id, the latest first. A changed file is not what its name says, and is left out."""
        documents = {}
        for path in self._latest_first():
            try:
                data = path.read_bytes()
                if hashlib.sha256(data).hexdigest() == path.stem:
                    documents[path.stem] = msgspec.json.decode(data, type=self._document_type)
            except (FileNotFoundError, msgspec.DecodeError):
                continue
        return documents

    def delete_where(self, should_delete: Callable[[T], bool]) -> None:
        for name, document in self.read_all().items():
            if should_delete(document):
                files.remove(self._folder / f"{name}.json")

    def files_containing(self, texts: Iterable[str]) -> list[Path]:
        """Return the files that have any of these texts, even those that were changed or are half written."""
        escaped_texts = [json.dumps(text, ensure_ascii=False)[1:-1].encode() for text in texts]
        paths = []
        for path in self._folder.glob("*"):
            try:
                data = path.read_bytes()
            except FileNotFoundError:  # the worker is erasing too
                continue
            if any(text in data for text in escaped_texts):
                paths.append(path)
        return paths

    def _latest_first(self) -> list[Path]:
        times = {}
        for path in self._folder.glob("*.json"):
            if path.is_file():
                stamp = files.change_stamp(str(path)) or []
                times[path] = stamp[2:]  # after its inode and its size
        return sorted(times, key=lambda path: times[path], reverse=True)
