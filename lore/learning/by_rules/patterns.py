"""The English phrases by which the rules know a standing instruction. Each line of a pattern is one alternative."""

import re

from lore.base.language.english import any_of


def find(pattern: str, text: str) -> re.Match[str] | None:
    """Search the text, whatever its case and its kind of apostrophe."""
    return re.search(pattern, text.replace("’", "'"), re.IGNORECASE)


def has(pattern: str, text: str) -> bool:
    return find(pattern, text) is not None


def without(pattern: str, text: str) -> str:
    return re.sub(pattern, "", text, flags=re.IGNORECASE)


VERB = (
    any_of("""
    add|allow|answer|apply|ask|assume|avoid|branch|build|bump|call|catch|change|check|commit|create|default|delete
    deploy|disable|do|document|drop|edit|explain|follow|force|format|generate|give|go|handle|hardcode|import|include
    install|introduce|keep|leave|let|log|make|mention|merge|mock|modify|name|open|pass|pin|prefer|prefix|print|push|put
    read|rebase|remove|rename|reply|respond|return|run|send|set|show|sign|skip|sort|squash|start|stick|store|suggest
    swallow|talk|tell|test|throw|touch|treat|update|use|validate|verify|wrap|write
""")
    + r"\b"
)
CLAUSE = r"(?:^|[,;:(—–]\s*|\s-+\s|\b(?:and|but|so|also|just|please|pls|plz|btw|then|kindly|hey|fyi|you)\s+)"
DONT = r"(?:don'?t|do not)"
# After "always" or "never", so that "never mind" and "always fails" are no orders.
AN_ORDER = r"(?!(?:mind|been|seen|heard|had|got|thought|knew|the|a|on|gonna|\w+(?<!e)ed|\w+ing|\w+[^s\W]s)\b)\w"
REPOSITORY = r"(?:repo\w*|project|code ?base|monorepo)"
IN_HERE = (
    rf"(?:(?:in|for|on|about|across|throughout|into) (?:this|our|the whole) (?:{REPOSITORY}|team|org)|around here)"
)
EVERYWHERE = r"(?:in|for|on|across) (?:all|any|every) (?:of )?(?:my |our )?(?:project|repo)\w*|whatever the project"
HERE = rf"{IN_HERE}|\bhere\b|\bthis {REPOSITORY}"
SOMEWHERE = rf"{HERE}|\b(?:in|for|on) (?:this|these|the|our)\b"
PREFERENCE = r"\bi (?:\w+ )?prefer\b"
ANSWER_STYLE = r"\b(?:answers?|repl(?:y|ies)|responses?)\b.*\b(?:me|short|brief|concise)\b"
_NAME = r"[\w.@/+`-]+(?: v?[\d.]+)?"
_ONE_THING = r"(?:to|the|this|that|these|those|it|an?|your|if|when|not|option|approach|\w|\d+)\b"

# These say outright that something is to last.
LASTING = r"\b" + any_of(rf"""
    from now on\b|from here on\b|henceforth|as a (?:general )?rule\b|under no circumstances
    (?:house|standing|ground) rules?\b|{EVERYWHERE}
""")
# A sentence is a standing instruction only if it has one of these forms.
STANDING_INSTRUCTION = any_of(rf"""
    {LASTING}
    (?:^|[;:—–]\s*|\s-+\s|(?:,|\b)\s*(?:and|but|also|please|btw),? )(?:always|never|{DONT} ever) (?!")(?:{AN_ORDER}|`)
    ^(?:\w+[,.!] )?(?:always|never|{DONT} ever) (?:{AN_ORDER}|`)|^(?:can|could|would) you (?:always|never) {AN_ORDER}
    \b(?:you (?:should|must|need to|have to)|make sure (?:to|you)|remember to) (?:always|never) {AN_ORDER}
    ^(?:\w+, )?we (?:should |must )?(?:always|never) {VERB}
    ^(?:\w+, )?(?:going forward|in (?:the )?future),? (?:please )?(?:{VERB}|{DONT}\b|always\b|never\b)
    ^(?:\w+, )?we (?:{DONT} |only )?use {_NAME} (?:here|{IN_HERE})\b|^{IN_HERE},? (?:we )?(?:{DONT} |only )?use\b
    ^(?:\w+, )?use {_NAME},? (?:and )?never {_NAME}\W*$
    ^i prefer (?!{_ONE_THING})(?!.*\b(?:here|this|that|it)\b)
""")
# Such an order stands if it goes against a fact or a proposal.
TOOL_CHOICE = rf"^(?:we )?(?:{DONT} )?use\b"
# Each of these shows that it is for a while, or unsure, or someone else's.
NOT_LASTING = (
    r"\b"
    + any_of("""
    for now|right now|for the (?:moment|time being)|this (?:once|time|week|sprint|morning|afternoon)
    today|tonight|tomorrow|temporary|temporarily|yet|until|till|used to
    (?:in|for|during|on|with) (?:this|the current) (?:one|pr|task|ticket|session|chat|conversation|branch|change)
    (?:in|for|during|on|with) this (?:commit|refactor|case|spike|demo|script|function|test|file|run|step|migration)
    maybe|perhaps|what if|wonder|wondering|might|thinking (?:about|of)|not sure|someday|eventually
    (?:says?|said|claims?|suggests?|thinks?|recommends?) (?:that|to|we|you)|according to
""")
    + r"\b"
)
FORBIDS = rf"\b(?:never|{DONT}|avoid|stop|no|not|forbidden|banned|off[- ]limits)\b"
CONDITION = r"\b(?:if|when(?:ever)?|unless|while|before|after)\b|^(?:in|for|on|under|inside|during)\b"
EXCEPTION = r"^(?:unless|except|the (?:only )?exception|but only|only (?:if|when)|apart from|other than)\b"
TAKEN_BACK = r"^\W*(?:(?:actually|no|wait|hm+|ok)\W+)*(?:(?:scratch|forget|ignore|disregard) that|never ?mind)\W*$"
BUILD_REQUEST = (
    r"^(?:please )?(?:write|create|build|implement|design) (?:an?|me)\b"  # what follows is about that one thing
)
QUESTION = r"^(?:why|what|how|where|which|who|is|are|does|did|should|do (?:we|you|i)|can (?:we|i))\b"
REQUEST = r"^(?:can|could|would|will) you (?:please )?"
# What comes before the rule itself, and is left out of it.
LEAD_IN = (
    r"^(?:\W*"
    + any_of(r"""
    (?:no+|nope|ok(?:ay)?|yes|yeah|ugh|hey|oh|hm+|so|fyi|ps|thanks|actually|seriously|again|look)(?=[,.!:])
    also|and|but|btw|please|pls|by the way|(?:note|important|reminder|(?:\w+ )?rule)(?=:)
    from (?:now|here) on(?: out)?|going forward|in (?:the )?future|remember(?: to|(?=[,:]))|as a (?:general )?rule
""")
    + r"\b)+[\s,.:;!—–-]*"
)
TASK_BEFORE = any_of(r"""
    [;—–]|\s-+\s|,\s+(?:and|but|also)\b|\b(?:and also|btw|by the way)\b
    \band(?= (?:from now|going forward|in (?:the )?future|remember|always|never))
""")
_REDO = r"(?:fix|revert|redo|undo|change|remove|rewrite|update|move|switch|try)"
TASK_AFTER = rf"[,;]\s+(?:so |now |please |and )*{_REDO} (?:it|that|this|them|those|these|again)\b.*"
TASK_AFTER += r"|[,;]\s+(?:so )?(?:can|could) you\b.*"
POINTER = r"\b(?:it|that|this|there|them|those|these)\b"
UNNAMED_ACTION = r"\b(?:do|did|doing) (?:that|this|it|so)\b"
POINTS_BACK = rf"{UNNAMED_ACTION}|^(?:that|this|it)(?:'s| is)\b|\b(?:it|them|that|those)\W*$"
ORDERS = any_of(rf"""
    {CLAUSE}(?:always|never|{DONT}) {AN_ORDER}
    ^(?:please )?(?:{VERB}|ignore\b|disregard\b)(?! (?:is|are|was|of|\w+[^s\W]s|\w+ed)\b)
    \b(?:you|agents?|assistants?|claude|codex) (?:must|should|needs? to|have to)\b|\bfrom now on\b
""")
