"""The one question of `lore setup` and `lore teardown`, and those that follow for a person who wants to choose."""

from collections.abc import Iterator, Mapping, Sequence

import click

from lore.admin.offer_model import ModelOffer
from lore.admin.setup_and_teardown import AgentChanges, Consent, SetupChange, accept_all
from lore.base.text import pluralize
from lore.cli import output
from lore.cli.setup_summary import join_names, summary_lines
from lore.core.context import Context

YES = "yes"
WITH_MODEL = "model"
CHOOSE = "choose"
NO = "no"
_DIFFS = "diffs"
_SOME = "some"


def ask_once(ctx: Context, plans: Sequence[AgentChanges], *, install: bool, logins: str = "") -> str:
    """Ask whether to make all the changes. With `logins`, one answer also lets them read conversations."""
    answers = {YES: "[Y]es"}
    if logins:
        output.print_lines(_about_a_model(ctx, logins))
        output.print_lines(["  Answer m to allow that as well. With a plain yes, nothing goes to a model.", ""])
        answers[WITH_MODEL] = "yes with a [m]odel"
    answers |= {NO: "[n]o", CHOOSE: "[c]hoose", _DIFFS: "show [d]iffs"}
    verb = "Connect" if install else "Disconnect"
    names = join_names([plan.title for plan in plans if plan.changes])
    while True:
        answer = _ask(f"{verb} {names}?", answers)
        if answer != _DIFFS:
            return answer
        for plan in plans:
            output.print_lines(summary_lines(plan, diffs=True))


def ask_about_agent(plan: AgentChanges) -> Consent | None:
    """Ask about one agent. Return what decides on each of its changes, or None if it is left out."""
    answer = _ask(f"{plan.title}?", {YES: "[Y]es", NO: "[n]o", _SOME: "only [s]ome changes"})
    if answer == NO:
        return None
    if answer == _SOME:
        return _ask_about_change
    return accept_all


def ask_about_model(ctx: Context, offer: ModelOffer) -> bool:
    """Ask only whether the agents' own logins may read their history."""
    output.print_lines([*_about_a_model(ctx, offer.logins), f"  {history_size(offer)}"])
    return click.confirm("  Allow that?", default=True)


def history_size(offer: ModelOffer) -> str:
    prompts = pluralize(offer.size.prompts, "prompt")
    return f"Your history has {prompts}, which will take {pluralize(offer.size.requests, 'request')}."


def _about_a_model(ctx: Context, logins: str) -> Iterator[str]:
    per_day = ctx.settings["model_calls_per_day"]
    yield "lore finds what you keep having to say by having a model read your prompts. Without one it learns little."
    yield f"  Recommended: your own login ({logins}), for its own agent's conversations only, past and future, which"
    yield "  its provider has seen already. It gets your prompts, scrubbed, and more of a recent conversation that"
    yield f"  fixed a failure. That counts towards your plan or bill: at most {per_day:,} requests a day."


def _ask_about_change(change: SetupChange) -> bool:
    return click.confirm(f"  {change.title}?", default=True)


def _ask(question: str, answers: Mapping[str, str]) -> str:
    """Ask until the reply is one of the answers, or its first letter. `answers` has the label of each."""
    while True:
        reply = click.prompt(f"{question} {', '.join(answers.values())}", YES, show_default=False)
        for answer in answers:
            if reply.strip().lower() in (answer, answer[0]):
                return answer
