"""A hub or a peer, over HTTP."""

import random
import time
from contextlib import suppress
from typing import cast

import httpx2

from lore.errors import Damaged, InvalidValue, LoreError, TooLarge, Unauthorized, Unreachable
from lore.model.address import Address
from lore.model.text import excerpt
from lore.sync.routes import refusals
from lore.wire import calls
from lore.wire.calls import R

_BUSY = (429, 502, 503, 504)
_TRIES_WHEN_BUSY = 6
_TRIES_WHEN_CUT = 3
# In timeouts. It ends an answer that trickles on for ever.
_WHOLE_ANSWER = 20


class Http:
    def __init__(self, address: Address, token: str, timeout: int) -> None:
        self._timeout = timeout
        headers = {"Content-Type": calls.MEDIA_TYPE, "Accept-Encoding": "identity", "User-Agent": "lore"}
        try:
            self._client = httpx2.Client(
                base_url=f"{address.url}/v2/",
                headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}),
                timeout=timeout,
                follow_redirects=False,
                # A proxy would see a plain request's token, and has its own idea of loopback.
                mounts={"all://" if address.is_loopback else "http://": None},
            )
        except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
            hint = "Check the address, and the variables that name a proxy or certificates."
            raise InvalidValue(f"Cannot prepare a request: {excerpt(str(error), 200)}.", hint=hint) from error

    def close(self) -> None:
        self._client.close()

    def ask(self, call: calls.Call[R]) -> R:
        body, tries = calls.encode(call), 0
        while True:
            tries += 1
            try:
                status, answer = self._post(call.verb(), body)
            except httpx2.TimeoutException:
                raise Unreachable(f"No answer within {self._timeout} seconds.") from None
            except httpx2.ProtocolError:
                # The library's words would quote what the server sent.
                if tries >= _TRIES_WHEN_CUT:
                    raise Unreachable("The connection broke off, or its answer is not HTTP.") from None
            except (httpx2.HTTPError, UnicodeError) as error:
                if tries >= _TRIES_WHEN_CUT:
                    raise Unreachable(f"Cannot connect: {excerpt(str(error), 200) or 'the link broke'}.") from None
            else:
                if status == 200:
                    return cast(R, calls.decode(answer, call.reply))
                if status not in _BUSY or tries >= _TRIES_WHEN_BUSY:
                    raise _refused(call, status, answer)
            time.sleep(random.uniform(0.5, 1.5) * 0.05 * 2**tries)

    def _post(self, verb: str, body: bytes) -> tuple[int, bytes]:
        answer = bytearray()
        # In pieces, so that the timeout is for a stall and not for a large page on a slow link.
        pieces = (body[at : at + (64 << 10)] for at in range(0, len(body), 64 << 10))
        with self._client.stream("POST", verb, content=pieces, headers={"Content-Length": str(len(body))}) as response:
            deadline = time.monotonic() + _WHOLE_ANSWER * self._timeout
            for chunk in response.iter_raw():
                answer += chunk
                calls.check_size(len(answer))
                if time.monotonic() > deadline:
                    raise Unreachable(f"An answer took more than {_WHOLE_ANSWER * self._timeout} seconds.")
        return response.status_code, bytes(answer)


def _refused(call: calls.Call[R], status: int, answer: bytes) -> LoreError:
    with suppress(Damaged):
        return refusals.named(call, calls.decode(answer, calls.Refusal))
    if 300 <= status < 400:
        return InvalidValue(f"It redirects (HTTP {status}), and lore follows no redirect.", hint="Use the final URL.")
    if status == 413:
        return TooLarge("A proxy refuses the request as too large.", hint="Let it pass bodies of 5 MB.")
    if status in (401, 403):
        return Unauthorized(f"Something in front of the hub refuses the request (HTTP {status}).", hint="Check it.")
    return Unreachable(f"The answer is HTTP {status}, and not from a lore hub.")
