"""HTTP connections: kept alive, unlimited in number, and never redirected or retried."""

import ipaddress
import re
import socket
import ssl
import urllib.request
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import cache, cached_property
from typing import Any

import httpx

from council.activities.providers.certificates import trusting
from council.schemas.errors import CouncilError

_CONNECT_SECONDS = 15.0
_IDLE_PER_ORIGIN = 128
# While a model thinks unseen, these probes keep routers from forgetting the connection, and
# show when one has.
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), 30)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
        if hasattr(socket, name)
    ),
]
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_PROXY_REFUSES = r"^40[37] |username/password|from proxy server, but got|not allowed by ruleset"

Origin = tuple[str, str, int | None]


def origin(url: httpx.URL) -> Origin:
    return url.scheme, url.host, url.port


class Connections:
    """A free list of one-connection transports, since httpx's own pool scan is quadratic."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._proxies = {
            scheme: value
            for scheme in ("http", "https", "all", "no")
            if (value := env.get(f"{scheme}_proxy") or env.get(f"{scheme.upper()}_PROXY"))
        }
        # Also by CA file, or one provider would use a connection that only another trusts.
        self._idle: defaultdict[tuple[Origin, str | None], list[httpx.AsyncHTTPTransport]]
        self._idle = defaultdict(list)
        self._private_tls = cache(trusting)
        self._closed = False

    @asynccontextmanager
    async def open(
        self,
        url: httpx.URL,
        headers: Mapping[str, str],
        body: bytes | None = None,
        on_send: Callable[[], None] = lambda: None,
        ca_file: str | None = None,
    ) -> AsyncIterator[httpx.Response]:
        """POST `body`, or GET without one. Only connecting is timed here."""
        sockets = []

        async def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("connect_tcp.complete"):
                sockets.append(info["return_value"])
            elif event.endswith("request_headers.started") and info["request"].method != b"CONNECT":
                on_send()
            elif "socks5" in event and isinstance(error := info.get("exception"), Exception):
                # httpx would let its SOCKS library's own errors through.
                raise httpx.ProxyError(f"the SOCKS proxy failed: {error}") from error

        request = httpx.Request(
            "GET" if body is None else "POST",
            url,
            headers=headers,
            content=body,
            extensions={"timeout": {"connect": _CONNECT_SECONDS}, "trace": trace},
        )
        idle = self._idle[origin(url), ca_file]
        transport = idle.pop() if idle else self._transport(url, ca_file)
        try:
            async with aclosing(await transport.handle_async_request(request)) as response:
                yield response
        except BaseException:
            await transport.aclose()
            for each in sockets:  # httpcore forgets one whose handshake was cancelled
                await each.aclose()
            raise
        if self._closed or len(idle) >= _IDLE_PER_ORIGIN:
            await transport.aclose()
        else:
            idle.append(transport)

    async def aclose(self) -> None:
        self._closed = True
        for idle in list(self._idle.values()):
            while idle:
                await idle.pop().aclose()

    def proxy_for(self, url: httpx.URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or _is_loopback(url.host):
            return None
        if urllib.request.proxy_bypass_environment(url.netloc.decode(), self._proxies):  # type: ignore[attr-defined]
            return None
        if proxy.startswith("socks://"):  # as GNOME writes it
            return proxy.replace("socks", "socks5", 1)
        return proxy if "://" in proxy else f"http://{proxy}"

    def _transport(self, url: httpx.URL, ca_file: str | None) -> httpx.AsyncHTTPTransport:
        proxy = self.proxy_for(url)
        try:
            tls = self._no_tls
            if url.scheme == "https":
                tls = self._private_tls(ca_file) if ca_file else self._tls
            return httpx.AsyncHTTPTransport(verify=tls, proxy=proxy, socket_options=_KEEP_ALIVE)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            raise CouncilError(
                "BAD_CONFIG",
                f"The proxy or certificate settings cannot be used: {error}",
                "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE.",
            ) from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    @cached_property
    def _no_tls(self) -> ssl.SSLContext:
        """httpx insists on a context. This one trusts nobody, so it loads no certificates."""
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def describe(error: Exception) -> str:
    """httpx often gives no words of its own, and keeps the system's further down."""
    if any(isinstance(cause, ConnectionRefusedError) for cause in _causes(error)):
        return "connection refused"
    return str(error) or type(error).__name__


def misconfiguration(error: Exception) -> str | None:
    """What to correct, if trying again would fail the same way."""
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                "If you trust that certificate's issuer, name it in SSL_CERT_FILE, or for one "
                "added provider with --ca-file."
            )
        if isinstance(cause, ssl.SSLError) and cause.reason in _NOT_TLS:
            return "That port does not speak TLS: try http:// in its address."
    if isinstance(error, httpx.ProxyError) and re.search(_PROXY_REFUSES, str(error)):
        return "Check the proxy's login and rules, in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY."
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
