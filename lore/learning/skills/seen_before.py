"""Tells whether a recipe was worked out in another conversation too. It looks in the index, so nothing is kept."""

from collections import Counter

from lore.core.context import Context
from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.db import entries, postings
from lore.history.fixes.same_command import acting_programs
from lore.history.search import query_terms, search_index
from lore.history.search.search_index import SearchFilters, SearchView
from lore.learning.conversation_part import ConversationPart
from lore.learning.skills import find_recipes
from lore.learning.skills.find_recipes import Recipe

_MAX_THREADS = 20  # that are read, of those that ran such commands
_MAX_WORDS = 8  # of a command


def recurs(ctx: Context, thread: Thread, recipe: Recipe) -> bool:
    """Return whether the rules find a recipe with most of these commands in another conversation of the project."""
    filters = SearchFilters(everywhere=True, roles=("command",))
    with search_index.open_view(ctx, filters, refresh=False) as view:
        others = [other for other in _running_its_commands(view, recipe) if _is_independent(other, thread)]
        for other in sorted(others, key=lambda other: other.last_at)[-_MAX_THREADS:]:
            thread_entries = list(entries.of_thread(view.db, other.id, since=view.posting_filter.since))
            recipes = find_recipes.recipes_in(ConversationPart(other, thread_entries, [], headless=False))
            if any(find_recipes.shares_commands(earlier.value, recipe.value) for earlier in recipes):
                return True
    return False


def _is_independent(other: Thread, thread: Thread) -> bool:
    """Return whether a thread is of the same project, and neither of the same conversation nor of a fork of it."""
    is_same_checkout = bool(thread.folder) and other.folder == thread.folder and not other.machine
    family = {thread.session, thread.continues} - {""}
    is_same_project = other.project == thread.project or is_same_checkout
    return is_same_project and family.isdisjoint([other.session, other.continues])


def _running_its_commands(view: SearchView, recipe: Recipe) -> list[Thread]:
    """Return the threads whose commands have the words of at least two of the recipe's steps."""
    steps_by_thread: Counter[int] = Counter()
    for step in recipe.steps:
        words = []
        for program in acting_programs(step.run.text):
            words += [word for word in program.words if not word.startswith("/")]
        terms = query_terms.parse(" ".join(words[:_MAX_WORDS]), phrases=False, pairs=False)
        if terms:
            all_terms = " AND ".join(f"({term.match})" for term in terms)
            matches = postings.find(view.db, all_terms, view.posting_filter)
            steps_by_thread.update({posting >> (postings.TAG_BITS + POSITION_BITS) for posting in matches})
    return [view.threads[thread] for thread, count in steps_by_thread.items() if count > 1]
