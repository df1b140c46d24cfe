"""What was made from files and is no longer in use. It says nothing of its source, so all of it goes.

That is every noncurrent version of a derived object, and every object of the folder that the catalog does
not name. A sweep would leave these for up to a day.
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
    layout.warehouse_progress(),
    layout.warehouse_scratch(),
)
"""Places that all folders share, and where the live objects follow the catalog."""


def find_leftovers(pipeline: Bucket, folders: Collection[str]) -> list[StoredObject]:
    """The catalog is read after the listings, so that nothing which it has gained is taken for a leftover."""
    kinds = layout.outputs, layout.rejected, layout.reports, layout.work, layout.spool
    own = [kind(folder) for folder in folders for kind in kinds]
    partitions = {f"batch={value}" for name in folders for value in (name, layout.partition_value(name))}

    def listing(prefix: str) -> list[StoredObject]:
        found = pipeline.list_versions(prefix)
        if prefix == layout.PARSED:
            return [each for each in found if not partitions.isdisjoint(each.name.split("/")[2:3])]
        return [each for each in found if each.is_noncurrent or prefix not in _SHARED]

    listings = in_parallel(listing, [*own, layout.PARSED, layout.OLD_SCHEMAS, *_SHARED])
    found = [stored for each in listings for stored in each]
    in_use = _in_use(pipeline, Catalog.read(pipeline), folders, found)
    return [stored for stored in found if stored.is_noncurrent or stored.name not in in_use]


def _in_use(
    pipeline: Bucket, catalog: Catalog, folders: Collection[str], found: list[StoredObject]
) -> set[str]:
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
        is_first = True
        while self._marks and (left := [t for name, t in self._open_marks().items() if name in self._marks]):
            if is_first:
                on_waiting(max(left))
            is_first = False
            self._cloud.deadline.sleep(POLL_SECONDS)

    def _open_marks(self) -> dict[str, timedelta]:
        """How much longer each try may run. A result ends a job's only try, but says nothing of a second."""
        pipeline = self._cloud.pipeline
        listed = [each for name in self._folders for each in pipeline.list(layout.work(name), need_md5=False)]
        names, tries = {each.name for each in listed}, defaultdict(list)
        for stored in listed:
            if result := layout.attempted(stored.name):
                tries[result].append(stored)
        left = {
            mark.name: mark.updated + self._lifetime - (mark.seen_at or datetime.now(UTC))
            for result, marks in tries.items()
            if result not in names or len(marks) > 1
            for mark in marks
        }
        return {name: time for name, time in left.items() if time > timedelta(0)}
