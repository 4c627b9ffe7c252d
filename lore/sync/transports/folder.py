"""A folder that something else shares: a file-sync tool, a network mount or a stick. Its content is not trusted."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lore.base import files, sqlite_errors
from lore.base.text import counted
from lore.errors import BadFile, Damaged, Unreachable, Unwritable
from lore.wire import calls, envelope_header, envelope_store, folder_layout

# Beside a file that a reader found damaged. It may only be half copied, so it is not deleted; it is just not listed.
_SUSPECT = ".suspect"
_LITTER = ("desktop.ini", "thumbs.db", "icon\r", "lost+found", "system volume information")
# Hidden files, and what a NAS or Windows keeps in every share, such as @eaDir, #recycle and $RECYCLE.BIN.
_LITTER_PREFIXES = (".", "@", "#", "$")
# iCloud Drive leaves `.NAME.icloud` in the place of a file that it has not downloaded.
_PLACEHOLDER = ".icloud"


class Folder(envelope_store.Shelf):
    def __init__(self, path: Path, *, known: bool) -> None:
        self._path = path
        self._in_cloud: set[Path] = set()
        if not path.is_dir():
            if known or path.exists() or not path.parent.is_dir():
                # It may be a drive that is not mounted; a new folder in its place would swallow every push.
                raise Unreachable("There is no such folder.", hint="Mount it, or make it; a sync fills an empty one.")
            with _naming_faults():
                path.mkdir(exist_ok=True)
        self.writable = os.access(path, os.W_OK)

    def ask(self, call: calls.Call[calls.R]) -> calls.R:
        with _naming_faults():
            return super().ask(call)

    @contextmanager
    def naming_placeholders(self) -> Iterator[None]:
        """Give iCloud as the cause, where a run was incomplete because files are not downloaded."""
        try:
            yield
        except Damaged:
            if self._in_cloud:
                raise _not_downloaded(len(self._in_cloud)) from None
            raise

    def pinned(self) -> bytes | None:
        names = os.listdir(self._path)  # first, since another machine may be writing the marker just now
        if os.path.lexists(self._path / folder_layout.MARKER):
            return folder_layout.read_marker(_read(self._path / folder_layout.MARKER) or b"")
        if _placeholder(self._path / folder_layout.MARKER).exists():
            raise _not_downloaded(1)
        if (self._path / "HEAD").exists() and (self._path / "objects").exists():
            raise BadFile("That is a git repository.", hint="Put git+ before its path.")
        for name in names:
            if not (name.startswith(_LITTER_PREFIXES) or name.lower() in _LITTER or folder_layout.LANE.fullmatch(name)):
                hint = f"Name an empty one, such as {self._path / 'lore'}."
                raise BadFile("The folder holds other files.", hint=hint)
        # A file-sync tool may bring the envelopes before the marker.
        return next(map(envelope_header.kid, filter(None, map(self._whole, self.index()))), None)

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[envelope_store.Entry]:
        for each in _folders(self._path):
            if folder_layout.LANE.fullmatch(each) and (lane is None or each == lane.hex()):
                for bucket in _folders(self._path / each):
                    if bucket >= f"{start:02x}":
                        yield from self._bucket(f"{each}/{bucket}")

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        for name in names:
            path = self._path / folder_layout.path(lane, name)
            data = _read(path)
            if data is None and _placeholder(path).exists():
                self._in_cloud.add(path)
            if data is not None and envelope_header.entry(data) != (lane, name):
                with suppress(OSError):
                    _write(path.with_suffix(_SUSPECT), b"")
            yield data or b""

    def pin(self, call: calls.Pin) -> calls.Done:
        self.check_key(call.kid)
        if not os.path.lexists(self._path / folder_layout.MARKER):
            _write(self._path / folder_layout.MARKER, folder_layout.marker(call.kid))
        return calls.Done()

    def put(self, call: calls.Put) -> calls.Done:
        self.pin(calls.Pin(call.kid))
        for sealed in call.envelopes:
            path = self._path / folder_layout.path(*envelope_header.entry(sealed))
            for folder in (path.parent.parent, path.parent):
                if folder.is_symlink():
                    raise BadFile(f"{folder} is a link, and lore writes through none here.", hint="Remove it.")
                folder.mkdir(exist_ok=True)
            _write(path, sealed)
            files.remove(path.with_suffix(_SUSPECT))
        return calls.Done(len(call.envelopes))

    def delete(self, call: calls.Delete) -> calls.Done:
        for name in call.names:
            path = self._path / folder_layout.path(call.lane, name)
            # A file-sync tool's conflict copy, or a write that was cut short, has the name in its own.
            for copy in path.parent.glob(f"*{path.name}*"):
                files.remove(copy)
        return calls.Done(len(call.names))

    def repin(self, call: calls.Repin) -> calls.Done:
        held = list(self.index())
        envelope_store.check_unchanged(held, call)
        # A file that is only half copied is not listed, and stays. Once it is whole, it is staged for review.
        for entry in held:
            path = self._path / folder_layout.path(*entry)
            files.remove(path)
            files.remove(_placeholder(path))
            with suppress(OSError):
                path.parent.rmdir()
                path.parent.parent.rmdir()
        # Last, so that until then a second try still knows the key of what is left.
        _write(self._path / folder_layout.MARKER, folder_layout.marker(call.kid))
        return calls.Done()

    def _bucket(self, folder: str) -> Iterator[envelope_store.Entry]:
        try:
            with os.scandir(self._path / folder) as found:
                names = {_real_name(each.name) for each in found if each.is_file(follow_symlinks=False)}
        except FileNotFoundError:
            return
        for name in sorted(names):
            entry = folder_layout.entry(f"{folder}/{name}")
            if entry and (name + _SUSPECT not in names or self._whole(entry)):
                yield entry

    def _whole(self, entry: envelope_store.Entry) -> bytes | None:
        data = _read(self._path / folder_layout.path(*entry))
        return data if data and envelope_header.entry(data) == entry else None


@contextmanager
def _naming_faults() -> Iterator[None]:
    """Blame the folder for what the system refuses there. A failed write names no file, so nobody else can tell."""
    try:
        yield
    except OSError as error:
        if error.errno in sqlite_errors.NO_ROOM:
            hint = "Make room there. What is unsent stays here, and the next sync carries on."
            raise Unwritable("The shared folder is full.", hint=hint) from error
        if error.errno == errno.EROFS:
            hint = "Mount it for writing. What is unsent stays here."
            raise Unwritable("The shared folder is read-only.", hint=hint) from error
        raise BadFile(f"Cannot use {error.filename or 'the shared folder'}: {error.strerror or error}.") from error


def _placeholder(path: Path) -> Path:
    return path.with_name(f".{path.name}{_PLACEHOLDER}")


def _real_name(name: str) -> str:
    """Return the name of the file that a placeholder stands for. Any other name stays as it is."""
    if name.startswith(".") and name.endswith(_PLACEHOLDER):
        return name[1:].removesuffix(_PLACEHOLDER)
    return name


def _not_downloaded(count: int) -> Unreachable:
    hint = "In the Finder, choose Download Now for the folder, and sync again."
    return Unreachable(f"iCloud has not downloaded {counted(count, 'file')} that this machine needs.", hint=hint)


def _folders(path: Path) -> list[str]:
    with os.scandir(path) as found:
        return sorted(each.name for each in found if each.is_dir(follow_symlinks=False))


def _read(path: Path) -> bytes | None:
    """Never more than an envelope can be. None for anything but a plain file that we may read."""
    with suppress(FileNotFoundError, PermissionError):
        if stat.S_ISREG(path.lstat().st_mode):
            with open(path, "rb") as file:
                return file.read(envelope_header.MAX_BYTES)
    return None


def _write(path: Path, data: bytes) -> None:
    """Unlike `files.write`, it replaces a link and leaves the mode to the umask: other users may share the folder."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(partial, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        files.remove(partial)
        raise
