"""Every parser of what comes from elsewhere, as a function of bytes. Each may raise only a named error."""

import io
import json
from contextlib import suppress
from pathlib import Path

from lore.base import remote_address
from lore.core.model import ops
from lore.errors import LoreError
from lore.wire import (
    bundle,
    calls,
    envelope,
    envelope_header,
    envelope_store,
    folder_layout,
    invitation,
    keys,
    pipe_frames,
    plain_bundle,
)

VECTORS = json.loads((Path(__file__).parents[2] / "protocol/vectors/envelopes.json").read_text("utf-8"))
KEY = keys.SyncKey(VECTORS["key"])
SEALED = [bytes.fromhex(each["envelope"]) for each in VECTORS["envelopes"]]
LANE, NAME = envelope_header.lane(SEALED[0]), envelope_header.name(SEALED[0])
MESSAGES = [
    calls.HelloCall(),
    calls.DiffCall(LANE, envelope_store.bucket_digests([(LANE, NAME)]), 3),
    calls.GetCall(LANE, [NAME]),
    calls.PutCall(SEALED),
    calls.DeleteCall(LANE, [NAME]),
    calls.PinCall(KEY.kid),
    calls.RepinCall(KEY.kid, NAME),
    calls.InviteCall(KEY.kid, NAME, b"wrapped", read_only=True),
    calls.RedeemCall(NAME, "laptop"),
    calls.Greeting(KEY.kid, envelope_store.summarize_lanes([(LANE, NAME)])),
    calls.Differences({NAME[0]: NAME}),
    calls.Envelopes(SEALED),
    calls.Done(2),
    calls.Redeemed(b"wrapped", "token"),
    calls.Refusal("wrong_key", "Words.", KEY.kid),
]


class OneEnvelope(envelope_store.EnvelopeStore):
    def pinned_kid(self):
        return KEY.kid

    def index(self, lane=None, start=0):
        return iter([(LANE, NAME)] * (lane in (None, LANE) and start <= NAME[0]))

    def read(self, lane, names):
        return (SEALED[0] if name == NAME else b"" for name in names)


def an_envelope(data):
    envelope.unseal(data, KEY)
    assert data in SEALED, "a forgery was accepted"


def an_op(data):
    """What a holder of the key could seal."""
    op = ops.decode(data)
    assert envelope.unseal(envelope.seal(op, KEY), KEY).data == data


def a_bundle(data):
    file = io.BytesIO(data[len(bundle.MAGIC) :])
    bundle.read_kid(file)
    for each in bundle.read(file, KEY):
        an_envelope(each)


def a_plain_bundle(data):
    for _, line in plain_bundle.read(io.BufferedReader(io.BytesIO(data))):
        if line:
            plain_bundle.is_valid_tag(line.tag, ops.decode(line.op.encode()), KEY)


def a_message(data):
    for kind in map(type, MESSAGES):
        with suppress(LoreError):
            message = calls.decode(data, kind)
            assert calls.decode(calls.encode(message), kind) == message
            if isinstance(message, calls.Call):
                OneEnvelope().ask(message)
            elif isinstance(message, calls.Differences):
                assert all(
                    len(name) == 32 and name[0] == at
                    for at, names in envelope_store.names_by_bucket(message, 0)
                    for name in names
                )


def a_pipe(data):
    pipe_frames.serve(OneEnvelope(), io.BytesIO(data), io.BytesIO())
    pipe_frames.skip_to_banner(io.BytesIO(data))


def a_text(data):
    text = data.decode(errors="surrogateescape")
    folder_layout.parse_path(text)
    with suppress(LoreError):
        folder_layout.decode_marker(data)
    found = remote_address.parse(code.url if (code := invitation.parse(text)) else text)
    assert remote_address.parse(found.url) == found and (found.kind != "http" or found.is_loopback in (True, False))


def _framed():
    pipe = io.BytesIO()
    for each in MESSAGES[:3]:
        pipe_frames.write(pipe, each.verb(), calls.encode(each))
    return pipe.getvalue()


_OPS = [each["op"].encode() for each in VECTORS["envelopes"]]
_TEXTS = [
    "https://hub.example.com:8443/a",
    "ssh://me@[::1]:22/~/a?program=b",
    "git+me@example.com:a.git",
    "file:///a%20b",
]
# Each parser, with valid input to start from.
TARGETS = {
    an_envelope: SEALED,
    an_op: _OPS,
    a_bundle: [bytes.fromhex(VECTORS["bundle"])],
    a_plain_bundle: [b"".join(plain_bundle.encode_line(ops.decode(each), KEY) for each in _OPS)],
    a_message: [calls.encode(each) for each in MESSAGES],
    a_pipe: [_framed()],
    a_text: [each.encode() for each in (*_TEXTS, str(invitation.Invitation(bytes(16), KEY.kid, _TEXTS[0])))],
}
