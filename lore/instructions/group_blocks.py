"""Grouping the blocks under one heading into facts, so that nothing is parted from what governs it.

A lead is a paragraph that introduces the block after it. A passage is a run of blocks that belong together.
"""

import re
from collections.abc import Iterator

from lore.core.model.ops import MAX_FACT_CHARS
from lore.instructions.flatten_blocks import BULLET, Block, Part

_MIN_PIECE_CHARS = 400
MAX_CHARS = MAX_FACT_CHARS - 100  # the scrubber's marks can be longer than what they replace
_MAX_LEAD_CHARS = 400
_PASSAGE_BREAK = "¶"
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-ZÀ-ÞА-Я*`])|(?<=[。！？])")
# A paragraph that begins so makes no sense without the one before.
_REFERS_BACK = re.compile(
    r"[*_]*(?:It|This|That|They|These|Those|Otherwise|Because|So|But|Then|Instead|However|Except(?:ion)?s?|Unless"
    r"|Or|Therefore|In (?:this|that|which) case|In other words|As such|Why|How to apply|Reason)\b|[(（]"
)


def group_blocks(blocks: list[Block], heading_chars: int) -> Iterator[Part]:
    """Yield the facts of one section, with room for its headings. Without any, passages are never joined.

    Any part of a section may limit the rest, so it is cut only where a fact can hold no more.
    """
    room = MAX_CHARS - heading_chars
    group_chars = room if heading_chars else 0
    parts = []
    for passage in _passages(blocks):
        parts += _passage_parts(passage, group_chars, room)
    for group in _pack(parts, group_chars):
        text = _join(group).removesuffix(f" {_PASSAGE_BREAK}")
        if len(_top_level_items(text)) == 1:
            text = text.removeprefix(BULLET)
        yield Part(text, group[0].first_line, group[-1].last_line)


def ends_in_colon(text: str) -> bool:
    return text.rstrip("*_ ").endswith((":", "："))


def last_sentence(text: str) -> str:
    return _sentences(text)[-1]


def _passages(blocks: list[Block]) -> list[list[Block]]:
    passages: list[list[Block]] = []
    for block in blocks:
        if passages and _belongs_to(passages[-1], block):
            passages[-1].append(block)
        else:
            passages.append([block])
    return passages


def _belongs_to(passage: list[Block], block: Block) -> bool:
    previous = passage[-1]
    if previous.kind == "paragraph" and ends_in_colon(previous.parts[-1].text):
        return True
    if block.kind == "paragraph":
        return bool(_REFERS_BACK.match(block.parts[0].text))
    if block.kind == "list" and previous.kind == "list":
        return passage[0].kind == "paragraph"
    return True


def _passage_parts(passage: list[Block], group_chars: int, room: int) -> list[Part]:
    """Return a passage as one part or, if it is a plain list or too long for a fact, as several."""
    if all(block.kind == "pointer" for block in passage):
        return []
    whole = _whole(passage)
    is_plain_list = len(passage) == 1 and passage[0].kind == "list"
    if is_plain_list and len(whole.text) > group_chars:
        parts = [piece for part in passage[0].parts for piece in _cut_to_fit(part, room)]
    elif len(whole.text) <= room:
        parts = [whole]
    else:
        return _split_passage(passage, room)
    is_prose = all(block.kind == "paragraph" for block in passage) and whole.text.endswith((".", "。"))
    if not is_prose:  # or what follows would seem to be under its lead, or a part of its last item
        parts[-1] = parts[-1]._replace(text=f"{parts[-1].text} {_PASSAGE_BREAK}")
    return parts


def _whole(passage: list[Block]) -> Part:
    parts = []
    previous_kind = ""
    for block in passage:
        opening = block.header
        if block.kind == "paragraph" and previous_kind in ("list", "steps", "table"):
            opening = f"{_PASSAGE_BREAK} "
        first, *rest = block.parts
        parts += [first._replace(text=opening + first.text), *rest]
        previous_kind = block.kind
    return _merge(parts)


def _split_passage(passage: list[Block], room: int) -> list[Part]:
    """Cut a passage that is too long. Each piece repeats its lead, and says that it is one of several."""
    pieces: list[Part] = []
    lead: list[Part] = []
    repeated = ""
    for block in passage:
        if block.kind == "paragraph":
            lead += _cut_to_fit(block.parts[0], room)
            continue
        lead_line = lead[-1].first_line if lead else 0
        if lead:
            repeated = lead[-1].text
            if len(repeated) > _MAX_LEAD_CHARS:
                repeated = last_sentence(repeated)[-_MAX_LEAD_CHARS:]
            before = lead[-1].text.removesuffix(repeated).strip()
            lead[-1] = lead[-1]._replace(text=before)
            pieces += map(_merge, _pack([part for part in lead if part.text], room))
            lead = []
        first, *rest = _split_block(block, repeated, room)
        pieces += [first._replace(first_line=lead_line or first.first_line), *rest]
    pieces += map(_merge, _pack(lead, room))
    return [piece._replace(text=f"{piece.text} {_PASSAGE_BREAK}") for piece in pieces]


def _split_block(block: Block, lead: str, room: int) -> Iterator[Part]:
    room = max(room - len(lead) - len(block.header) - 20, _MIN_PIECE_CHARS)
    groups = _pack([piece for part in block.parts for piece in _cut_to_fit(part, room)], room)
    for number, group in enumerate(groups, 1):
        count = f"(part {number} of {len(groups)}) " if len(groups) > 1 else ""
        merged = _merge(group)
        yield merged._replace(text=f"{lead} {count}{block.header}{merged.text}".lstrip())


def _cut_to_fit(part: Part, room: int) -> list[Part]:
    """Cut an overlong paragraph or item at its sentences or nested items. Each piece repeats how it began."""
    if len(part.text) <= room:
        return [part]
    opening, bracket, nested = part.text.partition(" [")
    if bracket and f" {BULLET}" in nested and len(opening) <= _MAX_LEAD_CHARS:
        texts = _top_level_items(nested.removesuffix("]"))
    else:
        opening, *texts = _sentences(part.text)
    if not texts or len(opening) > _MAX_LEAD_CHARS:
        return [part]
    groups = _pack([part._replace(text=text) for text in texts], room - len(opening) - 3)
    first, *rest = map(_join, groups)
    return [part._replace(text=f"{opening} {first}")] + [part._replace(text=f"{opening} … {text}") for text in rest]


def _top_level_items(text: str) -> list[str]:
    items: list[list[str]] = []
    depth = 0
    for piece in text.split(f" {BULLET}"):
        if depth <= 0:
            items.append([])
        items[-1].append(BULLET + piece)
        depth += piece.count("[") - piece.count("]")
    return [" ".join(item) for item in items]


def _sentences(text: str) -> list[str]:
    """Split a text at the ends of its sentences, but never inside a code span."""
    sentences: list[list[str]] = []
    is_in_code_span = False
    for piece in filter(None, _SENTENCE_END.split(text)):
        if not is_in_code_span:
            sentences.append([])
        sentences[-1].append(piece)
        is_in_code_span ^= piece.count("`") % 2 == 1
    return [" ".join(pieces) for pieces in sentences]


def _pack(parts: list[Part], limit: int) -> list[list[Part]]:
    """Return the parts in order, in groups of up to `limit` characters. A longer part is a group by itself."""
    groups: list[list[Part]] = []
    size = 0
    for part in parts:
        size += len(part.text) + 1
        if not groups or size > limit:
            groups.append([])
            size = len(part.text)
        groups[-1].append(part)
    return groups


def _join(parts: list[Part]) -> str:
    return " ".join(part.text for part in parts)


def _merge(parts: list[Part]) -> Part:
    return Part(_join(parts), parts[0].first_line, parts[-1].last_line)
