"""What the models that run in this process share: their tokenizer, their threads and their errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokenizers import Tokenizer

from lore.base.text import one_line
from lore.errors import ModelFailed
from lore.llm import model_files

MAX_TOKENS = 256


def load_tokenizer(folder: Path, max_tokens: int = MAX_TOKENS) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / model_files.TOKENIZER))
    tokenizer.enable_truncation(min(max_tokens, MAX_TOKENS))
    tokenizer.no_padding()
    return tokenizer


def thread_count() -> int:
    """Return how many threads a model may use. The person is working on this machine meanwhile."""
    half_the_cores = (os.cpu_count() or 1) // 2
    return min(max(half_the_cores, 1), 4)


@contextmanager
def as_model_failed(folder: Path, hint: str) -> Iterator[None]:
    """Turn whatever goes wrong with the model in a folder into ModelFailed."""
    try:
        yield
    except (ModelFailed, ImportError):
        raise
    except Exception as error:  # the libraries raise classes that have no other base
        raise ModelFailed(f"Cannot run the model in {folder}: {one_line(str(error), 300)}", hint=hint) from None
