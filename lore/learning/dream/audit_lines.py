"""The audit of a checkout's instruction files: what is gone, what disagrees, and what had to be said all the same."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from lore.base.language import compare_statements
from lore.base.text import comparison_key, excerpt, pluralize, short_id
from lore.core.context import Context
from lore.core.model import op_classes
from lore.core.model.facts import StoredFact
from lore.core.scope import Scope
from lore.core.store import belief_quotes, beliefs_query
from lore.learning.dream import gone_from_lines, merge_and_supersede
from lore.learning.dream.files_in_checkout import CheckoutFiles
from lore.memory import edit_facts
from lore.review import compare_with_lines, file_lines
from lore.review.compare_with_lines import LineIndex
from lore.review.file_lines import FileLine

_MAX_CHARS = 4_000_000  # of all files together
_QUOTED_CHARS = 200
_GUARD_OPTIONS = "--deny-command 'COMMAND'`, or --deny-edit, --deny-text or --require."
Problem = Literal["gone", "contradicts", "repeated"]


class LineFindingJson(Struct, kw_only=True):
    """A line of an instruction file that `lore audit` reports. Its `problem` is `gone`, `contradicts` or `repeated`.

    It contradicts the `other_line` of `other_file`, or else the `fact`. `times` and `conversations` count a repeat.
    """

    file: str
    line: int
    text: str
    problem: str
    why: str
    advice: str | None = None
    other_file: str | None = None
    other_line: int | None = None
    fact: str | None = None
    times: int = 0
    conversations: int = 0


class LinesReport(Struct):
    files: list[str]
    unread: list[str]  # a sentence for each file that could not be read
    findings: list[LineFindingJson]


def audit(ctx: Context, checkout: CheckoutFiles) -> LinesReport:
    """Check the instruction files of this checkout, and write nothing."""
    found = file_lines.instruction_files(ctx.checkout.top)
    index = LineIndex(file_lines.read_lines(found.files, _MAX_CHARS))
    facts = _facts_in_force(ctx)
    findings = [
        *_gone(index, checkout),
        *_against_lines(index),
        *_against_facts(index, facts),
        *_repeated(ctx, index, facts, checkout),
    ]
    names = [file.name for file in found.files]
    findings.sort(key=lambda finding: (names.index(finding.file), finding.line))
    unread = [f"{file.name} was not checked. {file.why}" for file in found.left_out if file.damaged]
    return LinesReport(names, unread, findings)


def report_lines(report: LinesReport) -> Iterator[str]:
    for finding in report.findings:
        yield f"{finding.file}:{finding.line}: {finding.why}"
        yield f"    {excerpt(finding.text, _QUOTED_CHARS)}"
        if finding.advice:
            yield f"    {finding.advice}"
    if report.files:
        files = pluralize(len(report.files), "instruction file")
        yield f"Checked {files}; {pluralize(len(report.findings), 'finding')}. No file was changed."


def _finding(line: FileLine, problem: Problem, why: str) -> LineFindingJson:
    return LineFindingJson(file=line.file, line=line.number, text=line.text, problem=problem, why=why)


def _facts_in_force(ctx: Context) -> list[StoredFact]:
    listings = [listing for listing in edit_facts.in_force(ctx) if listing.space.cls in op_classes.MEMORY_CLASSES]
    return [fact for listing in listings for fact in listing.facts]


def _gone(index: LineIndex, checkout: CheckoutFiles) -> Iterator[LineFindingJson]:
    for line in index.lines:
        reasons = dict.fromkeys(gone_from_lines.gone_from(line, checkout))
        if reasons:
            yield _finding(line, "gone", " ".join(reasons))


def _against_lines(index: LineIndex) -> Iterator[LineFindingJson]:
    """Yield each line that contradicts an earlier one. The items under one lead are its cases or choices."""
    seen: set[FileLine] = set()
    for line in filter(compare_with_lines.stands_alone, index.lines):
        for other in index.lines_against(line.text, line.paths, compare_with_lines.limits_of(line)):
            is_in_same_list = (other.file, other.context) == (line.file, line.context) and bool(line.lead)
            if other in seen and not is_in_same_list:
                why = f"It contradicts {other.place}: {excerpt(other.text, _QUOTED_CHARS)}"
                finding = _finding(line, "contradicts", why)
                finding.other_file = other.file
                finding.other_line = other.number
                yield finding
                break
        seen.add(line)


def _against_facts(index: LineIndex, facts: list[StoredFact]) -> Iterator[LineFindingJson]:
    for fact in facts:
        fact_id = short_id(fact.item.key)
        for line in index.lines_against(fact.text, fact.value.paths):
            if not _is_in_fact(line, fact):
                why = f"It contradicts the fact {fact_id}: {excerpt(fact.text, _QUOTED_CHARS)}"
                finding = _finding(line, "contradicts", why)
                finding.fact = fact_id
                yield finding


def _is_in_fact(line: FileLine, fact: StoredFact) -> bool:
    """Return whether a fact has the line's very words as one of its sentences or items, as an imported one does."""
    parts = re.split(r" ?• |(?<=[.;!:]) ", fact.text)
    own_parts = re.split(r"(?<=[.;!:]) ", line.text)
    return set(map(comparison_key, own_parts)) <= set(map(comparison_key, parts))


def _repeated(
    ctx: Context, index: LineIndex, facts: list[StoredFact], checkout: CheckoutFiles
) -> Iterator[LineFindingJson]:
    db = ctx.store.db()
    keys_by_line = defaultdict(list)
    for scope in merge_and_supersede.own_scopes(db, Scope.of_project(ctx.scopes.location.project)):
        for belief in beliefs_query.ever_stated(db, scope):
            for line in index.lines_repeated_by(belief.text)[:1]:
                keys_by_line[line].append(belief.key)
    for line, keys in keys_by_line.items():
        quotes = [quote for quotes in belief_quotes.of_beliefs(db, keys).values() for quote in quotes]
        cites = [belief_quotes.evidence_of(db, quote) for quote in quotes]
        written_at = checkout.written_at(line.file, line.number) or ctx.clock()
        since = {cite.entry: cite for cite in cites if cite and cite.at > written_at}
        if since:
            conversations = {(cite.engine, cite.session) for cite in since.values()}
            yield _repeat_finding(line, len(since), len(conversations), facts)


def _repeat_finding(line: FileLine, times: int, conversations: int, facts: list[StoredFact]) -> LineFindingJson:
    why = f"You had to say it all the same: {pluralize(times, 'time')} in {pluralize(conversations, 'conversation')}."
    finding = _finding(line, "repeated", why)
    finding.times = times
    finding.conversations = conversations
    fact = next((fact for fact in facts if compare_statements.covers(fact.text, line.text)), None)
    if not fact:
        enforce = f"To enforce it: `lore memory add 'RULE' {_GUARD_OPTIONS}"
        finding.advice = f"Check that your agent loads {line.file}. {enforce}"
        return finding
    finding.fact = short_id(fact.item.key)
    if fact.value.guards:
        finding.advice = f"It has a guard. `lore guard replay {finding.fact}` shows what that stops."
    else:
        finding.advice = f"To enforce it: `lore guard add {finding.fact} {_GUARD_OPTIONS}"
    return finding
