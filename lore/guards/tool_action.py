"""What a tool call is about to do, in the same terms for every agent. Light: the hook imports it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class FileEdit:
    """A change to one file. A removal or a move adds no text.

    `old_text` is what `new_text` replaces. If it is None, `new_text` replaces whatever the file holds.
    """

    def __init__(self, path: str, new_text: str = "", old_text: str | None = "") -> None:
        self.path = path
        self.new_text = new_text
        self.old_text = old_text


class ToolAction:
    """A shell command, or the files that a tool edits or reads. A relative path starts at `cwd`."""

    def __init__(
        self, cwd: str, *, command: str = "", edits: Sequence[FileEdit] = (), reads: Sequence[str] = ()
    ) -> None:
        self.cwd = cwd
        self.command = command
        self.edits = edits
        self.reads = reads
