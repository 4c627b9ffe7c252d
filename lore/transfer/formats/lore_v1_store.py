"""A store of LORE (docwilde/LORE): its Markdown files, its queue, its skills and its state.db."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from lore.base import files, parse_dates, project_id
from lore.core.model import skill_file
from lore.core.model.conversations import SKILL_FILE, ThreadEntry
from lore.core.model.facts import FactDraft
from lore.core.model.ops import BeliefStatus, Value
from lore.core.scope import USER, Scope
from lore.errors import LoreError
from lore.transfer.formats import foreign_sqlite, lore_v1_beliefs, lore_v1_files
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.lore_v1_beliefs import PROJECT_PREFIX
from lore.transfer.formats.lore_v1_files import FactFile
from lore.transfer.formats.records import (
    ImportProblem,
    Message,
    Observation,
    Record,
    Statement,
    UnplacedScope,
    make_thread,
)

DATABASE = "state.db"
_LEARNED_MARK = "lore-learned"  # near the top of each skill that LORE wrote
_MARK_WITHIN = 600
_MAX_PROPOSAL_BYTES = 1 << 20


def is_store(folder: Path) -> bool:
    return (folder / "USER.md").is_file() or (folder / DATABASE).is_file() or any(folder.glob("projects/*/MEMORY.md"))


def read(root: Path, env: Mapping[str, str], machine_scope: str) -> Iterator[Record]:
    """Yield everything in a store. `machine_scope` is this machine's."""
    projects = ProjectFinder("lore", env, machine_scope)
    with open_database(root) as db:
        if db:
            find_projects(db, projects)
        yield from _read_facts(root, projects)
        yield from _read_skills(root)
        yield from _read_proposals(root, projects)
        if db:
            yield from lore_v1_beliefs.read_beliefs(db, projects.scope_for)
            yield from _read_conversations(db, projects)
    yield from projects.unplaced()


def open_database(root: Path) -> AbstractContextManager[sqlite3.Connection | None]:
    """Open a store's state.db, if it has one."""
    if not (root / DATABASE).is_file():
        return nullcontext()
    return foreign_sqlite.open_read_only(root / DATABASE)


def find_projects(db: sqlite3.Connection | None, projects: ProjectFinder, more_folders: Iterable[Path] = ()) -> None:
    """Tell `projects` which project each slug stands for, by what the database recorded and by `more_folders`."""
    folders_by_slug: dict[str, set[str]] = defaultdict(set)
    if db:
        for row in foreign_sqlite.rows(db, "sync_projects"):
            key = str(row.get("project_key", ""))
            if project_id.is_full_id(key) and "slug" in row:
                projects.set_project(str(row["slug"]), project_id.from_name(key))
        for row in foreign_sqlite.rows(db, "sessions"):
            folders_by_slug[str(row.get("project", ""))].add(str(row.get("cwd", "")))
    for folder in more_folders:
        slug = lore_v1_files.folder_slug(str(folder))
        # Only another folder of that slug casts doubt on this one, not a conversation that ran elsewhere.
        rivals = {other for other in folders_by_slug[slug] if lore_v1_files.folder_slug(other).startswith(slug)}
        folders_by_slug[slug] = {str(folder), *rivals}
    for slug, folders in folders_by_slug.items():
        projects.add_folders(slug, folders, is_slug=True)


def file_scope(projects: ProjectFinder, file: FactFile) -> str:
    """Return the scope of the facts in a file."""
    if file.kind == "user":
        return USER
    if file.kind == "machine":
        return _host_scope(projects, file.owner)
    return projects.scope_for(file.owner)


def _host_scope(projects: ProjectFinder, slug: str) -> str:
    if slug == lore_v1_files.host_slug(project_id.host_name()):
        return projects.machine_scope
    return Scope.of_machine(slug)


def _read_facts(root: Path, projects: ProjectFinder) -> Iterator[Record]:
    approved_hashes = lore_v1_files.read_approved_hashes(root)
    for file in lore_v1_files.fact_files(root):
        if file.kind == "machine":
            scope = _host_scope(projects, file.owner)
            if scope != projects.machine_scope:
                yield UnplacedScope(file.owner, scope, "It is another machine, where its own store can be imported.")
        yield from lore_v1_files.read_facts(file, partial(file_scope, projects), approved_hashes)


def _read_skills(root: Path) -> Iterator[Record]:
    paths = sorted(root.glob(f"skills/*/{SKILL_FILE}"))
    if root.name == "lore":
        paths += sorted(root.parent.glob(f"skills/*/{SKILL_FILE}"))
    for path in paths:
        try:
            text = files.read_text(path, limit=skill_file.MAX_FILE_BYTES, legacy=True) or ""
            if _LEARNED_MARK in text[:_MARK_WITHIN] and not (path.parent / ".lore").exists():
                yield Statement(str(path), USER, skill_file.parse(text))
        except LoreError as error:
            with open(path, "rb") as file:
                if _LEARNED_MARK.encode() in file.read(_MARK_WITHIN):
                    yield ImportProblem(str(path), error.message)


def parse_skill(name: str, body: str, description: str = "") -> Value:
    """Return a skill from a proposal or a bundle, where the body may lack its front matter."""
    if body.lstrip().startswith("---"):
        return skill_file.parse(body)
    if not description:
        lines = (line.strip("# ") for line in body.split("\n"))
        first_line = next((line for line in lines if line), name)
        description = first_line[:500]
    return skill_file.compose(name, description, body)


def _read_proposals(root: Path, projects: ProjectFinder) -> Iterator[Record]:
    """Yield the proposals that wait, and of the archived ones those that were rejected."""
    for path in sorted(root.glob("pending/*.json")) + sorted(root.glob("pending/archive/*.json")):
        where = path.relative_to(root).as_posix()
        try:
            item = json.loads(files.read_text(path, limit=_MAX_PROPOSAL_BYTES) or "")
            if item.get("status") == "rejected" or path.parent.name == "pending":
                yield read_proposal(where, item, partial(_proposal_scope, item, projects))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, LoreError) as error:
            cause = getattr(error, "message", error)
            yield ImportProblem(where, f"It is no proposal that lore can read: {cause}")


def _proposal_scope(item: Mapping[str, Any], projects: ProjectFinder) -> str:
    subject = str(item.get("subject") or item.get("scope") or "project")
    if item.get("kind") == "skill" or subject.startswith("user"):
        return USER
    if subject == "machine":
        if item.get("host"):
            return _host_scope(projects, str(item["host"]))
        return projects.machine_scope
    if subject.startswith(PROJECT_PREFIX):
        return projects.scope_for(subject.removeprefix(PROJECT_PREFIX))
    return projects.scope_for(str(item.get("project")))


def read_proposal(where: str, item: Mapping[str, Any], find_scope: Callable[[], str]) -> Record:
    """Return the record for an item of LORE's queue. Its scope is looked up only if the item is carried over."""
    kind = item["kind"]
    action = item.get("action") or "add"
    is_rejected = item.get("status") == "rejected"
    if action in ("remove", "retire", "retract") or kind not in ("memory", "filemap", "skill", "belief"):
        return ImportProblem(where, f"A proposal to {action} a {kind} entry is not carried over.", damaged=False)
    if kind == "belief":
        status: BeliefStatus = "archived" if is_rejected else "active"
        return Observation(where, find_scope(), str(item["claim"]), status=status)
    content: FactDraft | Value
    if kind == "skill":
        content = parse_skill(str(item["name"]), str(item["body"]), str(item.get("description") or ""))
    elif kind == "memory":
        content = FactDraft(str(item["text"]))
    else:
        content = FactDraft(str(item["purpose"]), path=str(item["path"]))
    why = "It was not yet reviewed there. "
    if item.get("match"):
        why += f"It was to replace “{str(item['match'])[:300]}”."
    return Statement(where, find_scope(), content, why, was_in_force=False, rejected=is_rejected)


def _read_conversations(db: sqlite3.Connection, projects: ProjectFinder) -> Iterator[Record]:
    folders = {row.get("session_id"): str(row.get("cwd", "")) for row in foreign_sqlite.rows(db, "sessions")}
    for number, row in enumerate(foreign_sqlite.rows(db, "msg"), 1):
        session_id = str(row.get("session_id"))
        engine = "codex" if session_id.startswith("codex:") else "claude"
        scope = projects.scope_for(str(row.get("project")))
        thread = make_thread(engine, session_id.removeprefix("codex:"), scope, folders.get(session_id, ""))
        role = row["role"] if row.get("role") in ("user", "assistant") else "output"
        at = parse_dates.recorded_or_zero(row.get("ts"))
        entry = ThreadEntry(role, str(row.get("content", "")), at=at)
        yield Message(f"msg, row {number:,}", thread, entry)
