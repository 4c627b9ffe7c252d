"""What is compared between the version that stored something and this one."""

from pathlib import Path

FORMATS = Path(__file__).with_name("stored")
# These are in the log, and so in a bundle and on a remote too.
SHARED_VIEWS = (
    "memory show --scope project",
    "memory show --scope user",
    "filemap show",
    "belief list --all",
    "skills show reset-db",
)
VIEWS = (*SHARED_VIEWS, "memory show --scope machine", "memory history --limit 100", "pending --all", "timeline --all")
VIEWS += ("trace show", "token list", "review --log", "config show", "guard list", "pending --rejected")
# They follow the clock or the machine, or are derived by rules that may improve.
_PASSING = {"freshness", "confidence", "importance", "files", "resume", "root", "usage", "over_by", "elsewhere"}


def lasting(value):
    if isinstance(value, dict):
        is_passing = {name for name in value if name in _PASSING and (name != "files" or "trigger" in value)}
        return {name: lasting(each) for name, each in value.items() if name not in is_passing}
    return list(map(lasting, value)) if isinstance(value, list) else "active" if value == "dormant" else value


def like(present, kept):
    """Without the keys that were added since."""
    if isinstance(present, dict) and isinstance(kept, dict):
        return {name: like(each, kept[name]) for name, each in present.items() if name in kept}
    if isinstance(present, list) and isinstance(kept, list) and len(present) == len(kept):
        return list(map(like, present, kept))
    return present
