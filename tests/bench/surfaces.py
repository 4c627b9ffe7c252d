"""Every page and tool among 100,000 beliefs and 2 GB of history, and 32 writers at once. `./task bench surfaces`"""

import argparse
import itertools
import os
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.model.facts import FactDraft
from lore.memory import edit_facts
from tests.bench.beliefs import Language, add, timed
from tests.bench.search import QUESTION, generate
from tests.support import recipes, surfaces
from tests.support.homes import Home

TARGET = 0.2


def build(home, options, language):
    """All the beliefs are in one of the history's projects. Returns that, the planted queries, and the claims."""
    needles = generate(home.path / ".claude", "--mb", options.mb)
    home.json("index", timeout=None)
    project = home.json("session", needles[0]["session_id"])["project"]
    with open_context(home.env, home.cwd, Actor("person", "cli"), project=project) as ctx:
        for scope in ("user", "project") * 100:
            edit_facts.add(ctx, scope, FactDraft(" ".join(language.sentence(10))[:80]))
        add(ctx, claims := [language.claim() for _ in range(options.beliefs)])
        ctx.store.db().execute("DELETE FROM unsettled")  # as if they had been dreamt of
        ctx.actor = Actor("agent", "cli", "claude", needles[0]["session_id"])
        for _ in range(50):
            edit_facts.add(ctx, "project", FactDraft(" ".join(language.sentence(8))), evidence=needles[0]["query"])
    recipes.approve(home)
    home.json("sync", "init", home.path / "shared", timeout=None)
    return project, needles, claims


def measure(name, runs, floor, work):
    median = statistics.median(timed(work)[0] for _ in range(runs))
    print(
        f"{name:<44} {median * 1000:7.1f} ms {median / floor:6.1f} times /health{'  MISSED' if median > TARGET else ''}"
    )


def requests(served, tools, needles, claims, language):
    """A page is all the requests that it makes, one after another."""
    needle, number = itertools.cycle(needles), itertools.count()
    beliefs = itertools.cycle(each["id"] for each in served.json("GET", "/v1/beliefs")["beliefs"])
    facts = itertools.cycle(each["id"] for each in served.json("GET", "/v1/facts")["facts"])

    def page(*steps):
        return lambda: [served.json("GET", "/page/overview"), *(step() for step in steps)]

    def get(path, **params):
        return lambda: served.json(
            "GET", path, **{name: each() if callable(each) else each for name, each in params.items()}
        )

    def tool(name, **arguments):
        return lambda: tools.call(name, **{key: each() if callable(each) else each for key, each in arguments.items()})

    def question():
        return language.question(claims)[0]

    def planted():
        return next(needle)["query"]

    def session():
        return next(needle)["session_id"]

    def evidence():
        return served.json(
            "POST", "/page/evidence", {"session": needles[0]["session_id"], "quote": needles[0]["query"]}
        )

    belief, fact = beliefs.__next__, facts.__next__
    chosen = get("/page/graph", node=belief), get("/page/belief", id=belief)
    return {
        "page: review": page(get("/page/proposals"), evidence),
        "page: memory": page(get("/page/scopes")),
        "page: search, all projects": page(get("/page/search", query=planted, everywhere=True)),
        "page: search, all projects, commonest words": page(get("/page/search", query=QUESTION, everywhere=True)),
        "page: beliefs": page(get("/page/beliefs"), *chosen),
        "page: beliefs, searched": page(get("/page/beliefs", query=question), *chosen),
        "page: timeline, all projects": page(get("/page/timeline", everywhere=True)),
        "page: conversation": page(get("/page/conversation", id=session)),
        "page: skills": page(get("/page/every_skill")),
        "page: activity, with a dream's preview": page(get("/page/runs"), lambda: served.json("POST", "/page/dream")),
        "page: sync": page(get("/page/sync")),
        "page: trends": page(get("/page/charts")),
        "lore_memory_list": tool("memory_list"),
        "lore_filemap": tool("filemap"),
        "lore_runbook": tool("runbook", task="rebuild the database"),
        "lore_context": tool("context", task=question),
        "lore_session_search, all projects": tool("session_search", query=planted, all_projects=True),
        "lore_session_search, commonest words": tool("session_search", query=QUESTION, all_projects=True),
        "lore_session_read": tool("session_read", session_id=session),
        "lore_timeline, all projects": tool("timeline", topic=planted, all_projects=True),
        "lore_belief_search": tool("belief_search", query=question),
        "lore_belief_show": tool("belief_show", belief_id=belief),
        "lore_belief_neighbours": tool("belief_neighbours", belief_id=belief, hops=2),
        "lore_observe": tool("observe", claim=language.claim),
        "lore_outcome": tool("outcome", belief_id=belief, verdict="confirmed"),
        "lore_link": tool("link", source=belief, relation="relates_to", target=belief),
        "lore_review": tool("review"),
        "lore_remember": tool("remember", text=lambda: f"Fact number {next(number)}"),
        "lore_replace": tool("replace", fact_id=fact, text=lambda: f"Fact number {next(number)}"),
        "lore_remove": tool("remove", fact_id=fact),
    }


def crowd(served, clients, each):
    def write(client):
        token = tokens[client]
        return [
            served.json("POST", "/v1/beliefs", {"claim": f"Client {client} saw {number}"}, token=token)["id"]
            for number in range(each)
        ]

    tokens = [served.token(f"client-{client}") for client in range(clients)]
    with ThreadPoolExecutor(clients) as pool:
        seconds, written = timed(lambda: list(pool.map(write, range(clients))))
    stored = [
        {one["id"] for one in served.json("GET", "/v1/beliefs", limit=400, token=token)["beliefs"]} for token in tokens
    ]
    lost = sum(len(set(ids) - found) for ids, found in zip(written, stored, strict=True))
    print(f"{clients} clients: {sum(map(len, written)):,} writes acknowledged in {seconds:.1f} s, {lost} lost")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beliefs", type=int, default=100_000)
    parser.add_argument("--mb", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=21)
    options, language = parser.parse_args(), Language()
    print(f"{options.beliefs:,} beliefs, {options.mb:,} MB of transcripts, {os.cpu_count()} cores; target {TARGET} s")
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.env["LORE_DISABLE_SYNC"] = "1"  # so that no worker runs beside it
        report(home, *build(home, options, language), language, options.runs)


def report(home, project, needles, claims, language, runs):
    served = surfaces.Served(home)
    try:
        floor = statistics.median(timed(lambda: served.json("GET", "/health"))[0] for _ in range(runs))
        print(f"{'/health':<44} {floor * 1000:7.1f} ms")
        served.http.params = {"project": project}
        with surfaces.tools(home, f"{served.url}/mcp?{served.http.params}", served.reviewer) as tools:
            for name, work in requests(served, tools, needles, claims, language).items():
                measure(name, runs, floor, work)
        served.http.params = {}
        crowd(served, 32, 50)
    finally:
        served.close()


if __name__ == "__main__":
    main()
