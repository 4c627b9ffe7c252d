"""What a name such as `DB_PASSWORD_PROD` or `tokenCount` says of its value."""

from enum import Enum, auto
from functools import lru_cache

from lore.base.secrets.value_kinds import compiled, words


class SecretKind(Enum):
    """The kind of secret that a name stands for, which decides how much its value has to look like one."""

    PASSWORD = auto()  # a person may have chosen it, so it can be a plain word
    CREDENTIAL = auto()  # as a rule a machine made it, but in a configuration it can be a word
    TOKEN = auto()  # the name has other meanings too, so no word counts
    KEY = auto()  # the name mostly means something else, so only a long random value counts
    NOTHING = auto()


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


OTHER_LANGUAGES = _set("kennwort contraseña senha wachtwoord hasło lösenord пароль 密码 密碼 口令 パスワード 비밀번호")
_WORDS = {
    SecretKind.PASSWORD: r"""[a-z]*pass(?:word|wd|phrase|wort|code)
        | (?:db|pg|ssh|store|key|require|root|admin|user|smtp)pass
        | pass | passe | [a-z]{0,5}pwd | (?:root|bind|db)?pw | psk | masterauth""",
    SecretKind.CREDENTIAL: r"""[a-z]*secret | (?:api|access|secret|private|app|auth|master|license)key
        | (?:api|auth|access|refresh)token""",
    SecretKind.TOKEN: r"[a-z]*token | credentials? | creds | auth | authorization",
    SecretKind.KEY: r"""keys? | tokens | secrets | sig | signature | salt | pepper | jwt | cookie | pat
        | (?:php|j)sess(?:ion)?id""",
}
_SECRET_KEYS = _set("""api access account private secret signing hmac encryption auth master license licence app client
    shared preshared subscription service admin deploy crypto aes jwt session webhook functions consumer""")
_SECRET_TOKENS = _set("api access auth refresh bearer bot session private personal admin root secret")
# Before `key` or `token`, these make it something that is no secret.
_PLAIN_KINDS = _set("""public pub publishable host cache primary foreign sort partition idempotency object row map
    lookup storage s routing unique index hash dedupe dedup group gpg site page next continuation cancellation cancel
    pad eos bos unk sep cls mask max min unexpected invalid design sync""")
# After the word for a secret, these say which one it is.
_QUALIFIERS = _set("""prod production prd dev development staging stage stg test qa uat live local sandbox ci old new
    current previous primary secondary replica admin root user ro rw readonly value val raw plain plaintext text string
    str hex base b encoded data confirm confirmation default backup""")
# And these say that the value is only about it.
_ABOUT = _set("""file files path dir url uri endpoint name names id ids arn ref type kind length len size count limit
    max min ttl timeout expiry expires expiration lifetime age at time date days seconds ms policy pattern regex re
    format prefix suffix header field label prompt hint placeholder message msg error env var command cmd method mode
    provider version algorithm alg enabled required usage index fingerprint sha digest checksum hasher encoder class
    stdin rounds""")
# `pass` and `pw` mean other things, unless the name is about a login.
_NO_LOGIN = _set(
    "first second third last single multi render shadow compiler test tests should must will all by one two"
)


@lru_cache(maxsize=4096)
def secret_kind(name: str) -> SecretKind:
    """Return what kind of secret a value under this name would be."""
    if name.lower() in OTHER_LANGUAGES:
        return SecretKind.PASSWORD
    parts = words(name)
    for index in reversed(range(len(parts))):
        before = parts[index - 1] if index else ""
        kind = _kind_in_context(parts[index], before, name)
        if kind is not None:
            return _kind_after_suffixes(kind, parts[index + 1 :])
    return SecretKind.NOTHING


@lru_cache(maxsize=4096)
def _kind_of_word(word: str) -> SecretKind | None:
    for kind, pattern in _WORDS.items():
        if compiled(pattern).fullmatch(word):
            return kind
    return None


def _kind_in_context(word: str, before: str, name: str) -> SecretKind | None:
    if word in ("key", "keys", "token", "tokens") and before in _PLAIN_KINDS:
        return SecretKind.NOTHING
    if word == "key" and before in _SECRET_KEYS:
        return SecretKind.CREDENTIAL
    if word == "token" and (before in _SECRET_TOKENS or (before and name.isupper())):
        return SecretKind.CREDENTIAL
    if word == "pass" and (before in _NO_LOGIN or name == "PASS"):
        return SecretKind.TOKEN
    return _kind_of_word(word)


def _kind_after_suffixes(kind: SecretKind, later: list[str]) -> SecretKind:
    """Return the kind of a whole name, given that of its word for a secret and the words after that."""
    later = [word for word in later if word not in _QUALIFIERS and not word.isdigit()]
    if not later or kind is SecretKind.NOTHING:
        return kind
    if later[-1] in _ABOUT or kind is SecretKind.KEY:
        return SecretKind.NOTHING
    return SecretKind.KEY if kind is SecretKind.TOKEN else SecretKind.TOKEN


def is_about_secrets(text: str) -> bool:
    """Return whether one of its words is a word for a secret, as in `accessToken` or "Enter a password"."""
    secret_word = compiled(
        r"pass(?:word|wd|phrase)?s? | pwd? | secrets? | tokens? | (?:api)?keys? | cred(?:ential)?s? | auth"
    )
    return any(map(secret_word.fullmatch, words(text)))
