"""The MCP tools for what a person approves: facts, the file map and runbooks. None of them changes any."""

import json
from collections.abc import Callable, Iterator
from typing import Annotated, Literal

from mcp.types import ToolAnnotations
from pydantic import Field

from lore.base.text import short_id
from lore.core.find_by_name import FactSelector, find_fact
from lore.core.model.facts import KINDS, FactDraft
from lore.core.model.ops import Value
from lore.guards import edit_guards
from lore.mcp.call import (
    ADDITIVE,
    READ_ONLY,
    UNCUT_BYTES,
    Call,
    Folder,
    ToolSession,
    bounded_answer,
    full_answer,
    project_remarks,
)
from lore.mcp.rule_arguments import Guards, Paths, to_guards
from lore.memory import edit_facts, first_sync, render_facts, render_labels
from lore.memory.edit_facts import FactListing
from lore.recall import gather_context

_Id = Annotated[str, Field(description="The fact's id, from lore_memory_list.")]
_Why = Annotated[str, Field(description="Why, for the user's review.")]
_Evidence = Annotated[str, Field(description="The user's own words that support it, quoted exactly.")]
_SCOPES = (
    "project (the default): this repository. user: the person, everywhere. machine: this computer. "
    "agent: yours alone, if you connect with a token."
)
_MAX_OTHER_RUNBOOKS = 5
_NO_ROWS = "The file map is empty. lore_remember with a path proposes a row."


def _may_be_cut(lines: list[str]) -> bool:
    """Return whether some client would cut an answer with these lines short."""
    return len(json.dumps("\n".join(lines), ensure_ascii=False).encode()) > UNCUT_BYTES


def _memory_lines(listings: list[FactListing], match: str) -> list[str]:
    """Return every fact. Labels count against no cap, so they give way where that keeps a client from cutting facts."""

    def lines_with(fact_line: Callable[[str, Value], str]) -> list[str]:
        lines = []
        for listing in listings:
            facts = edit_facts.containing(listing.facts, match)
            if facts or not listing.space.glob_set:
                lines.append(render_facts.fill_meter(listing))
            lines += [fact_line(short_id(fact.item.key), fact.value) for fact in facts]
        return lines

    labelled = lines_with(lambda name, value: f"  {name}  {render_labels.for_agent(value)}")
    if not _may_be_cut(labelled):
        return labelled
    bare = lines_with(lambda name, value: f"{name} {render_labels.with_globs(value)}")
    if not _may_be_cut(bare):
        return ["These are all the facts. For their kinds, tags and topics, narrow the list with `match`.", *bare]
    return ["These are all the facts. If your client cuts them short, ask for one `scope` at a time.", *labelled]


def tools(session: ToolSession) -> Iterator[tuple[Callable[..., str], ToolAnnotations]]:
    def lore_memory_list(
        call: Call,
        scope: Literal["all", "user", "project", "machine", "filemap", "agent"] = "all",
        match: Annotated[str, Field(description="Only facts that contain these words.")] = "",
        folder: Folder = "",
    ) -> str:
        """List or search the facts that the user has approved, with their ids and how full each scope is."""
        with session.open(call, folder) as ctx:
            listings = edit_facts.in_force(ctx, scope)
            remarks = project_remarks(ctx) if scope == "all" else []
            about_sync = first_sync.remarks(ctx)
        if remarks:
            listings = [listing for listing in listings if listing.space.name not in ("project", "filemap")]
        return full_answer([*remarks, *about_sync, *_memory_lines(listings, match)])

    def lore_filemap(call: Call, folder: Folder = "") -> str:
        """List the files that matter in this project, each with its purpose. Look here before you search for one."""
        with session.open(call, folder) as ctx:
            rows = edit_facts.in_force(ctx, "filemap")[0].facts
        return full_answer(map(render_facts.fact_line, rows)) or _NO_ROWS

    def lore_runbook(
        call: Call, task: Annotated[str, Field(description="What you are about to do.")], folder: Folder = ""
    ) -> str:
        """Find the approved steps for a task, such as a deployment or a local setup."""
        with session.open(call, folder) as ctx:
            runbooks = gather_context.runbooks(ctx, task)
            remarks = project_remarks(ctx)
        if not runbooks:
            return full_answer(["No runbook fits that.", *remarks])
        best = runbooks[0].value
        others = [f"Also: {other.text}" for other in runbooks[1 : _MAX_OTHER_RUNBOOKS + 1]]
        lines = [*remarks, *others, *best.body.split("\n")]
        if _may_be_cut(lines):
            lines.insert(0, f"If your client cuts this short, `lore skills show {best.skill}` prints all of it.")
        return full_answer(lines)

    def lore_remember(
        call: Call,
        text: Annotated[str, Field(description="One short statement that stands alone. No secrets.")],
        scope: Annotated[
            Literal["project", "user", "machine", "agent"] | None,
            Field(description=_SCOPES),
        ] = None,
        kind: Annotated[str, Field(description=f"One of: {', '.join(KINDS)}.")] = "",
        topic: Annotated[str, Field(description="A key such as db/engine. It replaces the fact with that key.")] = "",
        path: Annotated[str, Field(description="For a row of the file map: the file whose purpose the text is.")] = "",
        paths: Paths = (),
        guards: Guards = (),
        why: _Why = "",
        evidence: _Evidence = "",
        folder: Folder = "",
    ) -> str:
        """Propose a lasting fact for the user's memory. It is only staged: no agent sees it until they approve it."""
        draft = FactDraft(
            text,
            kind=kind or None,
            topic=topic or None,
            path=path or None,
            paths=paths or None,
            guards=to_guards(guards) or None,
        )
        with session.open(call, folder) as ctx:
            result = edit_facts.propose(ctx, scope or "", draft, why=why, evidence=evidence)
            if result.status == "unchanged" and draft.guards:  # a fact says this already, perhaps without them
                result = edit_guards.add(ctx, result.id, draft.guards, why=why)
        return bounded_answer(render_facts.result_lines(result))

    def lore_replace(
        call: Call,
        fact_id: _Id,
        text: Annotated[str, Field(description="Leave it out to keep the text.")] = "",
        paths: Paths = (),
        guards: Guards = (),
        why: _Why = "",
        evidence: _Evidence = "",
    ) -> str:
        """Propose a new text, other paths or more guards for a fact. It stays as it is until the user approves."""
        selector = FactSelector(id=fact_id)
        with session.open(call) as ctx:
            _, fact = find_fact(ctx, selector)
            if not text and (paths or guards):
                text = fact.value.text
            draft = FactDraft(text, paths=paths or None, guards=[*fact.value.guards, *to_guards(guards)])
            result = edit_facts.change(ctx, selector, draft, why=why, evidence=evidence)
        return bounded_answer(render_facts.result_lines(result))

    def lore_remove(call: Call, fact_id: _Id, why: _Why = "", evidence: _Evidence = "") -> str:
        """Propose to remove a fact. It stays until the user approves."""
        with session.open(call) as ctx:
            result = edit_facts.change(ctx, FactSelector(id=fact_id), None, why=why, evidence=evidence)
        return bounded_answer(render_facts.result_lines(result))

    yield lore_memory_list, READ_ONLY
    yield lore_filemap, READ_ONLY
    yield lore_runbook, READ_ONLY
    yield lore_remember, ADDITIVE
    yield lore_replace, ADDITIVE
    yield lore_remove, ADDITIVE
