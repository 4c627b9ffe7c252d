"""Whether the value after a secret's name is the secret, or only code or words about it."""

from typing import NamedTuple

from lore.base.secrets import label_names, value_kinds
from lore.base.secrets.label_names import SecretKind
from lore.base.secrets.value_kinds import compiled

_SHORTEST = 4
_SHORTEST_KEY = 16
# Types, keywords, common variables, and what is said about a password.
_ORDINARY = frozenset(
    """str string strings bytes bool boolean number integer float text object unknown never void char varchar dict list
    tuple array buffer callable self this await async function lambda yield typeof return class value values data input
    args params options opts config result response user username name other default empty blank unset missing present
    absent wrong correct incorrect valid invalid right same different weak strong short long secure insecure safe unsafe
    hidden visible shown given known written taken chosen stolen broken forgotten reset sent kept lost found gone stale
    public private random unique fine good okay here there below above elsewhere unavailable necessary mandatory
    enabled disabled plain plaintext cleartext hash bcrypt scrypt argon basic bearer digest always prompt manual auto
    success failure error field type file path again anymore today first only instead what which where login
    authentication""".split()  # noqa: SIM905
)
_ADJECTIVE = r"[a-z]+(?:ed|ing|ly|ble|ive|ional|less|ent|ant|ous|tion|ary)"
_END_OF_LINE = r"\s*(?:$|\#|\\n|\|)"
_START_OF_LINE = r"(?:\s*\d+[\t→:]|[+-])?"  # a line's number, or a diff's sign
# What comes before a name whose value is the next argument, or the next word.
_CALL_WITH_VARIABLE = r"(?i:define|setenv|getenv|environ\.get|setdefault|setproperty|put_env|fetch)\(.$"
_COMMAND_WITH_VARIABLE = r"(?:\bENV|\bsetx?|\bsetenv|\bset[ ]-g?x|\blogin[ ]\S+)[ ]$"
_CODE_AFTER_STRING = r"\s | [,+.%)\]};]+(?:\s|$|\\n) | [,+.][A-Za-z_$][\w.$]*[,+.(]$ | \\n"
_HASH = r"[0-9a-f-]+|(?:sha\d+|md5)[:-].*"


class LabelledValue(NamedTuple):
    """A value after a name that stands for a secret, with the text around them."""

    before: str  # on the same line
    name: str
    kind: SecretKind
    link_kind: str  # a key of by_label._LINKS
    link: str  # what stands between the name and the value
    quote: str
    value: str
    after: str  # on the same line

    @property
    def is_parameter(self) -> bool:
        """Whether it is an option of a command, or a part of a URL or a connection string."""
        return self.name.startswith("-") or (self.link == "=" and self.before.endswith(("?", "&", ";")))

    @property
    def is_setting(self) -> bool:
        """Whether it is written as no code is, so that a bare word is no variable."""
        is_variable = self.link == "=" and self.name.isupper() and not self.after.startswith(",")
        return (
            is_variable
            or (self.is_parameter and self.link == "=")
            or self.link_kind in ("element", "fallback", "block")
        )


def is_secret(labelled: LabelledValue) -> bool:
    value = labelled.value
    if len(value) < _SHORTEST or value_kinds.is_reference(value) or _is_expression(labelled):
        return False
    if labelled.kind is SecretKind.KEY:
        return _is_key(labelled)
    if value.isdigit():
        return _is_secret_number(labelled)
    if labelled.link_kind in ("verb", "space", "cell", "argument"):
        return _is_secret_in_passing(labelled)
    if _repeats_a_name(labelled):
        return False
    if value_kinds.looks_like_password(value):
        return _is_mixed_value_secret(labelled)
    if labelled.kind is SecretKind.TOKEN:
        return False
    if labelled.quote:
        return _is_quoted_phrase_secret(labelled)
    return _is_bare_word_secret(labelled)


def _is_expression(labelled: LabelledValue) -> bool:
    """Return whether the value is a piece of code."""
    if labelled.quote == "`" and labelled.value.endswith(")"):
        return value_kinds.is_code(labelled.value)
    if labelled.quote:
        # The quote closes the string that the name is in: `"password: " + password + "\n"`.
        return bool(compiled(_CODE_AFTER_STRING).match(labelled.value))
    if labelled.before.endswith("${") and labelled.link_kind != "fallback":
        return True
    return value_kinds.is_code(labelled.value)


def _is_key(labelled: LabelledValue) -> bool:
    """Judge the value of a name that mostly means something else, such as `key` or `salt`."""
    value = labelled.value
    if len(value) < _SHORTEST_KEY or not compiled(r"[\w+/=%.~,:-]+").fullmatch(value):
        return False
    if not value_kinds.is_random(value):
        return False
    if (
        labelled.link_kind in ("space", "cell", "argument")
        and not labelled.is_parameter
        and not labelled.name.isupper()
    ):
        return False
    if _is_name_with_id(value):
        return False
    is_qualified = len(value_kinds.words(labelled.name)) > 1
    is_handed_over = labelled.link_kind == "verb" or bool(
        compiled(r"(?i:\b(?:this|my|our|your|the))[ ]$").search(labelled.before)
    )
    if is_qualified or is_handed_over or labelled.is_parameter or labelled.is_setting:
        return True
    return not compiled(_HASH).fullmatch(value)


def _is_name_with_id(value: str) -> bool:
    """Return whether it is a path or a name such as `deps-linux-3f786850e3`."""
    segments = compiled(r"(?<![^-_./:])[a-z]{2,}(?![^-_./:])").findall(value)
    return len("".join(segments)) >= 7 or bool(compiled(r"[a-z]{3,}[/:]").match(value))


def _is_secret_number(labelled: LabelledValue) -> bool:
    if labelled.kind is not SecretKind.PASSWORD or labelled.name.lower().endswith("pass"):
        if labelled.is_setting and labelled.kind is not SecretKind.TOKEN:
            return len(labelled.value) >= 6
        return len(labelled.value) >= 12
    return labelled.link_kind not in ("space", "cell") or labelled.is_parameter


def _repeats_a_name(labelled: LabelledValue) -> bool:
    """Return whether the value is a variable or a constant for the secret, as in `token = accessToken`."""
    value = labelled.value
    if not label_names.is_about_secrets(value) or value_kinds.is_random(value):
        return False
    has_only_words_of_name = set(value_kinds.words(value)) <= {"x", *value_kinds.words(labelled.name)}
    if has_only_words_of_name and compiled(r"[\w .:-]+").fullmatch(value):
        return True
    return not labelled.quote and bool(compiled(r"(?:\w*[A-Za-z_]{3})\d?!?").fullmatch(value))


def _is_mixed_value_secret(labelled: LabelledValue) -> bool:
    """Judge a value that mixes letters with digits or signs."""
    value = labelled.value
    if labelled.name.lower().endswith("pass") and compiled(r"Test|\d+(?:[/.]\d+)?[a-z%]{0,2}$").match(value):
        return False  # a test's result
    if labelled.kind is SecretKind.TOKEN:
        is_name = compiled(r"[A-Za-z]+(?:[-_./:][A-Za-z]+)*[-_]?v?\d{0,2}").fullmatch(value)
        if len(value) < 7 or not _is_one_token(value):
            return False
        return value_kinds.is_random(value) or labelled.is_setting or not is_name
    is_in_code = labelled.after.startswith((",", ")", ";"))
    is_variable = is_in_code and compiled(r"[a-z_]{1,4}\d|[a-z]+_\w*").fullmatch(value)
    return bool(labelled.quote) or not is_variable


def _is_one_token(value: str) -> bool:
    return not compiled(r"\s|\\[a-z]|::").search(value)


def _is_quoted_phrase_secret(labelled: LabelledValue) -> bool:
    value = labelled.value
    if value.lower() in _ORDINARY or not any(map(str.isalpha, value)):
        return False
    if " " in value:
        if labelled.kind is not SecretKind.PASSWORD or label_names.is_about_secrets(value):
            return False
        return bool(compiled(r"[a-z]+(?:[ ][a-z0-9]+)+").fullmatch(value))  # a passphrase, and no sentence
    is_translation = not value.isascii() or value.lower() in ("passwort", "kennwort", "senha", "wachtwoord")
    is_name = label_names.is_about_secrets(value) and compiled(r"[\w.:/]+").fullmatch(value)
    return not is_translation and not is_name


def _is_bare_word_secret(labelled: LabelledValue) -> bool:
    """Return whether a word without quotes is a password, as in a configuration, and no variable, type or remark."""
    value = labelled.value
    if not compiled(r"[A-Za-z]+(?:[-_][A-Za-z]+)*!?").fullmatch(value) or value.lower() in _ORDINARY:
        return False
    if labelled.is_setting:
        return True
    if labelled.link == "=":
        is_argument = labelled.after.startswith((",", ")")) or labelled.before.endswith(("(", ", "))
        return not is_argument and "_" not in value
    if not compiled(_END_OF_LINE).match(labelled.after) or not compiled(r"[A-Z]?[a-z-]+").fullmatch(value):
        return False
    if labelled.name.isupper() and ":" in labelled.link:
        return True
    is_qualified = len(value_kinds.words(labelled.name)) > 1
    if labelled.kind is not SecretKind.PASSWORD and (label_names.is_about_secrets(value) or not is_qualified):
        return False
    if labelled.name.lower() == "pass" and not labelled.before.isspace():
        return False
    if compiled(_ADJECTIVE).fullmatch(value.lower()):
        return False
    if "=" in labelled.link and labelled.link_kind == "sign":
        # A file of settings has them at the margin, where code seldom assigns one variable to another.
        is_at_margin = compiled(_START_OF_LINE).fullmatch(labelled.before)
        return bool(is_at_margin) and not labelled.name.startswith(("self.", "this."))
    return True


def _is_secret_in_passing(labelled: LabelledValue) -> bool:
    """Judge a value that no sign ties to its name, which is most often just the next word."""
    value = labelled.value
    if not _is_one_token(value) and not (
        labelled.quote and labelled.kind is SecretKind.PASSWORD and labelled.is_parameter
    ):
        return False
    is_announced = _is_announced(labelled)
    if _repeats_a_name(labelled) or compiled(r"-|[(\[{<]|\w+=(?!=*$)").match(value):
        return False
    if labelled.kind is SecretKind.PASSWORD and (is_announced or labelled.name.lower() != "pass"):
        is_name = compiled(r"[a-z]+(?:[-_/][a-z]+)*[-_/]v?\d+\w?|\d+[a-z-]+|v?[\d.]+").fullmatch(value)
        if value_kinds.looks_like_password(value) and (is_announced or (len(value) >= 7 and not is_name)):
            return True
        if is_announced:
            return _is_announced_word(labelled)
        return _ends_a_statement(labelled)
    if is_announced and value_kinds.looks_like_password(value):
        return _is_mixed_value_secret(labelled)
    if len(value) < 12 or labelled.name.lower() == "pass":
        return False
    return value_kinds.is_random(value) and not _is_name_with_id(value)


def _is_announced(labelled: LabelledValue) -> bool:
    """Return whether the syntax around it says that a value comes next."""
    if labelled.link_kind == "argument":
        is_setter = compiled(r"set|with").match(labelled.name.rpartition(".")[2])
        return bool(is_setter or compiled(_CALL_WITH_VARIABLE).search(labelled.before))
    if labelled.link_kind == "verb":
        return bool(labelled.quote) and not labelled.link.endswith(" to ")
    if labelled.link_kind == "cell":
        return False
    if labelled.name.startswith("-") and len(labelled.name) > 2:
        return True
    if labelled.quote == "'" and labelled.name == "PASSWORD":
        return True
    is_directive = labelled.name in ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")
    return is_directive or bool(compiled(_COMMAND_WITH_VARIABLE).search(labelled.before))


def _is_announced_word(labelled: LabelledValue) -> bool:
    value = labelled.value
    if value.lower() in _ORDINARY or label_names.is_about_secrets(value):
        return False
    if labelled.quote:
        return True
    if value.isupper():
        return False
    goes_on_in_words = compiled(r"[ ]+[a-z]+[ ][a-z]+\b").match(labelled.after)
    return not goes_on_in_words and len(value) > 5 and bool(compiled(r"[\w-]+").fullmatch(value))


def _ends_a_statement(labelled: LabelledValue) -> bool:
    """Return whether it is the word in "the password is swordfish." and not that in "the password is wrong."."""
    if labelled.link not in (" is ", " is: ") or not labelled.name.lower().endswith("password"):
        return False
    is_last = compiled(r"\.?\s*$|\.[ ]").match(labelled.after)
    is_word = compiled(r"[a-z]{6,}|[a-z]+(?:-[a-z]+){2,}").fullmatch(labelled.value)
    is_ordinary = labelled.value in _ORDINARY or compiled(_ADJECTIVE).fullmatch(labelled.value)
    return bool(is_last and is_word and not is_ordinary)
