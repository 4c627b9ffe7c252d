"""Finding a secret by the name before it: in settings, code, markup, options and sentences."""

import re
from functools import cache
from typing import NamedTuple

from lore.base.secrets import label_names, secret_or_code
from lore.base.secrets.label_names import SecretKind
from lore.base.secrets.secret_or_code import LabelledValue
from lore.base.secrets.value_kinds import MAX_JUDGED, Span, compiled

# Every name of a secret has one of these in it.
_CUES = (
    "pass",
    "pw",
    "psk",
    "secret",
    "token",
    "cred",
    "key",
    "auth",
    "sig",
    "salt",
    "pepper",
    "jwt",
    "cookie",
    "_pat",
)
_EVERY_CUE = (*_CUES, "phpsessid", "jsessionid", *sorted(label_names.OTHER_LANGUAGES))
_ASCII_CUES = tuple(filter(str.isascii, _EVERY_CUE))
_REST_OF_NAME = r"[a-z0-9_-]{0,40}+"
_QUOTE = r"""\\{0,3}["'`]"""
_SPACE = r"[ \t]{0,40}+"
_BREAK = r"(?:\s|\\n){0,60}+"
# What can stand between a name and its value, in lower case.
_LINKS = {
    # name: DB_PASSWORD, value: ...    key="ApiKey" value="..."    <key>Password</key><string>...
    "pair": rf"""(?:{_QUOTE})?(?:,|[ ]\{{)? {_BREAK} (?:{_QUOTE})?(?:value|default)(?:{_QUOTE})? {_SPACE}[=:]{_SPACE}
        | </key>{_BREAK}<string>""",
    "typed": r""":[ ]?&?(?:str|string|secretstr|optional\[str\]|str[ ]\|[ ]none)[ ]?=[ ]? | [ ]string[ ]=[ ]
        | \[\][ ]=[ ]""",
    "fallback": rf""":[-=](?=[^\s}}]{{1,100}}\}}) | (?:{_QUOTE}[)\]])?[ ](?:\|\||\?\?|or)[ ](?={_QUOTE})""",
    "block": r":[ ][|>][-+]?\n[ ]{1,40}",
    "sign": rf"""(?:{_QUOTE}\]?|\]|\*\*|__|[ ]\([a-z ]{{1,20}}\))? {_SPACE}
        (?: => | [:?]= | ===?(?=[ ]?{_QUOTE}) | =(?![=~]) | :(?!:) | ： | [ ]<-[ ] ) (?:\*\*[ ]|__[ ])? {_SPACE}""",
    "element": r">(?:<!\[cdata\[)?(?=[^<\n]{1,200}+<[/]|[^\]\n]{1,200}+\]\]>)",
    "cell": rf"(?:\*\*|`)?{_SPACE}\|[ ]{_SPACE}(?=[^\s|]{{1,200}}+{_SPACE}\|)",
    "argument": rf"(?:{_QUOTE},[ ]?|\()(?={_QUOTE})",
    "verb": r"""(?:\*\*|`)? (?:[ ](?:for|of|to|on)(?:[ ][\w.@/'-]{1,30}+){1,4}?)?
        [ ](?:is[ ]now|is[ ]set[ ]to|is|was|to|ist|es|est):?[ ] | [ ]?(?:是|为|は)[ ]?
        | [ ](?:for|of)(?:[ ][\w.@/'-]{1,30}+){1,4}?:[ ]""",
    "space": r"(?:[ ](?:--body|--value|-b|[-–—]))?[ \t]{1,16}+",
}
_ANY_LINK = "|".join(f"(?P<{link}>{pattern})" for link, pattern in _LINKS.items())
# Most words with a cue are followed by a space and a plain word, which is passed over at once.
_WORTH_A_LOOK = r"(?!\.|[ ](?!is\b|was\b|to\b|for\b|of\b|on\b|or\b|ist\b|est?\b|string\b)[a-z]{1,19}+[ ,.;)])"
_OPENING = r"""(?:[bru@]|\*\*)?(?P<quote>\\{0,3}["'`]|\*\*|[“‘])"""
_CLOSING = {"“": "”", "‘": "’"}
# A bare value ends at a space or a quote, or where the next setting of a URL or a connection string starts.
_BARE = r"""(?: (?! &(?:amp;)?[\w.-]{1,32}= | [;,][A-Za-z][\w ]{1,31}= | \\[nr"'] | </ | \]\]> ) [^\s'"`，。；、）] )"""
_TRAILING = ".,;:)}]\\"
_NAME_CHARS = "abcdefghijklmnopqrstuvwxyz0123456789_-."
_LOOK_AROUND = 64


class _Value(NamedTuple):
    start: int
    end: int
    quote: str
    is_cut: bool  # it is longer than what is judged


def find(text: str, lowered: str) -> list[Span]:
    """Return where the values are that their names make secrets."""
    cues = _ASCII_CUES if text.isascii() else _EVERY_CUE
    spans = []
    for cue in filter(lowered.__contains__, cues):
        pattern = _label_pattern(cue)
        position = 0
        while label := pattern.search(lowered, position):
            position = label.end("rest")
            span = _secret_after(label, text, cue)
            if span:
                spans.append(span)
                position = span[1]
    return spans


@cache
def _label_pattern(cue: str) -> re.Pattern[str]:
    return compiled(f"{cue}(?P<rest>{_REST_OF_NAME}){_WORTH_A_LOOK}(?:{_ANY_LINK})")


def _secret_after(label: re.Match[str], text: str, cue: str) -> Span | None:
    """Return where the value after a label is, if it is a secret."""
    start = label.start()
    if cue not in label_names.OTHER_LANGUAGES:
        leading = label.string[max(start - _LOOK_AROUND, 0) : start]
        start -= len(leading) - len(leading.rstrip(_NAME_CHARS))
    name = text[start : label.end("rest")]
    before = text[max(start - _LOOK_AROUND, 0) : start]
    if before.endswith("\\") and name[0] in "nt":  # a line break or a tab, escaped
        name = name[1:]
        before = ""
    before = before.rpartition("\n")[2]
    kind = _kind_of_name(name, before)
    if kind is SecretKind.NOTHING:
        return None
    link_kind = label.lastgroup or ""
    value = _value_at(text, label.end(), link_kind)
    if value is None:
        return None
    after = text[value.end + len(value.quote) : value.end + _LOOK_AROUND].partition("\n")[0]
    link = text[label.end("rest") : label.end()]
    value_text = text[value.start : value.end]
    labelled = LabelledValue(before, name, kind, link_kind, link, value.quote, value_text, after)
    if not secret_or_code.is_secret(labelled):
        return None
    if value.is_cut:
        return value.start, _end_of_long_value(text, value)
    return value.start, value.end


def _kind_of_name(name: str, before: str) -> SecretKind:
    """Return what kind of secret a name stands for. In a sentence the name can be two words, as in "API key"."""
    if compiled(r"\w/$").search(before) and name in ("auth", "token", "credentials"):
        return SecretKind.NOTHING  # the end of a path or of a branch's name
    if name.lower() in ("key", "token") and before.endswith(" "):
        return label_names.secret_kind(f"{before[:-1].rpartition(' ')[2]} {name}".lower())
    return label_names.secret_kind(name)


def _value_at(text: str, start: int, link_kind: str) -> _Value | None:
    opening = compiled(_OPENING).match(text, start)
    if opening:
        return _quoted_value_at(text, opening.end(), opening["quote"])
    bare = compiled(f"{_BARE}++").match(text, start, start + MAX_JUDGED)
    if not bare:
        return None
    value = bare[0]
    if link_kind == "fallback":
        value = value.partition("}")[0]
    return _Value(start, start + len(value.rstrip(_TRAILING)), "", len(value) == MAX_JUDGED)


def _quoted_value_at(text: str, start: int, quote: str) -> _Value | None:
    inside = _inside_quotes(quote).match(text, start, start + MAX_JUDGED)
    assert inside
    is_cut = inside.end() >= start + MAX_JUDGED - 1
    is_closed = text.startswith(_CLOSING.get(quote, quote), inside.end())
    if is_closed or " " not in inside[0]:
        return _Value(start, inside.end(), quote, is_cut)
    return None


def _inside_quotes(quote: str) -> re.Pattern[str]:
    closing = re.escape(_CLOSING.get(quote, quote))
    return compiled(rf"(?:(?!{closing})(?:\\.|[^\n]))*+")


def _end_of_long_value(text: str, value: _Value) -> int:
    pattern = _inside_quotes(value.quote) if value.quote else compiled(f"{_BARE}++")
    whole = pattern.match(text, value.start)
    assert whole
    return whole.end()
