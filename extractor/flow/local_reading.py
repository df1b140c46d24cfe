"""Runs jobs on this machine, where there is no PARSE_TOPIC to spread them over instances.

Parsing a small file is mostly Python, which keeps to one core. So the command shares many files out among
processes.
"""

import itertools
import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from extractor.base.deadline import Deadline
from extractor.base.host import claim_process, is_own_process
from extractor.cloud.clients import Cloud
from extractor.config.settings import Settings
from extractor.parse.copies import CopyInMemory, LocalCopy
from extractor.store.jobs import ParseJob, Result
from extractor.store.rulebook import Rulebook
from extractor.tables.startup import import_arrow_alone

if TYPE_CHECKING:
    from extractor.parse.worker import Worker

JOBS_AT_ONCE = 16
"""How many jobs run at once. Most wait for the network, since a worker parses only a few files at a time."""
FILES_PER_PROCESS = 200
"""How many files justify a further process. With fewer, starting it takes longer than it saves."""
MAX_PROCESSES = 8

Progress = Callable[[int, int], None]
"""A callback that is told how many files have been read, and of how many."""


def process_count(files: int) -> int:
    """How many processes are worth having for so many files."""
    return min(os.cpu_count() or 1, MAX_PROCESSES, files // FILES_PER_PROCESS) if is_own_process() else 1


def read_jobs(
    cloud: Cloud,
    rulebook: Rulebook,
    jobs: list[ParseJob],
    progress: Progress | None,
    copies: Mapping[str, LocalCopy],
) -> dict[str, Result]:
    """Run a round of jobs, and return the results by object name. `copies` are by MD5."""
    from extractor.parse.worker import Worker

    total, done = _files(jobs), itertools.count(1)

    def count_file() -> None:
        if progress:
            progress(next(done), total)

    worker = Worker(cloud, rulebook, count_file, copies=copies)
    if (count := process_count(total)) < 2:
        worker.run(jobs, JOBS_AT_ONCE)
        return worker.results
    own, *others = (jobs[start::count] for start in range(count))  # Dealt out in turn.
    with WorkerProcesses(cloud, rulebook, len(others)) as processes:
        shares = [processes.run(share) for share in others]
        worker.run(own, JOBS_AT_ONCE)
        for share, future in zip(others, shares, strict=True):
            with suppress(BrokenExecutor):  # The next round finds the marks of the jobs that died.
                worker.results |= future.result()
            for _ in range(_files(share)):
                count_file()
    return worker.results


class WorkerProcesses:
    """A pool of further processes, each with a `Worker` of its own."""

    def __init__(self, cloud: Cloud, rulebook: Rulebook, count: int) -> None:
        arguments = cloud.settings, rulebook, cloud.deadline.remaining
        self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, arguments)
        self._turns = threading.Semaphore(count + 1)
        for _ in range(count):  # A process starts only once there is work for it, and then has to import.
            self._pool.submit(os.getpid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def run(self, jobs: list[ParseJob]) -> Future[dict[str, Result]]:
        return self._pool.submit(_run, jobs)

    def try_once(self, job: ParseJob, copies: Mapping[str, LocalCopy]) -> dict[str, Result]:
        """Send a job together with the bytes of its files."""
        with self._turns:
            sent = {}
            for task in job.tasks:
                copies[task.file.md5].confirm()
                with copies[task.file.md5].open() as stream:
                    sent[task.file.md5] = CopyInMemory(stream.read())
            return self._pool.submit(_try_once, job, sent).result()


_worker: "Worker"
"""This process's worker. It is set only in the processes of `WorkerProcesses`."""


def _start(settings: Settings, rulebook: Rulebook, seconds: float) -> None:
    global _worker
    claim_process()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import_arrow_alone(rulebook.rules)
    from extractor.parse.worker import Worker

    _worker = Worker(Cloud.connect(settings).until(Deadline(seconds)), rulebook)


def _end_with_parent() -> None:
    """Exit when the parent process has ended. If that is killed, this one would wait for work for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run(jobs: list[ParseJob]) -> dict[str, Result]:
    _worker.results = {}
    _worker.run(jobs, JOBS_AT_ONCE)
    return _worker.results


def _try_once(job: ParseJob, copies: Mapping[str, LocalCopy]) -> dict[str, Result]:
    _worker.copies = copies
    return _worker.try_once(job)


def _files(jobs: list[ParseJob]) -> int:
    return sum(len(job.tasks) for job in jobs)
