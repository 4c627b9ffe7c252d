"""Finding the `@path` includes that every agent which has includes follows."""

import re

_INCLUDE = re.compile(r"(?:^|\s)@([\w./~-]+)(?=\s|$)")


def sure_includes(text: str) -> list[str]:
    """Return each path that stands between spaces in plain text: not in code, HTML, brackets or before a full stop."""
    from markdown_it import MarkdownIt

    paths = []
    for token in MarkdownIt("commonmark").parse(text):
        unescaped = _INCLUDE.findall(token.content)  # a child's text has lost the backslash of a `\@`
        for child in token.children or ():
            if child.type == "text":
                paths += [path for path in _INCLUDE.findall(child.content) if path in unescaped]
    return list(dict.fromkeys(paths))
