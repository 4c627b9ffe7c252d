"""The YAML block at the top of a Markdown file."""

import re

_MAX_CHARS = 1 << 15


def leading_block(text: str) -> str:
    """Return the front matter with its two `---` lines, or an empty string if the text has none."""
    match = re.match(r"\s*---[ \t]*\n(?=[\w-]+ *:)(.*?\n)---[ \t]*(?:\n|\Z)", text[:_MAX_CHARS], re.DOTALL)
    return match[0] if match else ""
