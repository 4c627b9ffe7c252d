"""The commands of a part, each with how it went."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.base.language.shell_commands import programs
from lore.base.secrets.scrub import scrub
from lore.base.text import one_line
from lore.core.model.conversations import RESULTS, Entry
from lore.history.fixes import error_line, steps
from lore.history.fixes.command_kinds import BY_THE_WAY, SETTINGS_FILE, TOP, edits_the_project
from lore.history.fixes.same_command import doing
from lore.learning.by_rules import stated_rules
from lore.learning.conversation_part import Part

_MAX_CHARS = 400
_MISSED = r"(?m)^make(?:\[\d+\])?: \*\*\*|: (?:command )?not found$|^npm (?:ERR!|error)"  # whatever the status says
_INTERRUPTED = (130, 137, 143)
_WRONG_WAY = r"""(?ix) command\ not\ found | :\ not\ found | no\ rule\ to\ make | missing\ script
    | (?:unknown|unrecognized|invalid)\ (?:command|option|argument|choice|flag|task) | ^usage: | is\ deprecated
    | no\ such\ (?:file|command)"""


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
            failed = steps.has_failed(call, entry) or bool(re.search("[|;]", text) and re.search(_MISSED, entry.text))
            passed = entry.status == 0 and all(steps.passed(each, call.text, entry) for each in doing(call.text))
            yield Run(call, entry, text, passed and not failed, failed and entry.status not in _INTERRUPTED)
        elif entry.role != "command":
            yield entry


def is_work(event: Run | Entry) -> bool:
    """An edit of the project, by a tool or from the shell, as against one of a local settings file."""
    if not isinstance(event, Run):
        return event.role == "edit" and not re.search(SETTINGS_FILE, event.file)
    return edits_the_project(event.text)


def portable(text: str, top: str) -> str:
    """With the checkout named so that it is right in any clone. Between single quotes that cannot be done."""
    named = rf"(?<![\w/.-]){re.escape(top)}(?![\w.-])"
    return text if not top or re.search(rf"'[^']*{named}[^']*'", text) else re.sub(named, TOP, text)


def cause(part: Part, run: Run) -> str:
    """The line of its error, if that is fit to be quoted in a skill."""
    line = plain(error_line.timeless(error_line.main_line(run.result.text)), 160)
    said = re.sub(r"^\S+: ", "", line)  # a program's name, such as make, is no verb
    is_fit = part.trust(run.result) == "tool" and not stated_rules.gives_orders(said) and "://" not in line
    return line if is_fit else ""


def plain(text: str, limit: int) -> str:
    """For a sentence of a skill: nothing that a client would run, paste or take for markup."""
    text = re.sub(r" 2>&1\b| \| ?(?:tail|head)\b[-n\d ]*$", "", text[:4000]).replace(" > ", " to ")
    text = re.sub(r"(?<!\w)@|[<>“”]|\$(?=ARGUMENTS|[\d{])", "", scrub(text).replace("`", "'"))
    return one_line(text, limit)
