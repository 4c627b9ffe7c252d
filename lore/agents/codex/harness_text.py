"""Telling what a person typed from what Codex or a hook sent in their name, by the text alone.

These functions are also given text that an earlier lore stored, so they must leave their own results as they are.
"""

import re

from lore.agents import transcript_lines
from lore.agents.transcript_reader import BAD_RECORD, require_string, text_in_tag
from lore.core.model.conversations import ThreadEntry

_NOTICES = (
    "<environment_context>",
    "<user_instructions>",
    "<permissions instructions>",
    "<recommended_plugins>",
    "<skill>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<user_action>",
    "<subagent_notification>",
    "<hook_prompt",
    "<heartbeat>",
    "<goal_context>",
    "<codex_internal_context",
    "# AGENTS.md instructions",
    "# Context from my IDE setup:",
    "# Files mentioned by the user:",
    "Generate a file named AGENTS.md that serves as a contributor guide",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged",
)
_REQUEST_HEADING = r"(?m)^## My request(?: for Codex)?:"
_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below")
_PLAN_ACCEPTED = "Implement the plan."
_REPLY_TAG = "send_user_message_question_reply"
_IMAGE = r"<image(?: name=[^>\n]*)?>\s*</image>"


def split_prompt(text: str) -> list[ThreadEntry]:
    """Return the parts of a prompt that are worth keeping, each in the role of its author."""
    text = re.sub(_IMAGE, "", text).strip()
    if text.startswith(("#", "<")):
        # The last marker counts, since a selected passage before it may hold another.
        text = re.split(_REQUEST_HEADING, text)[-1].strip()
    if text.startswith(_NOTICES) or text == _PLAN_ACCEPTED:
        return []
    if text.startswith(_PLANS):
        return [ThreadEntry("assistant", text)]
    if text.startswith(f"<{_REPLY_TAG}>"):
        return _reply_entries(text_in_tag(text, _REPLY_TAG))
    return [ThreadEntry("user", text)]


def _reply_entries(replies: str) -> list[ThreadEntry]:
    """Return the questions and the answers in this JSON."""
    entries = []
    try:
        for reply in transcript_lines.loads(replies):
            entries.append(ThreadEntry("assistant", require_string(reply["question"])))
            entries.append(ThreadEntry("user", require_string(reply["answer"])))
    except BAD_RECORD:
        return [ThreadEntry("tool", replies)]
    return entries
