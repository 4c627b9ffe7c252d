"""The YAML block at the top of a Markdown file."""

import re

_MAX_CHARS = 1 << 15


def front_matter(text: str) -> str:
    found = re.match(r"\s*---[ \t]*\n(?=[\w-]+ *:)(.*?\n)---[ \t]*(?:\n|\Z)", text[:_MAX_CHARS], re.DOTALL)
    return found[0] if found else ""
