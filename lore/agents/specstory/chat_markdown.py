"""Parsing one of SpecStory's Markdown files, in which a line such as `_**User (TIME)**_` begins each message."""

import re
from collections.abc import Iterator

from lore.agents.claude import harness_text
from lore.agents.transcript_reader import Record, split_at_blocks, text_in_tag, without_blocks
from lore.base.text import digest

_SPEAKER = r"(?m)^_\*\*(User|Agent|Assistant)\b([^\n*]{0,200})\*\*_[ \t]*$"
_SESSION = r"<!-- [^\n]{1,60} Session ([\w-]{8,100})"
_TIME = r"(\d{4}-\d\d-\d\d)[ T_](\d\d)[:-](\d\d)(?:[:-](\d\d))?(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?"
_SESSION_CHARS = 16
_HEAD_CHARS = 2000
_OLDER_TOOL_CALL = "\nTool use: **"  # such a call goes on to the end of its message
_NOT_TYPED = ("<command-name>", "<command-message>", "<bash-stdout>", "<bash-stderr>")


def records(text: str, file_name: str) -> list[Record]:
    """Return the records of a file. Raises OSError if it is not SpecStory's."""
    head, *parts = re.split(_SPEAKER, text)
    head = head[:_HEAD_CHARS]
    if not parts and text.strip() and "SpecStory" not in head:
        raise OSError("it has no message in SpecStory's form")
    time = _time_in(head) or _time_in(file_name)
    named = re.search(_SESSION, head)
    # Early versions name no conversation.
    session = named[1] if named else digest(ascii(file_name), str(time))[:_SESSION_CHARS]
    result: list[Record] = [{"session": session, "time": time}]
    for speaker, details, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        time = _time_in(details) or time
        # A subagent's prompts were written by the agent that started it.
        is_typed = speaker == "User" and "sidechain" not in details
        messages = _prompt(_trimmed(body)) if is_typed else _answer(body)
        result += [message | {"time": time} for message in messages]
    return result


def _time_in(text: str) -> str | None:
    match = re.search(_TIME, text)
    if not match:
        return None
    day, hour, minute, second, zone = match.groups("")
    return f"{day}T{hour}:{minute}:{second or '00'}{zone}"


def _trimmed(text: str) -> str:
    """Return a text without the rules that part it from its neighbours."""
    return "\n".join(line for line in text.split("\n") if line.rstrip() != "---").strip()


def _prompt(text: str) -> Iterator[Record]:
    """Yield a prompt, less what Claude Code sends in the person's name, which SpecStory copies too."""
    if text.startswith("<bash-input>"):
        yield {"role": "command", "text": text_in_tag(text, "bash-input")}
    elif text.startswith(_NOT_TYPED):
        arguments = text_in_tag(text, "command-args")
        if arguments:
            yield {"role": "user", "text": f"{text_in_tag(text, 'command-name')} {arguments}"}
    else:
        for entry in harness_text.split_prompt(text):
            yield {"role": entry.role, "text": entry.text}


def _answer(text: str) -> Iterator[Record]:
    """Yield an agent's prose and its calls. Its reasoning, and what the calls read or wrote, are left out."""
    text = without_blocks(text, "<think>", "</think>")
    for outside, call in split_at_blocks(text, "<tool-use ", "</tool-use>"):
        prose, _, older_call = outside.partition(_OLDER_TOOL_CALL)
        prose = _trimmed(without_blocks(prose, "<details>", "</details>"))
        if prose:
            yield {"role": "assistant", "text": prose}
        if older_call.startswith("Bash**"):
            yield from _command(older_call.partition("\n")[2])
        yield from _call(call)


def _call(call: str) -> Iterator[Record]:
    attributes, _, rest = call.partition(">")
    summary, _, body = rest.partition("</summary>")
    if 'data-tool-type="shell"' in attributes:
        yield from _command(body)
        return
    file = re.search(r"`([^`\n]{1,1000})`", summary) or re.match(r"\s*`([^`\n]{1,1000})`", body)
    if file and 'data-tool-type="read"' in attributes:
        yield {"role": "read", "text": "", "file": file[1]}
    elif file and 'data-tool-type="write"' in attributes:
        yield {"role": "edit", "text": "", "file": file[1]}


def _command(body: str) -> Iterator[Record]:
    """Yield a command, which is the first piece of code in a call, with its output, which is the second."""
    pieces = _code_pieces(body)
    command = next(pieces, "")
    if command:
        yield {"role": "command", "text": command, "output": next(pieces, "")}


def _code_pieces(text: str) -> Iterator[str]:
    """Yield each fenced block, and each line that is all inline code."""
    fence = ""
    block: list[str] = []
    for line in text.split("\n"):
        stripped = line.strip()
        if fence and stripped == fence:
            yield "\n".join(block)
            fence = ""
            block = []
        elif fence:
            block.append(line)
        elif stripped.startswith("```"):
            fence = "`" * (len(stripped) - len(stripped.lstrip("`")))
        elif stripped.startswith("`") and stripped.endswith("`"):
            yield stripped[1:-1]
