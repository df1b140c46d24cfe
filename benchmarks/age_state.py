"""Writes years of deliveries straight into a sandbox, since running every batch would take hours.

The mirror is written as `extract` leaves it. What `parse` makes of each file is copied from one job that
the real code has read. The catalog and the views are left to the real functions.
"""

import hashlib
import itertools
import random
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from benchmarks.entries import new_entry
from benchmarks.measure import measure
from extractor.config.matching import Rules
from extractor.publish.reporting import report_state
from extractor.sandbox import Sandbox
from extractor.sandbox.drive.items import Item
from extractor.sandbox.functions import isolated_environment
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.files import MirroredFile
from extractor.store.jobs import ParseJob, ReadFile, Result
from extractor.store.manifest import FORMAT_VERSION, Manifest, ManifestEntry, SubfolderEntry
from extractor.store.readings import StoredOutput
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.series import find_stamp, series_of
from extractor.tables.datasets.sketch import hashes, sketch_of

COMMAND = Path(sys.executable).with_name("drive-extractor")
SHOPS = ("north", "south", "east", "west", "port", "hill", "lake", "mill", "park", "gate", "ford", "vale")
FIRST_DAY = date(2000, 1, 1)
ROWS = 5
FILES_PER_SUBFOLDER = 1000


def delivery(number: int) -> tuple[str, bytes]:
    """The name and the bytes of a file. Each day has one for each shop."""
    day, shop = FIRST_DAY + timedelta(number // len(SHOPS)), SHOPS[number % len(SHOPS)]
    rows = (f"{number * ROWS + row},{day},{shop},item {row},{row + 1},{row + 1}9.50\n" for row in range(ROWS))
    return f"sales_{shop}_{day}.csv", f"id,day,shop,item,quantity,amount\n{''.join(rows)}".encode()


def mirror(box: Sandbox, name: str, numbers: range, batches: int, *, has_subfolders: bool) -> Item:
    """A child folder in Drive and in both buckets, whose files came in so many daily batches.

    Only the last manifest lists the whole folder. Each earlier one lists just its own arrivals, because
    whole ones would take gigabytes.
    """
    folder = box.drive.add_folder(name)
    count = -(-len(numbers) // FILES_PER_SUBFOLDER) if has_subfolders else 0
    subfolders = [box.drive.add_folder(f"part {number}", folder) for number in range(count)]
    entries = [
        _deliver(box, folder, subfolders[at // FILES_PER_SUBFOLDER] if subfolders else folder, number)
        for at, number in enumerate(numbers)
    ]
    previous, size = None, len(entries) // batches
    for batch in range(batches - 1):
        arrived = entries[batch * size : (batch + 1) * size]
        previous = _write_manifest(box, folder, arrived, [], previous, days_ago=batches - 1 - batch)
        for entry in arrived:
            entry.status = "unchanged"
    latest = {"execution_id": _write_manifest(box, folder, entries, subfolders, previous)}
    marker = latest | {"folder_id": folder.id, "format_version": str(FORMAT_VERSION)}
    box.storage.put("archival", layout.binding(folder.id), name.encode(), {"folder": name})
    box.storage.put("archival", layout.marker(name), b"", marker)
    box.storage.put("pipeline", layout.announced_marker(name), b"", latest)
    return folder


def _deliver(box: Sandbox, folder: Item, directory: Item, number: int) -> ManifestEntry:
    name, data = delivery(number)
    file = box.drive.add_file(directory, name, data)
    path = name if directory is folder else f"{directory.name}/{name}"
    stored = layout.raw(folder.name, path)
    metadata = {
        "drive_id": file.id,
        "drive_version": str(file.version),
        "drive_modified_time": file.modified_time.isoformat(),
    }
    properties = {"metadata": metadata, "contentType": file.mime_type}
    return new_entry(
        file,
        path,
        size=len(data),
        uploader=f"{file.modifier_name} <{file.modifier_email}>",
        archival_uri=f"gs://archival/{stored}",
        archival_generation=box.storage.write("archival", stored, file.content, properties).generation,
        pipeline_uri=f"gs://pipeline/{stored}",
        pipeline_generation=box.storage.write("pipeline", stored, file.content, properties).generation,
    )


def _write_manifest(
    box: Sandbox,
    folder: Item,
    files: list[ManifestEntry],
    subfolders: list[Item],
    previous: str | None,
    days_ago: int = 0,
) -> str:
    time = datetime.now(UTC) - timedelta(days_ago)
    manifest = Manifest(
        execution_id=str(uuid.uuid4()),
        previous_execution_id=previous,
        folder=folder.name,
        folder_id=folder.id,
        status="success",
        started_at=time,
        finished_at=time,
        files=sorted(files, key=lambda entry: entry.path),
        subfolders=[
            SubfolderEntry(name=each.name, drive_path=each.name, drive_id=each.id) for each in subfolders
        ],
    )
    box.storage.put("archival", layout.manifest(folder.name, manifest.execution_id), manifest.to_bytes())
    return manifest.execution_id


@dataclass(frozen=True)
class Sample:
    """What the real code made of one day's files: its result, an output, and a report."""

    result: Result
    output: bytes
    report: bytes

    @classmethod
    def take(cls, box: Sandbox, directory: Path) -> "Sample":
        """Deliver the first day, and process it with the extractor.toml in `directory`."""
        mirror(box, "first day", range(len(SHOPS)), 1, has_subfolders=False)
        measure([COMMAND, "process"], isolated_environment(box.env()), directory)

        def first(prefix: str, suffix: str) -> bytes:
            names = box.storage.names("pipeline", prefix)
            return box.storage.read("pipeline", next(name for name in names if name.endswith(suffix)))

        result = Result.from_bytes(first(layout.WORK, layout.RESULT_SUFFIX), "the sample")
        return cls(result, first(layout.OUTPUTS, ".parquet"), first(layout.REPORTS, ".json"))

    def finish(self, box: Sandbox, jobs: Sequence[ParseJob], rules: Rules, files_per_output: int) -> None:
        """Leave results, outputs and marks as if `parse` had done these jobs, and each file's report too."""
        rulebook = Rulebook(rules)
        for (folder, revision), group in itertools.groupby(jobs, lambda job: (job.folder, job.revision)):
            files = [task.file for job in group for task in job.tasks]
            for start in range(0, len(files), files_per_output):
                result = self._result(box, folder, files[start : start + files_per_output], rulebook)
                box.storage.put("pipeline", layout.result(folder, revision, str(start)), result.to_bytes())
        for job in jobs:
            box.storage.put("pipeline", layout.round_mark(job.round, job.number), b"")

    def _result(self, box: Sandbox, folder: str, files: list[MirroredFile], rulebook: Rulebook) -> Result:
        name = f"{layout.outputs(folder)}{layout.fresh_stem('sales')}.parquet"
        stored = box.storage.put("pipeline", name, self.output)
        read = [*self._readings(folder, files, name, rulebook)]
        md5 = hashlib.md5(self.report).hexdigest()
        for file, each in zip(files, read, strict=True):
            state = report_state(CatalogEntry(file=file, reading=each.reading), ())
            metadata = {"key": each.reading.key, "status": "success", "state": state, "md5": md5}
            metadata |= {"version": "1", "format_version": str(FORMAT_VERSION)}
            box.storage.put("pipeline", layout.report(folder, file.path), self.report, metadata)
        outputs = {name: StoredOutput(stored.size, stored.generation, ROWS * len(files))}
        return self.result.model_copy(update={"files": read, "outputs": outputs})

    def _readings(
        self, folder: str, files: list[MirroredFile], output: str, rulebook: Rulebook
    ) -> Iterator[ReadFile]:
        for at, (file, model) in enumerate(zip(files, itertools.cycle(self.result.files))):
            (table,) = model.reading.tables
            rows = replace(table.slices[0], output=output, start=at * ROWS)
            table = replace(table, path=file.drive_path, series=series_of(file.drive_path), slices=(rows,))
            # Each file has a day and rows of its own, or the gate would hold it as a repeat.
            dice = random.Random(file.drive_id)
            sketch = sketch_of(dice.getrandbits(32) for _ in hashes(table.sketch))
            table = replace(table, stamp=find_stamp(folder, file.drive_path), sketch=sketch)
            parts = tuple(file.drive_path for _ in model.reading.parts)
            key = rulebook.key(folder, file, parts)
            reading = replace(model.reading, key=key, md5=file.md5, parts=parts, tables=(table,))
            yield ReadFile(file_id=file.id, reading=reading, details_json=model.details_json)
