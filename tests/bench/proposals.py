"""What lore proposes from real histories. Run it with `./task bench proposals DATA --help`.

DATA is a folder with a JSON Lines file for each history, and a line for each prompt, in order: `session`, `date`,
`before` (the end of the answer before it), `text`, and on some `label`, with `durable` (clear, weak or no) and `gist`.
Each history becomes Claude Code transcripts in a scratch home, and goes through `lore backfill` to the review queue.
"""

import argparse
import json
import tempfile
import urllib.request
import uuid
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from tests.support.homes import Home
from tests.support.mock_api import MockApi, Raw
from tests.support.transcripts import ClaudeTranscript

JUDGING = (
    "A person typed the quotes to a coding agent, and a program wrote a card from them. An approved card is told to "
    "every later agent in that project (in every project, if its scope is user). Write VERDICTS as JSON: "
    "{'approvable': {CARD: true or false, ...}, 'covered_by': {RULE: [CARD, ...], ...}, 'guards': "
    "{CARD: VERDICT, ...}, 'paths': {CARD: true or false, ...}}. A card is approvable if that "
    "person would accept it as it stands: it is meant to last and not about one task, is true to what they said, "
    "makes sense alone, and does not repeat an earlier card. For each rule, list the cards that would tell a later "
    "agent the substance of it, or none. A guard blocks every tool call that it matches. For each card with guards, "
    "'guards' is 'right' if they stop what the card forbids and nothing that the person would allow, 'too_wide' if "
    "they also stop such calls, and else 'wrong'. A card with paths is told only to an agent that touches a matching "
    "file. For each such card, 'paths' is true if no agent that needs the card would miss it. Say no where in doubt."
)
_TIMEOUT = 1800


def read_history(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def write_transcripts(home, prompts):
    transcripts = {}
    for prompt in prompts:
        session = str(uuid.uuid5(uuid.NAMESPACE_OID, prompt["session"]))
        transcript = transcripts.setdefault(session, ClaudeTranscript(home, session=session))
        transcript.at = datetime.fromisoformat(prompt["date"]) - timedelta(seconds=2)
        if prompt["before"]:
            transcript.assistant(prompt["before"])
        transcript.user(prompt["text"])


def backfill(home):
    done = home.run("lore", "backfill", "--json", timeout=None)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def quotes_of(home, belief):
    return [cite["quote"] for cite in home.json("belief", "show", belief["id"])["evidence"]]


def measure_rules(data):
    """Print how many labelled prompts become a card when no model is set."""
    labelled, carded = Counter(), Counter()
    for path in sorted(data.glob("*.jsonl")):
        prompts = read_history(path)
        with tempfile.TemporaryDirectory() as folder:
            home = Home(folder)
            write_transcripts(home, prompts)
            backfill(home)
            quotes = [quote for belief in home.beliefs("--stated") for quote in quotes_of(home, belief)]
        for prompt in prompts:
            durable = prompt.get("label", {}).get("durable", "unlabelled")
            labelled[durable] += 1
            carded[durable] += any(quote.split(" … ")[-1] in " ".join(prompt["text"].split()) for quote in quotes)
    for durable in ("no", "weak", "clear", "unlabelled"):
        print(f"No model, durable {durable:<10}: {carded[durable]} of {labelled[durable]} prompts became a card")


def forwarder(url):
    def forward(request):
        headers = {"Content-Type": "application/json", "Authorization": request.headers["Authorization"] or ""}
        outgoing = urllib.request.Request(f"{url}/chat/completions", json.dumps(request.body).encode(), headers)
        with urllib.request.urlopen(outgoing, timeout=_TIMEOUT) as response:
            return Raw(response.status, response.read().decode())

    return forward


def run_model(path, url, model, out):
    """Have a model read one history, and write its cards, what they cost and the labelled rules for a judge."""
    prompts = read_history(path)
    with tempfile.TemporaryDirectory() as folder, closing(MockApi()) as counter:
        counter.replies = counter.page_replies = [forwarder(url)]
        home = Home(folder)
        home.env |= {"LORE_DERIVER_MODEL": f"openai:{model}", "LORE_OPENAI_URL": f"{counter.url}/v1"}
        home.env |= {"LORE_MODEL_TIMEOUT": str(_TIMEOUT), "LORE_MODEL_CALLS_PER_DAY": "1000"}
        write_transcripts(home, prompts)
        runs = backfill(home)["runs"]
        quotes = {belief["claim"]: quotes_of(home, belief) for belief in home.beliefs("--stated", "--limit", 400)}
        cards = {
            f"c{number}": card_to_judge(card, quotes[card["text"]]) for number, card in enumerate(home.pending(), 1)
        }
        sent = [message["content"] for request in counter.requests for message in request.body["messages"]]
        cost = {"prompts": len(prompts), "requests": len(counter.requests), "characters": sum(map(len, sent))}
    rules = {f"r{number}": gist for number, (gist, _) in enumerate(clear_rules(prompts).most_common(), 1)}
    judging = JUDGING.replace("VERDICTS", f"{path.stem}.verdicts.json")
    write_json(out / f"{path.stem}.cards.json", {"instructions": judging, "cards": cards, "rules": rules})
    write_json(out / f"{path.stem}.run.json", {"cost": cost, "beliefs": quotes, "runs": runs})


def card_to_judge(card, quotes):
    guards = [guard["description"] for guard in card["guards"]]
    return {"text": card["text"], "scope": card["scope"], "quotes": quotes, "paths": card["paths"], "guards": guards}


def clear_rules(prompts):
    labels = [prompt["label"] for prompt in prompts if "label" in prompt]
    return Counter(label["gist"] for label in labels if label["durable"] == "clear")


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1), "utf-8")


def score(out):
    """Print the figures of each judged history, and of all together. Its most repeated rule is r1."""
    total = Counter()
    for path in sorted(out.glob("*.verdicts.json")):
        name = path.name.removesuffix(".verdicts.json")
        verdicts, judged, run = (
            json.loads((out / f"{name}.{part}.json").read_text("utf-8")) for part in ("verdicts", "cards", "run")
        )
        counts = Counter(run["cost"], cards=len(judged["cards"]), rules=len(judged["rules"]))
        counts["approvable"] = sum(verdicts["approvable"][card] for card in judged["cards"])
        counts["found"] = sum(bool(verdicts["covered_by"][rule]) for rule in judged["rules"])
        for name_of_card, card in judged["cards"].items():
            if card["guards"]:
                counts.update(["guarded", f"guards {verdicts['guards'][name_of_card]}"])
            if card["paths"]:
                counts.update(with_paths=1, paths_right=verdicts["paths"][name_of_card])
        print(f"{summary(name, counts)}; most repeated rule at {verdicts['covered_by'].get('r1') or 'no card'}")
        total += counts
    print(summary("pooled", total))
    print("Targets: 80% approvable, 70% of the rules, 500 characters a prompt, 30 prompts a request.")


def summary(name, counts):
    return (
        f"{name:<10} {counts['approvable']} of {counts['cards']} cards approvable; "
        f"{counts['found']} of {counts['rules']} rules have a card; {counts['prompts']} prompts, "
        f"{counts['characters'] / counts['prompts']:.0f} characters each, "
        f"{counts['prompts'] / counts['requests']:.0f} a request; "
        f"{counts['guarded']} with guards, {counts['guards right']} right and {counts['guards too_wide']} too wide; "
        f"{counts['with_paths']} with paths, {counts['paths_right']} right"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--history", action="append", help="have the model read this one, into --out")
    parser.add_argument("--url", help="of an OpenAI-compatible server")
    parser.add_argument("--model", default="default")
    parser.add_argument("--out", type=Path, help="a folder for the cards; alone, it scores the verdicts there")
    options = parser.parse_args()
    if options.history and not (options.data and options.url and options.out):
        parser.error("--history needs DATA, --url and --out")
    if options.history:
        for name in options.history:
            run_model(options.data / f"{name}.jsonl", options.url, options.model, options.out)
    elif options.out:
        score(options.out)
    elif options.data:
        measure_rules(options.data)
    else:
        print("Skipped: the proposals benchmark needs the path of real histories.")


if __name__ == "__main__":
    main()
