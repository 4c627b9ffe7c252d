"""Reading the patch format of Codex's and OpenCode's `apply_patch`. Light: the hook imports it."""

from __future__ import annotations

from lore.guards.tool_action import FileEdit

_ADD = "*** Add File:"
_DELETE = "*** Delete File:"
_UPDATE = "*** Update File:"
_MOVE = "*** Move to:"


def edits_of_patch(patch: str) -> list[FileEdit]:
    """Return an edit for each file that a patch adds, changes or deletes, and for both ends of a move."""
    sections: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        # Within an update, a line that begins with a space is context, whatever follows.
        is_context = line.startswith(" ") and bool(sections) and sections[-1][0].startswith(_UPDATE)
        if line.strip().startswith((_ADD, _DELETE, _UPDATE)) and not is_context:
            sections.append((line.strip(), []))
        elif sections:
            sections[-1][1].append(line)
    return [edit for header, lines in sections for edit in _edits_of_section(header, lines) if edit.path]


def _edits_of_section(header: str, lines: list[str]) -> list[FileEdit]:
    path = header.partition(":")[2].strip()
    added = "\n".join(line[1:] for line in lines if line.startswith("+"))
    removed = "\n".join(line[1:] for line in lines if line.startswith("-"))
    if header.startswith(_DELETE):
        return [FileEdit(path)]
    if header.startswith(_ADD):
        return [FileEdit(path, added, None)]
    if lines and lines[0].startswith(_MOVE):
        return [FileEdit(path), FileEdit(lines[0].removeprefix(_MOVE).strip(), added, removed)]
    return [FileEdit(path, added, removed)]
