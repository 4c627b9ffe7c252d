"""Erasing a secret and forgetting conversations outside the log and the index: in traces, skills and other files.

These are steps of the table in data_owners.py. A "listed" secret or conversation is one in forgotten.json.
"""

import sqlite3
from typing import Any

import msgspec

from lore.base import files
from lore.core.context import Context
from lore.core.model.secret_fingerprints import ErasedSecrets
from lore.erasing.jobs import EraseJob, ForgetJob
from lore.history.db import threads
from lore.history.indexing import update_index
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.history.semantic import prune_vectors
from lore.skills import experiment_reports, install_skills, trace_files
from lore.skills.json_folder import JsonFolder
from lore.skills.trace_files import Trace

# The list of what was forgotten


def list_as_forgotten(ctx: Context, job: ForgetJob) -> None:
    with update_index.open_for_writing(ctx, job.progress):  # so that nobody is still indexing by the old list
        forgotten = ForgottenFilter(ctx.root)
        if job.plan.project:
            # This also covers what is on disk but not in the index, as while the project is excluded.
            forgotten.add_project(job.plan.project, job.plan.at)
        forgotten.add_conversations(job.plan.conversations)


# Traces, and the reports of experiments


def find_in_traces(ctx: Context, job: EraseJob) -> None:
    job.report.files += trace_files.folder(ctx.root).files_containing(job.spellings)


def erase_in_traces(ctx: Context, job: EraseJob) -> None:
    _delete_with_spellings(trace_files.folder(ctx.root), job.spellings)


def erase_listed_in_traces(ctx: Context, _index: sqlite3.Connection, secrets: ErasedSecrets) -> None:
    _delete_with_secrets(trace_files.folder(ctx.root), secrets)


def forget_traces(ctx: Context, job: ForgetJob) -> None:
    def is_forgotten(trace: Trace) -> bool:
        if job.plan.project and trace.project in job.plan.project.ids:
            return True
        return trace.conversation in job.plan.conversations

    trace_files.folder(ctx.root).delete_where(is_forgotten)


def forget_listed_traces(ctx: Context, index: sqlite3.Connection, forgotten: ForgottenFilter) -> None:
    """Delete the traces of the listed conversations, and of those that the index has of a listed project."""
    conversations = set(forgotten.conversations)
    for thread in threads.without_documents(index):
        if forgotten.covers(thread):
            conversations.add(thread.conversation)
    trace_files.folder(ctx.root).delete_where(lambda trace: trace.conversation in conversations)


def find_in_reports(ctx: Context, job: EraseJob) -> None:
    job.report.files += experiment_reports.folder(ctx.root).files_containing(job.spellings)


def erase_in_reports(ctx: Context, job: EraseJob) -> None:
    _delete_with_spellings(experiment_reports.folder(ctx.root), job.spellings)


def erase_listed_in_reports(ctx: Context, _index: sqlite3.Connection, secrets: ErasedSecrets) -> None:
    _delete_with_secrets(experiment_reports.folder(ctx.root), secrets)


def _delete_with_spellings(documents: JsonFolder[Any], spellings: list[str]) -> None:
    for path in documents.files_containing(spellings):
        files.remove(path)


def _delete_with_secrets(documents: JsonFolder[Any], secrets: ErasedSecrets) -> None:
    documents.delete_where(lambda document: _holds_secret(msgspec.to_builtins(document), secrets))


def _holds_secret(data: object, secrets: ErasedSecrets) -> bool:
    """Return whether any string in this JSON holds a secret."""
    if isinstance(data, dict):
        return _holds_secret(list(data.values()), secrets)
    if isinstance(data, list | tuple):
        return any(_holds_secret(part, secrets) for part in data)
    return isinstance(data, str) and bool(secrets.found_in(data))


# The notes of failures


def delete_hook_failure(ctx: Context, *_: object) -> None:
    files.remove(ctx.root / files.HOOK_FAILURE)


def delete_worker_failure(ctx: Context, *_: object) -> None:
    """Delete the note, since a model's error can quote what it was sent. If the failure lasts, it is noted again."""
    files.remove(ctx.root / files.WORKER_FAILURE)


# Installed skills


def find_in_skills(ctx: Context, job: EraseJob) -> None:
    job.report.files += install_skills.erase(ctx, job.spellings, apply=False)


def erase_in_skills(ctx: Context, job: EraseJob) -> None:
    install_skills.erase(ctx, job.spellings, apply=True)


def erase_listed_in_skills(ctx: Context, _index: sqlite3.Connection, secrets: ErasedSecrets) -> None:
    spellings: set[str] = set()
    for _copy, text in install_skills.installed_texts(ctx):
        spellings.update(secrets.found_in(text))
    if spellings:
        install_skills.erase(ctx, spellings, apply=True)


# Vectors


def delete_stale_vectors(ctx: Context, *_: object) -> None:
    """Delete the vectors of the facts and beliefs that are gone from the log, or have changed there."""
    prune_vectors.notes(ctx)
