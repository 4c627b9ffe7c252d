"""The JSON shapes of skills, experiments and traces. The manual's reference is made from these classes."""

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict

from lore.base.text import short_id
from lore.core.model.conversations import timestamp
from lore.core.model.ops import Op, Use, Value, skill_version
from lore.history.search import session_shapes
from lore.memory.fact_shapes import project_of, scope_name
from lore.skills import dangerous_lines, render_diff
from lore.skills.edit_skills import SkillRecord
from lore.skills.experiment_reports import Comparison, Evaluation, ExperimentReport
from lore.skills.install_skills import Installation
from lore.skills.trace_files import Trace


def version_id(value: Value | None) -> str | None:
    """Return the short id of a skill's text. A retirement has none."""
    if value is None:
        return None
    return short_id(skill_version(value.body))


class SkillFileJson(Struct, kw_only=True):
    """An agent's copy of a skill. Its `state` is `installed`, `absent`, `edited`, `broken` or `foreign`."""

    agent: str | None
    path: str
    state: str


def skill_file_json(installation: Installation) -> SkillFileJson:
    return SkillFileJson(
        agent=installation.agent or None, path=str(installation.copy.file), state=installation.copy.state
    )


class SkillJson(Struct, kw_only=True):
    """An approved runbook. `uses`, `successes` and `failures` count those of this `version`."""

    name: str
    trigger: str
    scope: str | None
    project: str | None
    version: str
    retired: bool
    uses: int
    successes: int
    failures: int
    files: list[SkillFileJson]


def skill_json(skill: SkillRecord) -> SkillJson:
    return SkillJson(
        name=skill.value.skill,
        trigger=skill.value.text,
        scope=scope_name(skill.item.scope) or None,
        project=project_of(skill.item.scope),
        version=short_id(skill_version(skill.value.body)),
        retired=skill.retired,
        uses=skill.count_uses(),
        successes=skill.count_uses("success"),
        failures=skill.count_uses("failure"),
        files=[skill_file_json(installation) for installation in skill.copies],
    )


class DestructiveLineJson(Struct, kw_only=True):
    """A line of a skill that could do harm, by its number."""

    line: int
    why: str


def _destructive_json(value: Value | None) -> list[DestructiveLineJson]:
    if value is None:
        return []
    return [DestructiveLineJson(line=line, why=why) for line, why in dangerous_lines.find(value.body)]


class SkillVersionJson(Struct, kw_only=True):
    """A step in a skill's history. The `version` is null where it was retired."""

    version: str | None
    at: str
    machine: str


def _version_json(op: Op) -> SkillVersionJson:
    return SkillVersionJson(version=version_id(op.value), at=timestamp(op.frame.at), machine=op.frame.by)


class UseJson(Struct, kw_only=True):
    """One use of a skill. `counts` says whether its `outcome` counts: an agent's own report does not."""

    version: str
    at: str
    outcome: str | None
    counts: bool
    commit: str | None
    command: str | None
    evidence: str | None
    engine: str | None
    session_id: str | None


def use_json(use: Use) -> UseJson:
    return UseJson(
        version=short_id(use.version),
        at=timestamp(use.at),
        outcome=use.verdict or None,
        counts=use.is_evidence,
        commit=use.commit or None,
        command=use.command or None,
        evidence=use.evidence or None,
        engine=use.origin.engine or None,
        session_id=use.origin.session or None,
    )


class SkillDetailJson(SkillJson, kw_only=True):
    """A skill with its text, its versions and its uses."""

    body: str
    destructive: list[DestructiveLineJson]
    history: list[SkillVersionJson]
    record: list[UseJson]


def skill_detail_json(skill: SkillRecord) -> SkillDetailJson:
    return SkillDetailJson(
        **asdict(skill_json(skill)),
        body=skill.value.body,
        destructive=_destructive_json(skill.value),
        history=[_version_json(op) for op in skill.history],
        record=[use_json(use) for use in skill.uses],
    )


class ReportJson(Struct, kw_only=True):
    """What an experiment found. The `verdict` is `better`, `worse`, `mixed`, `same` or `inconclusive`.

    The `result` of a case is `passed`, `failed`, `stopped` or `error`. In a proposal, `stale` says whether a text has
    changed since the run.
    """

    skill: str
    verdict: str
    current_version: str | None
    pending_version: str | None
    suite: str
    runner: str
    at: str
    held_out_seen_before: int
    cases: list[Comparison]
    stale: bool | UnsetType = UNSET


def report_json(report: ExperimentReport, *, stale: bool | UnsetType = UNSET) -> ReportJson:
    return ReportJson(
        skill=report.skill,
        verdict=report.verdict,
        current_version=short_id(report.current) or None,
        pending_version=short_id(report.pending) or None,
        suite=report.suite,
        runner=report.runner,
        at=timestamp(report.at),
        held_out_seen_before=report.seen_before,
        cases=report.cases,
        stale=stale,
    )


class SkillChangeJson(Struct, kw_only=True):
    """A proposed change to a skill. In the `diff`, a line that begins with ! marks the one above it as destructive."""

    name: str
    body: str | None
    was_body: str | None
    diff: str
    destructive: list[DestructiveLineJson]
    evaluation: ReportJson | None = None


def skill_change_json(
    name: str, was: Value | None, value: Value | None, evaluation: Evaluation | None
) -> SkillChangeJson:
    shape = SkillChangeJson(
        name=name,
        body=value.body if value else None,
        was_body=was.body if was else None,
        diff=render_diff.diff_text(was, value),
        destructive=_destructive_json(value),
    )
    if evaluation:
        shape.evaluation = report_json(evaluation.report, stale=evaluation.stale)
    return shape


class TraceJson(Struct, kw_only=True):
    """A scrubbed copy of a conversation. `kept` and `left_out` count its entries, which `lore trace show ID` gives."""

    id: str
    engine: str
    session_id: str
    project: str
    commit: str | None
    at: str
    kept: int
    left_out: int
    entries: list[session_shapes.Entry] | UnsetType = UNSET


def trace_json(name: str, trace: Trace, *, with_entries: bool = False) -> TraceJson:
    shape = TraceJson(
        id=short_id(name),
        engine=trace.engine,
        session_id=trace.session,
        project=trace.project,
        commit=trace.commit or None,
        at=timestamp(trace.events[0].at),
        kept=len(trace.events),
        left_out=trace.left_out,
    )
    if with_entries:
        shape.entries = [session_shapes.entry_json(str(event.n), event.entry) for event in trace.events]
    return shape
