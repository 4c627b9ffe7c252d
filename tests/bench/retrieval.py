"""How often `lore search` puts the right conversation first.

Run it with `./task bench retrieval [LOCOMO.json] [--model MODEL] [--rerank MODEL] [--ask [WORDS.json]]`.
"""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.history.search import search_index
from lore.recall import expand_question, gather_context
from tests.support import encoders
from tests.support.homes import Home
from tests.support.transcripts import ClaudeTranscript

CODING = Path(__file__).with_name("coding_questions.json")
PARAPHRASED = Path(__file__).with_name("paraphrased_questions.json")


def locomo(home, sample):
    """Each session is a transcript with its real date, and each turn a `Speaker: text` record of the user."""
    for name, turns in sample["conversation"].items():
        if re.fullmatch(r"session_\d+", name):
            at = datetime.strptime(sample["conversation"][f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
            transcript = ClaudeTranscript(home, session=name, at=at.replace(tzinfo=UTC))
            for turn in turns:
                transcript.user(f"{turn['speaker']}: {turn['text']}")
    for each in sample["qa"]:
        if sessions := {f"session_{number}" for number in re.findall(r"D:?(\d+)", " ".join(each["evidence"]))}:
            yield each["question"], sessions, f"category {each['category']}"


def coding(home, sample):
    for session in sample["sessions"]:
        at = datetime.fromisoformat(session["date"]).replace(hour=10, tzinfo=UTC)
        transcript = ClaudeTranscript(home, session=session["id"], at=at)
        for turn in session["turns"]:
            if "command" in turn:
                transcript.command(turn["command"], turn.get("output", ""), turn.get("exit", 0))
            elif "edit" in turn:
                transcript.edit(turn["edit"], turn["text"])
            else:
                ((role, text),) = turn.items()
                getattr(transcript, role)(text)
    for each in sample["questions"]:
        yield each["question"], set(each["sessions"]), each["kind"]


def by_command(home, question):
    hits = json.loads(home.lore("search", "--json", "--limit", 5, "--", question).stdout)["hits"]
    return [hit["session_id"] for hit in hits]


def in_process(home, question):
    """As a server searches, which loads the model once."""
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        hits, remarks = search_index.search(ctx, question, search_index.SearchFilters(), 5)
    assert not any(re.search("embed|Only words|rerank", each) for each in remarks), remarks
    return [hit.location.thread.session for hit in hits]


def as_evidence(words, home, question):
    """As `lore ask` gathers its evidence, with the words that a model gave for the question, if any."""
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        expand = partial(expand_question.as_terms, words=words[question] if words else [])
        items = gather_context.recall(ctx, question, expand=expand).items
    return [item.location.thread.session for item in items[:5]]


def places(load, sample, find, models, every):
    """For each question its kind, and where the first right conversation came. Each sample has a store of its own."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(folder)
        questions = list(load(home, sample))[::every]
        if models:
            home.env |= encoders.hub_variables() | models
        home.json("index", timeout=None)

        def ask(asked):
            question, sessions, kind = asked
            found = find(home, question)
            return kind, next((place for place, session in enumerate(found, 1) if session in sessions), 0)

        with ThreadPoolExecutor(2 if find is by_command else 1) as pool:
            return list(pool.map(ask, questions))


def report(title, results):
    groups = defaultdict(list)
    for kind, place in results:
        groups[kind].append(place)
    for name, found in [(title, [place for _, place in results]), *((f"  {k}", v) for k, v in sorted(groups.items()))]:
        first, top = 100 * found.count(1) / len(found), 100 * sum(map(bool, found)) / len(found)
        print(f"{name:<24} {len(found):>4} questions   hit@1 {first:5.1f}   hit@5 {top:5.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", nargs="?", type=Path, help="LoCoMo's conversations, as its authors publish them")
    parser.add_argument("--model", help="a value for embedding_model")
    parser.add_argument("--rerank", help="a value for rerank_model")
    parser.add_argument(
        "--ask",
        nargs="?",
        const="",
        metavar="WORDS.json",
        help="rank the evidence of `lore ask` instead. The file maps each question to a model's words for it.",
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth question")
    given = parser.parse_args()
    variables = {"LORE_EMBEDDING_MODEL": given.model, "LORE_RERANK_MODEL": given.rerank}
    models = {name: value for name, value in variables.items() if value}
    find = in_process if models else by_command
    if given.ask is not None:
        find = partial(as_evidence, json.loads(Path(given.ask).read_text("utf-8")) if given.ask else {})
    measure = partial(places, find=find, models=models, every=given.every)
    shop = json.loads(CODING.read_text("utf-8"))
    report("Coding (model-labelled)", measure(coding, shop))
    report("Paraphrased (likewise)", measure(coding, shop | json.loads(PARAPHRASED.read_text("utf-8"))))
    if given.locomo:
        samples = json.loads(given.locomo.read_text("utf-8"))
        report("LoCoMo", [each for sample in samples for each in measure(locomo, sample)])
        if given.rerank:
            print("With reranking, LoCoMo's targets are hit@1 82 and hit@5 96.")
    else:
        print("LoCoMo was left out: give the path of its JSON file.")


if __name__ == "__main__":
    main()
