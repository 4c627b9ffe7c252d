"""An error that was followed by a fix, as a belief, if the fix would help next time (docs/fixes.md)."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from lore.derive import remedies
from lore.derive.parts import Finding, Part
from lore.model.beliefs import Guess
from lore.model.ops import Trust
from lore.model.sources import RESULTS, Entry
from lore.model.text import one_line
from lore.recall import causes, fixes
from lore.recall.causes import Cause
from lore.recall.fixes import Repair

_MAX_CAUSE = 300  # characters
_MAX_COMMAND = 200
_MAX_EDIT = 120
_PRIVATE_FILE = r"\.env\b|\.\w+rc$|secret|credential"  # Beliefs sync, so they get only the names that these set.


class _Mended(NamedTuple):
    call: Entry
    error: Entry
    cause: Cause | None
    repair: Repair
    passed: Entry  # the result of the command that worked


def findings(part: Part) -> Iterator[Finding]:
    """Yield a belief for each failure with a known cause, and a remedy that could be applied again."""
    for call, error, cause, repair, passed in _mended_failures(part):
        text = claim(call, error, cause.line, repair) if cause else ""
        if cause and text:
            trust: Trust = "tool" if part.trust(error) == part.trust(passed) == "tool" else "external"
            evidence = [part.cite(error, cause.line, trust), part.cite(repair.worked, repair.worked.text, trust)]
            yield Finding(Guess(text, "fix").claim(), evidence)


def has_fixed_failure(part: Part) -> bool:
    """Return whether a command failed, and passed in this part after a change. That need not make a belief."""
    return any(remedies.has_change(mended.call, mended.repair) for mended in _mended_failures(part))


def claim(call: Entry, error: Entry, cause: str, repair: Repair) -> str:
    """Return the sentence that tells of a fix, or nothing if it would not help next time."""
    steps = remedies.lasting_steps(error, repair)
    failed = f"{_quoted(call)} failed with “{one_line(causes.timeless(cause), _MAX_CAUSE)}”"
    if steps:
        worked = "it" if call.text == repair.worked.text else _quoted(repair.worked)
        return f"{failed}; {worked} passed after {', '.join(dict.fromkeys(map(_quoted, steps)))}."
    if remedies.is_corrected_command(call, error, repair):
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


def _mended_failures(part: Part) -> Iterator[_Mended]:
    """Yield each run of failures once, if its command passed in this part."""
    entries = [*part.before, *part.entries]
    repeats: set[int] = set()
    for index, error in enumerate(entries):
        if error.role not in RESULTS or error.id in repeats:
            continue
        call = part.call_of(error)
        if not call or call.role != "command" or not fixes.has_failed(call, error):
            continue
        cause = next(iter(causes.in_output(error.text)), None)
        later = entries[index + 1 : index + 1 + fixes.HORIZON]
        repair = fixes.repair(call, error, later, partial(_is_the_error, cause))
        if not repair:
            continue
        repeats.update(repair.repeats)
        passed = next(entry for entry in later if part.call_of(entry) == repair.worked)
        if part.entries and passed.id >= part.entries[0].id:
            yield _Mended(call, error, cause, repair, passed)


def _is_the_error(cause: Cause | None, result: Entry) -> bool:
    return cause is not None and cause.is_in(result)
