"""`json.loads` and `json.dumps` for the hook (light). Importing `json` loads `re`, which is much of a prompt's wait.

These call the C functions that `json` itself calls. Those are private to CPython, so whenever they fail, for bad input
or on another Python, `json` has the last word.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Until `json` is loaded, some versions of the scanner report bad input as a SystemError.
_FAILURES = (ImportError, AttributeError, TypeError, ValueError, StopIteration, SystemError)


class _Defaults:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(data: str | bytes) -> Any:
    try:
        from _json import make_scanner

        text = data if isinstance(data, str) else data.decode()
        text = text.strip(" \t\r\n")
        value, end = make_scanner(_Defaults)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except _FAILURES:
        pass
    import json

    return json.loads(data)


def dumps(value: object) -> str:
    try:
        from _json import encode_basestring_ascii, make_encoder

        encode = make_encoder({}, None, encode_basestring_ascii, None, ": ", ", ", False, False, True)  # type: ignore[arg-type]
        return "".join(encode(value, 0))
    except _FAILURES:
        import json

        return json.dumps(value)
