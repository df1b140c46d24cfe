"""Running many files' transfers side by side, in bounded memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Self

from extractor.base.errors import ExtractorError, FileError
from extractor.base.logs import log
from extractor.base.replies import status_after, unexpected
from extractor.base.threads import Pool
from extractor.mirror.fetch import BUFFERED_BYTES, RESUMABLE_BYTES
from extractor.mirror.job import MirrorJob
from extractor.mirror.mover import Mover

# Threads for files of up to each size. Small files wait on latency and need many; a few large ones fill the
# link. A transfer holds one chunk at a time, so these numbers are also the bound on memory.
LANES = {BUFFERED_BYTES: 128, 2**20: 96, RESUMABLE_BYTES: 24, float("inf"): 8}
EXPORT_THREADS = 128

ShareOut = Callable[[list[MirrorJob]], None]


class Transfers:
    """Thread pools for a run's transfers. A `FileError` fails one file, and any other error the run."""

    def __init__(self, mover: Mover, fan_out: ShareOut | None = None) -> None:
        """`fan_out` may do some of the downloads elsewhere; whatever it leaves is done here."""
        self._mover, self._deadline, self._fan_out = mover, mover.cloud.deadline, fan_out
        self._lanes = {size: Pool(threads) for size, threads in LANES.items()}
        self._exports = Pool(EXPORT_THREADS)
        self._running: list[Future[None]] = []
        self._for_fan_out: list[MirrorJob] = []
        self.jobs: dict[str, MirrorJob] = {}
        """The latest job for each path."""
        self.failures: dict[str, ExtractorError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self._deadline.stop(unexpected(error))
        for pool in (*self._lanes.values(), self._exports):
            pool.shutdown(wait=error is not None, cancel_futures=True)

    def start(self, jobs: Iterable[MirrorJob]) -> None:
        """Start the jobs whose paths have none yet, the largest first."""
        for job in sorted(jobs, key=lambda job: -job.size):
            if job.path in self.jobs:
                continue
            self.jobs[job.path] = job
            self._mover.tally.expect(job)
            if self._fan_out and job.size > BUFFERED_BYTES and self._mover.needs_download(job):
                self._for_fan_out.append(job)
            else:
                self._submit(job)

    def complete(self, jobs: list[MirrorJob]) -> None:
        """Start these jobs, and wait until each is done or among `failures`."""
        self.start(jobs)
        self._wait()
        # Only now that nothing is under way can a path be given to another file or version.
        outdated = [job for job in jobs if not job.same_as(self.jobs[job.path])]
        for job in outdated:
            del self.jobs[job.path]
            self.failures.pop(job.path, None)
        self.start(outdated)
        self._wait()

    def _wait(self) -> None:
        held, self._for_fan_out = self._for_fan_out, []
        if held and self._fan_out:
            self._fan_out(held)
        for job in held:
            self._submit(job)
        while self._running:
            self._running.pop().result()

    def _submit(self, job: MirrorJob) -> None:
        lane = next(pool for size, pool in self._lanes.items() if job.size <= size)
        self._running.append((lane if job.item.md5 else self._exports).submit(self._place, job))

    def _place(self, job: MirrorJob) -> None:
        try:
            self._mover.place(job)
        except FileError as error:
            # The others go on, so that one manifest names every file that needs attention.
            log.info("%s", error)
            self.failures[job.path] = error
        except Exception as error:
            cause = unexpected(error)
            if self._deadline.is_running and status_after(cause) == "failed":
                self.failures[job.path] = cause  # The file that it was first met on.
            self._deadline.stop(cause)
            raise
