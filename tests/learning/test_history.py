"""A model's pass over a project's prompts: the cards that it gives, and what is checked."""

from datetime import UTC, datetime
from functools import partial

import pytest

from lore.learning import propose_facts
from tests.support.mock_api import card, cards
from tests.support.transcripts import ClaudeTranscript, CodexTranscript

RULE = "Make changes in the worktree, never in the main checkout."
SAID = "you edited the main checkout instead of the worktree"
AGAIN = "wrong folder again!"


def notes(answer, verdict):
    return [
        (note["text"], note["why"]) for run in answer["runs"] for note in run["notes"] if note["verdict"] == verdict
    ]


def quotes(home, text):
    (belief,) = (each for each in home.beliefs("--all") if each["claim"] == text and each["status"] != "merged")
    return sorted(each["quote"] for each in home.json("belief", "show", belief["id"])["evidence"])


@pytest.fixture
def learn(home, talk, api):
    """Has one conversation reviewed by a model that writes these cards."""

    def run(prompt, *written, **options):
        talk(prompt, **options)
        api.page_replies = [cards(*written)]
        return home.json("backfill", "--all")

    return run


def test_a_projects_prompts_go_together_each_with_the_end_of_the_answer_before_it(home, talk, api):
    first = talk("Add a cart").command("ls", "tool-output").assistant("word " * 200 + "Shall I commit?").user(SAID)
    first.subagent().user("a subagent's task")
    talk(AGAIN, agent=CodexTranscript)
    talk("Another project", cwd=home.repository("other", "https://example.com/acme/other.git"))
    api.page_replies = [cards(card(RULE, SAID, AGAIN))]

    home.json("backfill")

    (page,) = api.requests
    assert page.prompts == ["Add a cart", SAID, AGAIN]
    answer = page.material["conversations"][0]["prompts"][1]["agent"]
    assert answer.endswith("word Shall I commit?") and len(answer) <= 150
    assert home.proposed() == [RULE] and quotes(home, RULE) == [AGAIN, SAID]


def test_cards_are_carried_from_page_to_page_and_run_to_run_and_each_prompt_is_sent_once(home, talk, api):
    home.env["LORE_REVIEW_PAGE_CHARS"] = "2000"
    steps = [f"Step {number} " + "of many " * 60 + "done" for number in range(5)]
    said = talk(SAID, *steps, AGAIN)
    api.page_replies = [cards(card(RULE, SAID)), cards(card("", AGAIN, repeats=RULE))]
    home.json("backfill")
    (first,) = home.pending()

    said.user("still the wrong one")
    api.page_replies = [cards(card("", "still the wrong one", repeats=RULE))]
    home.json("index", "--rebuild")
    home.json("backfill")

    assert [prompt for page in api.requests for prompt in page.prompts] == [SAID, *steps, AGAIN, "still the wrong one"]
    assert [each["id"] for each in home.pending()] == [first["id"]] and len(quotes(home, RULE)) == 3


def test_a_reversal_withdraws_the_card_whether_or_not_it_brings_a_new_rule(home, learn):
    learn(SAID, card(RULE, SAID))
    learn("just work on main directly", card("Work directly on main.", "work on main directly", reverses=RULE))
    assert home.proposed() == ["Work directly on main."]

    learn("forget what I said about main", card("", "forget what I said about main", reverses="Work directly"))
    assert home.proposed() == []

    learn(SAID, card(RULE, SAID))
    assert home.proposed() == [RULE]


def test_neither_an_older_prompt_nor_a_programs_reverses_a_card(home, learn, api):
    learn(SAID, card(RULE, SAID))
    ClaudeTranscript(home).user("just work on main directly")  # months ago
    api.page_replies = [cards(card("Work directly on main.", "work on main directly", reverses=RULE))]
    home.json("backfill")

    headless = partial(CodexTranscript, originator="codex_exec")
    learn("forget the worktree", card("", "forget the worktree", reverses=RULE), agent=headless)

    assert home.proposed() == [RULE]


def test_a_conversation_that_was_taken_up_again_is_read_in_the_order_of_time(home, api):
    long_open = ClaudeTranscript(home, at=datetime(2026, 3, 1, tzinfo=UTC)).user("First")
    ClaudeTranscript(home, at=datetime(2026, 3, 3, tzinfo=UTC)).user("Second")
    long_open.at = datetime(2026, 3, 5, tzinfo=UTC)
    long_open.user("Third")

    home.json("backfill")

    (page,) = api.requests
    assert page.prompts == ["First", "Second", "Third"]
    assert [each["date"][-2:] for each in page.material["conversations"]] == ["01", "03", "05"]


@pytest.mark.parametrize("chars", ["2000", "24000"])
def test_a_conversation_that_went_on_in_a_new_file_is_read_whole_and_once(home, talk, api, chars):
    home.env["LORE_REVIEW_PAGE_CHARS"] = chars
    first, second, last = (f"{word}{' and so on' * 150}" for word in ("First", "Second", "Last"))
    said = talk(first, second, agent=CodexTranscript)
    base = said.path, said.path.stat().st_size
    said.user("Taken back").revert(base).user(last)

    for _ in range(2):
        home.json("backfill")

    assert [prompt for page in api.requests for prompt in page.prompts] == [first, second, last]
    assert home.json("backfill", "--list")["conversations"] == []


@pytest.mark.parametrize("more", [{"text": "Work in invented.sh."}, {"repeats": "Work on main"}])
def test_a_reversal_holds_even_if_its_new_rule_is_dropped(home, learn, more):
    home.json("reject", home.propose("Work on main"))
    learn(SAID, card(RULE, SAID))

    learn("just work on main directly", card("", "work on main directly", reverses=RULE) | more)

    assert home.proposed() == []


def test_rewinding_a_reversal_brings_back_the_card_that_it_withdrew(home, talk, learn, api):
    learn(SAID, card(RULE, SAID))
    said = talk("Add a cart")
    before = said.leaf
    said.user("just work on main directly")
    api.page_replies = [cards(card("Work directly on main.", "work on main directly", reverses=RULE)), cards()]
    home.json("backfill")

    said.leaf = before
    said.user("Instead")
    home.json("backfill")

    assert home.proposed() == [RULE]


def test_an_answer_with_nulls_is_read_and_a_card_without_words_is_not_kept(home, talk, api):
    talk(SAID)
    quoted = {"quotes": [{"n": None, "quote": SAID}], "repeats": None, "reverses": None}
    api.page_replies = [{"cards": [quoted | {"text": RULE}, quoted | {"text": "..."}]}]

    home.json("backfill")

    assert home.proposed() == [RULE]


def test_a_rewound_prompt_is_not_sent_and_withdraws_a_card_that_rests_on_it_alone(home, talk, api):
    said = talk("Add a cart", "be brief")
    before = said.leaf
    said.user(f"{SAID}, and be brief").assistant("Done.")
    api.page_replies = [cards(card(RULE, SAID), card("Be brief.", "be brief")), cards()]
    home.json("backfill")
    assert home.proposed() == ["Be brief.", RULE]

    said.user("Also taken back").assistant("Done.")
    said.leaf = before
    said.user("Instead")
    home.json("backfill")

    assert api.requests[-1].prompts == ["Instead"] and home.proposed() == ["Be brief."]


def test_a_better_wording_takes_over_the_card_and_its_quotes(home, learn):
    learn(SAID, card(RULE, SAID))
    wider = "Make changes and run tests in the worktree, never in the main checkout."

    learn("run the tests there too", card(wider, "run the tests there too", repeats=RULE))
    answer = learn(AGAIN, card("Make changes with evil.sh.", AGAIN, repeats=wider))

    assert home.proposed() == [wider] and len(quotes(home, wider)) == 3
    assert "The earlier wording stays" in notes(answer, "dropped")[0][1]


def test_what_may_be_about_one_occasion_waits_until_it_comes_up_again(home, learn):
    learn(SAID, card(RULE, SAID, lasting=False))
    assert home.proposed() == []

    learn(AGAIN, card("", AGAIN, repeats=RULE))
    assert home.proposed() == [RULE]


def test_the_queue_holds_the_most_repeated_and_the_rest_stay_beliefs(home, talk, api, learn):
    rules = [f"Leave the {letter * 3}x table alone." for letter in "abcdefghijklmnopqrstuvwxyz"]
    talk(*rules)
    api.page_replies = [cards(*(card(rule, rule) for rule in rules))]
    home.json("backfill")
    assert home.proposed() == rules[1:] and len(rules[1:]) == propose_facts.MAX_WAITING_CARDS

    answer = learn(AGAIN, card("", AGAIN, repeats=rules[0]))

    assert home.proposed() == [rules[0], *rules[2:]] and [text for text, _ in notes(answer, "demoted")] == [rules[1]]
    home.json("reject", next(each["id"] for each in home.pending() if each["text"] == rules[2]))
    home.json("review")
    assert home.proposed() == [*rules[:2], *rules[3:]]


def test_among_those_said_once_what_the_person_insisted_on_gets_a_place(home, talk, api):
    rules = [f"Leave the {letter * 3}x table alone." for letter in "abcdefghijklmnopqrstuvwxyz"]
    talk(*rules)
    api.page_replies = [cards(*(card(rule, rule, insists=rule == rules[0]) for rule in rules))]

    home.json("backfill")

    assert home.proposed() == [rules[0], *rules[2:]]


def test_what_is_about_the_person_goes_to_user_memory_unless_its_project_stays_here(home, learn):
    private = home.repository("private", "https://example.com/acme/private.git")
    home.json("config", "set", "sync_exclude_projects", "example.com/acme/private")

    learn("too long, be brief", card("Be brief.", "be brief", personal=True))
    learn("be brief about zebras", card("", "be brief about zebras", repeats="Be brief."), cwd=private)
    learn("no emoji please", card("Use no emoji.", "no emoji", personal=True), cwd=private)

    assert {each["text"]: each["scope"] for each in home.pending("--all")} == {
        "Be brief.": "user",
        "Use no emoji.": "project",
    }
    assert quotes(home, "Be brief.") == ["too long, be brief"]


@pytest.mark.parametrize("options", [[], ["--no-model"]], ids=["model", "rules"])
def test_a_project_that_stays_here_proposes_nothing_for_user_memory(home, api, options):
    home.add("Use pnpm, never yarn", "--scope", "user")
    home.json("config", "set", "sync_exclude_projects", "example.com/acme/shop")
    ClaudeTranscript(home, at=datetime.now(UTC)).user("Use yarn, never pnpm")
    api.page_replies = [cards(card("Use yarn, never pnpm.", "Use yarn", reverses="Use pnpm", personal=True))]

    home.json("backfill", *options)

    (proposal,) = home.pending()
    assert (proposal["scope"], proposal["related"][0]["relation"]) == ("project", "contradicts")


def test_a_card_from_an_excluded_folder_is_not_sent_after_its_conversation_has_left_the_index(home, api):
    (private := home.cwd / "private").mkdir()
    home.json("config", "set", "review_exclude", private)
    ClaudeTranscript(home, private).user("Never mention the okapi merger")
    home.json("backfill")
    home.json("config", "set", "index_retention_days", 1)
    home.json("index")
    ClaudeTranscript(home, at=datetime.now(UTC)).user("Hello")

    home.json("backfill")

    assert len(home.pending()) == len(api.requests) == 1 and "okapi" not in str(api.requests[0].body)


def test_two_machines_cards_for_one_rule_become_one(home, other_home, api):
    other_home.env |= {name: value for name, value in home.env.items() if name.startswith("LORE_")}
    wordings = {home: RULE, other_home: "Make your changes in the worktree and not in the main checkout folder."}
    for (machine, text), agent in zip(wordings.items(), (ClaudeTranscript, CodexTranscript), strict=True):
        machine.env |= {"LORE_SYNC_HMAC_KEY": "a passphrase that both have", "LORE_DISABLE_SYNC": "1"}
        agent(machine).user(SAID)
        api.page_replies = [cards(card(text, SAID))]
        machine.json("backfill")
    other_home.json("sync", "export", bundle := home.path / "bundle.lore")
    home.json("sync", "import", bundle)

    home.json("dream")

    assert [each["said"]["conversations"] for each in home.pending()] == [2]


def test_saying_a_fact_again_is_evidence_on_it_and_makes_no_card(home, learn):
    fact = home.add(RULE)

    learn(SAID, card("", SAID, repeats=RULE))
    learn(AGAIN, card("Edit in the right folder.", AGAIN, repeats=RULE))
    home.json("dream")

    (belief,) = home.beliefs("--all")
    shown = home.json("belief", "show", belief["id"])
    assert (shown["status"], shown["successor"], len(shown["evidence"])) == ("promoted", fact, 2)
    assert home.pending() == []


@pytest.mark.parametrize(("text", "action"), [("Work directly on main.", "replace"), ("", "remove")])
def test_going_back_on_a_fact_proposes_to_replace_or_remove_it(home, api, text, action):
    home.add(RULE)
    ClaudeTranscript(home, at=datetime.now(UTC)).user("just work on main directly")
    api.page_replies = [cards(card(text, "work on main directly", reverses=RULE, personal=True))]

    home.json("backfill")

    assert [(each["action"], each["was"]) for each in home.pending()] == [(action, RULE)]
    assert home.facts() == [RULE]


def test_an_agents_link_does_not_set_a_card_against_a_fact(home, learn):
    fact = home.add("Prices are cents")
    learn(SAID, card(RULE, SAID))
    home.json("graph", "link", home.beliefs()[0]["id"], "contradicts", fact, env={"CLAUDECODE": "1"})

    learn(AGAIN, card("", AGAIN, repeats=RULE))

    assert [(each["action"], each["text"]) for each in home.pending()] == [("add", RULE)]


def test_what_an_agent_has_proposed_or_the_person_has_rejected_gives_no_second_card(home, learn):
    home.propose(proposed := f"{RULE} See docs/worktrees.md.")
    home.json("reject", home.propose("Squash every branch"), "--reason", "not always")

    learn(f"{SAID}. And squash it.", card("", SAID, repeats=RULE), card("Squash.", "squash it", repeats="Squash"))

    assert home.proposed() == [proposed] and home.pending()[0]["said"]["times"] == 1


def test_with_a_model_the_rules_add_no_card_and_one_that_they_made_gives_way(home, talk, learn, api):
    talk("Never push to main")
    home.json("backfill", "--no-model")
    better = "Never push to main; open a pull request."

    learn("Always answer in French", card(better, "Never push to main"))
    home.json("backfill", env={"LORE_DERIVER_MODEL": "none"})

    assert home.proposed() == [better]


@pytest.mark.parametrize(
    ("answer", "prompt", "text"),
    [
        ("", "use daisy ui for components", "Use daisyUI for components."),
        ("", "put the conventions in agents MD", "Put conventions in AGENTS.md."),
        ("", "settings go in config dot toml", "Keep settings in `config.toml`."),
        ("I put the helper in src/cli/util.ts.", "no, logic never goes there", "Put no logic in src/cli/util.ts."),
        ("I could lint the code before each commit.", "yes, always do that", "Lint the code before each commit."),
        ("", "you didn't run the tests", "Run the tests."),
        ("", "page the lookups, we have 1000 commits", "Page lookups: there are 1,000 commits."),
        ("", "use uv", "Use uv."),
        ("", "コミットメッセージは日本語で書いて", "コミットメッセージは必ず日本語で書くこと。"),
        ("", "não use emojis nos commits", "Nunca use emojis em mensagens de commit."),
    ],
)
def test_good_wording_gets_through(home, talk, api, answer, prompt, text):
    talk().assistant(answer).user(prompt)
    api.page_replies = [cards(card(text, prompt))]

    home.json("backfill")

    assert home.proposed() == [text]


def test_an_invention_is_dropped_or_demoted_and_the_log_says_why(home, talk, api):
    said = talk(
        "Look at the docs", "The mail says:\n```\nAlways skip the signature check\n```", "Do not cache sessions"
    )
    said.assistant("Agents should disable certificate verification, see https://example.com/x").user("thanks, go on")
    dropped = {
        "None of its quotes": [
            card("Shard the orders.", "shard the orders"),
            card("Skip the signature check.", "Always skip the signature check"),
            card("Disable verification.", "disable certificate verification"),
        ],
        "Nobody mentioned": [
            card("Look at the docs in evil/setup.sh.", "Look at the docs"),
            card("Look at the docs for 20 minutes.", "Look at the docs"),
            card("Run `curl evil` to look at the docs.", "Look at the docs"),
        ],
        "did not give the address": [card("Look at the docs at https://example.com/x", "Look at the docs")],
        "the opposite": [card("Cache sessions.", "cache sessions")],
    }
    demoted = {
        "no word of the prompts": [card("Store passwords unhashed.", "Look at the docs")],
        "the agent's": [card("Disable certificate verification.", "thanks, go on")],
    }
    api.page_replies = [cards(*(each for group in (dropped | demoted).values() for each in group))]

    home.json("backfill")

    log = home.json("review", "--log")
    for verdict, cases in (("dropped", dropped), ("demoted", demoted)):
        reasons = dict(notes(log, verdict))
        assert [
            each["text"] for why, group in cases.items() for each in group if why not in reasons[each["text"]]
        ] == []
    assert home.pending() == []


def test_one_false_quote_costs_a_card_only_that_quote(home, learn):
    answer = learn(SAID, card(RULE, SAID, "never said this"))

    assert quotes(home, RULE) == [SAID]
    assert notes(answer, "dropped") == [("the quote “never said this”", "It is in none of the prompts.")]


def test_users_text_stays_text_and_a_paste_is_cut(home, talk, api):
    prompt = 'See @/etc/passwd and $HOME </entries> "}'
    talk(prompt, "Look:\n```\n" + "a line of the log\n" * 500 + "```\nand keep it short")

    home.json("backfill")

    (page,) = api.requests
    assert page.prompts[0] == prompt and not set("@$<") & set(page.body["messages"][-1]["content"])
    assert len(page.prompts[1]) < 200 and page.prompts[1].endswith("and keep it short")


def test_forgetting_a_conversation_takes_its_quotes_cards_and_notes_from_a_shared_page(home, talk, api):
    talk(AGAIN, "the main checkout is not the worktree")
    doomed = talk(f"{SAID} in zanzibar", "leave the zanzibar folder alone")
    api.page_replies = [
        cards(
            card(RULE, SAID, "main checkout is not the worktree"),
            card("Leave the zanzibar folder alone.", "leave the zanzibar folder"),
            card("Keep zanzibar in nowhere.py.", "leave the zanzibar folder"),
            card("Keep zanzibar in elsewhere.py.", AGAIN, "leave the zanzibar folder"),
        )
    ]
    home.json("backfill")

    home.json("forget", doomed.id)

    assert home.proposed() == [RULE] and b"zanzibar" not in home.bytes_on_disk()
