"""Replace secrets in text with a marker.

`by_shape` knows a secret by its own form or by the command around it, and `by_label` by the name before it. Every
pattern is linear: a repetition is bounded, or cannot fail once it is long enough, or starts only at the edge of a run.
Looking random is never enough by itself, so commit hashes and key fingerprints stay.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from lore.base.secrets.value_kinds import MARKER, Span

VERSION = 2  # raise it to have the index scrubbed again, and the log looked through
_MAX_PASSES = 4
_Finder = Callable[[str, str], list[Span]]  # given a text, and the same in lower case


def scrub(text: str, spared: Collection[str] = ()) -> str:
    """Return the text with a marker in the place of each secret that is not `spared`."""
    # A marker can change how the text beside it reads.
    for _ in range(_MAX_PASSES):
        spans = [(start, end) for start, end in _spans(text) if text[start:end] not in spared]
        if not spans:
            break
        text = _with_markers(text, spans)
    return text


def secrets_in(text: str) -> list[str]:
    """Return the parts of the text that look like secrets, in order."""
    return [text[start:end] for start, end in _spans(text)]


def redact(text: str, secrets: Iterable[str]) -> str:
    """Return the text without these very secrets. It never grows, so it still fits where it did."""
    for secret in secrets:
        text = text.replace(secret, MARKER if len(secret) >= len(MARKER) else "…")
    return text


def _spans(text: str) -> list[Span]:
    """Return where the secrets are, with those that overlap joined."""
    if not text:
        return []
    find_by_shape, find_by_label = _finders()
    lowered = text.replace("İ", "I").lower()  # the one letter that would become two
    joined: list[Span] = []
    for start, end in sorted(find_by_shape(text, lowered) + find_by_label(text, lowered)):
        if joined and start <= joined[-1][1]:
            last_start, last_end = joined[-1]
            joined[-1] = (last_start, max(end, last_end))
        else:
            joined.append((start, end))
    return joined


@cache
def _finders() -> tuple[_Finder, _Finder]:
    from lore.base.secrets import by_label, by_shape  # here, since most searches scrub nothing

    return by_shape.find, by_label.find


def _with_markers(text: str, spans: list[Span]) -> str:
    kept = []
    position = 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return MARKER.join([*kept, text[position:]])
