"""Installing skills: keeping the agents' skill folders in line with the log, and staging edits made by hand."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore.agents import registry
from lore.base import files, sqlite
from lore.base.secrets.scrub import redact
from lore.base.text import digest, short_id
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model import skill_file
from lore.core.model.ops import Op, Value, skill_version, values_in
from lore.core.scope import USER
from lore.core.store import facts_query, log, skills_query
from lore.core.write import write_skills
from lore.core.write.changes import WriteResult
from lore.errors import BadFile, InvalidName, InvalidSkill, Locked, LoreError
from lore.history.indexing.forgotten_filter import ForgottenFilter
from lore.skills import installed_folder
from lore.skills.installed_folder import SkillCopy

HAND_EDIT_ACTOR = Actor("job", "edit")
_LOCK = "skills.lock"
_INSTALLED_NAMES = "installed_skills"  # in meta: their digests
_LOCK_TIMEOUT = 30  # seconds


class SkillsDirectory(NamedTuple):
    """Where one agent finds skills."""

    agent: str  # the agent's name, or empty for a folder that is no agent's
    folder: Path
    other_folders: list[Path]  # that it also reads

    def inspect(self, name: str) -> SkillCopy:
        """Return the skill's copy here or, if there is none, someone else's of that name that the agent reads."""
        copy = installed_folder.inspect(self.folder, name)
        if copy.state == "absent":
            for other_folder in self.other_folders:
                rival = installed_folder.inspect(other_folder, name)
                if rival.state == "foreign":
                    return rival
        return copy


class Installation(NamedTuple):
    """One agent's copy of a skill."""

    agent: str
    copy: SkillCopy
    proposal: str = ""  # that holds its edit

    @property
    def problem(self) -> str:
        """Why the agent does not read the approved text, and what to do. Empty if it does."""
        copy = self.copy
        if copy.state == "installed":
            return ""
        if copy.state == "absent":
            return f"{copy.file} is missing. Run `lore skills install`."
        if copy.state == "foreign":
            return f"{copy.folder} is not lore's, so it is left alone and stands in this skill's place."
        if copy.state == "broken":
            remedy = f"Mend that, or run `lore skills install --overwrite {copy.folder.name}`."
            return f"{copy.file} is left as it is. {copy.problem} {remedy}"
        if self.proposal:
            return f"{copy.file} was edited. The edit waits as {short_id(self.proposal)} in `lore pending`."
        return f"{copy.file} was edited."


def directories(ctx: Context) -> list[SkillsDirectory]:
    """Return where skills are installed: in `skills_dir`, or else for the agents that use this store, or else in it."""
    candidates = _configured_directories(ctx)
    if not candidates:
        candidates = _agents_directories(ctx)
    if not candidates:
        return [SkillsDirectory("", ctx.root / "skills", [])]
    # Agents may share a folder, or one's may be a link to another's.
    distinct = {os.path.realpath(directory.folder): directory for directory in reversed(candidates)}
    return list(reversed(distinct.values()))


def _configured_directories(ctx: Context) -> list[SkillsDirectory]:
    folders = [ctx.settings.expand_home(folder) for folder in ctx.settings["skills_dir"]]
    return [SkillsDirectory("", Path(folder), []) for folder in folders]


def _agents_directories(ctx: Context) -> list[SkillsDirectory]:
    in_use = []
    for agent in registry.all_agents():
        if agent.skill_folders and agent.setup(ctx.env).takes_approved_skills():
            first, *others = [folder.absolute(ctx.env) for folder in agent.skill_folders]
            in_use.append(SkillsDirectory(agent.name, first, others))
    return in_use


def installed_texts(ctx: Context) -> Iterator[tuple[SkillCopy, str]]:
    """Yield each copy that is lore's and can be read, with its file's text."""
    for directory in directories(ctx):
        for name in installed_folder.owned_names(directory.folder):
            copy = directory.inspect(name)
            if copy.state == "foreign":
                continue
            try:
                text = files.read_text(copy.file, legacy=True)
            except (LoreError, OSError):
                continue
            if text:
                yield copy, text


def is_foreign(ctx: Context, name: str) -> bool:
    """Return whether an agent has a skill of this name that is not lore's."""
    with suppress(OSError):
        return any(directory.inspect(name).state == "foreign" for directory in directories(ctx))
    return False


def install_ignoring_errors(ctx: Context) -> dict[str, list[Installation]]:
    """Install beside other work, which stands whatever happens. The worker tries again, and doctor names the cause."""
    with suppress(LoreError, OSError, sqlite3.Error):
        return install(ctx)
    return {}


def install(ctx: Context, *, overwrite: str = "") -> dict[str, list[Installation]]:
    """Install, update and remove skills, and stage hand edits. Return each skill's copies as they then are."""
    if not skills_query.any_approved(ctx.store.db()):
        return {}
    if ctx.settings["disable_skills"] or not os.access(ctx.root, os.W_OK):
        return inspect_all(ctx)
    import filelock

    try:
        with filelock.FileLock(ctx.root / _LOCK, timeout=_LOCK_TIMEOUT, mode=0o600):
            _withdraw_outdated_proposals(ctx)
            copies = _update_all_copies(ctx, overwrite)
    except filelock.Timeout:
        raise Locked("Another process is installing skills.") from None
    ctx.store.journal().has_skill_changes = False
    return copies


def _update_all_copies(ctx: Context, name_to_overwrite: str) -> dict[str, list[Installation]]:
    approved = _approved_skills(ctx)
    own_names = _record_own_names(ctx, approved)
    copies: dict[str, list[Installation]] = {}
    for directory in directories(ctx):
        installed_names = own_names.intersection(installed_folder.owned_names(directory.folder))
        for name in sorted({*approved, *installed_names}):
            overwrite = name == name_to_overwrite
            updated = _update_copy(ctx, directory, name, approved.get(name), overwrite=overwrite)
            copies.setdefault(name, []).append(updated)
    return copies


def install_and_annotate(ctx: Context, results: list[WriteResult]) -> list[WriteResult]:
    """Install at once, and add to each result about a skill a note on where the skill now is."""
    copies = install_ignoring_errors(ctx)
    annotated = []
    for result in results:
        note = _note_on_files(ctx, result, copies.get(result.skill, []))
        annotated.append(replace(result, note=f"{result.note} {note}".strip()))
    return annotated


def _note_on_files(ctx: Context, result: WriteResult, installations: list[Installation]) -> str:
    if not result.is_skill or result.status != "applied":
        return ""
    if ctx.settings["disable_skills"]:
        return "No file was changed, since disable_skills is set."
    if result.value and not installations:
        return "It is not installed yet. Run `lore skills install`."
    notes = []
    copies = [installation.copy for installation in installations]
    paths = [str(copy.file) for copy in copies if copy.state == "installed"]
    if paths:
        notes.append(f"Installed as {' and '.join(paths)}.")
    for installation in installations:
        notes.append(installation.problem if result.value else _note_on_retired_copy(installation))
    return " ".join(filter(None, notes))


def _note_on_retired_copy(installation: Installation) -> str:
    copy = installation.copy
    if copy.state in ("edited", "broken"):
        return f"An agent still reads it: {installation.problem}"
    if installation.proposal:
        name = short_id(installation.proposal)
        return f"{copy.file} was edited. It is removed, and the edit is kept as proposal {name}."
    if copy.state == "absent":
        return ""
    return installation.problem


def inspect_all(ctx: Context) -> dict[str, list[Installation]]:
    """Return the copies of each approved skill as they are, and change nothing."""
    copies = {}
    for name in _approved_skills(ctx):
        copies[name] = [Installation(directory.agent, directory.inspect(name)) for directory in directories(ctx)]
    return copies


def _approved_skills(ctx: Context) -> dict[str, Value]:
    """Return the skills in force, by name. Of several with one name, the first counts."""
    return {fact.value.skill: fact.value for fact in reversed(facts_query.skills(ctx.store.db()))}


def _logged_values(ctx: Context) -> list[Value]:
    """Return every version of every skill that the log has."""
    return [op.value for op in skills_query.writes(ctx.store.db()) if op.value]


def _record_own_names(ctx: Context, approved_names: Collection[str]) -> set[str]:
    """Note and return the names that this store installs or installed.

    Another store may share the folder, and an erased skill leaves no name in the log.
    """
    saved_digests = set((sqlite.get_meta(ctx.store.db(), _INSTALLED_NAMES) or "").split())
    names = set(approved_names)
    for directory in directories(ctx):
        for name in installed_folder.owned_names(directory.folder):
            if digest(name) in saved_digests:
                names.add(name)
    digests = {digest(name) for name in names}
    if digests != saved_digests:
        with ctx.store.journal().transaction():
            sqlite.set_meta(ctx.store.db(), _INSTALLED_NAMES, " ".join(sorted(digests)))
    return names | {value.skill for value in _logged_values(ctx)}


def _update_copy(
    ctx: Context, directory: SkillsDirectory, name: str, approved: Value | None, *, overwrite: bool
) -> Installation:
    """Bring one copy in line with the approved text, which is None for a retired skill. A failure marks it broken."""
    try:
        copy, proposal = _install_or_stage(ctx, directory.inspect(name), approved, overwrite=overwrite)
    except OSError as error:
        problem = f"{error.strerror}."
    except (BadFile, InvalidSkill, InvalidName) as error:
        problem = error.message
    else:
        return Installation(directory.agent, copy, proposal)
    return Installation(directory.agent, SkillCopy(directory.folder / name, "broken", problem=problem))


def _install_or_stage(
    ctx: Context, copy: SkillCopy, approved: Value | None, *, overwrite: bool
) -> tuple[SkillCopy, str]:
    """Return the copy as it is afterwards, and the id of the proposal that holds its edit, if there is one."""
    is_current = bool(approved and copy.value and copy.value.body == approved.body)
    if copy.state == "edited":
        problem = _problem_with_edit(ctx, copy, is_current=is_current)
        if problem:
            copy = copy._replace(state="broken", problem=problem)
    if copy.state == "foreign" or (copy.state == "broken" and not overwrite):
        return copy, ""
    edit = None
    if copy.state == "edited" and not is_current:
        edit = copy.value
    proposal = _stage_edit(ctx, copy, edit, is_retired=approved is None)
    # A retired skill's file goes once its edit is safe in a proposal, which a secret in it is not.
    if proposal and (approved or copy.has_secret):
        return copy, proposal
    if approved is None:
        installed_folder.remove(copy)
        return SkillCopy(copy.folder, "absent"), proposal
    if is_current and copy.state == "installed" and not copy.proposal:
        return copy, ""
    return installed_folder.install(copy, approved), ""


def _problem_with_edit(ctx: Context, copy: SkillCopy, *, is_current: bool) -> str:
    """Return why an edit can be neither staged nor overwritten, or nothing if it can."""
    if copy.has_secret and copy.value:
        is_only_change = skill_version(copy.value.body) == copy.written_version
        if is_current or is_only_change:
            return "A secret was written into it, which lore does not keep, so it gets no updates."
    if is_current:
        return ""
    logged_versions = {skill_version(value.body) for value in _logged_values(ctx)}
    if copy.written_version not in logged_versions:
        return "It is an edit of a text that was erased, so it may hold the secret. `lore skills propose` stages it."
    return ""


def _stage_edit(ctx: Context, copy: SkillCopy, edit: Value | None, *, is_retired: bool) -> str:
    """Propose an edit, in the place of an earlier edit of that file, and return the proposal's id.

    The id is empty if there is no edit, or if a person has decided on this one.
    """
    journal = ctx.store.journal()
    if edit:
        edit = skill_file.parse(ForgottenFilter(ctx.root).without_secrets(edit.body))
    earlier = log.get(ctx.store.db(), copy.proposal) if copy.proposal else None
    if not edit and not earlier:
        return ""
    if edit and earlier and _was_decided(ctx, earlier, edit):
        return ""
    proposal = ""
    with journal.transaction():
        if edit:
            proposal = _propose_edit(ctx, copy, edit, is_retired=is_retired)
        if earlier and earlier.id != proposal and _is_open(ctx, earlier):
            write_skills.withdraw(journal, earlier, HAND_EDIT_ACTOR)
    if proposal and proposal != copy.proposal:
        installed_folder.write_receipt(copy.folder, copy.written_version, proposal)
    return proposal


def _is_open(ctx: Context, proposal: Op) -> bool:
    return proposal in facts_query.item_state(ctx.store.db(), proposal.item).live


def _was_decided(ctx: Context, proposal: Op, edit: Value) -> bool:
    """Return whether the proposal is of this very edit, and a person has approved or rejected it."""
    return edit in values_in(proposal.body)[:1] and skills_query.was_decided(ctx.store.db(), proposal)


def _propose_edit(ctx: Context, copy: SkillCopy, edit: Value, *, is_retired: bool) -> str:
    """Propose the edit in the scope that the skill last had, and return the id. Call it inside a transaction."""
    name = copy.folder.name
    why = f"{copy.file} was edited. That agent reads the edit already; rejecting it restores the file."
    if is_retired:
        why = f"{copy.file} was edited, and the skill is retired. Approving brings it back with that edit."
    scope = USER
    for op in skills_query.writes(ctx.store.db()):
        if op.value and op.value.skill == name:
            scope = op.item.scope
    change = write_skills.plan_change(ctx.store.journal(), name, edit, scope, why)
    result = write_skills.propose(ctx.store.writer(), change, HAND_EDIT_ACTOR, again=True)
    if result.status != "staged":
        return ""
    return result.id


def erase(ctx: Context, spellings: Collection[str], *, apply: bool) -> list[Path]:
    """Return the installed files that have a secret, also those that were edited. With `apply`, blank it in them."""
    approved = _approved_skills(ctx)
    paths = []
    for copy, text in installed_texts(ctx):
        if not any(spelling in text for spelling in spellings):
            continue
        paths.append(copy.file)
        if apply:
            with suppress(LoreError, OSError):
                _rewrite(copy, redact(text, spellings), approved.get(copy.folder.name))
    return paths


def _rewrite(copy: SkillCopy, text: str, approved: Value | None) -> None:
    files.write(copy.file, [text.encode()])
    if copy.state == "installed":
        installed_folder.write_receipt(copy.folder, skill_version(text))
    elif approved:
        # What else was edited in it is then an edit of the text that took the erased one's place.
        installed_folder.write_receipt(copy.folder, skill_version(approved.body))
    else:
        installed_folder.write_receipt(copy.folder, copy.written_version)


def _withdraw_outdated_proposals(ctx: Context) -> None:
    """Withdraw what lore itself proposed against a version that has gone. An edit still in its file is staged again."""
    for op, body in skills_query.proposals(ctx.store.db()):
        if body.origin.actor == "job" and body.was != facts_query.item_state(ctx.store.db(), op.item).value:
            journal = ctx.store.journal()
            with journal.transaction():
                write_skills.withdraw(journal, op, HAND_EDIT_ACTOR)
