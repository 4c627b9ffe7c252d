"""Telling what a person typed from what Claude Code or a hook sent in their name, by the text alone.

These functions are also given text that an earlier lore stored, so they must leave their own results as they are.
"""

import re

from lore.agents.claude import doxa
from lore.core.model.conversations import ThreadEntry

_NOTICES = (
    "<task-notification>",
    "<agent-notification>",
    "<bash-notification>",
    "<local-command-",
    "<user-prompt-submit-hook>",
    "<session-start-hook>",
    "<teammate-message",
    "<cross-session-message",
    "<channel source=",
    '{"task_id":',
    "[Request interrupted",
    "[Your previous response ",
    "Another Claude session sent a message",
    "A peer session sent a message",
    "Caveat: The messages below were generated",
    "Operation stopped by hook",
    "Stop hook feedback:",
    "The user wants to clarify these questions.",
    "Unknown skill: ",
    "Unknown slash command: ",
)
_EDITOR_CONTEXT = r"(?s)<(ide_selection|ide_diagnostics)>.*?(?:</\1>|\Z)"
_CORRECTION_NOTE = "Note: The user's next message may contain a correction"
_PLAN = "Implement the following plan:\n"
_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "
_SUMMARY = "This session is being continued from a previous conversation"


def is_notice(text: str) -> bool:
    """Return whether the client or a hook wrote all of this text."""
    return text.lstrip().startswith(_NOTICES)


def split_prompt(text: str) -> list[ThreadEntry]:
    """Return the parts of a prompt that are worth keeping, each in the role of its author."""
    text = doxa.without_peer_messages(text)
    if "<ide_" in text:
        text = re.sub(_EDITOR_CONTEXT, "", text)
    text = text.strip()
    if is_notice(text):
        return []
    if text.startswith(_SUMMARY):
        return [ThreadEntry("summary", text)]
    if text.startswith(_PLAN):
        plan, _, feedback = text.partition(_PLAN_FEEDBACK)
        return [ThreadEntry("assistant", plan), ThreadEntry("user", feedback)]
    typed = f"\n{text}".partition(f"\n{_CORRECTION_NOTE}")[0]
    return [ThreadEntry("user", typed.strip())]
