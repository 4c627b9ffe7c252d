"""`lore publish --check`: whether the checkout's files are sound, and agree with the facts. It changes nothing."""

from collections.abc import Iterator

from lore.base.secrets.scrub import scrub
from lore.base.text import excerpt, short_id
from lore.core.context import Context
from lore.core.model.facts import StoredFact
from lore.core.model.globs import parse_globs
from lore.core.model.ops import MAX_FACT_CHARS
from lore.errors import LoreError
from lore.publishing import rules_file
from lore.publishing.fact_line import Wording
from lore.publishing.find_changes import ChangeFinder
from lore.publishing.project_facts import ProjectFacts
from lore.publishing.publish_facts import reading_git
from lore.publishing.publish_shapes import FileProblem, PublishCheck
from lore.publishing.shared_files import Line, SharedFiles


def check(ctx: Context) -> PublishCheck:
    """Validate the files and, where there is a store, compare them with the published facts."""
    with reading_git(ctx) as git:
        project = ProjectFacts(ctx) if ctx.store.exists else None
        shared = SharedFiles(ctx.checkout.top, git, project.known_files() if project else ())
        problems = [FileProblem(*problem) for problem in (*shared.problems, *shared.rule_problems)]
        if not shared.problems:  # else the lines cannot be told
            problems += _faults_of_lines(shared)
            problems += _faults_of_rules(shared)
            if project:
                problems += _disagreements(ctx, ChangeFinder(ctx, shared, git, project), shared, project)
    count = sum(line.is_published for line in shared.lines)
    return PublishCheck(ok=not problems, lines=count, compared=bool(project), problems=problems)


def _faults_of_lines(shared: SharedFiles) -> Iterator[FileProblem]:
    first_numbers: dict[tuple[str, Wording], int] = {}
    for line in shared.lines:
        if not line.is_published:
            continue
        first = first_numbers.setdefault((line.file, line.wording), line.number)
        why = _fault_of(line.wording)
        if first != line.number:
            why = f"It repeats line {first}."
        if why:
            yield FileProblem(line.file, line.number, why)


def _fault_of(wording: Wording) -> str:
    if len(wording.text) > MAX_FACT_CHARS:
        return f"A fact can have at most {MAX_FACT_CHARS:,} characters."
    if scrub(wording.text) != wording.text:
        return "It holds what looks like a secret."
    try:
        parse_globs(wording.paths)
    except LoreError as error:
        return error.message
    return ""


def _faults_of_rules(shared: SharedFiles) -> Iterator[FileProblem]:
    said = {line.wording for line in shared.lines}
    first_numbers: dict[Wording, int] = {}
    for rule in shared.rules:
        first = first_numbers.setdefault(rule.wording, rule.line)
        if first != rule.line:
            yield FileProblem(rules_file.NAME, rule.line, f"It is for the same fact as line {first}. Keep one.")
        elif rule.wording not in said:
            why = (
                f'No instruction file says "{excerpt(rule.wording.text)}" for these paths. Change both, or remove this.'
            )
            yield FileProblem(rules_file.NAME, rule.line, why)


def _disagreements(
    ctx: Context, finder: ChangeFinder, shared: SharedFiles, project: ProjectFacts
) -> Iterator[FileProblem]:
    published = [line for line in shared.lines if line.is_published]
    for fact in project.by_wording.values():
        name = short_id(fact.item.key)
        for file, number, why in _disagreements_with(fact, finder, shared, project):
            yield FileProblem(file, number, why, name)
        if fact.value.is_expired(ctx.clock()):
            yield from _leftovers(published, name, [Wording.of_value(fact.value)], "has expired")
    for key, wordings in project.removed().items():
        yield from _leftovers(published, short_id(key), wordings, "is gone from your memory")


def _leftovers(published: list[Line], name: str, wordings: list[Wording], fate: str) -> Iterator[FileProblem]:
    for line in published:
        if line.wording in wordings:
            why = f"The fact {name} {fate}. `lore publish --remove {name}` takes the line out."
            yield FileProblem(line.file, line.number, why, name)


def _disagreements_with(
    fact: StoredFact, finder: ChangeFinder, shared: SharedFiles, project: ProjectFacts
) -> Iterator[tuple[str, int, str]]:
    name = short_id(fact.item.key)
    wording = Wording.of_value(fact.value)
    earlier = project.earlier_wordings(fact)
    mend = f"`lore publish {name}` writes yours."
    outdated = [line for line in shared.lines if line.is_published and line.wording in earlier]
    for line in outdated:
        yield line.file, line.number, f'The fact {name} now reads "{excerpt(fact.text)}". {mend}'
    change = finder.change_of_line(fact)
    if change and change.was_published and not outdated:
        yield change.file, change.number, f"{change.why} `lore pending` has that for the fact {name}; {mend}"
    holders = [line for line in shared.lines if line.wording == wording]
    rules = [rule for rule in shared.rules if rule.wording == wording]
    if rules and project.past_guards(fact).intersection(rules[0].guards) != set(fact.value.guards):
        yield rules_file.NAME, rules[0].line, f"The fact {name} has other guards. {mend}"
    elif not rules and fact.value.guards and any(line.is_published for line in holders):
        yield rules_file.NAME, 0, f"It lacks the guards of the fact {name}. {mend}"
