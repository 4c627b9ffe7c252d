"""A sentence encoder in ONNX form, run in this process. It needs the extra `semantic`, and uses no network."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from lore.base.text import one_line
from lore.errors import ModelFailed
from lore.llm import model_files

_MAX_TOKENS = 256
_BATCH_SIZE = 8  # texts. Memory grows with it, and speed hardly does.


class LocalEncoder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with self._as_model_failed():
            self._tokenizer = Tokenizer.from_file(str(folder / model_files.TOKENIZER))
            model_limit = self._config(model_files.LIMITS).get("max_seq_length") or _MAX_TOKENS
            self._tokenizer.enable_truncation(min(model_limit, _MAX_TOKENS))
            self._tokenizer.no_padding()
            self._pooling = model_files.read_pooling(folder)
            self._prompts = self._config(model_files.PROMPTS).get("prompts") or {}
            self._session = _session(model_files.graph_path(folder))

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> list[list[float]]:
        """Return a vector for each text."""
        vectors: dict[int, list[float]] = {}
        with self._as_model_failed():
            prompt = self._prompt(as_query=as_query)
            tokens = [self._tokenizer.encode(prompt + text).ids for text in texts]
            skipped = 0 if self._pooling.includes_prompt else self._prompt_tokens(prompt)
            order = sorted(range(len(texts)), key=lambda index: len(tokens[index]))  # so that little is padding
            for start in range(0, len(order), _BATCH_SIZE):
                indexes = order[start : start + _BATCH_SIZE]
                batch = self._run([tokens[index] for index in indexes], skipped)
                vectors.update(zip(indexes, batch, strict=True))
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

    def _run(self, rows: list[list[int]], skipped: int) -> list[list[float]]:
        ids, mask = np.zeros((2, len(rows), max(map(len, rows))), np.int64)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            mask[index, : len(row)] = 1
        available = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {node.name: available[node.name] for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        wanted = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        (states,) = self._session.run([wanted], inputs)
        if states.ndim != 3:  # the graph has pooled them
            return [vector.tolist() for vector in states]
        return [
            pool(tokens[: len(row)], self._pooling.modes, skipped) for tokens, row in zip(states, rows, strict=True)
        ]

    def _config(self, name: str) -> Any:
        path = self._folder / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    @contextmanager
    def _as_model_failed(self) -> Iterator[None]:
        try:
            yield
        except ModelFailed:
            raise
        except Exception as error:  # both libraries raise classes that have no other base
            message = f"Cannot run the model in {self._folder}: {one_line(str(error), 300)}"
            raise ModelFailed(message, hint=model_files.REQUIREMENTS_HINT) from None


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


def _session(graph: Path) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # it would write to stderr
    # The person is working on this machine meanwhile.
    half_the_cores = (os.cpu_count() or 1) // 2
    options.intra_op_num_threads = min(max(half_the_cores, 1), 4)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])


@lru_cache(1)
def load_cached(folder: Path, stamp: str) -> LocalEncoder:
    """Return the encoder in a folder. A server or the worker keeps it, for as long as its files have this stamp."""
    return LocalEncoder(folder)
