"""A sentence encoder's ONNX graph, run by ONNX Runtime. It needs the extra `semantic`."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


class OnnxGraph:
    def __init__(self, path: Path, threads: int) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # it would write to stderr
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def run(self, rows: list[list[int]]) -> list[Any]:
        """Return for each row of token ids a vector for each token, or one for them all if the graph pools them."""
        ids, mask = np.zeros((2, len(rows), max(map(len, rows))), np.int64)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            mask[index, : len(row)] = 1
        available = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {node.name: available[node.name] for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        wanted = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        (states,) = self._session.run([wanted], inputs)
        if states.ndim != 3:
            return list(states)
        return [tokens[: len(row)] for tokens, row in zip(states, rows, strict=True)]
