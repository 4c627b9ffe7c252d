"""What publishing did and what its check found, as text."""

from collections.abc import Sequence

from lore.base.text import excerpt, pluralize, short_id
from lore.core.write.changes import WriteResult
from lore.errors import LoreError
from lore.publishing.marked_block import Problem
from lore.publishing.publish_shapes import Publication, PublishCheck, PublishedFact


def publication_lines(publication: Publication) -> list[str]:
    lines = []
    for file in publication.files:
        lines.append(file.path)
        lines += [f"  - {line}" for line in file.removed if line.strip("# ")]
        lines += [f"  + {line}" for line in file.added if line.strip("# ")]
    for fact in publication.facts:
        if fact.status == "skipped":
            lines.append(f"Left out {fact.id}, {excerpt(fact.text)}  {fact.why}")
    return [*lines, *publication.notes, summary(publication)]


def summary(publication: Publication) -> str:
    """Say in a sentence or two what was done, and what is left to do."""
    names = ", ".join(file.path for file in publication.files)
    if not names:
        return _why_nothing_changed(publication.facts)
    removed = sum(fact.status == "removed" for fact in publication.facts)
    published = sum(fact.status == "published" for fact in publication.facts)
    if publication.dry_run:
        return f"That would change {names}. Nothing was written."
    if removed and not published:
        return f"Took {pluralize(removed, 'fact')} out of {names}. Commit that to share it."
    return f"Published {pluralize(published, 'fact')} in {names}. Commit that to share it."


def _why_nothing_changed(facts: list[PublishedFact]) -> str:
    names = sorted({name for fact in facts for name in fact.files})
    if names:
        return f"Nothing to change: that is in {', '.join(names)} already."
    return "Nothing to change."


def not_published_line(error: LoreError, approved: Sequence[WriteResult]) -> str:
    ids = " ".join(short_id(result.id) for result in approved)
    return f"It is approved, but not published. {error} Then run `lore publish {ids}`."


def check_lines(check: PublishCheck) -> list[str]:
    lines = [str(Problem(problem.file, problem.line, problem.why)) for problem in check.problems]
    counted = pluralize(check.lines, "published line")
    if check.problems:
        return [*lines, f"{pluralize(len(lines), 'problem')}, among {counted}."]
    if check.compared:
        return [f"The files are sound, and agree with your facts: {counted}."]
    return [f"The files are sound: {counted}. There is no store here to compare them with."]
