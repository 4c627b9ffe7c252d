"""An error that was followed by a fix, as a belief."""

import re
from collections.abc import Iterator
from functools import partial

from lore.derive.parts import Finding, Part
from lore.model.beliefs import Guess
from lore.model.ops import Trust
from lore.model.sources import RESULTS, Entry
from lore.model.text import one_line
from lore.recall import causes, fixes
from lore.recall.fixes import Repair

_MAX_STEPS = 4
_MAX_DETOUR = 12  # With more steps than this, nobody can say which was the fix.
_JUST = 4  # entries before
_TEST_FILE = r"(?:^|[/_.])(?:tests?|specs?)[/_.]|Tests?\.\w+$"
_FORCING = r"--no-verify|\bpush\b.* (?:-f|--force)\b"


def findings(part: Part) -> Iterator[Finding]:
    entries, repeats = [*part.before, *part.entries], set[int]()
    for index, error in enumerate(entries):
        call = part.call_of(error) if error.role in RESULTS and error.id not in repeats else None
        if not call or call.role != "command" or not fixes.has_failed(call, error):
            continue
        cause, later = causes.main_line(error.text), entries[index + 1 : index + 1 + fixes.HORIZON]
        repair = fixes.repair(call, error, later, partial(_says, cause))
        if not repair or not cause:
            continue
        repeats.update(repair.repeats)
        passed = next(each for each in later if part.call_of(each) == repair.worked)
        is_new = passed.id >= part.entries[0].id and not _was_meant(entries[max(index - _JUST, 0) : index], repair)
        if is_new and (remedy := _remedy(call, repair)):
            trust: Trust = "tool" if part.trust(error) == part.trust(passed) == "tool" else "external"
            text = f"`{one_line(call.text)}` failed with “{one_line(causes.timeless(cause), 200)}”; {remedy}."
            evidence = [part.cite(error, cause, trust), part.cite(repair.worked, repair.worked.text, trust)]
            yield Finding(Guess(text, "fix").claim(), evidence)


def _says(cause: str, result: Entry) -> bool:
    return cause in result.text


def _was_meant(before: list[Entry], repair: Repair) -> bool:
    """A test that was written to fail, and then made to pass, is the work itself."""
    is_new_test = any(each.role == "edit" and re.search(_TEST_FILE, each.file) for each in before)
    return is_new_test and bool(repair.steps) and all(each.role == "edit" for each in repair.steps)


def _remedy(call: Entry, repair: Repair) -> str:
    """Empty where a command merely passed the next time, or was forced through."""
    steps = list(
        dict.fromkeys(f"editing {each.file}" if each.file else f"`{one_line(each.text)}`" for each in repair.steps)
    )
    is_forced = any(re.search(_FORCING, each.text) for each in (repair.worked, *repair.steps) if not each.file)
    if is_forced or len(steps) > _MAX_DETOUR or (not steps and call.text == repair.worked.text):
        return ""
    worked = "it passed" if call.text == repair.worked.text else f"`{one_line(repair.worked.text)}` passed"
    earlier = [f"{len(steps) - _MAX_STEPS} other steps"] if len(steps) > _MAX_STEPS + 1 else steps[:-_MAX_STEPS]
    return f"{worked} after {', '.join([*earlier, *steps[-_MAX_STEPS:]])}" if steps else worked


def has_fixed_failure(part: Part) -> bool:
    return any(findings(part))
