"""Between a thread's entries and the pages that carry them (protocol/README.md, "Conversations")."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from lore.base.clocks import DAY
from lore.base.text import digest
from lore.core.model.conversations import ROLES, Thread, ThreadEntry
from lore.core.model.ops import MAX_OP_BYTES, Page, PageEntry

_PREFIX = 20
_ROOM = MAX_OP_BYTES - (32 << 10)  # the rest is for the frame and the names


def key_prefix(conversation: tuple[str, str]) -> str:
    """What the keys of all its ops begin with."""
    return digest("session", *conversation)[:_PREFIX]


def page_key(start: str, random: str) -> str:
    return start[:_PREFIX] + random[_PREFIX:]


def split_into_pages(thread: Thread, news: Iterable[ThreadEntry]) -> Iterator[Page]:
    def page(said: list[PageEntry]) -> Page:
        names = thread.engine, thread.session, thread.origin, thread.subagent, thread.continues, thread.cwd
        return Page(tuple(said), thread.first_at, *names)

    said: list[PageEntry] = []
    size = 0
    for each in news:
        name = each.key.to_bytes(8, signed=True).hex()
        one = PageEntry(each.position, name, each.role, each.at, each.text, each.file, each.call, each.status)
        size += (cost := len(msgspec.json.encode(one)) + 1)
        # A page is erased whole, once the last of it is past a retention period.
        if size > _ROOM or (said and abs(each.at - said[0].at) > DAY):
            yield page(said)
            said, size = [], cost
        said.append(one)
    if said:
        yield page(said)


def map_texts(page: Page, change: Callable[[str], str]) -> Page:
    said = tuple(replace(each, text=change(each.text), file=change(each.file)) for each in page.entries)
    return replace(page, entries=said)


def thread_of(page: Page, project: str, machine: str) -> Thread:
    names = page.engine, page.session, page.subagent, project, "", page.cwd, machine, page.thread, page.continues
    return Thread(*names, first_at=page.began)


def entries_of(page: Page) -> Iterator[ThreadEntry]:
    """Each with its position for an id. A role from a newer lore is read as a tool's."""
    for each in page.entries:
        role, name = each.role if each.role in ROLES else "tool", int.from_bytes(bytes.fromhex(each.key), signed=True)
        yield ThreadEntry(role, each.text, each.file, each.call, each.status, each.at, name, each.n)
