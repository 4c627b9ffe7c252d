"""A hub or a peer as a remote, over HTTP, with retries."""

import time
from contextlib import suppress
from typing import cast

import httpx2

from lore.base import backoff, proxies
from lore.base.remote_address import Address
from lore.base.text import excerpt, pluralize
from lore.errors import Damaged, InvalidValue, LoreError, TooLarge, Unauthorized, Unreachable
from lore.sync.transports import refusals
from lore.sync.transports.deadlines import deadline
from lore.wire import calls
from lore.wire.calls import R

_ATTEMPTS_BY_STATUS = {429: 30, 502: 6, 503: 6, 504: 6}
_ATTEMPTS_WHEN_CUT_OFF = 3
_MAX_PAUSE = 2  # seconds
_TIMEOUTS_PER_CALL = 20  # it ends an answer that trickles on for ever
_PIECE_BYTES = 64 << 10


class HttpRemote:
    def __init__(self, address: Address, token: str, timeout: int) -> None:
        self._timeout = timeout
        self._call_timeout = _TIMEOUTS_PER_CALL * timeout
        headers = {"Content-Type": calls.MEDIA_TYPE, "Accept-Encoding": "identity", "User-Agent": "lore"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        try:
            self._client = httpx2.Client(
                base_url=f"{address.url}/v2/",
                headers=headers,
                timeout=timeout,
                follow_redirects=False,
                transport=proxies.transport_to(address),
            )
        except (httpx2.InvalidURL, ValueError, OSError) as error:
            hint = "Check the address, and the variables that name a proxy or certificates."
            raise InvalidValue(f"Cannot prepare a request: {excerpt(str(error), 200)}.", hint=hint) from error

    def close(self) -> None:
        self._client.close()

    def ask(self, call: calls.Call[R]) -> R:
        body = calls.encode(call)
        attempts = 0
        while True:
            attempts += 1
            try:
                status, answer = self._post(call.verb(), body)
            except (httpx2.HTTPError, UnicodeError) as error:
                # A code works once, so a second try could only be refused.
                may_retry = not isinstance(call, calls.RedeemCall) and not isinstance(error, httpx2.TimeoutException)
                if not may_retry or attempts >= _ATTEMPTS_WHEN_CUT_OFF or self._client.is_closed:
                    raise self._connection_error(error) from None
            else:
                if status == 200:
                    return cast(R, calls.decode(answer, call.reply))
                if attempts >= _ATTEMPTS_BY_STATUS.get(status, 1):
                    raise _status_error(call, status, answer)
            time.sleep(backoff.delay(attempts, base=0.05, limit=_MAX_PAUSE, jitter=0.5))

    def _post(self, verb: str, body: bytes) -> tuple[int, bytes]:
        answer = bytearray()
        # In pieces, so that the timeout is for a stall and not for a large page on a slow link.
        pieces = (body[start : start + _PIECE_BYTES] for start in range(0, len(body), _PIECE_BYTES))
        headers = {"Content-Length": str(len(body))}
        with (
            deadline(self._call_timeout, self.close),
            self._client.stream("POST", verb, content=pieces, headers=headers) as response,
        ):
            for chunk in response.iter_raw():
                answer += chunk
                calls.check_size(len(answer))
        return response.status_code, bytes(answer)

    def _connection_error(self, error: Exception) -> Unreachable:
        if self._client.is_closed:
            return Unreachable(f"An answer took more than {pluralize(self._call_timeout, 'second')}.")
        if isinstance(error, httpx2.TimeoutException):
            return Unreachable(f"No answer within {pluralize(self._timeout, 'second')}.")
        if isinstance(error, httpx2.ProtocolError | httpx2.ProxyError):
            # The library's words would quote what the other side sent.
            return Unreachable("The connection broke off, or was refused by a proxy, or its answer is not HTTP.")
        hint = ""
        if "CERTIFICATE" in str(error):
            hint = "For a private certificate authority, set SSL_CERT_FILE."
        cause = excerpt(str(error), 200) or "the link broke"
        return Unreachable(f"Cannot connect: {cause}.", hint=hint)


def _status_error(call: calls.Call[R], status: int, answer: bytes) -> LoreError:
    with suppress(Damaged):
        return refusals.to_error(call, calls.decode(answer, calls.Refusal))
    if 300 <= status < 400:
        return InvalidValue(f"It redirects (HTTP {status}), and lore follows no redirect.", hint="Use the final URL.")
    if status == 413:
        return TooLarge("A proxy refuses the request as too large.", hint="Let it pass bodies of 5 MB.")
    if status in (401, 403):
        return Unauthorized(f"Something in front of the hub refuses the request (HTTP {status}).", hint="Check it.")
    if status in _ATTEMPTS_BY_STATUS:
        return Unreachable(f"The hub is down or busy (HTTP {status}).")
    return Unreachable(f"The answer is HTTP {status}, and not from a lore hub.")
