"""A model of the BERT family, run with NumPy from the weights that its publisher gives. It needs the extra `semantic`.

The names of the weights and the arithmetic are those of BertModel and XLMRobertaModel in the library transformers.
"""

import json
import math
import mmap
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from lore.llm import model_files

Floats = NDArray[np.float32]

# The values in config.json that this code is right for. None stands for a key that is absent.
_SUPPORTED = {
    "model_type": ("bert", "xlm-roberta"),
    "hidden_act": ("gelu", None),
    "position_embedding_type": ("absolute", None),
    "is_decoder": (False, None),
    "auto_map": (None,),  # it names code of the model's own
}
_NUMBER_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}  # NumPy has no bfloat16, so its bits are read
_MODEL_PREFIXES = ("bert.", "roberta.")  # that the weights' names have in a model with a head
# With these, tanh(a x + b x^3 + c x^5) is erf(x / sqrt 2), to within 0.0001. NumPy has no erf.
_ERF_FIT = (0.7975078843, 0.0370056460, -0.0003515168)
_ERF_FIT_RANGE = 8


class Bert:
    def __init__(self, folder: Path, threads: int) -> None:
        self._config = json.loads((folder / model_files.ARCHITECTURE).read_bytes())
        _require_supported(self._config)
        self._is_roberta = self._config["model_type"] != "bert"
        self._limit_threads = partial(ThreadpoolController().limit, limits=threads, user_api="blas")
        stored = _map_safetensors(folder / model_files.WEIGHTS)
        # Most of a multilingual model is this table, of which only the rows for a text's tokens are ever read.
        self._word_vectors = stored.pop("embeddings.word_embeddings.weight")
        self._weights = {name: _as_floats(numbers) for name, numbers in stored.items()}

    def token_states(self, ids: list[int], type_ids: list[int] | None = None, *, only_first: bool = False) -> Floats:
        """Return a vector for each token of a text. If only the first token's is wanted, less is computed."""
        states = self._embed(ids, type_ids)
        layers = self._config["num_hidden_layers"]
        with self._limit_threads():
            for number in range(layers):
                wanted = 1 if only_first and number == layers - 1 else len(states)
                states = self._layer(f"encoder.layer.{number}", states, wanted)
        return states

    def classify(self, ids: list[int], type_ids: list[int]) -> Floats:
        """Return the logits of a BertForSequenceClassification, such as a cross-encoder."""
        if "classifier.weight" not in self._weights:
            raise ValueError("it is no BERT model with a classifier.")
        first = self.token_states(ids, type_ids, only_first=True)
        logits: Floats = self._dense("classifier", np.tanh(self._dense("pooler.dense", first)))[0]
        return logits

    def _embed(self, ids: list[int], type_ids: list[int] | None) -> Floats:
        first_position = self._config["pad_token_id"] + 1 if self._is_roberta else 0
        states = _as_floats(self._word_vectors[ids])
        states += self._weights["embeddings.position_embeddings.weight"][first_position : first_position + len(ids)]
        states += self._weights["embeddings.token_type_embeddings.weight"][type_ids or 0]
        return self._normalize("embeddings.LayerNorm", states)

    def _layer(self, name: str, states: Floats, wanted: int) -> Floats:
        """Return the states of the first `wanted` tokens after one layer."""
        attended = self._dense(f"{name}.attention.output.dense", self._attend(f"{name}.attention.self", states, wanted))
        attended += states[:wanted]
        attended = self._normalize(f"{name}.attention.output.LayerNorm", attended)
        output = self._dense(f"{name}.output.dense", _gelu(self._dense(f"{name}.intermediate.dense", attended)))
        output += attended
        return self._normalize(f"{name}.output.LayerNorm", output)

    def _attend(self, name: str, states: Floats, wanted: int) -> Floats:
        def by_head(part: str, rows: Floats) -> Floats:
            projected = self._dense(f"{name}.{part}", rows)
            return projected.reshape(len(rows), self._config["num_attention_heads"], -1).transpose(1, 0, 2)

        queries = by_head("query", states[:wanted])
        queries /= math.sqrt(queries.shape[-1])
        # Keys are the rows here, since NumPy reduces faster over rows than along them.
        attention = by_head("key", states) @ queries.transpose(0, 2, 1)
        attention -= attention.max(axis=1, keepdims=True)
        np.exp(attention, out=attention)
        attention /= attention.sum(axis=1, keepdims=True)
        mixed: Floats = attention.transpose(0, 2, 1) @ by_head("value", states)
        return mixed.transpose(1, 0, 2).reshape(wanted, -1)

    def _dense(self, name: str, rows: Floats) -> Floats:
        result = rows @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _normalize(self, name: str, rows: Floats) -> Floats:
        """Apply layer normalization, in place."""
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.sqrt(np.square(rows).mean(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        rows *= self._weights[f"{name}.weight"]
        rows += self._weights[f"{name}.bias"]
        return rows


def _require_supported(config: dict[str, Any]) -> None:
    for key, supported in _SUPPORTED.items():
        if config.get(key) not in supported:
            raise ValueError(f"its {key} is {config.get(key)}, which lore cannot run from {model_files.WEIGHTS}.")


def _gelu(numbers: Floats) -> Floats:
    """Return x (1 + erf(x / sqrt 2)) / 2 for each number. The steps work in place, which halves the time."""
    linear, cubic, quintic = _ERF_FIT
    squares = np.square(numbers)
    np.minimum(squares, _ERF_FIT_RANGE**2, out=squares)
    result: Floats = squares * np.float32(quintic)
    result += cubic
    result *= squares
    result += linear
    result *= numbers
    np.tanh(result, out=result)
    result += 1
    result *= numbers
    result *= 0.5
    return result


def _map_safetensors(path: Path) -> dict[str, NDArray[Any]]:
    """Return the floating-point tensors of a safetensors file, without reading them into memory.

    The file has the length of its header in eight bytes, the header in JSON, and then the numbers.
    """
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data_start = 8 + int.from_bytes(content[:8], "little")
    data = memoryview(content)[data_start:]
    tensors = {}
    for name, tensor in json.loads(content[8:data_start]).items():
        if name != "__metadata__" and tensor["dtype"] in _NUMBER_TYPES:
            start, end = tensor["data_offsets"]
            numbers = np.frombuffer(data[start:end], _NUMBER_TYPES[tensor["dtype"]])
            tensors[_without_prefix(name)] = numbers.reshape(tensor["shape"])
    return tensors


def _without_prefix(name: str) -> str:
    return name.partition(".")[2] if name.startswith(_MODEL_PREFIXES) else name


def _as_floats(numbers: NDArray[Any]) -> Floats:
    if numbers.dtype == np.uint16:  # a bfloat16 is the upper half of a float32
        return (numbers.astype(np.uint32) << 16).view(np.float32)
    return np.require(numbers, np.float32, ["ALIGNED"])  # NumPy multiplies what is not aligned many times slower
