"""What `lore setup` and `lore teardown` show of their changes: a summary for each agent, diffs, and JSON."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lore.admin.setup_and_teardown import AgentChanges
from lore.admin.setup_edits import FileEdit
from lore.base.secrets.scrub import scrub
from lore.base.text import pluralize

_FILES_NAMED = 3
_LINES_AROUND = 2  # in a diff that the person has to apply
_SETTINGS_SUFFIXES = (".json", ".jsonc", ".toml", ".yaml")


def summary_lines(agent: AgentChanges, *, diffs: bool) -> Iterator[str]:
    """Show what would change for an agent: a line for each change, and the files or else their diffs."""
    if not (agent.changes or agent.notes or agent.read_only):
        return
    yield agent.title
    for change in agent.changes:
        yield f"  {change.title}"
        if diffs:
            for edit in change.edits:
                yield f"  {_edit_verb(edit)} {edit.path}"
                yield from _diff_lines(edit)
    if agent.changes and not diffs:
        yield f"  Files: {_file_names([edit for change in agent.changes for edit in change.edits])}"
    if agent.read_only:
        yield f"  ! Read-only, and left for you to change: {_file_names(list(agent.read_only.values()))}"
    for note in agent.notes:
        yield f"  ! {note}"
    yield ""


def by_hand_lines(edits: Sequence[FileEdit], *, diffs: bool) -> Iterator[str]:
    """Show what the person has to change in read-only files. Unless `diffs`, skills and scripts are only named."""
    for edit in edits:
        link = f" It is a link to {edit.path.resolve()}." if edit.path.is_symlink() else ""
        yield f"{_edit_verb(edit).capitalize()} {edit.path} yourself, since it is read-only.{link}"
        if diffs or edit.path.suffix in _SETTINGS_SUFFIXES:
            yield from _diff_lines(edit, around=_LINES_AROUND)


def changes_json(agents: Sequence[AgentChanges]) -> dict[str, object]:
    changes = []
    skipped: list[dict[str, object]] = []
    for agent in agents:
        for change in agent.changes:
            files = _files_json(change.edits)
            changes.append({"agent": agent.title, "title": change.title, "files": files, "applied": change.applied})
        if agent.error:
            skipped.append({"agent": agent.title, "reason": agent.error.message, "files": []})
        if agent.read_only:
            files = _files_json(list(agent.read_only.values()))
            skipped.append({"agent": agent.title, "reason": "These files are read-only.", "files": files})
    return {"changes": changes, "notes": [note for agent in agents for note in agent.notes], "skipped": skipped}


def join_names(names: Sequence[str]) -> str:
    """Return names as "A, B and C"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _files_json(edits: Sequence[FileEdit]) -> list[dict[str, str]]:
    return [{"path": str(edit.path), "diff": "\n".join(_diff_lines(edit))} for edit in edits]


def _file_names(edits: Sequence[FileEdit]) -> str:
    """Name the first few files that are not skills or commands, and count the rest."""
    paths = list(dict.fromkeys(edit.path for edit in edits))
    named = [path for path in paths if path.suffix != ".md"][:_FILES_NAMED] or paths[:1]
    names = [_short_path(path) for path in named]
    if len(paths) > len(named):
        names.append(pluralize(len(paths) - len(named), "other"))
    return join_names(names)


def _short_path(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        return str("~" / path.relative_to(Path.home()))
    return str(path)


def _diff_lines(edit: FileEdit, *, around: int = 0) -> Iterator[str]:
    """Yield the changed lines and some `around` them, scrubbed: settings files hold other programs' credentials."""
    before = (edit.before or "").splitlines()
    after = (edit.after or "").splitlines()
    # Without the names of the files, and the position of the first change.
    for line in list(difflib.unified_diff(before, after, n=around, lineterm=""))[3:]:
        if not line.startswith("@@"):
            yield f"  {line[0]} {scrub(line[1:])}"
        elif around:
            yield "    ..."


def _edit_verb(edit: FileEdit) -> str:
    if edit.before is None:
        return "create"
    if edit.after is None:
        return "delete"
    return "change"
