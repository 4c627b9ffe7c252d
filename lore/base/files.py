"""The store's paths, owner-only atomic writes, cache files and reading text.

Light: the hook imports it. Even `lore.errors` is imported only where one is raised.
"""

from __future__ import annotations

import os
import sys
import time

from lore.base import fast_json, text_encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    StrPath = str | os.PathLike[str]

MAX_TEXT_FILE = 64 << 20
LOCK_TIMEOUT = 30.0  # seconds that a command waits for a lock
_RENAME_ATTEMPTS = 50 if sys.platform == "win32" else 1
# What the hook and the worker keep under the store's root. All of it can be deleted at any time.
LOCATIONS_CACHE = "cache/places"
CHECKOUTS_CACHE = "cache/checkouts"
SETTINGS_CACHE = "cache/settings.json"
SESSIONS_CACHE = "cache/sessions"
BELIEFS_SHOWN = "beliefs"  # in a conversation's folder there
ENDED_CONVERSATIONS = "cache/ended"  # a file for each conversation that ended or compacted, until it is reviewed
HOOK_FAILURE = "cache/hook-failure.json"
WORKER_FAILURE = "cache/worker-failure.json"
GIT_COPIES = "cache/git"
SMALL_MEMORY_MARK = "cache/small-memory"  # hooks that are installed have this path in their commands
# Not caches.
APPROVED_VARIABLES = "variables.json"
GIT_IGNORE = ".gitignore"
_IGNORE_ALL = b"# lore's keys, databases and conversations are private.\n*\n"


def store_root(env: Any) -> str:
    """Return the store's folder: LORE_ROOT, else `lore` in Claude Code's folder."""
    root: str = env.get("LORE_ROOT") or os.path.join(claude_home(env), "lore")
    return os.path.abspath(os.path.expanduser(root))


def claude_home(env: Any) -> str:
    return str(env.get("CLAUDE_CONFIG_DIR") or os.path.join(home(env), ".claude"))


def home(env: Any) -> str:
    return str(env.get("HOME") or os.path.expanduser("~"))


def has_small_memory_mark(root: StrPath) -> bool:
    """Return whether the mark is there and is not empty, as the hooks' `test -s` does."""
    try:
        return os.path.getsize(os.path.join(root, SMALL_MEMORY_MARK)) > 0
    except OSError:
        return False


def make_folder(path: StrPath) -> None:
    """Make a folder and its parents, all owner-only. `os.makedirs` gives the mode only to the last."""
    if not os.path.isdir(path):
        make_folder(os.path.dirname(os.path.abspath(path)))
        os.makedirs(path, 0o700, exist_ok=True)


def hide_from_git(root: StrPath) -> None:
    """Keep a store out of any repository around it, such as one of dotfiles. A person's own rules there come last."""
    path = os.path.join(root, GIT_IGNORE)
    try:
        rules = b""
        if os.path.exists(path):
            with open(path, "rb") as file:
                rules = file.read()
        if b"*" not in rules.splitlines() and os.path.isdir(root):
            write(path, [_IGNORE_ALL, rules])
    except OSError:
        pass  # a store that cannot be written can still be read


def write(path: StrPath, chunks: Iterable[bytes], *, durable: bool = True) -> None:
    """Replace a file whole. A symlink is written through, and an existing file keeps its mode."""
    target = os.path.realpath(path)
    make_folder(os.path.dirname(target))
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(chunks)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if os.path.exists(target):
            os.chmod(temporary, os.stat(target).st_mode & 0o777)
        replace(temporary, target, durable=durable)
    except BaseException as error:
        if os.path.exists(temporary):
            remove(temporary)
        if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
            error.filename = target
        raise


def replace(source: StrPath, target: StrPath, *, durable: bool = True) -> None:
    """Rename a file over another. With `durable`, a power cut does not bring the old one back."""
    # Windows refuses while the target is open, and its readers need only a moment.
    for attempts_left in reversed(range(_RENAME_ATTEMPTS)):
        try:
            os.replace(source, target)
            break
        except PermissionError:
            if not attempts_left:
                raise
            time.sleep(0.02)
    if durable:
        _flush_folder(os.path.dirname(os.path.abspath(target)))


def _flush_folder(path: str) -> None:
    try:
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError:
        pass  # Windows and some file systems cannot


def remove(path: StrPath) -> None:
    """Delete a file, if there is one."""
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass


def read_text(path: StrPath, *, limit: int = MAX_TEXT_FILE, legacy: bool = False) -> str | None:
    """Return a file's text, or None if it is absent. `legacy` allows encodings such as Windows-1252 beside Unicode."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return decode_text(data, path, limit, legacy=legacy)


def decode_text(data: bytes, path: StrPath, limit: int, *, legacy: bool = False) -> str:
    """Return the text in the bytes that were read from `path`. Raises if they are too many, or in no one encoding."""
    if len(data) > limit:
        from lore.errors import TooLarge

        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise TooLarge(f"{path} is larger than {size}.", hint="Check that it is the right file.")
    try:
        return data.decode(text_encoding.detect(data, legacy=legacy))
    except UnicodeDecodeError as error:
        from lore.errors import BadFile

        line = data.count(b"\n", 0, error.start) + 1
        raise BadFile(f"Line {line} of {path} is not UTF-8 text.", hint="Save the file as UTF-8.") from error


def encode_like(path: StrPath, text: str) -> bytes:
    """Return a file's new text in the encoding that the file has now, or in UTF-8 if it is absent."""
    try:
        with open(path, "rb") as file:
            is_big_endian = file.read(2) == b"\xfe\xff"
            encoding = text_encoding.detect_in_file(file, legacy=True)
    except (FileNotFoundError, NotADirectoryError):
        return text.encode()
    if encoding == "utf-16" and is_big_endian:  # Python's codec writes only this machine's byte order
        return f"\ufeff{text}".encode("utf-16-be")
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        from lore.errors import BadFile

        message = f"{path} is in {encoding}, which cannot hold {text[error.start]!r}."
        raise BadFile(message, hint="Save the file as UTF-8.") from error


def change_stamp(path: str, *, only_identity: bool = False) -> list[int] | None:
    """Return a value that changes when the file does, or None if it is absent.

    A folder's value, and with `only_identity` a file's, changes only when it is replaced.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    if only_identity or os.path.isdir(path):
        return [status.st_ino]
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def cache_path(root: StrPath, cache: str, folder: str) -> str:
    """Return the path of a folder's file in one of the caches.

    The name is made without importing a hash. Names can clash, so the file has to hold the folder too.
    """
    number = int.from_bytes(ascii(folder).encode()) % (2**61 - 1)
    return os.path.join(root, cache, f"{number:x}")


def read_cache(path: StrPath) -> Any:
    """Return the JSON value in a cache file, or None if the file is missing or broken."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_TEXT_FILE:
                return None
            return fast_json.loads(file.read())
    except (OSError, ValueError, RecursionError):
        return None


def write_cache(path: StrPath, value: object) -> bool:
    """Save a JSON value in a cache file, and return whether that worked."""
    try:
        write(path, [fast_json.dumps(value).encode()], durable=False)
    except OSError:
        return False
    return True


def record_failure(path: StrPath, cause: str) -> None:
    """Save the cause of a failure for `lore doctor`, from a process that has nobody to tell."""
    write_cache(path, {"at": int(time.time() * 1000), "cause": cause})
