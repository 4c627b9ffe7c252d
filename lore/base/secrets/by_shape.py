"""Finding a secret by its own form, or by its place in a URL, a header or a well-known command."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from lore.base.secrets import value_kinds
from lore.base.secrets.value_kinds import Span, compiled

_AFTER_ESCAPE = r"(?<=\\[nrt]) | (?<=%[0-9A-F]{2})"
# Each form of token, and how those of that form start.
_TOKEN_FORMS = {
    r"START[\w-]{20,}": "sk- xai- glpat- glrt- gldt- tskey- xapp- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- pypi- GOCSPX-",
    r"START[A-Za-z0-9]{16,}": """ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ whsec_ shpat_ shpss_ sbp_ ntn_ lin_api_
        dop_v1_ doo_v1_ dor_v1_ sk_live_ sk_test_ rk_live_ rk_test_""",
    r"START[A-Za-z0-9]{30,}": "dapi r8_ pplx- shpca_ shppa_ rubygems_ pul- AKCp dp.pt. sntryu_ pscale_pw_",
    r"START[\w-]{30,}": "dckr_pat_ glsa_ glptt- figd_ nvapi- lsv2_ PMAK- sq0atp- sq0csp- sb_secret_ xkeysib- tvly-",
    r"START\w{20,}": "github_pat_",
    r"START[0-9A-Z]{16,}": "AKIA ASIA",
    r"START[\w-]{24,}": "AIza ya29. hvs. ATATT",
    r"START[\w-]{16,32}\.[\w-]{16,}": "SG.",
    r"START[0-9A-Z]{40,}": "AGE-SECRET-KEY-1",
    r"(?i:START[a-z2-7]{40,})": "lore1-",
    r"START[0-9a-f]{40,}": "lorehub_ lore_api_",
    rf"(?: (?<![\w-]) | {_AFTER_ESCAPE} ) START[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*": "eyJ",
}
_TOKEN_STARTS = " ".join(_TOKEN_FORMS.values()).lower().split()
_ANY_TOKEN = "|".join(
    form.replace("START", f"(?:{'|'.join(map(re.escape, starts.split()))})") for form, starts in _TOKEN_FORMS.items()
)
_TOKENS = rf"(?: (?<![A-Za-z0-9]) | {_AFTER_ESCAPE} ) (?P<secret>{_ANY_TOKEN})"
_PRIVATE_KEY = r"""(?P<secret>
    -----BEGIN[A-Z ]{1,24}PRIVATE[ ]KEY[A-Z ]{0,6}-----
    (?= (?:\s|\\[rn]){0,16}(?:[\w+/]{16}|Proc-Type|Version:)
      | [^\w\n]{0,8}(?:\\n[^\w\n]{0,8})?\n[^\n]{0,200}?(?:[A-Za-z0-9+/]{64}|Proc-Type) )  # behind a prefix on each line
    (?s:.*?) (?:-----END[A-Z ]{1,48}-----|\Z)
)"""
_PUTTY_KEY = r"Private-Lines:[ ]\d{1,3}\s{1,2}(?P<secret>[A-Za-z0-9+/=]{16,}+(?:\r?\n[A-Za-z0-9+/=]{4,}+(?!-))*+)"
_PASSWORD_HASH = r"""(?P<secret>\$(?: 2[aby]\$\d\d\$[./A-Za-z0-9]{53}
    | (?:[156y]|apr1|argon2id?)\$(?:[\w./=,+]{1,64}+\$){1,3}[\w./+]{20,} ))"""
_BOT_TOKEN = r"(?<!\d)(?P<secret>\d{8,10}:AA[\w-]{30,})"
_WEBHOOK = r"""(?: hooks\.slack\.com/(?:services|workflows|triggers) | discord(?:app)?\.com/api/webhooks
    | webhook\.office\.com/webhookb2 ) /(?P<secret>[\w/@-]{20,})"""
_URL_PASSWORD = r"://[^\s/:@\[]{0,128}+:(?!\d{1,5}[/?\#])(?P<secret>[^\s/]{1,256}|[^\s@${][^\s@]{1,128})@"
_URL_TOKEN = r"(?<!ssh)://(?P<secret>[A-Za-z0-9_-]{24,128}+)(?::x-oauth-basic|:)?@"
_GO_ADDRESS = r"(?<=\w):(?P<secret>[^\s:/]{1,128}?)@(?:tcp|unix)\("
_HEADER = r"""(?i: \bbearer
        | authorization\\?['"]?\]?[ ]?[:=,][ ]?\\?['"]?(?:basic|token|bot|api-?key|key|ssws|splunk) )
    [ ]{1,4}(?P<secret>[\w.~+/=-]{12,})"""
_COOKIES = (
    r"""(?: (?i:cookie)\\?['"]?[ ]?[:=] | --cookie | [ ]-b ) [ ]?\\?['"]?(?P<cookies>[\w.-]{1,64}+=[^\n'"\\]++)"""
)
_COOKIE = r"(?<![\w.-])(?P<name>[\w.-]++)=(?P<secret>[^\s;]++)"
_SAME_COMMAND = r"[^\n,;|&]{0,200}?"
_ARGUMENT = r"""(?P<quote>['"])?(?P<secret>(?(quote)(?:(?!(?P=quote))[^\n]){4,200}+|(?!-)[^\s'"`]{4,200}+))"""
_USER_OPTION = rf"""\b(?:curl|https?)\b{_SAME_COMMAND}\s(?:-u|-a|--user|--auth|--proxy-user)[ =]?['"]?
    (?!\d{{1,9}}:)[^\s:]{{1,128}}+:(?P<secret>[^\s'"]+)"""
_LOGIN_PAIR = r"""(?: auth[ ]?=[ ]?\( | (?:Basic|Digest)Auth\( | NetworkCredential\( | \.login\( )
    ['"][^'"\n]{1,64}+['"],[ ]?['"](?P<secret>[^'"\n]{4,200}+)['"]"""
_SQL = r"""(?: IDENTIFIED[ ](?:WITH[ ]\w{1,40}[ ])?BY[ ]
        | identified[ ](?:with[ ]\w{1,40}[ ])?by[ ](?='[^'\n]{1,200}+';) )
    (?P<quote>['"])?(?P<secret>(?(quote)[^'"\n]{4,200}+|(?!PASSWORD|RANDOM)[\w\#$]{4,64}+))"""
_PIPED = (
    rf"""\becho[ ](?:-n[ ])?{_ARGUMENT}['"]?[ ]?\|[ ]?(?:sudo[ ]-S|{_SAME_COMMAND}(?:--password-stdin|--with-token))"""
)
_CHPASSWD = r"""\becho[ ]['"]?[\w.-]{1,32}+:(?P<secret>[^\s'"]{4,200}+)['"]?[ ]?\|[ ]?(?:sudo[ ])?chpasswd"""
_PGPASS = r"(?<![^\s'\"])[\w.*-]{1,100}+:(?:5432|6432):[\w*-]{1,64}+:[\w.-]{1,64}+:(?P<secret>[^\s'\"]{4,200}+)"
_LOGIN_IN_WORDS = r"""(?i:\b(?:log[ ]?in(?:[ ](?:with|as))?|credentials|creds)(?:[ ](?:is|are))?):?(?:\*\*)?[ ]
    `?[\w.@+-]{2,64}+`?(?:[ ]/[ ]|[:/])`?(?P<secret>[^\s`/]{6,64}+)(?<![.,])(?!/)"""
# Each program that takes a password on its command line, and what comes right before the password.
_PROGRAMS = {
    "mysql": rf"\w{{0,8}}[ ]{_SAME_COMMAND}(?<=[ ])-p",
    "mariadb": rf"[\w-]{{0,8}}[ ]{_SAME_COMMAND}(?<=[ ])-p",
    "sshpass": r"[ ]-p[ ]?",
    "login": rf"(?=[ ]{_SAME_COMMAND}(?<=[ ])(?:-u|--username)[ =])[ ]{_SAME_COMMAND}(?<=[ ])-p[ ]",
    "mongo": rf"[a-z]{{0,7}}[ ](?={_SAME_COMMAND}(?<=[ ])-u[ ]){_SAME_COMMAND}(?<=[ ])-p[ ]",
    "redis-cli": rf"[ ]{_SAME_COMMAND}(?<=[ ])-a[ ]",
    "sqlcmd": rf"[ ]{_SAME_COMMAND}(?<=[ ])-P[ ]?",
    "mosquitto_": rf"[ps]ub[ ]{_SAME_COMMAND}(?<=[ ])-P[ ]",
    "ldap": r"[a-z]{3,6}[ ][^\n;|&]{0,200}?(?<=[ ])-w[ ]",
    "zip": r"[ ](?:-\w{1,4}[ ]){0,3}-P[ ]",
    "smbclient": rf"[ ]{_SAME_COMMAND}-U[ ]?[\w.\\/-]{{1,64}}%",
    "htpasswd": r"[ ]-[a-zA-Z]{0,3}b[a-zA-Z]{0,3}[ ](?:\S{1,100}[ ])?[\w.@-]{1,64}[ ](?=\S{4,200}+[ ]*(?:$|\n))",
    "ConvertTo-SecureString": r"""[ ](?=[^\n]{0,220}[ ]-AsPlainText)(?:-String[ ])?(?=['"])""",
}
# Turns each character that a token can have into `w`, and any other into a space.
_IN_TOKENS = bytes(ord("w" if chr(code).isalnum() or chr(code) in "_.-" else " ") for code in range(256))
_SHORTEST_TOKEN = b"w" * 19
# `prod-db-creds-v2`, `Bearer authentication`, `YOUR_TOKEN`
_WORDS = r"[A-Za-z][a-z]{0,15}\d{0,3}(?:[-_./][a-z]{0,15}\d{0,4})*|[A-Z]+(?:_[A-Z]+)+"
_NEVER_WORDS = ("xox", "xapp-", "gl", "sk-ant-", "sk-proj-", "ya29.")


def _is_not_words(secret: str) -> bool:
    return not compiled(_WORDS).fullmatch(secret) or secret.startswith(_NEVER_WORDS)


def _is_not_reference(secret: str) -> bool:
    return not value_kinds.is_reference(secret)


def _is_not_placeholder(secret: str) -> bool:
    return _is_not_reference(secret) and secret.lower() not in ("password", "passwd", "pass", "pwd", "token")


def _is_likely_password(secret: str) -> bool:
    return (
        value_kinds.looks_like_password(secret)
        and not value_kinds.is_reference(secret)
        and not value_kinds.is_code(secret)
    )


class SecretShape(NamedTuple):
    """A form of secret.

    Wherever its pattern matches, the text in lower case has one of the `cues`, followed by the pattern `then`.
    """

    pattern: str
    is_secret: Callable[[str], bool]
    cues: tuple[str, ...] = ()
    then: str = ""

    def find(self, text: str) -> list[Span]:
        matches = compiled(self.pattern).finditer(text)
        return [match.span("secret") for match in matches if self.is_secret(match["secret"])]


_TOKEN = SecretShape(_TOKENS, _is_not_words)
_ANYWHERE = (
    SecretShape(_PRIVATE_KEY, bool, ("private key",)),
    SecretShape(_PUTTY_KEY, bool, ("private-lines",)),
    SecretShape(_PASSWORD_HASH, bool, ("$",), then=r"(?:2[aby]|[156y]|apr1|argon2id?)\$"),
    SecretShape(_BOT_TOKEN, bool, (":aa",)),
    SecretShape(_WEBHOOK, bool, ("hook",), then=r"(?:s\.slack|s/|b2/)"),
    SecretShape(_URL_PASSWORD, _is_not_placeholder, ("://",), then=r"[^\s/:]{0,256}+:"),
    SecretShape(_URL_TOKEN, value_kinds.is_random, ("://",), then=r"[\w-]{24}"),
    SecretShape(_GO_ADDRESS, _is_not_reference, ("@tcp(", "@unix(")),
    SecretShape(_HEADER, _is_not_words, ("bearer", "authorization")),
    SecretShape(_LOGIN_PAIR, _is_likely_password, ("auth", "credential(", ".login("), then=r"""[ =(]{0,4}['"]"""),
    SecretShape(_SQL, _is_not_reference, ("identified ",)),
    SecretShape(_CHPASSWD, _is_not_reference, ("chpasswd",)),
    SecretShape(_PGPASS, _is_not_reference, ("432:",)),
    SecretShape(_LOGIN_IN_WORDS, _is_likely_password, ("login", "log in", "cred"), then=r"[^\n/:]{0,90}+[/:]"),
)
_COMMANDS = (
    SecretShape(_USER_OPTION, _is_not_placeholder, ("curl", "http ", "https ")),
    SecretShape(_PIPED, _is_not_reference, ("sudo -s", "--password-stdin", "--with-token")),
    *(
        SecretShape(re.escape(program) + before + _ARGUMENT, _is_not_placeholder, (program.lower(),))
        for program, before in _PROGRAMS.items()
    ),
)
SHAPES = (_TOKEN, *_ANYWHERE, *_COMMANDS)
_COMMAND_OPTION = r"[ ]-(?:[a-z]{0,3}b|[ahpsuw]|-(?:user|auth|proxy|pass|with))"  # each of the commands has one


def find(text: str, lowered: str) -> list[Span]:
    """Return where the secrets of a known shape are."""
    spans = [span for shape in candidate_shapes(lowered) for span in shape.find(text)]
    if "cookie" in lowered or " -b " in lowered:
        spans += _cookies(text)
    return spans


def candidate_shapes(lowered: str) -> set[SecretShape]:
    """Return the shapes that could match. Their patterns are slow, and most texts need none."""
    has_option = " -" in lowered and bool(compiled(_COMMAND_OPTION).search(lowered))
    by_cue = _shapes_by_cue(with_commands=has_option)
    shapes = set()
    for cue in filter(lowered.__contains__, by_cue):
        for shape in by_cue[cue]:
            if not shape.then or _cue_pattern(cue, shape.then).search(lowered):
                shapes.add(shape)
    if _may_hold_token(lowered):
        shapes.add(_TOKEN)
    return shapes


@cache
def _shapes_by_cue(*, with_commands: bool) -> dict[str, list[SecretShape]]:
    by_cue: dict[str, list[SecretShape]] = {}
    for shape in _ANYWHERE + _COMMANDS if with_commands else _ANYWHERE:
        for cue in shape.cues:
            by_cue.setdefault(cue, []).append(shape)
    return by_cue


@cache
def _cue_pattern(cue: str, then: str) -> re.Pattern[str]:
    return compiled(re.escape(cue) + then)


def _cookies(text: str) -> list[Span]:
    """Return where the values of a header's cookies are, except for such as `theme=dark` and `Path=/`."""
    spans = []
    for header in compiled(_COOKIES).finditer(text):
        for cookie in compiled(_COOKIE).finditer(text, *header.span("cookies")):
            is_attribute = cookie["name"].lower() in ("path", "domain", "expires")
            if len(cookie["secret"]) >= 8 and _is_likely_password(cookie["secret"]) and not is_attribute:
                spans.append(cookie.span("secret"))
    return spans


def _may_hold_token(lowered: str) -> bool:
    """Return whether one of its long words has the start of a token in it."""
    mask = lowered.encode("ascii", "replace").translate(_IN_TOKENS) + b" "
    long_words = []
    end = 0
    while (start := mask.find(_SHORTEST_TOKEN, end)) >= 0:
        end = mask.find(b" ", start)
        long_words.append(lowered[start:end])
    if not long_words:
        return False
    return any(map(" ".join(long_words).__contains__, _TOKEN_STARTS))
