"""What lore knows of English. Other languages are matched by their words alone."""

STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren't as at be because been before being both but by can can't
    could did didn't do does doesn't doing don't during each ever for from had has have having he her here hers him his
    how i i'm if in into is isn't it its just many me more most much my no nor not of on once only or other our out over
    own she should so some such than that the their them then there these they this those through to too until up us
    very was wasn't we were what when where which while who whom whose why will with won't would you your""".split()  # noqa: SIM905
)
# Those that the stemmer takes off, the longer first.
ENDINGS = (
    *("izations", "ization", "ations", "ation", "ments", "ating", "ment", "ings", "ions", "ance", "ence", "able"),
    *("ated", "ing", "ion", "ate", "ity", "ive", "ize", "ies", "ied", "ed", "er", "es", "ly", "al", "e", "s", "y"),
)
# The stemmer joins regular forms only.
_IRREGULAR = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, child children,
    choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, fall fell fallen, feel felt,
    find found, fly flew flown, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
    go went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept,
    know knew known, lead led, leave left, lose lost, make made, mean meant, meet met, override overrode overridden,
    overwrite overwrote overwritten, pay paid, person people, rebuild rebuilt, rewrite rewrote rewritten, run ran,
    say said, see saw seen, sell sold, send sent, show shown, sleep slept, speak spoke spoken, spend spent,
    stick stuck, take took taken, teach taught, tell told, think thought, throw threw thrown, try tried tries,
    understand understood,
    win won, write wrote written
"""
_FORMS = {word: forms for forms in map(str.split, _IRREGULAR.split(",")) for word in forms}
# What `stem` puts in the place of each ending. The first that fits is taken.
_INFLECTIONS = {"ies": "y", "ied": "y", "ing": "", "ed": "", "ss": "ss", "s": ""}
MONTHS = tuple("january february march april may june july august september october november december".split())  # noqa: SIM905


def irregular_forms(word: str) -> list[str]:
    """Return all forms of an irregular word, or none for a regular one."""
    if word in _FORMS:
        return _FORMS[word]
    if word.endswith("ing"):
        bases = [word.removesuffix("ing") + "e", word.removesuffix("ing")]
    else:
        bases = [word.removesuffix("s")]
    for base in bases:
        if base in _FORMS and _FORMS[base][0] == base:
            return [word, *_FORMS[base]]
    return []


def stem(word: str) -> str:
    """Return a rough stem, for comparing two sentences. A search has SQLite's stemmer."""
    word = _FORMS.get(word, [word])[0]
    for ending, replacement in _INFLECTIONS.items():
        if word.endswith(ending):
            shortest_stem = 3 if ending == "s" else 2
            if len(word) - len(ending) >= shortest_stem:
                word = word.removesuffix(ending) + replacement
                break
    if len(word) > 2:
        word = word.removesuffix("e")
    if len(word) > 3 and word[-1] == word[-2]:
        return word[:-1]
    return word


# Nearly any task has some of these, so they cannot show what it is about. As `stem` leaves them.
GENERIC_STEMS = frozenset(
    """add alway bug chang check cod commit continu day do don edit error fail fil fix get go good great help hour
    import issu let lik look mak minut nam need never new now ok okay pas pleas problem project push run see sur tel
    test thank thing think tim try updat us want way work writ yes""".split()  # noqa: SIM905
)


def any_of(lines: str) -> str:
    """Return a regular expression that matches any of those on the lines of a text."""
    alternatives = "|".join(line.strip() for line in lines.strip().splitlines())
    return f"(?:{alternatives})"
