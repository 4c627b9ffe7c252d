"""Telling what a person typed from what a client or a hook sent in their name, by the text alone.

These functions are also given text that an earlier lore stored, so they must leave their own results as they are.
"""

import re

from lore.agents import transcript_lines
from lore.agents.transcript_reader import BAD_RECORD, require_string
from lore.core.model.conversations import ThreadEntry

_CLAUDE_NOTICES = (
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
_CLAUDE_EDITOR_CONTEXT = r"(?s)<(ide_selection|ide_diagnostics)>.*?(?:</\1>|\Z)"
_CLAUDE_NOTE = "Note: The user's next message may contain a correction"
_CLAUDE_PLAN = "Implement the following plan:\n"
_CLAUDE_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "
_CLAUDE_SUMMARY = "This session is being continued from a previous conversation"

_CODEX_NOTICES = (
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
_CODEX_REQUEST = r"(?m)^## My request(?: for Codex)?:"
_CODEX_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below")
_CODEX_PLAN_ACCEPTED = "Implement the plan."
_CODEX_REPLY = "send_user_message_question_reply"
_CODEX_IMAGE = r"<image(?: name=[^>\n]*)?>\s*</image>"


def is_claude_notice(text: str) -> bool:
    return text.lstrip().startswith(_CLAUDE_NOTICES)


def split_claude_prompt(text: str) -> list[ThreadEntry]:
    """Return the parts of a prompt of Claude Code's that are worth keeping, each in the role of its author."""
    text = re.sub(_CLAUDE_EDITOR_CONTEXT, "", text).strip()
    if is_claude_notice(text):
        return []
    if text.startswith(_CLAUDE_SUMMARY):
        return [ThreadEntry("summary", text)]
    if text.startswith(_CLAUDE_PLAN):
        plan, _, feedback = text.partition(_CLAUDE_PLAN_FEEDBACK)
        return [ThreadEntry("assistant", plan), ThreadEntry("user", feedback)]
    typed = f"\n{text}".partition(f"\n{_CLAUDE_NOTE}")[0]
    return [ThreadEntry("user", typed.strip())]


def split_codex_prompt(text: str) -> list[ThreadEntry]:
    """Return the parts of a prompt of Codex's that are worth keeping, each in the role of its author."""
    text = re.sub(_CODEX_IMAGE, "", text).strip()
    if text.startswith(("#", "<")):
        # The last marker counts, since a selected passage before it may hold another.
        text = re.split(_CODEX_REQUEST, text)[-1].strip()
    if text.startswith(_CODEX_NOTICES) or text == _CODEX_PLAN_ACCEPTED:
        return []
    if text.startswith(_CODEX_PLANS):
        return [ThreadEntry("assistant", text)]
    if text.startswith(f"<{_CODEX_REPLY}>"):
        return _codex_replies(text_in_tag(text, _CODEX_REPLY))
    return [ThreadEntry("user", text)]


def _codex_replies(replies: str) -> list[ThreadEntry]:
    found = []
    try:
        for reply in transcript_lines.loads(replies):
            found.append(ThreadEntry("assistant", require_string(reply["question"])))
            found.append(ThreadEntry("user", require_string(reply["answer"])))
    except BAD_RECORD:
        return [ThreadEntry("tool", replies)]
    return found


def text_in_tag(text: str, tag: str) -> str:
    """Return what stands between the first <tag> and its </tag>."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
