"""lore context, ask and consult"""

import click

from lore.beliefs.graph_walk import MAX_HOPS
from lore.beliefs.recall_ranking import PROFILES
from lore.cli.options import TextCommand, prints_output
from lore.cli.run_command import CommandOutput, uncoloured
from lore.cli.search import limit_option
from lore.core.context import Context
from lore.recall import answer_question, gather_context, render_items
from lore.recall.gather_context import SOURCES
from lore.recall.item_shapes import item_json

_NOTHING = "Nothing that lore has bears on that."


@click.command(cls=TextCommand)
@click.argument("words", metavar="TASK", nargs=-1, required=True)
@click.option(
    "--budget",
    type=click.IntRange(0, 10**6),
    metavar="N",
    default=4000,
    show_default=True,
    help="The most characters to print.",
)
@click.option(
    "--profile", type=click.Choice(list(PROFILES)), default="balanced", show_default=True, help="How to rank."
)
@click.option("--from", "sources", type=click.Choice(SOURCES), multiple=True, help="Only this source; repeat for more.")
@click.option(
    "--hops",
    type=click.IntRange(0, MAX_HOPS),
    metavar="N",
    default=1,
    show_default=True,
    help="How far to follow links.",
)
@click.option("--explain", is_flag=True, help="Show what each score is made of.")
@prints_output
def context(
    ctx: Context, words: tuple[str, ...], budget: int, profile: str, sources: tuple[str, ...], hops: int, explain: bool
) -> CommandOutput:
    """Gather a briefing for a task, to give to an agent.

    Use it before starting a task. It prints the facts, skills, beliefs and passages that bear on the task, cut to a
    budget, and no model rewords them. For an answer to one question, use `lore ask`. To find a conversation, use
    `lore search`.

    \b
    Examples:
      lore context "fix the stripe import in the cart tests"
    """
    task = " ".join(words)
    recalled = gather_context.recall(ctx, task, profile=profile, hops=hops, sources=sources or SOURCES)
    text, taken = gather_context.fit_to_budget(ctx, recalled.items, budget)
    left_out = len(recalled.items) - len(taken)
    items = [item_json(item, ctx.clock(), explain=explain) for item in taken]
    shape = {"text": text, "items": items, "budget": budget, "used": len(text), "left_out": left_out}
    lines = text.splitlines()
    if explain and taken:
        lines.append("")
        lines += [render_items.score_line(item) for item in taken]
    remarks = list(recalled.remarks)
    if left_out:
        remarks.append(f"Left out for the budget: {left_out:,}.")
    elif not taken:
        remarks.append(_NOTHING)
    return CommandOutput(shape, uncoloured(lines), remarks)


@click.command(cls=TextCommand)
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@limit_option(8)
@click.option("--no-model", is_flag=True, help="Ask no model; print the evidence itself.")
@prints_output
def ask(ctx: Context, words: tuple[str, ...], limit: int, no_model: bool) -> CommandOutput:
    """Have a model answer a question from all that lore has.

    Use it when you want a short answer with its sources, and not a list to read. It draws on facts, skills, beliefs,
    documents and conversations. With no model set up, it prints that evidence itself. To find the conversation in which
    something was said, use `lore search`. For a briefing on a task, use `lore context`.

    \b
    Examples:
      lore ask "why did we drop Redis?"
    """
    reply = answer_question.ask(ctx, " ".join(words), limit, with_model=not no_model)
    shape = {
        "answer": reply.answer or None,
        "model": reply.model or None,
        "citations": [item.name for item in reply.cited],
        "evidence": [item_json(item, ctx.clock()) for item in reply.evidence],
    }
    if reply.answer:
        lines = [f"{reply.model} says:"]
        # Indented, so that no line of the answer can pass for a source.
        lines += [f"  {line}" for line in reply.answer.splitlines()]
        lines.append("")
        lines += render_items.section_lines("Sources:", reply.cited)
    else:
        lines = gather_context.as_markdown(reply.evidence).splitlines()
    return CommandOutput(shape, uncoloured(lines or [_NOTHING]), reply.remarks)


@click.command(cls=TextCommand)
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@limit_option(8)
@prints_output
def consult(ctx: Context, words: tuple[str, ...], limit: int) -> CommandOutput:
    """Show which beliefs on a question are safe to rely on.

    Use it before a decision. It looks only at beliefs, and sets those that `lore outcome` confirmed apart from those
    that must be checked first. For an answer in words, use `lore ask`. To find a belief and correct it, use
    `lore belief search`.

    \b
    Examples:
      lore consult "can the cart tests run in parallel?"
    """
    confirmed, unconfirmed = gather_context.consult(ctx, " ".join(words), limit)
    lines = render_items.section_lines("Confirmed by outcomes; these may steer a decision:", confirmed)
    lines += render_items.section_lines("Not confirmed; only cite these, and check them first:", unconfirmed)
    shape = {
        "confirmed": [item_json(item, ctx.clock()) for item in confirmed],
        "cite_only": [item_json(item, ctx.clock()) for item in unconfirmed],
    }
    return CommandOutput(shape, uncoloured(lines or [_NOTHING]))
