"""`lore audit`: finds facts and beliefs that name a file or a script which is gone. A fact is never removed."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from lore.base import project_id
from lore.base.text import excerpt
from lore.core.caps_and_overflow import CapGroup, Location
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.model.facts import StoredFact
from lore.core.model.ops import Reject
from lore.core.scope import Scope
from lore.core.store import beliefs_in_force, beliefs_query, checkouts, facts_in_force, facts_query
from lore.core.write import write_beliefs
from lore.core.write.changes import Change
from lore.core.write.writer import origin_of
from lore.errors import BadFile
from lore.learning.dream import audit_lines
from lore.learning.dream.files_in_checkout import CheckoutFiles
from lore.learning.learning_run import LearningRun

_AUDITOR = Actor("job", "audit")
_MAX_MISSING = 200  # files that beliefs name, each of which costs a call of git


class FactCheck(NamedTuple):
    """A fact that was checked against a checkout."""

    cap_group: CapGroup
    fact: StoredFact
    why: str  # what is gone, or empty if the fact is sound


class AuditReport(NamedTuple):
    checked: int
    flags: list[tuple[FactCheck, str]]  # the facts that failed, each with its proposal's id if it has one
    beliefs: list[tuple[StoredBelief, str]]  # the stale ones, each with what is gone
    lines: audit_lines.LinesReport


def audit(ctx: Context, *, dry_run: bool) -> AuditReport:
    """Check this project against its checkout. Propose the removal of failing facts, and report beliefs as stale."""
    if ctx.checkout.problem:
        raise BadFile(ctx.checkout.problem, hint="Run `lore doctor`.")
    try:
        checkout_files = CheckoutFiles(ctx.checkout.top, ctx.env)
        checks = _check_facts(ctx, ctx.scopes.location.project, checkout_files, needs_git_proof=False)
        stale = _stale_beliefs(ctx, checkout_files)
        lines = audit_lines.audit(ctx, checkout_files)
    except project_id.GitFailed as error:
        raise BadFile(f"git could not read {ctx.checkout.top}: {error}.") from None
    proposal_ids = [""] * len(checks)
    if not dry_run and ctx.store.exists:
        with ctx.store.journal().transaction():
            run = LearningRun(ctx.store.writer(), _AUDITOR, ctx.settings.caps)
            proposal_ids = [apply_check(run, check) for check in checks]
            for belief, why in stale:
                write_beliefs.report_outcome(run.journal, belief, "stale", why, _AUDITOR)
    failed = [(check, proposal_id) for check, proposal_id in zip(checks, proposal_ids, strict=True) if check.why]
    return AuditReport(len(checks), failed, stale, lines)


def check_all_checkouts(ctx: Context) -> list[FactCheck]:
    """Return the failing facts of every project that has a checkout here, but only for what git shows was there."""
    failed = []
    scopes = [scope for _, scope in facts_query.classes_and_scopes(ctx.store.db())]
    projects = {Scope(scope).project for scope in scopes}
    for project in filter(None, projects):
        try:
            failed += _failing_in_every_clone(ctx, project)
        except project_id.GitFailed:
            continue
    return failed


def apply_check(run: LearningRun, check: FactCheck) -> str:
    """Propose a failing fact's removal and return the proposal's id. If it is sound again, withdraw this machine's."""
    state = facts_query.item_state(run.db, check.fact.item)
    if state.value != check.fact.value:
        return ""
    own_proposal_ids = [
        op.id
        for op, proposal in state.proposals
        if proposal.origin.via == "audit" and op.frame.by == run.journal.machine
    ]
    if not check.why:
        if own_proposal_ids:
            run.journal.write(check.fact.item, Reject(origin=origin_of(_AUDITOR)), own_proposal_ids)
        return ""
    result = run.writer.stage(Change(check.cap_group, None, check.fact, why=check.why), _AUDITOR)
    if result.status == "staged" and not own_proposal_ids:
        run.note("flagged", check.fact.text, check.why, result.id)
    return result.id


def _failing_in_every_clone(ctx: Context, project: str) -> list[FactCheck]:
    checks_by_clone = []
    for folder in checkouts.folders(ctx.store.db(), project):
        if not os.path.isdir(folder):
            continue
        checkout = project_id.locate_cached(ctx.root, Path(folder), ctx.env)
        if checkout.project == project and not checkout.problem:
            checks_by_clone.append(
                _check_facts(ctx, project, CheckoutFiles(checkout.top, ctx.env), needs_git_proof=True)
            )
    checks_by_fact = zip(*checks_by_clone, strict=False)
    return [checks[0] for checks in checks_by_fact if all(check.why for check in checks)]


def _check_facts(
    ctx: Context, project: str, checkout_files: CheckoutFiles, *, needs_git_proof: bool
) -> list[FactCheck]:
    """Check a project's facts and file map. No one checkout can speak against a fact about the user."""
    groups = facts_in_force.cap_groups(ctx.store.db(), Location(project, "", ctx.settings.caps))
    # A linked project has other files, unless it is this one under an earlier id.
    own_scopes = _scopes_of(ctx, project)
    checks = []
    for group in (groups["project"], groups["project_paths"], groups["filemap"]):
        for fact in facts_query.in_group(ctx.store.db(), group):
            if fact.item.scope in own_scopes and not fact.value.is_expired(ctx.clock()):
                missing = checkout_files.missing(fact.value.text, fact.value.path, needs_git_proof=needs_git_proof)
                checks.append(FactCheck(group, fact, excerpt(" ".join(missing), 1000)))
    return checks


def _scopes_of(ctx: Context, project: str) -> list[str]:
    return [Scope.of_project(alias) for alias in checkouts.aliases(ctx.store.db(), project)]


def _stale_beliefs(ctx: Context, checkout_files: CheckoutFiles) -> list[tuple[StoredBelief, str]]:
    scopes = _scopes_of(ctx, ctx.scopes.location.project)
    keys_by_path = defaultdict(list)
    for key, entity in beliefs_query.all_mentions(ctx.store.db(), scopes, ctx.clock()):
        if entity.startswith("file:"):
            keys_by_path[entity.removeprefix("file:")].append(key)
    absent_paths = [path for path in keys_by_path if not os.path.lexists(ctx.checkout.top / path)]
    why_by_key: dict[str, str] = {}
    for path in absent_paths[:_MAX_MISSING]:
        for why in checkout_files.missing("", path, needs_git_proof=True):
            why_by_key.update(dict.fromkeys(keys_by_path[path], why))
    stale = []
    for key, why in why_by_key.items():
        belief = beliefs_in_force.get(ctx.store.db(), key)
        if belief:
            stale.append((belief, why))
    return stale
