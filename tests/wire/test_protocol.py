"""lore against protocol/: the fixed vectors, the schemas, and junk."""

import io
import json
import sqlite3
from contextlib import closing
from itertools import permutations

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.core.model import ops
from lore.core.model.secret_fingerprints import ErasedSecrets
from lore.core.write import receive
from lore.erasing import erase_secret
from lore.errors import Damaged, InvalidValue, LoreError
from lore.sync import sync_status
from lore.wire import bundle, calls, envelope, envelope_header, envelope_store, erasure_notice, invitation, keys
from tests.support.homes import REPOSITORY
from tests.support.transcripts import ClaudeTranscript


def load(name):
    return json.loads((REPOSITORY / "protocol" / name).read_text("utf-8"))


SEALED, MERGE = load("vectors/envelopes.json"), load("vectors/merge.json")
KEY = keys.SyncKey(SEALED["key"])
BUNDLE = bytes.fromhex(SEALED["bundle"])


@pytest.mark.parametrize("vector", load("vectors/keys.json"), ids=["generated", "passphrase"])
def test_keys_match_their_vectors(vector):
    key = keys.SyncKey(vector["key"])

    assert key.kid.hex() == vector["kid"]
    assert {name: key.subkey(name).hex() for name in vector["subkeys"]} == vector["subkeys"]


def test_a_key_survives_being_retyped_but_a_typo_is_an_error():
    text = SEALED["key"]
    assert keys.SyncKey(f" {text[:30].upper()} {text[30:]}\n").kid == KEY.kid

    for wrong in (text[:-1], text.replace("q", "r", 1), "lore1-", "lore1-é", f'"{text}"', "short passphrase"):
        with pytest.raises(InvalidValue):
            keys.SyncKey(wrong)


@pytest.mark.parametrize("vector", SEALED["envelopes"], ids=["put", "propose"])
def test_envelopes_match_their_vectors(vector):
    op = ops.decode(vector["op"].encode())
    sealed = envelope.seal(op, KEY)

    assert (op.id, sealed.hex(), envelope_header.name(sealed).hex()) == (
        vector["id"],
        vector["envelope"],
        vector["name"],
    )
    assert envelope.unseal(sealed, KEY).data == op.data


def test_a_bundle_matches_its_vector():
    assert b"".join(bundle.write([bytes.fromhex(each["envelope"]) for each in SEALED["envelopes"]], KEY)) == BUNDLE


def test_messages_and_invitations_match_their_vectors():
    vectors, sealed = load("vectors/exchange.json"), [bytes.fromhex(each["envelope"]) for each in SEALED["envelopes"]]
    index = sorted((envelope_header.lane(each), envelope_header.name(each)) for each in sealed)
    lane, name = envelope_header.lane(sealed[0]), envelope_header.name(sealed[0])
    messages = {
        "hello's answer": calls.Greeting(KEY.kid, envelope_store.summarize_lanes(index)),
        "diff": calls.DiffCall(lane, envelope_store.bucket_digests([(lane, name)])),
        "diff's answer to an empty machine": calls.Differences({name[0]: name}),
        "get": calls.GetCall(lane, [name]),
        "put": calls.PutCall(sealed),
        "repin": calls.RepinCall(KEY.kid, envelope_store.fingerprint(envelope_store.summarize_lanes(index))),
    }
    assert {title: calls.encode(each).hex() for title, each in messages.items()} == vectors["messages"]

    code = invitation.parse(vectors["invitation"]["code"])
    assert vectors["invitation"] == {
        "code": str(code),
        "lookup": code.lookup.hex(),
        "wrapped": code.wrap(SEALED["key"]).hex(),
    }


@pytest.mark.parametrize("case", MERGE["cases"], ids=lambda case: "+".join(case["ops"]))
@pytest.mark.usefixtures("sweep")
def test_merges_match_their_vectors_in_every_order(case, machine):
    for number, order in enumerate(permutations(case["ops"])):
        store = machine(f"m{number}")
        for name in order:
            receive.accept_trusted(store.ctx.store.journal(), [ops.decode(MERGE["ops"][name].encode())])

        outcome = store.facts(), store.reasons(), sync_status.count_quarantined(store.ctx)
        assert outcome == (case["facts"], case["pending"], case["quarantined"]), order


def test_a_notice_matches_its_vector():
    vector = load("vectors/notice.json")
    fingerprints = erasure_notice.SyncKeyCipher(keys.SyncKey(vector["key"])).unseal(vector["secrets"])

    assert list(map(list, fingerprints)) == vector["fingerprints"]
    assert ErasedSecrets(fingerprints).blank(vector["text"]) == vector["blanked"]
    assert erasure_notice.SyncKeyCipher(keys.SyncKey(keys.generate())).unseal(vector["secrets"]) == []


def test_an_edit_that_knows_no_guards_gets_the_stand_in_of_the_vectors(laptop):
    received = [ops.decode(MERGE["ops"][name].encode()) for name in ("add", "guard", "edit after the guard")]

    receive.accept_trusted(laptop.ctx.store.journal(), received)

    assert laptop.ops()[-1].data.decode() == MERGE["ops"]["stand-in with the guard"]
    for op in laptop.ops():
        jsonschema.validate(json.loads(op.data), load("schemas/op.json"))


def test_an_erasure_writes_the_stand_in_of_the_vectors_and_follows_the_schema(laptop):
    receive.accept_trusted(laptop.ctx.store.journal(), [ops.decode(MERGE["ops"]["add"].encode())])

    erase_secret.run(laptop.ctx, "main", apply=True)

    assert [op.frame.verb for op in laptop.ops()] == ["erase", "put", "erase", "skip"]
    assert laptop.ops()[1].data.decode() == MERGE["ops"]["stand-in"]
    for op in laptop.ops():
        jsonschema.validate(json.loads(op.data), load("schemas/op.json"))


def test_the_ops_of_conversations_follow_the_schema(home):
    home.env |= {"LORE_SYNC_CLASSES": "sessions"}
    forgotten, _ = (ClaudeTranscript(home).user("Hello").command("make", "boom", 2) for _ in range(2))
    home.json("index")
    home.json("forget", forgotten.id)

    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        written = [json.loads(data) for (data,) in db.execute("SELECT data FROM ops")]

    assert [op["verb"] for op in written] == ["page", "forget", "erase"]
    for op in written:
        jsonschema.validate(op, load("schemas/op.json"))


def test_the_ops_of_beliefs_follow_the_schema(home):
    ClaudeTranscript(home).user("Never push to main")
    home.json("review")
    belief = home.json("observe", "CI hangs", "--kind", "root_cause", "--field", "fix=wait", "--confidence", 0.3)["id"]
    home.json("outcome", belief, "stale")
    home.json("graph", "link", belief, "explains", "file:ci.yml")
    home.json("approve", home.pending()[0]["id"])

    with closing(sqlite3.connect(home.root / "lore.db")) as db:
        written = [json.loads(data) for (data,) in db.execute("SELECT data FROM ops")]

    assert {op["verb"] for op in written} == {"hold", "cite", "outcome", "link", "propose", "put"}
    for op in written:
        jsonschema.validate(op, load("schemas/op.json"))


def test_the_vectors_and_what_lore_writes_follow_the_schemas(laptop):
    laptop.approve(laptop.propose("Use pnpm", tags=["js"], topic="js", expires=laptop.now * 2).id)
    laptop.reject(laptop.as_agent(laptop.remove, "pnpm").id)
    laptop.remove("pnpm")
    lines = [json.loads(line) for line in laptop.export(plain=True).read_text().splitlines()]
    schema = jsonschema.Draft202012Validator(load("schemas/op.json"))

    for line in lines:
        jsonschema.validate(line, load("schemas/plain-line.json"))
    for text in (*MERGE["ops"].values(), *(line["op"] for line in lines)):
        schema.validate(json.loads(text))
    assert len(lines) == 5 and not schema.is_valid(json.loads(MERGE["ops"]["add"]) | {"body": {}})


def read_whole(data):
    file = io.BytesIO(data)
    if file.read(len(bundle.MAGIC)) != bundle.MAGIC or bundle.read_kid(file) != KEY.kid:
        raise Damaged("not ours")
    return [envelope.unseal(each, KEY) for each in bundle.read(file, KEY)]


def test_a_bundle_that_is_cut_or_changed_at_any_byte_is_refused():
    assert len(read_whole(BUNDLE)) == 2
    for at in range(len(BUNDLE)):
        for data in (BUNDLE[:at], BUNDLE[:at] + bytes([BUNDLE[at] ^ 2]) + BUNDLE[at + 1 :]):
            with pytest.raises(LoreError):
                read_whole(data)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(exclude_categories=()), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["value", "text", "rank", "stubs"]), inner)
    ),
)


@pytest.mark.usefixtures("sweep")
@given(
    st.sampled_from(sorted(MERGE["ops"].values())), st.sampled_from(sorted(load("schemas/op.json")["required"])), JSON
)
def test_an_op_with_junk_in_any_field_is_read_or_named_damaged(text, field, junk):
    data = json.dumps(json.loads(text) | {field: junk}).encode()
    try:
        op = ops.decode(data)
    except Damaged:
        return
    assert envelope.unseal(envelope.seal(op, KEY), KEY).data == data
