"""The lines of the project's instruction files that a proposal repeats or contradicts."""

from lore.base.text import comparison_key
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.queue_entry import QueueEntry
from lore.core.scope import USER, Scope
from lore.core.store import belief_quotes
from lore.review.compare_with_lines import LineMatch
from lore.review.project_lines import ProjectLines

_FROM_THE_FILES = ("import", "repository")  # as a proposal's origin has them


class RelatedLineFinder:
    """A finder of the related lines of any number of proposals."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._project_lines = ProjectLines(ctx)

    def related_to(self, entry: QueueEntry) -> list[LineMatch]:
        """Return the lines that the entry's text comes near, contradictions first."""
        is_open = entry.source in ("proposal", "unverified") and entry.reason != "stale"
        if not is_open or not entry.value or entry.item.cls not in op_classes.MEMORY_CLASSES:
            return []
        scope = entry.item.scope
        if scope == USER:  # an agent gets it together with the files of whatever project it is in
            scope = Scope.of_project(self._ctx.scopes.location.project)
        index = self._project_lines.of_scope(scope)
        matches = index.related_to(entry.value.text, entry.value.paths)
        linked_keys = belief_quotes.contradicting_keys(self._ctx.store.db(), entry.belief)
        if linked_keys:
            linked = [line for line in index.lines if line.key in linked_keys]
            others = [match for match in matches if match.line not in linked]
            matches = [LineMatch(line, "contradicts") for line in linked] + others
        matches = _without_copies(matches)
        keeps_its_text = entry.was is not None and entry.was.text == entry.value.text
        if entry.origin.via in _FROM_THE_FILES or keeps_its_text:
            return _contradictions_from_elsewhere(matches, entry.value.text)
        return matches


def _without_copies(matches: list[LineMatch]) -> list[LineMatch]:
    """Keep the first of equal lines. Many projects give each agent a copy of the same rules."""
    by_key: dict[str, LineMatch] = {}
    for match in matches:
        by_key.setdefault(match.line.key, match)
    return list(by_key.values())


def _contradictions_from_elsewhere(matches: list[LineMatch], text: str) -> list[LineMatch]:
    """Return what is news about a text that came from these files, or may have gone there."""
    own_text = comparison_key(text)
    contradictions = [match for match in matches if match.relation == "contradicts"]
    return [match for match in contradictions if comparison_key(match.line.text) not in own_text]
