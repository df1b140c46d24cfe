"""Where a job's rows go. A big table has objects of its own, and small ones with equal columns share one."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from extractor.base.threads import Pool
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.outputs import OutputWriter
from extractor.store.readings import Slice, StoredOutput
from extractor.tables.results import TableResult
from extractor.tables.source import Target
from extractor.tables.writers import FileWriter

SHARED_BYTES = 32 * 2**20
"""The most that a job holds in memory of tables that wait to share an object."""
UPLOADS_AT_ONCE = 4


@dataclass
class _Shared:
    """The small tables that wait to be written to one object."""

    name: str
    tables: list[pa.Table] = field(default_factory=list)
    rows: int = 0
    size: int = 0


class JobOutputs:
    """All outputs of one job. Uploads end in the background, and `finish` waits for them."""

    def __init__(self, bucket: Bucket | None, folder: str) -> None:
        """With no bucket, as in a dry run, nothing is stored."""
        self.bucket, self.folder = bucket, folder
        self._shared: dict[tuple[str, pa.Schema], _Shared] = {}
        self._lock = threading.RLock()
        self._pool = Pool(UPLOADS_AT_ONCE)
        self._room = threading.Semaphore(UPLOADS_AT_ONCE)
        self._uploads: deque[tuple[OutputWriter, Future[StoredOutput]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def share(self, dataset: str, rows: pa.Table) -> Slice:
        """Add a small table to the object of its dataset and columns."""
        with self._lock:
            key = dataset, rows.schema
            if key not in self._shared:
                self._shared[key] = _Shared(
                    f"{layout.outputs(self.folder)}{layout.fresh_stem(dataset)}.parquet"
                )
            shared = self._shared[key]
            place = Slice(shared.name, shared.rows, len(rows))
            shared.tables.append(rows)
            shared.rows += len(rows)
            shared.size += rows.get_total_buffer_size()
            largest = None
            if sum(each.size for each in self._shared.values()) > SHARED_BYTES:
                largest = self._shared.pop(max(self._shared, key=lambda key: self._shared[key].size))
        if largest:
            self._write(largest)
        return place

    def upload(self, writer: OutputWriter) -> None:
        """Commit a whole output. This waits while too many are on their way, which bounds their memory."""
        self._room.acquire()
        upload = self._pool.submit(writer.commit)
        upload.add_done_callback(lambda _: self._room.release())
        self._uploads.append((writer, upload))

    def finish(self) -> dict[str, StoredOutput]:
        while self._shared:
            self._write(self._shared.popitem()[1])
        return {writer.name: upload.result() for writer, upload in self._uploads}

    def _write(self, shared: _Shared) -> None:
        writer = OutputWriter(self.bucket, shared.name, shared.rows)
        file = FileWriter(writer, shared.tables[0].schema, "parquet")
        for batch in pa.concat_tables(shared.tables).combine_chunks().to_batches():
            file.write(batch)
        file.close()
        self.upload(writer)


class PartSink:
    """The engine's sink for one file or archive member."""

    def __init__(self, outputs: JobOutputs, path: str, suffix: str) -> None:
        """`suffix` is added to the names of its datasets."""
        self._outputs, self._path, self._suffix = outputs, path, suffix
        self._shared: dict[Target, Slice] = {}
        self._own: dict[Target, OutputWriter] = {}
        self._stems: dict[tuple[str, str, str | None], str] = {}

    def keep(self, target: Target, rows: pa.Table, /) -> bool:
        self._shared[target] = self._outputs.share(target.dataset + self._suffix, rows)
        return True

    def open(self, target: Target, /) -> OutputWriter:
        folder = self._outputs.folder
        place = layout.rejected(folder) if target.kind == "rejected" else layout.outputs(folder)
        page = f"-{target.page:05}" if target.page else ""
        dump = f"/{layout.segment(target.name)}" if target.name else ""
        name = layout.fit(f"{place}{self._stem(target)}{page}{dump}{target.extension}")
        self._own[target] = OutputWriter(self._outputs.bucket, name, on_close=self._outputs.upload)
        return self._own[target]

    def slices(self, table: TableResult, rows_per_file: int | None) -> tuple[Slice, ...]:
        """Return where a table's rows have gone: into a shared object, or into one or more of its own."""
        slices, left = [], table.rows_written
        for target in (each for each in table.outputs if each.kind == "table"):
            rows = min(left, rows_per_file or left)
            slices.append(self._shared.get(target) or self.whole(target, rows))
            left -= rows
        return tuple(slices)

    def whole(self, target: Target, rows: int = 0) -> Slice:
        return Slice(self._own[target].name, 0, rows)

    def rejected(self) -> list[str]:
        return [
            each.name for target, each in self._own.items() if target.kind == "rejected" and each.is_whole
        ]

    def _stem(self, target: Target) -> str:
        """The pages of one table share their stem, so that they sort in order."""
        table = target.kind, target.dataset, target.tab
        if (target.page or 1) == 1:
            self._stems[table] = layout.fresh_stem(self._path)
        return self._stems[table]
