"""Which parts of a prompt are the person's own words, and its sentences."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lore.base.language.english import any_of

_MAX_TYPED = 8000  # characters. Of a longer prompt, only the first and the last paragraph are taken to be typed.
_BLOCKS = r"""(?sx) ```.*?(?:```|\Z) | \"\"\".*?(?:\"\"\"|\Z) | <([a-z][\w-]{2,40})[^<>\n]{0,200}>.*?</\1>"""
_QUOTED = r'["“][^"“”\n]{0,2000}["”]'
_LONGEST_PHRASE = 61  # characters, with its quotation marks. A longer one is someone else's.
_SOURCE = any_of("""
    readme|docs?|documentation|guide|logs?|output|error|trace|traceback|message|comment|email|ticket|issue|review
    article|post|page|spec|snippet|config|file|warning|text|thread|prompt|template|changelog|notes|feedback|response
""")
# Someone else's words follow.
_INTRODUCTION = (
    any_of(rf"""
    (?<!\bi )(?<!already )(?<!just )\b(?:says?|said|wrote|writes|reads|states|prints|shows)\b
    \b(?:pasted?|pasting|(?:got|found) this)\b
    \b(?:here(?:'s| is| are)|this is|from|below is|rewrite)\b[^:\n]{{0,60}}\b{_SOURCE}\b
    \b(?:summari[sz]e|translate|proofread|reword)\b|^\W{{0,9}}{_SOURCE}\b
""")
    + r"[^:\n.]{0,60}:(?=\s)"
)
_NOT_PROSE = (
    "(?m)^"
    + any_of(r"""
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
def blank_pasted(text: str) -> str:
    """Return the text with blanks in the place of whatever was pasted or quoted."""
    kept = re.sub(_BLOCKS, _blank_match, text)
    if len(" ".join(kept.split())) > _MAX_TYPED:
        kept = _only_the_ends(kept)
    kept = re.sub(_QUOTED, _blank_if_long, kept)
    kept = re.sub(_NOT_PROSE, _blank_match, kept)
    for introduction in re.finditer(f"{_INTRODUCTION}|{_DOCUMENT}", text, re.IGNORECASE | re.MULTILINE):
        start = introduction.end()
        first_word = len(text) - len(text[start:].lstrip())
        if kept[first_word : first_word + 1].strip():  # or it is marked as a quotation, and its end is known
            end = _end_of_paste(introduction, first_word)
            kept = kept[:start] + _blank(kept[start:end]) + kept[end:]
    return kept


def _only_the_ends(text: str) -> str:
    """Return the text with blanks in the place of all but its first and its last paragraph."""
    start = max(text.find("\n\n", 0, _MAX_TYPED // 4), 0)
    last = text.rfind("\n\n", len(text) - _MAX_TYPED // 4)
    end = len(text) if last < 0 else last
    return text[:start] + _blank(text[start:end]) + text[end:]


def _end_of_paste(introduction: re.Match[str], start: int) -> int:
    """Return where the pasted text ends that begins at `start`."""
    text = introduction.string
    is_on_same_line = "\n" not in text[introduction.start() : start]
    if is_on_same_line:
        end = text.find("\n", start)
    elif re.search(_PRINTED, introduction[0]):
        end = text.find("\n\n", start)
    else:
        return len(text)  # a document has paragraphs of its own, so nothing after it can be told from it
    return len(text) if end < 0 else end


def _blank_if_long(quoted: re.Match[str]) -> str:
    if len(quoted[0]) > _LONGEST_PHRASE:
        return _blank(quoted[0])
    return quoted[0]


def _blank_match(match: re.Match[str]) -> str:
    return _blank(match[0])


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each sentence."""
    unwrapped = re.sub(_WRAPPED, lambda line: line[0][:-1] + " ", text)
    for match in re.finditer(_SENTENCE, unwrapped):
        sentence = match[0].strip()
        if sentence:
            start = match.start() + match[0].index(sentence[0])
            yield start, start + len(sentence)
