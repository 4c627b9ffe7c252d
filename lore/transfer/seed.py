"""`lore sync seed`: importing just the facts in LORE's files in the store's folder, as far as they can be placed."""

from contextlib import suppress
from functools import partial

from lore.base import sqlite, sqlite_errors
from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.facts import FactDraft
from lore.core.model.merge_and_conflicts import change_mark
from lore.core.scope import Scope
from lore.errors import BadFile, InvalidValue, LoreError
from lore.transfer.formats import detect, lore_v1_files, lore_v1_store
from lore.transfer.formats.find_project import ProjectFinder
from lore.transfer.formats.lore_v1_files import FactFile
from lore.transfer.formats.records import ImportProblem, Statement
from lore.transfer.import_memories import REFUSALS, MemoryImporter
from lore.transfer.import_report import ImportReport


def seed_facts(ctx: Context, *, apply: bool) -> ImportReport:
    """Propose each fact once, and return a report that lists them all.

    They are only proposed, even if a person runs this, since LORE's agents wrote unreviewed.
    """
    gate.require(ctx.actor, Action.CONFIGURE, "seed the log")
    report = ImportReport(detect.V1_STORE, batch="", max_listed=None)
    importer = MemoryImporter(ctx, report, default_scope="", apply=apply)
    projects = _find_projects(ctx)
    approved_hashes = lore_v1_files.read_approved_hashes(ctx.root)
    for file in lore_v1_files.fact_files(ctx.root):
        try:
            records = list(lore_v1_files.read_facts(file, partial(_require_scope, projects), approved_hashes))
        except (LoreError, OSError) as error:
            cause = sqlite_errors.to_lore_error(error, str(ctx.root))
            report.add_problem(ImportProblem(file.name, str(cause)))
            continue
        if not records:
            continue
        with importer.transaction():
            for record in records:
                if isinstance(record, ImportProblem):
                    report.add_problem(record)
                    continue
                try:
                    receipt = _receipt_key(file, record)
                    if sqlite.get_meta(ctx.store.db(), receipt):
                        report.counts["known"] += 1
                        continue
                    importer.add_statement(record)
                except REFUSALS as error:
                    report.add_problem(ImportProblem(record.where, error.message))
                    continue
                if apply:
                    sqlite.set_meta(ctx.store.db(), receipt, "1")
    return report


def _find_projects(ctx: Context) -> ProjectFinder:
    """Return the projects as an import finds them, and also the one that the caller is in."""
    projects = ProjectFinder("lore", ctx.env, Scope.of_machine(ctx.scopes.location.host))
    folders_here = (ctx.checkout.folder, ctx.checkout.top)
    with suppress(BadFile), lore_v1_store.open_database(ctx.root) as db:
        lore_v1_store.find_projects(db, projects, folders_here)
        return projects
    lore_v1_store.find_projects(None, projects, folders_here)  # the facts do not need a sound database
    return projects


def _require_scope(projects: ProjectFinder, file: FactFile) -> str:
    """Return the scope of a file's facts. Raise where an import would keep them under a stand-in."""
    scope = lore_v1_store.file_scope(projects, file)
    if file.kind == "machine" and scope != projects.machine_scope:
        raise InvalidValue("It is about another machine.", hint="Seed it there.")
    if file.kind in ("project", "filemap") and not projects.is_placed(file.owner):
        raise InvalidValue(
            "Its project cannot be told for certain.",
            hint="Run this inside that project's folder, or add its facts by hand.",
        )
    return scope


def _receipt_key(file: FactFile, statement: Statement) -> str:
    """Return the key of the meta row which says that a fact was seeded.

    The importer knows only what it proposed itself. The row also keeps a fact that was here already, or that an
    earlier release seeded, from coming back after it was edited, removed or erased.
    """
    assert isinstance(statement.content, FactDraft)
    return f"seeded:{digest(file.name, change_mark(statement.content.to_value(None)))}"
