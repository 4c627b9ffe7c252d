"""Finding the instruction files that an agent loads by itself, by the declaration in its description.

In doubt, a file is not listed. Light: the hook imports it, and only the text of a file costs further imports.
"""

from __future__ import annotations

import os

from lore.agents.settings_reader import SettingsReader, UnsureWhatLoads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from lore.agents.description import Agent, InstructionSupport
    from lore.base.files import StrPath

_MAX_FILES = 500
_MAX_RULE_FOLDERS = 100
_MAX_INCLUDER_CHARS = 100_000  # searching a longer file would hold up a start
_PROSE_SUFFIXES = (".md", ".markdown", ".txt")


class LoadedFile:
    """An instruction file that reaches the model."""

    def __init__(self, path: str, name: str, text: str) -> None:
        self.path = path  # as the agent finds it, so it may be a symlink
        self.name = name  # from the checkout's top, with / between folders. Outside it, it begins with ~/ or /.
        self.text = text  # all of it, even if the agent cuts it off
        self.outer_globs: tuple[str, ...] = ()  # of the file that includes it
        self.cut_at_line: int | None = None  # the first line, from 1, that the agent does not get whole
        self.changed_at = 0  # in nanoseconds: the last change of it, or of a file that led to it

    @property
    def loaded_text(self) -> str:
        """The whole lines that the agent gets."""
        if self.cut_at_line is None:
            return self.text
        return "\n".join(self.text.split("\n")[: self.cut_at_line - 1])

    @property
    def is_in_checkout(self) -> bool:
        return not self.name.startswith("~/") and not os.path.isabs(self.name)

    def has_line(self, number: int) -> bool:
        return self.cut_at_line is None or number < self.cut_at_line


class LoadedFiles:
    """What an agent loads, and what decided that."""

    def __init__(self, reader: SettingsReader) -> None:
        self.at_start: list[LoadedFile] = []
        self.on_reading: list[LoadedFile] = []  # what it adds when it reads the file `touched`
        self.doubt = ""  # why lore cannot tell. Then no file is listed.
        self.variables = reader.variables
        self.stamps = reader.stamps


def loaded_files(
    agent: Agent, cwd: StrPath, top: StrPath, env: Mapping[str, str], touched: StrPath | None = None
) -> LoadedFiles:
    """Return the files that an agent loads if it starts in `cwd`, and then if it reads the file `touched`."""
    reader = SettingsReader(env, os.path.realpath(cwd), os.path.realpath(top))
    loaded = LoadedFiles(reader)
    support = agent.instructions
    if not support:
        loaded.doubt = "lore does not know its instruction files"
        return loaded
    try:
        if support.apply_settings:
            support = support.apply_settings(support, reader)
    except UnsureWhatLoads as doubt:
        loaded.doubt = str(doubt)
        return loaded
    finder = _Finder(support, reader)
    loaded.at_start = finder.find_at_start()
    if touched is not None and support.nested_file_tools:
        loaded.on_reading = finder.find_on_reading(os.path.abspath(os.path.join(reader.cwd, touched)))
    return loaded


def _is_inside(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(os.path.join(folder, ""))


class _Finder:
    def __init__(self, support: InstructionSupport, reader: SettingsReader) -> None:
        self._support = support
        self._reader = reader
        self._folders = reader.folders(from_root=support.reads_above_checkout)
        self._user_files = [reader.locate(file) for file in support.user_files]
        self._alternatives = support.names  # those that can still count, further down
        self._room = support.max_bytes
        self._found: list[LoadedFile] = []
        self._real_paths: set[str] = set()

    def find_at_start(self) -> list[LoadedFile]:
        for path in self._user_files:
            if self._reader.exists(path):
                self._add(path, includes_from=os.sep)
                break
        if self._support.user_rules_folder:
            for path in self._rule_files(self._reader.locate(self._support.user_rules_folder)):
                self._add_rule(path, "")
        if not self._support.chooses_in_each_folder:
            self._choose_for_all_folders()
        if os.path.isfile(os.path.join(self._reader.top, ".git")):
            self._folders = self._reader.folders()  # a worktree does not get the files of the checkout around it
        for folder in self._folders:
            self._add_main_files(folder)
            self._add_rules(folder)
        return self._take_found()

    def find_on_reading(self, touched: str) -> list[LoadedFile]:
        cwd = self._reader.cwd
        if os.path.realpath(touched) != touched or not _is_inside(touched, cwd):
            return []
        nested_folders = SettingsReader({}, os.path.dirname(touched), cwd).folders()[1:]
        for folder in nested_folders:
            self._add_main_files(folder)
        for folder in self._folders + nested_folders:
            self._add_rules(folder, touched)
        return self._take_found()

    def _take_found(self) -> list[LoadedFile]:
        found = self._found
        self._found = []
        return found

    def _choose_for_all_folders(self) -> None:
        for number, names in enumerate(self._support.names):
            if any(self._existing(folder, names) for folder in self._folders):
                self._alternatives = self._support.names[: number + 1]
                return

    def _existing(self, folder: str, names: tuple[str, ...]) -> list[str]:
        paths = [os.path.normpath(os.path.join(folder, name)) for name in names]
        return [path for path in paths if path not in self._user_files and self._reader.exists(path)]

    def _add_main_files(self, folder: str) -> None:
        for names in self._alternatives:
            paths = self._existing(folder, names)
            for path in paths:
                file = self._add(path, includes_from=self._include_boundary())
                self._count_against_limit(path, file)
            if paths:
                return

    def _include_boundary(self) -> str:
        if self._support.includes_from_checkout:
            return self._reader.top
        return self._reader.cwd

    def _count_against_limit(self, path: str, file: LoadedFile | None) -> None:
        if self._room is None:
            return
        size = (self._reader.stamps[path] or [0, 0])[1]
        if file and size > self._room:
            file.cut_at_line = file.text.encode().count(b"\n", 0, self._room) + 1
        self._room = max(self._room - size, 0)

    def _add_rules(self, folder: str, touched: str = "") -> None:
        if not self._support.rules_folder:
            return
        relative = ""
        if touched:
            relative = os.path.relpath(touched, folder).replace(os.sep, "/")
        for path in self._rule_files(os.path.normpath(os.path.join(folder, self._support.rules_folder))):
            if _is_inside(path, folder):
                self._add_rule(path, relative)

    def _rule_files(self, rules_folder: str) -> list[str]:
        paths = []
        if self._reader.exists(rules_folder):
            for _, (folder, _, names) in zip(range(_MAX_RULE_FOLDERS), os.walk(rules_folder), strict=False):
                self._reader.exists(folder)
                paths += [os.path.join(folder, name) for name in names if name.endswith(".md")]
        return sorted(paths)

    def _add_rule(self, path: str, touched: str) -> None:
        """Add a rule file that has no `paths`, or whose `paths` match the file `touched`."""
        text = self._read(path)
        if text is None:
            return
        from lore.instructions import rule_paths

        if rule_paths.is_loaded(text, touched):
            self._add(path, includes_from=None)

    def _read(self, path: str) -> str | None:
        """Return a file's text. Agents read only UTF-8, so in any other encoding it may not arrive as written."""
        data = self._reader.read_bytes(path)
        if data is None or b"\0" in data:
            return None
        try:
            return data.decode()
        except UnicodeDecodeError:
            return None

    def _add(
        self, path: str, *, includes_from: str | None, depth: int = 0, outer: LoadedFile | None = None
    ) -> LoadedFile | None:
        """Add a file, and what it includes from the folder `includes_from`."""
        real_path = os.path.realpath(path)
        if real_path in self._real_paths or len(self._real_paths) >= _MAX_FILES:
            return None
        text = self._read(path)
        if text is None:
            return None
        name = path
        for base, prefix in ((self._reader.variable("HOME"), "~/"), (self._reader.top, "")):
            if base and path.startswith(os.path.join(base, "")):
                name = prefix + os.path.relpath(path, base).replace(os.sep, "/")
        file = LoadedFile(path, name, text)
        file.changed_at = max((self._reader.stamps[path] or [])[2:])
        if outer:
            from lore.instructions.file_limits import read_limits

            file.outer_globs = read_limits(outer.text, outer.name, outer.outer_globs).globs
            file.changed_at = max(file.changed_at, outer.changed_at)
        self._real_paths.add(real_path)
        self._found.append(file)
        if includes_from and depth < self._support.include_depth and "@" in text and len(text) <= _MAX_INCLUDER_CHARS:
            self._add_includes(file, includes_from, depth + 1)
        return file

    def _add_includes(self, file: LoadedFile, boundary: str, depth: int) -> None:
        from lore.instructions.sure_includes import sure_includes

        folder = os.path.dirname(file.path)
        if os.path.realpath(folder) != os.path.dirname(os.path.realpath(file.path)):
            return  # agents differ in which of the two folders an include starts from
        for typed in sure_includes(file.text)[:_MAX_FILES]:
            if typed.startswith("~/") and not self._support.includes_from_checkout:
                typed = os.path.join(self._reader.variable("HOME"), typed[2:])
            path = os.path.normpath(os.path.join(folder, typed))
            if path.endswith(_PROSE_SUFFIXES) and _is_inside(path, boundary):
                self._add(path, includes_from=boundary, depth=depth, outer=file)
