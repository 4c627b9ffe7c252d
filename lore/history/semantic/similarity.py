"""How close texts are in meaning, by their vectors. It needs the extra `semantic`.

Models differ in the cosine that they give unrelated texts, from about 0 to 0.8. So closeness is 0 at a text's mean
cosine with some sentences about nothing in particular, and 1 at the text itself.
"""

import heapq
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lore.errors import ModelFailed

K = TypeVar("K", int, str)
_MAX_DIMENSIONS = 8192
BASELINE_SENTENCES = (
    "The function returns a list of strings.",
    "Please update the documentation for this option.",
    "I renamed the variable and ran the linter.",
    "Can you explain what this file does?",
    "We had soup for lunch and then walked to the station.",
    "The river is wider in spring than in autumn.",
    "Die Sitzung wurde auf nächste Woche verschoben.",
    "Thanks, that looks good to me.",
)


def pack(vectors: Sequence[Sequence[float]], baseline: bytes = b"") -> list[bytes]:
    """Return each vector with one byte for each number.

    `baseline` is the model's earlier answer for the baseline sentences, whose length the vectors have to fit.
    """
    try:
        numbers = np.array(vectors, np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.zeros(0)
    has_right_shape = numbers.ndim == 2 and 0 < numbers.shape[1] <= _MAX_DIMENSIONS
    if not has_right_shape or not np.isfinite(numbers).all():
        raise ModelFailed("What the model gave is not a vector for each text.", hint="Check embedding_model.")
    if baseline and numbers.shape[1] * len(BASELINE_SENTENCES) != len(baseline):
        raise ModelFailed("The model's vectors have changed in length.", hint="Run `lore index --rebuild`.")
    largest = np.maximum(np.abs(numbers).max(axis=1, keepdims=True), 1e-30)
    return [row.tobytes() for row in np.rint(numbers / largest * 127).astype(np.int8)]


def _unit_vectors(packed: bytes, count: int) -> NDArray[np.float32]:
    rows = np.frombuffer(packed, np.int8).reshape(count, -1).astype(np.float32)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return rows


class QueryVectors:
    """Some vectors, to be compared with many."""

    def __init__(self, vectors: Sequence[bytes], baseline: bytes) -> None:
        self._vectors = _unit_vectors(b"".join(vectors), len(vectors))
        unrelated = _unit_vectors(baseline, len(BASELINE_SENTENCES))
        self._unrelated_cosine = (self._vectors @ unrelated.T).mean(axis=1, keepdims=True)

    def nearest(self, blocks: Iterable[Sequence[tuple[K, bytes]]], count: int) -> list[list[tuple[float, K]]]:
        """Return for each of these vectors the `count` closest in the blocks, as closeness and key, the closest first.

        Only one block is held at a time.
        """
        best: list[list[tuple[float, K]]] = [[] for _ in self._vectors]
        for block in blocks:
            packed = b"".join(vector for _, vector in block)
            cosines = self._vectors @ _unit_vectors(packed, len(block)).T
            closeness = (cosines - self._unrelated_cosine) / np.maximum(1 - self._unrelated_cosine, 0.01)
            for kept, row in zip(best, closeness, strict=True):
                best_places = np.argsort(row)[-count:]
                best_of_block = [(float(row[place]), block[place][0]) for place in best_places]
                kept[:] = heapq.nlargest(count, kept + best_of_block)
        return best
