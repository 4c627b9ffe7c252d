"""The commands of a part, each with how it went."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.derive import statements
from lore.derive.parts import Part
from lore.model.shell import programs, words
from lore.model.sources import RESULTS, Entry
from lore.model.text import one_line
from lore.recall import causes, fixes
from lore.recall.reruns import doing
from lore.scrub import scrub

_MAX_CHARS = 400
TOP = "$(git rev-parse --show-toplevel)"
_MISSED = r"(?m)^make(?:\[\d+\])?: \*\*\*|: (?:command )?not found$|^npm (?:ERR!|error)"  # whatever the status says
_INTERRUPTED = (130, 137, 143)
BY_THE_WAY = r"""(?x) \S+\ (?:help|.*--dry-run|.*--list)\b | make\ -n
    | git\ (?:add|commit|stash|push|status|fetch)\b | gh\ | lore\b
    | \S+\ (?:.*\ )?--(?:help|version)\b | (?:python|node|ruby|perl)\S*\ -[ce]?(?:\ |$)
    | (?:black|isort|prettier|gofmt|rustfmt|ruff|eslint|man|whoami|uname|lsof|netstat|ss|df|du)\b
    | (?:pip\S*|npm|docker|kubectl|brew)\ (?:show|view|info|inspect|images|get|describe)\b"""
_WRONG_WAY = r"""(?ix) command\ not\ found | :\ not\ found | no\ rule\ to\ make | missing\ script
    | (?:unknown|unrecognized|invalid)\ (?:command|option|argument|choice|flag|task) | ^usage: | is\ deprecated
    | no\ such\ (?:file|command)"""
_EDITS = r"(?:sed|perl) (?:.* )?-\w*i|patch\b|apply_patch\b|git (?:apply|am|revert|cherry-pick)\b"
_WRITERS = ("cat", "echo", "printf")
_SETTINGS_FILE = r"(?:^|/)\.?env\b|\.(?:env|local)(?:\.\w+)?$"


class Run(NamedTuple):
    call: Entry
    result: Entry
    text: str  # without a change to the project's own folder, which is another on each machine
    passed: bool
    failed: bool  # neither, where the output leaves it open

    @property
    def can_be_told(self) -> bool:
        return len(self.text) <= _MAX_CHARS and not re.search(r"\n|`|\$(?:ARGUMENTS|\d)", self.text)

    @property
    def is_a_step(self) -> bool:
        """It does something towards the task, and can be told to someone as it is."""
        return self.can_be_told and any(not re.match(BY_THE_WAY, " ".join(each.words)) for each in doing(self.text))

    @property
    def is_the_wrong_way(self) -> bool:
        """So success need not be this command again."""
        return self.failed and bool(re.search(_WRONG_WAY, self.result.text))

    @property
    def only_moves(self) -> bool:
        return [each.name for each in programs(self.text)] == ["cd"] and not re.search("[`\n]", self.text)


def timeline(part: Part, entries: Sequence[Entry]) -> Iterator[Run | Entry]:
    """Each command where its result came, and every other entry as it is."""
    home = "|".join(map(re.escape, filter(None, (part.thread.cwd, part.thread.folder)))) or "(?!)"
    for entry in entries:
        if entry.role in RESULTS and (call := part.call_of(entry)) and call.role == "command":
            text = re.sub(rf"^cd ([\"']?)(?:{home})/?\1 *&& *", "", re.sub(r" *\\\n *", " ", call.text))
            failed = fixes.has_failed(call, entry) or bool(re.search("[|;]", text) and re.search(_MISSED, entry.text))
            passed = entry.status == 0 and all(fixes.passed(each, call.text, entry) for each in doing(call.text))
            yield Run(call, entry, text, passed and not failed, failed and entry.status not in _INTERRUPTED)
        elif entry.role != "command":
            yield entry


def is_work(event: Run | Entry) -> bool:
    """An edit of the project, by a tool or from the shell, as against one of a local settings file."""
    if not isinstance(event, Run):
        return event.role == "edit" and not re.search(_SETTINGS_FILE, event.file)
    return edits_the_project(event.text)


def edits_the_project(command: str) -> bool:
    edits = any(
        re.match(_EDITS, " ".join(each.words)) or (each.writes and each.name in _WRITERS) for each in programs(command)
    )
    return edits and not any(re.search(_SETTINGS_FILE, each) for each in words(command.partition("\n")[0]))


def portable(text: str, top: str) -> str:
    """With the checkout named so that it is right in any clone. Between single quotes that cannot be done."""
    named = rf"(?<![\w/.-]){re.escape(top)}(?![\w.-])"
    return text if not top or re.search(rf"'[^']*{named}[^']*'", text) else re.sub(named, TOP, text)


def cause(part: Part, run: Run) -> str:
    """The line of its error, if that is fit to be quoted in a skill."""
    line = plain(causes.timeless(causes.main_line(run.result.text)), 160)
    said = re.sub(r"^\S+: ", "", line)  # a program's name, such as make, is no verb
    is_fit = part.trust(run.result) == "tool" and not statements.gives_orders(said) and "://" not in line
    return line if is_fit else ""


def plain(text: str, limit: int) -> str:
    """For a sentence of a skill: nothing that a client would run, paste or take for markup."""
    text = re.sub(r" 2>&1\b| \| ?(?:tail|head)\b[-n\d ]*$", "", text[:4000]).replace(" > ", " to ")
    text = re.sub(r"(?<!\w)@|[<>“”]|\$(?=ARGUMENTS|[\d{])", "", scrub(text).replace("`", "'"))
    return one_line(text, limit)


def signature(command: str) -> frozenset[tuple[str, ...]]:
    """Equal for commands that differ only in what starts them, or in what reads their output."""
    command = command.replace(TOP, ".")
    return frozenset(each.words for each in doing(command) or programs(command))
