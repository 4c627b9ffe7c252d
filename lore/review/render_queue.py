"""The review queue, and the answer to a decision."""

from collections.abc import Iterator

import msgspec

from lore.base.text import counted, short
from lore.core.model.conversations import timestamp
from lore.core.model.queue_entry import Entry
from lore.core.write.changes import Result
from lore.memory import render_facts
from lore.memory.render_facts import Json
from lore.review import render_evidence
from lore.review.card_details import MAX_EXAMINED, Card, Page
from lore.review.queue import Waiting
from lore.skills import render_diff

_VERBS = {"add": "add to", "replace": "replace in", "remove": "remove from"}
_SKILL_VERBS = {"add": "install", "replace": "update", "remove": "retire"}


def entry_json(waiting: Waiting) -> Json:
    entry = waiting.entry
    return (render_facts.value_json(entry.value) if entry.value else {}) | {
        "id": short(entry.id),
        "reason": entry.reason,
        "text": entry.text,
        "action": entry.action,
        "class": entry.item.cls or None,
        **render_facts.place_json(entry.item.scope),
        "was": entry.was and entry.was.statement,
        "choices": [choice.value and choice.value.statement for choice in entry.choices],
        "disputed": entry.disputed,
        "why": entry.why,
        "evidence": entry.evidence,
        "origin": msgspec.structs.asdict(entry.origin) | {"at": timestamp(entry.at), "machine": entry.machine},
        "cost": waiting.cost,
        "over_by": waiting.over_by,
        "skill": render_diff.change_json(entry.skill, entry.was, entry.value, waiting.evaluation)
        if entry.skill
        else None,
    }


def card_json(shown: Card) -> Json:
    return entry_json(shown.waiting) | render_evidence.grounds_json(shown)


def versions_json(entry: Entry) -> Iterator[Json]:
    """A conflict's other sides."""
    for each in entry.choices:
        diff = render_diff.diff_text(entry.was, each.value) if entry.skill else None
        yield {
            "text": each.value and render_facts.labelled(each.value),
            "diff": diff,
            "machine": each.machine,
            "at": timestamp(each.at),
        }


def experiment_lines(waiting: Waiting) -> list[str]:
    return list(render_diff.evaluation_lines(waiting.evaluation)) if waiting.evaluation else []


def decided_json(result: Result) -> Json:
    return {"status": result.status, "id": short(result.id), "text": result.text}


def listing(page: Page, *, typed: bool = False) -> list[str]:
    shown = page.cards
    lines = [line for listed in shown for line in (*card_lines(listed), *_how_to_replace(listed), "")]
    if not shown:
        lines.append("Nothing awaits review here." if page.elsewhere else "Nothing awaits review.")
    left_out = ((page.more_here, "more here"), (page.elsewhere, "in other projects"))
    rest = [f"{count:,} {where}" for count, where in left_out if count]
    if rest:
        lines.append(f"Not shown: {' and '.join(rest)}. `lore pending --all` lists everything.")
    if len(shown) > MAX_EXAMINED:
        lines.append(
            f"Only the first {MAX_EXAMINED} show related facts and checked quotes. `lore approve` shows them for all."
        )
    if shown:
        how = (
            "Type `lore approve ID` or `lore reject ID`."
            if typed
            else "`lore approve` reviews with one key each; or `lore approve ID`, `lore reject ID`."
        )
        lines.append(how)
    return lines


def _how_to_replace(shown: Card) -> list[str]:
    if not shown.related:
        return []
    return [f"  To replace fact 1: `{render_evidence.replace_command(shown, shown.related[0])}`"]


def card(waiting: Waiting) -> list[str]:
    """Show an entry by itself, with nothing looked up for it."""
    return card_lines(Card(waiting))


def card_lines(shown: Card) -> list[str]:
    """Everything that a person needs for a decision. The text is never shortened: approval covers all of it."""
    waiting = shown.waiting
    entry = waiting.entry
    if entry.source == "notice":
        return [f"{short(entry.id)}  unverified", f"  {entry.why}", "  Reject dismisses this notice."]
    lines = [f"{short(entry.id)}  {headline(waiting)}", *_change(entry)]
    lines += render_evidence.related_lines(shown)
    if entry.why:
        lines.append(f"  why: {entry.why}")
    lines += render_evidence.quote_lines(shown)
    session = (
        f", {'import' if entry.origin.via == 'import' else 'session'} {entry.origin.session}"
        if entry.origin.session
        else ""
    )
    again = f", proposed {entry.times} times" if entry.times > 1 else ""
    lines.append(
        f"  from {render_facts.who(entry.origin)} on {entry.machine}, {render_facts.when(entry.at)}{session}{again}"
    )
    if waiting.space.cap is not None and entry.reason != "stale" and not entry.disputed:
        fit = (
            f"{waiting.over_by:,} over the cap, so it needs a swap"
            if waiting.over_by
            else f"{waiting.used + waiting.cost:,} of {waiting.space.cap:,} used after"
        )
        lines.append(f"  cost: {waiting.cost:+,} characters; {fit}")
    lines += experiment_lines(waiting)
    return [*lines, f"  {advice(entry)}"] if advice(entry) else lines


def together(group: list[Waiting]) -> list[str]:
    """Under the headline that they share."""
    return [f"{headline(group[0])}:", *(line for each in group for line in _change(each.entry))]


def headline(waiting: Waiting) -> str:
    entry = waiting.entry
    local = waiting.here and entry.source != "unverified" and entry.item.scope == waiting.space.scopes[0]
    owner = "" if local or entry.item.scope == "user" else f" of {entry.item.scope.partition(':')[2]}"
    where = (f"the skill {entry.skill}" if entry.skill else render_facts.space_title(waiting.space.name)) + owner
    if entry.source in ("conflict", "overflow"):
        return f"{'conflict' if entry.source == 'conflict' else 'over the cap'} in {where}"
    verb = (_SKILL_VERBS if entry.skill else _VERBS)[entry.action]
    return f"{verb} {where}" + ("" if entry.reason == "proposed" else f" [{entry.reason.replace('_', ' ')}]")


def _skill_change(entry: Entry) -> list[str]:
    lines = []
    for number, choice in enumerate(entry.choices, 1):
        what = "against what is in force" if choice.value else "retires it"
        lines.append(f"  version {number}, {what}  [{choice.machine}, {render_facts.when(choice.at)}]")
        lines += render_diff.diff(entry.was, choice.value)
    return lines or render_diff.diff(entry.was, entry.value)


def _change(entry: Entry) -> list[str]:
    if entry.skill:
        return _skill_change(entry)
    if entry.source == "overflow":
        return render_facts.diff(None, entry.value)
    if entry.source != "conflict":
        return render_facts.diff(entry.was, entry.value)
    lines = [f"  in force: {render_facts.labelled(entry.was) if entry.was else '(removed)'}"]
    for number, choice in enumerate(entry.choices, 1):
        text = render_facts.labelled(choice.value) if choice.value else "(removed)"
        lines.append(f"  version {number}: {text}  [{choice.machine}, {render_facts.when(choice.at)}]")
    return lines


def advice(entry: Entry) -> str:
    if entry.reason == "stale" and entry.skill:
        return "The skill has changed since. Rejecting clears it; the text can be proposed again."
    if entry.reason == "stale":
        return "It has expired, or the fact has changed since. Rejecting clears it; the text can be proposed again."
    if entry.disputed:
        return "Approve keeps the change; reject undoes it."
    if entry.source == "conflict":
        takes = (
            "version 1"
            if len(entry.choices) == 1
            else f"one of the {counted(len(entry.choices), 'version')} (--pick N)"
        )
        return f"Approve takes {takes}; reject keeps what is in force."
    return "Approve swaps it in; reject removes it on every machine." if entry.source == "overflow" else ""


def decided(result: Result, *, seen: bool = False) -> list[str]:
    """Unless it was just `seen`, a skill is shown: its name does not say what was approved."""
    if result.status != "rejected":
        first, *rest = render_facts.result_lines(result)
        shown = render_diff.diff(result.was, result.value) if result.skill and result.value and not seen else []
        return [*shown, f"Approved. {first}", *rest]
    line = (
        f"Rejected {short(result.id)}: {f'the proposal for the skill {result.skill}.' if result.skill else result.text}"
    )
    return [line, result.note] if result.note else [line]
