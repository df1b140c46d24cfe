"""The process's one set of HTTP connections, which stay open from one call to the next."""

import http.client
import ipaddress
import ssl
import string
import threading
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig

from extractor.base.errors import SettingsError, TransientError
from extractor.cloud.pool import ConnectionPool

CONNECT_SECONDS = 15

Body = bytes | Iterable[bytes] | None


def origin_of(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0].partition('?')[0]}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def network_errors(origin: str) -> Iterator[None]:
    """Turn a failed connection into one of our errors.

    It names the origin alone, since urllib3's messages can hold whole addresses and some are credentials.
    """
    try:
        yield
    except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
        if isinstance(error, ssl.SSLCertVerificationError):
            raise SettingsError(
                "untrusted_certificate",
                f"The certificate of {origin} is not trusted. Name your CA bundle in SSL_CERT_FILE.",
            ) from None
        raise TransientError(
            "network", f"The connection to {origin} failed ({type(error).__name__}). Check the network."
        ) from None


class Exchange:
    """A reply whose body is still to come. Its connection is used again once all of that has been read."""

    def __init__(
        self, origin: str, pool: ConnectionPool, connection: HTTPConnection, response: urllib3.HTTPResponse
    ) -> None:
        self.response = response
        self._origin, self._pool = origin, pool
        self._connection: HTTPConnection | None = connection

    def read(self) -> BaseHTTPResponse:
        """The response, with the whole body in its `data`."""
        try:
            with network_errors(self._origin):
                self.response.read(cache_content=True)
            self._finish()
        finally:
            self.close()
        return self.response

    def chunks(self, size: int) -> Iterator[bytes]:
        with network_errors(self._origin):
            for chunk in self.response.stream(size):
                if self.response.isclosed():  # A caller that knows the length asks for no more.
                    self._finish()
                yield chunk
        self._finish()

    def close(self) -> None:
        """Give up on whatever has not been read."""
        if self._connection:
            self.response.close()
            self._connection.close()
            self._connection = None

    def _finish(self) -> None:
        if self._connection:
            self._pool.give_back(self._connection)
            self._connection = None


class Connections:
    def __init__(self, ca_bundles: Iterable[Path | None]) -> None:
        self.ca_bundles = list(dict.fromkeys(str(path) for path in ca_bundles if path))
        self._pools: dict[str, ConnectionPool] = {}
        self._lock = threading.Lock()

    def send(self, method: str, url: str, headers: Mapping[str, str], body: Body, timeout: float) -> Exchange:
        """Send one request, and wait for the head of its reply. `timeout` is the longest silence."""
        origin = origin_of(url)
        target = quote(url[len(origin) :], safe=string.punctuation)
        with network_errors(origin):
            pool = self._pool(origin)
            connection = pool.take(min(timeout, CONNECT_SECONDS))
            connection.timeout = timeout
            try:
                # A server that refuses a request can answer and hang up before the body has been sent.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, target or "/", body, headers, preload_content=False)
                return Exchange(origin, pool, connection, connection.getresponse())
            except BaseException:
                connection.close()
                raise

    def _pool(self, origin: str) -> ConnectionPool:
        with self._lock:
            if origin not in self._pools:
                self._pools[origin] = self._new_pool(origin)
            return self._pools[origin]

    def _new_pool(self, origin: str) -> ConnectionPool:
        host, port = _address(origin)
        if not origin.startswith("https:"):
            return ConnectionPool(partial(HTTPConnection, host, port))
        proxy = urllib.request.getproxies().get("https")
        if not proxy or is_loopback(origin) or urllib.request.proxy_bypass(urlsplit(origin).netloc):
            return ConnectionPool(partial(HTTPSConnection, host, port, ssl_context=self._tls))
        return ConnectionPool(partial(_tunnel, proxy, host, port, self._tls))

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """The one TLS context of all connections, since loading certificates costs more than a handshake."""
        context = urllib3.util.create_urllib3_context()
        try:
            for bundle in self.ca_bundles:
                context.load_verify_locations(bundle)
        except OSError:
            raise SettingsError(
                "bad_setting", f"SSL_CERT_FILE or REQUESTS_CA_BUNDLE: {bundle} is not a file of certificates."
            ) from None
        if not self.ca_bundles:
            import certifi

            context.load_verify_locations(certifi.where())
        return context


def _address(url: str) -> tuple[str, int]:
    parts = urllib3.util.parse_url(url)
    return (parts.host or "").strip("[]"), parts.port or (443 if parts.scheme == "https" else 80)


def _tunnel(proxy_url: str, host: str, port: int, tls: ssl.SSLContext) -> HTTPSConnection:
    """A connection to `host` by way of a proxy."""
    proxy = urllib3.util.parse_url(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
    config = ProxyConfig(tls, use_forwarding_for_https=False, assert_hostname=None, assert_fingerprint=None)
    connection = HTTPSConnection(*_address(proxy.url), ssl_context=tls, proxy=proxy, proxy_config=config)
    login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
    connection.set_tunnel(host, port, login, proxy.scheme or "http")
    return connection
