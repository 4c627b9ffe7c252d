"""Recall, the prompt hook and the dreamer among 100,000 beliefs. Run it with `./task bench beliefs`."""

import argparse
import itertools
import json
import os
import platform
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lore.admin import guarded_environment
from lore.admin.open_context import open_context
from lore.base.language import english
from lore.core.gate import Actor
from lore.core.model.beliefs import BeliefDraft
from lore.core.model.facts import FactDraft
from lore.core.model.ops import ZERO_KEY, Cite
from lore.core.write import write_beliefs
from lore.learning.dream import run_dream
from lore.memory import edit_facts
from lore.recall import gather_context

PROGRAMS = Path(sys.executable).parent
GLUE = "the the a of to in is and for on with when".split()  # noqa: SIM905


class Language:
    """20,000 made-up words by Zipf's law, with one word in three an English stop word."""

    def __init__(self, seed=1):
        self.random = random.Random(seed)
        syllables = ["".join(each) for each in itertools.product("bdfgklmnprtvz", "aiou")]
        self.words = self.random.sample(
            ["".join(each) + "k" for each in itertools.product(syllables, repeat=3)], 20_000
        )
        self.weights = list(itertools.accumulate(1 / (rank + 5) for rank in range(len(self.words))))

    def sentence(self, length):
        words = self.random.choices(self.words, cum_weights=self.weights, k=length)
        return [self.random.choice(GLUE) if self.random.random() < 1 / 3 else word for word in words]

    def claim(self):
        file = [f"src/{self.random.choice(self.words)}.py"] if self.random.random() < 0.3 else []
        return " ".join(self.sentence(self.random.randint(8, 24)) + file)

    def question(self, claims):
        """4 to 20 words, up to eight of them from one belief."""
        target, length = self.random.choice(claims), self.random.randint(4, 20)
        words = self.random.sample(target.split(), min(8, (length + 1) // 2 + 1))
        words += self.sentence(length - len(words))
        return " ".join(self.random.sample(words, len(words))), target


def add(ctx, claims):
    """Through the real write path, each with its evidence."""
    journal, scope = ctx.store.journal(), ctx.scopes.belief_scopes()[0]
    for start in range(0, len(claims), 2000):
        with journal.transaction():
            for claim in claims[start : start + 2000]:
                cite = Cite(
                    ZERO_KEY, "tool", ctx.clock(), claim, "output", "claude", f"s{start}", journal.random_id()[:16]
                )
                write_beliefs.hold(journal, scope, BeliefDraft(claim).to_claim(), [cite], ctx.actor)


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def dream_after(ctx, language, claims, changes, *, skip):
    """Half of the changes repeat a known belief. Skipping it changes none of the later beliefs and questions."""
    repeats = [f"Please {each}" for each in language.random.sample(claims, changes // 2)]
    new_claims = [language.claim() for _ in range(changes - len(repeats))]
    if skip:
        add(ctx, new_claims)
        return
    ctx.store.db().execute("DELETE FROM unsettled")  # as if the earlier ones had been dreamt of
    add(ctx, repeats + new_claims)
    seconds, done = timed(lambda: run_dream.dream(ctx))
    merged = sum(note.verdict == "merged" for note in done.notes)
    name = f"dream, {len(claims):,} beliefs, {changes:,} changed"
    print(f"{name:<38} {seconds * 1000:7.1f} ms  {merged} of {len(repeats)} repeats merged")


def recall(ctx, folder, questions, claims):
    bare = sqlite3.connect(Path(folder, "bare.db"))
    bare.execute("CREATE VIRTUAL TABLE bare USING fts5(text, tokenize = 'porter unicode61')")
    bare.executemany("INSERT INTO bare VALUES (?)", [(each,) for each in claims])
    bare.execute("INSERT INTO bare (bare) VALUES ('optimize')")
    bare.commit()

    def fts5(words):
        match = " OR ".join(f'"{word}"' for word in words) or '"none"'
        return [
            text
            for (text,) in bare.execute("SELECT text FROM bare WHERE bare MATCH ? ORDER BY rank LIMIT 10", (match,))
        ]

    def ours(question, **options):
        return [each.scored.candidate.text for each in gather_context.recall(ctx, question, **options).items[:10]]

    methods = {
        "bare FTS5 OR query": lambda question: fts5(question.split()),
        "the same without stop words": lambda question: fts5(set(question.split()) - english.STOP_WORDS),
        "recall, with 200 facts (target 2)": ours,
    }
    rows = {name: [] for name in methods}
    for question, target in questions:  # interleaved, so that each meets the same load
        for name, method in methods.items():
            seconds, found = timed(lambda method=method, question=question: method(question))
            rows[name].append((seconds, any(target in each for each in found)))
    medians = {name: statistics.median(seconds for seconds, _ in row) for name, row in rows.items()}
    first, second, _ = medians.values()
    for name, row in rows.items():
        ratios = f"{medians[name] / first:5.2f} and {medians[name] / second:5.2f} times those two"
        found = statistics.mean(hit for _, hit in row)
        print(f"{name:<38} {medians[name] * 1000:7.1f} ms {ratios}; its belief in the top 10: {found:.1%}")
    print("Recall's target for the top 10 is the first row's.")
    bare.close()


def hook(env, cwd, questions):
    def run(*command, env=env, **event):
        data = json.dumps({"cwd": str(cwd)} | event).encode()
        return timed(lambda: subprocess.run(command, input=data, env=env, capture_output=True, check=True).stdout)

    command, on = [PROGRAMS / "lore-hook", "--engine", "codex"], env | {"LORE_GRAPH_CONTEXT": "1"}
    guarded_environment.ApprovedVariables(Path(env["HOME"], ".claude/lore")).add(on, on)
    bare, prompts = [], []
    for number, (question, _) in enumerate(questions):
        run(*command, env=on, hook_event_name="SessionStart", session_id=f"s{number}")
        bare.append(run(sys.executable, "-c", "pass")[0])
        prompts.append(
            run(*command, env=on, hook_event_name="UserPromptSubmit", session_id=f"s{number}", prompt=question)
        )
    floor, times = statistics.median(bare), sorted(seconds for seconds, _ in prompts)
    median, slow = statistics.median(times), times[len(times) * 9 // 10]
    print(f"{'python -c pass':<38} {floor * 1000:7.1f} ms")
    print(
        f"{'prompt with graph context (target 4)':<38} {median * 1000:7.1f} ms {median / floor:5.2f} times that; nine"
        f" in ten within {slow / floor:.2f}; {sum(b'<lore-beliefs>' in output for _, output in prompts)} got a block"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beliefs", type=int, default=100_000)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-dreams", action="store_true", help="skip the dreamer's rows")
    options = parser.parse_args()
    language = Language(options.seed)
    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        env, cwd = {"HOME": folder, "PATH": os.environ["PATH"]}, Path(folder)
        with open_context(env, cwd, Actor("person", "cli")) as ctx:
            for scope in ("user", "project") * 100:
                edit_facts.add(ctx, scope, FactDraft(" ".join(language.sentence(10))[:80]))
            claims = []
            for size in (options.beliefs // 10, options.beliefs):
                add(ctx, more := [language.claim() for _ in range(size - len(claims))])
                claims += more
                for changes in (0, 100, 1000):
                    dream_after(ctx, language, claims, changes, skip=options.no_dreams)
            questions = [language.question(claims) for _ in range(options.questions)]
            recall(ctx, folder, questions, claims)
        hook(env, cwd, questions)


if __name__ == "__main__":
    main()
