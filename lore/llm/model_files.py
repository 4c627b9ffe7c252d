"""The files of a local model, and fetching them from Hugging Face."""

import importlib.util
import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lore.base.secrets.scrub import scrub
from lore.base.text import one_line
from lore.errors import InvalidValue, MissingExtra, ModelFailed

TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
ARCHITECTURE = "config.json"
POOLING = "1_Pooling/config.json"
LIMITS = "sentence_bert_config.json"
PROMPTS = "config_sentence_transformers.json"
REQUIREMENTS_HINT = (
    f"Set embedding_model to a sentence encoder that has {TOKENIZER}, and model.onnx or onnx/model.onnx. "
    f"A BERT or XLM-RoBERTa model can have {ARCHITECTURE} and {WEIGHTS} instead."
)
_MODULES = "modules.json"
_MODELS = ("onnx/model.onnx", "model.onnx", WEIGHTS)  # the first that is there is run
_SMALL_FILES = (TOKENIZER, POOLING, LIMITS, PROMPTS)
_BESIDE_WEIGHTS = (ARCHITECTURE, _MODULES)
# The ways of pooling, in the order in which they are joined, each with the switch that older models have for it.
_POOLING_SWITCHES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


class Pooling(NamedTuple):
    """How the vectors of a text's tokens become one."""

    modes: tuple[str, ...]
    includes_prompt: bool
    identity_suffix: str  # for the model's identity; empty for the mean, and for `cls` by its switch


def require_packages(packages: Iterable[str], *, feature: str, setting: str) -> None:
    """Raise MissingExtra unless these packages of the extra `semantic` are installed."""
    for name in packages:
        if not importlib.util.find_spec(name):
            hint = f"Add the `semantic` extra, as `./task install --semantic` does, or unset {setting}."
            raise MissingExtra(f"{feature} needs the package {name}.", hint=hint)


def repository_named(setting: str, *, default: str) -> str:
    """Return the repository on Hugging Face that a model's setting names, or nothing. `local` names the default."""
    if setting == "local":
        return default
    if setting.startswith("hf:"):
        return setting.removeprefix("hf:")
    return ""


def read_pooling(folder: Path) -> Pooling:
    """Read the pooling as sentence-transformers does: `pooling_mode`, else the older switches, else the mean."""
    path = folder / POOLING
    try:
        config = json.loads(path.read_bytes()) if path.exists() else {}
        switched_on = [mode for mode, switch in _POOLING_SWITCHES.items() if config.get(switch)]
        named = config.get("pooling_mode") or switched_on or "mean"
        modes = (named,) if isinstance(named, str) else tuple(named)
        unknown = [mode for mode in modes if mode not in _POOLING_SWITCHES]
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ModelFailed(f"{path} cannot be read: {one_line(str(error), 200)}", hint=REQUIREMENTS_HINT) from None
    if unknown:
        message = f"{path} has a pooling_mode that lore does not know: {one_line(str(unknown[0]), 60)}."
        raise ModelFailed(message, hint=f"Choose a model that pools by one of {', '.join(_POOLING_SWITCHES)}.")
    includes_prompt = bool(config.get("include_prompt", True))
    # Vectors that were stored with no suffix were pooled in this way, and are made again if the model's is another.
    default_modes = ("cls",) if "cls" in switched_on else ("mean",)
    if modes == default_modes and includes_prompt:
        return Pooling(modes, includes_prompt, "")
    return Pooling(modes, includes_prompt, " " + "+".join(modes))


def require_only_pooling(folder: Path) -> None:
    """Raise ValueError if a sentence encoder has a step beyond its weights, pooling and scaling to unit length."""
    path = folder / _MODULES
    modules = json.loads(path.read_bytes()) if path.exists() else []
    for module in modules:
        step = module["type"].rpartition(".")[2]
        if step not in ("Transformer", "Pooling", "Normalize"):
            raise ValueError(f"it has the step {step}, which lore cannot run from {WEIGHTS}.")


def is_complete(folder: Path) -> bool:
    return (folder / TOKENIZER).is_file() and any((folder / name).is_file() for name in _MODELS)


def has_weights(folder: Path) -> bool:
    return (folder / TOKENIZER).is_file() and (folder / WEIGHTS).is_file()


def model_path(folder: Path) -> Path:
    """Return the file that is run: the ONNX graph, or else the weights."""
    if not is_complete(folder):
        raise ModelFailed(f"{folder} holds no model that lore can run.", hint=REQUIREMENTS_HINT)
    return next(folder / name for name in _MODELS if (folder / name).is_file())


def _files_of(model: str) -> tuple[str, ...]:
    """Return the files that go with a graph or with the weights, apart from any data of the graph's."""
    return (*_SMALL_FILES, *_BESIDE_WEIGHTS) if model == WEIGHTS else _SMALL_FILES


def change_stamp(folder: Path) -> str:
    """Return a text that changes when the model does."""
    model = model_path(folder)
    paths = [model, *(folder / name for name in _files_of(model.name))]
    statuses = [path.stat() for path in paths if path.exists()]
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in statuses)


def download(repository: str, *, as_weights: bool = False, setting: str = "embedding_model") -> Path:
    """Download a model into Hugging Face's own cache, and return its folder. Only data is fetched, and no code.

    With `as_weights`, its weights are taken even if it has an ONNX graph. Errors name the `setting`.
    """
    import httpx2
    import huggingface_hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from lore.base.proxies import DownloadTransport

    # The library's own client, which is replaced here, is what heeds this.
    if huggingface_hub.is_offline_mode():
        raise ModelFailed(f"Cannot download {repository} in offline mode.", hint="Unset HF_HUB_OFFLINE.")
    huggingface_hub.set_client_factory(
        lambda: httpx2.Client(transport=DownloadTransport(), follow_redirects=True, timeout=None)
    )
    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        info = huggingface_hub.model_info(repository, timeout=30)
        names = {file.rfilename for file in info.siblings or ()}
        wanted = [WEIGHTS] if as_weights else _MODELS
        models = [name for name in wanted if name in names]
        if TOKENIZER not in names or not models:
            hint = f"Set {setting} to a model that has {TOKENIZER}, and {' or '.join(wanted)}."
            raise ModelFailed(f"{repository} has no model that lore can run.", hint=hint)
        chosen = models[0]
        # The model comes last, so that a folder that has it is whole.
        for name in (*_files_of(chosen), f"{chosen}_data", chosen):
            if name in names:
                path = Path(huggingface_hub.hf_hub_download(repository, name, revision=info.sha))
    except InvalidValue as error:
        raise ModelFailed(f"Cannot download {repository}: {error.message}", hint=error.hint) from None
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        raise ModelFailed(
            f"Cannot download {repository}: {one_line(scrub(str(error)), 200)}",
            hint=f"Check its name and the network, then run `lore index`. Or set {setting} to a folder.",
        ) from None
    return path.parents[chosen.count("/")]
