"""Finding the files of a checkout that a tool or a parsed command changes. Light: the hook imports it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.guards.checkout_paths import CheckoutPaths
    from lore.guards.shell.steps import Script
    from lore.guards.tool_action import FileEdit, ToolAction


class ChangedFile:
    """A `FileEdit` whose path starts at the checkout's top. `step` is the place in a command that makes it."""

    def __init__(self, path: str, absolute: str, edit: FileEdit, step: int, *, is_unseen_folder: bool = False) -> None:
        self.path = path
        self.absolute = absolute
        self.new_text = edit.new_text
        self.old_text = edit.old_text
        self.step = step
        self.is_unseen_folder = is_unseen_folder  # it goes as a whole, and the disk does not show what it holds


def of_tool(action: ToolAction, paths: CheckoutPaths) -> list[ChangedFile]:
    changes = []
    for edit in action.edits:
        absolute = os.path.join(action.cwd, edit.path)
        changes += [ChangedFile(path, absolute, edit, 0) for path in paths.relative(absolute) if path]
    return changes


def of_script(script: Script, paths: CheckoutPaths) -> list[ChangedFile]:
    from lore.guards.shell import edits
    from lore.guards.shell.steps import UNKNOWN

    changes = []
    for position, step in enumerate(script.steps):
        for edit in edits.of_step(step, paths):
            is_removal = isinstance(edit, edits.Removal)
            for path in paths.relative(edit.path, follow_link=not is_removal):
                shown = path.replace(f"{UNKNOWN}$", "$").replace(UNKNOWN, "…")
                if path:
                    changes.append(ChangedFile(shown, edit.path, edit, position))
                if path and isinstance(edit, edits.Removal) and edit.may_be_folder:
                    changes.append(ChangedFile(f"{shown}/", edit.path, edit, position, is_unseen_folder=True))
    return changes
