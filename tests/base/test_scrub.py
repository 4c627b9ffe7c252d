import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lore.base.secrets.by_shape import SHAPES, candidate_shapes
from lore.base.secrets.scrub import scrub
from lore.base.secrets.value_kinds import MARKER

# Built from pieces, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4e5" * 4
PREFIXES = """
    sk- sk-ant-api03- sk-proj- ghp_ gho_ ghs_ github_pat_ glpat- xoxb- glrt- gldt- xapp- GOCSPX- ghu_ ghr_ shpss_ sbp_
    ntn_ lin_api_ ATATT npm_ hf_ pypi-
    sk_live_ rk_test_ whsec_ AIza ya29. hvs. xai- gsk_ dop_v1_ shpat_ tskey-
"""
TOKENS = [
    *(prefix + RANDOM for prefix in PREFIXES.split()),
    "AKIA" + "A1B2" * 4,
    "ASIA" + "A1B2" * 4,
    "AGE-SECRET-KEY-1" + "A1B2" * 14,
    "lorehub_" + "ab23" * 14,
    "lore1-" + "ab23" * 14,
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    f"SG.{RANDOM[:22]}.{RANDOM}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----",
]
LABELLED = [
    ("use this key: {}", "0a1b" * 8),
    ("KEY={}", "0a1b" * 8),
    ("postgres://app:{}@db/shop", "p@ss:w0rd"),
    ("redis://:{}@[::1]:6379", "hunter"),
    ("DB_PASSWORD={} ./run", "hunter"),
    ("export AWS_SECRET_ACCESS_KEY={}", "wJal/K7MDENG+bPxRfi"),
    ('password = "{}"', "correct horse battery"),
    ('{{"api_key": "{}"}}', "abcdef"),
    ('{{\\"token\\": \\"{}\\"}}', "abc123def"),
    ("The password is {}.", "hunter22"),
    ("client_secret: {}", RANDOM),
    ("Authorization: Bearer {}", RANDOM),
    ("Authorization: Basic {}", "Ym9iOmh1bnRlcjI="),
    ("curl -s -u bob:{} https://example.com", "hunter2"),
    ("deploy --token {}", RANDOM),
    ("https://hooks.slack.com/services/{}", f"T000/B000/{RANDOM}"),
    ("password={}", f"{MARKER}hunter2"),
    ("DB_PASSWORD={}", "xK9[mQ2vLp"),
    ("password: '{}'", "a(b9Xq2Lm"),
    ("PASSWORD={}", "<3xK9mQ2vLp"),
    ("AWS_SECRET_ACCESS_KEY={}", "/wJalrXU/K7MDENG/bPxRfi"),
    ("token=${{TOKEN}}&password={}&page=2", "hunter22x"),
    ("first\\n{0} and a%20{0}", "ghp_" + RANDOM),
    ("postgres://app:{}@db/shop", "ab/cd12+Zq"),
    ("mysql -u root -p{} shop", "S3cr3tPw9"),
    ("  1\t{}\n", f"-----BEGIN PRIVATE KEY-----\n  2\t{RANDOM * 2}\n  3\t-----END PRIVATE KEY-----"),
    ('"SessionToken": "{}"', RANDOM * 30),
    ("STRIPE_KEY={}", "0a1b" * 8),
    ("Post with {}", "xoxb-" + "1234-5678-abcdefghijkl"),
]
HARMLESS = [
    "HEAD on feature/auth: 3f78685",
    "createToken('NONNUMERICIDENTIFIERLOOSE', pattern)",
    "password = hashed",
    "Fixed in 3f786850e387550fdab836ed7e6dc881de23001b",
    "The host key is SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8",
    "password=$DB_PASSWORD and token=${GH_TOKEN} and secret=$(pass show db)",
    "API_KEY=op://vault/item/field",
    "https://ci:$TOKEN@example.com and ssh://git@example.com:22/a and http://localhost:3000?to=a@b.c",
    "token = os.environ['TOKEN']",
    "password: <your password>",
    "Token: rotate it weekly. The password is stored in 1Password. Use Bearer authentication.",
    "Prefer sk-learn-compatible-estimators; max_tokens=4096",
    "Keys begin with -----BEGIN RSA PRIVATE KEY----- and are in ~/.ssh",
    'Which file has "-----BEGIN PRIVATE KEY-----"? See /home/dev/projects/shop/services/payments/config/keys/prod',
    "private_key: ~/.ssh/id_ed25519",
    "The signing key is ed25519, the session token is base64-encoded, and the secret is AES-256 encrypted",
    "API key: 1Password",
    "fetch with credentials: 'include'; id-token: 'write'; pad_token=eos_token; max_token=4096",
    "The k8s secret prod-db-creds-v2 is read by pypi-publish-on-release-v2",
    "Check with curl, then docker run -u 1000:1000 app",
    "token = get_token() or token = getenv(NAME), and mysql -u root -p shop",
    "CACHE_KEY=shop-dependencies-linux-v2 and http://localhost:3000/users/a@b.c",
]


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:12])
def test_a_token_is_replaced_wherever_it_stands(token):
    assert scrub(token) == MARKER
    assert scrub(f"用{token}，then ({token}).") == f"用{MARKER}，then ({MARKER})."


@pytest.mark.parametrize(("template", "secret"), LABELLED)
def test_a_secret_is_known_by_its_label_and_only_it_is_replaced(template, secret):
    assert scrub(template.format(secret)) == template.format(MARKER)


@pytest.mark.parametrize("text", HARMLESS)
def test_hashes_references_and_prose_stay(text):
    assert scrub(text) == text


CASES = json.loads(Path(__file__).with_name("scrub_cases.json").read_text("utf-8"))
MADE_UP = {"word": "marmalade", "password": "Vx7!kq2Zr9", "token": RANDOM, "hex": "9f3a07c1" * 4}


@pytest.mark.parametrize(("form", "kind"), CASES["secrets"])
def test_each_form_of_setting_loses_its_secret(form, kind):
    assert MADE_UP[kind][2:] not in scrub(form.replace("@@", MADE_UP[kind], 1))


@pytest.mark.parametrize("text", CASES["innocent"])
def test_code_and_talk_about_secrets_stay(text):
    assert scrub(text) == text


PIECES = st.sampled_from([*TOKENS, *HARMLESS, *(template.format(secret) for template, secret in LABELLED)])


@pytest.mark.usefixtures("sweep")
@given(st.lists(PIECES | st.text(max_size=10), max_size=6))
def test_no_token_survives_in_any_company_and_scrubbing_twice_changes_nothing(pieces):
    once = scrub(" ".join(pieces))

    assert not any(token in once for token in TOKENS)
    assert scrub(once) == once


LABELS = "PassWord _pwd Secret TOKEN credentials api_key _KEY _base Bearer curl -u --user mysql -p :// => hunter22"
FRAGMENTS = st.sampled_from([*PREFIXES.split(), *LABELS.split(), *" =:'\"\\@/\nİ", " is ", RANDOM])


@pytest.mark.usefixtures("sweep")
@settings(max_examples=500)
@given(st.lists(FRAGMENTS | PIECES, max_size=8).map("".join))
def test_a_rule_is_skipped_only_where_it_would_change_nothing(text):
    assert all(shape in candidate_shapes(text.lower()) or not shape.find(text) for shape in SHAPES)
