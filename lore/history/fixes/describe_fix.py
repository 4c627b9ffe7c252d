"""The sentence that tells of a fix."""

import re

from lore.base.text import one_line
from lore.core.model.conversations import Entry
from lore.history.fixes import error_line, useful_steps
from lore.history.fixes.steps import Repair

_MAX_CAUSE = 300  # characters


_MAX_COMMAND = 200


_MAX_EDIT = 120


_PRIVATE_FILE = r"\.env\b|\.\w+rc$|secret|credential"  # Beliefs sync, so they get only the names that these set.


def claim(call: Entry, error: Entry, cause: str, repair: Repair) -> str:
    """Return the sentence that tells of a fix, or nothing if it would not help next time."""
    steps = useful_steps.lasting_steps(error, repair)
    failed = f"{_quoted(call)} failed with “{one_line(error_line.timeless(cause), _MAX_CAUSE)}”"
    if steps:
        worked = "it" if call.text == repair.worked.text else _quoted(repair.worked)
        return f"{failed}; {worked} passed after {', '.join(dict.fromkeys(map(_quoted, steps)))}."
    if useful_steps.is_corrected_command(call, error, repair):
        return f"{failed}; {_quoted(repair.worked)} passed."
    return ""


def remedy_in(text: str) -> str:
    """Return the part of a claim that says what to do, which is equal in two claims of the same fix."""
    return re.split(r"”; (?:(?:it|`.*?`) passed after )?", text, maxsplit=1)[-1]


def _quoted(step: Entry) -> str:
    if step.role != "edit":
        return f"`{one_line(step.text, _MAX_COMMAND)}`"
    written = step.text
    if re.search(_PRIVATE_FILE, step.file):
        written = " ".join(f"{name}=…" for name in re.findall(r"(?m)^(?:export )?([\w-]+) ?=", written))
    return f"editing {step.file} (“{one_line(written, _MAX_EDIT) or '…'}”)"
