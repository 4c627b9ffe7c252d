"""What a conversation knows from its instruction files, as digests of their statements. Light: the hook imports it.

Most clients read the files only at a start. So each start records what they stated then, and prompts go by that record,
whatever has become of the files. A conversation without a record is taken to know nothing.
"""

from __future__ import annotations

import os
import time

from lore.base import files
from lore.hook.sent_state import SentState, conversation_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.hook.folder_settings import FolderSettings
    from lore.hook.hook_call import HookCall

_RECORD = "instructions"  # in a conversation's folder


class _Record:
    """What the files stated at a conversation's start."""

    def __init__(self) -> None:
        self.digests: set[str] = set()
        self.started_at = 0  # in nanoseconds. It is 0 if the client may load no files, or older copies.
        self.given = ""  # the digest of the text that the model got, if the client shows that
        self.is_settled = True  # or else the client may yet read the files, before its first request

    @classmethod
    def load(cls, call: HookCall, conversation: str) -> _Record:
        record = cls()
        match files.read_cache(_record_path(call, conversation)):
            case [list(digests), int(started_at), str(given), bool(is_settled)]:
                record.digests = set(map(str, digests))
                record.started_at = started_at
                record.given = given
                record.is_settled = is_settled
        return record

    def save(self, call: HookCall) -> None:
        fields = [sorted(self.digests), self.started_at, self.given, self.is_settled]
        files.write_cache(_record_path(call, call.conversation), fields)


def at_start(call: HookCall, settings: FolderSettings) -> set[str]:
    """Return what the files tell a history that starts, resumes or was compacted, and record that."""
    support = call.agent.instructions
    if not support:
        return set()
    record = _for_subagent(call, settings) if call.is_subagent else _for_conversation(call, settings)
    if call.is_first_part:
        record.save(call)
    return record.digests


def at_prompt(call: HookCall, settings: FolderSettings) -> set[str]:
    """Return what the history knows from the files, once those that the client may read again are checked."""
    support = call.agent.instructions
    if not support:
        return set()
    if support.reads_at_each_prompt:
        return _stated_now(call, settings)
    record = _Record.load(call, call.conversation)
    if not record.digests or (record.is_settled and not support.can_be_told_to_read_again):
        return record.digests
    remaining = record.digests & _stated_now(call, settings)
    if remaining != record.digests:
        SentState(call.root, call.conversation).set_incomplete(True)
    elif record.is_settled:
        return remaining
    record.digests = remaining
    record.is_settled = True
    record.save(call)
    return remaining


def in_history(call: HookCall, settings: FolderSettings) -> set[str]:
    """Return what the history knows from the files that are loaded at a start."""
    if call.agent.instructions and call.agent.instructions.reads_at_each_prompt:
        return _stated_now(call, settings)
    return _Record.load(call, call.conversation).digests


def loaded_by_call(call: HookCall, settings: FolderSettings) -> set[str]:
    """Return what the nested files state that the client loads with this tool call."""
    support = call.agent.instructions
    tool_name = call.event.get("tool_name")
    if not support or not call.hooks.tool_calls or tool_name not in support.nested_file_tools:
        return set()
    argument = call.hooks.tool_calls.tools[tool_name].read_path
    path = os.path.join(call.cwd, str(call.event["tool_input"].get(argument)))
    started_at = _Record.load(call, call.conversation).started_at
    if not started_at or not os.path.isfile(path) or not _is_where_it_started(call):
        return set()
    from lore.hook import instructions_cache
    from lore.instructions.loaded_files import loaded_files

    nested = loaded_files(call.agent, call.folder, settings["top"], call.env, path).on_reading
    # The client loads each file once, so of one that has changed since the start it may have an earlier copy.
    return instructions_cache.read_digests(call, settings, [file for file in nested if file.changed_at < started_at])


def _for_conversation(call: HookCall, settings: FolderSettings) -> _Record:
    support = call.agent.instructions
    assert support
    record = _Record()
    given = support.given_text(call.env, call.event) if support.given_text else None
    if given == "":
        return record
    if given:
        from lore.instructions.statement_digest import digest

        earlier = _Record.load(call, call.conversation)
        record.given = digest(given)
        if earlier.given == record.given:
            return earlier
        record.digests = _stated_now(call, settings, given)
    elif support.reads_at_each_prompt or call.source in support.reads_at:
        record.started_at = time.time_ns()
        record.digests = _stated_now(call, settings)
        record.is_settled = False
    else:
        record.digests = _Record.load(call, call.conversation).digests & _stated_now(call, settings)
    return record


def _for_subagent(call: HookCall, settings: FolderSettings) -> _Record:
    """A subagent gets either its parent's copy of the files, or a new one."""
    support = call.agent.instructions
    assert support
    if support.subagent_types is not None and call.event.get("agent_type") not in support.subagent_types:
        return _Record()
    record = _Record.load(call, call.session)
    record.is_settled = True
    if record.digests:
        record.digests &= _stated_now(call, settings)
    return record


def _stated_now(call: HookCall, settings: FolderSettings, given: str | None = None) -> set[str]:
    if not _is_where_it_started(call):
        return set()
    from lore.hook import instructions_cache

    return instructions_cache.lookup(call, settings, given)


def _is_where_it_started(call: HookCall) -> bool:
    """Return whether the event's folder is the one whose files the client loads."""
    launch_folder = call.env.get(call.hooks.launch_folder_variable)
    return not launch_folder or os.path.realpath(launch_folder) == os.path.realpath(call.folder)


def _record_path(call: HookCall, conversation: str) -> str:
    return os.path.join(conversation_folder(call.root, conversation), _RECORD)
