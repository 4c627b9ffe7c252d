"""The files of a local embedding model, and fetching them from Hugging Face."""

import logging
from pathlib import Path

from lore.errors import InvalidValue, ModelFailed
from lore.model.text import one_line
from lore.scrub import scrub

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
LIMITS = "sentence_bert_config.json"
PROMPTS = "config_sentence_transformers.json"
NEEDS = f"Set embedding_model to a sentence encoder that has {TOKENIZER}, and model.onnx or onnx/model.onnx."
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_SMALL = (TOKENIZER, POOLING, LIMITS, PROMPTS)


def is_complete(folder: Path) -> bool:
    return (folder / TOKENIZER).is_file() and any((folder / name).is_file() for name in _GRAPHS)


def graph(folder: Path) -> Path:
    if not is_complete(folder):
        raise ModelFailed(f"{folder} holds no model that lore can run.", hint=NEEDS)
    return next(folder / name for name in _GRAPHS if (folder / name).is_file())


def stamp(folder: Path) -> str:
    """It changes when the model does."""
    found = [path.stat() for path in (graph(folder), *(folder / name for name in _SMALL)) if path.exists()]
    return " ".join(f"{each.st_size}:{each.st_mtime_ns}" for each in found)


def fetch(repository: str) -> Path:
    """Into Hugging Face's own cache. Only data is fetched, and no code."""
    import httpx2
    import huggingface_hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from lore.wire.proxies import DownloadTransport

    # The library's own client, which is replaced here, is what heeds this.
    if huggingface_hub.is_offline_mode():
        raise ModelFailed(f"Cannot download {repository} in offline mode.", hint="Unset HF_HUB_OFFLINE.")
    huggingface_hub.set_client_factory(
        lambda: httpx2.Client(transport=DownloadTransport(), follow_redirects=True, timeout=None)
    )
    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        listed = huggingface_hub.model_info(repository, timeout=30)
        names = {each.rfilename for each in listed.siblings or ()}
        if TOKENIZER not in names or not (chosen := next((name for name in _GRAPHS if name in names), "")):
            raise ModelFailed(f"{repository} has no model that lore can run.", hint=NEEDS)
        # The graph comes last, so that a folder that has it is whole.
        for name in (name for name in (*_SMALL, f"{chosen}_data", chosen) if name in names):
            path = Path(huggingface_hub.hf_hub_download(repository, name, revision=listed.sha))
    except InvalidValue as error:
        raise ModelFailed(f"Cannot download {repository}: {error.message}", hint=error.hint) from None
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        raise ModelFailed(
            f"Cannot download {repository}: {one_line(scrub(str(error)), 200)}",
            hint="Check its name and the network, then run `lore index`. Or set embedding_model to a folder.",
        ) from None
    return path.parents[chosen.count("/")]
