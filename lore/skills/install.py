"""Keeping the agents' skill folders in line with the log."""

import os
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import filelock
from msgspec.structs import replace

from lore.agents.claude.setup import Claude
from lore.agents.codex.setup import Codex
from lore.base import files, sqlite
from lore.base.secrets.scrub import blanked
from lore.base.text import digest, short
from lore.core.context import Context
from lore.core.gate import Actor
from lore.core.model import skill_file
from lore.core.model.ops import Value, values, version
from lore.core.store import facts_apply, log, skills_apply
from lore.core.write import write_skills
from lore.core.write.changes import Result
from lore.errors import BadFile, InvalidName, InvalidSkill, Locked, LoreError
from lore.history.indexing.forgotten import Forgotten
from lore.skills import installed_folder
from lore.skills.installed_folder import Copy

BY_HAND = Actor("job", "edit")
_LOCK = "skills.lock"
_INSTALLED = "installed_skills"
_PATIENCE = 30


class Shelf(NamedTuple):
    """Where one agent finds skills."""

    reader: str  # the agent's name, or empty for a folder that is no agent's
    folder: Path
    others: list[Path]  # that it also reads

    def look(self, name: str) -> Copy:
        own = installed_folder.look(self.folder, name)
        rivals = (installed_folder.look(each, name) for each in self.others if own.state == "absent")
        return next((each for each in rivals if each.state == "foreign"), own)


class Placed(NamedTuple):
    reader: str
    copy: Copy
    proposal: str = ""  # that holds its edit

    @property
    def trouble(self) -> str:
        """Why the agent does not read the approved text, and what to do."""
        copy = self.copy
        waits = f" The edit waits as {short(self.proposal)} in `lore pending`." if self.proposal else ""
        return {
            "installed": "",
            "absent": f"{copy.file} is missing. Run `lore skills install`.",
            "foreign": f"{copy.folder} is not lore's, so it is left alone and stands in this skill's place.",
            "edited": f"{copy.file} was edited.{waits}",
            "broken": f"{copy.file} is left as it is. {copy.problem} "
            f"Mend that, or run `lore skills install --overwrite {copy.folder.name}`.",
        }[copy.state]


def shelves(ctx: Context) -> list[Shelf]:
    found = [Shelf("", Path(ctx.settings.expanded(each)), []) for each in ctx.settings["skills_dir"]]
    if not found:
        agents = (each for each in (Claude(ctx.env), Codex(ctx.env)) if each.uses_this_store())
        found = [Shelf(each.name, each.skill_folders[0], each.skill_folders[1:]) for each in agents]
    # One agent's folder may be a link to the other's.
    distinct = {os.path.realpath(each.folder): each for each in reversed(found)}
    return list(reversed(distinct.values())) or [Shelf("", ctx.root / "skills", [])]


def is_foreign(ctx: Context, name: str) -> bool:
    with suppress(OSError):
        return any(each.look(name).state == "foreign" for each in shelves(ctx))
    return False


def quietly(ctx: Context) -> dict[str, list[Placed]]:
    """Beside other work, which stands whatever happens here. The worker tries again, and doctor names the cause."""
    with suppress(LoreError, OSError, sqlite3.Error):
        return run(ctx)
    return {}


def run(ctx: Context, *, overwrite: str = "") -> dict[str, list[Placed]]:
    """Install, update and remove, and stage hand edits. Returns each skill's copies as they then are."""
    if not skills_apply.exist(ctx.store.db()):
        return {}
    if ctx.settings["disable_skills"] or not os.access(ctx.root, os.W_OK):
        return survey(ctx)
    try:
        with filelock.FileLock(ctx.root / _LOCK, timeout=_PATIENCE, mode=0o600):
            _withdraw_overtaken(ctx)
            had = _remembered(ctx, wanted := _wanted(ctx))
            placed: dict[str, list[Placed]] = {}
            for shelf in shelves(ctx):
                for name in sorted({*wanted, *had.intersection(installed_folder.owned(shelf.folder))}):
                    found = _align(ctx, shelf, name, wanted.get(name), overwrite=name == overwrite)
                    placed.setdefault(name, []).append(found)
    except filelock.Timeout:
        raise Locked("Another process is installing skills.") from None
    ctx.store.journal().has_skills = False
    return placed


def told(ctx: Context, results: list[Result]) -> list[Result]:
    """Installs at once, and adds to each result about a skill where it now is."""
    placed = quietly(ctx)
    notes = (_whereabouts(ctx, each, placed.get(each.skill, [])) if each.skill else "" for each in results)
    return [replace(each, note=f"{each.note} {note}".strip()) for each, note in zip(results, notes, strict=True)]


def _whereabouts(ctx: Context, result: Result, placed: list[Placed]) -> str:
    if result.status != "applied":
        return ""
    if ctx.settings["disable_skills"]:
        return "No file was changed, since disable_skills is set."
    paths = [str(each.copy.file) for each in placed if each.copy.state == "installed"]
    notes = [f"Installed as {' and '.join(paths)}."] if paths else []
    notes += filter(None, (each.trouble for each in placed if result.value or each.copy.state != "absent"))
    return " ".join(notes) if placed or not result.value else "It is not installed yet. Run `lore skills install`."


def survey(ctx: Context) -> dict[str, list[Placed]]:
    return {name: [Placed(each.reader, each.look(name)) for each in shelves(ctx)] for name in _wanted(ctx)}


def _wanted(ctx: Context) -> dict[str, Value]:
    return {each.value.skill: each.value for each in reversed(facts_apply.skills(ctx.store.db()))}


def _remembered(ctx: Context, wanted: Collection[str]) -> set[str]:
    """The names that this store installed. Another store may share the folder, and an erased skill leaves no name."""
    known = set((sqlite.get_meta(ctx.store.db(), _INSTALLED) or "").split())
    left = (name for shelf in shelves(ctx) for name in installed_folder.owned(shelf.folder) if digest(name) in known)
    names = {*left, *wanted}
    if (hashed := set(map(digest, names))) != known:
        with ctx.store.journal().transaction():
            sqlite.set_meta(ctx.store.db(), _INSTALLED, " ".join(sorted(hashed)))
    return names | {op.value.skill for op in skills_apply.writes(ctx.store.db()) if op.value}


def _align(ctx: Context, shelf: Shelf, name: str, value: Value | None, *, overwrite: bool) -> Placed:
    try:
        copy = shelf.look(name)
        is_current = bool(value and copy.value and copy.value.body == value.body)
        if copy.state == "edited" and (problem := _unfit(ctx, copy, is_current=is_current)):
            copy = copy._replace(state="broken", problem=problem)
        if copy.state == "foreign" or (copy.state == "broken" and not overwrite):
            return Placed(shelf.reader, copy)
        edit = copy.value if copy.state == "edited" and not is_current else None
        if proposal := _stage(ctx, copy, edit, is_retired=value is None):
            return Placed(shelf.reader, copy, proposal)
        if value is None:
            installed_folder.remove(copy)
            return Placed(shelf.reader, Copy(copy.folder, "absent"))
        is_done = is_current and copy.state == "installed" and not copy.proposal
        return Placed(shelf.reader, copy if is_done else installed_folder.install(copy, value))
    except (OSError, BadFile, InvalidSkill, InvalidName) as error:
        problem = error.message if isinstance(error, LoreError) else f"{error.strerror}."
        return Placed(shelf.reader, Copy(shelf.folder / name, "broken", problem=problem))


def _unfit(ctx: Context, copy: Copy, *, is_current: bool) -> str:
    """Why an edit can be neither staged nor overwritten."""
    if copy.has_secret and copy.value and (is_current or version(copy.value.body) == copy.written):
        return "A secret was written into it, which lore does not keep, so it gets no updates."
    if not is_current and copy.written not in (
        version(op.value.body) for op in skills_apply.writes(ctx.store.db()) if op.value
    ):
        return "It is an edit of a text that was erased, so it may hold the secret. `lore skills propose` stages it."
    return ""


def _stage(ctx: Context, copy: Copy, edit: Value | None, *, is_retired: bool) -> str:
    """In the place of an earlier edit of that file. Empty once a person has decided on this one."""
    journal, name, staged = ctx.store.journal(), copy.folder.name, ""
    edit = edit and skill_file.read(Forgotten(ctx.root).without_secrets(edit.body))
    earlier = log.get(ctx.store.db(), copy.proposal) if copy.proposal else None
    if edit and earlier and edit in values(earlier.body)[:1] and skills_apply.was_decided(ctx.store.db(), earlier):
        return ""
    if edit or earlier:
        with journal.transaction():
            if edit:
                why = f"{copy.file} was edited. That agent reads the edit already; rejecting it "
                why += "deletes the file, since the skill is retired." if is_retired else "restores the file."
                scopes = [
                    op.item.scope for op in skills_apply.writes(ctx.store.db()) if op.value and op.value.skill == name
                ]
                change = write_skills.change(journal, name, edit, ["user", *scopes][-1], why)
                result = write_skills.propose(ctx.store.writer(), change, BY_HAND, again=True)
                staged = result.id if result.status == "staged" else ""
            if earlier and earlier.id != staged and earlier in facts_apply.of(ctx.store.db(), earlier.item).live:
                write_skills.withdraw(journal, earlier, BY_HAND)
    if staged and staged != copy.proposal:
        installed_folder.sign(copy.folder, copy.written, staged)
    return staged


def erase(ctx: Context, spellings: Collection[str], *, apply: bool) -> list[Path]:
    """The installed files that have a secret, also those that were edited. With `apply` it is blanked in them."""
    found, wanted = [], _wanted(ctx)
    for copy in (shelf.look(name) for shelf in shelves(ctx) for name in installed_folder.owned(shelf.folder)):
        with suppress(LoreError, OSError):
            text = files.read_text(copy.file) if copy.state != "foreign" else None
            if text and any(each in text for each in spellings):
                found.append(copy.file)
                if apply:
                    _rewrite(copy, blanked(text, spellings), wanted.get(copy.folder.name))
    return found


def _rewrite(copy: Copy, text: str, value: Value | None) -> None:
    files.write(copy.file, [text.encode()])
    if copy.state == "installed":
        installed_folder.sign(copy.folder, version(text))
    else:
        # What else was edited in it is then an edit of the text that took the erased one's place.
        installed_folder.sign(copy.folder, version(value.body) if value else copy.written)


def _withdraw_overtaken(ctx: Context) -> None:
    """What lore itself set against a version that has gone. An edit that is still in its file is staged afresh."""
    for op, body in skills_apply.proposals(ctx.store.db()):
        if body.origin.actor == "job" and body.was != facts_apply.of(ctx.store.db(), op.item).value:
            with (journal := ctx.store.journal()).transaction():
                write_skills.withdraw(journal, op, BY_HAND)
