"""Finds the objects that are no longer in use and may hold an erased file's rows.

Such an object does not say which file it came from, so all of them go: every noncurrent version of a derived
object, and every object of the folder that the catalog does not name. A sweep would leave these for up to a
day.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta

from extractor.base.deadline import CLOSING_SECONDS
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.jobs import Result

LONGEST_JOB_SECONDS = 600
"""The longest that Pub/Sub waits for a function."""
POLL_SECONDS = 1

_SHARED = (
    layout.CATALOG,
    layout.VIEWS,
    layout.SCHEMAS,
    layout.REPORTS,
    layout.WORK,
    layout.NOTICES,
    layout.warehouse_progress(),
    layout.warehouse_scratch(),
)
"""Places where the objects of other folders, too, can hold a file's rows or its column names."""


def find_leftovers(pipeline: Bucket, folders: Collection[str]) -> list[StoredObject]:
    """List the objects that are no longer in use and may hold these folders' rows.

    The catalog is read after the listings, so that nothing which it has gained is taken for a leftover.
    """
    own = [kind(folder) for folder in folders for kind in (layout.outputs, layout.rejected, layout.spool)]
    prefixes = [*own, layout.PARSED, layout.OLD_SCHEMAS, *_SHARED]
    listings = dict(
        zip(prefixes, in_parallel(lambda each: [*pipeline.list_versions(each)], prefixes), strict=True)
    )
    catalog = Catalog.read(pipeline)
    partitions = {f"batch={value}" for name in folders for value in (name, layout.partition_value(name))}
    in_shared = tuple(kind(folder) for folder in folders for kind in (layout.reports, layout.work))
    emptied = {layout.schema(name) for name, dataset in catalog.datasets.items() if not dataset.columns}
    open_tries = {mark.name for mark in _open_tries(listings[layout.WORK])}

    def is_suspect(prefix: str, stored: StoredObject) -> bool:
        if prefix == layout.PARSED:
            return not partitions.isdisjoint(stored.name.split("/")[2:3])
        if prefix not in _SHARED or stored.is_noncurrent or stored.name.startswith(in_shared):
            return True
        if prefix == layout.SCHEMAS:  # A publisher that stalled can have written it again, and died.
            return stored.name in emptied
        # The mark of a try goes with its result, or the next erasure would take it for a job under way.
        return prefix == layout.WORK and stored.name not in open_tries and _is_spent(stored.name, catalog)

    suspects = [each for prefix, listing in listings.items() for each in listing if is_suspect(prefix, each)]
    in_use = _in_use(pipeline, catalog, folders, suspects)
    return [stored for stored in suspects if stored.is_noncurrent or stored.name not in in_use]


def _is_spent(name: str, catalog: Catalog) -> bool:
    """Whether an object under `work/` is from a job whose result no commit can take any more."""
    folder = name.split("/")[1]
    return not name.startswith(layout.work(folder, catalog.revision_of(folder)))


def _open_tries(listed: Collection[StoredObject]) -> list[StoredObject]:
    """Return the marks of the parse tries that may still be running.

    A job with one mark and a result has ended. With several marks, a further try may still be under way.
    """
    live = [each for each in listed if not each.is_noncurrent]
    names, tries = {each.name for each in live}, defaultdict(list)
    for stored in live:
        if result := layout.attempted(stored.name):
            tries[result].append(stored)
    return [
        mark for result, marks in tries.items() if result not in names or len(marks) > 1 for mark in marks
    ]


def _in_use(
    pipeline: Bucket, catalog: Catalog, folders: Collection[str], found: list[StoredObject]
) -> set[str]:
    """The names of these folders' objects that the catalog or a pending job still needs."""
    names: set[str] = set()
    for name, folder in ((name, catalog.folders[name]) for name in folders if name in catalog.folders):
        names |= {layout.batch_report(name), *folder.outputs}
        for entry in folder.files:
            names.add(layout.report(name, entry.file.path))
            names.update(
                layout.parsed_copy(table.dataset, name, each.output)
                for table in entry.published
                for each in table.slices or ()
            )
        # The jobs of the present revision are about the files that the catalog has, or later ones.
        pending = {each.name for each in found if each.name.startswith(layout.work(name, folder.revision))}
        names |= pending
        for result in (each for each in pending if each.endswith(layout.RESULT_SUFFIX)):
            if read := pipeline.read(result):
                names.update(Result.from_bytes(read.data, read.uri).outputs)
    return names


class JobsUnderWay:
    """The jobs that may have fetched a file before it was destroyed, and have yet to write its rows.

    A job leaves a mark before it fetches anything, so make this once the copies are gone.
    """

    def __init__(self, cloud: Cloud, folders: Collection[str]) -> None:
        self._cloud, self._folders = cloud, folders
        seconds = max(LONGEST_JOB_SECONDS, cloud.settings.deadline_seconds + CLOSING_SECONDS)
        self._lifetime = timedelta(seconds=seconds)
        self._marks = self._open_marks()

    def wait(self, on_waiting: Callable[[timedelta], None]) -> None:
        """Return when each has ended or has outlived a function. `on_waiting` is told the longest wait."""
        if left := self._times_left():
            on_waiting(max(left))
        while left:
            self._cloud.deadline.sleep(POLL_SECONDS)
            left = self._times_left()

    def _times_left(self) -> list[timedelta]:
        """How much longer each of the tries that were open at the start may still run."""
        if not self._marks:
            return []
        return [time for name, time in self._open_marks().items() if name in self._marks]

    def _open_marks(self) -> dict[str, timedelta]:
        """How much longer each try may run."""
        pipeline = self._cloud.pipeline
        listed = [each for name in self._folders for each in pipeline.list(layout.work(name), need_md5=False)]
        left = {
            mark.name: mark.created + self._lifetime - (mark.seen_at or datetime.now(UTC))
            for mark in _open_tries(listed)
        }
        return {name: time for name, time in left.items() if time > timedelta(0)}
