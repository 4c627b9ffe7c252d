"""A skill's folder among an agent's skills. It is lore's only if it has lore's receipt."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from lore.base import files
from lore.base.secrets.value_kinds import MARKER
from lore.core.model import skill_file
from lore.core.model.conversations import SKILL_FILE
from lore.core.model.ops import Value, is_skill_name, version
from lore.errors import BadFile, LoreError

RECEIPT = ".lore"
State = Literal["absent", "foreign", "installed", "edited", "broken"]


class Copy(NamedTuple):
    folder: Path
    state: State
    value: Value | None = None  # what its file says
    problem: str = ""
    written: str = ""  # the version that lore last wrote there
    proposal: str = ""  # that was last staged from an edit of it
    has_secret: bool = False  # which its value lacks

    @property
    def file(self) -> Path:
        return self.folder / SKILL_FILE


def read(path: Path) -> Value:
    if (text := files.read_text(path, limit=skill_file.MAX_FILE_BYTES)) is None:
        raise BadFile(f"There is no file {path}.")
    return skill_file.read(text)


def owned(parent: Path) -> list[str]:
    names = (each.parent.name for each in parent.glob(f"*/{RECEIPT}"))
    return [name for name in names if is_skill_name(name) and _receipt(parent / name)]


def look(parent: Path, name: str) -> Copy:
    folder = parent / skill_file.require_name(name)
    file, receipt = folder / SKILL_FILE, _receipt(folder)
    if folder.is_symlink() or file.is_symlink() or (not receipt and not _is_free(folder)):
        return Copy(folder, "foreign")
    copy = Copy(folder, "absent", written=str(receipt.get("version")), proposal=str(receipt.get("proposal", "")))
    try:
        if (text := files.read_text(file, limit=skill_file.MAX_FILE_BYTES)) is None:
            return copy
        if version(text) == copy.written:  # not through `skills.read`: a later lore may scrub what this one did not
            return copy._replace(state="installed", value=Value("-", skill=name, body=text))
        value = skill_file.read(text)
    except LoreError as error:
        return copy._replace(state="broken", problem=error.message)
    if value.skill != name:
        return copy._replace(state="broken", problem=f"It has been renamed to {value.skill}, and its folder has not.")
    has_secret = value.body.count(MARKER) > text.count(MARKER)
    is_as_written = version(value.body) == copy.written and not has_secret
    return copy._replace(state="installed" if is_as_written else "edited", value=value, has_secret=has_secret)


def install(copy: Copy, value: Value) -> Copy:
    """In an order that leaves, after a crash, neither a file that looks foreign nor an old one that looks edited."""
    if copy.state == "absent":
        sign(copy.folder, version(value.body))
    files.write(copy.file, [value.body.encode()])
    sign(copy.folder, version(value.body))
    return Copy(copy.folder, "installed", value)


def remove(copy: Copy) -> None:
    """Files that someone put beside it stay."""
    for path in (copy.file, copy.folder / RECEIPT):
        files.remove(path)
    with suppress(OSError):
        copy.folder.rmdir()


def sign(folder: Path, written: str, proposal: str = "") -> None:
    receipt = {"skill": folder.name, "version": written} | ({"proposal": proposal} if proposal else {})
    files.write(folder / RECEIPT, [json.dumps(receipt).encode()])


def _is_free(folder: Path) -> bool:
    return not os.listdir(folder) if folder.is_dir() else not folder.exists()


def _receipt(folder: Path) -> dict[str, object]:
    """Empty if there is none. A copy of the folder under another name is the person's own."""
    receipt = files.read_cache(folder / RECEIPT)
    return receipt if isinstance(receipt, dict) and receipt.get("skill") == folder.name else {}
