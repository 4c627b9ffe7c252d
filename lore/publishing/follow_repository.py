"""Proposing what a repository holds for this person: its guards, and the changes to their facts' lines.

Nothing here changes a fact. A repository is untrusted, so only a few of its proposals wait at a time.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import filelock
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lore.base import files, project_id
from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft, StoredFact
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.model.op_classes import MEMORY_CLASSES
from lore.core.model.ops import Guard, Op, Propose, Reject, stream_class
from lore.core.store import checkouts, facts_query, log
from lore.core.write.changes import Change
from lore.core.write.writer import origin_of
from lore.errors import LoreError
from lore.instructions.file_limits import MAIN_FILES
from lore.instructions.read_statements import BEGIN_MARKER
from lore.publishing import rules_file
from lore.publishing.exact_file import ExactFile
from lore.publishing.fact_line import Wording
from lore.publishing.find_changes import ChangeFinder, LineChange
from lore.publishing.git_history import Commit, GitHistory
from lore.publishing.project_facts import LOCK, ProjectFacts
from lore.publishing.publishable import VIA_REPOSITORY
from lore.publishing.rules_file import Rule
from lore.publishing.shared_files import SharedFiles

CACHE = "cache/repositories"
MAX_WAITING = 10  # of one project
_PROPOSER = Actor("job", VIA_REPOSITORY)
_NOT_COMMITTED = str(Commit())


class _LastLook(Struct):
    """What a checkout and the store were like when they were last compared."""

    top: str
    stamps: dict[str, list[int] | None] = {}
    store_mark: str = ""
    raised: dict[str, str] = {}  # by the id of a proposal made from this checkout, the commit that it rests on
    held_back: int = 0


class _Finding(NamedTuple):
    change: Change
    commit_id: str = ""  # of a removal or a rewording, which holds on a branch that lacks that commit


def follow_here(ctx: Context) -> list[str]:
    """Bring the queue in line with the caller's checkout, and return remarks for the person. It never fails."""
    if ctx.actor.grant != gate.ScopeGrant() or ctx.scopes.chosen_project not in ("", ctx.checkout.project):
        return []
    try:
        held_back = _follow(ctx)
    except (LoreError, OSError, project_id.GitFailed) as error:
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


def _store_mark(ctx: Context) -> str:
    """Return a hash that changes with any project's facts and proposals."""
    db = ctx.store.db()
    wanted = {stream_class(cls, verb) for cls in MEMORY_CLASSES for verb in ("put", "propose")}
    streams = [(stream, scope) for stream, scope in log.streams(db) if stream in wanted]
    return digest(*(head for stream, scope in sorted(streams) for head in log.heads(db, stream, scope)))


def _is_as_last_time(ctx: Context, look: _LastLook) -> bool:
    are_files_same = all(files.change_stamp(path) == stamp for path, stamp in look.stamps.items())
    return are_files_same and look.store_mark == _store_mark(ctx)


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
    writer = ctx.store.writer()
    with suppress(filelock.Timeout), filelock.FileLock(ctx.root / LOCK, mode=0o600, timeout=5):
        look = _last_look(ctx, top)
        git = GitHistory(top, ctx.env)
        project = ProjectFacts(ctx)
        watched = [*MAIN_FILES, rules_file.NAME, *project.known_files()]
        look.stamps = _stamps([*git.state_files(), *(top / name for name in watched)])
        look.held_back = 0
        if _has_anything_shared(top, project) and not git.is_between_commits():
            shared = SharedFiles(top, git, project.known_files())
            look.stamps = _stamps([top / name for name in shared.files]) | look.stamps
            if not shared.problems:
                findings = list(_Findings(ctx, shared, git, project))
                with writer.journal.transaction():
                    _withdraw_outdated(ctx, look, git, project, findings)
                    _stage(ctx, look, project, findings)
                    project.note_what_files_say(shared)
                    project.save_notes()
        look.store_mark = _store_mark(ctx)
        files.write_cache(_cache_file(ctx, top), msgspec.to_builtins(look))
    return look.held_back


def _stamps(paths: list[str | Path] | list[Path]) -> dict[str, list[int] | None]:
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


class _Findings:
    """What the files call for: at most one change for each fact, and a new fact for each guard that has none here."""

    def __init__(self, ctx: Context, shared: SharedFiles, git: GitHistory, project: ProjectFacts) -> None:
        self._ctx = ctx
        self._shared = shared
        self._git = git
        self._project = project
        self._finder = ChangeFinder(shared, git, project)
        self._rules = {rule.wording: rule for rule in reversed(shared.rules)}
        self._said = {line.wording for line in shared.lines}
        self._accounted_for = {wording for wordings in project.removed().values() for wording in wordings}

    def __iter__(self) -> Iterator[_Finding]:
        for fact in self._project.by_wording.values():
            self._accounted_for.update([Wording.of_value(fact.value), *self._project.earlier_wordings(fact)])
            if not fact.value.is_expired(self._ctx.clock()):
                yield from self._about_fact(fact)
        for rule in sorted(self._rules.values(), key=lambda rule: rule.line):
            if rule.guards and rule.wording in self._said and rule.wording not in self._accounted_for:
                draft = FactDraft(rule.wording.text, kind="rule", paths=rule.wording.paths, guards=rule.guards)
                group = self._ctx.scopes.group_for(self._project.groups[0], rule.wording.paths)
                yield _Finding(Change(group, draft.to_value(None), why=self._offer_text(rule)))

    @cached_property
    def _blame(self) -> dict[int, Commit]:
        return self._git.blame(rules_file.NAME)

    def _offer_text(self, rule: Rule) -> str:
        commit = self._blame.get(rule.line, Commit())
        return f"The repository's {rules_file.NAME} has this guard, from {commit}. It acts only if you approve."

    def _about_fact(self, fact: StoredFact) -> Iterator[_Finding]:
        group = self._ctx.scopes.group_holding(fact.item.cls, fact.item.scope)
        line_change = self._finder.change_of_line(fact)
        if line_change and not line_change.successor:
            yield _Finding(Change(group, None, fact, why=line_change.why), line_change.commit.id)
            return
        draft = self._reworded(fact, line_change)
        reasons = [line_change.why] if line_change and draft.text != "" else []
        guards, guard_reasons, commit = self._guards_for(fact, line_change)
        if line_change:
            commit = line_change.commit
        try:
            value = replace(draft, text=draft.text or fact.value.text, guards=guards).to_value(fact.value)
        except LoreError:  # `lore publish --check` names the line
            return
        if reasons or guard_reasons:
            yield _Finding(Change(group, value, fact, why=" ".join(reasons + guard_reasons)), commit.id)

    def _reworded(self, fact: StoredFact, line_change: LineChange | None) -> FactDraft:
        """Return the draft of the fact's new line. It has no text if there is nothing to propose."""
        successor = line_change.successor if line_change else None
        # Only a person can give a fact its first glob or take its last, so such a line is left as it is.
        if not successor or bool(successor.paths) != bool(fact.value.paths):
            return FactDraft("")
        is_same_place = successor.paths == Wording.of_value(fact.value).paths
        return FactDraft(successor.text, paths=None if is_same_place else successor.paths)

    def _guards_for(self, fact: StoredFact, line_change: LineChange | None) -> tuple[list[Guard], list[str], Commit]:
        """Return the guards that the rules file would leave the fact with, and why they differ from its own."""
        wordings = [Wording.of_value(fact.value), *self._project.earlier_wordings(fact)]
        if line_change and line_change.successor:
            wordings.insert(0, line_change.successor)
            self._accounted_for.add(line_change.successor)
        if self._said.isdisjoint(wordings):
            return list(fact.value.guards), [], Commit()
        rule = next((self._rules[wording] for wording in wordings if wording in self._rules), None)
        listed = rule.guards if rule else ()
        dropped, commit = self._finder.dropped_guards(fact, listed)
        reasons = []
        if dropped:
            reasons.append(f"Its guard in {rules_file.NAME} was changed or removed in {commit}.")
        decided = self._guards_decided_on(fact)
        added = [guard for guard in listed if guard not in decided]
        if rule and added and not dropped:
            reasons.append(self._offer_text(rule))
        return [*(guard for guard in fact.value.guards if guard not in dropped), *added], reasons, commit

    def _guards_decided_on(self, fact: StoredFact) -> set[Guard]:
        """Return the guards that the fact has, and those that the person took from it, or approved it without."""
        db = self._ctx.store.db()
        ops = log.of_item(db, fact.item, "applied")
        by_id = {op.id: op for op in ops}
        decided = set(fact.value.guards)
        for op in ops:
            is_rejection = isinstance(op.body, Reject) and op.body.mark
            if not op.value and not is_rejection:
                continue
            settled = [by_id[op_id] for op_id in op.frame.drops if op_id in by_id]
            offered = {guard for each in settled if _is_ours(each) for guard in _proposed_guards(each)}
            had = {guard for each in settled if each.value for guard in each.value.guards}
            follows_the_repository = op.value and any(map(_is_ours, settled))
            decided |= offered - had if follows_the_repository else offered | had
            if op.value:
                decided -= set(op.value.guards) - set(fact.value.guards)
        return decided | set(fact.value.guards)


def _is_ours(op: Op) -> bool:
    return isinstance(op.body, Propose) and op.body.origin.via == VIA_REPOSITORY


def _proposed_guards(op: Op) -> tuple[Guard, ...]:
    if isinstance(op.body, Propose) and op.body.value:
        return op.body.value.guards
    return ()


def _waiting(ctx: Context, project: ProjectFacts) -> list[tuple[Op, Propose]]:
    db = ctx.store.db()
    proposals = [found for group in project.groups for found in facts_query.open_proposals(db, group, ctx.clock())]
    return [(op, proposal) for op, proposal in proposals if _is_ours(op)]


def _asks_for(proposal: Propose, change: Change) -> bool:
    return proposal.value == change.content and proposal.was == (change.target.value if change.target else None)


def _withdraw_outdated(
    ctx: Context, look: _LastLook, git: GitHistory, project: ProjectFacts, findings: list[_Finding]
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


def _stage(ctx: Context, look: _LastLook, project: ProjectFacts, findings: list[_Finding]) -> None:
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
