"""The sandbox over TLS, modelling one Cloud Run instance's view of Google."""

import math
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from benchmarks.mirror.cases import Case, Expected, fill
from extractor.sandbox import Sandbox
from extractor.sandbox.drive.api import UNITS
from extractor.sandbox.functions import isolated_environment
from extractor.sandbox.network import Network
from extractor.sandbox.server import MAIN_INSTANCE

DRIVE_LATENCY = 0.2
STORAGE_LATENCY = 0.05
BYTES_PER_SECOND = 75e6
DRIVE_QUOTA = 325_000


@dataclass
class Rig:
    box: Sandbox
    case: Case
    expected: Expected
    scratch: Path
    _cpu_at_start: float = 0.0

    @property
    def authority(self) -> Path:
        return self.scratch / "authority.pem"

    def env(self, instance: str = MAIN_INSTANCE) -> dict[str, str]:
        trust = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(self.authority))
        return isolated_environment(self.box.env(instance) | trust)

    def empty_buckets(self) -> None:
        for bucket in self.box.storage.buckets:
            for stored in self.box.storage.versions(bucket):
                self.box.storage.delete(bucket, stored.name, stored.generation)

    def start_counting(self) -> None:
        """What came before was preparation: the quota is whole again, and no request is on record."""
        self.box.network.reset_quota()
        self.box.requests.clear()
        self._cpu_at_start = self.box.cpu_seconds()

    def sandbox_cpu(self) -> float:
        return self.box.cpu_seconds() - self._cpu_at_start

    def floor_seconds(self) -> float:
        """The least time that one link and the quota allow: each byte comes in, then goes out."""
        if self.case.is_mirrored_already:
            return 0.0
        link = 2 * sum(self.case.files.values()) / BYTES_PER_SECOND
        return max(link, _quota_seconds(self.box.network, len(self.expected) * UNITS["download"]))


def _quota_seconds(network: Network, units: int) -> float:
    windows = units / DRIVE_QUOTA
    return (
        max(0, (math.ceil(windows) if network.quota_model == "window" else windows) - 1)
        * network.quota_window
    )


@contextmanager
def open_rig(case: Case) -> Iterator[Rig]:
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "*.googleapis.com").configure_cert(tls)
    with tempfile.TemporaryDirectory(prefix="mirror-benchmark-") as scratch, Sandbox(tls=tls) as box:
        box.drive.awkward_pages = box.storage.awkward_pages = box.drive.or_of_parents_bug = False
        box.storage.one_write_per_second = True
        box.network.drive_latency, box.network.storage_latency = DRIVE_LATENCY, STORAGE_LATENCY
        box.network.bytes_per_second, box.network.drive_quota = BYTES_PER_SECOND, DRIVE_QUOTA
        rig = Rig(box, case, fill(box.drive, case, Path(scratch)), Path(scratch))
        authority.cert_pem.write_to_path(rig.authority)
        yield rig
