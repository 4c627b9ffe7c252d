"""HTTP transports that heed the proxy variables.

httpx can read them itself, but then one that it does not understand stops every request, even those that it is not for.
"""

import ipaddress
import re
import ssl
from contextlib import suppress
from urllib.request import getproxies

import httpx2
import socksio

from lore.base.remote_address import Address
from lore.errors import InvalidValue


def transport_to(address: Address) -> httpx2.BaseTransport:
    """Return the transport for requests to a hub or a model server."""
    proxy = proxy_for(httpx2.URL(address.url)) if address.may_use_proxy else None
    if proxy is None and address.url.startswith("http://"):
        # Loading the system's certificates is slow, and plain HTTP needs none. This context trusts nobody.
        return _Transport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return _Transport(proxy=proxy)


class DownloadTransport(httpx2.BaseTransport):
    """A transport that chooses the proxy for each request, since a download is redirected from host to host."""

    def __init__(self) -> None:
        self._by_origin: dict[tuple[str, bytes], _Transport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = (request.url.scheme, request.url.netloc)
        if origin not in self._by_origin:
            self._by_origin[origin] = _Transport(proxy=proxy_for(request.url))
        return self._by_origin[origin].handle_request(request)

    def close(self) -> None:
        for transport in self._by_origin.values():
            transport.close()


class _Transport(httpx2.HTTPTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return super().handle_request(request)
        except socksio.SOCKSError as error:  # httpx lets it through
            raise httpx2.ProxyError("The proxy does not answer as a SOCKS5 proxy does") from error


def proxy_for(url: httpx2.URL) -> httpx2.Proxy | None:
    """Return the proxy that the environment names for `url`, if any. Raises InvalidValue if lore cannot use it."""
    proxies = getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    proxy = proxies.get(scheme)
    if not proxy or Address("http", str(url)).is_loopback:
        return None
    if any(_exempts(entry, url) for entry in proxies.get("no", "").split(",")):
        return None
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        # Desktops such as GNOME leave out the version.
        return httpx2.Proxy(re.sub(r"(?i)^socks://", "socks5://", proxy))
    except (ValueError, httpx2.InvalidURL):
        # The value is not shown, since it may hold a password.
        raise InvalidValue(
            f"{scheme.upper()}_PROXY names no proxy that lore can use.",
            hint=f"Give it as http://, https:// or socks5://HOST:PORT, or add {url.host} to NO_PROXY.",
        ) from None


def _exempts(entry: str, url: httpx2.URL) -> bool:
    """Return whether an entry of NO_PROXY covers `url`: `*`, a network, or a domain with or without a port."""
    entry = entry.strip().lower().removeprefix(f"{url.scheme}://")
    if entry == "*":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    names = (url.host, url.netloc.decode())
    return bool(domain) and any(f".{name}".endswith(f".{domain}") for name in names)
