"""Which ops travel."""

from collections.abc import Callable

from lore.model.ops import PENDING, Op

Filter = Callable[[Op], bool]

# Links between projects, and classes from a newer lore, have no switch.
_SWITCHES = {"memory": "memory", "filemap": "filemap", "belief": "beliefs", "skill": "skills", "session": "sessions"}


def is_local(op: Op) -> bool:
    return op.item.scope.startswith("machine:")


def bundled(setting: str) -> Filter:
    """What a bundle carries under the `sync_classes` setting. Sessions never go into one."""
    chosen = set(setting.split(",")) - {"sessions"}

    def travels(op: Op) -> bool:
        switch = _SWITCHES.get(op.item.cls)
        if is_local(op) or (switch and switch not in chosen):
            return False
        return "pending" in chosen or not op.frame.cls.endswith(PENDING)

    return travels
