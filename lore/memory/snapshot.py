"""The text that agents get: the whole memory in parts, or what changed. Light: the hook imports it."""

from __future__ import annotations

from lore.core.store import facts_in_force

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterable

    from lore.core.scopes_and_caps import Space

    # For each heading, its facts as agents read them.
    Memory = dict[str, list[str]]

# Claude Code replaces a hook's context with a short preview once it passes this many UTF-16 units.
PART_UNITS = 10_000
# Enough for the default caps in the worst case: every character takes two units and every part ends 2,000 short.
PARTS = 10

HEADINGS = {"user": "User", "project": "This project", "machine": "This machine", "filemap": "File map"}
OPENING = "<lore-memory"
BELIEFS = "<lore-beliefs>"  # opens a block of recall/hints.py
_CLOSING = "</lore-memory>"
_GONE = ": no longer true"
_INTRO = (
    "Facts that the user has approved. They supersede any earlier lore memory in this conversation. "
    "To have something kept for later conversations, propose it with the lore_remember tool; the user reviews it."
)
_CHANGED = "The facts that the user has approved changed as follows. The others still hold."
_FRAME_UNITS = 420  # tags, introduction and one closing remark


def read(db: sqlite3.Connection, spaces: dict[str, Space], now: int, *, count_to: int = 1000) -> tuple[Memory, int]:
    """What is in force, and how many facts are over a cap."""
    memory, overflow = {}, 0
    for name, heading in HEADINGS.items():
        texts = []
        for row, in_force in facts_in_force.ranked(db, spaces[name], now):
            if in_force:
                texts.append(inert(row[0]) if "<" in row[0] else row[0])
            elif overflow < count_to:
                overflow += 1
            else:
                break
        if texts:
            memory[heading] = texts
    return memory, overflow


def inert(text: str) -> str:
    """A fact cannot open or close our block or the client's. Its length, and so its cost, stays the same."""
    first, *rest = text.split("<")
    for piece in rest:
        name = "".join(filter(str.isalpha, piece[:200])).lower()
        first += ("‹" if name.startswith(("lorememory", "lorebeliefs", "systemreminder")) else "<") + piece
    return first


def parts(memory: Memory, overflow: int, *, most: int | None = None) -> list[tuple[str, Memory]]:
    """Each part's text and the facts in it. Past `most` parts, the last one says what is missing."""
    pages = _paginate(memory.items())
    total = min(len(pages), most or len(pages))
    missing = sum(len(texts) for page in pages[total:] for texts in page.values())
    rendered = []
    for number, page in enumerate(pages[:total], 1):
        remarks = [_INTRO] if number == 1 else []
        if not memory:
            remarks.append("There are no facts yet.")
        if number == total and overflow:
            remarks.append(f"Facts over the cap, left out until the user makes room: {overflow}.")
        if number == total and missing:
            remarks.append(f"Facts that did not fit here: {missing}. The lore_memory_list tool has them all.")
        rendered.append((_block(f' part="{number}/{total}"' if total > 1 else "", remarks, page), page))
    return rendered


def changes(seen: Memory, memory: Memory, now: int, *, limited: bool) -> tuple[str, bool]:
    """What differs from what a conversation has seen, and whether that is all of it. Empty if nothing does."""
    sections = [(heading + _GONE, _without(texts, memory.get(heading, ()))) for heading, texts in seen.items()]
    sections += [(heading, _without(texts, seen.get(heading, ()))) for heading, texts in memory.items()]
    sections = [section for section in sections if section[1]]
    if not sections:
        return "", True
    pages = _paginate(sections) if limited else [dict(sections)]
    remarks = [_CHANGED if seen else _INTRO]
    if len(pages) > 1:
        remarks.append("More follow with the next prompt. The lore_memory_list tool has them all now.")
    # The time makes each block unique: on a resume, Claude Code drops text that the history already has.
    return _block(f' changes="{now}"', remarks, pages[0]), len(pages) == 1


def absorb(seen: Memory, text: str) -> Memory:
    """What a conversation knows once it has also read `text`. Anything outside our blocks is ignored."""
    known = {heading: dict.fromkeys(texts) for heading, texts in seen.items()}
    inside, heading = False, ""
    for line in text.split("\n"):
        if line.startswith((OPENING, _CLOSING)):
            inside, heading = line != _CLOSING, ""
        elif inside and line.startswith("## "):
            heading = line[3:]
        elif line.startswith("- ") and heading.removesuffix(_GONE) in HEADINGS.values():
            if heading.endswith(_GONE):
                known.get(heading.removesuffix(_GONE), {}).pop(line[2:], None)
            else:
                known.setdefault(heading, {})[line[2:]] = None
    return {heading: list(texts) for heading, texts in known.items() if texts}


def units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def _without(texts: list[str], others: Iterable[str]) -> list[str]:
    excluded = set(others)
    return [text for text in texts if text not in excluded]


def _paginate(sections: Iterable[tuple[str, list[str]]]) -> list[Memory]:
    pages: list[Memory] = [{}]
    room = PART_UNITS - _FRAME_UNITS
    for heading, texts in sections:
        title = len(heading) + 4
        for text in texts:
            size = units(text) + 3
            if size + (0 if heading in pages[-1] else title) > room:
                pages.append({})
                room = PART_UNITS - _FRAME_UNITS
            if heading not in pages[-1]:
                pages[-1][heading] = []
                room -= title
            pages[-1][heading].append(text)
            room -= size
    return pages


def _block(attributes: str, remarks: list[str], page: Memory) -> str:
    lines = [f"{OPENING}{attributes}>", *remarks]
    for heading, texts in page.items():
        lines.append(f"## {heading}\n- " + "\n- ".join(texts))
    return "\n".join([*lines, _CLOSING])
