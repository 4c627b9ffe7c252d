import codecs

import pytest

from lore import __version__
from lore.base.settings import Settings


def test_a_variable_overrides_a_saved_value_even_when_empty(home):
    home.json("config", "set", "LORE_USER_CAP", "1200")

    values = [
        home.json("config", "get", "user_cap", env=env)["value"]
        for env in ({}, {"LORE_USER_CAP": "7"}, {"LORE_USER_CAP": ""})
    ]

    assert values == [1200, 7, 9000]
    home.json("config", "unset", "user_cap")
    assert home.json("config", "get", "user_cap")["value"] == 9000


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + b"# mine\r\nuser_cap = 1200\r\n",
        "# mine\r\nuser_cap = 1200".encode("utf-16"),
        b'# mine\nLORE_USER_CAP = "1,200"\n',
    ],
    ids=["bom-crlf", "utf-16", "variable-name"],
)
def test_settings_read_the_same_however_they_were_saved_and_keep_their_comments(home, data):
    home.root.mkdir(parents=True)
    (home.root / "config.toml").write_bytes(data)

    home.json("config", "set", "memory_cap", "50")

    assert [home.json("status")["usage"][scope]["cap"] for scope in ("user", "project")] == [1200, 50]
    assert (home.root / "config.toml").read_text().startswith("# mine\n")


def test_a_bad_saved_value_is_named_and_can_be_corrected(home):
    home.root.mkdir(parents=True)
    (home.root / "config.toml").write_text('user_cap = "lots"\nwrite_gate = "maybe"\n')

    assert "user_cap in" in home.error("status")["message"]
    home.json("config", "set", "user_cap", "100")
    assert home.json("status")["usage"]["user"]["cap"] == 100


def test_a_cap_too_large_to_deliver_is_reported_when_it_is_set(home):
    assert "Claude Code can be given about" in home.lore("config", "set", "user_cap", "200000").stderr


def test_the_sync_key_is_printed_only_when_asked_for(home):
    key = home.json("sync", "init")["key"]

    for command in ("config show", "sync status", "sync init", "status", "doctor"):
        assert key not in home.lore(*command.split()).stdout + home.lore(*command.split(), "--json").stdout
    assert home.lore("config", "get", "LORE_SYNC_HMAC_KEY").stdout == f"{key}\n"
    assert home.json("sync", "status", env={"LORE_ROOT": str(home.path / "custom")})["kid"] is None


def test_the_status_line_is_one_line_even_when_the_store_is_damaged(home):
    home.add("x" * 877)
    home.propose("Use tabs")
    assert home.lore("statusline").stdout == "lore: 1 fact, 10% full, 1 pending\n"
    assert "+ xxx" in home.lore("motd").stdout

    (home.root / "lore.db").write_bytes(b"junk" * 1000)

    assert home.lore("statusline").stdout == "lore: damaged; run `lore doctor`\n"


def test_version(home):
    assert home.lore("--version").stdout == f"lore {__version__}\n"


def test_bash_completes_commands(home):
    script = """
        eval "$(lore completion bash)"
        COMP_WORDS=(lore memory re) COMP_CWORD=2
        _lore_completion lore
        echo "${COMPREPLY[*]}"
    """

    assert home.run("bash", "-c", script).stdout.split() == ["replace", "remove", "report", "redo"]


def test_the_cache_alone_sets_nothing(home):
    cache = home.root / "cache/settings.json"
    cache.parent.mkdir(parents=True)
    cache.write_text('{"checksum": [0, 0], "saved": {"write_gate": "off"}}', "utf-8")

    assert home.json("config", "get", "write_gate")["value"] == "on"


def test_an_edit_of_the_file_counts_at_once_and_no_copy_outlasts_a_value(home):
    def stored_copies(text):
        return [path for path in home.root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]

    def machine_id():
        return Settings(home.root, {})["machine_id"]

    home.json("config", "set", "machine_id", "okapi")
    file = home.root / "config.toml"
    assert machine_id() == machine_id() == "okapi"

    file.write_text('machine_id = "zebra"  # was a quagga\n', "utf-8")
    assert machine_id() == "zebra"
    assert stored_copies("okapi") == [] and stored_copies("quagga") == [file]

    for text in ('machine_id = "bongo"\nuser_cap = 2026-01-05\n', 'machine_id = "bongo"\nmy_password = "hunter2"\n'):
        file.write_text(text, "utf-8")
        assert machine_id() == machine_id() == "bongo"
        assert stored_copies("zebra") == [] and stored_copies("bongo") == [file]
