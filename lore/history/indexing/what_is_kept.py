"""What is kept of a text: no private span, nothing that lore injected, no secret, and only the ends of a long one."""

import re
from collections.abc import Callable, Iterator

from lore.base.language.words import ERROR_WORDS
from lore.base.secrets.scrub import scrub
from lore.base.text import normalized, without_escapes
from lore.core.model.conversations import MAX_ENTRY_CHARS, PROSE_ROLES

PRIVATE = "[private]"
GAP = "\n[...]\n"
# How many characters of a text's head and of its tail are kept, by its role.
KEPT_CHARS = dict.fromkeys(PROSE_ROLES, (100_000, 100_000)) | {
    "command": (2000, 500),
    "edit": (300, 100),
    "read": (300, 100),
    "tool": (400, 200),
    "output": (300, 500),
    "error": (2000, 3000),
}
_INJECTED_TAGS = ("lore-memory", "lore-beliefs", "system-reminder", "ide_opened_file")
_LINE_CHARS = 200  # a cut moves this far to fall between lines
_SCRUB_MARGIN = 2200  # otherwise this much is scrubbed beyond it, which is more than any secret that can be erased
_SECRET_ALPHABET = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/=."
# In a long output, the cause of a failure is often somewhere in the middle. A pipe can hide that it is one.
# By role: the words that mark such a line, and how many lines are kept.
_ERROR_SIGNS = {"error": (ERROR_WORDS, 20), "output": (("Error", "error:", "FAIL"), 5)}


class TextCleaner:
    """Makes texts fit to be stored. It is given a function that blanks the secrets that were erased."""

    def __init__(self, without_erased: Callable[[str], str]) -> None:
        self._without_erased = without_erased

    def clean_and_split(self, role: str, text: str) -> list[str]:
        """Return what is kept of a text, in one piece unless it is long prose."""
        if not text:
            return [text]
        text = without_escapes(text)
        if "<" in text:
            text = _without_spans(text)
        head, tail = KEPT_CHARS[role]
        longest_kept_whole = head + tail + 2 * _LINE_CHARS
        if len(text) > longest_kept_whole and "PRIVATE KEY" in text:
            text = scrub(text)  # the one secret that spans lines, so a cut could take away what marks it
        text = self.sanitize(text) if len(text) <= longest_kept_whole else self._abridge(text, role)
        if len(text) > MAX_ENTRY_CHARS:
            return list(_split(text.strip()))
        return [text.strip()]

    def sanitize(self, text: str) -> str:
        """Return a text as valid Unicode with plain line breaks, and without secrets."""
        if not text.isascii():
            # This joins the halves of a surrogate pair, and replaces a lone one.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            text = normalized("NFC", text)
        if "\r" in text or "\0" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\u2400")
        return scrub(self._without_erased(text))

    def _abridge(self, text: str, role: str) -> str:
        """Return the head and the tail of a long text, and the lines between them that speak of an error.

        Where a cut falls within a line, the text beyond it is scrubbed too, and a word that it splits is dropped. So
        no part of a secret is left.
        """
        head_chars, tail_chars = KEPT_CHARS[role]
        head_end = text.find("\n", head_chars, head_chars + _LINE_CHARS)
        if head_end >= 0:
            head = self.sanitize(text[:head_end])
        else:
            head_end = head_chars
            margin = text[head_end : head_end + _SCRUB_MARGIN]
            head = self.sanitize(text[: head_end + _SCRUB_MARGIN])
            head = head[: max(len(head) - len(margin), 0)].rstrip(_SECRET_ALPHABET)

        line_break = text.rfind("\n", -tail_chars - _LINE_CHARS, -tail_chars)
        if line_break >= 0:
            tail_start = line_break + 1
            tail = self.sanitize(text[tail_start:])
        else:
            tail_start = -tail_chars
            margin = text[tail_start - _SCRUB_MARGIN : tail_start]
            tail = self.sanitize(text[tail_start - _SCRUB_MARGIN :])
            tail = tail[len(margin) :].lstrip(_SECRET_ALPHABET)

        middle = ""
        if role in _ERROR_SIGNS:
            middle = _error_lines(text[head_end:tail_start], role)
        if middle:
            middle = self.sanitize(middle)
        return GAP.join(filter(None, (head, middle, tail))) or GAP


def _error_lines(text: str, role: str) -> str:
    """Return the first few whole, short and distinct lines of a text that speak of an error."""
    signs, max_lines = _ERROR_SIGNS[role]
    searched = text
    if role == "error":
        searched = text.encode("ascii", "replace").decode().lower()  # which keeps each character in its place
    first_break = searched.find("\n")
    if first_break < 0:
        return ""
    spans = set()
    for sign in signs:
        line_end = first_break
        for _ in range(max_lines):
            sign_at = searched.find(sign, line_end)
            if sign_at < 0:
                break
            line_end = searched.find("\n", sign_at)
            if line_end < 0:
                break
            line_start = searched.rfind("\n", 0, sign_at) + 1
            spans.add((line_start, line_end))
    lines = dict.fromkeys(text[start:end] for start, end in sorted(spans) if end - start <= _LINE_CHARS)
    return "\n".join(list(lines)[:max_lines])


def _without_spans(text: str) -> str:
    """Return a text without its private spans, and without what lore or a client injected."""
    # Injected text may speak of the private tag, and a private span may hold half of an injected one.
    text = without_private(text, hide_unclosed=False)
    for tag in _INJECTED_TAGS:
        opening = text.find(f"<{tag}")
        if opening >= 0:
            text = _without_elements(text, tag, opening)
    return without_private(text)


def _without_elements(text: str, tag: str, opening: int) -> str:
    """Return a text without the closed elements of this tag, the first of which opens at `opening`."""
    closing_tag = f"</{tag}>"
    kept = []
    start = 0
    while opening >= 0:
        closing = text.find(closing_tag, opening)
        if closing < 0:
            break
        kept.append(text[start:opening])
        start = closing + len(closing_tag)
        opening = text.find(f"<{tag}", start)
    kept.append(text[start:])
    return "".join(kept)


def without_private(text: str, *, hide_unclosed: bool = True) -> str:
    """Return a text with a marker in the place of each `<private>` span.

    Spans can nest. One that is never closed runs to the end, unless its tag is only quoted.
    """
    tags = list(re.finditer(r"<(?i:(?P<slash>/?)private(?:\s[^<>\n]{0,200})?>)", text))
    last_closing = max((tag.start() for tag in tags if tag["slash"]), default=-1)
    kept = []
    start = 0  # of the text that is not yet in `kept`
    opening = 0  # of the outermost open span
    depth = 0
    for tag in tags:
        is_closing = bool(tag["slash"])
        is_in_backticks = text[tag.start() - 1 : tag.end() + 1] == f"`{tag[0]}`"
        is_quoted = is_in_backticks and tag.start() > last_closing
        if not is_closing and not is_quoted:
            if not depth:
                opening = tag.start()
            depth += 1
        elif is_closing and depth:
            depth -= 1
            if not depth:
                kept += [text[start:opening], PRIVATE]
                start = tag.end()
    if depth and hide_unclosed:
        kept += [text[start:opening], PRIVATE]
    else:
        kept.append(text[start:])
    return "".join(kept)


def _split(text: str) -> Iterator[str]:
    """Cut a text into pieces that each fit an entry: between lines if possible, or else between words."""
    start = 0
    while len(text) - start > MAX_ENTRY_CHARS:
        earliest = start + MAX_ENTRY_CHARS // 2
        latest = start + MAX_ENTRY_CHARS
        end = text.rfind("\n", earliest, latest)
        if end < 0:
            end = text.rfind(" ", earliest, latest)
        if end < 0:
            end = latest
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()
