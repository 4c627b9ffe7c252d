"""Parsing one chat of aider's: `#### ` begins a typed line, `> ` one of aider's own, and the rest is the model's."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from lore.agents.transcript_reader import Record, edit_text, split_at_blocks, without_blocks
from lore.base.text import digest

_TYPED = "####"
_NOTICE = ">"
_LINE_BREAK = "  "  # aider ends each of its lines so, which tells them from the model's headings and quotations
_COMMANDS_WITH_A_PROMPT = ("/ask", "/code", "/architect", "/context", "/help")
_HELP_REQUEST = "# Question: "  # after `/help`, aider sends the question again with pages of its manual
_ERRORS = ("litellm.", "Unable to ", "The LLM did not conform")
_REASONING_TAG = r"<(thinking-content-\w{1,64})>"
_SESSION_CHARS = 16


def records(chat: str) -> list[Record]:
    """Return the records of a chat, given from the time in its first line on."""
    began, _, body = chat.partition("\n")
    lines = body.split("\n")
    # An editor or a formatter may have trimmed the lines.
    has_line_breaks = any(line.startswith(f"{_TYPED} ") and line.endswith(_LINE_BREAK) for line in lines)
    messages = _messages(lines, has_line_breaks=has_line_breaks)
    # Nothing at all was asked in many chats. Of the others, what precedes the first prompt is aider's greeting.
    first = next((index for index, message in enumerate(messages) if message["role"] in ("user", "command")), None)
    if first is None:
        return [{"session": "empty"}]
    # The length tells apart chats that began in the same second, and gives nothing of the text away.
    session = digest(began.strip(), str(len(messages[first]["text"])))[:_SESSION_CHARS]
    time = _seconds(began)
    return [{"session": session, "time": time}, *(message | {"time": time} for message in messages[first:])]


def _messages(lines: list[str], *, has_line_breaks: bool) -> list[Record]:
    if not has_line_breaks:
        lines = _without_gaps_in_prompts(lines)
    messages: list[Record] = []
    for marker, group in groupby(lines, key=lambda line: _marker(line, needs_line_break=has_line_breaks)):
        if not marker:
            messages += _answer("\n".join(group))
            continue
        texts = [line.removeprefix(marker).removeprefix(" ").rstrip() for line in group]
        if marker == _NOTICE:
            messages += _notices(texts)
            continue
        for message in _typed("\n".join(texts).strip()):
            if message not in messages[-1:]:  # aider writes the words after `/ask` a second time
                messages.append(message)
    return messages


def _without_gaps_in_prompts(lines: list[str]) -> list[str]:
    """Remove the empty lines that a Markdown formatter puts between a prompt's lines, which look like headings."""
    kept: list[str] = []
    for line in lines:
        is_after_prompt = bool(kept) and kept[-1].startswith(_TYPED) and not kept[-1].startswith(f"{_TYPED} /")
        if line.strip() or not is_after_prompt:
            kept.append(line)
    return kept


def _seconds(local_time: str) -> float | None:
    try:
        return datetime.fromisoformat(local_time.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def _marker(line: str, *, needs_line_break: bool) -> str:
    marker = line.partition(" ")[0]
    if marker == _NOTICE:  # one of several lines has its line break only at the very end
        return marker
    if marker == _TYPED and (line.endswith(_LINE_BREAK) or not needs_line_break):
        return marker
    return ""


def _typed(text: str) -> Iterator[Record]:
    """Yield a prompt or a shell command. Commands such as `/add` only steer aider."""
    word, _, rest = text.partition(" ")
    if text.startswith("!"):
        role, text = "command", text[1:]
    elif word in ("/run", "/test"):
        role, text = "command", rest
    elif word == "/git":
        role, text = "command", f"git {rest}"
    elif word in _COMMANDS_WITH_A_PROMPT:
        role, text = "user", rest
    elif re.fullmatch(r"/[a-z-]+|<blank>", word) or text.startswith(_HELP_REQUEST):
        return
    else:
        role = "user"
    if text.strip():
        yield {"role": role, "text": text.strip()}


def _notices(lines: list[str]) -> Iterator[Record]:
    for line in lines:
        if line.startswith("Running "):
            yield {"role": "command", "text": line.removeprefix("Running ")}
        elif line.startswith("Applied edit to "):
            yield {"role": "edit", "text": "", "file": line.removeprefix("Applied edit to ")}
        elif re.match(r"Commit [0-9a-f]{7} ", line):
            yield {"role": "tool", "text": line}
        elif line.startswith(_ERRORS):
            yield {"role": "error", "text": line}


def _answer(text: str) -> Iterator[Record]:
    """Yield the model's prose, and each of its SEARCH/REPLACE blocks as an edit."""
    reasoning = re.search(_REASONING_TAG, text)
    if reasoning:
        text = without_blocks(text, reasoning[0], f"</{reasoning[1]}>")
    file = ""
    for before, block in split_at_blocks(text, "<<<<<<< SEARCH\n", ">>>>>>> REPLACE"):
        lines = before.strip().split("\n")
        if file and lines[0].startswith("```"):  # it closes the block before
            del lines[0]
        if block:
            file = _take_file_name(lines) or file
        prose = "\n".join(lines).strip()
        if prose:
            yield {"role": "assistant", "text": prose}
        if block:
            removed, _, added = block.partition("=======\n")
            yield {"role": "edit", "text": edit_text(added, removed), "file": file}


def _take_file_name(lines: list[str]) -> str:
    """Remove the fence and the file's name, in either order, from the end of the lines, and return the name."""
    name = ""
    while lines:
        last = lines[-1].strip()
        if last and not last.startswith("```"):
            if name or " " in last:
                break
            name = last.strip("`*:")
        del lines[-1]
    return name
