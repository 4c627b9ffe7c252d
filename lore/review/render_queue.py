"""The review queue, its cards and the answer to a decision, as text."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from lore.base.text import pluralize, short_id
from lore.core.model.ops import Value
from lore.core.model.queue_entry import ConflictVersion, QueueEntry
from lore.core.scope import AGENT, MACHINE, USER, Scope
from lore.core.write.changes import WriteResult
from lore.guards import render_replay
from lore.memory import fact_diff, render_facts, render_labels
from lore.memory.fact_diff import DiffRow
from lore.review import entry_diff, render_evidence
from lore.review.card_details import MAX_EXAMINED, CardPage, ReviewCard
from lore.review.guard_replays import Replays, with_new_guards
from lore.review.review_queue import QueueItem
from lore.review.undo_rejection import Rejection
from lore.skills import render_diff

_FACT_VERBS = {"add": "add to", "replace": "replace in", "remove": "remove from"}
_SKILL_VERBS = {"add": "install", "replace": "update", "remove": "retire"}


def queue_lines(page: CardPage, *, typed: bool = False) -> list[str]:
    """Show a page of the queue, and how to decide. `typed` is for a person who typed the command to an agent."""
    lines = []
    for card in page.cards:
        lines += card_lines(card)
        if card.related:
            lines.append(f"  To replace fact 1: `{render_evidence.replace_command(card, card.related[0])}`")
        entry = card.waiting.entry
        without_guards = without_guards_label(entry)
        if without_guards:
            lines.append(f"  To {without_guards}: `lore approve {short_id(entry.id)} --no-guard`")
        lines.append("")
    if not page.cards:
        lines.append("Nothing awaits review here." if page.elsewhere else "Nothing awaits review.")
    lines += _left_out_lines(page)
    if page.cards and typed:
        lines.append("Type `lore approve ID` or `lore reject ID`.")
    elif page.cards:
        lines.append("`lore approve` reviews with one key each; or `lore approve ID`, `lore reject ID`.")
    return lines


def _left_out_lines(page: CardPage) -> list[str]:
    counts = []
    if page.more_here:
        counts.append(f"{page.more_here:,} more here")
    if page.elsewhere:
        counts.append(f"{page.elsewhere:,} in other projects")
    lines = []
    if counts:
        lines.append(f"Not shown: {' and '.join(counts)}. `lore pending --all` lists everything.")
    if len(page.cards) > MAX_EXAMINED:
        lines.append(
            f"Only the first {MAX_EXAMINED} show related facts and checked quotes. `lore approve` shows them for all."
        )
    if any(card.replays is None and with_new_guards(card.waiting.entry) for card in page.cards):
        lines.append("Only the first guards show what they would have stopped. `lore guard replay ID` shows any.")
    return lines


def without_guards_label(entry: QueueEntry) -> str:
    """Name the choice of approving all but the change of guards, or return nothing if the entry has no such choice."""
    is_open = entry.source in ("proposal", "unverified") and entry.reason != "stale"
    if not is_open or not entry.value or not entry.changes_guards:
        return ""
    guards = "guard" if len(entry.value.guards) == 1 else "guards"
    if entry.was and replace(entry.value, guards=entry.was.guards) == entry.was:
        return ""  # nothing would be left to approve
    if entry.was and entry.was.guards:
        return "approve with the guards as they are"
    return f"approve without the {guards}"


def bare_card_lines(item: QueueItem) -> list[str]:
    """Show an entry by itself, with nothing looked up for it."""
    return card_lines(ReviewCard(item))


def card_lines(card: ReviewCard) -> list[str]:
    """Show everything that a person needs for a decision. The text is never shortened: approval covers all of it."""
    item = card.waiting
    entry = item.entry
    if entry.source == "notice":
        return [f"{short_id(entry.id)}  unverified", f"  {entry.why}", "  Reject dismisses this notice."]
    lines = [f"{short_id(entry.id)}  {headline(item)}"]
    lines += _change_lines(entry, card.replays or {})
    if item.as_proposed:
        lines.append(f"  was proposed for {_target_name(item.as_proposed)}")
    lines += render_evidence.related_lines(card)
    lines += render_evidence.instruction_lines(card)
    if entry.why:
        lines.append(f"  why: {entry.why}")
    lines += render_evidence.quote_lines(card)
    lines.append(_origin_line(entry))
    if item.space.cap is not None and entry.reason != "stale" and not entry.disputed:
        lines.append(_cost_line(item, item.space.cap))
    lines += experiment_lines(item)
    how_to_decide = advice(entry)
    if how_to_decide:
        lines.append(f"  {how_to_decide}")
    return lines


def _origin_line(entry: QueueEntry) -> str:
    origin = entry.origin
    line = f"  from {render_facts.author_name(origin)} on {entry.machine}, {render_facts.utc_time(entry.at)}"
    if origin.session:
        noun = "import" if origin.via == "import" else "session"
        line += f", {noun} {origin.session}"
    if entry.times > 1:
        line += f", proposed {entry.times} times"
    return line


def _cost_line(item: QueueItem, cap: int) -> str:
    cost = f"  cost: {item.cost:+,} characters"
    if item.over_by:
        return f"{cost}; {item.over_by:,} over the cap, so it needs a swap"
    return f"{cost}; {item.used + item.cost:,} of {cap:,} used after"


def experiment_lines(item: QueueItem) -> list[str]:
    if not item.evaluation:
        return []
    return list(render_diff.evaluation_lines(item.evaluation))


def group_lines(group: list[QueueItem], replays: Mapping[str, Replays]) -> list[str]:
    """Show several changes under the headline that they share. `replays` are by the entry's id."""
    lines = [f"{headline(group[0])}:"]
    for item in group:
        lines += _change_lines(item.entry, replays.get(item.entry.id, {}))
    return lines


def headline(item: QueueItem) -> str:
    """Say what an entry would do, and to which memory or skill."""
    entry = item.entry
    target = _target_name(item)
    if entry.source == "conflict":
        return f"conflict in {target}"
    if entry.source == "overflow":
        return f"over the cap in {target}"
    verbs = _SKILL_VERBS if entry.is_skill else _FACT_VERBS
    text = f"{verbs[entry.action]} {target}"
    rule_change = fact_diff.rule_change_name(entry.was, entry.value)
    if rule_change:
        text = f"{rule_change} a fact in {target}"
    if entry.reason != "proposed":
        text += f" [{entry.reason.replace('_', ' ')}]"
    return text


def audience(item: QueueItem) -> str:
    """Say which project an entry is for, or that it is for all of them."""
    scope = Scope(item.entry.item.scope)
    if item.entry.source == "notice":
        return "for this machine"
    if scope == USER:
        return "for you, in every project"
    if scope.kind == AGENT:
        return f"for the agent {scope.name}"
    if not item.here:
        return f"for another {scope.kind}: {scope.name}"
    if scope.kind == MACHINE:
        return "for this machine, in every project"
    if scope != item.space.scopes[0]:
        return f"for the linked project {scope.name}"
    return f"for this project: {scope.name}"


def _target_name(item: QueueItem) -> str:
    """Name the memory or the skill that would change, with its owner unless that goes without saying."""
    entry = item.entry
    scope = entry.item.scope
    name = render_facts.memory_title(item.space.name)
    if entry.is_skill:
        name = f"the skill {entry.skill}"
    is_local = item.here and entry.source != "unverified" and scope == item.space.scopes[0]
    if is_local or scope == USER:
        return name
    return f"{name} of {Scope(scope).name}"


def _change_lines(entry: QueueEntry, replays: Replays) -> list[str]:
    if entry.is_skill:
        return _skill_change_lines(entry)
    if entry.source != "conflict":
        return _row_lines(entry_diff.rows(entry), replays)
    lines = [f"  in force: {_text_or_removed(entry.was)}  {_written_at(entry.in_force)}"]
    for number, choice in enumerate(entry.choices, 1):
        text = render_labels.without_guards(choice.value) if choice.value else "(removed)"
        lines.append(f"  version {number}: {text}  {_written_at(choice)}")
        lines += _row_lines(entry_diff.version_rows(entry, choice), replays)
    return lines


def _written_at(version: ConflictVersion | None) -> str:
    if version is None:
        return ""
    return f"[{version.machine}, {render_facts.utc_time(version.at)}]"


def _row_lines(rows: Sequence[DiffRow], replays: Replays) -> list[str]:
    """Show the rows of a change, each new guard with its replay."""
    lines = []
    for row in rows:
        lines.append(row.line)
        if row.guard in replays:
            lines += [f"      {line}" for line in render_replay.lines(replays[row.guard])]
    return lines


def _text_or_removed(value: Value | None) -> str:
    if value is None:
        return "(removed)"
    return render_labels.with_labels(value)


def _skill_change_lines(entry: QueueEntry) -> list[str]:
    if not entry.choices:
        return render_diff.diff_lines(entry.was, entry.value)
    lines = [f"  in force: {'the text' if entry.was else 'the retirement'} from {_written_at(entry.in_force)}"]
    for number, choice in enumerate(entry.choices, 1):
        effect = "against what is in force" if choice.value else "retires it"
        lines.append(f"  version {number}, {effect}  {_written_at(choice)}")
        lines += render_diff.diff_lines(entry.was, choice.value)
    return lines


def advice(entry: QueueEntry) -> str:
    """Say what approving and rejecting would do, for an entry that is no plain proposal."""
    if entry.reason == "stale" and entry.is_skill:
        return "The skill has changed since. Rejecting clears it; the text can be proposed again."
    if entry.reason == "stale":
        return "It has expired, or the fact has changed since. Rejecting clears it; the text can be proposed again."
    if entry.disputed:
        return "Approve keeps the change; reject undoes it."
    if entry.source == "conflict":
        taken = "version 1"
        if len(entry.choices) != 1:
            taken = f"one of the {pluralize(len(entry.choices), 'version')} (--pick N)"
        return f"Approve takes {taken}; reject keeps what is in force."
    if entry.source == "overflow":
        return "Approve swaps it in; reject removes it on every machine."
    return ""


def decision_lines(result: WriteResult, *, already_shown: bool = False, replays: Replays | None = None) -> list[str]:
    """Say what came of a decision.

    An approved skill is shown, unless the person has just seen it: its name does not say what was approved.
    `replays` are for a person who approved by id, and so may have seen no card.
    """
    if result.status == "rejected":
        return _rejection_lines(result)
    lines = []
    if result.is_skill and result.value and not already_shown:
        lines += render_diff.diff_lines(result.was, result.value)
    first, *rest = render_facts.result_lines(result)
    lines.append(f"Approved. {first}")
    replay_under = {render_facts.guard_line(does): replay for does, replay in (replays or {}).items()}
    for line in rest:
        lines.append(line)
        if line in replay_under:
            lines += [f"    {detail}" for detail in render_replay.lines(replay_under[line])]
    if replays:
        lines.append(f"`lore guard remove {short_id(result.id)}` keeps the fact, and takes its guards away.")
    return lines


def reopened_line(result: WriteResult) -> str:
    """Say that a rejection was undone."""
    subject = f"the proposal for the skill {result.skill}." if result.is_skill else result.text
    if result.status == "unchanged":
        return f"The rejection is undone, and this was done meanwhile, so no card comes back: {subject}"
    return f"Back in the queue as {short_id(result.id)}: {subject}"


def rejected_lines(rejections: Sequence[Rejection], elsewhere: int) -> list[str]:
    """List rejected proposals, and say how to get one back."""
    lines = []
    for rejection in rejections:
        entry = rejection.item.entry
        lines += [f"{short_id(entry.id)}  {headline(rejection.item)}", f"  {entry.text}"]
        reason = f": {rejection.reason}" if rejection.reason else ""
        lines += [f"  rejected {render_facts.utc_time(rejection.at)}{reason}", ""]
    if not rejections:
        lines.append("Nothing was rejected here.")
    if elsewhere:
        lines.append(f"Not shown: {elsewhere:,} in other projects. Add --all to list them.")
    if rejections:
        lines.append("`lore reject --undo ID` puts one back into the queue.")
    return lines


def _rejection_lines(result: WriteResult) -> list[str]:
    subject = result.text
    if result.is_skill:
        subject = f"the proposal for the skill {result.skill}."
    lines = [f"Rejected {short_id(result.id)}: {subject}"]
    if result.note:
        lines.append(result.note)
    return lines
