"""Which facts may be written into a repository."""

import re

from lore.base import project_id
from lore.base.secrets.scrub import scrub
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.guard_kinds import KINDS
from lore.core.model.ops import ItemId, Value
from lore.core.scope import PROJECT, Scope
from lore.instructions.read_statements import BEGIN_MARKER, END_MARKER
from lore.publishing.fact_line import Wording, format_item, parse_item
from lore.publishing.project_facts import VIA_REPOSITORY
from lore.review.review_queue import QueueItem


def why_not_from_here(ctx: Context, item: ItemId) -> str:
    """Return why an item is no fact of the checkout that the caller is in, or nothing if it is one."""
    if item.cls not in op_classes.MEMORY_CLASSES:
        return "Only a fact can be published."
    if Scope(item.scope).kind != PROJECT:
        return "Only a project's fact is published. `lore memory move` can make it one."
    is_in_its_checkout = ctx.checkout.project == ctx.scopes.location.project
    if not is_in_its_checkout or item.scope not in ctx.scopes.cap_groups()["project"].scopes:
        return "It belongs to another project. Publish it from that project's checkout."
    return ""


def why_not_publishable(ctx: Context, item: ItemId, value: Value, machine: str) -> str:
    """Return why a value must stay out of the repository, or nothing. `machine` is where it was written."""
    elsewhere = why_not_from_here(ctx, item)
    if elsewhere:
        return elsewhere
    texts = [value.text, *value.patterns]
    if any(scrub(text) != text for text in texts):
        return "It holds what looks like a secret. Reword it without that."
    if any(_names_machine(text, name) for text in texts for name in (machine, project_id.host_name())):
        return "It names one of your machines. Reword it without that."
    if value.is_expired(ctx.clock()):
        return "It has expired."
    if any(guard.kind not in KINDS for guard in value.guards):
        return "It has a guard that needs a newer lore."
    wording = Wording.of_value(value)
    item_text = format_item(wording)
    if parse_item(item_text) != wording or BEGIN_MARKER in item_text or END_MARKER in item_text:
        return "In Markdown it would not stay text. Reword it without its markers or stray backticks."
    return ""


def _names_machine(text: str, name: str) -> bool:
    """Return whether the text has the machine's name. One that is a plain word, as `ubuntu` is, tells nothing."""
    for spelling in (name, name.partition(".")[0]):
        is_distinctive = len(spelling) > 3 and not spelling.isalpha()
        if is_distinctive and re.search(rf"(?i)(?<![\w-]){re.escape(spelling)}(?![\w-])", text):
            return True
    return False


def can_approve_and_publish(ctx: Context, item: QueueItem) -> bool:
    """Return whether a card has the key that approves and publishes."""
    entry = item.entry
    if entry.source != "proposal" or entry.reason == "stale" or not entry.value:
        return False
    is_from_the_files = entry.origin.via == VIA_REPOSITORY
    return not is_from_the_files and not why_not_publishable(ctx, entry.item, entry.value, entry.machine)
