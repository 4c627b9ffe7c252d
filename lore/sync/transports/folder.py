"""A shared folder as a remote: a file-sync tool, a network mount or a stick. Its content is not trusted."""

import errno
import os
import stat
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from lore.base import files, sqlite_errors
from lore.base.text import pluralize
from lore.errors import BadFile, Damaged, Unreachable, Unwritable
from lore.wire import calls, envelope_header, envelope_store, folder_layout

# Beside a file that a reader found damaged. It may only be half copied, so it is not deleted; it is just not listed.
_SUSPECT_SUFFIX = ".suspect"
_SYSTEM_FILES = ("desktop.ini", "thumbs.db", "icon\r", "lost+found", "system volume information")
# Hidden files, and what a NAS or Windows keeps in every share, such as @eaDir, #recycle and $RECYCLE.BIN.
_SYSTEM_PREFIXES = (".", "@", "#", "$")
# iCloud Drive leaves `.NAME.icloud` in the place of a file that it has not downloaded.
_PLACEHOLDER_SUFFIX = ".icloud"
_FILES_AT_ONCE = 16  # a disk or a network mount flushes several in the time of one


class FolderRemote(envelope_store.EnvelopeStore):
    """Envelopes as files in a folder. A missing folder is made only for a remote that has never synced."""

    def __init__(self, path: Path, *, has_synced: bool) -> None:
        self._path = path
        self._marker = path / folder_layout.MARKER
        self._not_downloaded: set[str] = set()
        if not path.is_dir():
            if has_synced or path.exists() or not path.parent.is_dir():
                # It may be a drive that is not mounted; a new folder in its place would swallow every push.
                raise Unreachable("There is no such folder.", hint="Mount it, or make it; a sync fills an empty one.")
            with _explaining_os_errors():
                path.mkdir(exist_ok=True)
        self.writable = os.access(path, os.W_OK)

    def ask(self, call: calls.Call[calls.R]) -> calls.R:
        with _explaining_os_errors():
            return super().ask(call)

    @contextmanager
    def explaining_placeholders(self) -> Iterator[None]:
        """Give iCloud as the cause, where a run was incomplete because files are not downloaded."""
        try:
            yield
        except Damaged:
            if self._not_downloaded:
                raise _not_downloaded_error(len(self._not_downloaded)) from None
            raise

    def pinned_kid(self) -> bytes | None:
        names = os.listdir(self._path)  # first, since another machine may be writing the marker just now
        if os.path.lexists(self._marker):
            return folder_layout.decode_marker(_read(self._marker) or b"")
        if _placeholder(self._marker).exists():
            raise _not_downloaded_error(1)
        if (self._path / "HEAD").exists() and (self._path / "objects").exists():
            raise BadFile("That is a git repository.", hint="Put git+ before its path.")
        if not all(_belongs_in_folder(name) for name in names):
            raise BadFile("The folder holds other files.", hint=f"Name an empty one, such as {self._path / 'lore'}.")
        # A file-sync tool may bring the envelopes before the marker.
        for entry in self.index():
            sealed = self._read_if_whole(entry)
            if sealed:
                return envelope_header.kid(sealed)
        return None

    def index(self, lane: bytes | None = None, start: int = 0) -> Iterator[envelope_store.IndexEntry]:
        for lane_folder in _subfolders(self._path):
            if not folder_layout.LANE.fullmatch(lane_folder):
                continue
            if lane is not None and lane_folder != lane.hex():
                continue
            for bucket_folder in _subfolders(self._path / lane_folder):
                if bucket_folder >= f"{start:02x}":
                    yield from self._bucket_entries(f"{lane_folder}/{bucket_folder}")

    def read(self, lane: bytes, names: list[bytes]) -> Iterator[bytes]:
        for name in names:
            path = os.path.join(self._path, folder_layout.envelope_path(lane, name))
            data = _read(path)
            if data is None and _placeholder(Path(path)).exists():
                self._not_downloaded.add(path)
            if data is not None and envelope_header.index_entry(data) != (lane, name):
                with suppress(OSError):
                    _write(path + _SUSPECT_SUFFIX, b"")
            yield data or b""

    def pin(self, call: calls.PinCall) -> calls.Done:
        self.check_key(call.kid)
        if not os.path.lexists(self._marker):
            _write(self._marker, folder_layout.encode_marker(call.kid))
        return calls.Done()

    def put(self, call: calls.PutCall) -> calls.Done:
        self.pin(calls.PinCall(call.kid))
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            for group in calls.paged(call.envelopes, len, _FILES_AT_ONCE):
                contents = {self._prepare_path(sealed): sealed for sealed in group}
                _write_all(contents, pool)
                for path in contents:
                    files.remove(path + _SUSPECT_SUFFIX)
        return calls.Done(len(call.envelopes))

    def _prepare_path(self, sealed: bytes) -> str:
        """Return the path for an envelope, and make its folders."""
        path = os.path.join(self._path, folder_layout.envelope_path(*envelope_header.index_entry(sealed)))
        bucket_folder = os.path.dirname(path)
        for folder in (os.path.dirname(bucket_folder), bucket_folder):
            if os.path.islink(folder):
                raise BadFile(f"{folder} is a link, and lore writes through none here.", hint="Remove it.")
            if not os.path.isdir(folder):
                Path(folder).mkdir(exist_ok=True)
        return path

    def delete(self, call: calls.DeleteCall) -> calls.Done:
        for name in call.names:
            path = self._path / folder_layout.envelope_path(call.lane, name)
            # A file-sync tool's conflict copy, or a write that was cut short, has the name in its own.
            for copy in path.parent.glob(f"*{path.name}*"):
                files.remove(copy)
        return calls.Done(len(call.names))

    def repin(self, call: calls.RepinCall) -> calls.Done:
        entries = list(self.index())
        envelope_store.check_unchanged(entries, call)
        # A file that is only half copied is not listed, and stays. Once it is whole, it is staged for review.
        for entry in entries:
            path = self._path / folder_layout.envelope_path(*entry)
            files.remove(path)
            files.remove(_placeholder(path))
            with suppress(OSError):
                path.parent.rmdir()
                path.parent.parent.rmdir()
        # Last, so that until then a second try still knows the key of what is left.
        _write(self._marker, folder_layout.encode_marker(call.kid))
        return calls.Done()

    def _bucket_entries(self, folder: str) -> Iterator[envelope_store.IndexEntry]:
        try:
            with os.scandir(self._path / folder) as children:
                names = {_real_name(child.name) for child in children if child.is_file(follow_symlinks=False)}
        except FileNotFoundError:
            return
        for name in sorted(names):
            entry = folder_layout.parse_path(f"{folder}/{name}")
            if entry is None:
                continue
            is_suspect = name + _SUSPECT_SUFFIX in names
            if not is_suspect or self._read_if_whole(entry):
                yield entry

    def _read_if_whole(self, entry: envelope_store.IndexEntry) -> bytes | None:
        sealed = _read(self._path / folder_layout.envelope_path(*entry))
        if sealed and envelope_header.index_entry(sealed) == entry:
            return sealed
        return None


@contextmanager
def _explaining_os_errors() -> Iterator[None]:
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


def _belongs_in_folder(name: str) -> bool:
    if name.startswith(_SYSTEM_PREFIXES) or name.lower() in _SYSTEM_FILES:
        return True
    return bool(folder_layout.LANE.fullmatch(name))


def _placeholder(path: Path) -> Path:
    return path.with_name(f".{path.name}{_PLACEHOLDER_SUFFIX}")


def _real_name(name: str) -> str:
    """Return the name of the file that a placeholder stands for. Any other name stays as it is."""
    if name.startswith(".") and name.endswith(_PLACEHOLDER_SUFFIX):
        return name[1:].removesuffix(_PLACEHOLDER_SUFFIX)
    return name


def _not_downloaded_error(count: int) -> Unreachable:
    hint = "In the Finder, choose Download Now for the folder, and sync again."
    return Unreachable(f"iCloud has not downloaded {pluralize(count, 'file')} that this machine needs.", hint=hint)


def _subfolders(path: Path) -> list[str]:
    with os.scandir(path) as children:
        return sorted(child.name for child in children if child.is_dir(follow_symlinks=False))


def _read(path: Path | str) -> bytes | None:
    """Return at most an envelope's worth of a file, or None for anything but a plain file that we may read."""
    with suppress(FileNotFoundError, PermissionError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                return file.read(min(status.st_size, envelope_header.MAX_BYTES))
    return None


def _write(path: Path | str, data: bytes) -> None:
    with ThreadPoolExecutor(1) as pool:
        _write_all({str(path): data}, pool)


def _write_all(contents: dict[str, bytes], pool: Executor) -> None:
    """Write files atomically, by path. They are flushed side by side, and appear in order.

    Unlike `files.write`, it replaces a link and leaves the mode to the umask: other users may share the folder.
    """
    partials = [_partial_path(path) for path in contents]
    writes = []
    try:
        for partial, data in zip(partials, contents.values(), strict=True):
            writes.append(pool.submit(_write_and_flush, partial, data))
        for write, partial, path in zip(writes, partials, contents, strict=True):
            write.result()
            os.replace(partial, path)
    except BaseException:
        wait(writes)
        for partial in partials:
            files.remove(partial)
        raise


def _partial_path(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")


def _write_and_flush(path: str, data: bytes) -> None:
    with open(path, "xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
