"""What a value looks like: a stand-in for a secret, code, words, or something that nobody would say."""

import re
from functools import cache

MARKER = "[REDACTED]"
MAX_JUDGED = 200  # characters of a value that decide what it is
Span = tuple[int, int]

# Says where a secret is kept, or stands in for one.
_REFERENCE = r"""
      \\?\$ (?: [A-Z_][A-Z0-9_]* | [A-Za-z_]+\d? | \d ) (?: (?:[/:.\\\[-]|\$[A-Z{]).* )? | \\?\$\( .* | %\w+% | @\w+@
    | .*? (?: \$\{ | \{\{ | \#\{\w | %\(\w+\)s | \{[a-z_][\w.]*(?:\[.*\]|\(.*\)|![rs])?\} ) .* | <% .* | \{\d?\}?
    | [\w-]{0,12}%[-+\#.\d]{0,4}[sdvqrx](?:\\n|\W.*)? | [$:?]\d{0,2} | [:@][a-z_]+
    | <[^>]*>+ | <[A-Za-z_-]+ | \[[A-Za-z_ -]+\]? | __\w+__ | ENC[(\[].* | \$ANSIBLE_VAULT.*
    | [\w-]{0,16} (?: \.{3} | … | \*{3} | •{3} | [xX]{4} | [-_]xxx ) [*xX.…•_-]* \w{0,4} | [*xX.…•_\#=?-]+
    | [a-z][a-z0-9+]{1,15}://.* | arn:aws.* | (?:env|file|vault|ssm|keyring):[\w/.].* | projects/[\w-]+/secrets/.*
    | (?:~|\.\.?)?/(?:Users|Library|[a-z_.][a-z0-9_.-]*)(?:/[\w.@$-]*)* | [A-Z]:\\.*
    | [\w./-]+\.(?:json|pem|key|txt|ya?ml|env|p12|crt|gpg|toml|md|go|py|[jt]sx?)(?::\d+)*
    | \#[0-9a-fA-F]{6} | .*\[[^\]]{0,40}(?:a-z|A-Z|0-9).* | (?:\\x[0-9a-f]{2}){1,3} | \{[a-z_][\w.]*![rs]
    | [A-Z]+\d?(?:_[A-Z]+\d{0,2})+ | (?:[A-Za-z]+[ ])?\[REDACTED\]?
    | (?i: (?:[a-z]+[-_ ]){0,2} (?:your|insert|replace|paste|enter) (?:[-_ ]?[a-z]+){1,6}+ | [a-z_ -]+[-_ ]here
         | change[-_ ]?(?:me|it|this)[a-z_-]* | redacted | placeholder | example | dummy | todo | tbd | n/a
         | true | false | none | null | nil | undefined | required | optional | include | omit | same-origin | inherit
         | read | write | 1password | (?:current|new)-password )
"""
# Ordinary terms that have digits in them.
_TERMS = r"""(?i: (?:sha|hs|rs|es|ps|rsa|aes|base|oauth|pbkdf|utf|u?int|float|md|ipv|http|tls|pkcs|argon|ed|fido)
    -?(?:25519|[1248]0[249][468]|509|512|384|256|128|64|32|16|12|[124568])(?!\d) | x\.?509 | b64 | k8s | i18n
        | 2fa | e2e )"""
_PART = r"[A-Z]?[a-z]+ | [A-Z]+(?![a-z]) | \d+"
# A call, a lookup, a member or a type with arguments. The value may end early, at a space or a quote.
_CODE = r"""
      [-+!&*@$(\[{<\\:.]{0,4} (?P<name>[A-Za-z_]\w*)
      (?: [!?]?[(\[] | <[A-Za-z(\[&] | \{(?:$|\}|[A-Za-z]+:) | (?:[!?]?\.|->|::|\|\|?|\?\?)[A-Za-z_$\#*(\[]
        | [,;][A-Za-z_]+\b )
    | (?: [!&*@$(\[{]{1,3} | \[\] | \.\.\. ) (?P<operand>[A-Za-z_]+\d?) [)\]},;]* $
    | /[\^\[(\\] | \(\? | \^[\[(\\]
"""


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Return a verbose, ASCII-only pattern, compiled when it is first needed."""
    return re.compile(pattern, re.VERBOSE | re.ASCII)


def words(text: str) -> list[str]:
    """Return the words and numbers of a name in any style, in lower case."""
    return [part.lower() for part in compiled(_PART).findall(text)]


def is_reference(value: str) -> bool:
    """Return whether a value says where a secret is kept, or stands in for one."""
    return bool(compiled(_REFERENCE).fullmatch(value[:MAX_JUDGED]))


def is_code(value: str) -> bool:
    match = compiled(_CODE).match(value)
    if not match:
        return False
    name = _without_terms(match["name"] or match["operand"] or "")
    is_name = compiled(r"[a-z]{6}").search(name) or not compiled(r"\d[A-Za-z\d]|[a-z][A-Z]\d").search(name)
    return bool(is_name) and not is_random(value)


def is_random(value: str) -> bool:
    """Return whether a run of its letters and digits is unlike words and numbers, however they are joined."""
    runs = compiled(r"[A-Za-z0-9]{6,}").findall(_without_terms(value[:MAX_JUDGED]))
    return any(map(_is_random_run, runs))


def _is_random_run(run: str) -> bool:
    parts = words(run)
    mean_length = len(run) / len(parts)
    has_few_vowels = sum(map(run.lower().count, "aeiou")) < len(run) / 4
    is_constant = run.isalpha() and run.isupper() and not has_few_vowels
    if max(map(len, parts)) >= 20 and not is_constant:
        return True
    if compiled(r"[0-9a-f]{16,}|[0-9A-F]{16,}").fullmatch(run):
        return True
    inner_numbers = sum(part.isdigit() for part in parts[:-1])
    if inner_numbers >= 3 or (inner_numbers and len(parts) >= 3 and mean_length < 3.3):
        return True
    if has_few_vowels and len(run) >= 16:
        return len(parts) >= 5 and mean_length < 4
    return len(parts) >= 5 and mean_length < 2.8


def looks_like_password(value: str) -> bool:
    """Return whether it mixes letters with digits or signs, as the passwords that people choose do."""
    if is_random(value):
        return True
    value = _without_terms(value)
    if " " in value or not any(map(str.isalpha, value)):
        return False
    return bool(compiled(r"\d|\w[!@\#$%^&*+~]|[\#%^]\w").search(value))


def _without_terms(value: str) -> str:
    return compiled(_TERMS).sub("term", value)
