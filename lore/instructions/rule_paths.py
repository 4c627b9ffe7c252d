"""Deciding whether an agent loads a rule file, by the `paths` in its front matter."""

import re

import yaml
from pathspec import GitIgnoreSpec

from lore.base.front_matter import leading_block
from lore.instructions.file_limits import read_limits


def is_loaded(text: str, touched: str) -> bool:
    """Return whether a rule has no `paths`, or they match `touched`: a path from the rule's folder, or empty."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not re.search(r"(?m)^[\"']?paths[\"']? *:", text):
        return True
    if not touched:
        return False
    try:
        paths = next(yaml.safe_load_all(leading_block(text)))["paths"]
        header = yaml.safe_dump({"paths": paths}, width=float("inf"))
        limits = read_limits(f"---\n{header}---\n", "")
        return GitIgnoreSpec.from_lines(limits.globs).match_file(touched)
    except (yaml.YAMLError, StopIteration, LookupError, TypeError, ValueError, RecursionError, re.error):
        return False
