"""`lore publish`: writes facts into the checkout's instruction files, or takes them out. It never commits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from lore.base import files, project_id
from lore.base.text import excerpt, short_id
from lore.core import gate
from lore.core.context import Context
from lore.core.find_by_name import FactSelector, find_fact, parse_id_prefix
from lore.core.gate import Action
from lore.core.model.facts import StoredFact
from lore.core.scope import Scope
from lore.core.store import checkouts
from lore.core.write.changes import WriteResult
from lore.errors import BadFile, InvalidValue, Locked, LoreError, MatchNotFound
from lore.publishing import exact_file, render_publishing
from lore.publishing.edit_files import FileEditor
from lore.publishing.exact_file import ExactFile
from lore.publishing.fact_line import Wording
from lore.publishing.find_changes import ChangeFinder, LineChange
from lore.publishing.git_history import GitHistory
from lore.publishing.project_facts import LOCK, ProjectFacts
from lore.publishing.publish_shapes import ChangedFile, Publication, PublishedFact
from lore.publishing.publishable import why_not_from_here, why_not_publishable
from lore.publishing.shared_files import SharedFiles
from lore.review import change_scope, decide


class PublishRequest(NamedTuple):
    ids: Sequence[str] = ()
    everything: bool = False
    file: Path | None = None  # from the caller's folder
    remove: bool = False
    dry_run: bool = False


@contextmanager
def reading_git(ctx: Context) -> Iterator[GitHistory]:
    """Yield the history of the caller's checkout. A failure of git becomes an error that names it."""
    if ctx.checkout.problem:
        raise BadFile(ctx.checkout.problem, hint="Run `lore doctor`.")
    try:
        yield GitHistory(ctx.checkout.top, ctx.env)
    except project_id.GitFailed as error:
        raise BadFile(f"git could not read {ctx.checkout.top}: {error}.") from None


def publish(ctx: Context, request: PublishRequest) -> Publication:
    """Bring the files in line with the facts that are named: all of the files, or none."""
    if not request.dry_run:
        gate.require(ctx.actor, Action.OVERRULE, "publish a fact")
    with _locked(ctx) if ctx.store.exists else nullcontext(), reading_git(ctx) as git:
        project = ProjectFacts(ctx)
        shared = SharedFiles(ctx.checkout.top, git, project.known_files())
        editor = FileEditor(ctx, shared, git, request.file)
        shared.require_sound()
        if request.remove:
            outcomes = _take_out(ctx, request, project, editor)
        else:
            outcomes = _put_in(ctx, request, project, editor, ChangeFinder(ctx, shared, git, project))
        changed = editor.finish()
        if not request.dry_run:
            exact_file.write_all(shared.top, changed)
            project.note_files(file.name for file in changed if file is not shared.rules_file)
            project.note_what_files_say(shared)
            project.save_notes()
    return Publication(outcomes, list(map(_changed_file, changed)), editor.notes, request.dry_run)


def require_publishable(ctx: Context, proposal_ids: Sequence[str], scope: str | None = None) -> None:
    """Raise before proposals are approved if it is plain that they could not be published."""
    gate.require(ctx.actor, Action.OVERRULE, "publish a fact")
    for item in decide.find(ctx, proposal_ids):
        why = why_not_from_here(ctx, change_scope.in_scope(ctx, item, scope).entry.item)
        if why:
            message = f"{short_id(item.entry.id)} cannot be published, so it was not approved. {why}"
            raise InvalidValue(message, hint="Approve it without publishing.")
    with reading_git(ctx) as git:
        SharedFiles(ctx.checkout.top, git).require_sound()


def publish_approved(ctx: Context, results: Sequence[WriteResult]) -> Publication:
    """Publish the facts that were just approved, and take out the lines of those whose removal was."""
    facts: list[PublishedFact] = []
    changed: list[ChangedFile] = []
    notes: list[str] = []
    for is_removal in (False, True):
        ids = [result.id for result in results if result.removal == is_removal]
        if ids:
            publication = publish(ctx, PublishRequest(ids, remove=is_removal))
            facts += publication.facts
            changed += publication.files
            notes += publication.notes
    return Publication(facts, changed, notes, dry_run=False)


def publish_and_report(ctx: Context, approved: WriteResult, *, with_diff: bool = True) -> list[str]:
    """Publish a fact that a key has just approved, and return what to show. A failure does not end the review."""
    try:
        publication = publish_approved(ctx, [approved])
    except LoreError as error:
        return [render_publishing.not_published_line(error, [approved])]
    if with_diff:
        return render_publishing.publication_lines(publication)
    return [*publication.notes, render_publishing.summary(publication)]


@contextmanager
def _locked(ctx: Context) -> Iterator[None]:
    import filelock

    try:
        with filelock.FileLock(ctx.root / LOCK, mode=0o600, timeout=files.LOCK_TIMEOUT):
            yield
    except filelock.Timeout:
        raise Locked("Another lore is reading or writing the instruction files.") from None


def _put_in(
    ctx: Context, request: PublishRequest, project: ProjectFacts, editor: FileEditor, finder: ChangeFinder
) -> list[PublishedFact]:
    outcomes = []
    if request.everything:
        facts = list(project.by_wording.values())
    else:
        facts = list(dict.fromkeys(_find(ctx, typed) for typed in request.ids))
    line_changes = [finder.change_of_line(fact) for fact in facts]  # before any file is edited
    for fact, line_change in zip(facts, line_changes, strict=True):
        name = short_id(fact.item.key)
        why = why_not_publishable(ctx, fact.item, fact.value, fact.machine)
        if request.everything:
            why = why or _why_only_by_name(ctx, fact, project, line_change)
        if why and not request.everything:
            message = f'{name}, "{excerpt(fact.text)}", cannot be published. Nothing was written.'
            raise InvalidValue(message, hint=why)
        if why:
            outcomes.append(PublishedFact(name, fact.text, "skipped", why=why))
            continue
        project.notes.withdrawn.discard(fact.item.key)
        project.notes.copies.pop(fact.item.key, None)
        project.notes.wordings[fact.item.key] = Wording.of_value(fact.value).mark
        earlier = project.earlier_wordings(fact)
        if line_change and line_change.successor and line_change.rewords(fact.text):
            earlier.append(line_change.successor)
        holders, is_changed = editor.put(fact, earlier, project.past_guards(fact))
        outcomes.append(PublishedFact(name, fact.text, "published" if is_changed else "unchanged", holders))
    return outcomes


def _why_only_by_name(ctx: Context, fact: StoredFact, project: ProjectFacts, line_change: LineChange | None) -> str:
    """Return why `--all` leaves out a fact that the person may still publish by its id."""
    own_projects = checkouts.aliases(ctx.store.db(), ctx.scopes.location.project)
    if Scope(fact.item.scope).project not in own_projects:
        return "It belongs to a linked project. To publish it here, name it."
    if fact.item.key in project.notes.withdrawn:
        return "You took it out of the files. To publish it again, name it."
    personal_file = project.personal_file_of(fact)
    if personal_file and fact.item.key not in project.notes.wordings:
        return f"It came from your own {personal_file}. To share it with the team, name it."
    if line_change:
        return f"{line_change.why} To write yours again, name it."
    if fact.value.expires:
        return "It expires, and a line in a file does not. To publish it anyway, name it."
    return ""


def _take_out(ctx: Context, request: PublishRequest, project: ProjectFacts, editor: FileEditor) -> list[PublishedFact]:
    wordings_by_key = project.removed()
    for fact in project.facts:
        wordings_by_key[fact.item.key] = [Wording.of_value(fact.value), *project.earlier_wordings(fact)]
    keys = list(wordings_by_key)
    if not request.everything:
        keys = list(dict.fromkeys(_key_to_take_out(ctx, typed, keys) for typed in request.ids))
    outcomes = []
    for key in keys:
        wordings = wordings_by_key[key]
        changed = editor.take_out(wordings)
        if changed or not request.everything:
            project.notes.copies.pop(key, None)
            if not editor.is_still_published(wordings):
                project.notes.withdrawn.add(key)
            status = "removed" if changed else "unchanged"
            outcomes.append(PublishedFact(short_id(key), wordings[0].text, status, changed))
    return outcomes


def _key_to_take_out(ctx: Context, typed: str, keys: list[str]) -> str:
    """Return the key of a fact of this project, which may be gone from memory."""
    matches = [key for key in keys if key.startswith(parse_id_prefix(typed))]
    if len(matches) == 1:
        return matches[0]
    fact = _find(ctx, typed)
    why = why_not_from_here(ctx, fact.item)
    raise MatchNotFound(f"No fact of this project has the id {short_id(fact.item.key)}.", hint=why)


def _find(ctx: Context, typed: str) -> StoredFact:
    return find_fact(ctx, FactSelector(id=typed))[1]


def _changed_file(file: ExactFile) -> ChangedFile:
    before = Counter(line.rstrip("\r\n") for line in file.original_lines)
    after = Counter(file.bare_lines)
    return ChangedFile(file.name, list((after - before).elements()), list((before - after).elements()))
