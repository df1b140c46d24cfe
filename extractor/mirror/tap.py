"""Lets the process that runs the mirror see each file's bytes as they pass from Drive to the bucket."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from extractor.mirror.job import MirrorJob
from extractor.store.commits import Marker

DownloadStream = AbstractContextManager[Iterator[bytes]]
"""One request for a file's bytes, which is sent when it is entered."""


class Tap(Protocol):
    def expect(self, job: MirrorJob) -> None:
        """Told of each transfer when it is queued."""

    def passing(self, folder: str, job: MirrorJob, download: DownloadStream) -> DownloadStream:
        """Hand a download's chunks on unchanged. They are not verified yet, and may break off."""

    def committed(self, marker: Marker) -> None:
        """Told of each marker that has been written."""
