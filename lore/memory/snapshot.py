"""The snapshot that agents get: the whole memory in parts, or what changed. Light: the hook imports it."""

from __future__ import annotations

from lore.core.store import facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterable

    from lore.core.caps_and_overflow import CapGroup

    # For each heading, its facts as agents read them.
    Memory = dict[str, list[str]]

# Claude Code replaces a hook's context with a short preview once it passes this many UTF-16 units.
PART_UNITS = 10_000
# Enough for the default caps in the worst case: every character takes two units and every part ends 2,000 short.
MAX_PARTS = 10

HEADINGS = {"user": "User", "project": "This project", "machine": "This machine", "filemap": "File map"}
MEMORY_TAG = "<lore-memory"
BELIEFS_TAG = "<lore-beliefs>"  # opens a block of beliefs/prompt_block.py
_CLOSING_TAG = "</lore-memory>"
_GONE_SUFFIX = ": no longer true"
_INTRO = (
    "The user's standing instructions and facts, each approved by them. Follow them unless they now say otherwise. "
    "They supersede any earlier lore memory in this conversation. "
    "To have something kept for later conversations, propose it with the lore_remember tool; the user reviews it."
)
ENFORCED = " [enforced]"  # ends a fact that has a guard
_ABOUT_ENFORCED = "A tool call that breaks a rule marked [enforced] is refused."
_FIRST_KINDS = ("rule", "hazard")
NO_FACTS = "There are no facts yet."
NOT_FETCHED = "This machine is paired, but has not fetched its facts yet. `lore sync` fetches them."
_CHANGED = "The facts that the user has approved changed as follows. The others still hold."
_FRAME_UNITS = 560  # tags, introduction and one closing remark


def read(db: sqlite3.Connection, spaces: dict[str, CapGroup], now: int, *, count_to: int = 1000) -> tuple[Memory, int]:
    """Return the facts in force, rules and hazards first, and how many are over a cap, counting to `count_to`."""
    memory = {}
    overflow = 0
    for name, heading in HEADINGS.items():
        enforced = {text for _, text, _, _ in facts_in_force.guarded(db, spaces[name], now)}
        rules = []
        others = []
        for (text, _, _, _, _, kind), in_force in facts_in_force.ranked(db, spaces[name], now):
            if not in_force:
                if overflow >= count_to:
                    break
                overflow += 1
            elif text in enforced:
                rules.append(escape_tags(text) + ENFORCED)
            elif kind in _FIRST_KINDS:
                rules.append(escape_tags(text))
            else:
                others.append(escape_tags(text))
        if rules or others:
            memory[heading] = rules + others
    return memory, overflow


def escape_tags(text: str) -> str:
    """Keep a fact from opening or closing our block or the client's. Its length, and so its cost, stays the same."""
    if "<" not in text:
        return text
    escaped, *after_brackets = text.split("<")
    for piece in after_brackets:
        letters = "".join(filter(str.isalpha, piece[:200])).lower()
        if letters.startswith(("lorememory", "lorebeliefs", "lorerules", "systemreminder")):
            escaped += "‹" + piece
        else:
            escaped += "<" + piece
    return escaped


def parts(
    memory: Memory, overflow: int, *, max_parts: int | None = None, about_facts: str = ""
) -> list[tuple[str, Memory]]:
    """Return each part's text and the facts in it. If there would be too many, the last says what is missing.

    `about_facts` is a remark of up to 90 characters, on the agent's instruction files or on why there are no facts.
    """
    pages = _paginate(memory.items())
    total = min(len(pages), max_parts or len(pages))
    missing = 0
    for page in pages[total:]:
        missing += sum(len(texts) for texts in page.values())
    rendered = []
    for number, page in enumerate(pages[:total], 1):
        remarks = []
        if number == 1:
            remarks.append(_INTRO)
        if number == 1 and _has_enforced(memory):
            remarks.append(_ABOUT_ENFORCED)
        if number == 1 and about_facts:
            remarks.append(about_facts)
        elif not memory:
            remarks.append(NO_FACTS)
        if number == total and overflow:
            remarks.append(f"Facts over the cap, left out until the user makes room: {overflow}.")
        if number == total and missing:
            remarks.append(f"Facts that did not fit here: {missing}. The lore_memory_list tool has them all.")
        attributes = f' part="{number}/{total}"' if total > 1 else ""
        rendered.append((_block(attributes, remarks, page), page))
    return rendered


def changes(seen: Memory, memory: Memory, now: int, *, limited: bool) -> tuple[str, bool]:
    """Return a block with what differs from what a conversation has seen, and whether that is all of it.

    The text is empty if nothing differs. With `limited`, it is no longer than a part.
    """
    removed = [(heading + _GONE_SUFFIX, _gone(texts, memory.get(heading, ()))) for heading, texts in seen.items()]
    added = [(heading, _without(texts, seen.get(heading, ()))) for heading, texts in memory.items()]
    sections = [(heading, texts) for heading, texts in removed + added if texts]
    if not sections:
        return "", True
    pages = _paginate(sections) if limited else [dict(sections)]
    remarks = [_CHANGED if seen else _INTRO]
    if _has_enforced(pages[0]):
        remarks.append(_ABOUT_ENFORCED)
    if len(pages) > 1:
        remarks.append("More follow with the next prompt. The lore_memory_list tool has them all now.")
    # The time makes each block unique: on a resume, Claude Code drops text that the history already has.
    return _block(f' changes="{now}"', remarks, pages[0]), len(pages) == 1


def known_after_reading(seen: Memory, text: str) -> Memory:
    """Return what a conversation knows once it has also read `text`. Anything outside our blocks is ignored."""
    known = {heading: dict.fromkeys(texts) for heading, texts in seen.items()}
    in_block = False
    heading = ""
    for line in text.split("\n"):
        if line.startswith((MEMORY_TAG, _CLOSING_TAG)):
            in_block = line != _CLOSING_TAG
            heading = ""
        elif in_block and line.startswith("## "):
            heading = line.removeprefix("## ")
        elif line.startswith("- ") and heading.removesuffix(_GONE_SUFFIX) in HEADINGS.values():
            fact = line.removeprefix("- ")
            if heading.endswith(_GONE_SUFFIX):
                known.get(heading.removesuffix(_GONE_SUFFIX), {}).pop(fact, None)
            else:
                facts = known.setdefault(heading, {})
                facts.pop(_other_form(fact), None)
                facts[fact] = None
    return {heading: list(texts) for heading, texts in known.items() if texts}


def utf16_length(text: str) -> int:
    """Return a text's length as Claude Code counts it."""
    if text.isascii():
        return len(text)
    return len(text.encode("utf-16-le")) // 2


def _has_enforced(memory: Memory) -> bool:
    return any(text.endswith(ENFORCED) for texts in memory.values() for text in texts)


def _other_form(text: str) -> str:
    """Return a fact's line as it reads once it gains a guard, or loses its last."""
    if text.endswith(ENFORCED):
        return text.removesuffix(ENFORCED)
    return text + ENFORCED


def _gone(seen: list[str], in_force: Iterable[str]) -> list[str]:
    """Return the facts that no longer hold. One that only gained or lost a guard still does."""
    present = set(in_force)
    new = present.difference(seen)
    return [text for text in seen if text not in present and _other_form(text) not in new]


def _without(texts: list[str], others: Iterable[str]) -> list[str]:
    excluded = set(others)
    return [text for text in texts if text not in excluded]


def _paginate(sections: Iterable[tuple[str, list[str]]]) -> list[Memory]:
    """Split the facts into pages that each fit a part. A heading is repeated on each page that it reaches."""
    pages: list[Memory] = [{}]
    room = PART_UNITS - _FRAME_UNITS
    for heading, texts in sections:
        heading_size = len(heading) + 4  # "## " and the line break
        for text in texts:
            size = utf16_length(text) + 3  # "- " and the line break
            needed = size
            if heading not in pages[-1]:
                needed += heading_size
            if needed > room:
                pages.append({})
                room = PART_UNITS - _FRAME_UNITS
            if heading not in pages[-1]:
                pages[-1][heading] = []
                room -= heading_size
            pages[-1][heading].append(text)
            room -= size
    return pages


def _block(attributes: str, remarks: list[str], page: Memory) -> str:
    lines = [f"{MEMORY_TAG}{attributes}>", *remarks]
    for heading, texts in page.items():
        lines.append(f"## {heading}\n- " + "\n- ".join(texts))
    return "\n".join([*lines, _CLOSING_TAG])
