"""Whether the value after a secret's name is the secret, or only code or words about it."""

from typing import NamedTuple

from lore.base.secrets import label_names, value_kinds
from lore.base.secrets.label_names import Holds
from lore.base.secrets.value_kinds import compiled

_SHORTEST = 4
_SHORTEST_KEY = 16
# Types, keywords, common variables, and what is said about a password.
_ORDINARY = """
    str string strings bytes bool boolean number integer float text object unknown never void char varchar dict list
    tuple array buffer callable self this await async function lambda yield typeof return class value values data input
    args params options opts config result response user username name other default empty blank unset missing present
    absent wrong correct incorrect valid invalid right same different weak strong short long secure insecure safe unsafe
    hidden visible shown given known written taken chosen stolen broken forgotten reset sent kept lost found gone stale
    public private random unique fine good okay here there below above elsewhere unavailable necessary mandatory
    enabled disabled plain plaintext cleartext hash bcrypt scrypt argon basic bearer digest always
        prompt manual auto success failure error
    field type file path again anymore today first only instead what which where login authentication
"""
_ADJECTIVE = r"[a-z]+(?:ed|ing|ly|ble|ive|ional|less|ent|ant|ous|tion|ary)"
_END_OF_LINE = r"\s*(?:$|\#|\\n|\|)"
_START_OF_LINE = r"(?:\s*\d+[\t→:]|[+-])?"  # a line's number, or a diff's sign
_HASH = r"[0-9a-f-]+|(?:sha\d+|md5)[:-].*"


class Labelled(NamedTuple):
    before: str  # on the same line
    name: str
    holds: Holds
    form: str  # which kind of link
    link: str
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
        return is_variable or (self.is_parameter and self.link == "=") or self.form in ("element", "fallback", "block")


def is_secret(found: Labelled) -> bool:
    value = found.value
    if len(value) < _SHORTEST or value_kinds.is_reference(value) or _is_expression(found):
        return False
    if found.holds is Holds.KEY:
        return _is_key(found)
    if value.isdigit():
        return _is_secret_number(found)
    if found.form in ("verb", "space", "cell", "argument"):
        return _is_secret_in_passing(found)
    if _repeats_a_name(found):
        return False
    if value_kinds.is_odd(value):
        return _is_odd_enough(found)
    if found.holds is Holds.TOKEN:
        return False
    return _is_quoted_phrase(found) if found.quote else _is_bare_word(found)


def _is_expression(found: Labelled) -> bool:
    if found.quote == "`" and found.value.endswith(")"):
        return value_kinds.is_code(found.value)
    if found.quote:
        # The quote closes the string that the name is in: `"password: " + password + "\n"`.
        return bool(compiled(r"\s | [,+.%)\]};]+(?:\s|$|\\n) | [,+.][A-Za-z_$][\w.$]*[,+.(]$ | \\n").match(found.value))
    if found.before.endswith("${") and found.form != "fallback":
        return True
    return value_kinds.is_code(found.value)


def _is_key(found: Labelled) -> bool:
    value = found.value
    if (
        len(value) < _SHORTEST_KEY
        or not compiled(r"[\w+/=%.~,:-]+").fullmatch(value)
        or not value_kinds.is_random(value)
    ):
        return False
    if found.form in ("space", "cell", "argument") and not found.is_parameter and not found.name.isupper():
        return False
    if _is_name_with_id(value):
        return False
    is_qualified = len(value_kinds.words(found.name)) > 1
    is_handed_over = found.form == "verb" or bool(compiled(r"(?i:\b(?:this|my|our|your|the))[ ]$").search(found.before))
    if is_qualified or is_handed_over or found.is_parameter or found.is_setting:
        return True
    return not compiled(_HASH).fullmatch(value)


def _is_name_with_id(value: str) -> bool:
    """Return whether it is a path or a name such as `deps-linux-3f786850e3`."""
    segments = compiled(r"(?<![^-_./:])[a-z]{2,}(?![^-_./:])").findall(value)
    return len("".join(segments)) >= 7 or bool(compiled(r"[a-z]{3,}[/:]").match(value))


def _is_secret_number(found: Labelled) -> bool:
    if found.holds is not Holds.PASSWORD or found.name.lower().endswith("pass"):
        return len(found.value) >= (6 if found.is_setting and found.holds is not Holds.TOKEN else 12)
    return found.form not in ("space", "cell") or found.is_parameter


def _repeats_a_name(found: Labelled) -> bool:
    """Return whether the value is a variable or a constant for the secret, as in `token = accessToken`."""
    value = found.value
    if not label_names.is_about_secrets(value) or value_kinds.is_random(value):
        return False
    if set(value_kinds.words(value)) <= {"x", *value_kinds.words(found.name)} and compiled(r"[\w .:-]+").fullmatch(
        value
    ):
        return True
    return not found.quote and bool(compiled(r"(?:\w*[A-Za-z_]{3})\d?!?").fullmatch(value))


def _is_odd_enough(found: Labelled) -> bool:
    value = found.value
    if found.name.lower().endswith("pass") and compiled(r"Test|\d+(?:[/.]\d+)?[a-z%]{0,2}$").match(value):
        return False  # a test's result
    if found.holds is Holds.TOKEN:
        is_name = compiled(r"[A-Za-z]+(?:[-_./:][A-Za-z]+)*[-_]?v?\d{0,2}").fullmatch(value)
        return (
            len(value) >= 7
            and (value_kinds.is_random(value) or found.is_setting or not is_name)
            and _is_one_token(value)
        )
    is_variable = compiled(r"[a-z_]{1,4}\d|[a-z]+_\w*").fullmatch(value) and found.after.startswith((",", ")", ";"))
    return bool(found.quote) or not is_variable


def _is_one_token(value: str) -> bool:
    return not compiled(r"\s|\\[a-z]|::").search(value)


def _is_quoted_phrase(found: Labelled) -> bool:
    value = found.value
    if value.lower() in _ORDINARY.split() or not any(map(str.isalpha, value)):
        return False
    if " " in value:
        is_sentence = label_names.is_about_secrets(value) or not compiled(r"[a-z]+(?:[ ][a-z0-9]+)+").fullmatch(value)
        return not is_sentence and found.holds is Holds.PASSWORD
    is_translation = not value.isascii() or value.lower() in ("passwort", "kennwort", "senha", "wachtwoord")
    is_name = label_names.is_about_secrets(value) and compiled(r"[\w.:/]+").fullmatch(value)
    return not is_translation and not is_name


def _is_bare_word(found: Labelled) -> bool:
    """Return whether a word without quotes is a password, as in a configuration, and no variable, type or remark."""
    value = found.value
    if not compiled(r"[A-Za-z]+(?:[-_][A-Za-z]+)*!?").fullmatch(value) or value.lower() in _ORDINARY.split():
        return False
    if found.is_setting:
        return True
    if found.link == "=":
        return not found.after.startswith((",", ")")) and not found.before.endswith(("(", ", ")) and "_" not in value
    if not compiled(_END_OF_LINE).match(found.after) or not compiled(r"[A-Z]?[a-z-]+").fullmatch(value):
        return False
    if found.name.isupper() and ":" in found.link:
        return True
    if found.holds is not Holds.PASSWORD and (
        label_names.is_about_secrets(value) or len(value_kinds.words(found.name)) < 2
    ):
        return False
    if found.name.lower() == "pass" and not found.before.isspace():
        return False
    if compiled(_ADJECTIVE).fullmatch(value.lower()):
        return False
    if "=" in found.link and found.form == "sign":
        # A file of settings has them at the margin, where code seldom assigns one variable to another.
        return bool(compiled(_START_OF_LINE).fullmatch(found.before)) and not found.name.startswith(("self.", "this."))
    return True


def _is_secret_in_passing(found: Labelled) -> bool:
    """Judge a value that no sign ties to its name, which is most often just the next word."""
    value = found.value
    if not _is_one_token(value) and not (found.quote and found.holds is Holds.PASSWORD and found.is_parameter):
        return False
    is_announced = _is_announced(found)
    if _repeats_a_name(found) or compiled(r"-|[(\[{<]|\w+=(?!=*$)").match(value):
        return False
    if found.holds is Holds.PASSWORD and (is_announced or found.name.lower() != "pass"):
        is_name = compiled(r"[a-z]+(?:[-_/][a-z]+)*[-_/]v?\d+\w?|\d+[a-z-]+|v?[\d.]+").fullmatch(value)
        if value_kinds.is_odd(value) and (is_announced or (len(value) >= 7 and not is_name)):
            return True
        return _is_announced_word(found) if is_announced else _ends_a_statement(found)
    if is_announced and value_kinds.is_odd(value):
        return _is_odd_enough(found)
    return (
        len(value) >= 12
        and value_kinds.is_random(value)
        and not _is_name_with_id(value)
        and found.name.lower() != "pass"
    )


def _is_announced(found: Labelled) -> bool:
    """Return whether the syntax around it says that a value comes next."""
    if found.form == "argument":
        return bool(compiled(r"set|with").match(found.name.rpartition(".")[2])) or bool(
            compiled(r"(?i:define|setenv|getenv|environ\.get|setdefault|setproperty|put_env|fetch)\(.$").search(
                found.before
            )
        )
    if found.form == "verb":
        return bool(found.quote) and not found.link.endswith(" to ")
    if found.form == "cell":
        return False
    if found.name.startswith("-") and len(found.name) > 2:
        return True
    if found.quote == "'" and found.name == "PASSWORD":
        return True
    is_directive = found.name in ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")
    return is_directive or bool(
        compiled(r"(?:\bENV|\bsetx?|\bsetenv|\bset[ ]-g?x|\blogin[ ]\S+)[ ]$").search(found.before)
    )


def _is_announced_word(found: Labelled) -> bool:
    value = found.value
    if (
        value.lower() in _ORDINARY.split()
        or label_names.is_about_secrets(value)
        or (value.isupper() and not found.quote)
    ):
        return False
    if found.quote:
        return True
    goes_on_in_words = compiled(r"[ ]+[a-z]+[ ][a-z]+\b").match(found.after)
    return not goes_on_in_words and len(value) > 5 and bool(compiled(r"[\w-]+").fullmatch(value))


def _ends_a_statement(found: Labelled) -> bool:
    """Return whether it is the word in "the password is swordfish." and not that in "the password is wrong."."""
    if found.link not in (" is ", " is: ") or not found.name.lower().endswith("password"):
        return False
    is_last = compiled(r"\.?\s*$|\.[ ]").match(found.after)
    is_word = compiled(r"[a-z]{6,}|[a-z]+(?:-[a-z]+){2,}").fullmatch(found.value)
    is_ordinary = found.value in _ORDINARY.split() or compiled(_ADJECTIVE).fullmatch(found.value)
    return bool(is_last and is_word and not is_ordinary)
