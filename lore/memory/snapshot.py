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
    "Facts that the user has approved. They supersede any earlier lore memory in this conversation. "
    "To have something kept for later conversations, propose it with the lore_remember tool; the user reviews it."
)
_CHANGED = "The facts that the user has approved changed as follows. The others still hold."
_FRAME_UNITS = 420  # tags, introduction and one closing remark


def read(db: sqlite3.Connection, spaces: dict[str, CapGroup], now: int, *, count_to: int = 1000) -> tuple[Memory, int]:
    """Return the facts in force, and how many are over a cap. The count stops at `count_to`."""
    memory = {}
    overflow = 0
    for name, heading in HEADINGS.items():
        texts = []
        for row, in_force in facts_in_force.ranked(db, spaces[name], now):
            if in_force:
                texts.append(escape_tags(row[0]) if "<" in row[0] else row[0])
            elif overflow < count_to:
                overflow += 1
            else:
                break
        if texts:
            memory[heading] = texts
    return memory, overflow


def escape_tags(text: str) -> str:
    """Keep a fact from opening or closing our block or the client's. Its length, and so its cost, stays the same."""
    escaped, *after_brackets = text.split("<")
    for piece in after_brackets:
        letters = "".join(filter(str.isalpha, piece[:200])).lower()
        if letters.startswith(("lorememory", "lorebeliefs", "systemreminder")):
            escaped += "‹" + piece
        else:
            escaped += "<" + piece
    return escaped


def parts(memory: Memory, overflow: int, *, max_parts: int | None = None) -> list[tuple[str, Memory]]:
    """Return each part's text and the facts in it. If there would be too many, the last says what is missing."""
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
        if not memory:
            remarks.append("There are no facts yet.")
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
    removed = [(heading + _GONE_SUFFIX, _without(texts, memory.get(heading, ()))) for heading, texts in seen.items()]
    added = [(heading, _without(texts, seen.get(heading, ()))) for heading, texts in memory.items()]
    sections = [(heading, texts) for heading, texts in removed + added if texts]
    if not sections:
        return "", True
    pages = _paginate(sections) if limited else [dict(sections)]
    remarks = [_CHANGED if seen else _INTRO]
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
                known.setdefault(heading, {})[fact] = None
    return {heading: list(texts) for heading, texts in known.items() if texts}


def utf16_length(text: str) -> int:
    """Return a text's length as Claude Code counts it."""
    if text.isascii():
        return len(text)
    return len(text.encode("utf-16-le")) // 2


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
