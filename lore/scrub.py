"""Replace secrets in text with a marker.

Every pattern is linear: a repetition is bounded, or it cannot fail once it is long enough, or it can start only
at the edge of a run. There is no entropy test, so commit hashes and key fingerprints stay.
"""

import re
from collections.abc import Callable
from functools import cache

MARKER = "[REDACTED]"

_TOKENS = r"""(?<![A-Za-z0-9])(?P<secret>
      (?:sk|xai|glpat|glrt|gldt|tskey|xapp|xox[abeprs]|pypi|GOCSPX)-[\w-]{20,}
    | (?:gh[pousr]|npm|hf|gsk|whsec|shpat|shpss|sbp|ntn|lin_api|do[por]_v1|[sr]k_(?:live|test))_[A-Za-z0-9]{16,}
    | github_pat_\w{20,}
    | (?:AKIA|ASIA)[0-9A-Z]{16,}
    | (?:AIza|ya29\.|hvs\.|ATATT)[\w-]{24,}
    | SG\.[\w-]{16,32}\.[\w-]{16,}
    | AGE-SECRET-KEY-1[0-9A-Z]{40,}
    | (?i:lore1-[a-z2-7]{40,})
    | (?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
)"""
_PRIVATE_KEY = r"""(?P<secret>
    -----BEGIN[A-Z ]{1,24}PRIVATE[ ]KEY[A-Z ]{0,6}----- (?=(?:\s|\\[rn]){0,16}(?:[\w+/]{16}|Proc-Type|Version:))
    (?s:.*?) (?:-----END[A-Z ]{1,48}-----|\Z)
)"""
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{20,})"
_URL_PASSWORD = r"://[^\s/:@\[]{0,128}+:(?!\d{1,5}[?\#])(?P<secret>[^\s/]{1,256})@"
_USER_OPTION = r"\b(?:curl|http)\b[^\n]{0,200}?\s(?:-u|--user)[ =]['\"]?[^\s:]{1,128}+:(?P<secret>[^\s'\"]+)"
_HEADER = r"(?i:\bbearer|authorization['\"]?:[ ]?['\"]?(?:basic|token))[ ]{1,4}(?P<secret>[\w.~+/=-]{12,})"
_LABELLED = r"""
    (?i: pass(?:word|wd|phrase) | [_-]p(?:ass|wd) | secret | token | credentials?
       | (?:api|access|account|private|secret|signing|hmac|encryption|auth)[_ -]?key(?:_base)? )
    \\?['"]? (?P<link>[ \t]{0,8}(?:=>|:=|=(?!=)|:)[ \t]{0,8} | [ ]is[ ] | [ ](?=[^\s'"]{0,40}\d))
    (?P<quote>\\?['"]|`)? (?P<secret>(?(quote)(?:(?!(?P=quote))[^\n]){1,512}|[^\s'"`]+))
"""
_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "key", "bearer", "authorization", "://", "-u", "hooks"),
    *("sk-", "k_", "xai-", "glpat-", "glrt-", "gldt-", "xapp-", "xox", "pypi-", "gocspx-", "lore1-", "eyj"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_", "hf_", "whsec_", "shp", "sbp_", "ntn_", "lin_api_", "_v1_"),
    *("github_pat_", "akia", "asia", "aiza", "ya29.", "hvs.", "atatt", "sg."),
)
# Says where a secret is kept, or stands in for one.
_REFERENCE = r"""
      \$\{?[A-Za-z_]\w*\}? | \$[({].* | %\w+% | \{\{.* | \{\w*\} | <[^>]*>? | (?:op|vault|https?|file)://.* | [*x.…]+
    | (?:~|\.\.?)?/[a-z_.][\w./-]* | [A-Z]+(?:_[A-Z0-9]+)+ | [A-Za-z_][\w.]*[(\[].* | [a-z_]+(?:\.[A-Za-z_]+)+
    | (?i:true|false|none|null|required|optional) | \[REDACTED\]
"""
_TRAILING = ".,;:)}"


def scrub(text: str) -> str:
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return text
    for pattern, replace in _rules():
        text = pattern.sub(replace, text)
    return text


@cache
def _rules() -> list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]]:
    rules = [
        (_PRIVATE_KEY, _hide),
        (_TOKENS, _hide_unless_words),
        (_WEBHOOK, _hide),
        (_URL_PASSWORD, _hide_unless_reference),
        (_USER_OPTION, _hide_unless_reference),
        (_HEADER, _hide_unless_words),
        (_LABELLED, _hide_labelled),
    ]
    return [(re.compile(pattern, re.VERBOSE | re.ASCII), replace) for pattern, replace in rules]


def _hide(match: re.Match[str], keep_last: int = 0) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MARKER + match.string[end - keep_last : match.end()]


def _hide_unless_words(match: re.Match[str]) -> str:
    """`sk-learn-compatible-estimators` and `Bearer authentication` are prose."""
    words = re.fullmatch(r"[A-Za-z][a-z]{0,15}(?:[-_.][a-z]{0,15})*|[A-Z]+(?:_[A-Z]+)+", match["secret"])
    return match[0] if words else _hide(match)


def _hide_unless_reference(match: re.Match[str]) -> str:
    return match[0] if _is_reference(match["secret"]) else _hide(match)


def _hide_labelled(match: re.Match[str]) -> str:
    value = match["secret"] if match["quote"] else match["secret"].rstrip(_TRAILING)
    link = match["link"].strip()
    if "=" in link or (link == ":" and match["quote"] and match["quote"] != "`"):
        secret = len(value) >= 4
    else:
        # In a sentence, only something unlike a word is a secret: "Token: rotate it weekly".
        mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
        secret = len(value) >= (7 if link else 12) and bool(mixed or re.search(r"[A-Za-z]{20}|\w[!@#$%^&*]\w", value))
    if not secret or _is_reference(value):
        return match[0]
    return _hide(match, keep_last=len(match["secret"]) - len(value))


def _is_reference(value: str) -> bool:
    return re.fullmatch(_REFERENCE, value[:512], re.VERBOSE) is not None
