"""Which parts of a prompt are the person's own words, and its sentences."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lore.base.language.english import either

_TYPED = 8000  # characters. Of a longer prompt, only the first and the last paragraph are taken to be typed.
_BLOCKS = r"""(?sx) ```.*?(?:```|\Z) | \"\"\".*?(?:\"\"\"|\Z) | <([a-z][\w-]{2,40})[^<>\n]{0,200}>.*?</\1>"""
_QUOTED = r'["“][^"“”\n]{0,2000}["”]'
_LONGEST_PHRASE = 61  # characters, with its quotation marks. A longer one is someone else's.
_SOURCE = either("""
    readme|docs?|documentation|guide|logs?|output|error|trace|traceback|message|comment|email|ticket|issue|review
    article|post|page|spec|snippet|config|file|warning|text|thread|prompt|template|changelog|notes|feedback|response
""")
# Someone else's words follow.
_INTRODUCTION = (
    either(rf"""
    (?<!\bi )(?<!already )(?<!just )\b(?:says?|said|wrote|writes|reads|states|prints|shows)\b
    \b(?:pasted?|pasting|(?:got|found) this)\b
    \b(?:here(?:'s| is| are)|this is|from|below is|rewrite)\b[^:\n]{{0,60}}\b{_SOURCE}\b
    \b(?:summari[sz]e|translate|proofread|reword)\b|^\W{{0,9}}{_SOURCE}\b
""")
    + r"[^:\n.]{0,60}:(?=\s)"
)
_NOT_PROSE = (
    "(?m)^"
    + either(r"""
    [ ]{0,3}>|(?:\t| {4})(?![ \t]*(?:[-*•]|\d+[.)]) )
    [ \t]*(?://|/\*|\$ |\[?\d{2,4}[-:/]\d\d|(?:\w+ )?(?:WARN|ERR|INFO\b|DEBUG\b)|warning:|error:|hint:)
""")
    + ".*"
)
_DOCUMENT = r"[?:][ \t]*\n\s*(?=#{1,3} )"  # a question, and then a text with a title
_PRINTED = r"(?i)\b(?:logs?|output|error|trace|traceback|warning|prints|got this)\b"
# A line that was broken to fit, and not because it had ended.
_WRAPPED = (
    r"(?m)(?:^.{60,}[\w,`]|\b(?:an?|the|to|of|and|or|before|after|with|without|in|on|for|unless|when|if))\n(?=[a-z`])"
)
_SENTENCE = r"(?:`[^`\n]{0,300}`|\b(?:e\.g|i\.e|etc|vs)\.|[.!?](?![\s.!?]|$)|[^\n.!?。])+[.!?。]*"


@lru_cache(256)
def own(text: str) -> str:
    """The text with blanks in the place of whatever was pasted or quoted."""
    kept = re.sub(_BLOCKS, lambda found: _blank(found[0]), text)
    if len(" ".join(kept.split())) > _TYPED:
        kept = _only_the_ends(kept)
    kept = re.sub(_QUOTED, _blank_if_long, kept)
    kept = re.sub(_NOT_PROSE, lambda found: _blank(found[0]), kept)
    for found in re.finditer(f"{_INTRODUCTION}|{_DOCUMENT}", text, re.IGNORECASE | re.MULTILINE):
        start, first = found.end(), len(text) - len(text[found.end() :].lstrip())
        if kept[first : first + 1].strip():  # or it is marked as a quotation, and its end is known
            end = _end_of_paste(text, first, is_inline="\n" not in text[found.start() : first], by=found[0])
            kept = kept[:start] + _blank(kept[start:end]) + kept[end:]
    return kept


def _only_the_ends(text: str) -> str:
    """Return the text with blanks in the place of all but its first and its last paragraph."""
    start = max(text.find("\n\n", 0, _TYPED // 4), 0)
    last = text.rfind("\n\n", len(text) - _TYPED // 4)
    end = len(text) if last < 0 else last
    return text[:start] + _blank(text[start:end]) + text[end:]


def _end_of_paste(text: str, start: int, *, is_inline: bool, by: str) -> int:
    """A document has paragraphs of its own, so nothing after it can be told from it."""
    if not is_inline and not re.search(_PRINTED, by):
        return len(text)
    end = text.find("\n" if is_inline else "\n\n", start)
    return len(text) if end < 0 else end


def _blank_if_long(quoted: re.Match[str]) -> str:
    return _blank(quoted[0]) if len(quoted[0]) > _LONGEST_PHRASE else quoted[0]


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    for found in re.finditer(_SENTENCE, re.sub(_WRAPPED, lambda found: found[0][:-1] + " ", text)):
        if words := found[0].strip():
            start = found.start() + found[0].index(words[0])
            yield start, start + len(words)
