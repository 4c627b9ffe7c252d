"""Memory that is as full, and a runbook that is as long, as the default settings allow."""

import itertools

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.model.ops import MAX_SKILL_BYTES
from lore.errors import CapExceeded
from lore.memory import edit_facts
from tests.support import recipes

ENGLISH = "Service {} is deployed from its own branch, after the checks have passed on staging."
JAPANESE = "サービス{}は、検証環境で確認が済んでから、専用のブランチから配備すること。"


def fill_to_the_caps(home, wording):
    """Return the texts that were added. Each has labels, which count against no cap."""
    texts = []
    numbers = itertools.count(1000)
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        for scope in ("user", "project", "machine", "filemap"):
            for number in numbers:
                text = wording.format(number)
                draft = FactDraft(text, "decision", ["deploy", "services"], f"deploy/service-{number}")
                if scope == "filemap":
                    draft = FactDraft(text, path=f"{number}.py")
                try:
                    edit_facts.add(ctx, scope, draft)
                except CapExceeded:
                    break
                texts.append(text)
    return texts


def largest_runbook():
    count = (MAX_SKILL_BYTES - 200) // len("make migrate-the-table-number-1000\n")
    return recipes.text(steps=[f"make migrate-the-table-number-{1000 + number}" for number in range(count)])
