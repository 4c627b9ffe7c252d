"""The JSON shapes of publishing. The manual's reference is made from these classes."""

from msgspec import Struct


class PublishedFact(Struct, frozen=True):
    """What became of a fact: `published`, `removed`, `unchanged`, or `skipped` for the reason in `why`."""

    id: str
    text: str
    status: str
    files: list[str] = []
    why: str = ""


class ChangedFile(Struct, frozen=True):
    """A file of the checkout that was changed, with the lines that it gained and lost."""

    path: str
    added: list[str]
    removed: list[str]


class Publication(Struct, frozen=True):
    """What `lore publish` did, or with `dry_run` would do. `notes` say which agent or teammate would not get a fact."""

    facts: list[PublishedFact]
    files: list[ChangedFile]
    notes: list[str]
    dry_run: bool


class FileProblem(Struct, frozen=True):
    """A fault in a file, or a disagreement with the fact `id`. `line` is 0 if it is about no one line."""

    file: str
    line: int
    why: str
    id: str | None = None


class PublishCheck(Struct, frozen=True):
    """What `lore publish --check` found. `lines` counts the published lines. Without a store, nothing is `compared`."""

    ok: bool
    lines: int
    compared: bool
    problems: list[FileProblem]
