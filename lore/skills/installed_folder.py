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
from lore.core.model.ops import Value, is_skill_name, skill_version
from lore.errors import BadFile, LoreError

RECEIPT = ".lore"
CopyState = Literal["absent", "foreign", "installed", "edited", "broken"]


class SkillCopy(NamedTuple):
    """A skill's folder as it was found. A foreign one is not lore's, and a broken one has a `problem`."""

    folder: Path
    state: CopyState
    value: Value | None = None  # what its file says
    problem: str = ""
    written_version: str = ""  # the version that lore last wrote there
    proposal: str = ""  # that was last staged from an edit of it
    has_secret: bool = False  # which its value lacks

    @property
    def file(self) -> Path:
        return self.folder / SKILL_FILE


def read(path: Path) -> Value:
    """Read and check a skill's file."""
    text = files.read_text(path, limit=skill_file.MAX_FILE_BYTES, legacy=True)
    if text is None:
        raise BadFile(f"There is no file {path}.")
    return skill_file.parse(text)


def owned_names(parent: Path) -> list[str]:
    """Return the names of the skills in this folder that have lore's receipt."""
    names = (receipt.parent.name for receipt in parent.glob(f"*/{RECEIPT}"))
    return [name for name in names if is_skill_name(name) and _read_receipt(parent / name)]


def inspect(parent: Path, name: str) -> SkillCopy:
    """Read a skill's folder, and work out which state it is in."""
    folder = parent / skill_file.require_name(name)
    file = folder / SKILL_FILE
    receipt = _read_receipt(folder)
    if folder.is_symlink() or file.is_symlink() or (not receipt and not _is_empty_or_missing(folder)):
        return SkillCopy(folder, "foreign")
    copy = SkillCopy(
        folder, "absent", written_version=str(receipt.get("version")), proposal=str(receipt.get("proposal", ""))
    )
    try:
        text = files.read_text(file, limit=skill_file.MAX_FILE_BYTES, legacy=True)
        if text is None:
            return copy
        if (
            skill_version(text) == copy.written_version
        ):  # not read as a skill: a later lore may scrub what this one did not
            return copy._replace(state="installed", value=Value("-", skill=name, body=text))
        value = skill_file.parse(text)
    except LoreError as error:
        return copy._replace(state="broken", problem=error.message)
    if value.skill != name:
        return copy._replace(state="broken", problem=f"It has been renamed to {value.skill}, and its folder has not.")
    has_secret = value.body.count(MARKER) > text.count(MARKER)
    if skill_version(value.body) == copy.written_version and not has_secret:
        return copy._replace(state="installed", value=value)
    return copy._replace(state="edited", value=value, has_secret=has_secret)


def install(copy: SkillCopy, value: Value) -> SkillCopy:
    """Write the skill's file and its receipt.

    The order leaves, after a crash, neither a file that looks foreign nor an old one that looks edited.
    """
    if copy.state == "absent":
        write_receipt(copy.folder, skill_version(value.body))
    files.write(copy.file, [value.body.encode()])
    write_receipt(copy.folder, skill_version(value.body))
    return SkillCopy(copy.folder, "installed", value)


def remove(copy: SkillCopy) -> None:
    """Delete the skill's file and its receipt. Files that someone put beside them stay."""
    for path in (copy.file, copy.folder / RECEIPT):
        files.remove(path)
    with suppress(OSError):
        copy.folder.rmdir()


def write_receipt(folder: Path, written_version: str, proposal: str = "") -> None:
    receipt = {"skill": folder.name, "version": written_version}
    if proposal:
        receipt["proposal"] = proposal
    files.write(folder / RECEIPT, [json.dumps(receipt).encode()])


def _is_empty_or_missing(folder: Path) -> bool:
    if folder.is_dir():
        return not os.listdir(folder)
    return not folder.exists()


def _read_receipt(folder: Path) -> dict[str, object]:
    """Return the receipt, empty if there is none. A copy of the folder under another name is the person's own."""
    receipt = files.read_cache(folder / RECEIPT)
    if isinstance(receipt, dict) and receipt.get("skill") == folder.name:
        return receipt
    return {}
