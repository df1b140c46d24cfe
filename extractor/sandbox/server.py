"""Puts the services together, and takes each request through hooks, faults and the modelled network."""

import asyncio
import logging
import ssl
import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from aiohttp import web

from extractor.sandbox.bigquery.api import BigQueryApi
from extractor.sandbox.bigquery.state import BigQuery
from extractor.sandbox.calls import ApiError, Call, HttpReply
from extractor.sandbox.drive.api import DriveApi
from extractor.sandbox.drive.directory import DirectoryFollower
from extractor.sandbox.drive.tree import SandboxDrive
from extractor.sandbox.exchange import Exchange, Handler, no_such_route
from extractor.sandbox.faults import Faults, refusal
from extractor.sandbox.listeners import HOST, Listeners
from extractor.sandbox.mailbox import DOMAIN, SENDER, Mailbox
from extractor.sandbox.network import Network
from extractor.sandbox.pubsub import SandboxPubSub
from extractor.sandbox.storage.api import StorageApi
from extractor.sandbox.storage.buckets import Storage
from extractor.sandbox.storage.directory import BucketDirectory
from extractor.sandbox.storage.uploads import Uploads
from extractor.sandbox.tokens import Tokens, throwaway_private_key
from extractor.sandbox.webhook import PATH as WEBHOOK_PATH
from extractor.sandbox.webhook import Webhook

ARCHIVAL_BUCKET = "archival"
PIPELINE_BUCKET = "pipeline"
MAIN_INSTANCE = "main"

_SERVICES = {
    "drive": ("/drive/", "/upload/drive/", "/export"),
    "storage": ("/storage/", "/upload/storage/", "/download/storage/"),
    "pubsub": ("/v1/projects/",),
    "bigquery": ("/bigquery/",),
    "token": ("/token", "/auth"),
    "webhook": ("/webhook/",),
}


class Sandbox:
    """All the services, on loopback. They serve from construction until `close`.

    Drive follows `directory` if that is given, and the buckets are kept in `buckets_directory`. `requests`
    logs every call.
    """

    def __init__(
        self,
        directory: Path | str | None = None,
        buckets_directory: Path | str | None = None,
        tls: ssl.SSLContext | None = None,
        ports: Mapping[str, int] | None = None,
    ) -> None:
        self.requests: list[Call] = []
        self.network, self.faults, self.tokens, self.drive = Network(), Faults(), Tokens(), SandboxDrive()
        self._tls, self._ports = tls, ports or {}
        self._origins: dict[tuple[str, str], str] = {}
        self._mail_settings: dict[str, str] = {}
        self._buckets_directory = buckets_directory
        self._failures: list[Exception] = []
        self._listeners = Listeners()
        self.pubsub = SandboxPubSub(self._listeners.loop)
        self.storage = Storage(self.pubsub)
        self.bigquery = BigQuery()
        self.webhook = Webhook()
        self._uploads = Uploads(self.storage, self._open_buckets(buckets_directory))
        refresh = DirectoryFollower(self.drive, Path(directory).resolve()).refresh if directory else None
        if refresh:
            refresh()
        self._routers: dict[str, Callable[[Exchange], Handler | None]] = {
            "drive": DriveApi(self.drive, self.tokens, self.network, refresh).route,
            "storage": StorageApi(self.storage, self._uploads).route,
            "pubsub": self.pubsub.route,
            "bigquery": BigQueryApi(self.bigquery, self.storage).route,
            "token": self.tokens.route,
            "webhook": self.webhook.route,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop serving, and raise the first error that a hook or the sandbox itself ran into."""
        self._listeners.close()
        self._spool.cleanup()
        if self._failures:
            raise self._failures[0]

    def env(self, instance: str = MAIN_INSTANCE) -> dict[str, str]:
        """The settings that point the product here. Each instance has its own listeners and link."""
        return {
            "PARENT_FOLDER": self.drive.parent.id,
            "ARCHIVAL_BUCKET": ARCHIVAL_BUCKET,
            "PIPELINE_BUCKET": PIPELINE_BUCKET,
            "DRIVE_API_ENDPOINT": self.origin("drive", instance),
            "STORAGE_EMULATOR_HOST": self.origin("storage", instance),
            "PUBSUB_EMULATOR_HOST": self.origin("pubsub", instance).removeprefix("http://"),
            "BIGQUERY_EMULATOR_HOST": self.origin("bigquery", instance),
            "DRIVE_ACCESS_TOKEN": self.tokens.access_token,
            "NO_GCE_CHECK": "true",
            **self._mail_settings,
        }

    def open_mailbox(self) -> Mailbox:
        """Start the mail server, whose messages lie beside the buckets. From now on `env` sets mail up."""
        mailbox = Mailbox(Path(self._buckets_directory or self._spool.name).resolve() / "mail")
        self._mail_settings = {
            "SMTP_URL": f"smtp://{HOST}:{self._listeners.listen_with(mailbox.protocol)}",
            "MAIL_FROM": SENDER,
            "MAIL_TO": DOMAIN,
            "SANDBOX_MAILBOX": str(mailbox.directory),
        }
        return mailbox

    def origin(self, service: str, instance: str = MAIN_INSTANCE) -> str:
        """The address of a service for one instance. Its listener starts when it is first asked for."""
        if (service, instance) not in self._origins:
            tls = None if service in ("pubsub", "bigquery") else self._tls
            port = self._ports.get(service, 0) if instance == MAIN_INSTANCE else 0
            handler = partial(self._serve, instance)
            self._origins[service, instance] = self._listeners.listen(handler, tls, port)
        return self._origins[service, instance]

    @property
    def token_uri(self) -> str:
        return f"{self.origin('token')}/token"

    @property
    def auth_uri(self) -> str:
        return f"{self.origin('token')}/auth"

    @property
    def webhook_url(self) -> str:
        """A value for NOTIFY_URL."""
        return self.origin("webhook") + WEBHOOK_PATH

    @cached_property
    def proxy_url(self) -> str:
        """An HTTPS_PROXY for clients whose addresses are fixed; the certificate must name Google's hosts."""
        if self._tls is None:
            raise ValueError("The proxy needs a sandbox made with `tls`.")
        return self._listeners.listen_as_proxy(partial(self._serve, MAIN_INSTANCE), self._tls)

    def service_account_key(self, email: str | None = None) -> dict[str, str]:
        """The content of a key file whose tokens come from here."""
        identity = {
            "type": "service_account",
            "project_id": "sandbox",
            "client_email": email or self.tokens.email,
        }
        return identity | {"private_key": throwaway_private_key(), "token_uri": self.token_uri}

    def expire_tokens(self) -> None:
        self.tokens.expire()

    def expire_uploads(self) -> None:
        """Forget every resumable session, as Cloud Storage does after a week."""
        self._uploads.forget_sessions()

    def cpu_seconds(self) -> float:
        """What serving has cost so far."""
        return self._listeners.cpu_seconds()

    def _open_buckets(self, directory: Path | str | None) -> Path:
        """Create both buckets, and return the directory in which big uploads are collected.

        That lies beside the buckets' directories, so that a finished upload can be hard-linked into them.
        """
        self.storage.create_bucket(ARCHIVAL_BUCKET, versioned=True)
        self.storage.create_bucket(PIPELINE_BUCKET)
        if directory:
            Path(directory).mkdir(parents=True, exist_ok=True)
        self._spool = tempfile.TemporaryDirectory(
            prefix=".sandbox-", dir=directory, ignore_cleanup_errors=True
        )
        spool = Path(self._spool.name).resolve()
        if directory:
            BucketDirectory(self.storage, Path(directory).resolve(), spool)
        return spool

    async def _serve(self, instance: str, request: web.BaseRequest) -> web.StreamResponse:
        exchange = Exchange(request, instance, self.network)
        try:
            await exchange.read_head()
            return await exchange.send(await self._answer(exchange, self._route(exchange)))
        except (ConnectionError, FileNotFoundError):  # A fault, or the client or a local file has gone.
            return exchange.drop()
        except Exception as error:
            logging.getLogger(__name__).exception("The sandbox failed on %s", exchange.call.operation)
            self._failures.append(error)
            return exchange.drop()

    def _route(self, exchange: Exchange) -> Handler:
        """Find the request's handler, and log the call under its service and operation."""
        call, handler = exchange.call, None
        for service, prefixes in _SERVICES.items():
            if call.path.startswith(prefixes):
                call.service, handler = service, self._routers[service](exchange)
        self.requests.append(call)
        return handler or no_such_route

    async def _answer(self, exchange: Exchange, handler: Handler) -> HttpReply:
        call = exchange.call
        await self.faults.run_before(call)
        call.fault = self.faults.draw(call)
        delay = self.faults.stall_seconds if call.fault == "stall" else self.network.latency(call.service)
        if delay:
            await asyncio.sleep(delay)
        if call.fault in ("reset", "stall"):
            raise ConnectionResetError
        try:
            if error := refusal(call.fault, call):
                raise error
            reply = await handler(exchange)
        except ApiError as error:
            reply = error.reply()
        await exchange.discard_body()
        await self.faults.run_after(call)
        if call.fault == "lost_reply":
            raise ConnectionResetError
        return reply
