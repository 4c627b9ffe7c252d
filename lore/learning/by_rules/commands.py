"""The shell commands in a part of a conversation, each with whether it passed, and how to quote them in a skill."""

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
# A failure, whatever the exit status says.
_FAILURE_IN_OUTPUT = r"(?m)^make(?:\[\d+\])?: \*\*\*|: (?:command )?not found$|^npm (?:ERR!|error)"
_INTERRUPTED_STATUSES = (130, 137, 143)
_WRONG_COMMAND = r"""(?ix) command\ not\ found | :\ not\ found | no\ rule\ to\ make | missing\ script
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
        """Whether it can go into a skill as it is."""
        return len(self.text) <= _MAX_CHARS and not re.search(r"\n|`|\$(?:ARGUMENTS|\d)", self.text)

    @property
    def is_a_step(self) -> bool:
        """Whether it does something towards the task, and can go into a skill as it is."""
        if not self.can_be_told:
            return False
        return any(not re.match(BY_THE_WAY, " ".join(program.words)) for program in doing(self.text))

    @property
    def is_the_wrong_way(self) -> bool:
        """Whether it failed because it is not how the job is done, so that success need not be this command again."""
        return self.failed and bool(re.search(_WRONG_COMMAND, self.result.text))

    @property
    def only_moves(self) -> bool:
        names = [program.name for program in programs(self.text)]
        return names == ["cd"] and not re.search("[`\n]", self.text)


def timeline(part: Part, entries: Sequence[Entry]) -> Iterator[Run | Entry]:
    """Yield each command with its result, where the result came, and every other entry as it is."""
    own_folders = [re.escape(folder) for folder in (part.thread.cwd, part.thread.folder) if folder]
    any_own_folder = "|".join(own_folders) or "(?!)"
    leading_cd = rf"^cd ([\"']?)(?:{any_own_folder})/?\1 *&& *"
    for entry in entries:
        call = part.call_of(entry) if entry.role in RESULTS else None
        if call and call.role == "command":
            yield _command_run(call, entry, leading_cd)
        elif entry.role != "command":
            yield entry


def _command_run(call: Entry, result: Entry, leading_cd: str) -> Run:
    on_one_line = re.sub(r" *\\\n *", " ", call.text)
    text = re.sub(leading_cd, "", on_one_line)
    may_hide_status = "|" in text or ";" in text
    if steps.has_failed(call, result) or (may_hide_status and re.search(_FAILURE_IN_OUTPUT, result.text)):
        return Run(call, result, text, passed=False, failed=result.status not in _INTERRUPTED_STATUSES)
    passed = result.status == 0 and all(steps.passed(program, call.text, result) for program in doing(call.text))
    return Run(call, result, text, passed=passed, failed=False)


def is_work(event: Run | Entry) -> bool:
    """Return whether it edits the project, by a tool or from the shell. A local settings file does not count."""
    if isinstance(event, Run):
        return edits_the_project(event.text)
    return event.role == "edit" and not re.search(SETTINGS_FILE, event.file)


def portable(text: str, top: str) -> str:
    """Return the text with the checkout named so that it is right in any clone. Between single quotes it cannot be."""
    if not top:
        return text
    top_pattern = rf"(?<![\w/.-]){re.escape(top)}(?![\w.-])"
    if re.search(rf"'[^']*{top_pattern}[^']*'", text):
        return text
    return re.sub(top_pattern, TOP, text)


def cause(part: Part, run: Run) -> str:
    """Return the line of a command's error if it is fit to be quoted in a skill, and otherwise an empty string."""
    line = plain(error_line.timeless(error_line.main_line(run.result.text)), 160)
    message = re.sub(r"^\S+: ", "", line)  # a program's name, such as make, is no verb
    if part.trust(run.result) != "tool" or stated_rules.gives_orders(message) or "://" in line:
        return ""
    return line


def plain(text: str, limit: int) -> str:
    """Return text for a sentence of a skill, with nothing that a client would run, paste or take for markup."""
    text = re.sub(r" 2>&1\b| \| ?(?:tail|head)\b[-n\d ]*$", "", text[:4000])
    text = scrub(text.replace(" > ", " to ")).replace("`", "'")
    text = re.sub(r"(?<!\w)@|[<>“”]|\$(?=ARGUMENTS|[\d{])", "", text)
    return one_line(text, limit)
