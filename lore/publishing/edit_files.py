"""Editing a checkout's instruction files and its rules file, in memory, so that they hold some facts or lack them."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.model.facts import StoredFact
from lore.core.model.guards import parse_guards
from lore.core.model.ops import Guard, Value
from lore.errors import BadFile, InvalidValue
from lore.publishing import marked_block, rules_file
from lore.publishing.choose_files import FileChooser
from lore.publishing.exact_file import ExactFile
from lore.publishing.fact_line import Wording, format_item, only_folder, parse_item
from lore.publishing.git_history import GitHistory
from lore.publishing.shared_files import SharedFiles, paths_of_file


class FileEditor:
    """Collects the edits of one run. `finish` returns the files to write, and `notes` are for the person."""

    def __init__(self, ctx: Context, shared: SharedFiles, git: GitHistory, named_file: Path | None) -> None:
        self._shared = shared
        self._git = git
        self._chooser = FileChooser(ctx, shared, git)
        self._named: ExactFile | None = None
        if named_file is not None:
            name = Path(os.path.relpath(os.path.realpath(ctx.cwd / named_file.parent), shared.top)) / named_file.name
            self._named = self._chooser.writable_file(name.as_posix())
        self._new_items: dict[str, list[str]] = {}  # by a file's name
        self._new_rules: list[str] = []
        self._placed: list[tuple[Wording, list[str]]] = []  # with the files that are to say it
        self.notes: list[str] = []

    def put(self, fact: StoredFact, earlier: Sequence[Wording], past_guards: set[Guard]) -> tuple[list[str], bool]:
        """Have the files say a fact, in the place of its `earlier` wordings. Guards that it never had stay.

        Returns the files that then say it, and whether anything had to change.
        """
        wording = Wording.of_value(fact.value)
        wordings = [wording, *earlier]
        lines = [line for line in self._shared.lines if line.wording in wordings]
        in_prose = {line.file for line in lines if not line.is_published and line.wording == wording}
        in_block = {line.file for line in lines if line.is_published}
        if self._named:
            self._require_fit(self._named, wording)
            targets = {self._named.name} - in_prose
            targets |= {name for name in in_block if self._fits(name, wording)}
            targets = self._chooser.without_repeats(wording, targets, self._named.name)
        else:
            staying = {line.file for line in lines if line.is_published and line.wording.paths == wording.paths}
            targets = self._chooser.choose(wording, in_prose, staying)
        is_changed = False
        for name in sorted(targets | in_block):
            is_changed |= self._edit_items(name, wordings, wording if name in targets else None)
        listed = [guard for rule in self._shared.rules if rule.wording in wordings for guard in rule.guards]
        guards = parse_guards([*fact.value.guards, *(guard for guard in listed if guard not in past_guards)])
        is_changed |= self._edit_rule(wordings, replace(fact.value, guards=guards))
        for line in lines:
            if not line.is_published and line.wording != wording:
                self._note(f"{line.file}:{line.number} has an earlier wording outside lore's markers. Edit it by hand.")
        if fact.value.expires:
            self._note("A line in a file does not expire with its fact. `lore publish --check` names it then.")
        holders = sorted(targets | in_prose)
        self._placed.append((wording, holders))
        return holders, is_changed

    def take_out(self, wordings: Sequence[Wording]) -> list[str]:
        """Take a fact's published lines and its rule out, and return the files that had them."""
        changed = []
        for line in self._shared.lines:
            if line.wording not in wordings or (self._named and line.file != self._named.name):
                continue
            if not line.is_published:
                self._note(f"{line.file}:{line.number} says it outside lore's markers. Edit that by hand.")
            elif self._edit_items(line.file, wordings, None):
                changed.append(line.file)
        if not self.is_still_published(wordings) and self._edit_rule(wordings, None):
            changed.append(rules_file.NAME)
        return changed

    def is_still_published(self, wordings: Sequence[Wording]) -> bool:
        """Return whether another file has a fact that is taken out of only the named one."""
        holders = {line.file for line in self._shared.lines if line.is_published and line.wording in wordings}
        return bool(self._named and holders - {self._named.name})

    def finish(self) -> list[ExactFile]:
        """Add the new lines, check that they read back, and return the files that changed."""
        shared = self._shared
        shared.require_sound()
        for name, items in self._new_items.items():
            cut_off = self._chooser.note_on_size(name, items)
            other_branches = self._git.on_other_branches(name)
            if not _has_list(shared.files[name]) and any(map(_has_list, other_branches)):
                self._note(
                    f"Another branch has begun lore's list in {name}, so the two will conflict. "
                    "Keep the lines of both then, or publish after that branch is merged."
                )
            marked_block.add_items(shared.files[name], items, other_branches, is_too_long=bool(cut_off))
            if cut_off:
                self._note(cut_off)
        if self._new_rules:
            rules_file.add_lines(shared.rules_file, self._new_rules, self._git.on_other_branches(rules_file.NAME))
        changed = [file for file in shared.files.values() if file.is_changed]
        for file in changed:
            marked_block.remove_block_if_empty(file)
            file.is_deleted = not file.lines and file.name not in shared.linked
        if shared.rules_file.is_changed:
            changed.append(shared.rules_file)
            if rules_file.has_only_scaffolding(shared.rules_file):
                shared.rules_file.lines.clear()
                shared.rules_file.is_deleted = True
        shared.lines = shared.read_lines()
        shared.rules = rules_file.read_rules(shared.rules_file)[0]
        self._require_read_back()
        self._note_who_misses_it(changed)
        return changed

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _paths_of(self, name: str) -> tuple[str, ...]:
        return paths_of_file(self._shared.files[name], self._shared.placements[name])

    def _fits(self, name: str, wording: Wording) -> bool:
        """Return whether agents load the file wherever the fact applies."""
        file_paths = self._paths_of(name)
        if not file_paths or file_paths == wording.paths:
            return True
        folder = only_folder(file_paths)
        globs = [glob.lstrip("!/") for glob in wording.paths]
        return bool(folder and globs) and all(glob.startswith(f"{folder}/") for glob in globs)

    def _require_fit(self, file: ExactFile, wording: Wording) -> None:
        if not self._fits(file.name, wording):
            globs = ", ".join(self._paths_of(file.name))
            message = (
                f'{file.name} is only for {globs}, and "{excerpt(wording.text)}" is for more. Nothing was written.'
            )
            raise InvalidValue(message, hint="Leave out --file, or name a file that is for all of it.")

    def _edit_items(self, name: str, wordings: Sequence[Wording], wanted: Wording | None) -> bool:
        """Leave a file with one item that says `wanted` in the place of these wordings, or with none."""
        file = self._shared.files[name]
        paths = self._paths_of(name)
        published = marked_block.read_layout(file).published
        items = [item for item in published if parse_item(item.text, paths) in wordings]
        if wanted and not items:
            self._new_items.setdefault(name, []).append(format_item(wanted, paths))
            return True
        surplus = items[1:] if wanted else items
        for item in reversed(surplus):
            file.delete(item.start, item.end)
        if wanted and parse_item(items[0].text, paths) != wanted:
            marked_block.replace_item(file, items[0], format_item(wanted, paths))
            return True
        return bool(surplus)

    def _edit_rule(self, wordings: Sequence[Wording], value: Value | None) -> bool:
        """Leave the rules file with one line for the value in the place of these wordings, if it needs one."""
        file = self._shared.rules_file
        if value and not value.guards and (not value.paths or only_folder(value.paths)):
            value = None
        rules = [rule for rule in rules_file.read_rules(file)[0] if rule.wording in wordings]
        if value and not rules:
            self._new_rules.append(rules_file.format_rule(value))
            return True
        surplus = rules[1:] if value else rules
        for rule in reversed(surplus):
            file.delete(rule.line - 1, rule.line)
        if value and (rules[0].wording != Wording.of_value(value) or set(rules[0].guards) != set(value.guards)):
            file.insert(rules[0].line - 1, [rules_file.format_rule(value)])
            file.delete(rules[0].line, rules[0].line + 1)
            return True
        return bool(surplus)

    def _require_read_back(self) -> None:
        """Raise if a line would not be read as it was meant, as after a code block that is never closed."""
        said = {(line.wording, line.file) for line in self._shared.lines}
        for wording, holders in self._placed:
            for name in holders:
                if (wording, name) not in said or marked_block.read_layout(self._shared.files[name]).problems:
                    message = f"In {name}, the new line would be inside a code block or a comment. Nothing was written."
                    raise BadFile(message, hint="Close the ``` or <!-- that is left open in it.")

    def _note_who_misses_it(self, changed: Sequence[ExactFile]) -> None:
        for wording, holders in self._placed:
            for note in self._chooser.notes_on(wording, holders):
                self._note(note)
        for name in self._git.ignored(file.name for file in changed if not file.is_deleted):
            self._note(f"Git ignores {name}, so teammates would not get it.")


def _has_list(file: ExactFile) -> bool:
    return bool(marked_block.read_layout(file).published)
