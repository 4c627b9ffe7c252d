"""What every request has to pass: its Host and Origin, its token, its size and its rate."""

import ipaddress
from collections.abc import Collection, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lore.admin import api_tokens
from lore.admin.api_tokens import Token
from lore.core.context import Context
from lore.errors import Forbidden, LoreError, RateLimited, TooLarge
from lore.web import replies
from lore.wire import http_server
from lore.wire.rate_limit import Rates

MAX_BODY = 4 << 20
_OPEN = ("/", "/health", "/openapi.json")  # these and the page's files hold nothing that is stored
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, base: Context, names: Collection[str], rate: int, passing: Sequence[Token]) -> None:
        self.base = base
        self._names = {"localhost", *map(str.lower, names)}
        self._rates = Rates(rate)
        self._passing = passing

    def around(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def marked(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            answer = app
            try:
                if scope["type"] == "http":
                    self._admit(Request(scope))
            except (LoreError, OSError) as error:
                answer = replies.reply(*replies.failure(error, self.base.root))
            await answer(scope, receive, marked)

        return guarded

    def token(self, request: Request) -> Token:
        return api_tokens.identify(self.base.root, http_server.bearer(request), self._passing)

    def context(self, request: Request, via: str = "rest") -> Context:
        return api_tokens.context(self.base, self.token(request), via, request.query_params.get("project", ""))

    def charge(self, request: Request) -> None:
        try:
            self._rates.spend(self.token(request).digest)
        except RateLimited as error:
            raise RateLimited(
                error.message, hint="Try again in a second, or start lore with a higher --rate."
            ) from None

    def _admit(self, request: Request) -> None:
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        if not self._is_ours(host):
            raise Forbidden("lore does not answer to that host name.", hint="If it is yours, add --allow-host NAME.")
        if request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise Forbidden("Another site's page may not call lore.", hint="Call it from a program, or its own page.")
        if path not in _OPEN and not path.startswith("/static/"):
            self.charge(request)
        if (http_server.declared_size(request) or 0) > MAX_BODY:
            raise TooLarge(f"A request can have at most {MAX_BODY >> 20} MiB.")

    def _is_ours(self, host: str) -> bool:
        """A site can point its own name at this machine. It cannot do that with an address."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return "@" not in host and (name in self._names or bool(ipaddress.ip_address(name)))
        return False
