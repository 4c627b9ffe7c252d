"""`Lore`: the use cases as methods. The REST API is made from their signatures and docstrings."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

from msgspec import Meta, convert, to_builtins

from lore.admin.open_context import open_context
from lore.agents import detect_caller
from lore.api import arguments, results
from lore.api.arguments import BeliefScope, FactScope, Limit, Offset, ReadScope
from lore.base import files, sqlite_errors
from lore.base.text import short_id
from lore.beliefs import belief_shapes, edit_beliefs, graph_view
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import FactSelector, parse_id_prefix
from lore.core.gate import Action, Actor
from lore.core.model.beliefs import BeliefDraft, Relation
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import FactDraft
from lore.core.model.ops import Guard
from lore.core.store.beliefs_query import BeliefFilter
from lore.core.write.changes import WriteResult
from lore.errors import BadFile
from lore.history.search import hit_shapes, search_index, session_and_timeline, session_shapes
from lore.history.search.search_index import SearchFilters
from lore.learning import fact_report
from lore.memory import edit_facts, fact_shapes
from lore.memory.fact_shapes import Written
from lore.recall import gather_context, item_shapes
from lore.review import card_details, decide, queue_shapes, review_queue

Method = TypeVar("Method", bound=Callable[..., Any])
Narrowed = TypeVar("Narrowed")


def _with_checked_arguments(method: Method) -> Method:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(self: "Lore", /, *positional: Any, **named: Any) -> Any:
        given = signature.bind(self, *positional, **named).arguments
        del given["self"]
        return method(self, **arguments.validate(call, given))

    return cast(Method, call)


class Lore:
    """A store, as seen from one project. It holds nothing open, so threads can share it and it needs no closing.

    A call that fails raises `LoreError`, with the `code`, `message` and `hint` that the command line would give.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".",
        *,
        agent: str = "",
        person: bool = False,
        root: str | os.PathLike[str] | None = None,
    ) -> None:
        """`folder` decides the project, and `root` the store in place of LORE_ROOT.

        Changes to facts are staged, unless a `person` is behind each call. An `agent` has the scope agent:<name> too.
        """
        env = dict(os.environ)
        if root is not None:
            env["LORE_ROOT"] = _absolute(root)
        cwd = Path(_absolute(folder))
        if not cwd.is_dir():
            raise BadFile(f"{cwd} is not a folder.", hint="Name the project's folder.")
        if person:
            caller = detect_caller.actor_at_shell(env, terminal=True, gate="on")
            gate.require(caller, Action.REVIEW, "open lore as the person")
        own_scope = gate.parse_agent_name(agent) if agent else ""
        actor = Actor("person" if person else "agent", "python", agent, own_scope=own_scope)
        self._root = files.store_root(env)
        self._new_context: Callable[[], Context] = functools.partial(open_context, env, cwd, actor)

    @classmethod
    def _over(cls, root: str, new_context: Callable[[], Context]) -> "Lore":
        """Return a `Lore` whose caller someone else establishes, as the REST API does from a token."""
        lore = cls.__new__(cls)
        lore._root = root
        lore._new_context = new_context
        return lore

    @contextmanager
    def _open(self) -> Iterator[Context]:
        with sqlite_errors.as_lore_errors(self._root), self._new_context() as ctx:
            yield ctx

    @_with_checked_arguments
    def facts(self, match: str = "", *, scope: ReadScope = "all") -> list[results.Fact]:
        """The facts and the rows of the file map that are in force, or those with every word of `match`."""
        with self._open() as ctx:
            listings = edit_facts.in_force(ctx, scope)
        in_force = [fact for listing in listings for fact in listing.facts]
        shapes = [fact_shapes.fact_json(fact) for fact in edit_facts.containing(in_force, match)]
        return _narrow(shapes, list[results.Fact])

    @_with_checked_arguments
    def remember(
        self,
        text: str,
        *,
        scope: FactScope = "",
        kind: str = "",
        tags: Sequence[str] = (),
        topic: str = "",
        path: str = "",
        paths: Sequence[str] = (),
        guards: Sequence[results.Guard] = (),
        why: str = "",
        evidence: str = "",
    ) -> Written:
        """Propose a fact, by default for the project; from a person, add it. With a `path`, it is a file-map row.

        With `paths`, it is only for the files that match those globs.
        """
        draft = FactDraft(
            text,
            kind or None,
            tags or None,
            topic or None,
            path=path or None,
            paths=paths or None,
            guards=_stored_guards(guards) or None,
        )
        with self._open() as ctx:
            result = edit_facts.propose(ctx, scope, draft, why=why, evidence=evidence)
        return fact_shapes.result_json(result)

    @_with_checked_arguments
    def replace(
        self,
        id: str,
        text: str,
        *,
        paths: Sequence[str] | None = None,
        guards: Sequence[results.Guard] | None = None,
        was: str = "",
        why: str = "",
        evidence: str = "",
    ) -> Written:
        """Propose a new text for a fact; from a person, set it. With `was`, only if that is its text still.

        `paths` and `guards` take the place of all that it has. Left out, they stay.
        """
        draft = FactDraft(text, paths=paths, guards=None if guards is None else _stored_guards(guards))
        selector = FactSelector(id=id, was=was or None)
        with self._open() as ctx:
            result = edit_facts.change(ctx, selector, draft, why=why, evidence=evidence)
        return fact_shapes.result_json(result)

    @_with_checked_arguments
    def remove(self, id: str, *, was: str = "", why: str = "", evidence: str = "") -> Written:
        """Propose to remove a fact; from a person, remove it. It stays in the history."""
        selector = FactSelector(id=id, was=was or None)
        with self._open() as ctx:
            result = edit_facts.change(ctx, selector, None, why=why, evidence=evidence)
        return fact_shapes.result_json(result)

    @_with_checked_arguments
    def report(self) -> list[results.FactRecord]:
        """The record of each fact in force. Those that had to be said again most often come first."""
        with self._open() as ctx:
            return _narrow(fact_report.report(ctx).facts, list[results.FactRecord])

    @_with_checked_arguments
    def pending(self, *, all_projects: bool = False, limit: Limit = 100, offset: Offset = 0) -> list[results.Proposal]:
        """What awaits review, the most urgent first. Only the first of a call have `related`, checks and `replays`."""
        with self._open() as ctx:
            whole_queue = review_queue.pending_with_skill_edits(ctx)
            items = [item for item in whole_queue if all_projects or item.here]
            cards = card_details.list_cards(ctx, items[offset : offset + limit])
        return _narrow([queue_shapes.card_json(card) for card in cards], list[results.Proposal])

    @_with_checked_arguments
    def approve(
        self,
        id: str,
        *,
        text: str | None = None,
        pick: int | None = None,
        swap: Sequence[str] = (),
        no_guard: bool = False,
    ) -> Written:
        """Approve, as a person: in another wording, picking a conflict's choice from 1, or in place of some facts.

        That switches the proposal's guards on, so show them to the person. With `no_guard`, guards stay as they are.
        """
        with self._open() as ctx:
            ids = [parse_id_prefix(id)]
            decided = decide.approve(ctx, ids, text=text, pick=pick, swap=swap, without_guards=no_guard)
        return _decision(decided[0])

    @_with_checked_arguments
    def reject(self, id: str, *, reason: str = "") -> Written:
        """Reject, as a person. The same text is not proposed again."""
        with self._open() as ctx:
            decided = decide.reject(ctx, [parse_id_prefix(id)], reason=reason)
        return _decision(decided[0])

    @_with_checked_arguments
    def search(self, query: str, *, all_projects: bool = False, limit: Limit = 10) -> results.Hits:
        """The best passage of each conversation that answers the query, the best first."""
        with self._open() as ctx:
            hits, remarks = search_index.search(ctx, query, SearchFilters(all_projects), limit)
        return _hits([hit_shapes.hit_json(hit, explain=False) for hit in hits], remarks)

    @_with_checked_arguments
    def conversation(self, id: str, *, around: str = "", limit: Limit = 50, offset: Offset = 0) -> results.Conversation:
        """A page of a conversation, or the entries `around` one that a hit names."""
        with self._open() as ctx:
            window = session_and_timeline.EntryWindow(offset, limit, around=around or None, context=(limit - 1) // 2)
            page = session_and_timeline.read_session(ctx, id, window)
        remarks = [page.remark] if page.remark else []
        return _narrow({**session_shapes.page_json(page), "remarks": remarks}, results.Conversation)

    @_with_checked_arguments
    def timeline(self, topic: str = "", *, all_projects: bool = False, limit: Limit = 20) -> results.Hits:
        """The latest conversations, or those about a topic or a file, the oldest first."""
        with self._open() as ctx:
            items, remarks = session_and_timeline.timeline(ctx, topic.strip(), SearchFilters(all_projects), limit)
        return _hits([session_shapes.timeline_event_json(item) for item in items], remarks)

    @_with_checked_arguments
    def context(self, task: str, *, budget: Annotated[int, Meta(ge=0, le=10**6)] = 4000) -> results.Recall:
        """The facts, skills, beliefs and passages that bear on a task, in at most `budget` characters."""
        with self._open() as ctx:
            recalled = gather_context.recall(ctx, task)
            text, taken = gather_context.fit_to_budget(ctx, recalled.items, budget)
            shapes = [item_shapes.item_json(item, ctx.clock()) for item in taken]
        items = _narrow(shapes, list[results.Item])
        return results.Recall(text, items, left_out=len(recalled.items) - len(taken), remarks=list(recalled.remarks))

    @_with_checked_arguments
    def beliefs(self, query: str = "", *, limit: Limit = 100, offset: Offset = 0) -> list[results.Belief]:
        """The active beliefs: the best for the query, or with none the latest."""
        with self._open() as ctx:
            beliefs = edit_beliefs.page(ctx, query, BeliefFilter(), limit, offset)
            shapes = [belief_shapes.belief_json(belief, ctx.clock()) for belief in beliefs]
        return _narrow(shapes, list[results.Belief])

    @_with_checked_arguments
    def belief(self, id: str) -> results.BeliefInFull:
        """One belief, with its evidence and links."""
        with self._open() as ctx:
            shape = belief_shapes.belief_detail_json(edit_beliefs.details(ctx, id), ctx.clock())
        return _narrow(shape, results.BeliefInFull)

    @_with_checked_arguments
    def observe(
        self, claim: str, *, scope: BeliefScope = "", kind: str = "note", topic: str = "", evidence: str = ""
    ) -> Written:
        """Record a self-reported belief. It needs no review, and is never told to agents as true."""
        with self._open() as ctx:
            added = edit_beliefs.add(ctx, scope, BeliefDraft(claim, kind, topic=topic), evidence)
        return _belief_written(added.belief, changed=added.is_new or bool(added.new_evidence))

    @_with_checked_arguments
    def outcome(self, id: str, verdict: Literal["confirmed", "contradicted", "stale"], *, note: str = "") -> Written:
        """Say how a belief turned out. An agent's confirmation is kept, but raises nothing."""
        with self._open() as ctx:
            belief, is_new = edit_beliefs.report_outcome(ctx, id, verdict, note)
        return _belief_written(belief, changed=is_new)

    @_with_checked_arguments
    def link(self, source: str, relation: Relation, target: str) -> belief_shapes.Edge:
        """Link two beliefs, facts or entities. A link helps recall, and lends no trust."""
        with self._open() as ctx:
            edge, _ = graph_view.link(ctx, source, relation, target, remove=False)
        return belief_shapes.edge_json(edge)

    @_with_checked_arguments
    def neighbours(
        self, node: str, *, hops: Annotated[int, Meta(ge=1, le=10)] = 1, limit: Limit = 50
    ) -> list[belief_shapes.Neighbour]:
        """What lies near a belief, a fact or an entity, the nearest first."""
        with self._open() as ctx:
            view = graph_view.GraphView(ctx)
            neighbours = view.neighbours(view.resolve(node), hops, (), limit)
        return [belief_shapes.neighbour_json(neighbour) for neighbour in neighbours]

    @_with_checked_arguments
    def skills(self, task: str = "", *, limit: Limit = 20, offset: Offset = 0) -> list[results.Skill]:
        """The runbooks whose trigger fits a task, or with none all of them."""
        with self._open() as ctx:
            skills = gather_context.runbooks(ctx, task)[offset : offset + limit]
        return [results.Skill(skill.value.skill, skill.value.text, skill.value.body) for skill in skills]


def _absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _stored_guards(guards: Sequence[results.Guard]) -> list[Guard]:
    return [Guard(guard.kind, guard.pattern, guard.before or "") for guard in guards]


def _narrow(shape: object, result_type: type[Narrowed]) -> Narrowed:
    """Return those keys of the command line's JSON that a type of result promises."""
    return convert(to_builtins(shape), result_type)


def _hits(shapes: Sequence[object], remarks: list[str]) -> results.Hits:
    return results.Hits(_narrow(shapes, list[results.Hit]), search_index.remarks_for_programs(remarks))


def _decision(result: WriteResult) -> Written:
    return _narrow(queue_shapes.decision_json(result), Written)


def _belief_written(belief: StoredBelief, *, changed: bool) -> Written:
    return Written(belief_shapes.write_status(changed), short_id(belief.key), belief.text)
