"""Turning a thread's entries into the pages that sync, and back (protocol/README.md, "Conversations")."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from lore.base.clocks import DAY
from lore.base.text import digest
from lore.core.model.conversations import ROLES, Thread, ThreadEntry
from lore.core.model.ops import MAX_OP_BYTES, Page, PageEntry

_PREFIX_CHARS = 20
_PAGE_BYTES = MAX_OP_BYTES - (32 << 10)  # the rest is for the frame and the names


def key_prefix(conversation: tuple[str, str]) -> str:
    """Return what the keys of all of a conversation's ops begin with."""
    return digest("session", *conversation)[:_PREFIX_CHARS]


def page_key(prefix: str, random_id: str) -> str:
    """Return a new key for a page. `prefix` can also be the key of another op of its conversation."""
    return prefix[:_PREFIX_CHARS] + random_id[_PREFIX_CHARS:]


def split_into_pages(thread: Thread, entries: Iterable[ThreadEntry]) -> Iterator[Page]:
    """Yield the entries as pages, each of which fits in an op and spans a day at most."""
    on_page: list[PageEntry] = []
    page_size = 0
    for entry in map(_page_entry, entries):
        entry_size = len(msgspec.json.encode(entry)) + 1
        page_size += entry_size
        # A page is erased whole, once the last of it is past a retention period.
        spans_too_long = bool(on_page) and abs(entry.at - on_page[0].at) > DAY
        if page_size > _PAGE_BYTES or spans_too_long:
            yield _page(thread, on_page)
            on_page = []
            page_size = entry_size
        on_page.append(entry)
    if on_page:
        yield _page(thread, on_page)


def _page_entry(entry: ThreadEntry) -> PageEntry:
    return PageEntry(
        n=entry.position,
        key=entry.key.to_bytes(8, signed=True).hex(),
        role=entry.role,
        at=entry.at,
        text=entry.text,
        file=entry.file,
        call=entry.call,
        status=entry.status,
    )


def _page(thread: Thread, entries: list[PageEntry]) -> Page:
    return Page(
        entries=tuple(entries),
        began=thread.first_at,
        engine=thread.engine,
        session=thread.session,
        thread=thread.origin,
        subagent=thread.subagent,
        continues=thread.continues,
        cwd=thread.cwd,
    )


def map_texts(page: Page, change: Callable[[str], str]) -> Page:
    """Return the page with `change` applied to each entry's text and file."""
    entries = tuple(replace(entry, text=change(entry.text), file=change(entry.file)) for entry in page.entries)
    return replace(page, entries=entries)


def thread_of(page: Page, project: str, machine: str) -> Thread:
    return Thread(
        engine=page.engine,
        session=page.session,
        subagent=page.subagent,
        project=project,
        folder="",
        cwd=page.cwd,
        machine=machine,
        origin=page.thread,
        continues=page.continues,
        first_at=page.began,
    )


def entries_of(page: Page) -> Iterator[ThreadEntry]:
    """Yield a page's entries, each with its position for an id. A role from a newer lore is read as a tool's."""
    for entry in page.entries:
        yield ThreadEntry(
            role=entry.role if entry.role in ROLES else "tool",
            text=entry.text,
            file=entry.file,
            call=entry.call,
            status=entry.status,
            at=entry.at,
            key=int.from_bytes(bytes.fromhex(entry.key), signed=True),
            id=entry.n,
        )
