import shlex
import subprocess
import sys
from datetime import timedelta

import pexpect
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lore.admin.open_context import open_context
from lore.cli import search_fast_path
from lore.cli.search import search
from lore.core.gate import Actor
from lore.history.search import dates, query_terms, search_index, snippets
from tests.support.homes import CLAUDE_SHELL, PROGRAMS, Home
from tests.support.transcripts import START, ClaudeTranscript, CodexTranscript

# What was said, and for each query what is highlighted.
FINDS = {
    "Die Größe stimmt": {"Größe": ["Größe"], "GROESSE größe": ["Größe"], "grosse": ["Größe"]},
    "Запусти миграции сейчас": {"миграции": ["миграции"], "Миграция": ["миграции"]},
    "先跑db-seed再重启缓存": {"缓存": ["缓存"], "seed": ["seed"], "怎么重启缓存": ["重启缓存"]},
    "データベースを再起動": {"再起動": ["再起動"]},
    "데이터베이스를 고쳤다": {"데이터베이스": ["데이터베이스"]},
    "डेटाबेस ठीक है": {"डेटाबेस": ["डेटाबेस"]},
    "Call getUserProfile first": {
        "user profile": ["UserProfile"],
        "getUserProfile": ["getUserProfile"],
        "getuserprofile": ["getUserProfile"],
        "get_user_profile": ["getUserProfile"],
    },
    "Raise max_retry_count": {"retry count": ["retry", "count"], "maxRetryCount": ["max", "retry", "count"]},
    "See parseHTTPHeader": {"http": ["HTTP"]},
    "Broken since 3f786850e387550fdab836ed": {"3f78685": ["3f786850e387550fdab836ed"]},
    "Reverted 9c1d2e7 today": {"9c1d2e7a4b5c6d7e8f90": ["9c1d2e7"]},
    "Meet at the café✅done": {"cafe": ["café"], "cafe\u0301 done": ["café", "done"]},
    "We rewrote the scheduler": {"who rewrites schedulers?": ["rewrote", "scheduler"], "sched*": ["scheduler"]},
    "Never pass --no-verify": {"--no-verify": ["no", "verify"]},
    "The deployment configuration": {"deploy*": ["deployment"], "configurat*": ["configuration"]},
    "A keyboard payload": {"key*": ["keyboard"], "pay*": ["payload"]},
    "Bumped to v1.2.3": {"1.2.3": ["1.2.3"]},
    "Pinned 4.17.21 on python3.11": {"v4.17.21": ["4.17.21"], "python 3.11": ["python3.11"]},
    "OAuth2Client gives TS2345": {"oauth": ["OAuth"], "oauth2": ["OAuth2"], "2345": ["2345"]},
    "Check with sha256sum": {"sha256": ["sha256"]},
    "ΣΦΑΛΜΑ in Łódź": {"σφάλμα": ["ΣΦΑΛΜΑ"], "lodz": ["Łódź"]},
    "Une authentification": {"l'authentification": ["authentification"]},
    "I tried running it": {"try": ["tried"], "run": ["running"], "runn*": ["running"]},
    "I don't know": {"don't": ["don", "t"]},
    "Written in C++ mostly": {"C++": ["C++"], '"C++"': ["C++"]},
    "Written in C": {},
}


@pytest.fixture(scope="module")
def phrasebook(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("phrasebook"))
    for text in FINDS:
        ClaudeTranscript(home).user(text)
    with open_context(home.env, home.cwd, Actor("person", "cli")) as ctx:
        yield lambda text: search_index.search(ctx, text, search_index.SearchFilters(), 5)[0]


@pytest.mark.parametrize(("said", "asked"), [(said, asked) for said, each in FINDS.items() for asked in each])
def test_any_language_and_any_spelling_of_a_name_is_found_first_and_highlighted(phrasebook, said, asked):
    text, marks = phrasebook(asked)[0].snippet

    assert (text, [text[start:end] for start, end in marks]) == (said, FINDS[said][asked])


SYNTAX = st.sampled_from(
    [*"\"'*^:()-+{}s_. \\\0“”", "ing", "AND", "OR", "NOT", "NEAR", "a/b", "C++", "缓", "in May", "2026-13-45"]
)


@pytest.mark.usefixtures("sweep")
@given(st.lists(SYNTAX | st.text(st.characters(), max_size=4), max_size=8).map("".join))
def test_no_query_is_an_error(phrasebook, text):
    assert all(hit.snippet.text in FINDS for hit in phrasebook(text))


@given(st.text(max_size=600), st.text(max_size=6))
def test_highlights_lie_in_order_inside_the_snippet(text, asked):
    snippet = snippets.cut(f"{text} {asked}{text}", query_terms.parse(asked))

    edges = [0, *(edge for span in snippet.highlights for edge in span), len(snippet.text)]
    assert edges == sorted(edges) and len(snippet.text) <= snippets.WIDTH + 2


def test_a_hit_has_what_it_takes_to_go_back(home, agent):
    folder = home.cwd / "it's here"
    folder.mkdir()
    talk = agent(home, folder).user("hello").command("make check", "noise\n" * 5000 + "zebra\x1b[31m\x07 missing", 2)

    (hit,) = home.hits("zebra", "--explain")
    shown = home.lore("search", "zebra", "--explain").stdout

    assert (hit["session_id"], hit["engine"], hit["at"][:10]) == (talk.id, agent.engine, "2026-03-04")
    assert (hit["command"], hit["exit_status"], hit["role"]) == ("make check", 2, "error")
    resume = ["claude", "--resume"] if agent.engine == "claude" else ["codex", "resume"]
    assert shlex.split(hit["resume"]) == ["cd", str(folder), "&&", *resume, talk.id]
    assert hit["score"] == pytest.approx(hit["explain"]["terms"]["zebra"] + hit["explain"]["conversation"], abs=0.01)
    assert "$ make check  (exit 2)" in shown and "zebra<U+0007> missing" in shown and "= 'zebra'" in shown
    assert home.entries(talk.id, "--around", hit["entry"], "--context", 0)[0][1].endswith("missing")
    assert b"\x1b[1;33mzebra\x1b[0m" in pexpect.run(f"{PROGRAMS}/lore search zebra", env=home.env, cwd=home.cwd)


def test_odd_command_lines_succeed_and_bad_filters_are_named(home):
    assert home.hits("anything") == [] and not home.root.exists()
    talk = ClaudeTranscript(home).user("never use --no-verify")

    assert talk.id in home.lore("search", "--", "--no-verify").stdout
    assert home.hits('"') == home.hits("") == home.hits("foo AND") == []
    assert home.error("search", "x" * 10_001)["code"] == "too_large"
    assert home.error("search", "x", "--since", "soon")["code"] == "invalid_value"
    assert home.error("search", "x", "--project", "nowhere")["code"] == "match_not_found"


def test_a_phrase_in_quotes_has_to_be_there(home):
    exact = ClaudeTranscript(home).user("the connection pool is full")
    ClaudeTranscript(home).user("pool the connection costs in postgres")

    assert home.found('"connection pool"') == home.found('"connection pool" postgres') == [exact.id]
    assert home.found('"pool connection"') == []
    assert "taken one by one" in home.lore("search", 'relation "users" pool is full').stderr


@pytest.mark.usefixtures("sweep")
def test_text_is_found_in_a_subagent_and_a_long_tail_and_a_dump_drowns_nothing(home):
    real = ClaudeTranscript(home).user("Why does the zebra importer hang?")
    real.subagent().assistant("The okapi holds the lock")
    dump = ClaudeTranscript(home).command("cat dump.sql", "zebra importer hang row\n" * 900_000)
    dump.user("deadbeef" * 10_000).user("zebra importer " + "word " * 100_000 + "giraffe")
    home.json("index")  # a search indexes for two seconds at most

    assert home.found("zebra importer hang") == [real.id, dump.id]
    assert [(hit["session_id"], hit["subagent"]) for hit in home.hits("okapi")] == [(real.id, True)]
    assert home.hits("giraffe")[0]["text"].endswith("word giraffe")
    assert (home.root / "index.db").stat().st_size < 1_000_000


def test_a_project_has_its_subfolders_worktrees_clones_and_links_and_no_more(home):
    home.commit()
    home.git("worktree", "add", "-q", worktree := home.path / "feature")
    (home.cwd / "src").mkdir()
    clone = home.repository("clone", "git@example.com:acme/shop.git")
    ours = [ClaudeTranscript(home, folder).user("zebra").id for folder in (home.cwd / "src", worktree, clone)]
    gone = CodexTranscript(home, home.path / "removed", git={"repository_url": "https://u:p@example.com/acme/shop"})
    ours.append(gone.user("zebra").id)
    blog = home.repository("shop-blog", "https://example.com/acme/blog.git")
    other = ClaudeTranscript(home, blog).user("zebra okapi")

    assert sorted(home.found("zebra")) == sorted(home.found("zebra", cwd=worktree)) == sorted(ours)
    assert home.found("okapi") == [] and home.found("okapi", "--all") == [other.id]
    assert home.found("zebra", "--project", "blog") == home.found("zebra", "--project", blog) == [other.id]
    home.json("project", "link", blog)
    assert home.found("okapi") == [other.id] and home.found("zebra", cwd=blog) == [other.id]


def test_history_follows_a_folder_that_becomes_a_repository(home):
    (folder := home.path / "new/src").mkdir(parents=True)
    talk = ClaudeTranscript(home, folder).user("zebra")
    assert home.found("zebra", cwd=folder) == [talk.id]

    assert home.found("zebra", cwd=home.repository("new", "https://example.com/acme/new")) == [talk.id]


def test_filters_and_dates_in_the_question(home):
    march = ClaudeTranscript(home).user("zebra").read("src/cart.py")
    june = CodexTranscript(home, at=START + timedelta(days=100)).assistant("zebra").edit("src/shopping_cart.py")

    for only_march in (["--agent", "claude"], ["--until", "2026-03-04"], ["--role", "user"], ["--file", "cart.py"]):
        assert home.found("zebra", *only_march) == [march.id]
    assert home.found("zebra", "--since", "2026-03-05") == [june.id]
    assert home.found("zebra", "--file", home.cwd / "src") == home.found("zebra in June") == [june.id, march.id]
    assert home.found("zebra in March", "--limit", 1) == [march.id] != home.found("zebra -march=x", "--limit", 1)
    assert home.found("zebra", env=CLAUDE_SHELL | {"CLAUDE_CODE_SESSION_ID": june.id}) == [march.id, june.id]


@pytest.mark.usefixtures("sweep")
def test_words_too_common_to_gather_whole_still_find_the_entry_that_has_them_all(home):
    oldest = ClaudeTranscript(home).user("apple with berry and cherry")
    home.json("index")
    for word in ("apple", "berry", "cherry"):
        talk = ClaudeTranscript(home)
        for _ in range(4500):
            talk.user(word)
    home.json("index")

    assert home.found("cherry or apple or berry")[0] == oldest.id
    assert len(home.found("apple")) == 2


OPTIONS = sorted(name for parameter in search.params for name in parameter.opts if name.startswith("-"))


@pytest.mark.usefixtures("sweep")
@settings(max_examples=500)
@given(st.lists(st.sampled_from([*OPTIONS, "zebra", "a b", "", "--", "-x", "0", "7", "401", "user"]), max_size=5))
@example(["zebra", "--all", "--limit", "7", "--role", "user", "--project", "a b", "--json", "--", "-x"])
def test_the_quick_parser_reads_what_click_would(arguments):
    if quick := search_fast_path.parse(arguments):
        read = search.make_context("search", list(arguments)).params

        assert quick == {name: value for name, value in read.items() if value is not None}


@pytest.mark.parametrize("excluded", [None, "github.com/acme/secret"])
def test_a_search_loads_nothing_slow(home, excluded):
    talk = ClaudeTranscript(home).user("zebra")
    home.add("Deploy from main")
    if excluded:
        home.json("config", "set", "index_exclude", excluded)
    home.found("zebra")
    talk.user("okapi")

    command = [sys.executable, "-X", "importtime", "-m", "lore", "search", "okapi"]
    done = subprocess.run(command, env=home.env, cwd=home.cwd, capture_output=True, text=True)

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert talk.id in done.stdout and "sqlite3" in loaded
    assert loaded & {"click", "msgspec", "filelock", "subprocess", "cryptography", "zstandard"} == set()
    assert loaded & {"hashlib", "tomllib", "lore.base.remote_address", "lore.agents.pi.description"} == set()
    assert {name for name in loaded if name.endswith(".transcript")} == {"lore.agents.claude.transcript"}


def test_finding_nothing_says_where_was_not_searched(home, tmp_path):
    ClaudeTranscript(home).user("Where is the okapi?")
    home.env["LORE_DISABLE_SYNC"] = "1"
    assert "this machine" not in home.lore("search", "zebra").stderr

    home.json("sync", "init", tmp_path / "shared")

    assert "Only conversations from this machine were searched" in home.lore("search", "zebra").stderr


@pytest.mark.parametrize("year", ["20２６", "２０２６", "20٢٦"])
def test_a_year_may_have_digits_of_any_script(year):
    assert dates.period_mentioned(f"x {year}") is None
    assert dates.period_mentioned(f"the outage in {year}") == dates.Period(2026)


def test_full_width_digits_find_what_plain_ones_do(home):
    talk = ClaudeTranscript(home).user("the roadmap for 2026")
    assert home.found("x 20２６") == home.found("roadmap", "--since", "２０２６－０１－０１") == [talk.id]
    assert "roadmap" in home.lore("timeline", "x 20２６").stdout
    assert "roadmap" in home.lore("context", "roadmap 20２６").stdout


@pytest.mark.usefixtures("sweep")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_fix_finds_the_error_at_the_end_of_a_long_log(home, encoding):
    error = "ModuleNotFoundError: No module named 'okapi'"
    talk = ClaudeTranscript(home).user("Run it").command("python app.py", error, 1)
    talk.command("pip install okapi", "ok").command("python app.py", "ok")
    log = "compiling\n" * 2_000_000 + error.replace(" ", "\xa0")
    assert b"pip install okapi" in home.run("lore", "fix", input=log.encode(encoding)).stdout
