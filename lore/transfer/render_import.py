"""What an import did, or would do."""

import shlex
from collections.abc import Iterator

from lore.base.secrets.scrub import scrub
from lore.base.text import counted, one_line
from lore.memory.render_facts import Json, place_json
from lore.transfer.report import Report

_NOUNS = {
    "proposed": "proposal",
    "beliefs": "belief",
    "conversations": "conversation",
    "rejections": "past rejection",
    "restored": "op",
}
_SHOWN = 20


def report_json(report: Report, *, applied: bool) -> Json:
    counts = {name: report.counts[name] for name in (*_NOUNS, "messages", "known", "excluded", "damaged", "left_out")}
    return {"format": report.format, "id": report.batch or None, "dry_run": not applied, **counts} | {
        "proposals": [place_json(scope) | {"text": text} for scope, text in report.proposed],
        "unplaced": [
            {"name": each.name, "kept_as": each.scope.removeprefix("project:"), "why": each.why}
            for each in report.unplaced
        ],
        "problems": [
            {"where": each.where, "why": scrub(each.why), "damaged": each.damaged} for each in report.troubles
        ],
    }


def report_lines(report: Report, *, applied: bool) -> Iterator[str]:
    counts = report.counts
    yield from (
        f"  + {one_line(text, 100)}  ({scope.removeprefix('project:')})" for scope, text in report.proposed[:_SHOWN]
    )
    yield from [f"  and {counts['proposed'] - _SHOWN:,} more"] if counts["proposed"] > _SHOWN else []
    for kind, is_damaged in (("damaged", True), ("left_out", False)):
        own = [each for each in report.troubles if each.damaged == is_damaged][:_SHOWN]
        yield from (f"{'Damaged' if is_damaged else 'Left out'}: {each.where}: {scrub(each.why)}" for each in own)
        yield from [f"  and {counts[kind] - _SHOWN:,} more"] if counts[kind] > _SHOWN else []
    for each in report.unplaced:
        kept = each.scope.removeprefix("project:")
        how = f" Once you know its folder: lore project move {shlex.quote(kept)} FOLDER" if kept != each.scope else ""
        yield f"Not placed: {each.name}. {each.why} It is kept as {kept}.{how}"
    new = ", ".join(counted(counts[name], noun) for name, noun in _NOUNS.items() if counts[name]) or "nothing new"
    rest = [
        f"{counts[name]:,} {what}"
        for name, what in (("known", "known already"), ("excluded", "forgotten or excluded"), ("damaged", "damaged"))
        if counts[name]
    ]
    yield f"{report.format}: {'imported' if applied else 'would import'} {'; '.join([new, *rest])}."
    if applied and counts["approvable"]:
        yield f"`lore approve --import {report.batch}` shows them and approves them as one."
