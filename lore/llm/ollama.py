"""Noticing that Ollama has cut a prompt. It drops the start, where the instructions are, and answers as usual."""

import re
import string
from typing import Any

from lore.llm.questions import ProviderFailure

# Words, numbers and runs of signs: each takes a token or more. One sign may share the token of the word after it. All
# that is not ASCII counts as letters, so that marks do not split a word of Hindi or Thai.
_SIGN = f"[{re.escape(string.punctuation)}]"
_PIECE = re.compile(rf"{_SIGN}?[A-Za-z\x80-\U0010ffff]+|[0-9]+|{_SIGN}+")
# A cut leaves more of any usable context. Some releases count only what was not cached, which may be next to nothing.
_FEWEST_LEFT = 500
# Most releases cut a prompt to just fill the context, and these are the usual sizes of that.
_CONTEXT_SIZES = [2**power for power in range(11, 19)]


def check_whole_prompt_was_read(prompt: str, answer: Any) -> None:
    """Raise ProviderFailure if the answer is Ollama's, and its token count shows that the prompt was cut.

    Other servers refuse a prompt that is too long, and differ in what they count.
    """
    match answer:
        case {"system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": int(tokens)}}:
            if _was_cut(prompt, tokens):
                message = f"Ollama cut the prompt to {tokens:,} tokens."
                hint = "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 16384."
                raise ProviderFailure("too_long", message, hint=hint)


def _was_cut(prompt: str, tokens_read: int) -> bool:
    fewest_tokens = len(_PIECE.findall(prompt))
    return _FEWEST_LEFT <= tokens_read < fewest_tokens or tokens_read in _CONTEXT_SIZES
