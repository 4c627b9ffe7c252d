"""`lore erase --found`: finding what looks like a secret in the signed log. Nothing here changes the log."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from lore.base import files
from lore.base.secrets import scrub
from lore.base.secrets.value_kinds import MARKER
from lore.base.text import pluralize
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.core.model.facts import kept_as_typed
from lore.core.model.ops import Op, values_in
from lore.core.store import log

FILE = "leaks.json"
_TEXT_FIELDS = ("text", "path", "body", "why", "evidence", "reason", "quote", "note", "file", "command", "fix")
_ERASABLE_LENGTHS = range(4, 2001)
_CONTEXT_CHARS = 60


class LikelySecret(NamedTuple):
    secret: str
    context: str  # the words around it, with a marker in its place


class _Scan(msgspec.Struct):
    """How far the log has been looked through. It holds only the ids of ops."""

    version: int = scrub.VERSION
    last: str = ""
    holders: list[str] = []
    declined: dict[str, list[int]] = {}  # for an op, the places among its leaks of those that the person keeps


def notice(ctx: Context, seconds: float = math.inf) -> str:
    """Return a sentence that offers the erasure, if there is anything to erase. It shows no secret."""
    count = len(_undecided_leaks(ctx, scan(ctx, seconds)))
    if not count:
        return ""
    return f"The log holds {pluralize(count, 'likely secret')}. To decide, run `lore erase --found --apply` yourself."


def likely_secrets(ctx: Context) -> list[LikelySecret]:
    """Return each likely secret once, except for those that the person keeps."""
    gate.require(ctx.actor, Action.CONFIGURE, "list the secrets in the log")
    return _undecided_leaks(ctx, scan(ctx))


def keep_secret(ctx: Context, secret: str) -> None:
    """Stop offering to erase a secret, on this machine."""
    gate.require(ctx.actor, Action.OVERRULE, "keep a secret")
    state = scan(ctx)
    for op in log.get_all(ctx.store.db(), state.holders):
        for place, leak in enumerate(_leaks(op)):
            if leak.secret == secret:
                state.declined.setdefault(op.id, []).append(place)
    files.write(ctx.root / FILE, [msgspec.json.encode(state)])


def scan(ctx: Context, seconds: float = math.inf) -> _Scan:
    """Look through the ops that have arrived since the last time, for `seconds` at most."""
    if not ctx.store.exists:
        return _Scan()
    state = _load_scan(ctx)
    start = state.last
    deadline = time.monotonic() + seconds
    holders = set(state.holders)
    for op in log.all_ops(ctx.store.db(), skip_damaged=True, after=log.seq_of(ctx.store.db(), start)):
        if _leaks(op):
            holders.add(op.id)
        state.last = op.id
        if time.monotonic() >= deadline:
            break
    state.holders = sorted(holders)
    if state.last != start:
        state.declined |= _load_scan(ctx).declined  # the person may have answered meanwhile
        files.write_cache(ctx.root / FILE, msgspec.to_builtins(state))
    return state


def _load_scan(ctx: Context) -> _Scan:
    try:
        state = msgspec.convert(files.read_cache(ctx.root / FILE), _Scan)
    except msgspec.ValidationError:
        return _Scan()
    if state.version != scrub.VERSION:
        return _Scan()
    return state


def _undecided_leaks(ctx: Context, state: _Scan) -> list[LikelySecret]:
    """Return the likely secrets that the person has neither declined to erase nor kept as typed."""
    if not state.holders:
        return []
    leaks: dict[str, LikelySecret] = {}
    kept: set[str] = set()
    for op in log.get_all(ctx.store.db(), state.holders):
        for value in values_in(op.body):
            kept.update(kept_as_typed(value))
        for place, leak in enumerate(_leaks(op)):
            leaks.setdefault(leak.secret, leak)
            if place in state.declined.get(op.id, ()):
                kept.add(leak.secret)
    return [leak for leak in leaks.values() if leak.secret not in kept]


def _leaks(op: Op) -> list[LikelySecret]:
    leaks = []
    for text in _texts(msgspec.to_builtins(op.body)):
        secrets = scrub.secrets_in(text)
        if not secrets:
            continue
        # The context is cut from scrubbed text, so it shows no other secret.
        between_secrets = scrub.scrub(text).split(MARKER)
        for secret in secrets:
            earlier_secrets = scrub.scrub(text[: text.find(secret)]).count(MARKER)
            before = between_secrets[min(earlier_secrets, len(between_secrets) - 1)]
            context = " ".join(f"{before[-_CONTEXT_CHARS:]}{MARKER}".split())
            leaks += [LikelySecret(part, context) for part in _erasable_parts(secret)]
    return leaks


def _erasable_parts(secret: str) -> list[str]:
    """Return the secret or, if it is too long to erase at once, its words, without a key's first and last line."""
    parts = [secret]
    if len(secret) not in _ERASABLE_LENGTHS:
        parts = secret.split()
    return [part for part in parts if len(part) in _ERASABLE_LENGTHS and not part.startswith("---")]


def _texts(value: object, field: str = "") -> Iterator[str]:
    """Yield the strings in this JSON that stand in a field for free text."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _texts(member, "text" if field == "fields" else name)
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _texts(member, field)
    elif isinstance(value, str) and field in _TEXT_FIELDS:
        yield value
