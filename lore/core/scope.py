"""A scope: whom or what an item is about. Light: the hook imports it."""

USER = "user"
# The kinds of scope that have a name after a colon.
PROJECT = "project"
MACHINE = "machine"
AGENT = "agent"
WITHHELD = "withheld"  # stands before a scope that is not granted, which so reads as empty


class Scope(str):
    """A scope, taken apart: `user`, `project:ID`, `machine:HOST` or `agent:NAME`.

    Ops, tables and results hold the plain string, since msgspec and marshal refuse a subclass of `str`. So the
    `of_...` methods return a plain string, and `Scope(text)` reads one.
    """

    __slots__ = ()

    @staticmethod
    def of_project(project: str) -> str:
        return f"{PROJECT}:{project}"

    @staticmethod
    def of_machine(host: str) -> str:
        return f"{MACHINE}:{host}"

    @staticmethod
    def of_agent(name: str) -> str:
        return f"{AGENT}:{name}"

    @staticmethod
    def withheld(scope: str) -> str:
        return f"{WITHHELD}:{scope}"

    def is_of_kind(self, kind: str) -> bool:
        """Return whether this is `KIND:NAME`. The kind's bare word, as a person may type it, is not."""
        return self.startswith(f"{kind}:")

    @property
    def kind(self) -> str:
        return str(self.partition(":")[0])  # without a colon, partition returns the Scope itself

    @property
    def name(self) -> str:
        """The project's id, the host or the agent's name. The user's scope has none."""
        return self.partition(":")[2]

    @property
    def project(self) -> str:
        """The project's id, or nothing if this is no project's scope."""
        if self.kind == PROJECT:
            return self.name
        return ""

    @property
    def syncs(self) -> bool:
        """Whether its ops may leave this machine."""
        return not self.is_of_kind(MACHINE)
