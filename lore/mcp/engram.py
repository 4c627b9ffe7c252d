"""The tools of `lore mcp --tools engram`: Engram's names and arguments, over beliefs (docs/mcp-tools.md)."""

from collections.abc import Callable, Iterator
from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

from lore.beliefs import agents_notes, edit_beliefs
from lore.beliefs.agents_notes import Note
from lore.errors import EmptyText
from lore.mcp import engram_text
from lore.mcp.call import ADDITIVE, READ_ONLY, Call, ToolSession, bounded_answer, full_answer, project_remarks
from lore.mcp.engram_text import belief_key, saved_line, scope_name
from lore.memory import edit_facts

INSTRUCTIONS = (
    "lore is the user's memory, shared by their coding agents. Call mem_context when you begin, and mem_search before "
    "a task that may have a history. Keep decisions, fixes and discoveries with mem_save. What you save is an "
    "unapproved belief. Facts are approved by the user, and these tools cannot change them."
)
_REWRITES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)
_MAX_FOUND = 20
_MAX_LISTED = 50

_Id = Annotated[int, Field(ge=0, lt=16**engram_text.ID_DIGITS, description="The number after # in an answer.")]
_Count = Annotated[int, Field(ge=0)]
_Type = Annotated[str, Field(description="One word, such as decision, architecture, bugfix, config or discovery.")]
_Scope = Annotated[str, Field(description="project, or personal for what holds in every project.")]
_Topic = Annotated[str, Field(description="A key such as db/engine. It replaces the earlier note with that key.")]
_Project = Annotated[str, Field(description="Not used: the project is that of the open folder.")]
_Unused = Annotated[str, Field(description="Not used.")]
_Tools = Iterator[tuple[Callable[..., str], ToolAnnotations]]


def tools(session: ToolSession) -> _Tools:
    yield from _reading_tools(session)
    yield from _note_tools(session)
    yield from _session_tools(session)


def _reading_tools(session: ToolSession) -> _Tools:
    def mem_search(
        call: Call, query: str, type: _Type = "", project: _Project = "", scope: _Scope = "", limit: _Count = 10
    ) -> str:
        """Search the saved notes, and the facts that the user has approved."""
        with session.open(call) as ctx:
            if not query.strip():
                raise EmptyText("There is nothing to look for.", hint="Give some words.")
            beliefs = agents_notes.find(ctx, query, scope_name(scope), type, min(limit or 10, _MAX_FOUND))
            edit_beliefs.note_use(ctx, beliefs)
            facts = []
            if not type:
                for listing in edit_facts.in_force(ctx, scope_name(scope) or "all"):
                    facts += edit_facts.containing(listing.facts, query)
            lines = [*engram_text.fact_lines(facts[:_MAX_FOUND]), *engram_text.note_lines(ctx, beliefs)]
            return bounded_answer(lines, remarks=project_remarks(ctx))

    def mem_context(call: Call, project: _Project = "", scope: _Scope = "", limit: _Count = 20) -> str:
        """Get the facts that the user has approved, and the latest notes and summaries."""
        with session.open(call) as ctx:
            listings = edit_facts.in_force(ctx, scope_name(scope) or "all")
            facts = [fact for listing in listings for fact in listing.facts]
            beliefs = agents_notes.find(ctx, "", scope_name(scope), "", min(limit or 20, _MAX_LISTED))
            notes = bounded_answer(engram_text.note_lines(ctx, beliefs), "No notes yet.", project_remarks(ctx))
        return "\n".join(filter(None, (full_answer(engram_text.fact_lines(facts)), notes)))

    def mem_get_observation(call: Call, id: _Id) -> str:
        """Read one note in full."""
        with session.open(call) as ctx:
            belief = agents_notes.latest_version(ctx, belief_key(id))
            return bounded_answer(engram_text.note_lines(ctx, [belief], whole=True))

    def mem_timeline(call: Call, observation_id: _Id, before: _Count = 5, after: _Count = 5) -> str:
        """List a note with those that were saved just before and after it, the oldest first."""
        with session.open(call) as ctx:
            belief = agents_notes.latest_version(ctx, belief_key(observation_id))
            beliefs = agents_notes.around(ctx, belief, min(before, _MAX_FOUND), min(after, _MAX_FOUND))
            return bounded_answer(engram_text.note_lines(ctx, beliefs))

    def mem_stats(call: Call) -> str:
        """Count the notes and the facts that apply here."""
        with session.open(call) as ctx:
            states = edit_beliefs.stats(ctx, edit_beliefs.readable_scopes(ctx, everywhere=False)).states
            facts = sum(len(listing.facts) for listing in edit_facts.in_force(ctx))
            lines = [f"Notes: {states['active']}", f"Approved facts: {facts}"]
            return bounded_answer(lines, remarks=project_remarks(ctx))

    def mem_suggest_topic_key(call: Call, type: _Type = "", title: str = "", content: str = "") -> str:
        """Make a topic_key for mem_save from a title, or else from the content."""
        with session.open(call):
            return bounded_answer([f"topic_key: {engram_text.topic_key(type, title.strip() or content)}"])

    for tool in (mem_search, mem_context, mem_get_observation, mem_timeline, mem_stats, mem_suggest_topic_key):
        yield tool, READ_ONLY


def _note_tools(session: ToolSession) -> _Tools:
    def mem_save(
        call: Call,
        title: str,
        content: str,
        type: _Type = "",
        session_id: _Unused = "",
        project: _Project = "",
        scope: _Scope = "",
        topic_key: _Topic = "",
    ) -> str:
        """Save what you decided, fixed or found out, as an unapproved note of up to 4,000 characters."""
        with session.open(call) as ctx:
            note = Note(title, content, type or "manual", topic_key)
            return bounded_answer([saved_line(agents_notes.save(ctx, scope_name(scope), note))])

    def mem_update(
        call: Call,
        id: _Id,
        title: str | None = None,
        content: str | None = None,
        type: _Type | None = None,
        project: _Project = "",
        scope: _Scope = "",
        topic_key: _Topic | None = None,
    ) -> str:
        """Change the given parts of a note that an agent saved. Its old id keeps leading to it."""
        given = {"title": title, "content": content, "type": type, "topic": topic_key}
        changes = {name: value for name, value in given.items() if value is not None}
        with session.open(call) as ctx:
            if not changes and not scope:
                raise EmptyText("There is nothing to change.", hint="Give a title, content, type, scope or topic_key.")
            earlier = agents_notes.latest_version(ctx, belief_key(id))
            kept_scope = agents_notes.scope_to_keep(ctx, earlier)
            note = agents_notes.note_of(ctx, earlier)._replace(**changes)
            belief = agents_notes.save(ctx, scope_name(scope) or kept_scope, note, instead_of=earlier)
            return bounded_answer([saved_line(belief)])

    def mem_delete(call: Call, id: _Id, hard_delete: bool = False) -> str:
        """Archive a note that an agent saved, so that it is no longer found."""
        with session.open(call) as ctx:
            agents_notes.put_away(ctx, agents_notes.latest_version(ctx, belief_key(id)))
        if hard_delete:
            return f"#{id} is archived, not erased: its text stays in the log. Only the user can erase a secret."
        return f"#{id} is archived."

    def mem_capture_passive(
        call: Call, content: str, session_id: _Unused = "", project: _Project = "", source: _Unused = ""
    ) -> str:
        """Save each item of the list under a heading "## Key Learnings" as a note."""
        with session.open(call) as ctx:
            notes = [Note("", item, "learning") for item in engram_text.learnings(content)]
            for note in notes:
                note.to_draft().to_claim()  # so that none is saved if one is refused
            lines = [saved_line(agents_notes.save(ctx, "", note)) for note in notes]
        return bounded_answer(lines, 'Nothing was saved: there is no list under a heading "## Key Learnings".')

    yield mem_save, ADDITIVE
    yield mem_update, _REWRITES
    yield mem_delete, _REWRITES
    yield mem_capture_passive, ADDITIVE


def _session_tools(session: ToolSession) -> _Tools:
    def save(call: Call, note: Note) -> str:
        with session.open(call) as ctx:
            return bounded_answer([saved_line(agents_notes.save(ctx, "", note))])

    def mem_session_start(id: str, project: _Project = "", directory: _Unused = "") -> str:
        """Mark the start of a session. lore needs no such mark, so this stores nothing."""
        return "Ready. mem_context has what is known so far."

    def mem_session_summary(call: Call, content: str, session_id: _Unused = "", project: _Project = "") -> str:
        """Save what this session was for, what it found and what is left, in up to 4,000 characters."""
        return save(call, Note("Session summary", content, "session_summary"))

    def mem_session_end(call: Call, id: str, summary: str = "") -> str:
        """Mark the end of a session, and save its summary if you give one."""
        if not summary.strip():
            return "Ended. There was no summary to save."
        return mem_session_summary(call, summary)

    def mem_save_prompt(call: Call, content: str, session_id: _Unused = "", project: _Project = "") -> str:
        """Save what the user asked for. It counts as your report, not as the user's own words."""
        return save(call, Note("A request, as an agent reported it", content, "prompt"))

    for tool in (mem_session_start, mem_session_summary, mem_session_end, mem_save_prompt):
        yield tool, ADDITIVE
