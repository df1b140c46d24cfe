"""The process's one set of warm HTTP connections."""

import http.client
import ipaddress
import ssl
import threading
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import urllib3
from urllib3 import BaseHTTPResponse

from extractor.base.deadline import Deadline
from extractor.base.errors import SettingsError, TransientError
from extractor.base.threads import in_background
from extractor.cloud.pool import TlsPool

CONNECTIONS_PER_HOST = 320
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
    """Names the origin alone: urllib3's messages hold whole addresses, and some of those are credentials."""
    try:
        yield
    except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in error.args):
            raise SettingsError(
                "untrusted_certificate",
                f"The certificate of {origin} is not trusted. Name your CA bundle in SSL_CERT_FILE.",
            ) from None
        raise TransientError(
            "network", f"The connection to {origin} failed ({type(error).__name__}). Check the network."
        ) from None


class Connections:
    def __init__(self, ca_bundles: Iterable[Path | None]) -> None:
        self.ca_bundles = list(dict.fromkeys(str(path) for path in ca_bundles if path))
        self._pools: dict[str, urllib3.HTTPConnectionPool] = {}
        self._lock = threading.Lock()

    def send(
        self, method: str, url: str, headers: Mapping[str, str], body: Body, timeout: float, stream: bool
    ) -> BaseHTTPResponse:
        origin = origin_of(url)
        with network_errors(origin):
            return self._pool(origin).urlopen(
                method,
                url[len(origin) :] or "/",
                body=body,
                headers=headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=not stream,
            )

    def warm(self, origin: str, count: int, until: Deadline) -> None:
        if isinstance(pool := self._pool(origin), TlsPool):
            in_background(lambda: pool.warm(count, until))

    def _pool(self, origin: str) -> urllib3.HTTPConnectionPool:
        with self._lock:
            if origin not in self._pools:
                self._pools[origin] = self._manager(origin).connection_from_url(origin)
            return self._pools[origin]

    def _manager(self, origin: str) -> urllib3.PoolManager:
        if not origin.startswith("https:"):
            return urllib3.PoolManager(maxsize=CONNECTIONS_PER_HOST)
        options: dict[str, Any] = {"ssl_context": self._tls, "timeout": CONNECT_SECONDS}
        proxy = urllib.request.getproxies().get("https")
        if not proxy or is_loopback(origin) or urllib.request.proxy_bypass(urlsplit(origin).netloc):
            manager = urllib3.PoolManager(**options)
        else:
            login = urllib3.make_headers(proxy_basic_auth=urllib3.util.parse_url(proxy).auth)
            manager = urllib3.ProxyManager(proxy, proxy_headers=login, **options)
        manager.pool_classes_by_scheme = {"https": TlsPool}
        return manager

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Shared, because loading the certificates costs more than a handshake."""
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
