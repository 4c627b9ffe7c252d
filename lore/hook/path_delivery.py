"""Telling the facts for a path: each once, when a matching file is first touched. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.agents.description import IN_SYSTEM_PROMPT, RULES_CLOSING, RULES_OPENING
from lore.core.model import op_classes
from lore.core.store import facts_in_force
from lore.guards import match_glob, rules_in_force
from lore.hook import known_from_files
from lore.hook.told_paths import ToldFact, ToldPaths
from lore.instructions.statement_digest import is_stated
from lore.memory import path_block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore.guards.check_action import CheckedAction
    from lore.guards.rules_in_force import Rule
    from lore.hook.hook_call import HookCall
    from lore.hook.rule_store import RuleStore

# In UTF-8, so that it is below every client's limit. What does not fit comes with the next call that it concerns.
MAX_BYTES = 10_000
_FRAME_BYTES = 500  # the tags and the introduction
_BEFORE_EDIT = (
    "This edit was not made, because you had not yet seen the user's standing instructions for its file. "
    "Make it again, in keeping with them. Check any other edit that you sent together with it."
)
_TOLD_MEANWHILE = (
    "This edit was not made, because the user's standing instructions for its file came with another call that "
    "you sent together with it. Make it again, in keeping with them."
)


def before_edit(call: HookCall, store: RuleStore, checked: CheckedAction) -> str:
    """Return the reason to refuse an edit whose file has facts that the history lacks. Else it is empty.

    Every client shows a hook's context only after the call, when the edit would have been made without them.
    """
    told = ToldPaths(call)
    missed = []
    for rule in store.path_facts_for(checked):
        fact = _as_told(store, rule)
        is_edited = any(match_glob.matches(rule.globs, path) for path in checked.edited_files())
        if is_edited and (not told.has(fact) or told.is_unseen(fact)):
            missed.append(fact)
    missed = _not_in_files(store, missed)
    if not missed:
        return ""
    block = _tell(store, told, _BEFORE_EDIT, missed, _gone(store, told))
    is_first_refusal = told.note_refusal()
    if not block and is_first_refusal:
        return "\n".join([RULES_OPENING, _TOLD_MEANWHILE, RULES_CLOSING])
    return block


def at_tool_call(call: HookCall, store: RuleStore, checked: CheckedAction) -> str:
    """Return the facts that the history lacks for the call's files and its working folder."""
    told = ToldPaths(call)
    facts = _untold(store, told, [*store.path_facts_for(checked), *_for_working_folder(call, store)])
    facts = _not_loaded_by_call(call, store, told, facts)
    tells_changes = call.tells_path_changes_at_tools and store.settings["refresh"]
    if not facts and not tells_changes:
        return ""
    return _tell_with_changes(store, told, facts, MAX_BYTES)


def with_memory(call: HookCall, store: RuleStore, room: int) -> str:
    """Return, for a start or a prompt, the working folder's facts and what has changed, in at most `room` bytes."""
    told = ToldPaths(call)
    rules = _for_working_folder(call, store)
    if call.hooks.delivery == IN_SYSTEM_PROMPT:
        facts = _not_in_files(store, [_as_told(store, rule) for rule in rules])
        for fact in facts:
            told.add(fact)
        return _render(store, path_block.INTRO, facts, [])
    if call.is_prompt and not store.settings["refresh"]:
        return _tell(store, told, path_block.INTRO, _untold(store, told, rules), [], room)
    return _tell_with_changes(store, told, _untold(store, told, rules), room)


def _for_working_folder(call: HookCall, store: RuleStore) -> list[Rule]:
    top = store.top
    if os.path.realpath(call.cwd) == top:
        return []
    return rules_in_force.for_folder(store.db, store.groups, call.cwd, top, store.now)


def _as_told(store: RuleStore, rule: Rule) -> ToldFact:
    return ToldFact(store.settings["project"], "\n".join(rule.globs), rule.text)


def _untold(store: RuleStore, told: ToldPaths, rules: list[Rule]) -> list[ToldFact]:
    facts = [_as_told(store, rule) for rule in rules]
    return _not_in_files(store, [fact for fact in facts if not told.has(fact)])


def _not_in_files(store: RuleStore, facts: list[ToldFact]) -> list[ToldFact]:
    """Return the facts that the conversation's instruction files do not state."""
    if not facts:
        return []
    digests = known_from_files.in_history(store.call, store.settings)
    return [fact for fact in facts if not is_stated(digests, fact.text, fact.globs)]


def _not_loaded_by_call(call: HookCall, store: RuleStore, told: ToldPaths, facts: list[ToldFact]) -> list[ToldFact]:
    """Return the facts that no instruction file brings with this call, and record the others as told."""
    if not facts:
        return []
    digests = known_from_files.loaded_by_call(call, store.settings)
    remaining = []
    for fact in facts:
        if is_stated(digests, fact.text, fact.globs):
            told.add_from_file(fact)
        else:
            remaining.append(fact)
    return remaining


def _in_force(store: RuleStore) -> list[tuple[str, str]]:
    """Return the globs and the text of every fact for a path."""
    facts = []
    for group in store.groups.values():
        if group.cls == op_classes.PATH_FACTS:
            rows = facts_in_force.ranked(store.db, group, store.now)
            facts += [(row[4], row[0]) for row, is_in_force in rows if is_in_force]
    return facts


def _told_here(store: RuleStore, told: ToldPaths) -> list[ToldFact]:
    return [fact for fact in told.facts() if fact.project == store.settings["project"]]


def _gone(store: RuleStore, told: ToldPaths) -> list[ToldFact]:
    """Return the facts that were told, and no longer hold."""
    in_force = set(_in_force(store))
    return [fact for fact in _told_here(store, told) if (fact.globs, fact.text) not in in_force]


def _tell_with_changes(store: RuleStore, told: ToldPaths, facts: list[ToldFact], room: int) -> str:
    """Tell these facts, and all that is new or gone for the globs that the history knows."""
    known = {(fact.globs, fact.text) for fact in _told_here(store, told)}
    if not known:
        return _tell(store, told, path_block.INTRO, facts, [], room)
    known_globs = {globs for globs, _ in known}
    in_force = _in_force(store)
    project = store.settings["project"]
    new = [ToldFact(project, *fact) for fact in in_force if fact[0] in known_globs and fact not in known]
    gone = [ToldFact(project, *fact) for fact in sorted(known.difference(in_force))]
    return _tell(store, told, path_block.INTRO, facts + _not_in_files(store, new), gone, room)


def _tell(
    store: RuleStore, told: ToldPaths, intro: str, facts: list[ToldFact], gone: list[ToldFact], room: int = MAX_BYTES
) -> str:
    """Return a block with as many of these as fit, and record that they were told."""
    room -= _FRAME_BYTES
    added: list[ToldFact] = []
    removed: list[ToldFact] = []
    for candidates, record, chosen in ((facts, told.add, added), (gone, told.remove, removed)):
        headings = set()
        for fact in candidates:
            size = len(fact.text.encode()) + 20  # the dash, the line break and the mark of a guard
            if fact.globs not in headings:
                size += len(path_block.heading(fact.globs).encode()) + 20
            if size <= room and record(fact):
                chosen.append(fact)
                headings.add(fact.globs)
                room -= size
    return _render(store, intro, added, removed)


def _render(store: RuleStore, intro: str, facts: list[ToldFact], gone: list[ToldFact]) -> str:
    if not facts and not gone:
        return ""
    enforced = path_block.with_guards(store.db, store.groups.values(), store.now)
    return path_block.render(intro, _globs_and_texts(facts), _globs_and_texts(gone), enforced)


def _globs_and_texts(facts: list[ToldFact]) -> list[tuple[str, str]]:
    return [(fact.globs, fact.text) for fact in facts]
