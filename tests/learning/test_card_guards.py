"""The guards and paths that a model attaches to a card, from the card to the fact."""

import pytest

from lore.learning import propose_facts
from lore.learning.by_model.cards_prompt import CardsAnswer
from lore.learning.by_model.guards_prompt import GuardsAnswer
from lore.llm import questions
from tests.support.mock_api import card, cards
from tests.support.transcripts import ClaudeTranscript

RULE = "Never force-push."
SAID = "why did you force-push again"
TABS = "Indent with tabs in legacy."
SAID_TABS = "everything in legacy is indented with tabs"


def guard(pattern, kind="deny-command", before=""):
    return {"kind": kind, "pattern": pattern, "before": before}


FORCE = guard("git push --force")


def waiting(home):
    return {each["text"]: (each["paths"], [one["pattern"] for one in each["guards"]]) for each in home.pending()}


@pytest.fixture
def learn(home, talk, api):
    """Has one conversation reviewed by a model that writes these cards, and returns the conversation."""

    def run(prompt, *written):
        said = talk(prompt)
        api.page_replies = [cards(*written)]
        home.json("backfill")
        return said

    return run


@pytest.mark.parametrize("form", [CardsAnswer, GuardsAnswer])
def test_the_schemas_are_strict(form):
    def check(schema):
        assert set(schema) <= {"type", "enum", "items", "properties", "required", "additionalProperties"}
        if schema["type"] == "array":
            check(schema["items"])
        if schema["type"] == "object":
            assert (schema["required"], schema["additionalProperties"]) == (list(schema["properties"]), False)
            for field in schema["properties"].values():
                check(field)

    check(questions.schema_of(form))


def test_a_guard_acts_only_once_its_card_is_approved(home, learn):
    learn(SAID, card(RULE, SAID, guards=[FORCE]))
    assert waiting(home) == {RULE: ([], ["git push --force"])} and home.json("guard", "list")["facts"] == []

    home.json("approve", home.pending()[0]["id"])

    assert [fact["text"] for fact in home.json("guard", "list")["facts"]] == [RULE]


def test_what_is_malformed_or_has_no_ground_is_dropped_and_the_card_is_kept(home, learn):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    bad = [guard("git push | cat"), guard("x", "regex"), guard("**", "deny-edit"), guard(f"curl {secret}")]
    invented = guard("make check", "require", "git push")
    logging = "log through the logger, it is easier"
    scripts = "end lines with semicolons in js and ts files under web"

    learn(
        f"{SAID}. {logging}. {scripts}",
        card(RULE, SAID, guards=[*bad, invented, FORCE], paths=["**"]),
        card("Log through the logger.", logging, paths=["src/**"], guards=[guard("print(", "deny-text")]),
        card("End lines with semicolons.", scripts, paths=["*.{js,ts}", "web/**"]),
    )

    assert waiting(home) == {
        RULE: ([], ["git push --force"]),
        "Log through the logger.": ([], []),
        "End lines with semicolons.": ([], []),
    }
    assert "You did not name those files." in home.lore("review", "--log").stdout
    assert secret.encode() not in home.bytes_on_disk()


@pytest.mark.parametrize("decision", ["approve", "reject"])
@pytest.mark.parametrize("personal", [False, True])
def test_a_card_for_a_path_is_decided_once(home, learn, api, decision, personal):
    learn(SAID_TABS, card(TABS, SAID_TABS, paths=["legacy/**"], personal=personal))
    assert waiting(home) == {TABS: (["legacy/**"], [])}
    home.json(decision, home.pending()[0]["id"])

    learn(SAID_TABS, card("In legacy, indent with tabs.", SAID_TABS, personal=personal))
    home.json("dream")

    assert home.pending() == [] and api.pages[-1].id_of(TABS)[0] == {"approve": "f", "reject": "r"}[decision]


def test_a_correction_keeps_a_facts_paths_and_not_the_guard_of_what_it_said(home, talk, api):
    home.add(TABS, "--path", "legacy/**", "--deny-text", "    x")
    home.add("Keep lines short in docs.", "--path", "docs/**")
    spaces = "Indent with spaces in legacy."
    talk("legacy is indented with spaces now. forget about short lines")
    corrected = card(spaces, "indented with spaces now", reverses=TABS)
    api.page_replies = [cards(corrected, card("", "forget about short lines", reverses="Keep lines short"))]

    home.json("review")
    for proposal in home.pending():
        home.json("approve", proposal["id"])

    (fact,) = home.json("memory", "show")["facts"]
    assert (fact["text"], fact["paths"], fact["guards"]) == (spaces, ["legacy/**"], [])


def test_a_card_for_a_path_is_an_exception_to_a_fact_for_all_files(home, learn):
    home.add("Indent with spaces.")

    learn(SAID_TABS, card(TABS, SAID_TABS, paths=["legacy/**"], reverses="Indent with spaces."))
    home.json("approve", home.pending()[0]["id"])

    assert sorted(home.facts()) == ["Indent with spaces.", TABS]


def test_a_card_that_waited_for_room_is_proposed_with_its_guard(home, learn):
    topics = [f"{first}{second}" for first in ("zor", "quim", "blat", "vex", "drum") for second in "aeiou"]
    assert len(topics) == propose_facts.MAX_WAITING_CARDS
    others = [card(f"Mind {topic}.", f"mind {topic}", insists=True) for topic in topics]
    prompt = ". ".join([SAID_TABS, *(f"mind {topic}" for topic in topics)])
    learn(prompt, card(TABS, SAID_TABS, paths=["legacy/**"], guards=[guard("    x", "deny-text")]), *others)
    assert TABS not in waiting(home)

    home.json("reject", home.pending()[0]["id"])
    home.json("dream")

    assert waiting(home)[TABS] == (["legacy/**"], ["    x"])


def test_a_repeat_can_bring_a_guard_and_a_new_wording_keeps_it(home, learn):
    learn(SAID, card(RULE, SAID))
    learn("no force-pushing in legacy", card("", "no force-pushing", repeats=RULE, guards=[FORCE], paths=["legacy/"]))
    assert waiting(home) == {RULE: ([], ["git push --force"])}

    wider = "Never force-push, not even to your own branch."
    learn("no force-push, not even to your own branch", card(wider, "not even to your own branch", repeats=RULE))

    assert waiting(home) == {wider: ([], ["git push --force"])}


def test_a_wording_that_no_longer_names_the_files_loses_the_paths(home, learn):
    learn(SAID_TABS, card(TABS, SAID_TABS, paths=["legacy/**"]))

    learn("indent with tabs everywhere", card("Indent with tabs everywhere.", "with tabs everywhere", repeats=TABS))

    assert waiting(home) == {"Indent with tabs everywhere.": ([], [])}


def test_a_guard_survives_a_merge_with_another_machines_card(home, other_home, learn, api):
    other_home.env |= {name: value for name, value in home.env.items() if name.startswith("LORE_")}
    for machine in (home, other_home):
        machine.env |= {"LORE_SYNC_HMAC_KEY": "a passphrase that both have", "LORE_DISABLE_SYNC": "1"}
    longer = "Please do not ever force-push."
    learn(SAID, card(longer, SAID))
    ClaudeTranscript(other_home).user(SAID)
    api.page_replies = [cards(card(RULE, SAID, guards=[FORCE]))]
    other_home.json("backfill")
    other_home.json("sync", "export", bundle := home.path / "bundle.lore")
    home.json("sync", "import", bundle)

    home.json("dream")

    assert waiting(home) == {longer: ([], ["git push --force"])}


def test_guards_and_paths_are_erased_and_forgotten_with_the_card(home, learn):
    prompt = "never copy the files in bluefin to that host"
    guards = [guard("scp BlueFin"), guard("rsync redfin")]
    said = learn(prompt, card("Never copy those files to the host.", prompt, paths=["bluefin/**"], guards=guards))

    home.json("erase", "--apply", "--yes", tty=False, input="bluefin")
    assert [guards for _, guards in waiting(home).values()] == [["rsync redfin"]]
    said.path.unlink()
    assert b"bluefin" not in home.bytes_on_disk().lower()

    home.json("forget", said.id)
    assert home.pending() == [] and b"redfin" not in home.bytes_on_disk()
