"""The shell commands in a part of a conversation, each with whether it passed, and how to quote them in a skill."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lore.base.language.shell_commands import programs
from lore.base.secrets.scrub import scrub
from lore.base.text import one_line
from lore.core.model.conversations import RESULT_ROLES, ThreadEntry
from lore.history.fixes import error_causes, repair_steps
from lore.history.fixes.command_kinds import ENV_FILE, INCIDENTAL_COMMAND, REPOSITORY_TOP, edits_the_project
from lore.history.fixes.same_command import acting_programs
from lore.learning.by_rules import stated_rules
from lore.learning.conversation_part import ConversationPart

_MAX_CHARS = 400
# A failure, whatever the exit status says.
_FAILURE_IN_OUTPUT = r"(?m)^make(?:\[\d+\])?: \*\*\*|: (?:command )?not found$|^npm (?:ERR!|error)"
_INTERRUPTED_STATUSES = (130, 137, 143)
_WRONG_COMMAND = r"""(?ix) command\ not\ found | :\ not\ found | no\ rule\ to\ make | missing\ script
    | (?:unknown|unrecognized|invalid)\ (?:command|option|argument|choice|flag|task) | ^usage: | is\ deprecated
    | no\ such\ (?:file|command)"""


class CommandRun(NamedTuple):
    call: ThreadEntry
    result: ThreadEntry
    text: str  # without a change to the project's own folder, which is another on each machine
    passed: bool
    failed: bool  # neither, where the output leaves it open

    @property
    def is_quotable(self) -> bool:
        """Whether it can go into a skill as it is."""
        return len(self.text) <= _MAX_CHARS and not re.search(r"\n|`|\$(?:ARGUMENTS|\d)", self.text)

    @property
    def is_a_step(self) -> bool:
        """Whether it does something towards the task, and can go into a skill as it is."""
        if not self.is_quotable:
            return False
        commands = (" ".join(program.words) for program in acting_programs(self.text))
        return any(not re.match(INCIDENTAL_COMMAND, command) for command in commands)

    @property
    def is_wrong_command(self) -> bool:
        """Whether it failed because it is not how the job is done, so that success need not be this command again."""
        return self.failed and bool(re.search(_WRONG_COMMAND, self.result.text))

    @property
    def only_changes_folder(self) -> bool:
        names = [program.name for program in programs(self.text)]
        return names == ["cd"] and not re.search("[`\n]", self.text)


def timeline(part: ConversationPart, entries: Sequence[ThreadEntry]) -> Iterator[CommandRun | ThreadEntry]:
    """Yield each command with its result, where the result came, and every other entry as it is."""
    own_folders = [re.escape(folder) for folder in (part.thread.cwd, part.thread.folder) if folder]
    any_own_folder = "|".join(own_folders) or "(?!)"
    leading_cd = rf"^cd ([\"']?)(?:{any_own_folder})/?\1 *&& *"
    for entry in entries:
        call = part.call_of(entry) if entry.role in RESULT_ROLES else None
        if call and call.role == "command":
            yield _command_run(call, entry, leading_cd)
        elif entry.role != "command":
            yield entry


def _command_run(call: ThreadEntry, result: ThreadEntry, leading_cd: str) -> CommandRun:
    on_one_line = re.sub(r" *\\\n *", " ", call.text)
    text = re.sub(leading_cd, "", on_one_line)
    may_hide_status = "|" in text or ";" in text
    hides_a_failure = may_hide_status and re.search(_FAILURE_IN_OUTPUT, result.text)
    if hides_a_failure or repair_steps.has_failed(call, result):
        was_interrupted = result.status in _INTERRUPTED_STATUSES
        return CommandRun(call, result, text, passed=False, failed=not was_interrupted)
    passed = result.status == 0 and all(
        repair_steps.has_passed(program, call.text, result) for program in acting_programs(call.text)
    )
    return CommandRun(call, result, text, passed=passed, failed=False)


def is_project_edit(event: CommandRun | ThreadEntry) -> bool:
    """Return whether it edits the project, by a tool or from the shell. A local settings file does not count."""
    if isinstance(event, CommandRun):
        return edits_the_project(event.text)
    return event.role == "edit" and not re.search(ENV_FILE, event.file)


def portable(text: str, top: str) -> str:
    """Return the text with the checkout named so that it is right in any clone. Between single quotes it cannot be."""
    if not top:
        return text
    top_pattern = rf"(?<![\w/.-]){re.escape(top)}(?![\w.-])"
    if re.search(rf"'[^']*{top_pattern}[^']*'", text):
        return text
    return re.sub(top_pattern, REPOSITORY_TOP, text)


def quotable_error(part: ConversationPart, run: CommandRun) -> str:
    """Return the line of a command's error if it is fit to be quoted in a skill, and otherwise an empty string."""
    line = plain_text(error_causes.without_times(error_causes.main_line(run.result.text)), 160)
    message = re.sub(r"^\S+: ", "", line)  # a program's name, such as make, is no verb
    if part.trust(run.result) != "tool" or stated_rules.gives_orders(message) or "://" in line:
        return ""
    return line


def plain_text(text: str, limit: int) -> str:
    """Return text for a sentence of a skill, with nothing that a client would run, paste or take for markup."""
    text = re.sub(r" 2>&1\b| \| ?(?:tail|head)\b[-n\d ]*$", "", text[:4000])
    text = scrub(text.replace(" > ", " to ")).replace("`", "'")
    text = re.sub(r"(?<!\w)@|[<>“”]|\$(?=ARGUMENTS|[\d{])", "", text)
    return one_line(text, limit)
