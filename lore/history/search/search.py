"""Searching the conversations."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lore.base import project_id, settings, sqlite
from lore.core.context import Context
from lore.core.model.conversations import POSITION_BITS, Entry, Project, Thread
from lore.errors import InvalidValue
from lore.history.db import entries, index_database, threads
from lore.history.db.postings import Filter
from lore.history.indexing import update_index
from lore.history.search import dates, find_conversation, matching, query, ranking, snippets
from lore.history.search.ranking import Ranked

if TYPE_CHECKING:
    from lore.history.semantic.search_by_meaning import Meaning


class Where(NamedTuple):
    """The filters, as a person gives them."""

    everywhere: bool = False
    project: str | None = None
    agent: str | None = None
    since: str | None = None
    until: str | None = None
    roles: tuple[str, ...] = ()
    file: str | None = None
    documents: bool = False  # beside the conversations


class Spot(NamedTuple):
    """An entry, with what it takes to go back to it."""

    thread: Thread
    entry: Entry
    reference: str  # for `lore session --around`
    resume: str  # empty where the client cannot


class Hit(NamedTuple):
    spot: Spot
    snippet: snippets.Snippet
    call: Entry | None  # the command or tool that it is, or is the result of
    status: int | None
    ranked: Ranked


class Shelf:
    """The conversations that the filters let through, in one consistent view."""

    def __init__(self, ctx: Context, db: sqlite3.Connection, where: Where, remark: str) -> None:
        self.db = db
        self.remark = remark
        self._ctx = ctx
        self._dropped_quotes = False
        chosen, every = update_index.policy(ctx), threads.with_documents(db) if where.documents else threads.every(db)
        self.size = sum(thread.size for thread in every)
        self.every = [thread for thread in every if not chosen.excludes(thread)] if chosen.exclusions else every
        if (grant := ctx.actor.grant).scopes is not None:
            here = (
                find_conversation.project_here(ctx, linked=False)
                if grant.admits(f"project:{ctx.scopes.place.project}")
                else Project(())
            )
            self.every = [each for each in self.every if grant.admits(f"project:{each.project}") or here.holds(each)]
        since, until = dates.between(where.since, where.until, ctx.clock())
        since = max(since, chosen.cutoff)
        self.has_others = False  # projects that were not searched
        self.threads = {
            thread.id: thread for thread in self._within(where) if thread.last_at >= since and thread.first_at <= until
        }
        self.filter = Filter(
            self.threads, where.roles, since, until, bool(sqlite.get_meta(db, index_database.PURGE_DUE))
        )

    def _within(self, where: Where) -> list[Thread]:
        kept = self.every
        if where.project or not where.everywhere:
            named = where.project and find_conversation.project_named(self._ctx, where.project, kept, linked=True)
            kept = list(filter((named or find_conversation.project_here(self._ctx, linked=True)).holds, kept))
            self.has_others = not where.project and len(kept) < len(self.every)
        if where.agent:
            kept = [thread for thread in kept if thread.engine == where.agent.strip().lower()]
        if where.file:
            touched = {each >> POSITION_BITS for each in self.touching(where.file)}
            sessions = {thread.session for thread in kept if thread.id in touched}
            kept = [thread for thread in kept if thread.session in sessions or thread.continues in sessions]
        return kept

    def touching(self, file: str) -> list[int]:
        """The file is named from the current folder, or by the last parts of its path."""
        ctx, name = self._ctx, os.path.normpath(file).encode(errors="replace").decode()
        if os.path.isabs(name) or name.startswith("..") or os.path.exists(ctx.cwd / name):
            path = Path(os.path.normpath(ctx.cwd / name))
            top = project_id.remembered(ctx.root, ctx.cwd, ctx.env).top
            name = str(path.relative_to(top) if path.is_relative_to(top) else path).encode(errors="replace").decode()
        return entries.touching(self.db, name.replace(os.sep, "/").strip("/").removesuffix("."))

    def rank(self, text: str, terms: list[query.Term], wanted: int) -> list[Ranked]:
        within = sum(thread.size for thread in self.threads.values())
        found = matching.gather(self.db, terms, self.filter, self.size, within) if within else []
        ranked = ranking.rank(found, self.threads, dates.mentioned(text), wanted)
        if not ranked and len({each.required for each in terms}) > 1:
            # Quotes also come with a pasted error, or a title that is not remembered exactly.
            self.remark = self.remark or "Nothing has the words in quotes as they stand, so they were taken one by one."
            self._dropped_quotes = True
            return self.rank(text, query.parse(text, phrases=False), wanted)
        return ranked

    def rank_with(
        self, meaning: "Meaning | None", text: str, terms: list[query.Term], wanted: int
    ) -> tuple[list[Ranked], dict[int, float]]:
        """By words and by meaning; and how close the closest entry of each conversation is."""
        ranked = self.rank(text, terms, wanted)
        if meaning is None:
            return ranked, {}
        from lore.history.semantic import fuse_scores

        # A phrase in quotes stays a condition, unless it was dropped for being nowhere.
        is_exact = any(each.required for each in terms) and not self._dropped_quotes
        near = meaning.conversations(self.db, self.threads, self.filter) if ranked or not is_exact else {}
        fused = fuse_scores.fuse(ranked, near, self.threads, dates.mentioned(text), only_reorder=is_exact)
        return fused, {each.entry: each.closeness for each in near.values()}

    def spot(self, entry: Entry) -> Spot:
        thread = self.threads[entry.thread]
        family = find_conversation.in_order(threads.of_conversation(self.db, thread.conversation))
        return Spot(
            thread,
            entry,
            find_conversation.reference(family.index(thread), entry),
            find_conversation.resume_command(self.db, family[0]),
        )

    def hit(self, ranked: Ranked, terms: list[query.Term]) -> Hit | None:
        if not (entry := entries.get(self.db, ranked.entry)):
            return None
        call = entry if entry.role == "command" else entries.call_of(self.db, entry)
        result = entries.result_of(self.db, entry) if entry.role == "command" else entry
        snippet = snippets.cut(shown(entry, ranked), terms)
        return Hit(self.spot(entry), snippet, call, result.status if result else None, ranked)


def shown(entry: Entry, ranked: Ranked) -> str:
    """From the word in which the piece that was close begins."""
    if not ranked.start:
        return entry.words
    return "…" + entry.text[entry.text.rfind(" ", ranked.start - 30, ranked.start) + 1 or ranked.start :]


def meaning_of(ctx: Context, text: str) -> "Meaning | None":
    """With no model, none of that code is loaded."""
    with suppress(InvalidValue):  # it becomes a remark
        if not ctx.settings["embedding_model"]:
            return None
    from lore.history.semantic.search_by_meaning import Meaning

    return Meaning(ctx, text)


@contextmanager
def opened(ctx: Context, where: Where, *, refresh: bool = True) -> Iterator[Shelf]:
    remark = update_index.refresh(ctx) if refresh else ""
    with index_database.reading(ctx.root) as db:
        yield Shelf(ctx, db, where, remark)


def search(ctx: Context, text: str, where: Where, limit: int) -> tuple[list[Hit], list[str]]:
    """The hits, and remarks for whoever asked."""
    terms, meaning = query.parse(text), meaning_of(ctx, text)
    with opened(ctx, where._replace(documents=True)) as shelf:
        ranked, _ = shelf.rank_with(meaning, text, terms, limit)
        # An agent's own conversation has the very words that it asks with.
        order = sorted(ranked, key=lambda each: each.conversation[1] == ctx.actor.session)
        hits = list(filter(None, (shelf.hit(each, terms) for each in order[:limit])))
        said = remarks(ctx, shelf, where, found=bool(hits))
        return hits, [*said, meaning.remark] if meaning and meaning.remark else said


def remarks(ctx: Context, shelf: Shelf, where: Where, *, found: bool) -> list[str]:
    if shelf.remark or found:
        return [shelf.remark] if shelf.remark else []
    if ctx.actor.grant.scopes is not None:
        return []
    if not shelf.every:
        off = ctx.settings["disable_index"]
        return [f"No conversation is indexed{', and disable_index is set' if off else ''}. See `lore index status`."]
    if where.agent and where.agent.strip().lower() not in (engines := {each.engine for each in shelf.every}):
        return [f"The agents in the index are {', '.join(sorted(engines))}."]
    said = ["Only this project was searched. --all searches every one."] if shelf.has_others else []
    if ctx.settings["sync_url"] and settings.OPT_IN_CLASS not in ctx.settings["sync_classes"].split(","):
        said.append(f"Your other machines' conversations are not here unless sync_classes has {settings.OPT_IN_CLASS}.")
    return said


def for_programs(remarks: list[str]) -> list[str]:
    """Return the remarks with the name that the tools and the APIs have for --all."""
    return [remark.replace("--all", "all_projects") for remark in remarks]
