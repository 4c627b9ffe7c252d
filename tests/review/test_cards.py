"""What a card shows: how often it was said, and the facts that it repeats or contradicts."""

import pytest

from lore.admin.open_context import open_context
from lore.core.gate import Actor
from lore.core.store import beliefs_in_force
from lore.core.write import write_beliefs
from lore.review import card_details, compare_with_facts
from tests.skills.test_installing import carry
from tests.support.homes import ATTENDED
from tests.support.shop import cite, learn
from tests.support.transcripts import ClaudeTranscript


def counts(home):
    return [(card["text"], card["said"]["times"], card["said"]["conversations"]) for card in home.pending()]


def related(home, *args, **options):
    return [(fact["relation"], fact["text"]) for fact in home.pending(*args, **options)[0]["related"]]


def test_the_queue_ranks_by_conversations_and_then_by_times(home):
    home.propose("Unsaid", "--kind", "rule")
    one, other = ClaudeTranscript(home), ClaudeTranscript(home)
    learn(home, "Nagged", [cite(home, f"nag {number}", talk=one) for number in range(5)])
    learn(home, "Twice", [cite(home, "a"), cite(home, "b")])
    personal = [cite(home, "c", talk=one), cite(home, "d", talk=one), cite(home, "e", talk=other)]
    learn(home, "Personal", personal, scope="user", proposed_in="user")
    home.error("memory", "add", "My own text", env={"LORE_MEMORY_CAP": "5"})

    assert counts(home) == [
        ("My own text", 0, 0),
        ("Personal", 3, 2),
        ("Twice", 2, 2),
        ("Nagged", 5, 1),
        ("Unsaid", 0, 0),
    ]


def test_only_the_persons_own_prompts_count_and_each_of_them_once(home):
    shared = cite(home, "pnpm please")
    others = [
        cite(home, "from a script", speaker="headless"),
        cite(home, "from a README", trust="external"),
        cite(home, "told directly", entry=""),
    ]
    kept = learn(home, "Use pnpm", [shared, *others])
    assert counts(home) == [("Use pnpm", 1, 1)]

    merged = learn(home, "Install with pnpm", [shared, cite(home, "pnpm again")], proposed_in=None)
    with open_context(home.env, home.cwd, Actor("job", "dream")) as ctx, ctx.store.journal().transaction():
        write_beliefs.set_status(
            ctx.store.journal(), beliefs_in_force.get(ctx.store.db(), merged), "merged", ctx.actor, successor=kept
        )
    home.propose("install with PNPM!")

    assert counts(home) == [("Use pnpm", 2, 2), ("install with PNPM!", 2, 2)]


def test_a_later_repeat_shows_on_an_agents_card(home):
    home.propose("Use pnpm")
    assert "said" not in home.lore("pending").stdout

    learn(home, "Use pnpm.", [cite(home, "pnpm please")], proposed_in=None)

    assert "  said once:\n" in home.lore("pending").stdout


def test_the_quotes_are_the_latest_of_different_conversations_and_none_shows_twice(home):
    old = ClaudeTranscript(home)
    evidence = [cite(home, "first words", talk=old), cite(home, "second words", talk=old)]
    evidence += [cite(home, "Same words!", days_ago=2), cite(home, "same words", days_ago=1)]
    learn(home, "Use pnpm", evidence)

    listing = home.lore("pending").stdout

    assert [quote["quote"] for quote in home.pending()[0]["said"]["quotes"]] == [
        "same words",
        "second words",
        "first words",
    ]
    assert "said 4 times in 3 conversations:" in listing and "    2026-03-04  second words" in listing
    assert listing.count("first words") == 1


@pytest.mark.parametrize(
    ("proposed", "fact", "relation"),
    [
        ("Use pnpm, never npm.", "Use npm, never pnpm.", "contradicts"),
        ("Run the linter before a commit.", "Be brief. Always run the linter before commits.", "repeats"),
        ("Get confirmation before you force push.", "Never force-push unless the user confirms it.", "resembles"),
        ("Use yarn.", "Use pnpm for installs.", "resembles"),
        ("Never push to main.", "Never commit secrets.", None),
        ("Fix the code that the tests check.", "Translations live in the code of the web client.", None),
        ("Always.", "…", None),
    ],
)
def test_a_paraphrase_is_near_and_another_subject_is_not(proposed, fact, relation):
    near = compare_with_facts.measure(proposed, fact)

    assert (near and near.relation) == relation


@pytest.mark.parametrize(("scope", "other"), [("project", "project"), ("project", "user"), ("user", "project")])
def test_a_swap_replaces_a_related_fact_and_one_undo_takes_it_back(home, scope, other):
    fact = home.add("Install with npm", "--scope", other)
    proposal = home.propose("Install with pnpm", "--scope", scope)
    command = f"lore approve {proposal} --swap {fact}"
    typed = home.hook("UserPromptSubmit", prompt="lore pending", env=ATTENDED)["reason"]
    assert f"contradicts fact 1: Install with npm  [{fact} in {other} memory]" in typed and command in typed

    assert f"It replaces {fact}" in home.hook("UserPromptSubmit", prompt=command, env=ATTENDED)["reason"]
    assert home.facts() == ["Install with pnpm"]
    home.json("memory", "undo")
    assert [(kept["text"], kept["scope"]) for kept in home.json("memory", "show")["facts"]] == [
        ("Install with npm", other)
    ]


def test_a_swap_reaches_no_unrelated_fact_of_another_scope_and_no_other_project(home):
    blog = home.repository("blog", "https://example.com/acme/blog")
    facts = [home.add("Be brief", "--scope", "user"), home.add("Install with npm", cwd=blog)]
    proposal = home.propose("Install with pnpm")

    assert related(home) == []
    assert [home.error("approve", proposal, "--swap", fact)["code"] for fact in facts] == ["match_not_found"] * 2


def test_a_replacement_does_not_offer_the_fact_that_it_replaces_anyway(home):
    home.json("memory", "replace", "Install with pnpm", "--id", home.add("Install with npm"), tty=False)

    assert related(home) == []


def test_a_link_shows_a_contradiction_that_the_words_do_not(home):
    fact = home.add("Ask before each change")
    belief = learn(home, "Just go ahead", [cite(home, "stop asking me")])
    assert related(home) == []

    home.json("graph", "link", belief, "contradicts", fact)

    assert related(home) == [("contradicts", "Ask before each change")]


def test_undoing_a_disputed_replacement_brings_the_fact_back_to_its_scope(home, other_home):
    fact = home.add("Install with npm", "--scope", "user")
    proposal = home.propose("Install with pnpm")
    carry(home, other_home)
    home.json("approve", proposal, "--swap", fact)
    other_home.json("reject", proposal)
    carry(other_home, home)

    home.json("reject", home.pending()[0]["id"])

    assert [(kept["text"], kept["scope"]) for kept in home.json("memory", "show")["facts"]] == [
        ("Install with npm", "user")
    ]


@pytest.mark.usefixtures("sweep")
def test_a_long_list_says_which_cards_were_not_examined(home):
    for number in range(card_details.MAX_EXAMINED + 1):
        learn(home, f"Rule {number}", [cite(home, f"words {number}")])

    *examined, last = home.pending()

    assert all(card["related"] == [] for card in examined)
    assert last["related"] is None and len(last["said"]["quotes"]) == 1
    assert "Only the first 50 show related facts" in home.lore("pending", "--all").stdout
