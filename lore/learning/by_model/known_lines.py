"""The lines of the instruction files that a model is told of with a page: the few that its prompts may repeat."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from lore.base.language import compare_statements, english
from lore.base.text import comparison_key
from lore.core.model.conversations import Thread
from lore.core.scope import Scope
from lore.core.store.erased_and_forgotten import ErasedAndForgotten
from lore.learning.by_model import cards_prompt, known_facts
from lore.learning.by_model.known_facts import KnownItem
from lore.learning.by_rules.stated_rules import gives_orders
from lore.learning.review_context import ReviewContext
from lore.learning.user_prompt import UserPrompt
from lore.review import compare_with_lines
from lore.review.file_lines import FileLine

_SHARE_OF_A_PAGE = 12  # they take at most one part in so many
_JSON_OVERHEAD = 10  # characters around each
_WEIGHT_OF_AN_ORDER = 2  # a person repeats orders, and seldom a description


def for_page(
    context: ReviewContext, thread: Thread, prompts: Sequence[UserPrompt], known: dict[str, KnownItem], chars: int
) -> dict[str, KnownItem]:
    """Return those that go with a page of that size, under their ids. None is sent that a `known` fact has."""
    scope = Scope.of_project(context.project_of(thread))
    lines = _lines_for_a_model(context, scope, thread)
    if not lines:
        return {}
    erased = ErasedAndForgotten(context.ctx.root).secrets
    told = " ".join(comparison_key(known_facts.shown_text(item)) for item in known.values() if item.kind == "fact")
    room = chars // _SHARE_OF_A_PAGE
    chosen: dict[str, KnownItem] = {}
    for line in _likeliest_first(lines, list(map(cards_prompt.shown_text, prompts))):
        if comparison_key(line.text) in told:
            continue
        text = erased.blank(compare_with_lines.shown_text(line), any_case=True)
        item = KnownItem("line", scope, text, line.key, paths=line.paths, place=line.place)
        room -= len(known_facts.shown_text(item)) + _JSON_OVERHEAD
        if room < 0:
            break
        chosen[f"i{len(chosen) + 1}"] = item
        told += f" {comparison_key(line.text)}"
    return chosen


def _lines_for_a_model(context: ReviewContext, scope: str, thread: Thread) -> list[FileLine]:
    """Return a project's prose, but for one person's own files and those in an excluded folder."""
    top = context.project_lines.top_of(scope, thread.cwd)
    if not top:
        return []
    lines = [line for line in context.project_lines.of_scope(scope).lines if not line.is_command]
    names = {line.file for line in lines if not line.is_private}
    allowed = {name for name in names if not context.role.is_excluded_file(str(top / name))}
    return [line for line in lines if line.file in allowed]


def _likeliest_first(lines: list[FileLine], prompts: Sequence[str]) -> list[FileLine]:
    """Order lines by how close each comes to any one sentence of the prompts. Rare words count the most."""
    sentences = [sentence for prompt in prompts for sentence in re.split(r"(?<=[.;!?]) ", prompt)]
    sentence_words = [_words(sentence) for sentence in sentences]
    line_words = [_words(compare_with_lines.shown_text(line)) for line in lines]
    counts = Counter(word for words in [*sentence_words, *line_words] for word in words)
    weights = {word: math.log(1 + (len(sentences) + len(lines)) / count) for word, count in counts.items()}
    sentence_sizes = [sum(weights[word] for word in words) for words in sentence_words]
    positions_by_word = defaultdict(list)
    for position, words in enumerate(sentence_words):
        for word in words:
            positions_by_word[word].append(position)

    scores = {}
    for line, words in zip(lines, line_words, strict=True):
        shared: defaultdict[int, float] = defaultdict(float)
        for word in sorted(words):
            for position in positions_by_word.get(word, ()):
                shared[position] += weights[word]
        size = sum(weights[word] for word in sorted(words))
        # The square, so that one word in common with a very short line does not come first.
        score = max((weight**2 / (size + sentence_sizes[position]) for position, weight in shared.items()), default=0)
        is_order = gives_orders(line.text)
        if is_order:
            score *= _WEIGHT_OF_AN_ORDER
        if score or is_order:
            scores[line] = score
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _words(text: str) -> frozenset[str]:
    return compare_statements.parse(re.sub(r"[-_/]", " ", text)).words - english.GENERIC_STEMS
