"""The kinds of item, with one row for each op class (protocol/README.md, "Ops"). Light: the hook imports it.

Every list of classes is derived from `TABLE`, so a new class is a row here and its feature's code.
"""

from lore.core.scope import AGENT, MACHINE, PROJECT, USER, Scope

# The names of the classes, as ops and tables have them.
MEMORY = "memory"
PATH_FACTS = "paths"  # facts for some files only. An earlier lore would apply them everywhere if they were memory.
FILEMAP = "filemap"
PROJECT_LINKS = "project"  # its texts are project ids, which every op of that project repeats
SKILLS = "skill"  # and their uses
BELIEFS = "belief"  # and their evidence, outcomes and links
SESSIONS = "session"  # the conversations that travel between machines
SECRET_NOTICES = "secret"

_REVIEW_VERBS = ("put", "del", "propose", "reject")


class GroupRule:
    """How the items of one class in one kind of scope make a cap group."""

    def __init__(self, key: str, scope_kind: str, *, is_capped: bool, name: str = "", cap: str = "") -> None:
        self.key = key  # among a caller's cap groups
        self.cap = cap or key  # its key in `Settings.caps`, if it is capped
        self.scope_kind = scope_kind
        self.is_capped = is_capped
        self.name = name or key  # in results and messages


class OpClass:
    """One kind of item."""

    def __init__(
        self,
        name: str,
        *,
        own_verbs: tuple[str, ...] = (),
        groups: tuple[GroupRule, ...] = (),
        scope_kinds: tuple[str, ...] = (),
        sync_switch: str = "",
    ) -> None:
        """Describe a class. One that is reviewed gives its `groups`, and any other its `scope_kinds`.

        `sync_switch` is its word in the setting `sync_classes`. Without one, the class always syncs.
        """
        self.name = name
        self.groups = groups
        self.is_reviewed = bool(groups)  # its items are values, which pass the gate and can wait in the queue
        self.is_capped = any(group.is_capped for group in groups)
        self.scope_kinds = scope_kinds or tuple(group.scope_kind for group in groups)
        self.sync_switch = sync_switch
        self.verbs = own_verbs  # besides `erase` and `skip`, which every class has
        if self.is_reviewed:
            self.verbs = _REVIEW_VERBS + own_verbs


TABLE = (
    OpClass(
        MEMORY,
        groups=(
            GroupRule("user", USER, is_capped=True),
            GroupRule("project", PROJECT, is_capped=True),
            GroupRule("machine", MACHINE, is_capped=True),
            GroupRule("agent", AGENT, is_capped=True),
        ),
        sync_switch="memory",
    ),
    OpClass(
        PATH_FACTS,
        groups=(
            GroupRule("user_paths", USER, is_capped=True, name="user", cap="paths"),
            GroupRule("project_paths", PROJECT, is_capped=True, name="project", cap="paths"),
            GroupRule("machine_paths", MACHINE, is_capped=True, name="machine", cap="paths"),
        ),
        sync_switch="memory",
    ),
    OpClass(FILEMAP, groups=(GroupRule("filemap", PROJECT, is_capped=True),), sync_switch="filemap"),
    OpClass(PROJECT_LINKS, groups=(GroupRule("links", PROJECT, is_capped=False),)),
    OpClass(
        SKILLS,
        own_verbs=("use",),
        groups=(
            GroupRule("skills", PROJECT, is_capped=False),
            GroupRule("user_skills", USER, is_capped=False, name="skills"),
        ),
        sync_switch="skills",
    ),
    OpClass(
        BELIEFS,
        own_verbs=("hold", "cite", "outcome", "link"),
        scope_kinds=(USER, PROJECT, AGENT),
        sync_switch="beliefs",
    ),
    OpClass(SESSIONS, own_verbs=("page", "forget"), scope_kinds=(PROJECT,), sync_switch="sessions"),
    OpClass(SECRET_NOTICES, scope_kinds=(USER,)),
)

BY_NAME = {row.name: row for row in TABLE}
REVIEWED = tuple(row.name for row in TABLE if row.is_reviewed)
MEMORY_CLASSES = (MEMORY, PATH_FACTS)  # whose items `lore memory` works on, and which can have guards
# The classes whose items agents are told: facts and the rows of the file map.
FACT_CLASSES = tuple(row.name for row in TABLE if row.is_capped)
# The cap groups that every caller has, each with its class. An agent's own group comes with the caller.
COMMON_GROUPS = tuple((row.name, group) for row in TABLE for group in row.groups if group.scope_kind != AGENT)
# The groups of the snapshot, each of which has one cap.
CAPPED_GROUPS = tuple(group.key for cls, group in COMMON_GROUPS if group.is_capped and cls != PATH_FACTS)
PATH_GROUPS = tuple(group.key for cls, group in COMMON_GROUPS if cls == PATH_FACTS)


def has_verb(cls: str, verb: str) -> bool:
    """Return whether this version of lore knows the verb for that class."""
    return cls in BY_NAME and verb in BY_NAME[cls].verbs


def can_have_scope(cls: str, scope: str) -> bool:
    """Return whether an item of that class can be in that scope."""
    if cls not in BY_NAME:
        return False
    kinds = BY_NAME[cls].scope_kinds
    if scope == USER:
        return USER in kinds
    return any(Scope(scope).is_of_kind(kind) for kind in kinds if kind != USER)


def sync_switch(cls: str) -> str:
    """Return the word in `sync_classes` that lets a class sync. A class from a newer lore has none."""
    if cls in BY_NAME:
        return BY_NAME[cls].sync_switch
    return ""


def group_key(cls: str, scope_kind: str) -> str:
    """Return the key of the cap group for a class in that kind of scope, or nothing if there is no such group."""
    for name, group in COMMON_GROUPS:
        if name == cls and group.scope_kind == scope_kind:
            return group.key
    return ""
