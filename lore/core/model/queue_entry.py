"""An entry of the review queue, and the order in which entries are listed."""

from msgspec import Struct

from lore.core.model.facts import KINDS
from lore.core.model.merge_and_conflicts import action_name
from lore.core.model.ops import ItemId, OpOrigin, Value

# What is wrong with memory today comes first; what cannot be trusted or applied comes last.
_URGENCY = ("conflict", "proposal", "overflow", "unverified", "notice")


class ConflictVersion(Struct, frozen=True):
    """A version of an item. No value means that it was removed."""

    value: Value | None
    at: int
    machine: str


class UserQuote(Struct, frozen=True):
    """One prompt in which the person said what is proposed."""

    scope: str  # of the belief that cites it
    conversation: tuple[str, str]
    op: str  # the evidence, which has the quote


class QueueEntry(Struct, frozen=True, kw_only=True):
    """Something that waits for a person: a proposal, a conflict, overflow, unverified input or a notice."""

    id: str
    source: str  # one of _URGENCY: how it came to wait, which decides what approving and rejecting do
    reason: str  # proposed, over_cap, conflict, unverified or stale
    item: ItemId
    value: Value | None = None  # in force once approved
    was: Value | None = None  # in force now, or for a stale proposal what it was meant to change
    choices: tuple[ConflictVersion, ...] = ()  # a conflict's versions that are not in force
    in_force: ConflictVersion | None = None  # of a conflict
    disputed: bool = False
    origin: OpOrigin = OpOrigin()
    why: str = ""
    evidence: str = ""
    at: int = 0
    machine: str = ""
    times: int = 1  # that it was proposed
    belief: str = ""  # the key under which the person's quotes are kept, if there are any
    sayings: tuple[UserQuote, ...] = ()  # the latest first

    @property
    def conversation_count(self) -> int:
        """The number of conversations in which the person said it."""
        return len({quote.conversation for quote in self.sayings})

    @property
    def action(self) -> str:
        """What the entry asks for: add, replace, remove, keep or dismiss."""
        if self.source == "notice":
            return "dismiss"
        if self.disputed:
            return "keep"
        return action_name(self.value, self.was)

    @property
    def is_open_proposal(self) -> bool:
        """Whether it is a proposal that can still be approved. Rejecting one holds against its text."""
        return self.source == "proposal" and self.reason != "stale"

    @property
    def is_skill(self) -> bool:
        return bool(self.skill)

    @property
    def skill(self) -> str:
        """The skill's name, if the entry is about one."""
        subject = self.value or self.was
        return subject.skill if subject else ""

    @property
    def changes_guards(self) -> bool:
        """Whether approving it leaves a fact with other guards than it has now."""
        guards_now = self.was.guards if self.was else ()
        return self.value is not None and self.value.guards != guards_now

    @property
    def text(self) -> str:
        subject = self.value or self.was
        return subject.statement if subject else self.why

    def is_of_import(self, id_prefix: str) -> bool:
        """Return whether the import with that id proposed it."""
        return self.source == "proposal" and self.origin.via == "import" and self.origin.session.startswith(id_prefix)

    def priority(self) -> tuple[object, ...]:
        """Return a sort key that puts the most urgent entry first."""
        kind = self.value.kind if self.value else ""
        return (
            self.reason == "stale",
            _URGENCY.index(self.source),
            self.origin.actor != "person",
            -self.conversation_count,
            -len(self.sayings),
            -self.times,
            not self.changes_guards,
            KINDS.index(kind) if kind in KINDS else len(KINDS),
            not self.evidence,
            self.at,
            self.id,
        )
