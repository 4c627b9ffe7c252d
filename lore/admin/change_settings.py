"""Reading and changing settings."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lore.admin import manage_projects
from lore.base import model_names, settings
from lore.base.text import pluralize
from lore.core import gate, what_syncs
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.scope import Scope
from lore.core.store import checkouts, facts_query
from lore.core.wake_after_write import sync_soon
from lore.errors import LoreError
from lore.history import excluded_projects, what_models_may_see
from lore.history.indexing import what_is_indexed
from lore.history.semantic import embedding_model, prune_vectors, rerank_model
from lore.memory import snapshot
from lore.sync import edit_remotes, sync_key, sync_remotes
from lore.sync.keyring import Keyring

# What ten parts are sure to hold of text at one UTF-16 unit a character, whatever the facts' lengths.
DELIVERABLE = snapshot.MAX_PARTS * 7500
_PROJECT_LISTS = ("sync_projects", "sync_exclude_projects")


class SettingRow(NamedTuple):
    name: str
    value: object
    source: str  # default, saved or environment


def list_all(ctx: Context) -> list[SettingRow]:
    """Return every setting with its value. Secrets come last, and are hidden."""
    rows = []
    for name in settings.SETTINGS:
        try:
            value = _value(ctx, name)
        except LoreError as error:
            value = f"invalid: {error}"
        rows.append(SettingRow(name, value, ctx.settings.source(name)))
    rows.append(_sync_key_row(ctx))
    rows.append(_secret_row(ctx, settings.SYNC_TOKEN, partial(_sync_token, ctx)))
    for name in settings.API_KEYS:
        rows.append(_secret_row(ctx, name, partial(what_models_may_see.api_key, ctx, name)))
    return rows


def _sync_key_row(ctx: Context) -> SettingRow:
    keyring = Keyring.of(ctx)
    if keyring.is_overridden:
        source = "environment"
    elif keyring.saved_text():
        source = "saved"
    else:
        source = "default"
    return SettingRow(settings.SYNC_KEY, _hide(keyring.current_text()), source)


def _secret_row(ctx: Context, name: str, read_secret: Callable[[], str]) -> SettingRow:
    try:
        value = _hide(read_secret())
    except LoreError:
        value = "unknown"
    if settings.variable_name(name) in ctx.env:
        return SettingRow(name, value, "environment")
    return SettingRow(name, value, "saved" if value else "default")


def _hide(secret: str) -> str:
    return "(hidden)" if secret else ""


def _value(ctx: Context, name: str) -> object:
    if name == "sync_url":
        return list(map(str, ctx.settings.remotes))
    return ctx.settings[name]


def _sync_token(ctx: Context) -> str:
    tokens = sync_remotes.tokens_for(ctx)
    return tokens.get(tokens.first_hub)


def get(ctx: Context, name: str) -> object:
    """Return a setting's value, or a secret's if the caller may see those."""
    if name == settings.SYNC_KEY:
        gate.require(ctx.actor, Action.REVEAL, "read the sync key")
        return Keyring.of(ctx).current_text()
    if name == settings.SYNC_TOKEN:
        gate.require(ctx.actor, Action.REVEAL, "read the sync token")
        return _sync_token(ctx)
    if name in settings.API_KEYS:
        gate.require(ctx.actor, Action.REVEAL, "read an API key")
        return what_models_may_see.api_key(ctx, name)
    return _value(ctx, name)


def change(ctx: Context, name: str, text: str | None) -> list[str]:
    """Save a setting or, given None, remove it. Return remarks for the person."""
    gate.require(ctx.actor, Action.CONFIGURE, "change lore's settings")
    remarks = []
    if name == settings.SYNC_KEY:
        remarks = _change_sync_key(ctx, text)
    elif name == settings.SYNC_TOKEN:
        edit_remotes.login(ctx, text)
    elif name in settings.API_KEYS:
        url = what_models_may_see.save_api_key(ctx, name, text)
        if text:
            remarks = [f"It is sent to {url} and nowhere else."]
    else:
        value = _value_to_save(ctx, name, text)
        ctx.settings.save({name: value})
        ctx.reload_settings()
        remarks = _after_saving(ctx, name, value)
    return remarks + override_remarks(ctx, name)


def _change_sync_key(ctx: Context, text: str | None) -> list[str]:
    if text is None:
        Keyring.of(ctx).save("")
        return []
    key = sync_key.set_key(ctx, text)
    remarks = [f"The key's id is {key.kid}."]
    if key.verified:
        ops = pluralize(key.verified, "op")
        remarks.append(f"It proves {ops} that waited as unverified; those now apply.")
    return remarks


def _value_to_save(ctx: Context, name: str, text: str | None) -> object:
    """Parse a setting, check that the caller may give it this value, and turn names of projects into ids."""
    if text is None:
        return None
    value = settings.parse(name, text, name)
    if name == "write_gate" and value not in (None, "on"):
        gate.require(ctx.actor, Action.LOOSEN, "loosen the write gate")
    if name == "embedding_model" and value:
        embedding_model.require_extra()
    if name == "rerank_model" and value:
        rerank_model.require_extra()
    if name in _PROJECT_LISTS and isinstance(value, list):
        return [_resolve_project(ctx, project) for project in value]
    if name == "review_exclude" and isinstance(value, list):
        return [_resolve_unless_path(ctx, project_or_path) for project_or_path in value]
    return value


def _after_saving(ctx: Context, name: str, value: object) -> list[str]:
    """Do what follows from a setting's new value, and return remarks for the person."""
    if name == "embedding_model":
        return _after_choosing_embeddings(ctx, str(value or ""))
    if name == "rerank_model":
        return _after_choosing_reranker(str(value or ""))
    if name.endswith("_model") and model_names.parse(str(value or "")):
        return [f"Scrubbed text from your conversations will be sent to {value}. See docs/learning.md."]
    if name in settings.CAP_SETTINGS.values():
        warning = cap_warning(ctx)
        if warning:
            return [warning]
    return []


def _after_choosing_embeddings(ctx: Context, model: str) -> list[str]:
    if not model:
        prune_vectors.everything(ctx)
        return []
    remark = "The worker embeds what there is, a little at a time. `lore index` does it now."
    if model.startswith("openai:"):
        sent = "Your searches, and scrubbed text from your conversations, beliefs and facts,"
        return [f"{sent} will be sent to openai_url. See docs/search-reference.md.", remark]
    repository = embedding_model.huggingface_repository(model)
    if repository:
        return [f"{repository} will be downloaded from Hugging Face.", remark]
    return [remark]


def _after_choosing_reranker(model: str) -> list[str]:
    repository = rerank_model.huggingface_repository(model)
    if repository:
        return [f"The worker will download {repository} from Hugging Face. `lore index` does it now."]
    return []


def set_project_syncs(ctx: Context, name: str | None, *, syncs: bool) -> tuple[str, list[str]]:
    """Let a project sync, or keep it here. Return its id, and remarks for the person."""
    gate.require(ctx.actor, Action.CONFIGURE, "choose which projects sync")
    project = _resolve_project(ctx, "." if name is None else name)
    only = excluded_projects.project_ids(ctx.settings.saved_value("sync_projects"))
    excluded = excluded_projects.project_ids(ctx.settings.saved_value("sync_exclude_projects"))
    is_unidentified = project in excluded_projects.unidentified_ids(ctx)
    dropped = []
    if syncs:
        dropped = [exclusion for exclusion in excluded if _covers(ctx, exclusion, project)]
        excluded = [exclusion for exclusion in excluded if exclusion not in dropped]
        if is_unidentified:
            checkouts.record_identified(ctx.store.journal().db, project)
        if only and project not in only:
            only.append(project)
    elif project not in excluded:
        excluded.append(project)
    ctx.settings.save({"sync_projects": only or None, "sync_exclude_projects": excluded or None})
    ctx.reload_settings()
    if syncs:
        sync_soon(ctx)

    remarks = []
    for setting in _PROJECT_LISTS:
        remarks += override_remarks(ctx, setting)
    for exclusion in dropped:
        if exclusion != project:
            remarks.append(f"The exclusion of {exclusion} covered this project, so it was dropped too.")
    if not is_unidentified and not _is_known(ctx, project):
        remarks.append("This machine knows no such project yet. Check its spelling against `lore project list`.")
    return project, remarks


def _is_known(ctx: Context, project: str) -> bool:
    db = ctx.store.db()
    return bool(facts_query.has_history(db, Scope.of_project(project)) or checkouts.folders(db, project))


def _covers(ctx: Context, exclusion: str, project: str) -> bool:
    """Return whether an exclusion keeps a project here, perhaps under an earlier or a later id."""
    db = ctx.store.db()
    selection = what_syncs.select(db, "", [], excluded_projects.all_ids(ctx, [exclusion]))
    return Scope.of_project(project) in selection.excluded


def _resolve_unless_path(ctx: Context, name: str) -> str:
    if what_is_indexed.is_path(name):
        return name
    return _resolve_project(ctx, name)


def _resolve_project(ctx: Context, name: str) -> str:
    """Return the id of the project that a person means, even if this machine does not know it yet."""
    folder = ctx.cwd / name
    if name and os.path.isdir(folder):
        # Opening the store from there records the checkout, so that the choice follows when its id changes.
        with ctx.at(folder) as in_folder:
            in_folder.store.journal()
    else:
        ctx.store.journal()  # the name may be this folder's id
    return manage_projects.resolve(ctx, name, allow_unknown=True)


def override_remarks(ctx: Context, name: str) -> list[str]:
    """Return a remark if a variable in this environment overrides the saved setting."""
    variable = settings.variable_name(name)
    if not _is_overridden(ctx, name):
        return []
    return [f"{variable} is set in this environment, and overrides what is saved."]


def _is_overridden(ctx: Context, name: str) -> bool:
    if name in settings.SECRETS:
        return settings.variable_name(name) in ctx.env
    return ctx.settings.source(name) == "environment"


def cap_warning(ctx: Context) -> str:
    """Return a warning if the caps allow more memory than a start can deliver."""
    caps = [row.value for row in list_all(ctx) if row.name in settings.CAP_SETTINGS.values()]
    total = sum(cap for cap in caps if isinstance(cap, int))
    if total <= DELIVERABLE:
        return ""
    return (
        f"The caps add up to {total:,} characters, and Claude Code can be given about {DELIVERABLE:,} at a start. "
        "Facts past that arrive with later prompts, and each start says so."
    )
