"""Proposing what a repository holds for this person: its guards, and the changes to their facts' lines.

Nothing here changes a fact. A repository is untrusted, so only a few of its proposals wait at a time.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from lore.base import files, project_id
from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.op_classes import MEMORY_CLASSES, PROJECT_LINKS
from lore.core.model.ops import Op, Propose, Reject, stream_class
from lore.core.store import checkouts, facts_query, log
from lore.core.write.changes import Change
from lore.core.write.writer import origin_of
from lore.errors import LoreError
from lore.instructions.file_limits import MAIN_FILES
from lore.instructions.read_statements import BEGIN_MARKER
from lore.publishing import rules_file
from lore.publishing.exact_file import ExactFile
from lore.publishing.findings import Finding, FindingMaker
from lore.publishing.git_history import Commit, GitHistory
from lore.publishing.project_facts import LOCK, VIA_REPOSITORY, ProjectFacts
from lore.publishing.shared_files import SharedFiles

CACHE = "cache/repositories"
MAX_WAITING = 10  # of one project
_PROPOSER = Actor("job", VIA_REPOSITORY)
_NOT_COMMITTED = str(Commit())


class _LastLook(Struct):
    """What a checkout and the store were like when they were last compared."""

    top: str
    stamps: dict[str, list[int] | None] = {}
    scopes: list[str] = []
    store_mark: str = ""
    raised: dict[str, str] = {}  # by the id of a proposal made from this checkout, the commit that it rests on
    held_back: int = 0


def follow_here(ctx: Context) -> list[str]:
    """Bring the queue in line with the caller's checkout, and return remarks for the person. It never fails."""
    if ctx.actor.grant != gate.ScopeGrant() or ctx.scopes.chosen_project not in ("", ctx.checkout.project):
        return []
    try:
        held_back = _follow(ctx)
    except (LoreError, OSError, sqlite3.Error, project_id.GitFailed) as error:
        return [f"The repository's instruction files could not be compared with your facts: {error}"]
    if held_back:
        return [f"The repository has {held_back:,} more to propose. They come as you decide on these."]
    return []


def follow_all(ctx: Context, woken_in: Path | None) -> None:
    """Do the same for the folder in which the worker was woken, and for every checkout that lore has been used in."""
    folders = [Path(folder) for folder, _ in checkouts.list_checkouts(ctx.store.db())]
    if woken_in and woken_in.is_dir():
        folders.insert(0, project_id.locate_cached(ctx.root, woken_in, ctx.env).top)
    for top in dict.fromkeys(folders):
        if os.path.exists(top / ".git") and not _is_as_last_time(ctx, _last_look(ctx, top)):
            with ctx.at(top) as there:
                follow_here(there)


def _cache_file(ctx: Context, top: Path) -> str:
    return files.cache_path(ctx.root, CACHE, str(top))


def _last_look(ctx: Context, top: Path) -> _LastLook:
    with suppress(msgspec.ValidationError):
        look = msgspec.convert(files.read_cache(_cache_file(ctx, top)), _LastLook)
        if look.top == ascii(top):
            return look
    return _LastLook(ascii(top))


def _store_mark(ctx: Context, scopes: list[str]) -> str:
    """Return a hash that changes with the facts and proposals of these scopes."""
    db = ctx.store.db()
    streams = [stream_class(cls, verb) for cls in (*MEMORY_CLASSES, PROJECT_LINKS) for verb in ("put", "propose")]
    return digest(*(head for scope in scopes for stream in streams for head in log.heads(db, stream, scope)))


def _is_as_last_time(ctx: Context, look: _LastLook) -> bool:
    are_files_same = all(files.change_stamp(path) == stamp for path, stamp in look.stamps.items())
    return are_files_same and look.store_mark == _store_mark(ctx, look.scopes)


def _follow(ctx: Context) -> int:
    """Stage and withdraw proposals, unless nothing changed. Return how many had to be held back."""
    top = ctx.checkout.top
    if ctx.checkout.problem or not os.path.exists(top / ".git"):
        return 0
    if not ctx.store.exists and not os.path.lexists(top / rules_file.NAME):
        return 0
    look = _last_look(ctx, top)
    if _is_as_last_time(ctx, look):
        return look.held_back
    import filelock

    writer = ctx.store.writer()
    with suppress(filelock.Timeout), filelock.FileLock(ctx.root / LOCK, mode=0o600, timeout=5):
        look = _last_look(ctx, top)
        git = GitHistory(top, ctx.env)
        project = ProjectFacts(ctx)
        watched = [*MAIN_FILES, rules_file.NAME, *project.known_files()]
        look.stamps = _stamps([*git.state_files(), *ctx.checkout.watched, *(top / name for name in watched)])
        look.scopes = list(project.groups[0].scopes)
        look.held_back = 0
        if _has_anything_shared(top, project) and not git.is_between_commits():
            shared = SharedFiles(top, git, project.known_files())
            look.stamps = _stamps([top / name for name in shared.files]) | look.stamps
            if not shared.problems:
                findings = FindingMaker(ctx, shared, git, project).findings()
                with writer.journal.transaction():
                    _withdraw_outdated(ctx, look, git, project, findings)
                    _stage(ctx, look, project, findings)
                    project.note_what_files_say(shared)
                    project.save_notes()
        look.store_mark = _store_mark(ctx, look.scopes)
        files.write_cache(_cache_file(ctx, top), msgspec.to_builtins(look))
    return look.held_back


def _stamps(paths: Iterable[str | Path]) -> dict[str, list[int] | None]:
    return {str(path): files.change_stamp(str(path)) for path in paths}


def _has_anything_shared(top: Path, project: ProjectFacts) -> bool:
    """Return whether the checkout is worth searching. Most have no published or imported fact."""
    if os.path.lexists(top / rules_file.NAME) or project.imported or project.known_files():
        return True
    for name in MAIN_FILES if project.facts else ():
        with suppress(LoreError, OSError):
            if BEGIN_MARKER in ExactFile.read(top, name).text:
                return True
    return False


def _waiting(ctx: Context, project: ProjectFacts) -> list[tuple[Op, Propose]]:
    db = ctx.store.db()
    proposals = [found for group in project.groups for found in facts_query.open_proposals(db, group, ctx.clock())]
    return [(op, proposal) for op, proposal in proposals if proposal.origin.via == VIA_REPOSITORY]


def _asks_for(proposal: Propose, change: Change) -> bool:
    return proposal.value == change.content and proposal.was == (change.target.value if change.target else None)


def _withdraw_outdated(
    ctx: Context, look: _LastLook, git: GitHistory, project: ProjectFacts, findings: list[Finding]
) -> None:
    """Withdraw what this checkout proposed and no longer bears out, unless it has merely left that commit behind."""
    changed_items = {finding.change.target.item for finding in findings if finding.change.target}
    still_raised = {}
    for op, proposal in _waiting(ctx, project):
        if op.id not in look.raised:
            continue
        commit_id = look.raised[op.id]
        found = next((finding for finding in findings if _asks_for(proposal, finding.change)), None)
        # One that was about an uncommitted edit is made again, with its commit.
        is_borne_out = found and (_NOT_COMMITTED not in proposal.why or found.change.why == proposal.why)
        is_on_another_branch = commit_id and op.item not in changed_items and not git.contains(commit_id)
        if is_borne_out or is_on_another_branch:
            still_raised[op.id] = commit_id
        else:
            ctx.store.journal().write(op.item, Reject(origin=origin_of(_PROPOSER)), [op.id])
    look.raised = still_raised


def _stage(ctx: Context, look: _LastLook, project: ProjectFacts, findings: list[Finding]) -> None:
    db = ctx.store.db()
    waiting = _waiting(ctx, project)
    room = MAX_WAITING - len(waiting)
    for change, commit_id in findings:
        assert not isinstance(change.content, FactDraft)
        was = change.target.value if change.target else None
        is_stale = change.target and facts_query.get(db, change.target.item) != change.target
        is_rejected = facts_query.is_rejected(db, change.space, change_mark(change.content, was))
        if is_stale or is_rejected or any(_asks_for(proposal, change) for _, proposal in waiting):
            continue
        if room <= 0:
            look.held_back += 1
            continue
        with suppress(LoreError):  # such as a text with a secret that was erased
            result = ctx.store.writer().stage(change, _PROPOSER)
            if result.status == "staged":
                look.raised[result.id] = commit_id
                room -= 1
