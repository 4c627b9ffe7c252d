"""The reranking model: which one the setting names, where it is, and downloading it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from lore.base import files
from lore.core.context import Context
from lore.errors import MissingExtra, ModelFailed
from lore.llm import model_files

_DEFAULT_REPOSITORY = "cross-encoder/ms-marco-MiniLM-L6-v2"
_EXTRA_PACKAGES = ("numpy", "threadpoolctl", "tokenizers", "huggingface_hub")
_DOWNLOAD_NOTE = "cache/rerank-model.json"  # the folder of the repository that was downloaded last


def require_extra() -> None:
    """Raise MissingExtra unless the packages of the extra `semantic` are installed."""
    model_files.require_packages(_EXTRA_PACKAGES, feature="Reranking", setting="rerank_model")


def huggingface_repository(setting: str) -> str:
    """Return the repository on Hugging Face that a value of rerank_model names, if it names one."""
    return model_files.repository_named(setting, default=_DEFAULT_REPOSITORY)


def download_if_missing(ctx: Context, on_download: Callable[[str], None] = lambda repository: None) -> None:
    """Download the model that is set, unless it is at hand. Once downloaded, it stays at that version."""
    repository = huggingface_repository(ctx.settings["rerank_model"])
    if not repository or _downloaded_folder(ctx, repository):
        return
    require_extra()
    on_download(repository)
    folder = model_files.download(repository, as_weights=True, setting="rerank_model")
    files.write_cache(ctx.root / _DOWNLOAD_NOTE, {repository: str(folder)})


def score(ctx: Context, query: str, passages: Sequence[str]) -> list[float]:
    """Return for each passage the logarithm of the odds that it answers the query. Nothing is downloaded."""
    require_extra()
    folder = _folder(ctx)
    try:
        from lore.llm import cross_encoder
    except ImportError as error:
        hint = "Install lore's `semantic` extra again."
        raise MissingExtra(f"A package for reranking does not load: {error}.", hint=hint) from None
    return cross_encoder.load_cached(folder, model_files.change_stamp(folder)).score(query, passages)


def _folder(ctx: Context) -> Path:
    source = ctx.settings["rerank_model"]
    repository = huggingface_repository(source)
    if repository:
        downloaded = _downloaded_folder(ctx, repository)
        if not downloaded:
            raise ModelFailed(f"{repository} is not downloaded yet.", hint="`lore index` does that now.")
        return downloaded
    folder = Path(ctx.settings.expand_home(source))
    if not model_files.has_weights(folder):
        hint = f"Set rerank_model to a folder that has {model_files.TOKENIZER} and {model_files.WEIGHTS}."
        raise ModelFailed(f"{folder} holds no model that lore can run.", hint=hint)
    return folder


def _downloaded_folder(ctx: Context, repository: str) -> Path | None:
    note = files.read_cache(ctx.root / _DOWNLOAD_NOTE)
    if not isinstance(note, dict) or repository not in note:
        return None
    folder = Path(str(note[repository]))
    return folder if model_files.has_weights(folder) else None
