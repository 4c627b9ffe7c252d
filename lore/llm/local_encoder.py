"""A sentence encoder, run in this process. It needs the extra `semantic`, and uses no network."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lore.llm import local_models, model_files

_BATCH_SIZE = 8  # texts. Memory grows with it, and speed hardly does.


class LocalEncoder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with local_models.as_model_failed(folder, model_files.REQUIREMENTS_HINT):
            max_tokens = self._config(model_files.LIMITS).get("max_seq_length") or local_models.MAX_TOKENS
            self._tokenizer = local_models.load_tokenizer(folder, max_tokens)
            self._pooling = model_files.read_pooling(folder)
            self._prompts = self._config(model_files.PROMPTS).get("prompts") or {}
            self._run = self._load(model_files.model_path(folder))

    def _load(self, path: Path) -> Callable[[list[list[int]]], list[Any]]:
        """Return the function that runs the model on rows of token ids."""
        if path.name != model_files.WEIGHTS:
            from lore.llm.onnx_graph import OnnxGraph

            return OnnxGraph(path, local_models.thread_count()).run
        from lore.llm.bert import Bert

        model_files.require_only_pooling(self._folder)
        model = Bert(self._folder, local_models.thread_count())
        only_first = self._pooling.modes == ("cls",) and self._pooling.includes_prompt
        return lambda rows: [model.token_states(row, only_first=only_first) for row in rows]

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> list[list[float]]:
        """Return a vector for each text."""
        vectors: dict[int, list[float]] = {}
        with local_models.as_model_failed(self._folder, model_files.REQUIREMENTS_HINT):
            prompt = self._prompt(as_query=as_query)
            tokens = [self._tokenizer.encode(prompt + text).ids for text in texts]
            skipped = 0 if self._pooling.includes_prompt else self._prompt_tokens(prompt)
            order = sorted(range(len(texts)), key=lambda index: len(tokens[index]))  # so that little is padding
            for start in range(0, len(order), _BATCH_SIZE):
                indexes = order[start : start + _BATCH_SIZE]
                batch = self._run([tokens[index] for index in indexes])
                for index, states in zip(indexes, batch, strict=True):
                    is_pooled = states.ndim == 1
                    vectors[index] = states.tolist() if is_pooled else pool(states, self._pooling.modes, skipped)
        return [vectors[index] for index in range(len(texts))]

    def _prompt(self, *, as_query: bool) -> str:
        """Return what the model expects before a query, or before any other text."""
        if as_query:
            return self._prompts.get("query") or ""
        return self._prompts.get("document") or self._prompts.get("passage") or ""

    def _prompt_tokens(self, prompt: str) -> int:
        """Return how many tokens a prompt takes at the start of a text."""
        if not prompt:
            return 0
        is_special = self._tokenizer.encode(prompt).special_tokens_mask
        return len(is_special) - int(is_special[-1])

    def _config(self, name: str) -> Any:
        path = self._folder / name
        return json.loads(path.read_bytes()) if path.exists() else {}


def pool(tokens: Any, modes: Sequence[str], skipped: int = 0) -> list[float]:
    """Return one vector for those of a text's tokens, of which the first `skipped` do not count."""
    skipped = min(skipped, len(tokens) - 1)
    counted = tokens[skipped:].astype(np.float32)
    positions = np.arange(skipped, len(tokens)) + 1
    by_mode = {
        "cls": counted[0],
        "max": counted.max(axis=0),
        "mean": counted.mean(axis=0),
        "mean_sqrt_len_tokens": counted.sum(axis=0) / np.sqrt(len(counted)),
        "weightedmean": positions @ counted / positions.sum(),
        "lasttoken": counted[-1],
    }
    vector: list[float] = np.concatenate([by_mode[mode] for mode in modes]).tolist()
    return vector


@lru_cache(1)
def load_cached(folder: Path, stamp: str) -> LocalEncoder:
    """Return the encoder in a folder. A server or the worker keeps it, for as long as its files have this stamp."""
    return LocalEncoder(folder)
