"""lore context, ask and consult"""

import click

from lore.beliefs.graph_walk import MAX_HOPS
from lore.beliefs.ranking import PROFILES
from lore.cli.options import TakesText, answering
from lore.cli.respond import Answer
from lore.cli.search import limit_option
from lore.core.context import Context
from lore.learning import render_runs
from lore.recall import ask as asking
from lore.recall import gather
from lore.recall.gather import SOURCES, Item

_NOTHING = "Nothing that lore has bears on that."


def _section(title: str, items: list[Item]) -> list[str]:
    return [title, *(f"- {each.line}" for each in items)] if items else []


@click.command(cls=TakesText)
@click.argument("words", metavar="TASK", nargs=-1, required=True)
@click.option("--budget", type=click.IntRange(0, 10**6), default=4000, show_default=True, help="In characters.")
@click.option(
    "--profile", type=click.Choice(list(PROFILES)), default="balanced", show_default=True, help="How to rank."
)
@click.option("--from", "sources", type=click.Choice(SOURCES), multiple=True, help="Only this source; repeat for more.")
@click.option("--hops", type=click.IntRange(0, MAX_HOPS), default=1, show_default=True, help="How far to follow links.")
@click.option("--explain", is_flag=True, help="Show what each score is made of.")
@answering
def context(
    ctx: Context, words: tuple[str, ...], budget: int, profile: str, sources: tuple[str, ...], hops: int, explain: bool
) -> Answer:
    """Gather the facts, skills, beliefs and passages for a task."""
    found = gather.recall(ctx, " ".join(words), profile=profile, hops=hops, sources=sources or SOURCES)
    text, taken = gather.within(ctx, found.items, budget)
    left_out = len(found.items) - len(taken)
    items = [render_runs.item_json(each, ctx.clock(), explain=explain) for each in taken]
    remark = f"Left out for the budget: {left_out:,}." if left_out else "" if taken else _NOTHING
    lines = [*text.splitlines(), *(["", *map(render_runs.explanation, taken)] if explain and taken else [])]
    shape = {"text": text, "items": items, "budget": budget, "used": len(text), "left_out": left_out}
    return Answer(shape, [(each, []) for each in lines], [*found.remarks, *filter(None, [remark])])


@click.command(cls=TakesText)
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@limit_option(8)
@click.option("--no-model", is_flag=True, help="Give the evidence itself.")
@answering
def ask(ctx: Context, words: tuple[str, ...], limit: int, no_model: bool) -> Answer:
    """Answer a question from memory, with citations.

    With no model, it gives the evidence itself.
    """
    reply = asking.ask(ctx, " ".join(words), limit, with_model=not no_model)
    shape = {
        "answer": reply.answer or None,
        "model": reply.model or None,
        "citations": [each.name for each in reply.cited],
        "evidence": [render_runs.item_json(each, ctx.clock()) for each in reply.evidence],
    }
    # Indented, so that no line of the answer can pass for a source.
    answer = [f"{reply.model} says:", *(f"  {line}" for line in reply.answer.splitlines()), ""]
    lines = [*answer, *_section("Sources:", reply.cited)] if reply.answer else gather.block(reply.evidence).splitlines()
    return Answer(shape, [(each, []) for each in lines or [_NOTHING]], reply.remarks)


@click.command(cls=TakesText)
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@limit_option(8)
@answering
def consult(ctx: Context, words: tuple[str, ...], limit: int) -> Answer:
    """Find beliefs, with those that outcomes confirmed set apart."""
    proven, rest = gather.consult(ctx, " ".join(words), limit)
    lines = _section("Confirmed by outcomes; these may steer a decision:", proven)
    lines += _section("Not confirmed; only cite these, and check them first:", rest)
    confirmed, cite_only = ([render_runs.item_json(each, ctx.clock()) for each in items] for items in (proven, rest))
    return Answer({"confirmed": confirmed, "cite_only": cite_only}, [(each, []) for each in lines or [_NOTHING]])
