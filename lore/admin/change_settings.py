"""Reading and changing settings."""

import os
from typing import NamedTuple

from lore.admin import manage_projects
from lore.base import model_names, settings
from lore.base.text import pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.store import checkouts, facts_query
from lore.core.wake_after_write import sync_soon
from lore.core.what_syncs import select
from lore.errors import LoreError
from lore.history import excluded_projects, what_models_may_see
from lore.history.indexing import update_index
from lore.history.semantic import embedding_model, prune_vectors
from lore.memory import snapshot
from lore.sync import edit_remotes, keys_and_bundles, sync_remotes
from lore.sync.keyring import Keyring

# What ten parts are sure to hold of text at one UTF-16 unit a character, whatever the facts' lengths.
DELIVERABLE = snapshot.MAX_PARTS * 7500
_PROJECT_LISTS = ("sync_projects", "sync_exclude_projects")


class SettingRow(NamedTuple):
    name: str
    value: object
    source: str  # default, saved or environment


def list_all(ctx: Context) -> list[SettingRow]:
    rows = []
    for name in settings.SETTINGS:
        try:
            value = _shown(ctx, name)
        except LoreError as error:
            value = f"invalid: {error}"
        rows.append(SettingRow(name, value, ctx.settings.source(name)))
    ring = Keyring.of(ctx)
    source = "environment" if ring.is_overridden else "saved" if ring.saved_text() else "default"
    rows.append(SettingRow(settings.SYNC_KEY, "(hidden)" if ring.current_text() else "", source))
    try:
        token = "(hidden)" if _token(ctx) else ""
    except LoreError:
        token = "unknown"
    source = (
        "environment" if settings.variable_name(settings.SYNC_TOKEN) in ctx.env else "saved" if token else "default"
    )
    return [*rows, SettingRow(settings.SYNC_TOKEN, token, source), *(_api_key(ctx, name) for name in settings.API_KEYS)]


def _api_key(ctx: Context, name: str) -> SettingRow:
    try:
        key = "(hidden)" if what_models_may_see.api_key(ctx, name) else ""
    except LoreError:
        key = "unknown"
    return SettingRow(
        name, key, "environment" if settings.variable_name(name) in ctx.env else "saved" if key else "default"
    )


def _shown(ctx: Context, name: str) -> object:
    return list(map(str, ctx.settings.remotes)) if name == "sync_url" else ctx.settings[name]


def _token(ctx: Context) -> str:
    tokens = sync_remotes.tokens_for(ctx)
    return tokens.get(tokens.first_hub)


def get(ctx: Context, name: str) -> object:
    if name == settings.SYNC_KEY:
        gate.require(ctx.actor, Action.REVEAL, "read the sync key")
        return Keyring.of(ctx).current_text()
    if name == settings.SYNC_TOKEN:
        gate.require(ctx.actor, Action.REVEAL, "read the sync token")
        return _token(ctx)
    if name in settings.API_KEYS:
        gate.require(ctx.actor, Action.REVEAL, "read an API key")
        return what_models_may_see.api_key(ctx, name)
    return _shown(ctx, name)


def change(ctx: Context, name: str, text: str | None) -> list[str]:
    """Save a setting or, given None, remove it. Returns remarks for the person."""
    gate.require(ctx.actor, Action.CONFIGURE, "change lore's settings")
    remarks = []
    if name == settings.SYNC_KEY and text is None:
        Keyring.of(ctx).save("")
    elif name == settings.SYNC_KEY:
        key = keys_and_bundles.set_key(ctx, text or "")
        remarks.append(f"The key's id is {key.kid}.")
        if key.verified:
            remarks.append(f"It proves {pluralize(key.verified, 'op')} that waited as unverified; those now apply.")
    elif name == settings.SYNC_TOKEN:
        edit_remotes.login(ctx, text)
    elif name in settings.API_KEYS:
        url = what_models_may_see.save_api_key(ctx, name, text)
        remarks += [f"It is sent to {url} and nowhere else."] if text else []
    else:
        value = None if text is None else settings.parse(name, text, name)
        _require_person_to_loosen(ctx, name, value)
        if name in _PROJECT_LISTS and isinstance(value, list):
            value = [_project(ctx, each) for each in value]
        if name == "review_exclude" and isinstance(value, list):
            value = [each if update_index.is_path(each) else _project(ctx, each) for each in value]
        if name == "embedding_model" and value:
            embedding_model.require_extra()
        ctx.settings.save({name: value})
        ctx.reload_settings()
        if name == "embedding_model":
            remarks += _embedding_chosen(ctx, str(value or ""))
        elif name.endswith("_model") and model_names.parse(str(value or "")):
            remarks.append(f"Scrubbed text from your conversations will be sent to {value}. See docs/learning.md.")
        if name in settings.CAP_SETTINGS.values() and (warning := cap_warning(ctx)):
            remarks.append(warning)
    return remarks + override_remarks(ctx, name)


def _require_person_to_loosen(ctx: Context, name: str, value: object) -> None:
    if name == "write_gate" and value not in (None, "on"):
        gate.require(ctx.actor, Action.LOOSEN, "loosen the write gate")


def _embedding_chosen(ctx: Context, value: str) -> list[str]:
    if not value:
        prune_vectors.everything(ctx)
        return []
    remarks = ["The worker embeds what there is, a little at a time. `lore index` does it now."]
    if value.startswith("openai:"):
        sent = "Your searches, and scrubbed text from your conversations, beliefs and facts,"
        return [f"{sent} will be sent to openai_url. See docs/search.md.", *remarks]
    repository = embedding_model.huggingface_repository(value)
    return [f"{repository} will be downloaded from Hugging Face.", *remarks] if repository else remarks


def set_project_syncs(ctx: Context, name: str | None, *, syncs: bool) -> tuple[str, list[str]]:
    """Let a project sync, or keep it here. Returns its id, and remarks for the person."""
    gate.require(ctx.actor, Action.CONFIGURE, "choose which projects sync")
    project = _project(ctx, "." if name is None else name)
    only, excluded = (excluded_projects.project_ids(ctx.settings.saved_value(each)) for each in _PROJECT_LISTS)
    dropped = []
    is_untold = project in excluded_projects.unidentified_ids(ctx)
    if syncs:
        dropped = [name for name in excluded if _covers(ctx, name, project)]
        excluded = [name for name in excluded if name not in dropped]
        if is_untold:
            checkouts.record_identified(ctx.store.journal().db, project)
    elif project not in excluded:
        excluded.append(project)
    only += [project] if syncs and only and project not in only else []
    ctx.settings.save(dict(zip(_PROJECT_LISTS, (only or None, excluded or None), strict=True)))
    ctx.reload_settings()
    if syncs:
        sync_soon(ctx)
    remarks = [remark for each in _PROJECT_LISTS for remark in override_remarks(ctx, each)]
    remarks += [
        f"The exclusion of {other} covered this project, so it was dropped too."
        for other in dropped
        if other != project
    ]
    if not (
        is_untold
        or facts_query.has_history(ctx.store.db(), f"project:{project}")
        or checkouts.folders(ctx.store.db(), project)
    ):
        remarks.append("This machine knows no such project yet. Check its spelling against `lore project list`.")
    return project, remarks


def _covers(ctx: Context, excluded: str, project: str) -> bool:
    """Whether an exclusion keeps a project here, perhaps under an earlier or a later id."""
    return f"project:{project}" in select(ctx.store.db(), "", [], excluded_projects.all_ids(ctx, [excluded])).excluded


def _project(ctx: Context, name: str) -> str:
    if name and os.path.isdir(folder := ctx.cwd / name):
        # Opening the store from there records the checkout, so that the choice follows when its id changes.
        with ctx.at(folder) as there:
            there.store.journal()
    else:
        ctx.store.journal()  # the name may be this folder's id
    return manage_projects.resolve(ctx, name, allow_unknown=True)


def override_remarks(ctx: Context, name: str) -> list[str]:
    variable = settings.variable_name(name)
    overrides = variable in ctx.env if name in settings.SECRETS else ctx.settings.source(name) == "environment"
    return [f"{variable} is set in this environment, and overrides what is saved."] if overrides else []


def cap_warning(ctx: Context) -> str:
    total = sum(
        row.value for row in list_all(ctx) if row.name in settings.CAP_SETTINGS.values() and isinstance(row.value, int)
    )
    if total <= DELIVERABLE:
        return ""
    return (
        f"The caps add up to {total:,} characters, and Claude Code can be given about {DELIVERABLE:,} at a start. "
        "Facts past that arrive with later prompts, and each start says so."
    )
