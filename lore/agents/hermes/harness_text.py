"""Telling the person's words from what Hermes Agent itself writes in their role."""

from lore.core.model.conversations import ThreadEntry

_SUMMARY_MARKS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_SKILL_CALL = "[IMPORTANT: The user has invoked the "
_WORDS_BESIDE_SKILL = "instruction alongside the skill invocation: "
_CLIENT_OPENINGS = (
    "[IMPORTANT:",
    "[System:",
    "[SYSTEM:",
    "[ASYNC DELEGATION",
    "[Continuing toward ",
    "[Your active task list",
    "Continue from the compressed conversation context",
    "You just executed tool calls but returned",
    "You've reached the maximum number of tool-calling",
    "work kanban task ",
)
# These stand before the person's words, and end with their paragraph.
_NOTES = ("[Note:", "[System note:", "[Voice input", "[The user attached an image")
_ADDITIONS = (
    "\n\n--- Context Warnings ---",
    "\n\n--- Attached Context ---",
    "\n\n[Runtime note:",
    "\n\n[Your active task list",
    "\n\n<memory-context>",
)


def is_summary(text: str) -> bool:
    return text.startswith(_SUMMARY_MARKS)


def split_prompt(text: str) -> list[ThreadEntry]:
    """Return the person's words in a prompt, without the skills, files and notes that the client put around them."""
    while text.startswith(_NOTES):
        text = text.partition("]\n\n")[2]
    if text.startswith(_SKILL_CALL):
        _, mark, words = text.rpartition(_WORDS_BESIDE_SKILL)
        text = words if mark else ""
    for addition in _ADDITIONS:
        text = text.partition(addition)[0]
    if not text.strip() or text.startswith(_CLIENT_OPENINGS):
        return []
    return [ThreadEntry("user", text)]
