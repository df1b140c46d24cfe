"""Runs parse jobs and stores their results, even where a file kills the process that reads it.

Each try at a job first writes a small object, its *mark*. A job that has a mark and no result may have killed
its process, so its files are then read one at a time. A file that has used up its tries alone gets a result
that fails it by name.

Deliveries of one job can overlap. So a mark says how long its try may run, and no file is failed before then.
"""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from extractor.base.deadline import CLOSING_SECONDS
from extractor.base.errors import DataError, DeadlineError, ExtractorError, InProgressError, PreconditionError
from extractor.base.logs import log, log_context
from extractor.base.threads import Pool, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import MissingObjectError, StoredObject
from extractor.cloud.storage import JSON, READ_WHOLE_BYTES
from extractor.parse.copies import CopyInMemory, LocalCopy
from extractor.parse.link import DOWNLOADS_AT_ONCE, Link
from extractor.parse.outputs import JobOutputs
from extractor.parse.parts import stored_copies_of
from extractor.parse.reading import FileReader
from extractor.store import layout
from extractor.store.jobs import ParseJob, ReadFile, Result, Task, tasks_id
from extractor.store.leases import is_live, lease_metadata
from extractor.store.rulebook import Rulebook

MAX_TRIES = 3
LONGEST_TRY_SECONDS = 600
"""The functions' timeout. A killed command with a longer deadline must not block the next for longer."""
FILES_AT_ONCE = 3
"""How many files one process parses at once. It bounds memory, and two cores gain nothing from more."""


@dataclass(frozen=True)
class _Start:
    """What a try at a job starts with: the time that it has, and its files' downloads."""

    seconds_left: float
    downloads: list[Future[LocalCopy | None]]


@dataclass
class Worker:
    """Runs jobs in this process."""

    cloud: Cloud
    rulebook: Rulebook
    on_file: Callable[[], None] = lambda: None
    copies: Mapping[str, LocalCopy] = field(default_factory=dict)
    """The files that need not be downloaded, by MD5."""
    results: dict[str, Result] = field(default_factory=dict)
    """The results that it has written, by object name."""
    _turns: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(FILES_AT_ONCE))
    _parsers: Pool | None = None
    """The threads that parse while several jobs run. Otherwise a job's own threads do."""
    _link: Link = field(default_factory=Link)

    def run(self, jobs: list[ParseJob], at_once: int = 1) -> None:
        """Run the jobs. Any that was tried before goes last, and is read one file at a time."""
        with self.sharing_parsers() if min(len(jobs), at_once) > 1 else nullcontext():
            done = in_parallel(self._try_first, jobs, at_once)
        for job in (job for job, is_done in zip(jobs, done, strict=True) if not is_done):
            for task in job.tasks:
                self._try_alone(job.model_copy(update={"tasks": (task,)}))

    def try_once(self, job: ParseJob) -> dict[str, Result]:
        """Give a job its first try, unless it has had that. Its result is returned, and not kept."""
        self._try_first(job)
        name = self._name(job)
        return {name: self.results.pop(name)} if name in self.results else {}

    @contextmanager
    def sharing_parsers(self) -> Iterator[None]:
        """Have a few threads parse for all jobs, as each thread that has parsed keeps memory of its own."""
        try:
            with Pool(FILES_AT_ONCE) as self._parsers:
                yield
        finally:
            self._parsers = None

    def preview(self, job: ParseJob) -> None:
        """Read the files, and store nothing."""
        with JobOutputs(None, job.folder) as outputs, Pool(DOWNLOADS_AT_ONCE) as pool:
            self.results[self._name(job)] = self._read_files(job, outputs, self._start(pool, job))

    def _name(self, job: ParseJob) -> str:
        """The name of the job's result. Workers with other rules or code give other results."""
        job_id = layout.digest(tasks_id(job.tasks) + self.rulebook.fingerprint)
        return layout.result(job.folder, job.revision, job_id)

    def _try_first(self, job: ParseJob) -> bool:
        """Run the job unless it has been tried before. Returns whether it has a result now."""
        name = self._name(job)
        with Pool(DOWNLOADS_AT_ONCE) as pool:
            marking = pool.submit(self._mark, name, 1)
            start = self._start(pool, job)  # Downloads cannot kill the process, so they start at once.
            if not (mark := marking.result()):
                pool.shutdown(cancel_futures=True)
                return self.cloud.pipeline.stat(name) is not None
            self._work(job, name, mark, start)
        return True

    def _try_alone(self, job: ParseJob) -> None:
        """Run a job of one file under the next free mark, or give the file up if no try is left."""
        name = self._name(job)
        found = {stored.name: stored for stored in self.cloud.pipeline.list(name, need_md5=False)}
        if name in found:
            return
        free = [number for number in range(1, MAX_TRIES + 1) if layout.attempt(name, number) not in found]
        for number in free:
            if mark := self._mark(name, number):
                with Pool(1) as pool:
                    start = self._start(pool, job)
                    self._work(job, name, mark, start, is_resumed=layout.progress(name) in found)
                return
        # A try that was free a moment ago has only just been taken.
        if free or any(map(_may_be_running, found.values())):
            raise _still_being_read(job)
        self._give_up(job, name, _killed_its_process())

    def _mark(self, name: str, number: int) -> StoredObject | None:
        """Write the mark of the try with this number. Returns None if it exists already."""
        token = {"try": layout.fresh_stem("")}  # So that only our own write is taken for ours after a retry.
        metadata, seconds_left = token, self.cloud.deadline.remaining
        if math.isfinite(seconds_left):  # A command has no deadline, and is not delivered twice.
            metadata = lease_metadata(token, min(seconds_left + CLOSING_SECONDS, LONGEST_TRY_SECONDS))
        with suppress(PreconditionError):
            return self.cloud.pipeline.write(layout.attempt(name, number), if_generation=0, metadata=metadata)
        return None

    def _work(
        self, job: ParseJob, name: str, mark: StoredObject, start: _Start, *, is_resumed: bool = False
    ) -> None:
        try:
            with (
                log_context(folder=job.folder),
                JobOutputs(self.cloud.closing().pipeline, job.folder) as outputs,
            ):
                if len(job.tasks) == 1:
                    result = self._read_one(job, name, outputs, start, is_resumed)
                else:
                    result = self._read_files(job, outputs, start)
            self._store(job, name, result)
        except _PausedError:  # Its first mark stays, so that the next try looks for what was saved.
            if mark.name != layout.attempt(name, 1):
                self._unmark(mark)
            raise
        except DeadlineError:  # The mark stays: a job is split, and a file is not tried for ever.
            raise
        except (ExtractorError, KeyboardInterrupt):
            self._unmark(mark)
            raise

    def _unmark(self, mark: StoredObject) -> None:
        """Take back a try that ended through no fault of the file."""
        with suppress(ExtractorError):
            self.cloud.closing().pipeline.delete(mark.name, if_generation=mark.generation)

    def _read_files(self, job: ParseJob, outputs: JobOutputs, start: _Start) -> Result:
        result = Result()

        def read(task: Task, download: Future[LocalCopy | None]) -> ReadFile:
            reader = FileReader(self.cloud, self.rulebook, job, task, outputs, result)
            return self._in_turn(reader, download.result())

        pairs = zip(job.tasks, start.downloads, strict=True)
        result.files = in_parallel(lambda each: read(*each), pairs, FILES_AT_ONCE)
        result.outputs = outputs.finish()
        return result

    def _read_one(
        self, job: ParseJob, name: str, outputs: JobOutputs, start: _Start, is_resumed: bool
    ) -> Result:
        """Read a file that may outlast the deadline. The members of an archive that are done are saved."""
        saved = self.cloud.pipeline.read(layout.progress(name)) if is_resumed else None
        result = Result.from_bytes(saved.data, saved.uri) if saved else Result()
        reader = FileReader(self.cloud, self.rulebook, job, job.tasks[0], outputs, result)
        if saved:
            reader.resume(result.files[0])
        parts_before = reader.parts_done
        try:
            result.files = [self._in_turn(reader, start.downloads[0].result())]
        except DeadlineError as error:
            result.files = [reader.so_far()]
            if reader.parts_done > parts_before:
                result.outputs |= outputs.finish()
                self._write(layout.progress(name), result, saved.generation if saved else 0)
                raise _PausedError(error.code, error.message) from None
            if start.seconds_left < (seconds := self.cloud.settings.deadline_seconds) / 2:
                raise _PausedError(error.code, error.message) from None
            result = Result(files=[reader.failure(_too_slow(seconds), "on_request")])
        result.outputs |= outputs.finish()
        return result

    def _start(self, pool: Pool, job: ParseJob) -> _Start:
        return _Start(
            self.cloud.deadline.remaining, [pool.submit(self._download, job, task) for task in job.tasks]
        )

    def _download(self, job: ParseJob, task: Task) -> LocalCopy | None:
        """The file's bytes. None if it is to be streamed, or is no longer where it landed."""
        if copy := self.copies.get(task.file.md5):
            return copy
        if task.file.size <= READ_WHOLE_BYTES and not task.file.valid_to:
            with suppress(MissingObjectError), self._link.carrying(task.file.size):
                stored = next(stored_copies_of(self.cloud, job.folder, task.file))
                return CopyInMemory(self.cloud.pipeline.download(stored))
        return None

    def _in_turn(self, reader: FileReader, copy: LocalCopy | None) -> ReadFile:
        with self._turns:
            read = self._parsers.submit(reader.read, copy).result() if self._parsers else reader.read(copy)
        if copy:
            copy.confirm()
        self.on_file()
        return read

    def _give_up(self, job: ParseJob, name: str, error: DataError) -> None:
        result = Result()
        with JobOutputs(None, job.folder) as outputs:
            reader = FileReader(self.cloud, self.rulebook, job, job.tasks[0], outputs, result)
            result.files = [reader.failure(error, "on_request")]
        self._store(job, name, result)

    def _store(self, job: ParseJob, name: str, result: Result) -> None:
        if self._write(name, result, 0):
            self.results[name] = result
            log.info("Read %d file(s) of %s", len(result.files), job.folder)

    def _write(self, name: str, result: Result, generation: int) -> bool:
        """Store a result. Returns False if another delivery has stored one first."""
        with suppress(PreconditionError):
            self.cloud.closing().pipeline.write(
                name, result.to_bytes(), if_generation=generation, content_type=JSON
            )
            return True
        return False


class _PausedError(DeadlineError):
    """The deadline has passed, and the next try stands a better chance."""


def _may_be_running(mark: StoredObject) -> bool:
    return "seconds" in mark.metadata and is_live(mark)


def _still_being_read(job: ParseJob) -> InProgressError:
    path = job.tasks[0].file.drive_path
    return InProgressError(
        "in_progress", f"Other runs may still be reading {path}. Try again in a few minutes."
    )


def _killed_its_process() -> DataError:
    return DataError(
        "killed_its_process",
        f"The process died each of the {MAX_TRIES} times that it read this file alone, most likely for want "
        "of memory. Split the file, or give `parse` more memory and run `drive-extractor process` on the "
        "folder.",
    )


def _too_slow(seconds: float) -> DataError:
    return DataError(
        "too_slow",
        f"It was not read within DEADLINE_SECONDS ({seconds:g}). Split it, or run `drive-extractor process` "
        "on the folder with PARSE_TOPIC and DEADLINE_SECONDS unset.",
    )
