"""`Lore`: the use cases as methods. The REST API is made from their signatures and docstrings."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

from msgspec import Meta, convert

from lore.agents import detect_caller
from lore.api import arguments, results
from lore.api.arguments import BeliefScope, FactScope, Limit, Offset, ReadScope
from lore.base import files, sqlite_errors
from lore.base.text import short
from lore.beliefs import edit_beliefs, graph, render_beliefs
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import Selector, id_prefix
from lore.core.gate import Act, Actor
from lore.core.model.beliefs import Guess, Relation
from lore.core.model.facts import Draft
from lore.core.store.beliefs_query import Choice
from lore.errors import BadFile
from lore.history.search import render_hits, render_sessions, search, session_and_timeline
from lore.history.search.search import Where
from lore.learning import render_runs
from lore.memory import edit_facts, render_facts
from lore.recall import gather
from lore.review import card_details, decide, queue, render_queue

F = TypeVar("F", bound=Callable[..., Any])


def _checked(method: F) -> F:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(self: "Lore", /, *given: Any, **named: Any) -> Any:
        bound = signature.bind(self, *given, **named).arguments
        return method(self, **arguments.checked(call, {name: bound[name] for name in list(bound)[1:]}))

    return cast(F, call)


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
        env = dict(os.environ) | ({} if root is None else {"LORE_ROOT": os.path.abspath(os.path.expanduser(root))})
        if not (cwd := Path(os.path.abspath(os.path.expanduser(folder)))).is_dir():
            raise BadFile(f"{cwd} is not a folder.", hint="Name the project's folder.")
        if person:
            gate.require(detect_caller.at_shell(env, terminal=True, gate="on"), Act.REVIEW, "open lore as the person")
        actor = Actor("person" if person else "agent", "python", agent, own=agent and gate.agent_scope(agent))
        self._root = files.store_root(env)
        self._context: Callable[[], Context] = functools.partial(Context, env, cwd, actor)

    @classmethod
    def _over(cls, root: str, context: Callable[[], Context]) -> "Lore":
        lore = cls.__new__(cls)
        lore._root, lore._context = root, context
        return lore

    @contextmanager
    def _opened(self) -> Iterator[Context]:
        with sqlite_errors.naming(self._root), self._context() as ctx:
            yield ctx

    @_checked
    def facts(self, match: str = "", *, scope: ReadScope = "all") -> list[results.Fact]:
        """The facts and the rows of the file map that are in force, or those with every word of `match`."""
        with self._opened() as ctx:
            found = edit_facts.containing(
                [each for listing in edit_facts.in_force(ctx, scope) for each in listing.facts], match
            )
        return convert(list(map(render_facts.fact_json, found)), list[results.Fact])

    @_checked
    def remember(
        self,
        text: str,
        *,
        scope: FactScope = "",
        kind: str = "",
        tags: Sequence[str] = (),
        topic: str = "",
        path: str = "",
        why: str = "",
        evidence: str = "",
    ) -> results.Written:
        """Propose a fact, by default for the project; from a person, add it. With a `path`, it is a file-map row."""
        draft = Draft(text, kind or None, tags or None, topic or None, path=path or None)
        with self._opened() as ctx:
            result = edit_facts.propose(ctx, scope, draft, why=why, evidence=evidence)
        return convert(render_facts.result_json(result), results.Written)

    @_checked
    def replace(self, id: str, text: str, *, was: str = "", why: str = "", evidence: str = "") -> results.Written:
        """Propose a new text for a fact; from a person, set it. With `was`, only if that is its text still."""
        with self._opened() as ctx:
            result = edit_facts.change(ctx, Selector(id=id, was=was or None), Draft(text), why=why, evidence=evidence)
        return convert(render_facts.result_json(result), results.Written)

    @_checked
    def remove(self, id: str, *, was: str = "", why: str = "", evidence: str = "") -> results.Written:
        """Propose to remove a fact; from a person, remove it. It stays in the history."""
        with self._opened() as ctx:
            result = edit_facts.change(ctx, Selector(id=id, was=was or None), None, why=why, evidence=evidence)
        return convert(render_facts.result_json(result), results.Written)

    @_checked
    def pending(self, *, all_projects: bool = False, limit: Limit = 100, offset: Offset = 0) -> list[results.Proposal]:
        """What awaits review, the most urgent first. The first 50 of a call have `related` and `evidence_check`."""
        with self._opened() as ctx:
            found = [each for each in queue.afresh(ctx) if all_projects or each.here][offset : offset + limit]
            shown = card_details.listed(ctx, found)
        return convert(list(map(render_queue.card_json, shown)), list[results.Proposal])

    @_checked
    def approve(
        self, id: str, *, text: str | None = None, pick: int | None = None, swap: Sequence[str] = ()
    ) -> results.Written:
        """Approve, as a person: in another wording, picking a conflict's choice from 1, or in place of some facts."""
        with self._opened() as ctx:
            done = decide.approve(ctx, [id_prefix(id)], text=text, pick=pick, swap=swap)
        return convert(render_queue.decided_json(done[0]), results.Written)

    @_checked
    def reject(self, id: str, *, reason: str = "") -> results.Written:
        """Reject, as a person. The same text is not proposed again."""
        with self._opened() as ctx:
            return convert(
                render_queue.decided_json(decide.reject(ctx, [id_prefix(id)], reason=reason)[0]), results.Written
            )

    @_checked
    def search(self, query: str, *, all_projects: bool = False, limit: Limit = 10) -> results.Hits:
        """The best passage of each conversation that answers the query, the best first."""
        with self._opened() as ctx:
            hits, remarks = search.search(ctx, query, Where(all_projects), limit)
        return _hits([render_hits.hit_json(hit, explain=False) for hit in hits], remarks)

    @_checked
    def conversation(self, id: str, *, around: str = "", limit: Limit = 50, offset: Offset = 0) -> results.Conversation:
        """A page of a conversation, or the entries `around` one that a hit names."""
        with self._opened() as ctx:
            window = session_and_timeline.Window(offset, limit, around=around or None, context=(limit - 1) // 2)
            page = session_and_timeline.read(ctx, id, window)
        remarks = [page.remark] if page.remark else []
        return convert(render_sessions.reading_json(page) | {"remarks": remarks}, results.Conversation)

    @_checked
    def timeline(self, topic: str = "", *, all_projects: bool = False, limit: Limit = 20) -> results.Hits:
        """The latest conversations, or those about a topic or a file, the oldest first."""
        with self._opened() as ctx:
            moments, remarks = session_and_timeline.timeline(ctx, topic.strip(), Where(all_projects), limit)
        return _hits(list(map(render_sessions.moment_json, moments)), remarks)

    @_checked
    def context(self, task: str, *, budget: Annotated[int, Meta(ge=0, le=10**6)] = 4000) -> results.Recall:
        """The facts, skills, beliefs and passages that bear on a task, in at most `budget` characters."""
        with self._opened() as ctx:
            found = gather.recall(ctx, task)
            text, taken = gather.within(ctx, found.items, budget)
            items = [render_runs.item_json(each, ctx.clock()) for each in taken]
        left_out = len(found.items) - len(taken)
        return convert({"text": text, "items": items, "left_out": left_out, "remarks": found.remarks}, results.Recall)

    @_checked
    def beliefs(self, query: str = "", *, limit: Limit = 100, offset: Offset = 0) -> list[results.Belief]:
        """The active beliefs: the best for the query, or with none the latest."""
        with self._opened() as ctx:
            found = edit_beliefs.page(ctx, query, Choice(), limit, offset)
            return convert([render_beliefs.belief_json(each, ctx.clock()) for each in found], list[results.Belief])

    @_checked
    def belief(self, id: str) -> results.BeliefInFull:
        """One belief, with its evidence and links."""
        with self._opened() as ctx:
            return convert(render_beliefs.dossier_json(edit_beliefs.show(ctx, id), ctx.clock()), results.BeliefInFull)

    @_checked
    def observe(
        self, claim: str, *, scope: BeliefScope = "", kind: str = "note", topic: str = "", evidence: str = ""
    ) -> results.Written:
        """Record a self-reported belief. It needs no review, and is never told to agents as true."""
        with self._opened() as ctx:
            held = edit_beliefs.add(ctx, scope, Guess(claim, kind, topic=topic), evidence)
        return _written(held.is_new or bool(held.evidence), short(held.belief.key), held.belief.text)

    @_checked
    def outcome(
        self, id: str, verdict: Literal["confirmed", "contradicted", "stale"], *, note: str = ""
    ) -> results.Written:
        """Say how a belief turned out. An agent's confirmation is kept, but raises nothing."""
        with self._opened() as ctx:
            belief, is_new = edit_beliefs.report(ctx, id, verdict, note)
        return _written(is_new, short(belief.key), belief.text)

    @_checked
    def link(self, source: str, relation: Relation, target: str) -> results.Edge:
        """Link two beliefs, facts or entities. A link helps recall, and lends no trust."""
        with self._opened() as ctx:
            return convert(
                render_beliefs.edge_json(graph.link(ctx, source, relation, target, remove=False)[0]), results.Edge
            )

    @_checked
    def neighbours(
        self, node: str, *, hops: Annotated[int, Meta(ge=1, le=10)] = 1, limit: Limit = 50
    ) -> list[results.Neighbour]:
        """What lies near a belief, a fact or an entity, the nearest first."""
        with self._opened() as ctx:
            atlas = graph.Atlas(ctx)
            found = atlas.neighbours(atlas.resolve(node), hops, (), limit)
        return convert(list(map(render_beliefs.neighbour_json, found)), list[results.Neighbour])

    @_checked
    def skills(self, task: str = "", *, limit: Limit = 20, offset: Offset = 0) -> list[results.Skill]:
        """The runbooks whose trigger fits a task, or with none all of them."""
        with self._opened() as ctx:
            found = gather.runbooks(ctx, task)[offset : offset + limit]
        return [results.Skill(each.value.skill, each.value.text, each.value.body) for each in found]


def _hits(found: Sequence[object], remarks: list[str]) -> results.Hits:
    return results.Hits(convert(found, list[results.Hit]), search.for_programs(remarks))


def _written(changed: bool, identifier: str, text: str) -> results.Written:
    return results.Written("applied" if changed else "unchanged", identifier, text)
