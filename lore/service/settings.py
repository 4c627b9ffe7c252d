"""Reading and changing settings."""

from typing import NamedTuple

from lore import config
from lore.errors import LoreError
from lore.model import gate
from lore.model.gate import Act
from lore.model.text import counted
from lore.recall import snapshot
from lore.service import syncing
from lore.service.context import Context

# What ten parts are sure to hold of text at one UTF-16 unit a character, whatever the facts' lengths.
DELIVERABLE = snapshot.PARTS * 7500


class Shown(NamedTuple):
    name: str
    value: object
    source: str  # default, saved or environment


def show(ctx: Context) -> list[Shown]:
    rows = []
    for name in config.SETTINGS:
        try:
            value = ctx.settings[name]
        except LoreError as error:
            value = f"invalid: {error}"
        rows.append(Shown(name, value, ctx.settings.source(name)))
    ring = syncing.keyring(ctx)
    source = "environment" if ring.overridden else "saved" if ring.saved() else "default"
    return [*rows, Shown(config.SYNC_KEY, "(hidden)" if ring.text() else "", source)]


def get(ctx: Context, name: str) -> object:
    if name == config.SYNC_KEY:
        gate.require(ctx.actor, Act.CONFIGURE, "read the sync key")
        return syncing.keyring(ctx).text()
    return ctx.settings[name]


def change(ctx: Context, name: str, text: str | None) -> list[str]:
    """Save a setting or, given None, remove it. Returns remarks for the person."""
    gate.require(ctx.actor, Act.CONFIGURE, "change lore's settings")
    remarks = []
    if name == config.SYNC_KEY and text is None:
        syncing.keyring(ctx).save("")
    elif name == config.SYNC_KEY:
        key = syncing.set_key(ctx, text or "")
        remarks.append(f"The key's id is {key.kid}.")
        if key.verified:
            remarks.append(f"It proves {counted(key.verified, 'op')} that waited as unverified; those now apply.")
    else:
        ctx.settings.save({name: None if text is None else config.parse(name, text, name)})
        del ctx.settings
        if name in config.CAP_SETTINGS.values() and (warning := cap_warning(ctx)):
            remarks.append(warning)
    if config.variable(name) in ctx.env:
        remarks.append(f"{config.variable(name)} is set in this environment, and overrides what is saved.")
    return remarks


def cap_warning(ctx: Context) -> str:
    total = sum(
        row.value for row in show(ctx) if row.name in config.CAP_SETTINGS.values() and isinstance(row.value, int)
    )
    if total <= DELIVERABLE:
        return ""
    return (
        f"The caps add up to {total:,} characters, and Claude Code can be given about {DELIVERABLE:,} at a start. "
        "Facts past that arrive with later prompts, and each start says so."
    )
