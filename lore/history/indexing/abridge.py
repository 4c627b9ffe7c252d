"""What is kept of a text: no private span, nothing that lore injected, no secret, and only the ends of a long one."""

import re
from collections.abc import Callable, Iterator

from lore.base.language.words import TROUBLE
from lore.base.secrets.scrub import scrub
from lore.base.text import normalized, without_escapes
from lore.core.model.conversations import MAX_ENTRY_CHARS, PROSE

PRIVATE = "[private]"
GAP = "\n[...]\n"
# How many characters of a text's head and of its tail are kept.
KEPT = dict.fromkeys(PROSE, (100_000, 100_000)) | {
    "command": (2000, 500),
    "edit": (300, 100),
    "read": (300, 100),
    "tool": (400, 200),
    "output": (300, 500),
    "error": (2000, 3000),
}
_INJECTED = ("lore-memory", "lore-beliefs", "system-reminder", "ide_opened_file")
_LINE = 200  # a cut moves this far to fall between lines
_MARGIN = 2200  # otherwise this much is scrubbed beyond it, which is more than any secret that can be erased
_IN_SECRETS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/=."
# In a long output, the cause of a failure is often somewhere in the middle. A pipe can hide that it is one.
_SIGNS = {"error": (TROUBLE, 20), "output": (("Error", "error:", "FAIL"), 5)}


class Cleaner:
    def __init__(self, without_erased: Callable[[str], str]) -> None:
        self._without_erased = without_erased

    def pieces(self, role: str, text: str) -> list[str]:
        """One, unless it is long prose."""
        if not text:
            return [text]
        text = without_escapes(text)
        if "<" in text:
            text = _without_spans(text)
        head, tail = KEPT[role]
        if len(text) <= head + tail + 2 * _LINE:
            text = self.safe(text)
        else:
            # The one secret that spans lines, so a cut could take away what marks it.
            text = self._abridged(scrub(text) if "PRIVATE KEY" in text else text, role)
        return list(_split(text.strip())) if len(text) > MAX_ENTRY_CHARS else [text.strip()]

    def safe(self, text: str) -> str:
        if not text.isascii():
            text = normalized("NFC", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        if "\r" in text or "\0" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\u2400")
        return scrub(self._without_erased(text))

    def _abridged(self, text: str, role: str) -> str:
        head, tail = KEPT[role]
        if len(text) <= head + tail + 2 * _LINE:
            return self.safe(text)
        end, start = text.find("\n", head, head + _LINE), text.rfind("\n", -tail - _LINE, -tail)
        if end >= 0:
            first = self.safe(text[:end])
        else:
            first = self.safe(text[: head + _MARGIN])
            first = first[: max(len(first) - len(text[head : head + _MARGIN]), 0)].rstrip(_IN_SECRETS)
        if start >= 0:
            last = self.safe(text[start + 1 :])
        else:
            last = self.safe(text[-tail - _MARGIN :])[len(text[-tail - _MARGIN : -tail]) :].lstrip(_IN_SECRETS)
        between = slice(end if end >= 0 else head, start + 1 if start >= 0 else -tail)
        middle = _trouble(text[between], role) if role in _SIGNS else ""
        return GAP.join(filter(None, (first, middle and self.safe(middle), last))) or GAP


def _trouble(text: str, role: str) -> str:
    signs, most = _SIGNS[role]
    searched = text.encode("ascii", "replace").decode().lower() if role == "error" else text
    spans = set()
    for sign in signs:
        end = searched.find("\n")
        for _ in range(most):
            if end < 0 or (at := searched.find(sign, end)) < 0 or (end := searched.find("\n", at)) < 0:
                break
            spans.add((searched.rfind("\n", 0, at) + 1, end))
    lines = dict.fromkeys(text[start:end] for start, end in sorted(spans) if end - start <= _LINE)
    return "\n".join(list(lines)[:most])


def _without_spans(text: str) -> str:
    # Injected text may speak of the private tag, and a private span may hold half of an injected one.
    text = without_private(text, unclosed=False)
    for tag in _INJECTED:
        kept, start = [], 0
        while (opening := text.find(f"<{tag}", start)) >= 0 and (closing := text.find(f"</{tag}>", opening)) >= 0:
            kept.append(text[start:opening])
            start = closing + len(tag) + 3
        text = "".join([*kept, text[start:]])
    return without_private(text)


def without_private(text: str, *, unclosed: bool = True) -> str:
    """Spans can nest. One that is never closed runs to the end, unless its tag is only quoted."""
    tags = list(re.finditer(r"<(?i:(/?)private(?:\s[^<>\n]{0,200})?>)", text))
    last_closing = max((tag.start() for tag in tags if tag[1]), default=-1)
    kept, start, opening, depth = [], 0, 0, 0
    for tag in tags:
        is_quoted = tag.start() > last_closing and text[tag.start() - 1 : tag.end() + 1] == f"`{tag[0]}`"
        if not tag[1] and not is_quoted:
            opening = opening if depth else tag.start()
            depth += 1
        elif tag[1] and depth:
            depth -= 1
            if not depth:
                kept += [text[start:opening], PRIVATE]
                start = tag.end()
    return "".join([*kept, text[start:opening] + PRIVATE if depth and unclosed else text[start:]])


def _split(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > MAX_ENTRY_CHARS:
        earliest, latest = start + MAX_ENTRY_CHARS // 2, start + MAX_ENTRY_CHARS
        end = next((found for gap in "\n " if (found := text.rfind(gap, earliest, latest)) >= 0), latest)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()
