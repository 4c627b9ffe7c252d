"""Telling bans and orders from descriptions, to choose what goes in first when not all fits.

Only the order depends on these words. A statement in another language keeps its meaning, and its place in the file.
"""

import re

_BAN = re.compile(
    r"(?i)\b(?:never|don['’]?ts?|(?:do|must|should|may) not|avoid|forbidden|prohibited|banned|mistakes|anti-?patterns?"
    r"|nie(?:mals)?|verboten|jamais|interdit|nunca|prohibido|proibido|evitar?|mai|vietato|никогда|нельзя|запрещ\w+)\b"
    r"|(?:^|[•:.] )(?:no|не) |禁止|不要|不得|严禁|嚴禁|しない|ないで|いけない|금지|하지 마|않는다|[❌🚫⛔]"
)
_ORDER = re.compile(
    r"(?i)\b(?:always|must|should|required|only|important|critical|immer|muss|toujours|doit|siempre|sempre|debe|deve"
    r"|всегда|долж\w+|обязательно)\b|(?:^|[•:.)] )(?:use|run|prefer|keep|write|add|follow|ask|make|put|check|usar?)\b"
    r"|必须|必須|务必|始终|必ず|常に|ください|すること|반드시|항상"
)
_CODE_SPAN = re.compile(r"`[^`]*`")


def is_rule(text: str) -> bool:
    """Return whether a statement bans or orders something."""
    return urgency(text)[0] < 2


def urgency(text: str) -> tuple[int, int]:
    """Return a sort key: bans, then orders, then the rest. Among the first two, the fewest characters for each."""
    prose = _CODE_SPAN.sub("x", text)
    bans = len(_BAN.findall(prose))
    orders = len(_ORDER.findall(prose))
    if not bans and not orders:
        return 2, 0
    return 0 if bans else 1, len(text) // (2 * bans + orders)
