"""Writes the manual's reference of JSON shapes from the structs and typed dicts that define them."""

import importlib
import inspect
import textwrap
import types
import typing

import msgspec

from lore.admin import manage_projects, next_step
from lore.beliefs import belief_shapes
from lore.cli import status, tokens
from lore.guards import replay_shapes
from lore.history.search import hit_shapes, session_shapes
from lore.learning import fact_report, run_shapes
from lore.learning.dream import audit_lines
from lore.memory import fact_shapes
from lore.publishing import publish_shapes
from lore.recall import item_shapes
from lore.review import queue_shapes
from lore.skills import skill_shapes
from lore.sync import sync_shapes, sync_status
from tests.support.homes import REPOSITORY

# Each gets a heading, in this order. A shape that is not listed here is spelled out where it is used.
SHAPES = {
    "Write": fact_shapes.WriteJson,
    "Fact": fact_shapes.FactJson,
    "Guard": fact_shapes.GuardJson,
    "Replays of a fact": replay_shapes.FactReplayJson,
    "Replay": replay_shapes.GuardReplayJson,
    "Provenance": fact_shapes.ProvenanceJson,
    "Author": fact_shapes.AuthorJson,
    "Change": fact_shapes.ChangeJson,
    "Fact record": fact_report.FactRecordJson,
    "Usage": fact_shapes.UsageJson,
    "Overview": status.OverviewJson,
    "Standing": next_step.Standing,
    "Next step": next_step.NextStep,
    "Project": manage_projects.ProjectSummary,
    "Proposal": queue_shapes.ProposalJson,
    "Wording": fact_shapes.ValueJson,
    "Grounds": queue_shapes.GroundsJson,
    "Evidence check": queue_shapes.EvidenceCheck,
    "Decision": queue_shapes.DecisionJson,
    "Rejected": queue_shapes.RejectedJson,
    "Publication": publish_shapes.Publication,
    "Publish check": publish_shapes.PublishCheck,
    "Conversation": hit_shapes.ConversationJson,
    "Location": hit_shapes.LocationJson,
    "Hit": hit_shapes.HitJson,
    "Explained hit": hit_shapes.ExplainedHitJson,
    "Page": session_shapes.PageJson,
    "Entry": session_shapes.Entry,
    "Timeline event": session_shapes.TimelineEventJson,
    "Failure": session_shapes.FailureJson,
    "Fix": session_shapes.FixJson,
    "Step": session_shapes.StepJson,
    "Fix from a belief": session_shapes.FixBeliefJson,
    "Item": item_shapes.ItemJson,
    "Belief": belief_shapes.BeliefJson,
    "Belief in full": belief_shapes.BeliefDetailJson,
    "Evidence": belief_shapes.EvidenceJson,
    "Belief write": belief_shapes.BeliefWriteJson,
    "Calibration": belief_shapes.CalibrationJson,
    "Node": belief_shapes.NodeJson,
    "Edge": belief_shapes.Edge,
    "Neighbour": belief_shapes.Neighbour,
    "Review": run_shapes.ReviewJson,
    "Preview": run_shapes.PreviewJson,
    "Learning run": run_shapes.LearningRunJson,
    "Note": run_shapes.NoteJson,
    "Line finding": audit_lines.LineFindingJson,
    "Skill": skill_shapes.SkillJson,
    "Skill file": skill_shapes.SkillFileJson,
    "Skill in full": skill_shapes.SkillDetailJson,
    "Use": skill_shapes.UseJson,
    "Skill change": skill_shapes.SkillChangeJson,
    "Report": skill_shapes.ReportJson,
    "Trace": skill_shapes.TraceJson,
    "Sync run": sync_shapes.SyncRunJson,
    "Remote in a run": sync_shapes.RemoteRunJson,
    "Remote": sync_status.RemoteStatus,
    "Token": tokens.TokenJson,
}
_TITLES = {shape: title for title, shape in SHAPES.items()}
_PLAIN_TYPES = {str: "text", int: "integer", float: "number", bool: "boolean"}


def reference():
    return "\n".join(_section(title, shape) for title, shape in SHAPES.items())


def undocumented():
    """Return the shapes in the `*_shapes.py` modules that the reference neither lists nor spells out."""
    reached = set()
    for shape in SHAPES.values():
        reached |= _shapes_in(shape)
    return [shape for shape in _defined_shapes() if shape not in reached]


def _defined_shapes():
    for path in sorted(REPOSITORY.glob("lore/**/*_shapes.py")):
        name = ".".join(path.relative_to(REPOSITORY).with_suffix("").parts)
        for member in vars(importlib.import_module(name)).values():
            if _is_shape(member) and member.__module__ == name:
                yield member


def _shapes_in(annotation):
    reached = set()
    parts = typing.get_args(annotation)
    if _is_shape(annotation):
        reached.add(annotation)
        parts = _keys(annotation).values()
    for part in parts:
        reached |= _shapes_in(part)
    return reached


def _is_shape(annotation):
    if typing.is_typeddict(annotation):
        return True
    return isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)


def _keys(shape):
    """Return the annotation of each key."""
    if typing.is_typeddict(shape):
        return typing.get_type_hints(shape)
    return {field.encode_name: field.type for field in msgspec.structs.fields(shape)}


def _base(shape):
    """Return the listed shape that this one extends, or None."""
    if not typing.is_typeddict(shape):
        return shape.__base__ if shape.__base__ in _TITLES else None
    # Before Python 3.12 a typed dict does not remember its base, so that is told by its keys.
    bases = [other for other in _TITLES if typing.is_typeddict(other) and _keys(other).keys() < _keys(shape).keys()]
    return max(bases, key=lambda base: len(_keys(base)), default=None)


def _own_keys(shape):
    base = _base(shape)
    inherited = _keys(base) if base else {}
    return {key: annotation for key, annotation in _keys(shape).items() if key not in inherited}


def _section(title, shape):
    blocks = [f"### {title}"]
    for paragraph in inspect.cleandoc(shape.__doc__ or "").split("\n\n"):
        blocks.append(textwrap.fill(paragraph, 120, break_on_hyphens=False))
    blocks.append("\n".join(_bullets(shape, "")))
    return "\n\n".join(block for block in blocks if block) + "\n"


def _bullets(shape, indent):
    """Return a bullet for each type, with its keys. Under it are the keys of a shape that has no heading."""
    lines = []
    base = _base(shape)
    if base:
        lines.append(f"{indent}- all keys of {_link(base)}")
    keys_by_type = {}
    for key, annotation in _own_keys(shape).items():
        keys_by_type.setdefault((_describe(annotation), _unlisted_shape(annotation)), []).append(f"`{key}`")
    for (description, unlisted), keys in keys_by_type.items():
        text = f"- {', '.join(keys)}: {description}"
        lines.append(textwrap.fill(text, 120, initial_indent=indent, subsequent_indent=f"{indent}  "))
        if unlisted:
            lines += _bullets(unlisted, f"{indent}  ")
    return lines


def _unlisted_shape(annotation):
    if _is_shape(annotation):
        return None if annotation in _TITLES else annotation
    for part in typing.get_args(annotation):
        shape = _unlisted_shape(part)
        if shape:
            return shape
    return None


def _link(shape):
    title = _TITLES[shape].lower()
    return f"[{title}](#{title.replace(' ', '-')})"


def _describe(annotation):
    if annotation in _TITLES:
        return _link(annotation)
    if _is_shape(annotation):
        return "object"
    if annotation is types.NoneType:
        return "null"
    if annotation is msgspec.UnsetType:
        return "absent"
    origin = typing.get_origin(annotation)
    parts = typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return ", or ".join(map(_describe, parts))
    if origin is typing.Literal:
        return ", or ".join(f"`{value}`" for value in parts)
    if origin is list:
        return f"list of {_describe(parts[0]).replace(', or ', ' or ')}"
    if origin is tuple:
        return f"[{', '.join(map(_describe, parts))}]"
    if origin is dict and parts[1] is object:
        return "object"
    if origin is dict:
        return f"map from a name to {_describe(parts[1])}"
    return _PLAIN_TYPES[annotation]
