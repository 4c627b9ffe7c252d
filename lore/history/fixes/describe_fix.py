"""The sentence that describes a fix, which becomes the claim of a belief."""

import re

from lore.base.text import one_line
from lore.core.model.conversations import ThreadEntry
from lore.history.fixes import error_causes, useful_steps
from lore.history.fixes.repair_steps import Repair

_MAX_CAUSE_CHARS = 300
_MAX_COMMAND_CHARS = 200
_MAX_EDIT_CHARS = 120
_PRIVATE_FILE = r"\.env\b|\.\w+rc$|secret|credential"  # Beliefs sync, so they get only the names that these set.


def claim_for_fix(call: ThreadEntry, error: ThreadEntry, cause: str, repair: Repair) -> str:
    """Return the sentence that describes a fix, or nothing if it would not help next time."""
    steps = useful_steps.lasting_steps(error, repair)
    short_cause = one_line(error_causes.without_times(cause), _MAX_CAUSE_CHARS)
    failed = f"{_quoted(call)} failed with “{short_cause}”"
    if steps:
        worked = "it" if call.text == repair.worked.text else _quoted(repair.worked)
        distinct_steps = dict.fromkeys(map(_quoted, steps))
        return f"{failed}; {worked} passed after {', '.join(distinct_steps)}."
    if useful_steps.is_corrected_command(call, error, repair):
        return f"{failed}; {_quoted(repair.worked)} passed."
    return ""


def remedy_in(text: str) -> str:
    """Return the part of a claim that says what to do, which is equal in two claims of the same fix."""
    return re.split(r"”; (?:(?:it|`.*?`) passed after )?", text, maxsplit=1)[-1]


def _quoted(step: ThreadEntry) -> str:
    if step.role != "edit":
        return f"`{one_line(step.text, _MAX_COMMAND_CHARS)}`"
    written = step.text
    if re.search(_PRIVATE_FILE, step.file):
        names = re.findall(r"(?m)^(?:export )?([\w-]+) ?=", written)
        written = " ".join(f"{name}=…" for name in names)
    excerpt = one_line(written, _MAX_EDIT_CHARS) or "…"
    return f"editing {step.file} (“{excerpt}”)"
