"""The JSON shapes of facts, of their history and of a write. The manual's reference is made from these classes."""

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict

from lore.base.text import short_id
from lore.core.model.conversations import timestamp
from lore.core.model.facts import StoredFact
from lore.core.model.guards import describe
from lore.core.model.ops import OpOrigin, Value
from lore.core.scope import AGENT, Scope
from lore.core.write.changes import WriteResult
from lore.memory.edit_facts import FactListing
from lore.memory.history_and_undo import FactEvent


def scope_name(scope: str) -> str:
    """Return a scope as a caller names it: only an agent's keeps the part after the colon."""
    kind = Scope(scope).kind
    if kind == AGENT:
        return scope
    return kind


def project_of(scope: str) -> str | None:
    return Scope(scope).project or None


def optional_timestamp(at: int) -> str | None:
    """Return a time in ISO 8601, or None for 0, which stands for no time."""
    if not at:
        return None
    return timestamp(at)


def statement_of(value: Value | None) -> str | None:
    """Return the text of a value, or None where there is no value, as after a removal."""
    if value is None:
        return None
    return value.statement


class Written(Struct, frozen=True):
    """The status is applied, staged, unchanged or rejected. While it is staged, the id is the proposal's."""

    status: str
    id: str
    text: str
    rejected_before: bool = False


def result_json(result: WriteResult) -> Written:
    if result.status == "rejected":
        return Written("unchanged", short_id(result.id), result.text, rejected_before=True)
    return Written(result.status, short_id(result.id), result.text)


class WriteJson(Struct, kw_only=True):
    """The answer to a command that changes a fact, a row of the file map or a skill.

    The `status` is `applied`, `staged` or `unchanged`. The `id` is the fact's once applied, and the proposal's while
    staged. A proposal that was rejected before is `unchanged`, with `rejected_before` true. `results` has each change,
    and the other keys repeat the last of them.
    """

    status: str
    id: str | None
    text: str | UnsetType = UNSET
    rejected_before: bool | UnsetType = UNSET
    results: list[Written]


def write_json(results: tuple[WriteResult, ...]) -> WriteJson:
    if not results:
        return WriteJson(status="unchanged", id=None, results=[])
    changes = [result_json(result) for result in results]
    return WriteJson(**asdict(changes[-1]), results=changes)


class GuardJson(Struct, frozen=True):
    """A [guard](rules.md#guards). The `kind` is `deny-command`, `deny-edit`, `deny-text` or `require`.

    Only `require` has a `before`. The `description` says in plain words what the guard does.
    """

    kind: str
    pattern: str
    before: str | None
    description: str


def guards_json(value: Value | None) -> list[GuardJson]:
    if value is None:
        return []
    return [
        GuardJson(guard.kind, guard.pattern, guard.before or None, describe(guard, value.paths))
        for guard in value.guards
    ]


def paths_of(value: Value | None) -> list[str]:
    if value is None:
        return []
    return list(value.paths)


class ValueJson(Struct, kw_only=True):
    """A text with its labels. Only a row of the file map has `path` and `purpose`."""

    text: str
    kind: str
    tags: list[str]
    topic: str | None
    expires: str | None
    paths: list[str]
    guards: list[GuardJson]
    path: str | UnsetType = UNSET
    purpose: str | UnsetType = UNSET


def value_json(value: Value) -> ValueJson:
    shape = ValueJson(
        text=value.statement,
        kind=value.kind,
        tags=list(value.tags),
        topic=value.topic or None,
        expires=optional_timestamp(value.expires),
        paths=list(value.paths),
        guards=guards_json(value),
    )
    if value.is_filemap_row:
        shape.path = value.path
        shape.purpose = value.text
    return shape


class AuthorJson(Struct, kw_only=True):
    """Who did something, through which surface, and in which conversation."""

    actor: str
    via: str
    engine: str
    session: str


def author_json(origin: OpOrigin) -> AuthorJson:
    return AuthorJson(actor=origin.actor, via=origin.via, engine=origin.engine, session=origin.session)


class ProvenanceJson(AuthorJson, kw_only=True):
    """Who made a change, when and where, and who proposed it."""

    at: str
    machine: str
    proposed_by: AuthorJson | None = None


def provenance_json(source: StoredFact | FactEvent) -> ProvenanceJson:
    shape = ProvenanceJson(**asdict(author_json(source.origin)), at=timestamp(source.at), machine=source.machine)
    if source.proposer:
        shape.proposed_by = author_json(source.proposer)
    return shape


class FactJson(Struct, kw_only=True):
    """What a person approved.

    Only a row of the file map has `path` and `purpose`. In `inactive`, the `state` says why it is not in force.
    """

    id: str
    scope: str | None
    project: str | None
    text: str
    kind: str
    tags: list[str]
    topic: str | None
    expires: str | None
    paths: list[str]
    guards: list[GuardJson]
    path: str | UnsetType = UNSET
    purpose: str | UnsetType = UNSET
    provenance: ProvenanceJson
    state: str | UnsetType = UNSET


def fact_json(fact: StoredFact, *, state: str | UnsetType = UNSET) -> FactJson:
    return FactJson(
        id=short_id(fact.item.key),
        scope=scope_name(fact.item.scope) or None,
        project=project_of(fact.item.scope),
        **asdict(value_json(fact.value)),
        provenance=provenance_json(fact),
        state=state,
    )


class UsageJson(Struct, kw_only=True):
    """How full a scope is. `used` and `cap` are in characters. `overflow` counts the facts that are over the cap."""

    used: int
    cap: int | None
    facts: int
    overflow: int


def usage_key(listing: FactListing) -> str:
    """Return the name of a cap: its scope's, followed by the globs if it is that of facts for a path."""
    return " ".join([listing.space.name, *listing.space.glob_set.splitlines()])


def usage_json(listing: FactListing) -> UsageJson:
    return UsageJson(used=listing.used, cap=listing.space.cap, facts=len(listing.facts), overflow=len(listing.overflow))


class ChangeJson(Struct, kw_only=True):
    """One step in the history of a fact."""

    id: str
    op: str
    scope: str
    action: str
    text: str | None
    paths: list[str]
    guards: list[GuardJson]
    was: str | None
    was_paths: list[str]
    was_guards: list[GuardJson]
    undo: bool
    provenance: ProvenanceJson


def change_json(event: FactEvent) -> ChangeJson:
    return ChangeJson(
        id=short_id(event.item.key),
        op=event.op,
        scope=scope_name(event.item.scope),
        action=event.action,
        text=statement_of(event.value),
        paths=paths_of(event.value),
        guards=guards_json(event.value),
        was=statement_of(event.was),
        was_paths=paths_of(event.was),
        was_guards=guards_json(event.was),
        undo=event.undo,
        provenance=provenance_json(event),
    )
