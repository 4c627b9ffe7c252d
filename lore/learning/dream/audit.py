"""Facts and beliefs that name a file or a script which is gone. A fact is flagged, never removed."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from lore.base import project_id
from lore.base.text import excerpt
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.confidence_and_decay import Belief
from lore.core.model.facts import Fact
from lore.core.model.ops import Reject
from lore.core.scopes_and_caps import Place, Space
from lore.core.store import beliefs_in_force, beliefs_query, checkouts, facts_apply, facts_in_force
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.core.write.writer import origin
from lore.errors import BadFile
from lore.learning.dream.files_in_checkout import Tree
from lore.learning.run_log import Ledger

_AUDITOR = Actor("job", "audit")
_MAX_MISSING = 200  # files that beliefs name, each of which costs a call of git


class Flag(NamedTuple):
    space: Space
    fact: Fact
    why: str  # empty for one that is sound


class Audit(NamedTuple):
    checked: int
    flags: list[tuple[Flag, str]]  # each with its proposal's id, if it has one
    beliefs: list[tuple[Belief, str]]


def audit(ctx: Context, *, dry_run: bool) -> Audit:
    if ctx.checkout.problem:
        raise BadFile(ctx.checkout.problem, hint="Run `lore doctor`.")
    try:
        tree = Tree(ctx.checkout.top, ctx.env)
        flags, stale = _examine(ctx, ctx.scopes.place.project, tree, must_have_been=False), _stale_beliefs(ctx, tree)
    except project_id.GitFailed as error:
        raise BadFile(f"git could not read {ctx.checkout.top}: {error}.") from None
    ids = [""] * len(flags)
    if not dry_run and ctx.store.exists:
        with ctx.store.journal().transaction():
            ledger = Ledger(ctx.store.writer(), _AUDITOR, ctx.settings.caps)
            ids = [flag(ledger, each) for each in flags]
            for belief, why in stale:
                write_beliefs.report(ledger.journal, belief, "stale", why, _AUDITOR)
    return Audit(len(flags), [pair for pair in zip(flags, ids, strict=True) if pair[0].why], stale)


def unasked(ctx: Context) -> list[Flag]:
    """In every project that has a checkout here, and only for what git shows to have been there."""
    flags = []
    for project in {scope.removeprefix("project:") for _, scope in facts_apply.scopes(ctx.store.db())}:
        folders = (Path(each) for each in checkouts.folders(ctx.store.db(), project) if os.path.isdir(each))
        found = (project_id.remembered(ctx.root, each, ctx.env) for each in folders)
        try:
            trees = [Tree(each.top, ctx.env) for each in found if each.project == project and not each.problem]
            # Of several clones, all have to agree.
            verdicts = zip(*(_examine(ctx, project, tree, must_have_been=True) for tree in trees), strict=False)
            flags += [each[0] for each in verdicts if all(one.why for one in each)]
        except project_id.GitFailed:
            continue
    return flags


def flag(ledger: Ledger, found: Flag) -> str:
    """Propose the removal, or withdraw this machine's proposal if all is well again. Returns a proposal's id."""
    now = facts_apply.of(ledger.db, found.fact.item)
    if now.value != found.fact.value:
        return ""
    own = [op.id for op, body in now.proposals if body.origin.via == "audit" and op.frame.by == ledger.journal.machine]
    if not found.why:
        if own:
            ledger.journal.write(found.fact.item, Reject(origin=origin(_AUDITOR)), own)
        return ""
    result = ledger.writer.stage(Change(found.space, None, found.fact, why=found.why), _AUDITOR)
    if result.status == "staged" and not own:
        ledger.note("flagged", found.fact.text, found.why, result.id)
    return result.id


def _examine(ctx: Context, project: str, tree: Tree, *, must_have_been: bool) -> list[Flag]:
    """A fact about the user holds in every project, so no one checkout can speak against it."""
    spaces = facts_in_force.spaces(ctx.store.db(), Place(project, "", ctx.settings.caps))
    flags = []
    for space in (spaces["project"], spaces["filemap"]):
        for fact in (each for each in facts_apply.facts(ctx.store.db(), space) if _is_its_own(ctx, project, each)):
            missing = tree.missing(fact.value.text, fact.value.path, must_have_been=must_have_been)
            flags.append(Flag(space, fact, excerpt(" ".join(missing), 1000)))
    return flags


def _is_its_own(ctx: Context, project: str, fact: Fact) -> bool:
    """A linked project has other files, unless it is this one under an earlier id."""
    is_own = fact.item.scope.removeprefix("project:") in checkouts.aliases(ctx.store.db(), project)
    return is_own and not fact.value.expired(ctx.clock())


def _stale_beliefs(ctx: Context, tree: Tree) -> list[tuple[Belief, str]]:
    scopes = [f"project:{each}" for each in checkouts.aliases(ctx.store.db(), ctx.scopes.place.project)]
    naming = defaultdict(list)
    for key, entity in beliefs_query.every_mention(ctx.store.db(), scopes, ctx.clock()):
        if entity.startswith("file:"):
            naming[entity.removeprefix("file:")].append(key)
    absent = [name for name in naming if not os.path.lexists(ctx.checkout.top / name)][:_MAX_MISSING]
    gone = {key: why for name in absent for why in tree.missing("", name, must_have_been=True) for key in naming[name]}
    return [(belief, why) for key, why in gone.items() if (belief := beliefs_in_force.get(ctx.store.db(), key))]
