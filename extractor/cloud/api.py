"""One HTTP API, as the rest of this package calls it: authenticated, paced, retried and within a deadline."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urljoin

from urllib3 import BaseHTTPResponse

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError, ServiceError, TransientError
from extractor.cloud.connections import Body, Connections, Exchange, origin_of
from extractor.cloud.credentials import Identity
from extractor.cloud.retry import Pacer, RateLimitError, Refusal, retry

T = TypeVar("T")

CHUNK_BYTES = 256 * 2**10
SILENCE_SECONDS = 60
MAX_REDIRECTS = 5

_REDIRECTS = (301, 302, 303, 307)
_HEADERS = {"User-Agent": "drive-extractor", "Accept-Encoding": "identity"}
JSON_HEADERS = {"Content-Type": "application/json"}

Explain = Callable[[Refusal], ExtractorError]
"""Makes the error for a refusal that is not worth retrying."""


def header_time(response: BaseHTTPResponse, header: str) -> datetime | None:
    return parsedate_to_datetime(response.headers[header]) if header in response.headers else None


@dataclass(frozen=True)
class Api:
    name: str
    origin: str
    connections: Connections
    identity: Identity
    retry_seconds: float
    other_origins: Collection[str] = ()
    """The only places besides `origin` that may see the token."""
    pacer: Pacer | None = None
    deadline: Deadline = field(default_factory=Deadline)
    silence_seconds: float = SILENCE_SECONDS

    def trusts(self, url: str) -> bool:
        """Whether the token may be sent to this address."""
        origin = origin_of(url)
        return origin == self.origin or origin in self.other_origins

    def retry(self, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
        """Repeat `attempt` under the one retry policy, within this API's deadline."""
        return retry(attempt, self.deadline, self.retry_seconds, progress)

    def call(
        self, method: str, url: str, explain: Explain, body: object = None, headers: Mapping[str, str] = {}
    ) -> dict[str, Any]:
        """Make a call with JSON in and out, and retry it."""
        content = None if body is None else json.dumps(body).encode()
        headers = headers if body is None else {**JSON_HEADERS, **headers}
        return self.retry(lambda: self.decoded(self.attempt(method, url, explain, content, headers)))

    def decoded(self, response: BaseHTTPResponse) -> dict[str, Any]:
        try:
            return {} if response.status == 204 else dict(json.loads(response.data))
        except (ValueError, TypeError):
            raise TransientError(
                "bad_reply", f"{self.name} sent a reply that is not JSON. Try again."
            ) from None

    def attempt(
        self, method: str, url: str, explain: Explain, body: Body = None, headers: Mapping[str, str] = {}
    ) -> BaseHTTPResponse:
        """One try, with the whole reply in `data`. Raises a `TransientError` if another may succeed."""
        return self._accepted(method, url, explain, body, headers).read()

    @contextmanager
    def download(
        self, url: str, explain: Explain, headers: Mapping[str, str] = {}
    ) -> Iterator[tuple[BaseHTTPResponse, Iterator[bytes]]]:
        """One try at a body that is read in chunks."""
        with closing(self._accepted("GET", url, explain, None, headers)) as exchange:
            yield exchange.response, self._chunks(exchange)

    def _chunks(self, exchange: Exchange) -> Iterator[bytes]:
        for chunk in exchange.chunks(CHUNK_BYTES):
            self.deadline.check()
            yield chunk

    def _accepted(
        self, method: str, url: str, explain: Explain, body: Body, headers: Mapping[str, str]
    ) -> Exchange:
        """Send a request in its turn, and raise if it is refused."""
        self.deadline.check()
        sent_at = self.pacer.wait(self.deadline) if self.pacer else 0.0
        token = self.identity.headers()
        exchange = self._send(method, url, {**_HEADERS, **headers}, token, body)
        status = exchange.response.status
        if status < 300 or status == 308:
            self.identity.accepted()
            if self.pacer:
                self.pacer.succeeded()
            return exchange
        refusal = Refusal.parse(status, exchange.read().data)
        if refusal.status == 401:
            raise self.identity.rejected(token)
        raise self._transient(refusal, sent_at) if refusal.is_transient else explain(refusal)

    def _send(
        self, method: str, url: str, headers: dict[str, str], token: dict[str, str], body: Body
    ) -> Exchange:
        """Send a request, following a GET's redirects. The token goes only to trusted origins."""
        for _ in range(MAX_REDIRECTS):
            timeout = max(0.01, min(self.silence_seconds, self.deadline.remaining))
            sent = headers | token if self.trusts(url) else headers
            exchange = self.connections.send(method, url, sent, body, timeout)
            if method != "GET" or exchange.response.status not in _REDIRECTS:
                return exchange
            url = urljoin(url, exchange.read().headers.get("Location", ""))
            if not url.startswith(("https://", self.origin.partition(":")[0] + "://")):
                break
        raise ServiceError(
            "bad_redirect", f"{self.name} redirects in a loop or away from TLS. Check any proxy."
        )

    def _transient(self, refusal: Refusal, sent_at: float) -> TransientError:
        if not (self.pacer and refusal.is_rate_limit):
            return TransientError("unavailable", f"{self.name} keeps answering {refusal}. Try again later.")
        error = RateLimitError(
            "rate_limited",
            f"{self.name}'s quota stays used up: {refusal}. Try again later, or raise the quota.",
        )
        error.refused_for = self.pacer.refused(sent_at)
        return error
