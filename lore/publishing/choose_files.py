"""Choosing the files that a fact goes to, so that each agent loads it exactly once, and saying which would not."""

import os
import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import combinations

from lore.agents import registry
from lore.agents.description import Agent, InstructionSupport
from lore.agents.settings_reader import SettingsReader, UnsureWhatLoads
from lore.core.context import Context
from lore.errors import BadFile, LoreError
from lore.instructions.sure_includes import sure_includes
from lore.publishing.exact_file import ExactFile, resolve_inside
from lore.publishing.fact_line import Wording, only_folder
from lore.publishing.git_history import GitHistory
from lore.publishing.shared_files import SharedFiles, is_personal

_CREATABLE = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_PROSE_ENDINGS = (".md", ".mdc", ".mdx", ".markdown", ".txt", "rules")
_MAX_CANDIDATES = 8
_FRAME_BYTES = 100  # the markers, the heading and the bullets


class FileChooser:
    """Knows which of a checkout's files each agent loads, also once new ones are there. It deals in real names."""

    def __init__(self, ctx: Context, shared: SharedFiles, git: GitHistory) -> None:
        self._ctx = ctx
        self._shared = shared
        self._git = git
        self._planned: set[str] = set()  # chosen in this run, and perhaps not yet on disk
        self._real_names: dict[str, str] = {}
        self._includes: dict[str, list[str]] = {}
        self._ignored: dict[str, bool] = {}
        self._choices: dict[tuple[object, ...], set[str]] = {}

    def writable_file(self, name: str) -> ExactFile:
        """Return a file that facts may be written to, or raise."""
        real_name = resolve_inside(self._shared.top, name)
        if not real_name.lower().endswith(_PROSE_ENDINGS):
            raise BadFile(f"{real_name} is not a Markdown file.", hint="Name one with --file, such as AGENTS.md.")
        file = self._shared.file(name)
        if "\0" in file.text:
            raise BadFile(f"{name} is not a text file.", hint="Name another with --file.")
        return file

    def choose(self, wording: Wording, in_prose: set[str], in_block: set[str]) -> set[str]:
        """Return the files whose list is to have a fact. Those `in_prose` say it anyway, and those `in_block` did."""
        folder = self._folder_for(wording)
        question = folder, frozenset(in_prose), frozenset(in_block)
        if question not in self._choices:
            names = self._candidates(folder) | {name: name for name in in_block}
            real_names = [name for name in names if name not in in_prose][:_MAX_CANDIDATES]
            subsets = [set(some) for size in range(len(real_names) + 1) for some in combinations(real_names, size)]
            best = min(subsets, key=lambda subset: self._cost(folder, subset, in_prose, in_block))
            self._choices[question] = {self.writable_file(names[name]).name for name in best}
        self._planned |= self._choices[question]
        return set(self._choices[question])

    def without_repeats(self, wording: Wording, targets: set[str], named: str) -> set[str]:
        """Return the files without those that an agent loads together with the one that the person named."""
        self._planned.add(named)
        kept = set(targets)
        for _, support in self._agents:
            loaded = self._loaded(support, self._folder_for(wording), targets)
            if named in loaded:
                kept -= set(loaded) - {named}
        return kept

    def note_on_size(self, name: str, new_items: list[str]) -> str:
        """Return a note if an agent would not read a file to its end, with these items in it."""
        text = "\n".join([self._shared.files[name].text, *new_items])
        size = len(text.encode(errors="replace")) + _FRAME_BYTES
        for agent, support in self._agents:
            is_loaded = name in self._loaded(support, posixpath.dirname(name), [name])
            if is_loaded and support.max_bytes is not None and size > support.max_bytes:
                limit = f"{agent.title} reads only the first {support.max_bytes:,} bytes of {name}"
                return f"{limit}, so it misses the file's end. Each new line makes that a little more."
        return ""

    def reaches_every_agent(self, wording: Wording, holders: Collection[str]) -> bool:
        loaded = [self._loaded(support, self._folder_for(wording), holders) for _, support in self._agents]
        return all(set(holders).intersection(names) for names in loaded)

    def notes_on(self, wording: Wording, holders: list[str]) -> Iterator[str]:
        """Yield what keeps an agent from getting a fact exactly once from these files."""
        folder = self._folder_for(wording)
        names = ", ".join(holders)
        for agent, support in self._agents:
            loaded = self._loaded(support, folder, holders, with_personal=True)
            reaching = [name for name in holders if name in loaded]
            if not reaching:
                yield f"{agent.title} would not get it from {names}: here it loads {', '.join(loaded) or 'no file'}."
            elif len(reaching) > 1:
                yield f"{agent.title} gets it twice, from {' and '.join(reaching)}. Take one out by hand."
            else:
                yield from self._notes_on_file(agent, support, wording, reaching[0], loaded)
        for agent in registry.all_agents():
            if agent.instructions:
                yield from self._notes_on_shadowing(agent, agent.instructions, folder)
        for title in self._unknown_agents:
            yield f"lore does not know whether {title} loads {names}."

    def _notes_on_file(
        self, agent: Agent, support: InstructionSupport, wording: Wording, name: str, loaded: list[str]
    ) -> Iterator[str]:
        file = self._shared.files[name]
        folder = self._folder_for(wording)
        if folder and name.startswith(f"{folder}/") and not support.nested_file_tools:
            yield f"{agent.title} is sure to load {name} only when it starts in {folder}/."
        if file.encoding != "utf-8":
            yield f"{name} is in {file.encoding}, and agents read UTF-8. They may get it garbled."
        if support.max_bytes is None:
            return
        number = min(line.number for line in self._shared.lines if (line.wording, line.file) == (wording, name))
        earlier = [self._shared.files[other] for other in loaded[: loaded.index(name)] if other in self._shared.files]
        text = "".join([*(other.text for other in earlier), *file.lines[:number]])
        if len(text.encode(errors="replace")) > support.max_bytes:
            yield (
                f"{agent.title} would not get it from {name}: it reads only the first {support.max_bytes:,} bytes. "
                "Shorten the file, or move lore's markers and their lines up."
            )

    def _notes_on_shadowing(self, agent: Agent, support: InstructionSupport, folder: str) -> Iterator[str]:
        """Yield a note if a new file keeps an agent from loading one that was there, whether or not it is served."""
        loaded = self._loaded(support, folder, (), with_personal=True)
        before = self._loaded(support, folder, (), with_personal=True, with_planned=False)
        lost = [name for name in before if name not in loaded]
        if lost:
            new = ", ".join(name for name in loaded if name not in before)
            yield f"{agent.title} now loads {new} in the place of {', '.join(lost)}."

    @cached_property
    def _connected(self) -> list[Agent]:
        connected = []
        for agent in registry.with_setup():
            with suppress(LoreError, OSError):  # doctor names a broken settings file
                if agent.setup(self._ctx.env).is_connected():
                    connected.append(agent)
        return connected

    @property
    def _unknown_agents(self) -> list[str]:
        return [agent.title for agent in self._connected if not agent.instructions]

    @cached_property
    def _agents(self) -> list[tuple[Agent, InstructionSupport]]:
        """The agents to serve: the usual ones, those connected here, and those that the checkout has a file for."""
        served = []
        connected = {agent.name for agent in self._connected}
        claimed: set[str] = set()
        for agent in registry.all_agents():
            if not agent.instructions:
                continue
            own_names = set(_CREATABLE).intersection(_all_names(agent.instructions)) - claimed
            has_own_file = any((self._shared.top / name).exists() for name in own_names)
            if agent.instructions.is_always_published_for or agent.name in connected or has_own_file:
                served.append((agent, self._with_settings(agent.instructions)))
            claimed |= own_names
        return served

    def _with_settings(self, support: InstructionSupport) -> InstructionSupport:
        """Return what an agent loads by its settings. If those switch the files off, teammates have the default."""
        top = str(self._shared.top)
        with suppress(UnsureWhatLoads):
            if support.apply_settings:
                applied = support.apply_settings(support, SettingsReader(self._ctx.env, top, top))
                if len(applied.names) >= len(support.names):
                    return applied
        return support

    def _folder_for(self, wording: Wording) -> str:
        """Return the folder of this checkout that a fact is for, or nothing if it goes to the top."""
        folder = only_folder(wording.paths)
        top = self._shared.top
        if not folder or not (top / folder).is_dir() or os.path.realpath(top / folder) != str(top / folder):
            return ""
        is_in_other_repository = any((top / above / ".git").exists() for above in _folders_down_to(folder)[1:])
        if is_in_other_repository or self._is_ignored(folder):
            return ""
        return folder

    def _candidates(self, folder: str) -> dict[str, str]:
        """Return the files that could take a fact, each by its real name with the name that agents load it by."""
        candidates: dict[str, str] = {}
        all_names = [name for _, support in self._agents for name in _all_names(support)]
        for base_name in sorted(set(all_names), key=lambda name: (name not in _CREATABLE, name)):
            name = posixpath.join(folder, base_name)
            real_name = self._real_name(name)
            if base_name in _CREATABLE or self._is_shared(name):
                is_link_as_text = real_name != name and not (self._shared.top / name).is_symlink()
                candidates.setdefault(real_name, real_name if is_link_as_text else name)
        return candidates

    def _cost(self, folder: str, subset: set[str], in_prose: set[str], in_block: set[str]) -> tuple[int, ...]:
        """Rank a choice of files: no agent twice, then none missed, then the least change."""
        holders = subset | in_prose
        counts = [len(holders.intersection(self._loaded(support, folder, holders))) for _, support in self._agents]
        created = [name for name in subset if not self._exists(name)]
        return sum(count > 1 for count in counts), counts.count(0), len(in_block - subset), len(created), len(subset)

    def _loaded(
        self,
        support: InstructionSupport,
        folder: str,
        holders: Collection[str],
        *,
        with_personal: bool = False,
        with_planned: bool = True,
    ) -> list[str]:
        """Return the files that an agent loads for a folder, in order, if the `holders` exist."""

        def present(above: str, names: tuple[str, ...]) -> list[str]:
            found = []
            for name in (posixpath.join(above, base_name) for base_name in names):
                real_name = self._real_name(name)
                is_there = (self._shared.top / real_name).exists() and (with_personal or self._is_shared(name))
                if is_there or real_name in holders or (with_planned and real_name in self._planned):
                    found.append(real_name)
            return found

        folders = _folders_down_to(folder)
        alternatives = support.names
        if not support.chooses_in_each_folder:
            used = [names for names in alternatives if any(present(above, names) for above in folders)]
            alternatives = tuple(used[:1])
        loaded: list[str] = []
        for above in folders:
            loaded += next(filter(None, (present(above, names) for names in alternatives)), [])
        for _ in range(support.include_depth):
            loaded = list(dict.fromkeys([*loaded, *(other for name in loaded for other in self._included_by(name))]))
        if support.rules_folder:
            loaded += [name for name in holders if f"/{support.rules_folder}/" in f"/{name}"]
        return list(dict.fromkeys(loaded))

    def _real_name(self, name: str) -> str:
        """Follow a symlink, also one that git checked out as a file with its target's name, as it does on Windows."""
        if name not in self._real_names:
            self._real_names[name] = name
            with suppress(LoreError, OSError, ValueError):
                file = ExactFile.read(self._shared.top, name)
                self._real_names[name] = file.name
                target = posixpath.normpath(posixpath.join(posixpath.dirname(name), file.text))
                if target.endswith(".md") and os.path.isfile(self._shared.top / target):
                    self._real_names[name] = resolve_inside(self._shared.top, target)
        return self._real_names[name]

    def _included_by(self, name: str) -> list[str]:
        if name not in self._includes:
            file = self._shared.files.get(name)
            typed = sure_includes(file.text) if file and "@" in file.text else []
            paths = [posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) for path in typed[:200]]
            self._includes[name] = [self._real_name(path) for path in paths if path.endswith(_PROSE_ENDINGS)]
        return self._includes[name]

    def _exists(self, real_name: str) -> bool:
        return real_name in self._planned or (self._shared.top / real_name).exists()

    def _is_shared(self, name: str) -> bool:
        """Return whether a file is there, and teammates have it too."""
        return (self._shared.top / name).exists() and not is_personal(name) and not self._is_ignored(name)

    def _is_ignored(self, name: str) -> bool:
        if name not in self._ignored:
            self._ignored[name] = bool(self._git.ignored([name]))
        return self._ignored[name]


def _all_names(support: InstructionSupport) -> list[str]:
    return [name for names in support.names for name in names]


def _folders_down_to(folder: str) -> list[str]:
    """Return the top, which has no name, and each folder on the way to this one."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts) + 1)]
