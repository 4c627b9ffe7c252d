"""What every request has to pass: its Host and Origin, its token, its size and its rate."""

import ipaddress
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lore.admin import api_tokens
from lore.admin.api_tokens import ApiToken
from lore.core.context import Context
from lore.errors import Forbidden, LoreError, RateLimited, TooLarge
from lore.web import replies
from lore.wire import http_server
from lore.wire.rate_limit import RateLimiter

MAX_BODY = 4 << 20
_PUBLIC_PATHS = ("/", "/health", "/openapi.json")  # these and the page's files hold nothing that is stored
_CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": _CONTENT_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RequestGuard:
    """Admits or refuses each request, and gives it the context that its token allows."""

    def __init__(
        self, ctx: Context, host_names: Collection[str], rate: int, temporary_tokens: Sequence[ApiToken]
    ) -> None:
        """Accept the `temporary_tokens` beside the stored ones, for as long as this server runs."""
        self.server_context = ctx
        self._host_names = {"localhost", *map(str.lower, host_names)}
        self._rates = RateLimiter(rate)
        self._temporary_tokens = temporary_tokens

    def wrap(self, app: ASGIApp) -> ASGIApp:
        """Return an app that checks each request first, and adds the security headers to each response."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_SECURITY_HEADERS)
                await send(message)

            handler = app
            try:
                if scope["type"] == "http":
                    self._admit(Request(scope))
            except (LoreError, OSError) as error:
                handler = replies.error_response(error, self.server_context.root)
            await handler(scope, receive, send_with_headers)

        return guarded

    def token(self, request: Request) -> ApiToken:
        return api_tokens.identify(self.server_context.root, http_server.bearer_token(request), self._temporary_tokens)

    def context(self, request: Request, via: str = "rest") -> Context:
        return api_tokens.context_for(
            self.server_context, self.token(request), via, request.query_params.get("project", "")
        )

    def count_request(self, request: Request) -> None:
        """Count a request against its token's rate. Raise if the token is unknown or over that rate."""
        try:
            self._rates.spend(self.token(request).digest)
        except RateLimited as error:
            hint = "Try again in a second, or start lore with a higher --rate."
            raise RateLimited(error.message, hint=hint) from None

    def _admit(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        path = request.scope["path"]
        if not self._is_own_host(host):
            raise Forbidden("lore does not answer to that host name.", hint="If it is yours, add --allow-host NAME.")
        origin = request.headers.get("origin", f"http://{host}").lower()
        if origin not in (f"http://{host}", f"https://{host}"):
            raise Forbidden("Another site's page may not call lore.", hint="Call it from a program, or its own page.")
        if path not in _PUBLIC_PATHS and not path.startswith("/static/"):
            self.count_request(request)
        if (http_server.declared_size(request) or 0) > MAX_BODY:
            raise TooLarge(f"A request can have at most {MAX_BODY >> 20} MiB.")

    def _is_own_host(self, host: str) -> bool:
        """Return whether a Host header is an address, or one of this server's names.

        A site can point its own name at this machine. It cannot do that with an address.
        """
        if "@" in host:
            return False
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in self._host_names:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True
