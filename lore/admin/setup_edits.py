"""Working out and writing the edits that a step of setup or teardown makes to files."""

import errno
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lore.agents.agent_setup import AgentSetup, SetupStep
from lore.base import files
from lore.errors import Stale

# EBUSY: the file is a mount of its own, as in a container, and cannot be replaced.
_REFUSALS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


class FileEdit(NamedTuple):
    """A file's text before and after a step. None is no file."""

    path: Path
    before: str | None
    after: str | None


def plan(step: SetupStep, unwritten: dict[Path, str | None]) -> list[FileEdit]:
    """Return a step's edits. `unwritten` has what files would hold by now, where earlier edits were not written."""
    edits = []
    for path, rewrite in step.rewrites.items():
        before = unwritten[path] if path in unwritten else files.read_text(path, legacy=True)
        after = rewrite(before)
        if after != before:
            edits.append(FileEdit(path, before, after))
    return edits


def is_read_only(path: Path) -> bool:
    """Return whether a file, or the folder in which it would be replaced or made, may not be written."""
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not os.access(target, os.W_OK):
        return True
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    return not os.access(folder, os.W_OK)


def write(setup: AgentSetup, edits: list[FileEdit]) -> list[FileEdit]:
    """Write a step's files, each in the encoding that it has, and return the edits that the system refused.

    Nothing is written unless all of them can be encoded.
    """
    encoded = {}
    for path, before, after in edits:
        if files.read_text(path, legacy=True) != before:
            message = f"{path} changed while the question was open, so it was left alone."
            raise Stale(message, hint="Run this again.")
        if after is not None:
            encoded[path] = files.encode_like(path, after)
    # The receipt goes first, so that an interrupted setup can still be undone.
    created = _save_receipt(setup, edits)
    refused = []
    for edit in edits:
        try:
            _write_file(edit, encoded.get(edit.path, b""), was_created=str(edit.path) in created)
        except OSError as error:
            if error.errno not in _REFUSALS:
                raise
            refused.append(edit)
    return refused


def _write_file(edit: FileEdit, data: bytes, *, was_created: bool) -> None:
    path = edit.path
    if edit.after is None:
        files.remove(path)
        with suppress(OSError):
            path.parent.rmdir()
            path.parent.parent.rmdir()
    elif was_created and edit.after.strip() in ("", "{}") and not path.is_symlink():
        files.remove(path)
    else:
        files.write(path, [data])


def _save_receipt(setup: AgentSetup, edits: list[FileEdit]) -> set[str]:
    """Add the files and folders that these edits create to the receipt, and save it. Return all that setup created."""
    created = set(setup.receipt.get("created", []))
    created.update(str(edit.path) for edit in edits if edit.before is None)
    created.update(str(folder) for folder in (setup.home, *setup.home.parents) if not folder.exists())
    setup.receipt["created"] = sorted(created)
    if not is_read_only(setup.receipt_file):  # teardown also works without one
        files.write(setup.receipt_file, [json.dumps(setup.receipt, indent=2).encode()])
    return created
