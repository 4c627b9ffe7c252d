"""What a hub promises, through its real server, on each database."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import httpx2
import pytest
from lore_hub import accounts, lane_summaries
from lore_hub.relay import Relay

from lore.base import remote_address
from lore.errors import QuotaExceeded, RateLimited, Stale, Unauthorized, WrongKey
from lore.sync.transports.http import HttpRemote
from lore.wire import calls, envelope_header, envelope_store
from lore.wire.rate_limit import RateLimiter
from tests.support.servers import Hub, wait_for

KID, OTHER_KID, LANE = b"k" * 8, b"o" * 8, b"l" * 16
NOTHING = envelope_store.bucket_digests([])
SERIAL = count()


def envelopes(number, kid=KID, lane=LANE, size=envelope_header.MIN_BYTES):
    return [envelope_header.VERSION + kid + lane + os.urandom(size - envelope_header.TAG_AT) for _ in range(number)]


def names(sealed):
    return [envelope_header.name(each) for each in sealed]


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def hub(request, tmp_path_factory):
    db = request.getfixturevalue("postgres").database() if request.param == "postgres" else None
    server = Hub(tmp_path_factory.mktemp("hub"), db).start()
    yield server
    assert server.stop() == 0


@pytest.fixture
def account(own_server):
    return f"account{next(SERIAL)}"


@pytest.fixture
def connect(hub, account, cleanup):
    def connected(token=None, to=hub, **options):
        token = hub.token(account, **options) if token is None else token
        return cleanup.enter_context(closing(HttpRemote(remote_address.parse(to.url), token, 60))).ask

    return connected


def held(ask, lane=LANE):
    found, start = set(), 0
    while start < calls.BUCKETS:
        answer = ask(calls.DiffCall(lane, NOTHING, start))
        found.update(*(each for _, each in envelope_store.names_by_bucket(answer, start)))
        start = answer.next
    return found


def test_put_get_and_delete_can_each_be_repeated(connect):
    ask, sealed = connect(), envelopes(3)
    assert ask(calls.HelloCall()) == calls.Greeting(None, {})

    assert [ask(calls.PutCall(sealed + sealed[:1])).count for _ in range(2)] == [3, 0]
    assert ask(calls.HelloCall()) == calls.Greeting(
        KID, envelope_store.summarize_lanes(sorted((LANE, each) for each in names(sealed)))
    )
    assert [ask(calls.DeleteCall(LANE, names(sealed[:1]))).count for _ in range(2)] == [1, 0]
    assert ask(calls.GetCall(LANE, names(sealed))).envelopes == [b"", *sealed[1:]]


def test_hello_reads_only_the_lanes_that_have_changed_by_whatever_hand(hub, account, cleanup):
    db, token, other_lane = cleanup.enter_context(closing(hub.database())), hub.token(account), b"m" * 16
    grant = accounts.authorize(db, token)
    relay, sealed = Relay(db, grant), envelopes(5)

    def lanes_read(meanwhile=None):
        def read_lane(lane):
            read.append(lane)
            entries = list(relay.index(lane))
            if meanwhile:
                relay.ask(meanwhile)
            return entries

        read, expected = [], envelope_store.summarize_lanes(relay.index())
        assert lane_summaries.current(db, grant.account, read_lane) == expected
        return sorted(read)

    relay.ask(calls.PutCall(sealed[:3] + envelopes(2, lane=other_lane)))
    assert [lanes_read(), lanes_read()] == [[LANE, other_lane], []]
    relay.ask(calls.DeleteCall(LANE, names(sealed[:1])))
    assert [lanes_read(meanwhile=calls.PutCall(sealed[3:])), lanes_read(), lanes_read()] == [[LANE], [LANE], []]
    hub.sql("DELETE FROM envelopes WHERE name = ?", *names(sealed[1:2]))
    assert [lanes_read(), lanes_read()] == [[LANE], []]
    hub.sql("UPDATE envelopes SET lane = ? WHERE name = ?", other_lane, *names(sealed[2:3]))
    assert [lanes_read(), lanes_read()] == [[LANE, other_lane], []]
    hub.sql("UPDATE lane_summaries SET made_ms = 0, envelopes = 99 WHERE account = ? AND lane = ?", grant.account, LANE)
    assert [lanes_read(), lanes_read()] == [[LANE], []]
    hub.sql("DELETE FROM envelopes WHERE account = ?", grant.account)
    assert lanes_read() == hub.sql("SELECT 1 FROM lane_summaries WHERE account = ?", grant.account) == []


def test_hello_is_right_after_writers_and_readers_have_raced(connect):
    def work(ask):
        kept = []
        for _ in range(5):
            sealed = envelopes(2)
            ask(calls.PutCall(sealed))
            kept += names(sealed[:1])
            assert ask(calls.HelloCall()).lanes[LANE].count > len(kept)
            ask(calls.DeleteCall(LANE, names(sealed[1:])))
            ask(calls.HelloCall())
        return [(LANE, name) for name in kept]

    asks = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        index = sorted(entry for entries in pool.map(work, asks) for entry in entries)
    assert asks[0](calls.HelloCall()).lanes == envelope_store.summarize_lanes(index)


def test_a_diff_names_only_the_buckets_that_differ_and_comes_in_pages(connect):
    ask, sealed = connect(), envelopes(21_000)
    for page in calls.paged(sealed + envelopes(5, lane=b"m" * 16), len):
        ask(calls.PutCall(page))
    every = sorted(names(sealed))

    assert ask(calls.DiffCall(LANE, NOTHING)).next < calls.BUCKETS
    assert held(ask) == set(every)
    assert {lane: each.count for lane, each in ask(calls.HelloCall()).lanes.items()} == {LANE: 21_000, b"m" * 16: 5}
    answer = ask(calls.DiffCall(LANE, envelope_store.bucket_digests((LANE, name) for name in every[:-1])))
    assert answer == calls.Differences({255: b"".join(name for name in every if name[0] == 255)})


def test_the_largest_envelopes_come_back_in_answers_that_fit(connect):
    ask, sealed = connect(), envelopes(20, size=envelope_header.MAX_BYTES)
    for page in calls.paged(sealed, len):
        ask(calls.PutCall(page))

    assert ask(calls.GetCall(LANE, names(sealed))).envelopes == sealed[:15]


def test_accounts_see_nothing_of_each_other(hub, connect, account):
    ask, stranger, sealed = connect(), connect(hub.token(f"{account}-other")), envelopes(1)
    ask(calls.PutCall(sealed))

    assert (held(stranger), stranger(calls.GetCall(LANE, names(sealed))).envelopes) == (set(), [b""])
    assert stranger(calls.DeleteCall(LANE, names(sealed))).count == 0
    stranger(calls.RepinCall(OTHER_KID, envelope_store.fingerprint({})))
    assert held(ask) == set(names(sealed))


def test_the_first_put_pins_the_key_even_in_a_race(connect):
    def attempt(number):
        try:
            return asks[number](calls.PutCall(envelopes(2, kid=bytes([number]) * 8))).count
        except WrongKey:
            return 0

    asks = [connect() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(attempt, range(8))) == [0] * 7 + [2]
    assert len(held(asks[0])) == 2


def test_a_token_is_printed_alone_stored_hashed_and_revoked_at_once(hub, connect, account):
    made = hub.run("token", "create", account, "--label", "laptop\x1b[2J")
    (token,) = made.stdout.splitlines()
    ask, (listed,) = connect(token), hub.json("token", "list", account)["tokens"]
    ask(calls.HelloCall())
    assert (listed["label"], listed["access"]) == ("laptop[2J", "read-write")
    assert token[-20:] not in str(hub.sql("SELECT * FROM tokens"))

    assert hub.json("token", "revoke", listed["id"]) == {"revoked": listed["id"]}

    for each in (ask, connect(""), connect("lorehub_" + "0" * 64)):
        with pytest.raises(Unauthorized):
            each(calls.HelloCall())
    assert hub.json("token", "revoke", token)["error"]["code"] == "match_not_found"


def test_a_read_only_token_can_change_nothing(connect):
    ask, reader, sealed = connect(), connect(writable=False), envelopes(1)
    ask(calls.PutCall(sealed))
    greeting = reader(calls.HelloCall())

    for call in (
        calls.PutCall(envelopes(1)),
        calls.DeleteCall(LANE, names(sealed)),
        calls.RepinCall(OTHER_KID, envelope_store.fingerprint(greeting.lanes)),
        calls.InviteCall(KID, bytes(32), b"wrapped"),
        calls.PinCall(KID),
    ):
        with pytest.raises(Unauthorized):
            reader(call)
    assert not greeting.writable and reader(calls.GetCall(LANE, names(sealed))).envelopes == sealed


def test_concurrent_writers_cannot_pass_the_quota_and_deleting_makes_room(hub, connect, account):
    def attempt(ask):
        try:
            return ask(calls.PutCall(envelopes(2, size=1024))).count
        except QuotaExceeded:
            return 0

    asks = [connect() for _ in range(8)]
    hub.json("account", "quota", account, "7K")
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, asks)) == 6

    asks[0](calls.DeleteCall(LANE, sorted(held(asks[0]))[:1]))
    assert attempt(asks[0]) == 2
    (listed,) = [each for each in hub.json("account", "list")["accounts"] if each["name"] == account]
    assert (listed["envelopes"], listed["used"]) == (7, 7168)


def test_concurrent_writers_through_two_replicas_lose_nothing(hub, connect, start, tmp_path):
    second, shared = start(Hub(tmp_path, hub.db)), envelopes(50)
    asks = [connect(to=each) for each in (hub, second) * 4]
    pages = [[envelopes(10) + shared[:: number + 1] for _ in range(5)] for number in range(8)]

    with ThreadPoolExecutor(8) as pool:
        stored = sum(pool.map(lambda ask, own: sum(ask(calls.PutCall(page)).count for page in own), asks, pages))

    expected = {name for own in pages for page in own for name in names(page)}
    assert held(asks[0]) == held(asks[1]) == expected and stored == len(expected)


def test_a_repin_drops_envelopes_tokens_and_invitations_unless_something_arrived(connect):
    ask, other = connect(), connect()
    ask(calls.InviteCall(KID, b"i" * 32, b"wrapped"))
    seen = envelope_store.fingerprint(ask(calls.HelloCall()).lanes)
    other(calls.PutCall(envelopes(1)))
    with pytest.raises(Stale):
        ask(calls.RepinCall(OTHER_KID, seen))

    assert ask(calls.RepinCall(OTHER_KID, envelope_store.fingerprint(ask(calls.HelloCall()).lanes))).count == 1

    assert ask(calls.RepinCall(OTHER_KID, b"s" * 32)).count == 0  # as when the answer was lost
    assert ask(calls.HelloCall()) == calls.Greeting(OTHER_KID, {})
    for refused, call in ((other, calls.HelloCall()), (connect(""), calls.RedeemCall(b"i" * 32))):
        with pytest.raises(Unauthorized):
            refused(call)


def test_an_invitation_works_once_even_in_a_race_and_not_after_it_expires(hub, connect, start, tmp_path):
    def attempt(lookup):
        try:
            return connect("")(calls.RedeemCall(lookup, "desktop"))
        except Unauthorized:
            return None

    ask, lookup, late = connect(), os.urandom(32), os.urandom(32)
    ask(calls.InviteCall(KID, lookup, b"wrapped", read_only=True))
    with ThreadPoolExecutor(6) as pool:
        (redeemed,) = filter(None, pool.map(attempt, [lookup] * 6))
    assert redeemed.wrapped == b"wrapped"
    assert connect(redeemed.token)(calls.HelloCall()) == calls.Greeting(KID, {}, writable=False)

    ask(calls.InviteCall(KID, late, b"wrapped"))
    hub.sql("UPDATE invites SET expires = expires - ?", calls.INVITE_SECONDS)
    assert attempt(late) is None
    start(Hub(tmp_path, hub.db))
    wait_for(lambda: not hub.sql("SELECT 1 FROM invites"))


def test_an_envelope_that_rots_is_dropped_so_that_it_can_be_sent_again(hub, connect, account):
    ask, sealed = connect(), envelopes(2)
    ask(calls.PutCall(sealed))
    hub.sql("UPDATE envelopes SET data = ? WHERE name = ?", b"rot", envelope_header.name(sealed[0]))

    assert ask(calls.GetCall(LANE, names(sealed))).envelopes == [b"", sealed[1]]
    assert ask(calls.PutCall(sealed)).count == 1
    assert hub.sql("SELECT used FROM accounts WHERE name = ?", account) == [(2 * envelope_header.MIN_BYTES,)]


def test_an_account_cannot_invite_without_end(hub, connect, account):
    ask = connect()
    for _ in range(100):
        ask(calls.InviteCall(KID, os.urandom(32), b"wrapped"))

    with pytest.raises(QuotaExceeded):
        ask(calls.InviteCall(KID, os.urandom(32), b"wrapped"))
    hub.json("account", "delete", account, "--yes")


@pytest.mark.parametrize(
    ("verb", "body", "status", "code"),
    [
        ("put", b"", 400, "damaged"),
        ("put", b"\x81\xa9envelopes\xdd\xff\xff\xff\xff", 400, "damaged"),
        ("hello", b"\x81\xa1x" + b"\x91" * 60_000, 400, "damaged"),
        ("put", calls.encode(calls.PutCall([b"short"])), 400, "damaged"),
        ("put", calls.encode(calls.PutCall(envelopes(501))), 400, "damaged"),
        ("put", bytes(calls.MAX_BODY + 1), 413, "too_large"),
        ("put", [bytes(1 << 20)] * 5, 413, "too_large"),
        ("redeem", bytes(70_000), 413, "too_large"),
        ("index", b"\x80", 404, "invalid_name"),
    ],
    ids=["empty", "huge-array", "deep", "short", "too-many", "large", "large-chunked", "large-anonymous", "no-call"],
)
def test_junk_gets_a_named_error(hub, account, verb, body, status, code):
    headers = {"Authorization": f"Bearer {hub.token(account)}"}
    content = iter(body) if isinstance(body, list) else body
    answer = httpx2.post(f"{hub.url}/v2/{verb}", content=content, headers=headers, trust_env=False, timeout=60)

    assert (answer.status_code, calls.decode(answer.content, calls.Refusal).code) == (status, code)


def test_an_account_past_its_rate_is_refused_and_others_are_not(hub, account, start, tmp_path, connect):
    slow = start(Hub(tmp_path, hub.db, "--rate", "1"))
    with httpx2.Client(headers={"Authorization": f"Bearer {hub.token(account)}"}, trust_env=False) as client:
        wait_for(lambda: client.post(f"{slow.url}/v2/hello", content=b"\x80").status_code == 429)

    assert connect(hub.token(f"{account}-other"), to=slow)(calls.HelloCall()).writable
    assert connect(to=slow)(calls.HelloCall()).writable  # the client waits, and asks again


def test_a_rate_allows_a_burst_and_then_refills():
    now = [0.0]
    rates = RateLimiter(2, lambda: now[0])
    for pause, allowed in ((0, 20), (3, 6)):
        now[0] += pause
        for _ in range(allowed):
            rates.spend("a")
        with pytest.raises(RateLimited):
            rates.spend("a")


def test_health_and_metrics_need_no_token_and_name_no_account(hub, connect, account):
    connect()(calls.PutCall(envelopes(1)))
    metrics = httpx2.get(f"{hub.url}/metrics", trust_env=False).text

    assert httpx2.get(f"{hub.url}/health", trust_env=False).json() == {"ok": True}
    assert 'lore_hub_requests_total{call="put",status="200"}' in metrics and account not in metrics
    assert "lore_hub_stored_bytes 0.0" not in metrics and "lore_hub_stored_bytes" in metrics


def test_deleting_an_account_needs_a_yes_and_takes_its_envelopes(hub, connect, account):
    ask, sealed = connect(), envelopes(1)
    ask(calls.PutCall(sealed))
    assert hub.json("account", "delete", account)["error"]["code"] == "person_required"

    hub.json("account", "delete", account, "--yes")

    assert hub.sql("SELECT 1 FROM envelopes WHERE name = ?", envelope_header.name(sealed[0])) == []
    with pytest.raises(Unauthorized):
        ask(calls.HelloCall())


def test_the_hub_loads_nothing_that_could_open_an_envelope():
    script = "import sys, lore_hub.cli, lore_hub.app, lore_hub.sqlite; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert "lore.wire.calls" in loaded
    assert not {"cryptography", "lore.wire.keys", "lore.wire.envelope", "lore.core"}.intersection(loaded)
