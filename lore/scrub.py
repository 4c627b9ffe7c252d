"""Replace secrets in text with a marker.

Every pattern is linear: a repetition is bounded, or it cannot fail once it is long enough, or it can start only
at the edge of a run. There is no entropy test, so commit hashes and key fingerprints stay.
"""

import re
from collections.abc import Callable
from functools import cache

MARKER = "[REDACTED]"

_AFTER_ESCAPE = r"(?<=\\[nrt]) | (?<=%[0-9A-F]{2})"
_TOKENS = r"""(?: (?<![A-Za-z0-9]) | ESCAPE ) (?P<secret>
      (?:sk|xai|glpat|glrt|gldt|tskey|xapp|xox[abeprs]|pypi|GOCSPX)-[\w-]{20,}
    | (?:gh[pousr]|npm|hf|gsk|whsec|shpat|shpss|sbp|ntn|lin_api|do[por]_v1|[sr]k_(?:live|test))_[A-Za-z0-9]{16,}
    | github_pat_\w{20,}
    | (?:AKIA|ASIA)[0-9A-Z]{16,}
    | (?:AIza|ya29\.|hvs\.|ATATT)[\w-]{24,}
    | SG\.[\w-]{16,32}\.[\w-]{16,}
    | AGE-SECRET-KEY-1[0-9A-Z]{40,}
    | (?i:lore1-[a-z2-7]{40,}) | lorehub_[0-9a-f]{40,}
    | (?: (?<![\w-]) | ESCAPE ) eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
)""".replace("ESCAPE", _AFTER_ESCAPE)
_PRIVATE_KEY = r"""(?P<secret>
    -----BEGIN[A-Z ]{1,24}PRIVATE[ ]KEY[A-Z ]{0,6}----- (?=(?:\s|\\[rn]){0,16}(?:[\w+/]{16}|Proc-Type|Version:))
    (?s:.*?) (?:-----END[A-Z ]{1,48}-----|\Z)
)"""
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{20,})"
_URL_PASSWORD = r"://[^\s/:@\[]{0,128}+:(?!\d{1,5}[/?\#])(?P<secret>[^\s/]{1,256}|[^\s@${][^\s@]{1,128})@"
_USER_OPTION = (
    r"\b(?:curl|http)\b[^\n,;|&]{0,200}?\s(?:-u|--user)[ =]['\"]?(?!\d{1,9}:)[^\s:]{1,128}+:(?P<secret>[^\s'\"]+)"
)
_MYSQL = r"\b(?:mysql|mariadb)\w{0,8}[ ][^\n,;|&]{0,200}?(?<=[ ])-p['\"]?(?P<secret>[^\s'\"]{4,})"
_KEY_VARIABLE = r"[A-Z]_KEY['\"]?[ ]?[=:][ ]?['\"]?(?P<secret>[A-Za-z0-9+/_-]{24,}=*)"
_HEADER = r"(?i:\bbearer|authorization['\"]?:[ ]?['\"]?(?:basic|token))[ ]{1,4}(?P<secret>[\w.~+/=-]{12,})"
_LABELLED = r"""
    (?P<label> (?i: pass(?:word|wd|phrase) | [_-]p(?:ass|wd) | secret | token | credentials?
       | (?:api|access|account|private|secret|signing|hmac|encryption|auth)[_ -]?key(?:_base)? ) )
    \\?['"]? (?P<link>[ \t]{0,8}(?:=>|:=|=(?!=)|:)[ \t]{0,8} | [ ]is[ ] | [ ](?=[^\s'"]{0,40}\d))
    (?P<quote>\\?['"]|`)? (?P<secret>(?(quote)(?:(?!(?P=quote))[^\n]){1,512}|(?:(?!&\w{1,32}=)[^\s'"`])+))
"""
_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "key", "bearer", "authorization", "://", "-u", "-p", "hooks"),
    *("sk-", "k_", "xai-", "glpat-", "glrt-", "gldt-", "xapp-", "xox", "pypi-", "gocspx-", "lore1-", "lorehub_", "eyj"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_", "hf_", "whsec_", "shp", "sbp_", "ntn_", "lin_api_", "_v1_"),
    *("github_pat_", "akia", "asia", "aiza", "ya29.", "hvs.", "atatt", "sg."),
)
# Says where a secret is kept, or stands in for one.
_REFERENCE = r"""
      \$\{?[A-Za-z_]\w*\}? | \$\(.* | \$\{[^}]*\}{0,2} | %\w+% | \{\{.* | \{\w*\}? | <[^>]*> | <[A-Za-z_-]+ | [*x.…]+
    | (?:op|vault|https?|file)://.* | (?:~|\.\.?)?/(?:Users|[a-z_.][a-z0-9_.-]*)(?:/[\w.-]*)*
    | [A-Z]+(?:_[A-Z0-9]+)+ | [a-z_]+(?:\.[A-Za-z_]+)+ | [a-z_]+_(?:token|key|secret|password) | \[REDACTED\]
    | (?i: true | false | none | null | required | optional | include | omit | same-origin | inherit | read | write
         | 1password | ed25519 | argon2i?d? | (?:sha|hs|rs|es|rsa|aes|base|oauth|pbkdf)-?\d{1,4} )
"""
# A call or a lookup. It ends early where its argument is in quotes.
_CODE = r"[A-Za-z_][\w.]*[(\[](?:.*[)\]][.,;:]?)?"
# `prod-db-creds-v2`, `Bearer authentication`, `YOUR_TOKEN`
_WORDS = r"[A-Za-z][a-z]{0,15}\d{0,3}(?:[-_./][a-z]{0,15}\d{0,4})*|[A-Z]+(?:_[A-Z]+)+"
_NEVER_WORDS = ("xox", "xapp-", "gl", "sk-ant-", "sk-proj-", "ya29.")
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
        (_MYSQL, _hide_unless_reference),
        (_HEADER, _hide_unless_words),
        (_LABELLED, _hide_labelled),
        (_KEY_VARIABLE, _hide_unless_words),
    ]
    return [(re.compile(pattern, re.VERBOSE | re.ASCII), replace) for pattern, replace in rules]


def _hide(match: re.Match[str], keep_last: int = 0) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MARKER + match.string[end - keep_last : match.end()]


def _hide_unless_words(match: re.Match[str]) -> str:
    words = re.fullmatch(_WORDS, match["secret"]) and not match["secret"].startswith(_NEVER_WORDS)
    return match[0] if words else _hide(match)


def _hide_unless_reference(match: re.Match[str]) -> str:
    return match[0] if _is_reference(match["secret"]) else _hide(match)


def _hide_labelled(match: re.Match[str]) -> str:
    value = match["secret"] if match["quote"] else match["secret"].rstrip(_TRAILING)
    link, is_password = match["link"].strip(), match["label"].lower().lstrip("_-").startswith("p")
    if "=" in link or (link == ":" and match["quote"] and match["quote"] != "`"):
        is_count = not is_password and len(value) < 7 and value.isdigit()
        secret = len(value) >= 4 and not is_count
    else:
        # In a sentence, only something unlike a word is a secret: "Token: rotate it weekly".
        mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
        odd = mixed or re.search(r"[A-Za-z]{20}|\w[!@#$%^&*]\w", value)
        is_name = not is_password and "-" in value and re.fullmatch(_WORDS, value)
        secret = len(value) >= (7 if link else 12) and bool(odd) and not is_name
    if not secret or _is_reference(value) or (not match["quote"] and re.fullmatch(_CODE, match["secret"][:512])):
        return match[0]
    return _hide(match, keep_last=len(match["secret"]) - len(value))


def _is_reference(value: str) -> bool:
    return re.fullmatch(_REFERENCE, value[:512], re.VERBOSE) is not None
