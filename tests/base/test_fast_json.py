import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lore.base import fast_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def outcome(loads, data):
    try:
        return repr(loads(data))
    except ValueError as error:
        return type(error)


@pytest.mark.usefixtures("sweep")
@given(VALUES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]), st.integers(0, 3))
def test_it_writes_and_reads_what_json_does(value, encoding, cut):
    text = f" {json.dumps(value, ensure_ascii=False, indent=1)}\r\n"
    data = text.encode(encoding, "surrogatepass")

    assert fast_json.dumps(value) == json.dumps(value)
    for each in (text, text[:-2][: -cut or None], text + "x", data, data[: -cut or None]):
        assert outcome(fast_json.loads, each) == outcome(json.loads, each)


@pytest.mark.parametrize("text", ["", "{", '{"a" 1}', '"\\x"', '"\t"', "[1,]", "1 2", "\f1"])
def test_bad_input_is_a_value_error_in_a_process_that_has_not_loaded_json(text):
    script = "import sys; from lore.base import fast_json; fast_json.loads(sys.argv[1])"

    done = subprocess.run([sys.executable, "-c", script, text], capture_output=True, text=True)

    assert done.stderr.splitlines()[-1].startswith("json.decoder.JSONDecodeError")


def test_it_works_on_a_python_without_the_c_functions(monkeypatch):
    monkeypatch.setitem(sys.modules, "_json", None)

    assert fast_json.loads(fast_json.dumps({"a": ["é"]})) == {"a": ["é"]}
