"""The clients for Drive, both buckets, Pub/Sub and `transfer`, as one value.

Make it once in a process. `until` gives each run the same clients under its own deadline.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from extractor.base.deadline import CLOSING_SECONDS, Deadline
from extractor.base.errors import ExtractorError, ServiceError
from extractor.cloud import drive, pubsub, storage
from extractor.cloud.api import JSON_HEADERS, Api
from extractor.cloud.connections import Connections, origin_of
from extractor.cloud.credentials import cloud_identity, drive_identity, invoker_identity
from extractor.cloud.retry import Pacer, Refusal
from extractor.config.settings import Settings

LONGEST_CALL_SECONDS = 3600


@dataclass(frozen=True)
class Cloud:
    settings: Settings
    drive: drive.Drive
    archive: storage.Bucket
    pipeline: storage.Bucket
    pubsub: pubsub.PubSub
    workers: Api | None

    @classmethod
    def connect(cls, settings: Settings) -> Self:
        """Set up the clients. Nothing is sent, since connections and tokens come with the first calls."""
        connections = Connections([settings.ssl_cert_file, settings.requests_ca_bundle])

        def api(name: str, url: str, identity: Any, **more: Any) -> Api:
            return Api(name, origin_of(url), connections, identity, settings.retry_seconds, **more)

        def cloud_api(name: str, origin: str, emulator: str | None) -> Api:
            return api(name, emulator or origin, cloud_identity(settings, emulator))

        drive_api = api(
            "Drive",
            settings.drive_api_endpoint or drive.ORIGIN,
            drive_identity(settings),
            other_origins=() if settings.drive_api_endpoint else drive.EXPORT_ORIGINS,
            pacer=Pacer(),
        )
        storage_api = cloud_api("Cloud Storage", storage.ORIGIN, settings.storage_emulator_host)
        host = settings.pubsub_emulator_host
        emulator = f"http://{host.removeprefix('http://')}" if host else None
        pubsub_api = cloud_api("Pub/Sub", pubsub.ORIGIN, emulator)
        workers = None
        if url := settings.transfer_url:
            workers = api(
                "transfer", url, invoker_identity(settings, url), silence_seconds=LONGEST_CALL_SECONDS
            )
        return cls._of(settings, drive_api, storage_api, pubsub_api, workers)

    @classmethod
    def _of(
        cls, settings: Settings, drive_api: Api, storage_api: Api, pubsub_api: Api, workers: Api | None
    ) -> Self:
        return cls(
            settings,
            drive.Drive(drive_api, tuple(settings.drive_metadata_fields)),
            storage.Bucket(storage_api, settings.archival_bucket),
            storage.Bucket(storage_api, settings.pipeline_bucket),
            pubsub.PubSub(pubsub_api, settings.topic_path),
            workers,
        )

    @property
    def deadline(self) -> Deadline:
        return self.archive.api.deadline

    def until(self, deadline: Deadline) -> Self:
        """The same connections, tokens and pace, with calls that raise once `deadline` has passed."""
        return self._of(
            self.settings,
            replace(self.drive.api, deadline=deadline),
            replace(self.archive.api, deadline=deadline),
            replace(self.pubsub.api, deadline=deadline),
            self.workers and replace(self.workers, deadline=deadline),
        )

    def closing(self) -> Self:
        """The clients for winding a run up. They get `CLOSING_SECONDS` more, even after `stop`."""
        return self.until(self.deadline.extended(CLOSING_SECONDS))

    def call_worker(self, request: bytes) -> bytes:
        """One try at the `transfer` function."""
        assert self.workers and self.settings.transfer_url
        return self.workers.attempt(
            "POST", self.settings.transfer_url, _explain_worker, request, JSON_HEADERS
        ).content


def _explain_worker(refusal: Refusal) -> ExtractorError:
    return ServiceError(
        "transfer_refused",
        f"The transfer function answered {refusal}. Check TRANSFER_URL, and that this account has "
        "roles/run.invoker on it.",
    )
