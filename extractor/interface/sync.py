"""`sync`: from Drive to the tables in one process.

It runs the same stages as the functions. The mirror goes first, and files are read as they pass through it.
Once the markers are written, the table stage takes all folders in one run, so that they commit together.

The table stage is imported while the mirror waits for Drive's first answers, which take about as long.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from extractor.base.deadline import Deadline
from extractor.base.threads import in_background
from extractor.cloud import drive_library
from extractor.cloud.clients import Cloud
from extractor.interface.sync_mirror import Mirror
from extractor.mirror.job import MirrorJob
from extractor.mirror.reply import Tally
from extractor.mirror.tap import DownloadStream
from extractor.store.commits import Marker

if TYPE_CHECKING:
    from extractor.flow.read_ahead import ReadAhead
    from extractor.interface.sync_reply import SyncReply


def sync(cloud: Cloud, folder: str | None, wait_for_quiet: bool, tally: Tally | None) -> "SyncReply":
    cloud = _working_alone(cloud, wait_for_quiet).until(Deadline(cloud.settings.command_seconds))
    tally = tally or Tally()
    mirror = Mirror(cloud, tally)
    drive_library.load(cloud.drive.api, "files")  # Before other imports start, which would hold it up.
    with _reading_ahead(cloud, tally) as starting:
        mirror.take(folder, wait_for_quiet=wait_for_quiet)
        read_ahead = starting.result()

        from extractor.flow.process import ProcessOutcome, take_batches
        from extractor.interface.sync_reply import reply_after

        if folder is not None and not mirror.folders:
            return reply_after(mirror, ProcessOutcome([], [], {}, {}, {}))
        outcome = take_batches(
            read_ahead.finish(),
            mirror.folders if folder else None,
            audit=mirror.folders_with_outdated_rows(),
            retries=not wait_for_quiet,
        )
        return reply_after(mirror, outcome)


def _working_alone(cloud: Cloud, wait_for_quiet: bool) -> Cloud:
    """The clients with settings under which no work is handed to a deployment's functions."""
    changes: dict[str, object] = dict.fromkeys(("extract_topic", "parse_topic", "transfer_url"))
    if not wait_for_quiet:
        changes["settle_seconds"] = 0
    return replace(cloud, settings=cloud.settings.model_copy(update=changes), workers=None)


@contextmanager
def _reading_ahead(cloud: Cloud, tally: Tally) -> Iterator["Future[ReadAhead]"]:
    """Start a `ReadAhead` in the background, and have it be the mirror's tap."""

    def start() -> "ReadAhead":
        from extractor.flow.read_ahead import ReadAhead

        return ReadAhead(cloud)

    starting = in_background(start)
    tally.tap = _StartingTap(starting)
    try:
        yield starting
    finally:
        tally.tap = None
        starting.result().close()


@dataclass(frozen=True)
class _StartingTap:
    """Hands each call to the `ReadAhead`, once that is there."""

    starting: "Future[ReadAhead]"

    def expect(self, job: MirrorJob) -> None:
        self.starting.result().expect(job)

    def passing(self, folder: str, job: MirrorJob, download: DownloadStream) -> DownloadStream:
        return self.starting.result().passing(folder, job, download)

    def committed(self, marker: Marker) -> None:
        self.starting.result().committed(marker)
