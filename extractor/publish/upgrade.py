"""What is left of the tables in a pipeline bucket that has no catalog, such as one of format version 1.

Every file is read from the archive again. Where one of version 1 cannot be read now, its old outputs stay in
the tables as frozen rows.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Self
from urllib.parse import unquote

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.publish.drafts import Candidate, Draft
from extractor.publish.events import REMOVED, drop_event
from extractor.publish.inventory import version_of
from extractor.store import layout
from extractor.store.admissions import Admission
from extractor.store.catalog import Catalog, Dataset
from extractor.store.jobs import file_schema_id
from extractor.store.manifest import DamagedObjectError
from extractor.store.readings import ParsedTable, Reading, Slice, StoredOutput
from extractor.store.reports import Report
from extractor.tables.datasets.series import find_stamp, series_of
from extractor.tables.schema import Schema, from_bigquery
from extractor.warehouse.progress import TableProgress

FILES_AT_ONCE = 8
COUNTS_AT_ONCE = 16

_NO_RULES = layout.digest("")
"""The `rule_set` of a report that was written under no rule."""


@dataclass
class Leftovers:
    """What the bucket holds of the table stage, though it has no catalog."""

    bucket: Bucket
    objects: dict[str, StoredObject] = field(default_factory=dict)

    @classmethod
    def find(cls, bucket: Bucket) -> Self:
        prefixes = layout.REPORTS, layout.PARSED, layout.VIEWS, layout.SCHEMAS, layout.EXPOSED
        listings = in_parallel(
            lambda prefix: list(bucket.list(prefix, need_md5=False)), (*prefixes, layout.warehouse_progress())
        )
        return cls(bucket, {stored.name: stored for listing in listings for stored in listing})

    @property
    def version(self) -> int:
        """The latest version that a lost catalog is known to have had.

        BigQuery's progress counts, or its tables would seem to be ahead of the new catalog, and stay behind.
        """
        notes = (each for each in self.objects.values() if each.name.startswith(layout.warehouse_progress()))
        in_bigquery = [TableProgress.of(each).version for each in notes]
        return max([*map(version_of, self.objects.values()), *in_bigquery], default=0)

    @property
    def folders(self) -> set[str]:
        """The folders that have left reports or rows.

        Only format version 2 percent-encodes the name after `batch=`, so both spellings count.
        """
        batches = {levels[2].removeprefix("batch=") for levels in self._levels(layout.PARSED, 4)}
        return {levels[1] for levels in self._levels(layout.REPORTS, 3)} | batches | {*map(unquote, batches)}

    @property
    def datasets(self) -> set[str]:
        files = (*self._levels(layout.VIEWS, 2), *self._levels(layout.SCHEMAS, 2))
        in_parsed = {levels[1] for levels in self._levels(layout.PARSED, 4) if levels[2].startswith("batch=")}
        return in_parsed | {levels[1].removesuffix(".json") for levels in files}

    def were_made_under_rules(self) -> bool:
        """Whether the newest report says so. Only a catalog records what the rules were."""
        newest = max(self._reports(), key=lambda name: self.objects[name].generation, default=None)
        report = self._read(newest) if newest else None
        return report is not None and report.rule_set != _NO_RULES

    def rows(self) -> Counter[str]:
        """How many rows each dataset has in `parsed/`."""
        objects = [levels for levels in self._levels(layout.PARSED, 4) if len(levels) == 4]  # No dumps.
        counts = in_parallel(
            lambda levels: self._count_rows(self.objects["/".join(levels)]), objects, COUNTS_AT_ONCE
        )
        rows = Counter[str]()
        for levels, count in zip(objects, counts, strict=True):
            rows[levels[1]] += count
        return rows

    def columns(self, dataset: str) -> Schema:
        """The dataset's stored schema, which is empty if it has none."""
        schema = self.bucket.read(layout.schema(dataset))
        return from_bigquery(json.loads(schema.data) if schema else [])

    def with_old_rows(
        self, folder: str, draft: Draft, file_schemas: dict[str, Schema], *, is_dry_run: bool
    ) -> Draft:
        """The draft, with the version 1 outputs of each file that fails now, or failed then.

        They become that file's predecessor. Their columns are added to `file_schemas`.
        """
        outputs = dict(draft.folder.outputs)

        def adopt(candidate: Candidate) -> list[Candidate]:
            file = candidate.file
            stored = self.objects.get(layout.report(folder, file.path))
            if not (stored and candidate.readings) or version_of(stored) or file.valid_from:
                return [candidate]
            if not candidate.has_failed and stored.metadata.get("status") == "success":
                return [candidate]
            report = self._read(stored.name)
            names = [name for name in report.outputs if name.startswith(layout.PARSED)] if report else []
            tables = tuple(old_table(candidate, self.objects[name]) for name in names if name in self.objects)
            if not tables:
                return [candidate]
            version = replace(
                file, md5="", archival_generation=0, origin=(folder, file.path), precedes=file.id
            )
            reading = Reading(key=layout.digest(ascii(names)), md5="", tables=tables)
            return [candidate, Candidate(version, (reading,), None, is_frozen=True)]

        def old_table(candidate: Candidate, stored: StoredObject) -> ParsedTable:
            _, dataset, _, own_name = stored.name.split("/", 3)
            name = layout.fit(f"{layout.outputs(folder)}v1-{own_name}")
            if not is_dry_run:
                with suppress(PreconditionError):  # An earlier try has copied it.
                    self.bucket.copy(stored, name, if_generation=0)
            copy = self.bucket.stat(name) or stored
            outputs[name] = StoredOutput(copy.size, copy.generation, md5=copy.md5)
            is_dump = "/" in own_name
            columns, rows = ((), 0) if is_dump else self._columns_and_rows(dataset, copy)
            if columns:
                file_schemas[file_schema_id(columns)] = columns
            return ParsedTable(
                dataset=dataset,
                path=candidate.file.drive_path,
                member=own_name,
                series=series_of(candidate.file.drive_path),
                stamp=find_stamp(folder, candidate.file.drive_path),
                rows=rows,
                file_schema=file_schema_id(columns) if columns else None,
                slices=(Slice(name, 0, rows),),
            )

        adopted = in_parallel(adopt, draft.candidates, FILES_AT_ONCE)
        candidates = [candidate for of_file in adopted for candidate in of_file]
        return replace(draft, candidates=candidates, folder=replace(draft.folder, outputs=outputs))

    def published(self, folder: str, draft: Draft) -> Iterator[Admission]:
        """An admission for each file whose report says that it gave rows, and for all frozen rows."""
        for candidate in (each for each in draft.candidates if not each.file.valid_from):
            report = self.objects.get(layout.report(folder, candidate.file.path))
            if candidate.is_frozen or (report and report.metadata.get("status") == "success"):
                yield Admission(
                    folder=folder, file=candidate.file, owner=candidate.file.drive_id, tables=None
                )

    def add_cleanup_to(self, first: Catalog) -> None:
        """List as changed the old datasets and reports that the first commit lacks, so that they go."""
        for name in sorted(self.datasets - first.datasets.keys()):
            has_view = layout.view(name) in self.objects
            first.datasets[name] = Dataset(
                version=first.version, changed_at=datetime.now(UTC), has_view=has_view
            )
            first.changes.datasets.append(name)
        current = {
            layout.report(name, each.file.path)
            for name, folder in first.folders.items()
            for each in folder.files
        }
        orphans = [name for name in self._reports() if name not in current]
        for report in filter(None, in_parallel(self._read, orphans)):
            if report.folder in first.folders:
                first.changes.reports[report.folder].append(report.path)
            first.events += [  # Version 1 kept the rows of removed files.
                drop_event(
                    first.version, report.folder, report.path, table.dataset, table.rows_written, REMOVED
                )
                for table in report.tables
            ]

    def _reports(self) -> list[str]:
        return [
            name
            for name, each in self.objects.items()
            if name.startswith(layout.REPORTS) and "key" in each.metadata
        ]

    def _columns_and_rows(self, dataset: str, stored: StoredObject) -> tuple[Schema, int]:
        if not stored.name.endswith(".parquet"):
            return self.columns(dataset), self._count_rows(stored)
        from extractor.publish.parquet import columns_and_rows

        with self.bucket.open(stored) as stream:
            return columns_and_rows(stream)

    def _count_rows(self, stored: StoredObject) -> int:
        from extractor.publish.parquet import count_rows

        with self.bucket.open(stored) as stream:
            return count_rows(stream) if stored.name.endswith(".parquet") else sum(1 for _ in stream)

    def _read(self, name: str) -> Report | None:
        with suppress(DamagedObjectError):
            found = self.bucket.read(name)
            return found and Report.from_bytes(found.data, found.uri)
        return None

    def _levels(self, prefix: str, count: int) -> Iterator[list[str]]:
        """The names under the prefix that have at least so many levels, each split at its slashes."""
        levels = (name.split("/") for name in self.objects if name.startswith(prefix))
        return (each for each in levels if len(each) >= count)
