"""Reads files while the mirror is still running, from the bytes that pass through it.

It runs the ordinary jobs, only earlier, and they leave ordinary results. Nothing is published by that: the
table stage begins at the marker, and takes a result only if the manifest lists the same bytes under the same
name. Whatever was not read ahead, or has changed since, it reads in the usual way. So no failure here
matters, and the mirror never waits for a parser.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError
from extractor.base.logs import log
from extractor.base.replies import unexpected
from extractor.base.threads import Pool, in_background
from extractor.cloud.clients import Cloud
from extractor.flow.local_reading import JOBS_AT_ONCE, WorkerProcesses, process_count
from extractor.flow.run import Run, load_parsers, start_publisher
from extractor.mirror.job import MirrorJob
from extractor.mirror.tap import DownloadStream
from extractor.parse.copies import Spool, SpooledCopy
from extractor.preprocess.packs import BYTES_PER_JOB, FILES_PER_JOB, Hints
from extractor.publish.files import file_of
from extractor.publish.publisher import Publisher
from extractor.store.commits import Marker
from extractor.store.jobs import ParseJob, Result, Task
from extractor.store.manifest import ManifestEntry
from extractor.tables.datasets.series import undated

if TYPE_CHECKING:
    from extractor.parse.worker import Worker

FILES_FOR_A_PROCESS = 16
"""A job with so many files goes to another process. Fewer are big, and Arrow reads those in threads."""
LARGE_DOWNLOAD_BYTES = 2**20
LARGE_DOWNLOADS_AT_ONCE = 4
LONGEST_WAIT_SECONDS = 5
"""How long a large download waits for its turn. Its requests are open meanwhile, and must not time out."""

_STOPPED = ExtractorError("ended", "The sync has ended.")


@dataclass
class _Waiting:
    """A folder's small files, gathered until they fill a job or no more are under way."""

    tasks: list[Task] = field(default_factory=list)
    size: int = 0
    under_way: int = 0


class ReadAhead:
    """Copies the bytes that the mirror downloads during a `sync`, and starts parse jobs on them.

    It is the mirror's `Tap`. It also reads the catalog meanwhile, for the run that follows.
    """

    def __init__(self, cloud: Cloud) -> None:
        # No time limit, or a file that is only slow in coming would be failed as too slow to read.
        self._cloud = cloud.until(Deadline())
        self._start_publisher = partial(start_publisher, cloud, lambda _: None, by_command=True)
        self._starting_publisher: Future[Publisher] | None = None
        self._resources = ExitStack()
        self._spool = Spool()
        self._pool = Pool(JOBS_AT_ONCE)
        self._lock, self._starting = threading.Lock(), threading.Lock()
        self._turns = threading.Semaphore(LARGE_DOWNLOADS_AT_ONCE)
        self._waiting: dict[str, _Waiting] = defaultdict(_Waiting)
        self._copies: dict[str, SpooledCopy] = {}
        """By MD5."""
        self._markers: dict[str, Marker] = {}
        self._jobs: list[Future[dict[str, Result]]] = []
        self._reader: tuple[Worker, Hints] | None = None
        self._processes: Future[WorkerProcesses] | None = None
        self._expected_files = 0

    def close(self) -> None:
        self._cloud.deadline.stop(_STOPPED)
        for copy in list(self._copies.values()):
            copy.lose()
        self._pool.shutdown(cancel_futures=True)
        self._resources.close()
        self._spool.close()

    def expect(self, job: MirrorJob) -> None:
        self._publisher()
        with self._lock:
            self._expected_files += 1
            if process_count(self._expected_files) > 1 and not self._processes:
                self._processes = self._pool.submit(self._start_processes)

    def passing(self, folder: str, job: MirrorJob, download: DownloadStream) -> DownloadStream:
        if not (copy := self._spool.new_copy(job.item.size, job.item.md5)):
            return download
        if job.size > BYTES_PER_JOB and job.item.md5:  # A job of its own reads it as it comes.
            self._copies[job.item.md5] = copy
            self._submit(folder, [_task(job, job.item.md5, job.size)])
            return self._spool.copying(download, copy)
        return self._gathering(folder, job, download, copy)

    def committed(self, marker: Marker) -> None:
        self._markers[marker.folder] = marker
        in_background(partial(undated, marker.folder))  # The gate will ask, and the first answer is slow.

    def finish(self) -> Run:
        """Wait for the jobs. Returns a run of the table stage that has their results and the whole copies."""
        publisher = self._publisher().result()
        publisher.survey.markers |= self._markers
        for job in self._jobs:
            while not wait([job], timeout=1).done:
                publisher.cloud.deadline.check()
            publisher.survey.results |= job.result()
        in_background(self._resources.pop_all().close)
        return Run(publisher, copies={md5: copy for md5, copy in self._copies.items() if copy.is_whole})

    def _publisher(self) -> Future[Publisher]:
        """Return the publisher, and start to make it if this is the first call.

        That waits for the first transfer, since its imports would hold up the first calls to Drive.
        """
        with self._lock:
            if not self._starting_publisher:
                self._starting_publisher = in_background(self._start_publisher)
            return self._starting_publisher

    @contextmanager
    def _gathering(
        self, folder: str, job: MirrorJob, download: DownloadStream, copy: SpooledCopy
    ) -> Iterator[Iterator[bytes]]:
        with self._lock:
            self._waiting[folder].under_way += 1
        try:
            with self._spool.copying(download, copy) as chunks, ExitStack() as turn:
                yield self._in_turn(chunks, turn) if job.size > LARGE_DOWNLOAD_BYTES else chunks
        finally:
            self._gather(folder, job, copy)

    def _in_turn(self, chunks: Iterator[bytes], turn: ExitStack) -> Iterator[bytes]:
        """Yield the chunks once it is this download's turn, so that only a few large files flow at once.

        Otherwise all would end together, and only then be parsed.
        """
        if self._turns.acquire(timeout=LONGEST_WAIT_SECONDS):
            turn.callback(self._turns.release)
        yield from chunks
        turn.close()

    def _gather(self, folder: str, job: MirrorJob, copy: SpooledCopy) -> None:
        """Add a finished download to its folder's next job, and start that job if it is full or the last."""
        with self._lock:
            waiting = self._waiting[folder]
            waiting.under_way -= 1
            if copy.is_whole:
                if waiting.size + copy.written > BYTES_PER_JOB:
                    self._flush(folder)
                self._copies[copy.md5] = copy
                waiting.tasks.append(_task(job, copy.md5, copy.written))
                waiting.size += copy.written
            has_room = len(waiting.tasks) < FILES_PER_JOB and waiting.size <= BYTES_PER_JOB / 2
            if not (has_room and waiting.under_way):
                self._flush(folder)

    def _flush(self, folder: str) -> None:
        waiting = self._waiting[folder]
        if waiting.tasks:
            self._submit(folder, sorted(waiting.tasks, key=lambda task: task.file.drive_path))
        waiting.tasks, waiting.size = [], 0

    def _submit(self, folder: str, tasks: list[Task]) -> None:
        with suppress(RuntimeError):  # The sync has been interrupted, and the pool is shut.
            self._jobs.append(self._pool.submit(self._try_reading, folder, tasks))

    def _try_reading(self, folder: str, tasks: list[Task]) -> dict[str, Result]:
        try:
            return self._read(folder, tasks)
        except Exception as error:
            log.info("%d file(s) of %s were not read ahead. %s", len(tasks), folder, unexpected(error))
            return {}

    def _read(self, folder: str, tasks: list[Task]) -> dict[str, Result]:
        worker, hints = self._start_reader()
        revision = self._publisher().result().catalog.revision_of(folder)
        job = ParseJob(
            folder=folder, revision=revision, tasks=tuple(tasks), hints=hints.for_tasks(folder, tasks)
        )
        if self._processes and len(tasks) >= FILES_FOR_A_PROCESS:
            return self._processes.result().try_once(job, self._copies)
        return worker.try_once(job)

    def _start_reader(self) -> "tuple[Worker, Hints]":
        publisher = self._publisher().result()
        with self._starting:
            if not self._reader:
                load_parsers(publisher.rulebook.rules)
                from extractor.parse.worker import Worker

                worker = Worker(self._cloud, publisher.rulebook, copies=self._copies)
                self._resources.enter_context(worker.sharing_parsers())
                self._reader = worker, Hints(publisher.catalog, publisher.rulebook)
            return self._reader

    def _start_processes(self) -> WorkerProcesses:
        rulebook = self._publisher().result().rulebook
        return self._resources.enter_context(
            WorkerProcesses(self._cloud, rulebook, process_count(self._expected_files))
        )


def _task(job: MirrorJob, md5: str, size: int) -> Task:
    """The task for a file as its manifest will list it, but for the generations of its objects."""
    item = job.item
    entry = ManifestEntry(
        name=item.name,
        path=job.path,
        drive_path=job.drive_path,
        drive_id=item.id,
        mime_type=item.mime_type,
        export_mime_type=job.export_mime_type,
        size=size,
        md5=md5,
        version=item.version,
        created_time=item.created_time,
        modified_time=item.modified_time,
        status="new",
    )
    return Task(file_of(entry))
