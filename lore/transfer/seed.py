"""`lore sync seed`: importing just the facts in LORE's files in the store's folder, as far as they can be placed."""

from contextlib import suppress
from functools import partial

from lore.base import sqlite, sqlite_errors
from lore.base.text import digest
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Act
from lore.core.model.facts import Draft
from lore.core.model.merge import mark
from lore.core.scope import Scope
from lore.errors import BadFile, InvalidValue, LoreError
from lore.transfer.formats import detect, lore_v1_files, lore_v1_store
from lore.transfer.formats.guess_project import Places
from lore.transfer.formats.lore_v1_files import FactFile
from lore.transfer.formats.records import Statement, Trouble
from lore.transfer.import_memories import REFUSALS, Memories
from lore.transfer.report import Report


def seed_facts(ctx: Context, *, apply: bool) -> Report:
    """Propose each fact once, whoever runs this: LORE's agents wrote unreviewed. The report lists all of them."""
    gate.require(ctx.actor, Act.CONFIGURE, "seed the log")
    report = Report(detect.OLD_STORE, batch="", max_listed=None)
    importer = Memories(ctx, report, default_scope="", apply=apply)
    projects = _find_projects(ctx)
    approved_hashes = lore_v1_files.read_approved_hashes(ctx.root)
    for file in lore_v1_files.fact_files(ctx.root):
        try:
            records = list(lore_v1_files.read_facts(file, partial(_require_scope, projects), approved_hashes))
        except (LoreError, OSError) as error:
            report.note(Trouble(file.name, str(sqlite_errors.named(error, str(ctx.root)))))
            continue
        if not records:
            continue
        with importer.transaction():
            for record in records:
                if isinstance(record, Trouble):
                    report.note(record)
                    continue
                try:
                    receipt = _receipt_key(file, record)
                    if sqlite.get_meta(ctx.store.db(), receipt):
                        report.counts["known"] += 1
                        continue
                    importer.statement(record)
                except REFUSALS as error:
                    report.note(Trouble(record.where, error.message))
                    continue
                if apply:
                    sqlite.set_meta(ctx.store.db(), receipt, "1")
    return report


def _find_projects(ctx: Context) -> Places:
    """Return the projects as an import finds them, and also the one that the caller is in."""
    projects = Places("lore", ctx.env, Scope.of_machine(ctx.scopes.place.host))
    folders_here = (ctx.checkout.folder, ctx.checkout.top)
    with suppress(BadFile), lore_v1_store.open_database(ctx.root) as db:
        lore_v1_store.find_projects(db, projects, folders_here)
        return projects
    lore_v1_store.find_projects(None, projects, folders_here)  # the facts do not need a sound database
    return projects


def _require_scope(projects: Places, file: FactFile) -> str:
    """Return the scope of a file's facts. Raise where an import would keep them under a stand-in."""
    scope = lore_v1_store.file_scope(projects, file)
    if file.kind == "machine" and scope != projects.host:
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
    assert isinstance(statement.content, Draft)
    return f"seeded:{digest(file.name, mark(statement.content.over(None)))}"
