"""A cross-encoder, which reads a query and a passage together. It runs in this process, and uses no network."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from lore.llm import local_models, model_files
from lore.llm.bert import Bert

_HINT = (
    f"Set rerank_model to a BERT cross-encoder that has {model_files.TOKENIZER}, {model_files.ARCHITECTURE} "
    f"and {model_files.WEIGHTS}."
)


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with local_models.as_model_failed(folder, _HINT):
            self._tokenizer = local_models.load_tokenizer(folder)
            self._model = Bert(folder, local_models.thread_count())

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        """Return for each passage the logarithm of the odds that it answers the query."""
        with local_models.as_model_failed(self._folder, _HINT):
            return [self._score_pair(query, passage) for passage in passages]

    def _score_pair(self, query: str, passage: str) -> float:
        pair = self._tokenizer.encode(query, passage)
        logits: list[float] = self._model.classify(pair.ids, pair.type_ids).tolist()
        if len(logits) != 1 or not math.isfinite(logits[0]):
            raise ValueError("it does not give one score for a query and a passage.")
        return logits[0]


@lru_cache(1)
def load_cached(folder: Path, stamp: str) -> CrossEncoder:
    """Return the cross-encoder in a folder. A server keeps it, for as long as its files have this stamp."""
    return CrossEncoder(folder)
